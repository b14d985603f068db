"""An edit makes a new revision of a card, with a preview and a policy of its own, and no votes."""

from dataclasses import asdict, dataclass
from typing import Protocol

from bot.approvals import audit, store
from bot.approvals.policy import approvers_to_call, policy_for, why_impossible
from bot.approvals.refusals import Refused
from bot.delivery.outbox import send_once
from bot.notices import StatusMessage
from bot.notices.cards import Approval, Policy, Proposal
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.run.argument_checks import check_values
from graph.text import storable_json
from graph.thread.postgres import Connection
from graph.turn import Arguments, Preview


class Previewer(Protocol):
    async def preview(self, thread_id: str, tool: str, arguments: Arguments) -> Preview: ...

    def can_perform(self, channel: str, path: tuple[str, ...], tool: str) -> bool: ...


@dataclass(frozen=True)
class Revision:
    proposal: Proposal
    policy: Policy
    to_call: list[str]
    """An edit can take a card out of the requester's hands, and then others must hear of it."""


async def revised_proposal(
    toolbox: Previewer, approval: Approval, arguments: Arguments, editor: str
) -> Proposal:
    """Raises `ToolError` if the tool would not take the arguments."""
    before = approval.proposal
    if before.kind == "action" and not before.is_personal:
        preview = await toolbox.preview(approval.thread_id, before.tool, arguments)
    else:
        # Only the schema is known: a personal tool is listed only to its owner, and a reviewed one never.
        check_values(before.tool, before.argument_schema, arguments)
        # A review's description was of the old call.
        preview = Preview(before.facts, is_personal=True) if before.is_personal else Preview()
    first = before.arguments if before.previous_arguments is None else before.previous_arguments
    changes = {
        "arguments": arguments,
        "previous_arguments": first,
        "revision": before.revision + 1,
        "editor": editor,
        **storable_json(asdict(preview)),
    }
    return Proposal.model_validate(dict(before) | changes)


async def under_policy(
    config: Config, directory: Directory, approval: Approval, proposal: Proposal
) -> Revision:
    """Raises `Refused` if nobody could approve the new proposal."""
    channel, requesters = approval.channel, approval.model_copy(update={"proposal": proposal}).requesters
    policy = policy_for(config, channel, proposal)
    if obstacle := await why_impossible(directory, policy, requesters, channel):
        raise Refused(f"With your edit this could never be approved, so it was not saved. {obstacle}")
    if policy == approval.policy:
        return Revision(proposal, policy, [])
    return Revision(
        proposal, policy, await approvers_to_call(directory, policy, requesters, channel, seconds=0.7)
    )


async def save_revision(conn: Connection, approval: Approval, revision: Revision) -> None:
    proposal = revision.proposal
    earlier_voters = [voter for voter in approval.votes if voter != proposal.editor]
    approval.proposal, approval.policy, approval.votes = proposal, revision.policy, []
    approval.called = list(dict.fromkeys([*approval.called, *revision.to_call]))
    await store.save(conn, approval)
    await audit.record(conn, approval, "edited", actor=proposal.editor)
    await store.call_approvers(conn, approval, is_reminder=False)
    for voter in earlier_voters:  # An updated card notifies nobody.
        status = StatusMessage(to=voter, text="What you approved has been edited. Please look at it again.")
        await send_once(
            conn, approval.thread_id, f"approval:{approval.id}:{proposal.revision}:{voter}", status
        )
