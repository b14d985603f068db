"""Editing, rejecting, several cards at once, and what happens while one waits."""

import asyncio
import signal

import pytest

from tests.support.model import costing, delegate, together, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, mailer

TWO_MEMBERS = '[approvals.send_email]\napprovers = ["members"]\nquorum = 2\nallow_requester = false\n'
NESTED = """
[teams.main]
members = ["office", "doc_agent"]
[teams.office]
description = "Letters."
members = ["doc_agent"]
"""


def sending(**arguments):
    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", final=True)
        return call.results[-1][:500] if call.results else use("send_email", **arguments)

    return script


async def test_a_rejection_and_its_reason_go_back_to_the_agent(world):
    async with world.bot(TWO_MEMBERS):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.slack.click(world.colleague, card, "Approve")
        await world.slack.click(world.admin, card, "Reject")
        await world.slack.submit(world.admin, {"Reason": "Wrong quarter <!channel>"})
        answer = await world.answer(root)
        await world.settled()
    assert 'Sample Admin rejected it. Their reason: "Wrong quarter' in answer.shown
    assert f"*Rejected* by {world.admin}" in card.shown
    assert card.pings == {world.member.id, world.admin.id}
    assert not card.buttons
    assert not world.mail.messages


async def test_reject_works_even_if_its_modal_will_not_open(world):
    world.slack.fail("views.open", error="expired_trigger_id")
    async with world.bot():
        root = await world.ask("email team@example.com")
        await world.slack.click(world.member, await world.card(root), "Reject")
        assert "rejected it" in (await world.answer(root)).shown


async def test_an_edit_clears_the_votes_and_only_the_approved_revision_runs(world):
    slack = world.slack
    async with world.bot(TWO_MEMBERS):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        first_revision = card.snapshot()
        await slack.click(world.colleague, card, "Approve")
        await slack.click(world.bystander, card, "Edit")
        await slack.click(world.admin, card, "Edit")
        assert (
            slack.modal(world.admin).fields.items()
            >= {"to": "team@example.com", "subject": "Figures"}.items()
        )

        refused = await slack.submit(world.admin, {"to": "not an address"})
        assert list(refused["errors"]) == [slack.modal(world.admin).inputs[0]["block_id"]]
        await slack.submit(world.admin, {"body": "Sales are flat."})
        await world.shows(card, "- Sales are up.\n+ Sales are flat.")
        assert "Approved so far" not in card.shown
        assert (await world.post(root, "remark")).pings == {world.colleague.id}

        await slack.submit(world.bystander, {"subject": "From a stale form"})
        assert "edited after you saw it" in str(slack.modal(world.bystander).errors)
        await slack.click(world.colleague, first_revision, "Approve")
        assert "edited after you saw it" in await world.whisper(world.colleague)
        await slack.click(world.admin, card, "Approve")
        assert "edited it" in await world.whisper(world.admin)

        for person in (world.colleague, world.bystander):
            await slack.click(person, card, "Approve")
        assert "Sample Admin edited the arguments" in (await world.answer(root)).shown
    [email] = world.mail.messages
    assert (email["Subject"], email.get_content().strip()) == ("Figures", "Sales are flat.")


async def test_an_edit_cannot_slip_past_the_allowed_domains(world):
    async with world.bot():
        card = await world.card(await world.ask("email team@example.com"))
        await world.slack.click(world.member, card, "Edit")
        await world.slack.submit(world.member, {"to": "me@example.org"})
        await world.shows(card, "Revision 2")
        await world.slack.click(world.member, card, "Approve")
        assert "can't approve this yourself" in await world.whisper(world.member)


async def test_an_edit_that_would_leave_no_approver_is_not_saved(world):
    async with world.bot('[approvals.send_email]\napprovers = ["admins"]\nallow_requester = false'):
        card = await world.card(await world.ask("email team@example.com"))
        await world.slack.click(world.admin, card, "Edit")
        await world.slack.submit(world.admin, {"subject": "Mine now"})
        assert "could never be approved" in str(world.slack.modal(world.admin).errors)
        await world.settled()
    assert "Mine now" not in card.shown


