"""Any order of clicks, edits, expiries and restarts: no action runs without its quorum, and none runs twice.

The machine drives the whole bot through Slack, and keeps its own tally of what ought to be sent.
"""

import asyncio
import itertools
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support.world import open_world

QUORUM = 2
APPROVERS = {"member", "colleague", "admin", "second_admin"}
people = st.sampled_from(["colleague", "admin", "second_admin", "member", "guest", "bystander"])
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

    def seen(self, edits_ago):
        return self.revisions[max(len(self.revisions) - 1 - edits_ago, 0)]

    def is_live(self, seen):
        return self.state == "pending" and seen is self.revisions[-1]


def test_no_action_runs_without_its_quorum_on_its_final_revision_and_none_runs_twice(database_url, tmp_path):
    with asyncio.Runner() as runner:
        run, outer, bot = runner.run, AsyncExitStack(), AsyncExitStack()
        world = run(outer.enter_async_context(open_world(database_url, tmp_path)))
        world.second_admin = world.slack.add_user("Sample Second Admin", admin=True)
        ids = sorted(getattr(world, name).id for name in APPROVERS | {"guest"})
        config = f"[approvals.send_email]\napprovers = {ids}\nquorum = {QUORUM}\nallow_requester = false"
        numbers, requests = itertools.count(), []

        class Approvals(RuleBasedStateMachine):
            @initialize()
            def ask(self):
                address = f"n{next(numbers)}@example.com"
                card = run(world.card(run(world.ask(f"email {address}"))))
                self.request = Request(address, card, [card.snapshot()])
                requests.append(self.request)

            @rule(names=st.lists(people, min_size=1, max_size=3), edits_ago=staleness)
            def approve_at_the_same_moment(self, names, edits_ago):
                request, seen = self.request, self.request.seen(edits_ago)

                async def click():
                    await asyncio.gather(
                        *(world.slack.click(getattr(world, n), seen, "Approve") for n in names)
                    )

                run(click())
                if request.is_live(seen):
                    request.votes |= (set(names) & APPROVERS) - request.requesters
                    request.state = "approved" if len(request.votes) >= QUORUM else "pending"

            @rule(name=people, edits_ago=staleness)
            def edit(self, name, edits_ago):
                request, subject = self.request, f"Edit {next(numbers)}"
                if self.fill_in(name, edits_ago, "Edit", {"subject": subject}):
                    request.subject, request.requesters, request.votes = subject, {"member", name}, set()
                    run(world.shows(request.card, subject))
                    request.revisions.append(request.card.snapshot())

            @rule(name=people, edits_ago=staleness, really=st.sampled_from([False, False, True]))
            def reject(self, name, edits_ago, really):
                if really and self.fill_in(name, edits_ago, "Reject", {}):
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
                if len(requests) % 2:  # half the time, whatever is left standing gets every vote there is
                    self.approve_at_the_same_moment(sorted(APPROVERS), 0)
                run(world.settled())
                sent = sorted((email["To"], email["Subject"]) for email in world.mail.messages)
                assert sent == sorted((r.address, r.subject) for r in requests if r.state == "approved")

        try:
            run(bot.enter_async_context(world.bot(config)))
            run_state_machine_as_test(Approvals, settings=settings(max_examples=20, stateful_step_count=12))
        finally:
            run(bot.aclose())
            run(outer.aclose())
    approved = [request for request in requests if request.state == "approved"]
    assert any(len(request.revisions) > 1 for request in approved), "no edited request was ever approved"
    assert {request.state for request in requests} >= {"approved", "rejected", "expired"}
