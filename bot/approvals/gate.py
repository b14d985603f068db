"""A run's side of approvals: put up a card, and act on what people decided.

The graph asks again each time it is resumed, and the answer always comes from our own tables.
So a resume carries no authority, and a stale or repeated one can do no harm.
"""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal, LiteralString

from bot.approvals import standing, store
from bot.approvals.ledger import INTERRUPTED, Ledger
from bot.approvals.policy import approvers_to_call, lifetime, policy_for, why_impossible
from bot.approvals.privately import show_privately
from bot.approvals.questions import proposal_for, reply_from
from bot.database.rows import fetch_one
from bot.database.threads import Lease
from bot.notices.cards import ALLOWANCE, Approval, Proposal, State
from bot.notices.routine import Origin
from bot.slack.directory import Directory
from bot.slack.thread_ids import ThreadKey
from graph.config.schema import Config
from graph.errors import ToolError
from graph.text import storable_json
from graph.turn import Action, Arguments, Question, Reply, Settled


@dataclass(frozen=True)
class Gate:
    config: Config
    directory: Directory
    ledger: Ledger
    lease: Lease
    run_id: int
    requester: str
    is_full_member: bool = True
    """Of the requester."""
    origin: Origin | None = None

    async def settle(self, action: Action) -> Settled | None:
        while True:
            cards = await self._cards(action.call_id)
            is_in_doubt = any(card.outcome == "unknown" for card in cards)
            if performed := next((card for card in cards if card.outcome == "done"), None):
                return await self._result(performed, is_in_doubt=is_in_doubt)
            try:
                match latest := cards[-1] if cards else None:
                    case None:
                        await self._propose(action, storable_json(action.arguments))
                    case Approval(state="pending"):
                        return None
                    case Approval(state="approved", outcome=None):
                        if await self._waits_for_its_asker(action.call_id):
                            return None
                        await self.ledger.perform(self.lease, latest, action)
                    case Approval(outcome="started"):
                        await self._mark_unknown(latest)
                    case Approval(outcome="unknown" | "outdated"):
                        await self._propose(action, latest.proposal.arguments, after=latest)
                    case _:
                        return await self._result(latest, is_in_doubt=is_in_doubt)
            except ToolError as error:
                earlier = f"{latest.report} " if latest else ""
                return Settled("failed", f"{earlier}{error}")

    async def ask(self, question: Question) -> Reply | None:
        if not (cards := await self._cards(question.id)):
            await self._put_up(question.id, proposal_for(question))
            cards = await self._cards(question.id)
        if (card := cards[-1]).state == "pending":
            return None
        return reply_from(card, await self.directory.names(filter(None, [*card.votes, card.decided_by])))

    async def ask_to_go_on(self, token_limit: int) -> State:
        """Whether the run may go past this many tokens."""
        call_id = f"{ALLOWANCE}:{token_limit}"
        if cards := await self._cards(call_id):
            return cards[-1].state
        facts = (
            f"This request has passed its allowance of {token_limit:,} tokens.",
            f"Approving lets it use {self.config.limits.run_tokens:,} more. "
            "Rejecting ends it with the best result so far.",
        )
        return await self._put_up(call_id, Proposal(tool=ALLOWANCE, facts=facts))

    async def _cards(self, call_id: str) -> list[Approval]:
        async with self.lease.pool.connection() as conn:
            return await store.where(conn, "run_id = %s AND call_id = %s", self.run_id, call_id)

    async def _waits_for_its_asker(self, call_id: str) -> bool:
        """Whether the call was postponed, and its question is still open."""
        condition: LiteralString = "run_id = %s AND state = 'pending' AND starts_with(call_id, %s)"
        async with self.lease.pool.connection() as conn:
            return bool(await store.where(conn, condition, self.run_id, f"{call_id}:"))

    async def _mark_unknown(self, approval: Approval) -> None:
        async with self.lease.transaction() as conn:
            if (current := await store.load(conn, approval.id)) and current.outcome == "started":
                await store.end_action(conn, current, "unknown", INTERRUPTED)

    async def _propose(self, action: Action, arguments: Arguments, *, after: Approval | None = None) -> None:
        preview = await action.preview(arguments)
        proposal = Proposal(
            tool=action.tool,
            path=action.path,
            argument_schema=action.schema,
            arguments=arguments,
            warning=_warning(after) if after else await self._warning_of_a_repeat(action.tool),
            editor=after.proposal.editor if after else None,
            **storable_json(asdict(preview)),
        )
        await self._put_up(action.call_id, proposal)

    async def _warning_of_a_repeat(self, tool: str) -> str | None:
        """A run that failed or was stopped never reported its action, so people may well ask again."""
        async with self.lease.pool.connection() as conn:
            cards = await store.where(
                conn, "thread_id = %s AND proposal ->> 'tool' = %s", self.lease.thread_id, tool
            )
            last = next((card for card in reversed(cards) if card.may_have_run), None)
            query = "SELECT id FROM runs WHERE id = %s AND state IN ('failed', 'stopped')"
            if last and await fetch_one(conn, query, [last.run_id]):
                earlier = f"An earlier request ran {tool} before it was cut short. {last.report}"
                return f"This may be a repeat. {earlier}"
        return None

    async def _put_up(self, call_id: str, proposal: Proposal) -> State:
        channel = ThreadKey.parse(self.lease.thread_id).channel
        now, life = datetime.now(UTC), lifetime(self.config, channel, proposal)
        if self.origin and self.origin.next_at:  # A routine's runs never overlap.
            life = min(life, self.origin.next_at - now)
        approval = Approval(
            thread_id=self.lease.thread_id,
            run_id=self.run_id,
            call_id=call_id,
            requester=self.requester,
            proposal=proposal.model_copy(update={"requester_counts": self.is_full_member}),
            policy=policy_for(self.config, channel, proposal),
            expires_at=now + life,
            remind_at=now + life / 2,
        )
        approval.standing = standing.offer(self.config, self.origin, approval)
        grant = await standing.covering(self.lease.pool, self.config, self.directory, approval)
        obstacle = None
        if grant:
            approval.standing, approval.votes = grant, grant.votes
        elif not (
            obstacle := await why_impossible(self.directory, approval.policy, approval.requesters, channel)
        ):
            approval.called = await approvers_to_call(
                self.directory, approval.policy, approval.requesters, channel
            )
        async with self.lease.transaction() as conn:
            # A parallel agent may have asked the same, or an action thought lost may have just finished.
            settled = "run_id = %s AND call_id = %s AND (state = 'pending' OR outcome = 'done')"
            if await store.where(conn, settled, self.run_id, call_id):
                return "pending"
            await store.create(conn, approval)
            if grant:
                await store.close(conn, approval, "approved")
            elif obstacle:
                await store.close(conn, approval, "impossible", reason=obstacle)
            else:
                await show_privately(conn, approval)
            await store.call_approvers(conn, approval, is_reminder=False)
        return approval.state

    async def _result(self, approval: Approval, *, is_in_doubt: bool) -> Settled:
        """What the agent is told."""
        proposal = approval.proposal
        names = await self.directory.names(
            filter(None, [*approval.votes, approval.decided_by, proposal.editor])
        )
        if approval.outcome in ("done", "failed"):
            state: Literal["done", "failed", "declined"] = approval.outcome
            lines = [
                approval.report or "",
                f"Approved by {', '.join(names[voter] for voter in approval.votes)}.",
            ]
        else:
            state, lines = "declined", [_refusal(approval, names), "Do not try it again. Report this."]
        if proposal.editor:
            arguments = json.dumps(proposal.arguments, ensure_ascii=False)
            lines.append(f"{names[proposal.editor]} edited the arguments first, to: {arguments}")
        if is_in_doubt:
            lines.append("An earlier attempt was interrupted, so it is unknown whether that one took effect.")
        return Settled(state, "\n".join(lines))


def _warning(earlier: Approval) -> str:
    if earlier.outcome == "outdated":
        return f"Nothing was done, because things changed after the approval. {earlier.report}"
    return f"Outcome unknown. {earlier.report} Please check first: Approve does it again, Reject leaves it."


def _refusal(approval: Approval, names: dict[str, str]) -> str:
    match approval.state:
        case "rejected":
            reason = (
                f" Their reason: {json.dumps(approval.reason, ensure_ascii=False)}" if approval.reason else ""
            )
            return f"Not done: {names[approval.decided_by or '']} rejected it.{reason}"
        case "expired" if approval.votes:
            votes = f"{len(approval.votes)} of {approval.policy.quorum} approvals"
            return f"Not done: the request expired with {votes}."
        case "expired":
            return "Not done: the request expired before anyone approved it."
        case _:
            return f"Not done. {approval.reason or approval.report}"
