"""A scripted Chat Completions server for the real client. It refuses what OpenAI refuses.

A script is a function, sync or async, from a `Call` to a reply. Deciding from the request alone keeps
concurrent and resumed runs deterministic:

    def script(call):
        if call.agent == "main":  # the root supervisor
            return delegate("data_agent", "Count the rows.", final=True)
        if not call.results:
            return use("run_sql", sql="SELECT count(*) FROM feedback")
        return f"The query said {call.results[-1]}"

    async with ScriptedModel(script) as model:
        ...  # OPENAI_BASE_URL=model.url, OPENAI_API_KEY=model.key
        assert [call.agent for call in model.calls] == ["main", "data_agent", "data_agent"]

A reply is text, or comes from `use`, `delegate`, `together`, `malformed`, `empty`, `truncated`, `status`,
`context_too_long`, `hang` or `cut`. A script that raises gives a 400, and fails the test on exit.
"""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from aiohttp import web

_LEGAL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ROLES = {"system", "developer", "user", "assistant", "tool"}


@dataclass
class Call:
    """One request to the model."""

    body: dict
    size: int
    """Bytes on the wire."""

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return _text_of(self.messages[0]) if self.messages[0]["role"] in ("system", "developer") else ""

    @cached_property
    def agent(self):
        """The agent or team that is calling: "main" for the root, "summarizer" for a history summary."""
        match = re.match(r"You are ([\w-]+),", self.system)
        return match[1] if match else ""

    @cached_property
    def prompt(self):
        """The first user message: the thread and the request, or a specialist's task and material."""
        return next((_text_of(message) for message in self.messages if message["role"] == "user"), "")

    @property
    def text(self):
        """Everything that the model is shown, tools apart."""
        return "\n".join(map(_text_of, self.messages))

    @cached_property
    def request(self):
        """The person's own words in this turn."""
        return self._tagged("request")

    @cached_property
    def task(self):
        """What a specialist or sub-team was handed. Empty for the root."""
        return self._tagged("task")

    @property
    def results(self):
        """What this agent's tools or members have returned so far in this turn, oldest first."""
        texts = [(message["role"], _text_of(message)) for message in self.messages[2:]]
        return [text for role, text in texts if role == "tool" or text.startswith("<result")]

    @property
    def used(self):
        """The names of the tools or members that this agent has called so far in this turn."""
        return [call["function"]["name"] for m in self.messages for call in m.get("tool_calls") or ()]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def images(self):
        parts = [part for m in self.messages if isinstance(m.get("content"), list) for part in m["content"]]
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]

    def _tagged(self, tag):
        found = re.findall(rf"<{tag}(?: [^\n]*)?>\n(.*?)\n</{tag}>", self.prompt, re.DOTALL)
        return found[-1] if found else ""


@dataclass(frozen=True)
class Reply:
    content: str | None = None
    tool_calls: tuple = ()
    """Pairs of a name and its arguments as JSON text."""
    finish_reason: str | None = None
    status: int = 200
    error: dict | None = None
    headers: dict = field(default_factory=dict)
    fault: str | None = None
    usage: tuple | None = None
    """Input and output tokens to report, in place of a count of four bytes a token."""


def say(text, *, usage=None):
    return Reply(content=text, usage=usage)


def use(tool, /, **arguments):
    return Reply(tool_calls=((tool, json.dumps(arguments)),))


def delegate(member, task="Do what was asked.", *, final=False):
    return use(member, task=task, final=final)


def together(*replies):
    """Several tool calls in one reply."""
    return Reply(tool_calls=tuple(call for reply in replies for call in reply.tool_calls))


def costing(reply, input_tokens, output_tokens=0):
    return replace(say(reply) if isinstance(reply, str) else reply, usage=(input_tokens, output_tokens))


def malformed(tool, arguments='{"task": "unfinished'):
    return Reply(tool_calls=((tool, arguments),))


def empty():
    return Reply(content="")


def truncated(text):
    """A reply that ran into the output limit."""
    return Reply(content=text, finish_reason="length")


def status(code, message="Scripted failure.", *, error_code=None, param=None, retry_after=0.001):
    """An HTTP error. It asks for a retry at once unless `retry_after` says otherwise, to keep tests quick."""
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": error_code}
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Reply(status=code, error=error, headers=headers)


def context_too_long():
    message = "This model's maximum context length is 8192 tokens. Please reduce the length of the messages."
    return status(400, message, error_code="context_length_exceeded", param="messages")


