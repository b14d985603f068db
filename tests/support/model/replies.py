"""What a script can answer with."""

import json
from dataclasses import dataclass, field, replace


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
    """Input, output and perhaps cached tokens to report, in place of a count of four bytes a token."""
    commentary: str = ""
    refusal: str | None = None
    pieces: tuple = ()
    raw: str | None = None


def say(text, *, usage=None):
    return Reply(content=text, usage=usage)


def use(tool, /, **arguments):
    return Reply(tool_calls=((tool, json.dumps(arguments)),))


def delegate(member, task="Do what was asked.", *, final=False):
    return use(member, task=task, final=final)


def together(*replies):
    """Several tool calls in one reply."""
    return Reply(tool_calls=tuple(call for reply in replies for call in reply.tool_calls))


def costing(reply, input_tokens, output_tokens=0, *, cached=0):
    return replace(
        say(reply) if isinstance(reply, str) else reply, usage=(input_tokens, output_tokens, cached)
    )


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


def commented(commentary, reply):
    """Text before the reply. Responses marks it as commentary, and the other APIs as plain text."""
    return replace(say(reply) if isinstance(reply, str) else reply, commentary=commentary)


def refusing(text):
    return Reply(refusal=text)


def slowly(*pieces):
    """Text written piece by piece. A number among the pieces is a pause, and an `Event` is waited for."""
    return Reply(content="".join(piece for piece in pieces if isinstance(piece, str)), pieces=pieces)


def failing_midway(*pieces, how="error"):
    """As `slowly`, but the stream ends in an "error" event, is "cut", or just comes to an "end"."""
    return replace(slowly(*pieces), fault=how)


def trickle():
    """Blank lines without end, as a busy server sends to keep the connection open."""
    return Reply(fault="trickle")


def raw(body, code=200):
    """Exactly this body: text, or a value to send as JSON."""
    return Reply(
        status=code, raw=body if isinstance(body, str) else json.dumps(body), headers={"retry-after": "0.001"}
    )
