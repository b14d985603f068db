"""Who hears of a card, what it and Home show, and whose rights count when it is decided."""

from tests.support.model import costing, delegate, together, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, mailer

TWO_MEMBERS = '[approvals.send_email]\napprovers = ["members"]\nquorum = 2\n'


def direct_messages(world, person):
    return world.slack.messages(world.slack.dm(person))


async def home_shows(world, person, *, present=(), absent=()):
    def is_right():
        shown = home.shown if (home := world.slack.home(person)) else None
        return shown and all(text in shown for text in present) and not any(text in shown for text in absent)

    await eventually(is_right)


async def test_admins_hear_of_a_card_that_needs_them_and_home_and_their_message_follow_it(world):
    slack = world.slack
    async with world.bot(NO_SERIES):
        await slack.open_home(world.admin)
        await slack.open_home(world.member)
        await home_shows(world, world.admin, absent=["send_email"])
        await world.card(await world.ask("email team@example.com"))
        await world.settled()
        assert not direct_messages(world, world.admin)  # The requester can settle that one.

        root = await world.ask("email x@other.org")
        card = await world.card(root)
        [call] = await eventually(lambda: direct_messages(world, world.admin))
        assert "waiting for your approval" in call.shown
        await home_shows(
            world, world.admin, present=["to: team@example.com", "to: x@other.org · subject: Figures"]
        )
        await world.ask("email later@example.com", thread=root)
        await home_shows(world, world.member, present=["email later@example.com\nQueued"])

        await slack.click(world.admin, card, "Reject")
        assert "to: x@other.org" in slack.modal(world.admin).shown
        await slack.submit(world.admin, {"Reason": "why " * 500 + "not"})
        await world.shows(call, f"was rejected by {world.admin}")
        await home_shows(world, world.admin, present=["later@example.com"], absent=["x@other.org"])
        await slack.click(world.member, card, "Show all")
        assert "why not" in slack.modal(world.member).shown
    assert not direct_messages(world, world.colleague)


async def test_a_card_shows_every_change_and_a_refused_form_keeps_its_text(world):
    slack = world.slack
    async with world.bot(TWO_MEMBERS):
        root = await world.ask("email team@example.com pay 100", by=world.guest)
        card = await world.card(root)
        for body in ("pay 9000", "pay 9000."):
            await slack.click(world.colleague, card, "Edit")
            await slack.submit(world.colleague, {"body": body})
            await world.shows(card, f"- pay 100\n+ {body}")
        await slack.click(world.colleague, card, "Approve")
        await slack.click(world.admin, card, "Edit")
        await slack.click(world.member, card, "Reject")
        await world.query("UPDATE approvals SET expires_at = now()")
        for person, values in ((world.admin, {"body": "Much work"}), (world.member, {"Reason": "Much work"})):
            refusal = await slack.submit(person, values)
            assert refusal["response_action"] == "errors"
            assert "expired" in str(refusal["errors"])
        assert "expired with 1 of 2 approvals" in (await world.answer(root)).shown
        await world.shows(card, "*Expired* with 1 of 2 approvals")


async def test_a_guests_card_names_who_can_approve_and_a_double_click_is_passed_over(world):
    async with world.bot():
        root = await world.ask("email team@example.com", by=world.guest)
        card = await world.card(root)
        assert "Can be approved by a workspace admin." in card.shown
        await world.slack.click(world.guest, card, "Edit")
        await world.slack.submit(world.guest, {"subject": "Totals"})
        await world.shows(card, "Revision 2")
        seen = card.snapshot()
        assert "Can be approved by a workspace admin." in seen.shown
        await eventually(lambda: direct_messages(world, world.admin))
        for _ in range(2):
            await world.slack.click(world.admin, seen, "Approve")
        await world.answer(root)
    assert not world.slack.ephemerals(world.admin)
    assert len(world.mail.messages) == 1