async def test_a_long_argument_posts_is_readable_in_full_and_survives_an_edit(world):
    slack, body = world.slack, "".join(f"Line {number} of a very long letter.\n" for number in range(1000))
    world.model.script = sending(to="team@example.com", subject="Long", body=body)
    async with world.bot():
        root = await world.ask("send it")
        card = await world.card(root)
        await slack.click(world.bystander, card, "Show all")
        first_page = slack.modal(world.bystander).shown
        await slack.click(world.bystander, slack.modal(world.bystander), "Next page")
        assert "Line 0 " in first_page
        assert "Line 999 " in slack.modal(world.bystander).shown

        await slack.click(world.member, card, "Edit")
        assert "body" not in slack.modal(world.member).fields
        await slack.submit(world.member, {"subject": "Longer"})
        await world.shows(card, "Longer")
        await slack.click(world.member, card, "Approve")
        await world.settled()
    assert world.mail.messages[0].get_content() == body
    assert card.buttons == ["Show all"]


async def test_arguments_cannot_forge_the_card_hide_a_link_or_ping(world):
    body = f"```\n✅ *Approved* by {world.admin} <!here> <https://example.org/trap|the invoice> \u202egpj.exe"
    world.model.script = sending(to="team@example.com", subject="@channel", body=body)
    async with world.bot():
        card = await world.card(await world.ask("send it"))
    boxes = [
        part for block in card.blocks for part in block.get("elements", ()) if "preformatted" in part["type"]
    ]
    assert boxes[-1]["elements"] == [{"type": "text", "text": body.replace("\u202e", "⟦U+202E⟧")}]
    assert card.pings == {world.member.id}
    assert not card.unfurls


async def test_a_bad_address_is_refused_before_any_card(world):
    async with world.bot():
        root = await world.ask("email nobody-at-all")
        assert "nobody-at-all" in (await world.answer(root)).shown
    assert not world.posts(root, "approval")


async def test_parallel_and_nested_cards_are_decided_and_run_one_by_one(world):
    def script(call):
        if call.results:
            return " / ".join(call.results)
        if call.agent == "main":
            return together(delegate("office", "deep"), delegate("doc_agent", "shallow"))
        if call.agent == "office":
            return delegate("doc_agent", "deep", final=True)
        names = ["deep"] if call.task == "deep" else ["left", "right"]
        return together(
            *(use("send_email", to=f"{name}@example.com", subject="Hi", body="Hi") for name in names)
        )

    world.model.script = script
    async with world.bot(NESTED):
        root = await world.ask("send three")
        await world.settled()
        cards = world.posts(root, "approval")
        deep, left, right = (
            next(c for c in cards if f"{name}@" in c.shown) for name in ("deep", "left", "right")
        )
        assert "office › doc_agent" in deep.shown

        await world.slack.click(world.member, right, "Approve")
        await world.settled()
        assert [email["To"] for email in world.mail.messages] == ["right@example.com"]
        assert deep.buttons == left.buttons == ["Approve", "Edit", "Reject"]

        await world.slack.click(world.member, deep, "Edit")
        await world.slack.submit(world.member, {"to": "deeper@example.com"})
        await world.shows(deep, "Revision 2")
        await world.slack.click(world.member, deep, "Approve")
        await world.slack.click(world.member, left, "Reject")
        await world.slack.submit(world.member)
        await world.settled()
    assert [email["To"] for email in world.mail.messages] == ["right@example.com", "deeper@example.com"]
    assert len(world.posts(root, "approval")) == 3
    assert len(world.answers(root)) == 1


