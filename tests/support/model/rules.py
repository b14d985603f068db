"""What makes a request malformed, whichever provider gets it."""

import re

_LEGAL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ROLES = {"system", "developer", "user", "assistant", "tool"}


def problems(call):
    if not call.headers.get("Content-Type", "").startswith("application/json"):
        yield "The body must be sent as application/json."
    if not call.body.get("model"):
        yield "You must provide a model parameter."
    if not call.messages:
        yield "Invalid 'messages': empty array."
    yield from _tool_problems(call)
    yield from _message_problems(call.messages)


def _tool_problems(call):
    body = call.body
    if "tools" not in body:
        for option in ("tool_choice", "parallel_tool_calls"):
            if body.get(option) is not None:
                yield f"'{option}' is only allowed when 'tools' are specified."
        return
    if not 1 <= len(body["tools"] or ()) <= 128:
        yield "Invalid 'tools': expected an array of 1 to 128 tools."
    functions = call.functions
    if len({function["name"] for function in functions}) < len(functions):
        yield "Invalid 'tools': names must be unique."
    for function in functions:
        if not _LEGAL_NAME.fullmatch(function["name"]):
            yield f"Invalid tool name {function['name']!r}: it must match {_LEGAL_NAME.pattern}."
        if function.get("parameters", {"type": "object"}).get("type") != "object":
            yield f"Invalid schema for function {function['name']!r}: it must be of type 'object'."
        if {"anyOf", "oneOf", "allOf"} & function.get("parameters", {}).keys():
            yield f"Invalid schema for function {function['name']!r}: no combinator may be at its top."


def _message_problems(messages):
    unanswered = set()
    for message in messages:
        role, calls = message.get("role"), message.get("tool_calls")
        if role not in _ROLES:
            yield f"Invalid role {role!r}."
        if message.get("content") is None and not calls:
            yield "Invalid value for 'content': expected a string, got null."
        if role == "tool":
            if message.get("tool_call_id") not in unanswered:
                yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            unanswered.discard(message["tool_call_id"])
            continue
        if unanswered:
            break
        if calls == []:
            yield "Invalid 'tool_calls': empty array."
        for call in calls or ():
            if not call.get("id") or len(call["id"]) > 40 or call["id"] in unanswered:
                yield f"Invalid tool call id {call.get('id')!r}: it must be unique, of 1 to 40 characters."
            if not _LEGAL_NAME.fullmatch(call["function"]["name"]):
                yield f"Invalid name {call['function']['name']!r} in 'tool_calls'."
            unanswered.add(call["id"])
    if unanswered:
        yield (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each"
            f" 'tool_call_id'. These have no response: {', '.join(sorted(unanswered))}"
        )
