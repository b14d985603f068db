from tests.support.routines import SetClock, add_routine, at_rest, root
from tests.support.waiting import eventually


async def test_home_runs_pauses_and_removes_a_routine_and_another_member_adopts_one(world):
    clock, slack = SetClock(), world.slack

    async def home(person, text):
        return await eventually(lambda: (view := slack.home(person)) and text in view.shown and view)

    async with world.bot(clock=clock):
        await add_routine(world, "Post the numbers.")
        hidden = slack.add_channel("hidden", private=True, members=[world.admin, slack.bot])
        await add_routine(world, "A private matter.", owner=world.admin, channel=hidden)
        await world.query("UPDATE routines SET pause_reason = 'Paused.' WHERE id = 2")
        await slack.open_home(world.member)
        view = await home(world.member, "Post the numbers.")
        assert "private matter" not in view.shown
        await slack.click(world.member, view, "Run now")
        await world.answer(await root(world))
        await at_rest(world, clock)

        world.member.deleted = True
        clock.advance(hours=1)
        word = (await root(world, kind="routine_paused")).snapshot()
        await slack.click(world.guest, word, "Adopt and resume")
        assert "Only full members" in slack.modal(world.guest).shown
        await slack.click(world.colleague, word, "Adopt and resume")
        await slack.click(world.bystander, word, "Adopt and resume")
        assert "changed nothing" in slack.modal(world.bystander).shown
        clock.advance(days=1)
        await world.answer(await root(world, 2))
        assert "Sample Colleague" in str(world.model.calls[-1].messages)
        await at_rest(world, clock)

        await slack.open_home(world.colleague)
        await slack.click(world.colleague, await home(world.colleague, "Last run: posted"), "Pause")
        await slack.click(
            world.colleague, await home(world.colleague, "Sample Colleague paused it"), "Remove"
        )
        await eventually(lambda: "Post the numbers." not in slack.home(world.colleague).shown)

    code, printed = await world.command("routines")
    assert (code, "A private matter." in printed, "numbers" in printed) == (0, True, False)
    assert (await world.command("routines", "remove", "2"))[0] == 0
    assert not await world.query("SELECT id FROM routines")