async def test_rejecting_the_allowance_closes_the_runs_other_cards(world):
    has_a_card = "SELECT id FROM approvals"

    async def script(call):
        if call.agent == "main":
            return together(delegate("doc_agent"), delegate("data_agent"))
        if call.agent == "doc_agent":
            return mailer(call)
        await eventually(lambda: world.query(has_a_card))
        return costing(use("search_history", query="x"), 90_000)

    world.model.script = script
    async with world.bot("[limits]\nrun_tokens = 50000"):
        root = await world.ask("email team@example.com")
        email, allowance = await world.card(root), await world.card(root, 2)
        await world.slack.open_home(world.member)
        await home_shows(world, world.member, present=["passed its allowance"], absent=["token_allowance"])
        await world.slack.click(world.member, allowance, "Reject")
        await world.slack.submit(world.member)
        await world.shows(email, "Withdrawn")
        assert "token allowance" in (await world.answer(root)).shown


async def test_access_is_checked_again_at_the_click_and_at_the_resume(world):
    slack = world.slack
    async with world.bot():
        roots = [await world.ask("email team@example.com") for _ in range(2)]
        cards = [await world.card(root) for root in roots]
        await world.settled()
    async with world.bot(f'[access]\npeople = ["{world.colleague.id}"]'):
        await slack.click(world.member, cards[0], "Approve")
        assert "no longer take requests" in await world.whisper(world.member)
    # As if the approval had come just before the restart.
    await world.query(
        "UPDATE approvals SET state = 'approved', votes = ARRAY[requester] WHERE thread_id LIKE %s",
        f"%{roots[1].ts}",
    )
    async with world.bot('[access]\nchannels = ["C0ELSEWHERE"]'):
        await slack.click(world.admin, cards[0], "Approve")
        assert "no longer set up to work" in await world.whisper(world.admin)
        await world.shows(cards[1], "Not done")
        assert "no longer set up to work" in (await world.post(roots[1], "remark")).shown
    assert not world.mail.messages


async def test_the_vote_of_someone_who_has_lost_access_lapses(world):
    async with world.bot(TWO_MEMBERS):
        card = await world.card(await world.ask("email team@example.com"))
        await world.slack.click(world.colleague, card, "Approve")
        await world.settled()
    async with world.bot(f'{TWO_MEMBERS}[access]\npeople = ["{world.member.id}"]'):
        await world.slack.click(world.bystander, card, "Approve")
        assert "only from certain people" in await world.whisper(world.bystander)
        await world.slack.click(world.member, card, "Approve")
        await world.shows(card, f"Approved so far (1 of 2): {world.member}")

        card = await world.card(await world.ask("email team@example.com"))
        await world.slack.click(world.admin, card, "Approve")
        await world.shows(card, "(1 of 2)")
        world.admin.deleted = True
        await world.slack.click(world.member, card, "Approve")
        await world.shows(card, f"Approved so far (1 of 2): {world.member}")
    assert not world.mail.messages


async def test_a_deleted_requests_words_leave_its_steps_and_its_progress_card(world):
    world.model.script = lambda call: (
        delegate("doc_agent", call.request, final=True) if call.agent == "main" else "Done."
    )
    async with world.bot():
        root = await world.ask("hello")
        await world.answer(root)
        request = await world.ask("the door code is 4711", thread=root)
        await world.answer(root, 2)
        await world.shows(progress := await world.post(root, "progress", 2), "door code")
        await world.slack.delete(request)
        await world.settled()
    assert "door code" not in progress.shown
    assert "door code" not in str(
        await world.query("SELECT detail FROM steps UNION SELECT notice::text FROM outbox")
    )


async def test_an_approver_must_be_in_a_private_channel(world):
    slack = world.slack
    private = slack.add_channel("private", private=True, members=[world.member])
    async with world.bot(f'[approvals.send_email]\napprovers = ["{world.admin.id}"]'):
        card = await world.card(await world.ask("email team@example.com", channel=private))
        await world.shows(card, "invite them and ask again")
        assert not direct_messages(world, world.admin)

        private.members.add(world.admin.id)
        card = await world.card(await world.ask("email team@example.com", channel=private))
        await eventually(lambda: direct_messages(world, world.admin))
        private.members.remove(world.admin.id)
        await slack.click(world.admin, card, "Approve")
        await world.settled()
    assert "Approve" in card.buttons
    assert not world.mail.messages
