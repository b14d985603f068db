"""Standing approvals: a quorum lets one routine repeat one call, within terms that the card showed.

A call that a grant covers still gets a card, already approved, and so passes through the same ledger.
"""

import math
from datetime import UTC, datetime, timedelta

from psycopg.types.json import Jsonb
from pydantic import BaseModel

from bot.approvals import audit, store
from bot.approvals.deciders import Deciders
from bot.approvals.policy import policy_for
from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import locked
from bot.notices.cards import Approval, Policy, Proposal, Standing
from bot.notices.routine import Origin
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from bot.slack.thread_ids import ThreadKey
from graph.config.schema import ApprovalRule, Config
from graph.thread.postgres import Connection, Pool

NO_LONGER_HOLDS = "The standing approval no longer holds."
_EMAIL_CONTENT = ("subject", "body", "attachments")
_IS_OPEN = "ended_because IS NULL AND until > now() AND uses < most_uses"
_IS_CURRENT = "(routine_id, revision) IN (SELECT id, revision FROM routines)"
_IS_LIVE = f"{_IS_OPEN} AND {_IS_CURRENT}"


class Grant(BaseModel):
    id: int
    channel: str
    tool: str
    fingerprint: str
    is_escalated: bool
    policy: Policy
    terms: Standing

    def policy_now(self, config: Config) -> Policy:
        escalation = "As when it was granted." if self.is_escalated else None
        return policy_for(config, self.channel, Proposal(tool=self.tool, escalation=escalation))


def offer(config: Config, origin: Origin | None, approval: Approval) -> Standing | None:
    """The terms that a routine's card can offer: one use for each run that is due in the time."""
    tool = approval.proposal.tool
    # Only the ledger can count a use, and it performs only actions.
    if origin is None or not approval.proposal.is_for_ledger:
        return None
    rule = config.approval_rule(tool, approval.channel)
    if not (rule and rule.standing and origin.routine_id and origin.revision and origin.usual_gap):
        return None
    return Standing(
        routine_id=origin.routine_id,
        revision=origin.revision,
        may_vary=_may_vary(rule, tool),
        lasts=rule.standing,
        most_uses=math.ceil(rule.standing / origin.usual_gap),
    )


async def why_not_grantable(conn: Connection, config: Config, approval: Approval) -> str | None:
    terms = approval.standing
    query = "SELECT id FROM routines WHERE id = %s AND revision = %s"
    if terms is None or not await fetch_one(conn, query, [terms.routine_id, terms.revision]):
        return "The routine has changed since this run began, so this can be approved only once."
    if not _rule_allows(config, approval.channel, approval.proposal.tool, terms):
        return "The policy has changed since this was requested, so it can be approved only once."
    return None


async def vote(conn: Connection, approval: Approval, voter: str | None) -> bool:
    """Just before the card's own vote is counted and saved. True if this is a new vote for the grant."""
    if (terms := approval.standing) is None:
        return False
    terms.votes = [who for who in terms.votes if who in approval.votes]  # A new policy clears both.
    if voter is None or voter in terms.votes:
        return False
    terms.votes.append(voter)
    if len(terms.votes) >= approval.policy.quorum:
        await _grant(conn, approval, terms)
    return True


async def _grant(conn: Connection, approval: Approval, terms: Standing) -> None:
    proposal, terms.until = approval.proposal, datetime.now(UTC) + terms.lasts
    [row] = await fetch_all(
        conn,
        "INSERT INTO grants (routine_id, revision, workspace, channel, tool, fingerprint, is_escalated,"
        " policy, terms, most_uses, until) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING id",
        [
            *(terms.routine_id, terms.revision, *ThreadKey.parse(approval.thread_id)[:2], proposal.tool),
            *(_fingerprint(proposal, terms), bool(proposal.escalation), Jsonb(approval.policy.model_dump())),
            *(terms.model_dump_json(), terms.most_uses, terms.until),
        ],
    )
    terms.grant_id = row["id"]
    varying = ", ".join(terms.may_vary) or "nothing"
    note = f"{_name(terms)}: {terms.most_uses} uses until {terms.until.isoformat()}; {varying} may vary."
    await audit.record(conn, approval, "granted", actor=terms.votes[-1], note=note)


async def covering(pool: Pool, config: Config, directory: Directory, approval: Approval) -> Standing | None:
    """The terms of a grant that covers this call, if those who gave it could still give it."""
    if (offered := approval.standing) is None or approval.proposal.warning:
        return None
    async with pool.connection() as conn:
        rows = await fetch_all(
            conn,
            f"SELECT * FROM grants WHERE routine_id = %s AND revision = %s AND tool = %s AND {_IS_LIVE}"
            " ORDER BY id",
            [offered.routine_id, offered.revision, approval.proposal.tool],
        )
    for found in map(Grant.model_validate, rows):
        if (
            found.fingerprint == _fingerprint(approval.proposal, found.terms)
            and _is_within_policy(config, found)
            and await _has_quorum(config, directory, approval, found.terms.votes)
        ):
            return found.terms.model_copy(update={"grant_id": found.id, "is_use": True})
    return None


