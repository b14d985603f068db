"""Any order of clicks, edits, expiries and restarts: no action runs without its quorum, and none runs twice.

Each machine drives the whole bot through Slack, and keeps its own tally of what ought to be sent.
In the first, a request is an email behind our gate, a call of an operator's graph, or an agent's question.
"""

import asyncio
import itertools
import random
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support.model import delegate, use
from tests.support.routines import SetClock, add_routine, at_rest, root, roots
from tests.support.waiting import eventually
from tests.support.world import mailer, open_world

QUORUM = 2
APPROVERS = {"member", "colleague", "admin", "second_admin"}
people = st.sampled_from(["colleague", "admin", "second_admin", "member", "guest", "bystander"])
options = st.sampled_from(["Red", "Blue"])
# Mostly the card as it is now, sometimes as it was some edits ago.
staleness = st.sampled_from([0, 0, 0, 1, 2])


@dataclass
class Request:
    address: str
    card: object
    revisions: list
    """The card as each revision showed it."""
    subject: str = "Figures"
    requesters: set = field(default_factory=lambda: {"member"})
    votes: set = field(default_factory=set)
    state: str = "pending"
    kind: str = "email"
    root: object = None
    answer: str = "Approve"
    """The button that those in `votes` clicked."""

    def seen(self, edits_ago):
        return self.revisions[max(len(self.revisions) - 1 - edits_ago, 0)]

    def is_live(self, seen):
        return self.state == "pending" and seen is self.revisions[-1]


def policy_of(world, name="send_email"):
    ids = sorted(getattr(world, name).id for name in APPROVERS | {"guest"})
    return f"[approvals.{name}]\napprovers = {ids}\nquorum = {QUORUM}\nallow_requester = false"


async def settled(world):
    """Progress cards are left out, since so many of them are held to Slack's pace."""
    busy = """
        SELECT thread_id FROM threads_with_work UNION SELECT lock FROM procrastinate_jobs
        UNION SELECT thread_id FROM outbox WHERE due_at IS NOT NULL AND lane LIKE 'post:%' AND rank = 0
    """

    async def is_idle():
        return not await world.query(busy)

    await eventually(is_idle)


def script(call):
    if not call.request.startswith("question"):
        return mailer(call)
    return call.results[-1] if call.results else use("ask_person", question="Which?", options=["Red", "Blue"])


