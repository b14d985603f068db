"""A scripted server for the real model clients: Chat Completions, Responses and Anthropic's Messages.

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

A reply is text, or comes from a function in `replies`. A script that raises gives a 400, and fails the test
on exit. Any reply is streamed if the client asks. The server refuses malformed requests, and with
`profile=PROFILES[name]` also what that provider refuses.
"""

from tests.support.model.calls import Call
from tests.support.model.profiles import PROFILES
from tests.support.model.replies import (
    Reply,
    commented,
    context_too_long,
    costing,
    cut,
    delegate,
    empty,
    failing_midway,
    hang,
    malformed,
    raw,
    refusing,
    say,
    slowly,
    status,
    together,
    trickle,
    truncated,
    use,
)
from tests.support.model.server import ScriptedModel

__all__ = [
    "PROFILES",
    "Call",
    "Reply",
    "ScriptedModel",
    "commented",
    "context_too_long",
    "costing",
    "cut",
    "delegate",
    "empty",
    "failing_midway",
    "hang",
    "malformed",
    "raw",
    "refusing",
    "say",
    "slowly",
    "status",
    "together",
    "trickle",
    "truncated",
    "use",
]
