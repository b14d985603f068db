import json

import pytest

from graph.turn import Answer, Paused
from tests.graph.models.exchanges import LEARNED_AT_FIRST
from tests.support import sample_tools
from tests.support.model import PROFILES, commented, delegate, together, use
from tests.support.team import clerk


def script(call):
    if call.agent == "main":
        return f"Reported: {call.results[-1]}" if call.results else delegate("clerk")
    if not call.results:
        return commented("Looking.", together(use("look_up", item="a"), use("look_up", item="b")))
    return use("pay", to="c") if len(call.results) == 2 else " | ".join(call.results)


@pytest.mark.parametrize("name", PROFILES)
async def test_a_tool_loop_goes_on_after_an_approval_and_a_restart(office, monkeypatch, name):
    server = office.model
    server.profile = PROFILES[name]
    monkeypatch.setenv("SAMPLE_KEY", server.key)
    keys = server.profile.address(server.url) | {"api_key_env": "SAMPLE_KEY"}
    config = "[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    config += clerk("look_up", "pay")
    await office.open(script, config)
    assert await office.ask() == Paused()

    await office.open(script, config)
    office.host.decide(to="c")
    answer = await office.resume()

    assert answer == Answer("Reported: found a | found b | paid c with pins {'rate': 2}", ("clerk",))
    assert sorted(sample_tools.ran) == [("look_up", "a"), ("look_up", "b"), ("pay", "c")]
    assert office.callers() == ["main", "clerk", "clerk", "clerk", "main"]
    assert [words for words in server.objections if not LEARNED_AT_FIRST.search(words)] == []
    replayed = server.calls[3].messages[2]
    assert replayed["tool_calls"][1]["id"] == server.profile.call_id.format(reply=2, index=1)
    assert "Looking." in server.calls[3].text