def hang():
    """No reply until the client gives up."""
    return Reply(fault="hang")


def cut():
    """The connection closes halfway through the body."""
    return Reply(content="This reply never arrives whole.", fault="cut")


class ScriptedModel:
    key = "sk-scripted-model-key"

    def __init__(self, script=lambda call: "Hello.", *, record=True, report_usage=True):
        self.script = script
        self.record = record
        self.report_usage = report_usage
        self.calls = []
        """Every accepted request, if `record` is on."""
        self.refusals = []
        """Why each invalid request was refused. A correct client leaves this empty."""
        self.call_count = 0
        self.bytes_received = 0
        self.url = ""
        self._script_errors = []

    async def __aenter__(self):
        app = web.Application(client_max_size=256 * 1024 * 1024)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._models)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *exc_info):
        await self._runner.cleanup()
        if self._script_errors:
            raise self._script_errors[0]

    def calls_by(self, agent):
        return [call for call in self.calls if call.agent == agent]

    async def _models(self, request):
        if (refusal := self._check_key(request)) is not None:
            return refusal
        return web.json_response(
            {"object": "list", "data": [{"id": "gpt-4o-mini", "object": "model", "owned_by": "script"}]}
        )

    def _check_key(self, request):
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if given == self.key:
            return None
        return _error(status(401, f"Incorrect API key provided: {given}.", error_code="invalid_api_key"))

    async def _complete(self, request):
        if (refusal := self._check_key(request)) is not None:
            return refusal
        raw = await request.read()
        call = Call(json.loads(raw), len(raw))
        if problem := next(_problems(call.body), None):
            self.refusals.append(problem)
            return _error(status(400, problem))
        self.call_count += 1
        self.bytes_received += call.size
        if self.record:
            self.calls.append(call)
        try:
            reply = self.script(call)
            reply = await reply if inspect.isawaitable(reply) else reply
            reply = say(reply) if isinstance(reply, str) else reply
            assert isinstance(reply, Reply), f"the script returned {reply!r} to {call.agent}"
        except Exception as error:
            self._script_errors.append(error)
            return _error(status(400, f"The script raised {error!r}"))
        if reply.error:
            return _error(reply)
        if reply.fault == "hang":
            await asyncio.Event().wait()
        body = json.dumps(self._completion(call, reply)).encode()
        if reply.fault != "cut":
            return web.Response(body=body, content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        response.content_length = len(body)
        await response.prepare(request)
        await response.write(body[: len(body) // 2])
        request.transport.close()
        return response

    def _completion(self, call, reply):
        message = {"role": "assistant", "content": reply.content}
        if reply.tool_calls:
            # Like several local servers, this one numbers the calls afresh in each reply.
            message["tool_calls"] = [
                {"id": f"call_{index}", "type": "function", "function": {"name": name, "arguments": text}}
                for index, (name, text) in enumerate(reply.tool_calls)
            ]
        finish_reason = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
        completion = {
            "id": "chatcmpl-scripted",
            "object": "chat.completion",
            "created": 0,
            "model": call.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        }
        if self.report_usage:
            read, written = reply.usage or (call.size // 4, len(json.dumps(message)) // 4)
            completion["usage"] = {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            }
        return completion


def _error(reply):
    return web.json_response({"error": reply.error}, status=reply.status, headers=reply.headers)


def _text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _problems(body):
    if not body.get("model"):
        yield "You must provide a model parameter."
    if not body.get("messages"):
        yield "Invalid 'messages': empty array."
    if body.get("stream"):
        yield "This server does not stream."
    yield from _tool_problems(body)
    yield from _message_problems(body["messages"])


def _tool_problems(body):
    if "tools" not in body:
        for option in ("tool_choice", "parallel_tool_calls"):
            if body.get(option) is not None:
                yield f"'{option}' is only allowed when 'tools' are specified."
        return
    if not 1 <= len(body["tools"] or ()) <= 128:
        yield "Invalid 'tools': expected an array of 1 to 128 tools."
    functions = [tool["function"] for tool in body["tools"]]
    if len({function["name"] for function in functions}) < len(functions):
        yield "Invalid 'tools': names must be unique."
    for function in functions:
        if not _LEGAL_NAME.fullmatch(function["name"]):
            yield f"Invalid tool name {function['name']!r}: it must match {_LEGAL_NAME.pattern}."
        if function.get("parameters", {"type": "object"}).get("type") != "object":
            yield f"Invalid schema for function {function['name']!r}: it must be of type 'object'."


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
