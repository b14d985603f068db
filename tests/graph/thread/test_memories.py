import re

from langgraph.store.postgres.aio import AsyncPostgresStore

from graph.thread.memories import erase_memories
from graph.turn import Asker
from tests.support.model import delegate, use

REQUEST = "Remember that our fiscal year starts in February"
FACT = "Our fiscal year starts in February."
GUEST = Asker("U0009", "Sample Guest", is_full_member=False)


def script(call):
    if call.results:
        return call.results[0]
    if call.request.startswith("Remember"):
        return use("remember", quote=FACT)
    if call.request.startswith("Forget"):
        return use("forget", id=re.search(r'<memory id="(\w+)"', call.prompt)[1])
    return "Ok." if call.task else delegate("data_agent", final=True)


async def is_known_in(office, channel):
    await office.move_to(channel)
    await office.ask("Report.")
    supervisor, specialist = office.model.calls[-2:]
    assert FACT not in supervisor.system + specialist.system
    assert (FACT in supervisor.prompt) == (FACT in specialist.prompt)
    return FACT in supervisor.prompt


async def test_a_memory_is_an_attributed_quotation_in_later_threads_of_its_channel_only(office):
    await office.open(script)
    await office.ask(REQUEST)

    assert list(office.host.told.values()) == [f"Remembered for this channel: “{FACT}”"]
    assert not await is_known_in(office, "C000")
    assert not await is_known_in(office, "C00012")
    assert await is_known_in(office, "C0001")
    assert re.search(
        rf'<memory id="\w+" by="Sample Member" on="[\d-]+">\n{FACT}', office.model.calls[-1].prompt
    )

    await erase_memories(AsyncPostgresStore(office.pool), "C0001")
    assert not await is_known_in(office, "C0001")


async def test_only_a_full_members_own_words_are_saved(office):
    await office.open(script)
    assert "Only full members" in (await office.ask(REQUEST, asker=GUEST)).text

    await office.hear(REQUEST)
    assert "word for word" in (await office.ask("Remember me?")).text
    assert not office.host.told
    assert not await is_known_in(office, "C0001")


async def test_a_full_channel_and_a_long_memory_are_refused(office, monkeypatch):
    monkeypatch.setattr("graph.thread.memories.MAX_MEMORIES", 1)
    await office.open(lambda call: call.results[0] if call.results else use("remember", quote=call.request))

    assert "at most 500 characters" in (await office.ask("word " * 200)).text
    assert (await office.ask("我们用欧元")).text == (await office.ask("我们用欧元。")).text == "Saved."
    assert "Forget one first" in (await office.ask("Another fact")).text


async def test_members_but_not_guests_can_remove_a_memory(office):
    await office.open(script)
    await office.ask(REQUEST)

    assert "Only full members" in (await office.ask("Forget it", asker=GUEST)).text
    assert (await office.ask("Forget it")).text == "Removed."
    assert f"No longer remembered: “{FACT}”" in office.host.told.values()
    assert not await is_known_in(office, "C0001")
