import json

from tests.support.model import use
from tests.support.routines import SetClock, at_rest, root, roots
from tests.support.world import NO_SERIES, text_of


def obedient(call):
    """Calls the tool that a request such as `call TOOL {...}` names, and reports its result."""
    if not call.request.startswith("call "):
        return f"Report: {call.request}"
    _, tool, arguments = call.request.split(maxsplit=2)
    return call.results[-1] if call.results else use(tool, **json.loads(arguments))


def offered(call):
    return {function["name"] for function in call.functions if "routine" in function["name"]}


async def ask_for(world, tool, by=None, channel=None, **arguments):
    return await world.ask(f"call {tool} {json.dumps(arguments)}", by=by, channel=channel)


async def result_of(world, tool, **arguments):
    return text_of(await world.answer(await ask_for(world, tool, **arguments)))


async def test_a_routine_is_scheduled_behind_a_card_and_then_managed_by_asking(world):
    clock, slack = SetClock(), world.slack
    world.model.script = obedient
    async with world.bot(NO_SERIES + "routines_per_person = 2", clock=clock):
        await world.answer(await world.ask("hello"))
        assert offered(world.model.calls[-1]) == {"schedule_routine"}

        question = await ask_for(world, "schedule_routine", request="Post the numbers.", cron="0 9 * * MON")
        card = await world.card(question)
        for shown in (
            "Post the numbers.",
            "At 09:00 on Monday (Asia/Tokyo)",
            "Monday 16 January 2090 at 09:00 JST",
        ):
            assert shown in card.shown
        await slack.click(world.member, card, "Edit")
        await slack.submit(world.member, {"cron": "* * * * *"})
        assert slack.modal(world.member), "a schedule that is too frequent was saved"
        await slack.submit(world.member, {"cron": "0 8 * * *", "time_zone": "Europe/Berlin"})
        await world.shows(card, "Wednesday 4 January 2090 at 08:00 CET")
        await slack.click(world.member, card, "Approve")
        assert "Saved as routine 1: At 08:00 every day (Europe/Berlin)" in text_of(
            await world.answer(question)
        )

        assert "Post the numbers." in await result_of(world, "list_routines", by=world.colleague)
        elsewhere = slack.add_channel("elsewhere")
        assert "no routines" in await result_of(world, "list_routines", channel=elsewhere)
        assert "no routine 1" in await result_of(world, "remove_routine", id=1, channel=elsewhere)
        assert "Post the numbers." in await result_of(world, "list_routines", channel=slack.dm(world.member))
        assert "owner or an admin" in await result_of(world, "run_routine", id=1, by=world.colleague)
        assert "not available" in await result_of(
            world, "schedule_routine", by=world.guest, request="x", cron="0 9 * * *"
        )

        await result_of(world, "run_routine", id=1)
        assert text_of(await world.answer(await root(world))) == "Report: Post the numbers."
        await result_of(world, "pause_routine", id=1, by=world.colleague)
        clock.advance(days=1)
        await at_rest(world, clock)
        await result_of(world, "resume_routine", id=1)
        await at_rest(world, clock)
        assert len(roots(world)) == 1

        # A single run, which tries to make a routine of its own.
        nested = 'call schedule_routine {"request": "x", "cron": "0 9 * * *"}'
        once = await ask_for(world, "schedule_routine", request=nested, cron="2090-01-02 22:00")
        await slack.click(world.member, await world.card(once), "Approve")
        await world.answer(once)
        assert "at most 2" in await result_of(world, "schedule_routine", request="x", cron="0 9 * * *")
        clock.advance(hours=1)
        assert "not available" in text_of(await world.answer(await root(world, 2)))
        await at_rest(world, clock)
        await result_of(world, "remove_routine", id=1)
        assert not await world.query("SELECT id FROM routines")
