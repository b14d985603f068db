"""Who may decide."""

import pytest

from tests.support.waiting import eventually


def rule(*approvers, tool="send_email", **options):
    lines = [f"[approvals.{tool}]", f"approvers = {list(approvers)}"]
    return "\n".join(lines + [f"{name} = {value}" for name, value in options.items()]) + "\n"


async def test_by_default_the_requester_and_admins_decide_and_others_are_told_privately(world):
    async with world.bot():
        for approver in (world.member, world.admin):
            root = await world.ask("email team@example.com")
            card = await world.card(root)
            for label in ("Approve", "Edit", "Reject"):
                await world.slack.click(world.bystander, card, label)
            await world.settled()
            assert card.buttons == ["Approve", "Edit", "Reject"]
            await world.slack.click(approver, card, "Approve")
            assert f"Approved by {approver.name}" in (await world.answer(root)).shown
    assert len(world.mail.messages) == 2
    assert len(world.slack.ephemerals(world.bystander)) == 6
    assert not world.slack.modal(world.bystander)


@pytest.mark.parametrize("config", ["", rule("members")], ids=["default", "members"])
async def test_mail_to_other_domains_needs_an_admin_and_the_card_says_so(world, config):
    async with world.bot(config):
        root = await world.ask("email someone@example.org")
        card = await world.card(root)
        assert "example.org" in card.shown
        assert "Can be approved by a workspace admin." in card.shown
        await world.slack.click(world.member, card, "Approve")
        assert "can't approve this yourself" in await world.whisper(world.member)
        await world.slack.click(world.admin, card, "Approve")
        await world.answer(root)
    assert [email["To"] for email in world.mail.messages] == ["someone@example.org"]


async def test_guests_outsiders_bots_and_deactivated_accounts_never_count(world):
    add = world.slack.add_user
    nobodies = [
        world.guest,
        add("Out", external=True, admin=True),
        add("Bot", bot=True),
        add("Gone", deleted=True),
    ]
    async with world.bot(rule("members", "admins", "requester", *(person.id for person in nobodies))):
        card = await world.card(await world.ask("email team@example.com", by=world.guest))
        for person in nobodies:
            await world.slack.click(person, card, "Approve")
        await world.settled()
    assert "Approve" in card.buttons
    assert len(await world.query("SELECT 1 FROM audit WHERE event = 'refused'")) == 4


async def test_membership_is_checked_at_the_click_and_doubt_refuses(world):
    ops = world.slack.add_group([world.colleague, world.admin])
    async with world.bot(rule(ops)):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        world.slack.groups[ops].remove(world.colleague.id)
        await world.slack.click(world.colleague, card, "Approve")
        assert "can't approve" in await world.whisper(world.colleague)

        for number, method in enumerate(("usergroups.users.list", "users.info"), 1):
            world.slack.fail(method, status=500)
            await world.slack.click(world.admin, card, "Approve")
            assert "couldn't check" in await world.whisper(world.admin, number)
        await world.settled()
        assert not world.mail.messages

        await world.slack.click(world.admin, card, "Approve")
        await world.answer(root)
    assert len(world.mail.messages) == 1


async def test_quorum_counts_distinct_people_and_four_eyes_excludes_the_requester(world):
    async with world.bot(rule("members", quorum=2, allow_requester="false")):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        for person in (world.member, world.colleague, world.colleague):
            await world.slack.click(person, card, "Approve")
        await world.settled()
        assert f"Approved so far (1 of 2): {world.colleague}" in card.shown
        assert "Someone else has to" in await world.whisper(world.member)
        assert "already approved" in await world.whisper(world.colleague)
        assert not world.mail.messages

        await world.slack.click(world.admin, card, "Approve")
        await world.settled()
    assert f"*Approved* by {world.colleague} and {world.admin}" in card.shown
    assert "Done." in card.shown
    assert len(world.mail.messages) == 1