async def count_use(conn: Connection, approval: Approval) -> bool:
    """In the transaction that writes the ledger's row. False if the card rests on a grant that has ended."""
    if not ((terms := approval.standing) and terms.is_use):
        return True
    query = f"UPDATE grants SET uses = uses + 1 WHERE id = %s AND {_IS_LIVE} RETURNING uses"
    if not (row := await fetch_one(conn, query, [terms.grant_id])):
        return False
    terms.use = row["uses"]
    await store.save(conn, approval)
    await audit.record(conn, approval, "used", note=f"{_name(terms)}: use {terms.use} of {terms.most_uses}.")
    return True


async def end(pool: Pool, grant_id: int, why: str, *, by: str | None = None, on: int | None = None) -> bool:
    """End a grant for good, as revoked by someone on some card, or else as void. False if it had ended."""
    query = f"UPDATE grants SET ended_because = %s WHERE id = %s AND {_IS_OPEN}"
    async with pool.connection() as conn:
        cards = await store.where(
            conn, "standing IS NOT NULL AND (standing ->> 'grant_id')::bigint = %s", grant_id
        )
        if not cards:  # Their threads have been erased.
            return bool((await conn.execute(query, [why, grant_id])).rowcount)
    # Only the first card, the clicked one and the last are updated, to stay within Slack's rate limit.
    shown = {card.id: card.thread_id for card in cards if card.id in (cards[0].id, on, cards[-1].id)}
    for card_id, thread_id in shown.items():
        async with locked(pool, thread_id) as conn:
            is_first = card_id == cards[0].id
            if is_first and not (await conn.execute(query, [why, grant_id])).rowcount:
                return False
            if (card := await store.load(conn, card_id)) and (terms := card.standing):
                terms.ended_because, terms.ended_by = why, by
                await store.save(conn, card)
                if is_first:
                    note = f"{_name(terms)}: {why}"
                    await audit.record(conn, card, "revoked" if by else "voided", actor=by, note=note)
    return True


async def void_outdated(pool: Pool) -> None:
    """A grant stops holding when its routine changes. This records that on its cards and in the audit."""
    async with pool.connection() as conn:
        rows = await fetch_all(conn, f"SELECT id FROM grants WHERE {_IS_OPEN} AND NOT {_IS_CURRENT}")
    for row in rows:
        await end(pool, row["id"], "The routine was edited, adopted or removed.")


async def void_by_policy(pool: Pool, config: Config, workspace: str) -> None:
    """At each start, so that loosening the policy again brings no grant back."""
    async with pool.connection() as conn:
        rows = await fetch_all(conn, f"SELECT * FROM grants WHERE workspace = %s AND {_IS_LIVE}", [workspace])
    for found in map(Grant.model_validate, rows):
        if not _is_within_policy(config, found):
            await end(pool, found.id, "The policy was tightened.")


def _may_vary(rule: ApprovalRule, tool: str) -> tuple[str, ...]:
    if tool == "send_email":  # Its recipients never vary.
        return tuple(name for name in _EMAIL_CONTENT if rule.may_vary is None or name in rule.may_vary)
    return rule.may_vary or ()


def _fingerprint(proposal: Proposal, terms: Standing) -> str:
    """An argument that was left out is fixed too, as left out."""
    fixed = {name: value for name, value in proposal.arguments.items() if name not in terms.may_vary}
    # A colleague who is named by a mention can change the address in their profile.
    addresses = proposal.pins.get("colleagues")
    return audit.fingerprint({"arguments": fixed, "addresses": addresses, "escalation": proposal.escalation})


def _rule_allows(config: Config, channel: str, tool: str, terms: Standing) -> bool:
    rule = config.approval_rule(tool, channel) or ApprovalRule()
    return terms.lasts <= (rule.standing or timedelta()) and set(terms.may_vary) <= set(_may_vary(rule, tool))


def _is_within_policy(config: Config, found: Grant) -> bool:
    then, now = found.policy, found.policy_now(config)
    return (
        _rule_allows(config, found.channel, found.tool, found.terms)
        and now.quorum <= then.quorum
        and now.allow_requester >= then.allow_requester
        and set(now.approvers) >= set(then.approvers)
    )


async def _has_quorum(config: Config, directory: Directory, approval: Approval, voters: list[str]) -> bool:
    try:
        approvers = await Deciders(config, directory).approvers_among(voters, approval)
    except SlackError:
        return False  # Then people are asked.
    return len(approvers) >= approval.policy.quorum


def _name(terms: Standing) -> str:
    return f"Standing approval {terms.grant_id} of routine {terms.routine_id}"