@pytest.mark.slow
def test_no_action_runs_without_its_quorum_on_its_final_revision_and_none_runs_twice(
    database_url, tmp_path, monkeypatch
):
    (journal := tmp_path / "journal").touch()
    monkeypatch.setenv("SAMPLE_JOURNAL", str(journal))
    with asyncio.Runner() as runner:
        run, outer, bot = runner.run, AsyncExitStack(), AsyncExitStack()
        world = run(outer.enter_async_context(open_world(database_url, tmp_path)))
        world.second_admin = world.slack.add_user("Sample Second Admin", admin=True)
        world.model.script, own_channel = script, world.slack.add_channel("own-graph")
        config = f"""
            agents.own = {{ description = "A sample.", graph = "tests.support.own_graphs:mailing" }}
            teams.alone = {{ mode = "sequential", members = ["own"] }}
            channels.{own_channel.id}.team = "alone"
        """
        config += "\n".join(policy_of(world, name) for name in ("send_email", "own", "ask_person"))
        numbers, requests = itertools.count(), []

        class Approvals(RuleBasedStateMachine):
            @initialize()
            def ask(self):
                address = f"n{next(numbers)}@example.com"
                kind = ("email", "review", "question")[len(requests) % 3]
                asked = run(world.ask(f"{kind} {address}", channel=own_channel if kind == "review" else None))
                card = run(world.card(asked))
                self.request = Request(address, card, [card.snapshot()], kind=kind, root=asked)
                requests.append(self.request)

            @rule(names=st.lists(people, min_size=1, max_size=3), edits_ago=staleness, option=options)
            def approve_at_the_same_moment(self, names, edits_ago, option):
                request, seen = self.request, self.request.seen(edits_ago)
                button = option if request.kind == "question" else "Approve"

                async def click():
                    await asyncio.gather(*(world.slack.click(getattr(world, n), seen, button) for n in names))

                run(click())
                if request.is_live(seen) and (voters := (set(names) & APPROVERS) - request.requesters):
                    request.votes = voters | (request.votes if button == request.answer else set())
                    request.answer = button
                    request.state = "approved" if len(request.votes) >= QUORUM else "pending"

            @rule(words=st.sampled_from(["Red", "Approve"]), really=st.sampled_from([False, False, True]))
            def write_a_message_that_must_not_count(self, words, really):
                if really and self.request.kind != "review":  # There it would be queued as a new request.
                    run(world.ask(words, thread=self.request.root))
                    run(settled(world))

            @rule(name=people, edits_ago=staleness)
            def edit(self, name, edits_ago):
                request, subject = self.request, f"Edit {next(numbers)}"
                if request.kind != "question" and self.fill_in(name, edits_ago, "Edit", {"subject": subject}):
                    request.subject, request.requesters, request.votes = subject, {"member", name}, set()
                    run(world.shows(request.card, subject))
                    request.revisions.append(request.card.snapshot())

            @rule(name=people, edits_ago=staleness, really=st.sampled_from([False, False, True]))
            def reject(self, name, edits_ago, really):
                if really and self.request.kind == "question":
                    run(world.slack.click(getattr(world, name), self.request.seen(0), "Skip"))
                    if self.request.state == "pending" and name in APPROVERS:
                        self.request.state = "rejected"
                elif really and self.fill_in(name, edits_ago, "Reject", {}):
                    self.request.state = "rejected"

            @rule(really=st.sampled_from([False, False, False, True]))
            def expire(self, really):
                if really and self.request.state == "pending":
                    run(world.query("UPDATE approvals SET expires_at = now() WHERE state = 'pending'"))
                    self.request.state = "expired"

            @rule(really=st.booleans())
            def restart(self, really):
                if really:
                    run(bot.aclose())
                    run(bot.enter_async_context(world.bot(config)))

            def fill_in(self, name, edits_ago, button, values):
                person, seen = getattr(world, name), self.request.seen(edits_ago)
                run(world.slack.click(person, seen, button))
                is_allowed = self.request.is_live(seen) and name in APPROVERS
                assert (world.slack.modal(person) is not None) is is_allowed
                if is_allowed:
                    run(world.slack.submit(person, values))
                return is_allowed

            def teardown(self):
                if len(requests) % 4 == 1:
                    self.edit("admin", 0)
                if len(requests) % 2:  # half the time, whatever is left standing gets every vote there is
                    self.approve_at_the_same_moment(sorted(APPROVERS), 0, "Red")
                run(settled(world))
                sent = [f"{email['To']}|{email['Subject']}" for email in world.mail.messages]
                due = [r for r in requests if r.state == "approved" and r.kind != "question"]
                assert sorted(sent + journal.read_text().splitlines()) == sorted(
                    f"{r.address}|{r.subject}" for r in due
                )
                for asked in (r for r in requests if r.kind == "question"):
                    heard = [text.split()[-1] for text in world.answers(asked.root) if " answered: " in text]
                    assert heard == [f'"{asked.answer}"'] * (asked.state == "approved")

        try:
            run(bot.enter_async_context(world.bot(config)))
            run_state_machine_as_test(Approvals, settings=settings(max_examples=21, stateful_step_count=12))
        finally:
            run(bot.aclose())
            run(outer.aclose())
    approved = [request for request in requests if request.state == "approved"]
    assert any(len(request.revisions) > 1 for request in approved), "no edited request was ever approved"
    assert {request.kind for request in approved} == {"email", "review", "question"}
    assert {request.state for request in requests} >= {"approved", "rejected", "expired"}


ALLOW = "Allow for this routine"
ENDINGS = ["revoked", "edited", "lapsed", "tightened"]


@dataclass
class Permission:
    address: str
    card: object
    uses_left: int = 2