async def test_a_channel_has_its_own_policy(world):
    strict = f'[channels.{world.general.id}.approvals."send_*"]\napprovers = ["{world.colleague.id}"]'
    async with world.bot(rule("requester") + strict):
        here = await world.card(await world.ask("email a@example.com"))
        there = await world.card(
            await world.ask("email b@example.com", channel=world.slack.add_channel("other"))
        )
        for card in (here, there):
            await world.slack.click(world.member, card, "Approve")
        await world.settled()
    assert [email["To"] for email in world.mail.messages] == ["b@example.com"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (rule("admins", quorum=2), "only 1 person can approve"),
        (rule("admins", allow_requester="false"), "nobody can approve"),
        (rule("S0MISSING"), "S0MISSING (no_such_subteam)"),
    ],
    ids=["too few", "only the requester", "no such group"],
)
async def test_a_policy_that_can_never_be_met_is_reported(world, config, cause):
    async with world.bot(config):
        root = await world.ask("email team@example.com", by=world.admin)
        assert cause in (await world.answer(root)).shown
        await world.settled()
    [card] = world.posts(root, "approval")
    assert cause in card.shown
    assert not card.buttons


async def test_named_approvers_are_called_and_reminded_once_and_then_the_card_expires(world):
    slack, ops = world.slack, world.slack.add_group([world.colleague, world.member, world.guest])
    async with world.bot(rule(ops, world.admin.id, quorum=2)):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await slack.click(world.admin, card, "Approve")
        await world.query("UPDATE approvals SET remind_at = now()")
        await eventually(lambda: len(slack.messages(slack.dm(world.colleague))) == 2)

        seen = card.snapshot()
        await world.query("UPDATE approvals SET expires_at = now()")
        assert "expired" in (await world.answer(root)).shown
        await slack.click(world.colleague, seen, "Approve")
        assert "expired" in await world.whisper(world.colleague)
        await world.settled()
    call, reminder = slack.messages(slack.dm(world.colleague))
    assert root.ts in call.shown
    assert reminder.shown.startswith("Reminder")
    assert [len(slack.messages(slack.dm(person))) for person in (world.admin, world.member, world.guest)] == [
        1,
        0,
        0,
    ]
    assert "Expired" in card.shown
    assert not card.buttons
    assert not world.mail.messages


async def test_expiry_follows_the_config_and_needs_no_click(world):
    async with world.bot(rule("requester", expires='"1s"')):
        await world.shows(await world.card(await world.ask("email team@example.com")), "Expired")


async def test_home_lists_my_approvals_work_and_usage_from_my_channels_only(world):
    slack = world.slack
    private = slack.add_channel("private", private=True, members=[world.member, slack.bot])
    async with world.bot():
        public_root = await world.ask("email a@example.com")
        private_root = await world.ask("email b@example.com", channel=private)
        await world.settled()
        people = (world.member, world.admin, world.bystander)
        for person in people:
            await slack.open_home(person)
        await eventually(lambda: all(map(slack.home, people)))
    mine, admins, bystanders = (slack.home(person).shown for person in people)
    assert public_root.ts in mine
    assert "email b@example.com" in mine
    assert "\n0 tokens" not in mine
    assert public_root.ts in admins
    assert private_root.ts not in admins
    assert "send_email" not in bystanders
    assert "\n0 tokens" in bystanders


async def test_in_a_direct_message_a_card_that_needs_someone_else_closes_and_says_why(world):
    async with world.bot():
        cards = [
            await world.card(await world.ask(f"email {address}", by=person, channel=world.slack.dm(person)))
            for person, address in [
                (world.member, "someone@example.org"),
                (world.member, "team@example.com"),
                (world.admin, "someone@example.org"),
            ]
        ]
        await world.settled()
    assert "outside the allowed domains" in cards[0].shown
    assert "nobody else can see a direct message" in cards[0].shown
    assert [bool(card.buttons) for card in cards] == [False, True, True]