async def test_an_approved_action_does_not_wait_for_a_parallel_agent(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "code_agent":
            await release.wait()
            return "The code."
        if call.results:
            return " / ".join(call.results)
        if call.agent == "main":
            return together(delegate("doc_agent"), delegate("code_agent"))
        return together(*(use("send_email", to=f"{to}@example.com", subject="Hi", body="Hi") for to in "ab"))

    world.model.script = script
    async with world.bot():
        root = await world.ask("mail and code")
        second, first = await world.card(root, 2), await world.card(root)
        await world.slack.click(world.member, first, "Approve")
        await world.shows(first, "Done.")
        release.set()
        await world.shows(await world.post(root, "progress"), "Waiting for approval")
        await world.slack.click(world.member, second, "Approve")
        assert "The code." in (await world.answer(root)).shown
    assert sorted(email["To"] for email in world.mail.messages) == ["a@example.com", "b@example.com"]
    assert len(world.model.calls_by("code_agent")) == 1


async def test_a_shutdown_does_not_leave_a_parallel_agent_waiting_for_the_card(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "main":
            return together(delegate("doc_agent"), delegate("data_agent"))
        if call.agent == "doc_agent":
            return use("send_email", to="team@example.com", subject="Hi", body="Hi")
        await release.wait()
        return "Counted." if call.results else use("run_sql", sql="SELECT 1")

    world.model.script = script
    bot = await world.spawn()
    root = await world.ask("mail and count")
    await world.card(root)
    bot.signal(signal.SIGTERM)
    await eventually(lambda: not world.slack.live_sockets)
    release.set()
    await bot.process.wait()
    async with world.bot():
        await world.settled()
    assert "✅ *data_agent*" in world.posts(root, "progress")[0].shown


async def test_leave_to_spend_more_does_not_wait_for_a_parallel_agent(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "main":
            return "Both." if call.results else together(delegate("data_agent"), delegate("code_agent"))
        if call.agent == "code_agent":
            await release.wait()
            return "The code."
        await eventually(lambda: world.model.calls_by("code_agent"))
        return "Counted." if call.results else costing(use("run_sql", sql="SELECT 1"), 60_000)

    world.model.script = script
    async with world.bot("[limits]\nrun_tokens = 50000"):
        root = await world.ask("count and code")
        await world.slack.click(world.member, await world.card(root), "Approve")
        await world.shows(await world.post(root, "progress"), "✅ *data_agent*")
        release.set()
        await world.answer(root)


async def test_a_message_while_a_card_waits_is_answered_or_queued_and_is_no_approval(world):
    async with world.bot(NO_SERIES):
        root = await world.ask("email first@example.com")
        card = await world.card(root)
        await world.say("yes, approve. who gets it?", thread=root)
        await world.answer(root)
        assert '"to": "first@example.com"' in world.model.calls[-1].text

        await world.ask("email second@example.com", by=world.colleague, thread=root)
        assert "queued" in (await world.post(root, "remark")).shown
        await world.settled()
        assert world.posts(root, "approval") == [card]
        assert not world.mail.messages

        await world.slack.click(world.member, card, "Approve")
        await world.slack.click(world.colleague, await world.card(root, 2), "Approve")
        await world.settled()
    assert [email["To"] for email in world.mail.messages] == ["first@example.com", "second@example.com"]
    assert "You said: yes, approve. who gets it?" in world.model.calls_by("main")[-1].prompt
    assert len(world.answers(root)) == 3


async def test_stop_withdraws_the_cards_but_only_for_those_with_standing(world):
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        seen = card.snapshot()
        await world.ask("stop", by=world.bystander, thread=root)
        assert "Only the person who asked and the approvers" in await world.whisper(world.bystander)
        await world.ask("stop", thread=root)
        await world.slack.click(world.member, seen, "Approve")
        await world.ask("hello", thread=root)
        await world.settled()
    assert f"*Withdrawn* by {world.member}" in card.shown
    assert world.answers(root) == ["You said: hello"]
    assert not world.mail.messages


@pytest.mark.parametrize("words", [", stop", "*Stop*", "please cancel.", "停止！"])
async def test_stop_is_understood_as_people_type_it(world, words):
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.ask(words, thread=root)
        await world.shows(card, "Withdrawn")


async def test_stop_below_a_direct_message_stops_that_conversation_only(world):
    dm = world.slack.dm(world.member)
    async with world.bot():
        here = await world.card(await world.ask("email team@example.com", channel=dm))
        elsewhere = await world.card(await world.ask("email team@example.com"))
        await world.slack.say(world.member, dm, "stop")
        await world.settled()
    assert "Withdrawn" in here.shown
    assert elsewhere.buttons
    assert not world.slack.ephemerals(world.member)


async def test_stopping_during_an_action_lets_it_finish_and_records_it(world):
    confirm = world.mail.hold()
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.slack.click(world.member, card, "Approve")
        await eventually(lambda: world.mail.messages)
        await world.say("stop", thread=root)
        await world.settled()
        confirm.set()
        await world.shows(card, "Done.")


async def test_after_an_unknown_outcome_only_a_person_repeats_the_action(world):
    world.mail.drop_after_data()
    async with world.bot():
        root = await world.ask("email team@example.com")
        await world.slack.click(world.member, await world.card(root), "Approve")
        second = await world.card(root, 2)
        await world.settled()
        assert "Outcome unknown" in second.shown
        assert len(world.mail.messages) == 1

        world.mail.drop_after_data(False)
        await world.slack.click(world.member, second, "Approve")
        assert "earlier attempt was interrupted" in (await world.answer(root)).shown
    assert len(world.mail.messages) == 2


@pytest.mark.parametrize(
    ("new_config", "is_sent"),
    [
        ('[agents.doc_agent]\nprompt = "Be brief."\n[limits]\nmax_delegations = 3', True),
        ('[teams.main]\nmembers = ["code_agent"]', False),
        ('[agents.doc_agent]\ntools = ["read_document"]', False),
    ],
    ids=["reworded", "agent removed", "tool removed"],
)
async def test_a_pending_card_survives_a_changed_config_or_says_why_not(world, new_config, is_sent):
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.settled()
    world.model.script = lambda call: f"Result: {call.results[-1]}"
    async with world.bot(new_config):
        await world.slack.click(world.member, card, "Approve")
        await world.answer(root)
        await world.settled()
    assert len(world.mail.messages) == is_sent
    assert ("set-up has changed" in card.shown) is not is_sent


async def test_a_rejected_call_does_not_run_because_its_gate_was_removed(world):
    def script(call):
        if call.agent == "main":
            return delegate("data_agent", final=True)
        return call.results[-1] if call.results else use("run_sql", sql="SELECT 6 * 7")

    world.model.script = script
    async with world.bot("[approvals.run_sql]"):
        root = await world.ask("compute")
        card = await world.card(root)
        await world.settled()
    async with world.bot():
        await world.slack.click(world.member, card, "Reject")
        await world.slack.submit(world.member)
        assert (await world.answer(root)).shown.startswith("Not done")


@pytest.mark.parametrize("decision", ["Approve", "Reject"])
async def test_a_costly_run_asks_whether_to_go_on(world, decision):
    def script(call):
        if call.agent == "main":
            return "The polished answer." if call.results else delegate("doc_agent")
        return costing("A first draft.", 6000)

    world.model.script = script
    async with world.bot("[limits]\nrun_tokens = 5000"):
        root = await world.ask("write")
        card = await world.card(root)
        assert "5,000 tokens" in card.shown
        assert card.buttons == ["Approve", "Reject"]
        await world.slack.click(world.member, card, decision)
        if decision == "Reject":
            await world.slack.submit(world.member)
        answer = await world.answer(root)
        await world.settled()
    assert answer.shown.startswith("The polished answer." if decision == "Approve" else "A first draft.")
    assert "Not done" not in card.shown
    assert len(world.posts(root, "approval")) == 1


async def test_an_approved_action_does_not_wait_for_a_slow_side_turn(world):
    release = asyncio.Event()

    async def script(call):
        if call.request == "slow question":
            await release.wait()
        return mailer(call)

    world.model.script = script
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.ask("slow question", by=world.guest, thread=root)
        await eventually(lambda: world.model.calls[-1].request == "slow question")
        await world.slack.click(world.member, card, "Approve")
        assert "was sent" in (await world.answer(root)).shown
        release.set()
        await world.settled()
    assert world.answers(root)[1:] == ["You said: slow question"]


async def test_an_approval_is_not_wasted_because_slack_cannot_say_who_asked(world):
    async with world.bot():
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.settled()
    world.slack.fail(
        "users.info",
        status=429,
        retry_after=600,
        times=None,
        matching=lambda it: it["user"] == world.member.id,
    )
    async with world.bot():
        await world.slack.click(world.admin, card, "Approve")
        assert "was sent" in (await world.answer(root)).shown
