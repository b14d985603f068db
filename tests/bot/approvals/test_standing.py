import json

from tests.support.model import delegate, together, use
from tests.support.routines import START, SetClock, add_routine, at_rest, root, roots
from tests.support.waiting import eventually

ALLOW = "Allow for this routine"


async def test_a_grant_shows_its_terms_and_holds_only_while_its_recipients_routine_and_approvers_do(world):
    clock, slack, sent = SetClock(), world.slack, world.mail.messages
    draft = {"to": str(world.bystander), "subject": "One", "body": "Hi"}
    rule = f"""
        [approvals.send_email]
        approvers = ["{world.admin.id}", "{world.colleague.id}"]
        expires = "99999d"
        standing = "3d"
        may_vary = ["subject", "to"]
    """

    def script(call):
        if call.request.startswith("{"):
            return call.results[-1] if call.results else use("schedule_routine", **json.loads(call.request))
        if call.agent == "main":
            return delegate("doc_agent", "Send it.", final=True)
        return "Nothing to report." if call.results else use("send_email", **draft)

    async def next_card(**changes):
        draft.update(changes)
        number = len(roots(world)) + 1
        clock.advance(days=1)
        return await world.card(await root(world, number))

    async def allowed(card):
        await slack.click(world.admin, card, ALLOW)
        await at_rest(world, clock)
        return card

    world.model.script = script
    async with world.bot(rule, clock=clock):
        await add_routine(world, "Email the numbers.", "0 12 * * *")
        card = await next_card()
        assert await world.query("SELECT id FROM approvals WHERE expires_at = %s", START.replace(day=3))
        for term in (
            "on this card:* `to`, `cc`, `body`",
            "May vary:* `subject`\\n",
            "3 more uses, for 3 days",
        ):
            assert term in str(card.blocks)
        granted = await allowed(card)
        use_card = await next_card(subject="Two")
        await at_rest(world, clock)
        assert "use 1 of 3" in use_card.shown
        assert [email["Subject"] for email in sent] == ["One", "Two"]

        # Each of these gets a normal card, which the next run expires.
        assert "Approval needed" in (await next_card(cc="b@example.com")).shown
        del draft["cc"]
        address, world.bystander.email = world.bystander.email, "moved@example.com"
        assert "Approval needed" in (await next_card()).shown
        world.bystander.email, world.admin.deleted = address, True
        waiting = await next_card()
        assert "Approval needed" in waiting.shown
        world.admin.deleted = False

        edit = await world.ask(json.dumps({"request": "Email more.", "cron": "0 21 * * *", "replaces": 1}))
        await slack.click(world.member, await world.card(edit), "Approve")
        await world.shows(granted, "The routine was edited")
        await slack.click(world.admin, waiting, ALLOW)
        assert "approved only once" in await world.whisper(world.admin)

        granted = await allowed(await next_card())
        await slack.click(world.bystander, granted, "Revoke")
        assert "approver" in await world.whisper(world.bystander)
        await slack.click(world.colleague, granted, "Revoke")
        await world.shows(granted, "revoked it")
    assert len(sent) == 3

    events = "SELECT event FROM audit WHERE event IN ('granted', 'used', 'voided', 'revoked') ORDER BY id"
    trail = [row["event"] for row in await world.query(events)]
    assert trail == ["granted", "used", "voided", "granted", "revoked"]


async def test_parallel_calls_cannot_both_take_the_last_use(world):
    clock, subjects = SetClock(), ["First"]

    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", "Send it.", final=True)
        emails = [use("send_email", to="a@example.com", subject=subject, body="Hi") for subject in subjects]
        return "Done." if call.results else together(*emails)

    world.model.script = script
    async with world.bot('[approvals.send_email]\nstanding = "1d"', clock=clock):
        await add_routine(world, "Email the numbers.", "0 12 * * *")
        clock.advance(days=1)
        await world.slack.click(world.member, await world.card(await root(world)), ALLOW)
        await at_rest(world, clock)
        subjects[:] = ["Second", "Third", "Fourth"]
        clock.advance(days=1)
        thread = await root(world, 2)
        await eventually(lambda: sum("Approve" in card.buttons for card in thread.replies) == 2)
        await world.settled()
    assert len(world.mail.messages) == 2
