"""Read an interrupt of an operator's code as questions, and their replies as the value to resume with."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.types import Interrupt
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from graph.text import storable_json
from graph.turn import Arguments, Question, Reply, Review

_WORDING_KEYS = ("question", "message", "prompt", "instruction", "instructions", "text")
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}


class NoWayToGoOn(Exception):
    """People gave no answer, and the code has no way to be told so. The message says what happened."""

    def __init__(self, reply: Reply, verb: str = "skipped the question") -> None:
        reason = reply.reason.rstrip(".")
        cause = f"{reply.by} {verb}" + f" ({reason})" * bool(reason)
        super().__init__(cause if reply.state == "declined" else reason[:1].lower() + reason[1:])


@dataclass(frozen=True)
class InquiryPart:
    """One question, and what its reply means to the code that asked."""

    question: Question
    meaning: Callable[[Reply], Any]


@dataclass(frozen=True)
class Inquiry:
    """All that one interrupt asks."""

    parts: Sequence[InquiryPart]
    combine: Callable[[list[Any]], Any] = lambda values: values[0]

    def resume_value(self, replies: Sequence[Reply]) -> Any:
        """Raises `NoWayToGoOn`. A stand-in for a missing answer could be taken for a yes."""
        return self.combine([part.meaning(reply) for part, reply in zip(self.parts, replies, strict=True)])


def read_interrupt(interrupt: Interrupt[Any]) -> Inquiry:
    schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
    match value := as_json(interrupt.value):
        case {"action_requests": [*requests], "review_configs": [*configs]} if requests:
            rules = {config["action_name"]: config for config in configs}
            parts = [_tool_call(request, rules[request["name"]]) for request in requests]
            return Inquiry(parts, lambda decisions: {"decisions": decisions})
        case {"type": "tool_approval", "name": str(), "args": dict()}:
            return Inquiry([_tool_call(value, _rule_in(schema))])
        case {"action_request": dict(), "config": dict()}:
            return Inquiry([_inbox_item(value)], list)
        case [{"action_request": dict(), "config": dict()}, *_]:
            return Inquiry([_inbox_item(item) for item in value], list)
        case {"type": "mcp_elicitation", "requests": [*requests]} if requests:
            keys = [request["key"] for request in requests]
            parts = [_elicitation(request) for request in requests]
            return Inquiry(parts, lambda answers: {"responses": dict(zip(keys, answers, strict=True))})
        case _:
            return Inquiry([_question(value, schema)])


def as_json(value: object) -> Any:
    return storable_json(to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings"))


def as_text(value: object) -> str:
    plain = as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _question(value: Any, schema: dict[str, Any]) -> InquiryPart:
    choices: list[Any] = []
    if isinstance(value, dict):
        choices = value.pop("options") if isinstance(value.get("options"), list) else []
        lines = [value.pop(key) for key in _WORDING_KEYS if isinstance(value.get(key), str)]
        value = "\n".join([*lines, *(f"{name}: {as_text(detail)}" for name, detail in value.items())])
    text = as_text(value or "What is your answer?")
    if schema.get("properties"):
        return InquiryPart(Question(text, schema=schema), _answer)
    if schema.get("type") == "boolean":
        options: dict[str, Any] = {"Yes": True, "No": False}
    else:
        options = {as_text(choice): choice for choice in schema.get("enum", choices)}
    is_text = schema.keys() <= {"type", "title", "description"} and schema.get("type", "string") == "string"
    if options or is_text:
        question = Question(text, tuple(options), only_options=not is_text)
        return InquiryPart(question, lambda reply: options.get(_answer(reply), reply.value))
    form = {"type": "object", "properties": {"answer": schema}, "required": ["answer"]}
    form["$defs"] = schema.get("$defs", {})
    return InquiryPart(Question(text, schema=form), lambda reply: _answer(reply)["answer"])


def _answer(reply: Reply) -> Any:
    if reply.state != "answered":
        raise NoWayToGoOn(reply)
    return reply.value


def _tool_call(request: dict[str, Any], rule: dict[str, Any]) -> InquiryPart:
    """As `HumanInTheLoopMiddleware` and deepagents ask."""
    name, arguments, allowed = request["name"], request["args"], rule["allowed_decisions"]
    # The default description ends by repeating the call, which the card shows better.
    text = request.get("description", "").partition(f"\n\nTool: {name}\nArgs: ")[0]
    is_review = "approve" in allowed or "edit" in allowed

    def decision(reply: Reply) -> dict[str, Any]:
        if reply.state == "answered" and is_review:
            if reply.value == arguments and "approve" in allowed:
                return {"type": "approve"}
            return {"type": "edit", "edited_action": {"name": name, "args": reply.value}}
        if reply.state == "answered" and "respond" in allowed:
            return {"type": "respond", "message": reply.value}
        if "reject" in allowed:
            return {"type": "reject", "message": reply.value or _refusal(reply)}
        raise NoWayToGoOn(reply, f"rejected {name}")

    if is_review:
        return InquiryPart(
            _review(text, name, arguments, "edit" in allowed, rule.get("args_schema")), decision
        )
    return InquiryPart(_question({"question": text, "tool": name} | arguments, {}).question, decision)


def _rule_in(schema: dict[str, Any]) -> dict[str, Any]:
    """A review of one call lists what is allowed only in its response schema."""
    types = schema.get("$defs", {})
    kinds = [each.get("properties", {}).get("type", {}).get("const") for each in (schema, *types.values())]
    arguments = types.get("EditedAction", {}).get("properties", {}).get("args", {})
    arguments = types.get(arguments.get("$ref", "").removeprefix("#/$defs/"), arguments)
    return {
        "allowed_decisions": kinds if schema else ["approve", "reject"],
        "args_schema": arguments | {"$defs": types} if arguments.get("properties") else None,
    }


def _inbox_item(item: dict[str, Any]) -> InquiryPart:
    """As graphs written for Agent Inbox ask."""
    request, config, text = item["action_request"], item["config"], item.get("description") or ""
    name, arguments = request["action"], request.get("args") or {}
    is_review = config.get("allow_accept") or config.get("allow_edit")

    def response(reply: Reply) -> dict[str, Any]:
        if reply.state == "answered" and is_review:
            kind = "accept" if reply.value == arguments and config.get("allow_accept") else "edit"
            return {"type": kind, "args": {"action": name, "args": reply.value}}
        has_words = reply.state == "answered" or (reply.state == "declined" and reply.reason)
        if has_words and config.get("allow_respond"):
            return {"type": "response", "args": reply.value or _refusal(reply)}
        if config.get("allow_ignore"):
            return {"type": "ignore", "args": None}
        raise NoWayToGoOn(reply, f"rejected {name}")

    if is_review:
        return InquiryPart(_review(text, name, arguments, bool(config.get("allow_edit")), None), response)
    return InquiryPart(_question({"question": text or name} | arguments, {}).question, response)


def _elicitation(request: dict[str, Any]) -> InquiryPart:
    schema, text = request.get("requested_schema") or {}, request["message"]
    if schema.get("properties"):
        question = Question(text, schema=schema)
    elif url := request.get("url"):
        question = Question(f"{text}\n{url}", ("Done",), only_options=True)
    else:
        question = Question(text, ("Accept",), only_options=True)

    def response(reply: Reply) -> dict[str, Any]:
        if reply.state != "answered":
            return {"action": "decline" if reply.state == "declined" else "cancel"}
        content = reply.value if question.schema else {}
        return {"action": "accept"} | ({} if request.get("url") else {"content": content})

    return InquiryPart(question, response)


def _review(
    text: str, tool: str, arguments: Arguments, is_editable: bool, schema: dict[str, Any] | None
) -> Question:
    """Without a schema, an edit must keep the arguments' names and simple types."""
    types = {name: _JSON_TYPES.get(type(value)) for name, value in arguments.items()}
    properties = {name: {"type": kind} if kind else {} for name, kind in types.items()}
    schema = schema or {"type": "object", "properties": properties, "required": list(arguments)}
    return Question(text, schema=schema, review=Review(tool, arguments, is_editable))


def _refusal(reply: Reply) -> str:
    return f"Not done: {NoWayToGoOn(reply, 'rejected it')}."


def why_invalid(error: ValidationError) -> str:
    """Why the code's own type refused an answer that its JSON Schema allowed."""
    problems = (f"{'.'.join(map(str, found['loc'])) or 'answer'}: {found['msg']}" for found in error.errors())
    return f"The last answer did not fit. {'; '.join(problems)}."