class Grants:
    """A daily routine that emails. Its steps are slow, so seeded dice choose among those that can matter."""

    def __init__(self, world, seed):
        self.world, self.dice, self.clock, self.bot = world, random.Random(seed), SetClock(), AsyncExitStack()
        self.permissions, self.expected, self.seen, self.email = [], [], set(), {"body": "Hi"}
        self.endings = itertools.cycle(self.dice.sample(ENDINGS, len(ENDINGS)))
        world.second_admin = world.slack.add_user("Sample Second Admin", admin=True)
        world.model.script = self.script

    def script(self, call):
        if call.agent == "main":
            return delegate("doc_agent", "Send it.", final=True)
        return "Nothing to report." if call.results else use("send_email", **self.email)

    def anyone(self):
        return self.dice.choice([*sorted(APPROVERS), "guest", "bystander"])

    async def restart(self, standing="2d"):
        await self.bot.aclose()
        config = f'{policy_of(self.world)}\nstanding = "{standing}"'
        await self.bot.enter_async_context(self.world.bot(config, clock=self.clock))

    async def next_day(self):
        number = len(roots(self.world)) + 1
        address = self.dice.choice(["usual@example.com"] * 5 + ["other@example.com"])
        self.email.update(to=address, subject=f"Run {number}")
        self.clock.advance(days=1)
        card = await self.world.card(await root(self.world, number))
        request = Request(address, card, [], self.email["subject"])
        live = [each for each in self.permissions if each.address == address and each.uses_left]
        assert ("Approval needed" in card.shown) == (not live)
        if live:
            live[0].uses_left -= 1
            self.seen.add("used" if live[0].uses_left else "used up")
        else:
            await self.vote(request)
        self.expected.append((address, request.subject))
        await at_rest(self.world, self.clock)

    async def vote(self, request):
        world, allowing = self.world, set()
        while len(request.votes) < QUORUM:
            name, button = self.anyone(), self.dice.choice([ALLOW] * 6 + ["Approve", "Edit"])
            if button != "Edit":
                await world.slack.click(getattr(world, name), request.card, button)
                if name in APPROVERS - request.requesters:
                    request.votes.add(name)
                    allowing |= {name} if button == ALLOW else set()
            elif name in APPROVERS:
                request.subject += f", edited by {name}"
                await world.slack.click(getattr(world, name), request.card, "Edit")
                await world.slack.submit(getattr(world, name), {"subject": request.subject})
                await world.shows(request.card, request.subject)
                self.seen |= {"votes cleared"} if allowing else set()
                request.requesters, request.votes, allowing = {"member", name}, set(), set()
        if len(allowing) == QUORUM:
            self.permissions.append(Permission(request.address, request.card))
        else:
            self.seen.add("approved once")

    async def perhaps_end_grants(self):
        world, live = self.world, [each for each in self.permissions if each.uses_left]
        if not live or self.dice.random() < 0.5:
            return
        match how := next(self.endings):
            case "revoked":
                name, live = None, live[:1]
                while name not in APPROVERS:
                    assert "revoked it" not in live[0].card.shown
                    await world.slack.click(getattr(world, name := self.anyone()), live[0].card, "Revoke")
            case "edited":
                await world.query("UPDATE routines SET revision = revision + 1")
            case "lapsed":
                await world.query("UPDATE grants SET until = now()")
            case "tightened":
                await self.restart("1d")
                await self.restart()
        self.seen.add(how)
        for permission in live:
            permission.uses_left = 0


@pytest.mark.slow
async def test_a_routine_sends_unasked_only_what_a_quorum_allowed_and_nothing_has_ended(world):
    machine = Grants(world, seed=2)
    async with machine.bot:
        await machine.restart()
        await add_routine(world, "Email the numbers.", "0 12 * * *")
        for _ in range(16):
            await machine.perhaps_end_grants()
            await machine.next_day()
            assert [(email["To"], email["Subject"]) for email in world.mail.messages] == machine.expected
    assert machine.seen == {"used", "used up", "approved once", "votes cleared", *ENDINGS}
