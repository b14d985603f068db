"""What concerns only the asker: a card that tells the thread why it waits, and a message for them alone."""

from bot.notices import PrivatePrompt
from bot.notices.cards import Approval
from bot.slack.markup import escape
from bot.views.blocks import (
    Block,
    Button,
    MessageBody,
    actions,
    button,
    context,
    labelled,
    mention,
    numbers,
    reveal_hidden,
    section,
    when,
)
from bot.views.card_parts import option_button
from graph.text import shorten
from graph.turn import Private

_TASKS = {
    "sign_in": "connect their own account at {server}",
    "consent": "say whether results from their account at {server} may be shown here",
    "visit": "visit a page that the {server} server asks for",
}
_DONE = {
    "sign_in": "connected their own account at {server}",
    "consent": "agreed that results from their account at {server} may be shown here",
    "visit": "visited the page that the {server} server asked for",
}


def private_blocks(card: Approval, private: Private) -> list[Block]:
    who, server = mention(card.requester), f"*{escape(private.server)}*"
    task, value = _TASKS[private.kind].format(server=server), numbers(card.id, card.proposal.revision)
    if card.state == "answered":
        return [section(f"✅ {who} {_DONE[private.kind].format(server=server)}.")]
    if card.state != "pending":
        ending = {"rejected": "⏭️ *Skipped*", "expired": "⌛ *Expired*"}.get(card.state, "⏹️ *Withdrawn*")
        return [section(f"{ending} · {who} was asked to {task}.")]
    again = button("Connect" if private.kind == "sign_in" else "Show me", Button.SHOW_PRIVATELY, value)
    return [
        section(f"🔒 Waiting for {who} to {task}."),
        context(f"The details are in a message that only they can see. Expires {when(card.expires_at)}."),
        actions(again, button("Skip", Button.SKIP, value)),
    ]


def private_prompt(prompt: PrivatePrompt) -> MessageBody:
    card, private = prompt.approval, prompt.approval.proposal.private
    assert private
    server, value = f"*{escape(private.server)}*", numbers(card.id, card.proposal.revision)
    buttons = [option_button(card, index, option) for index, option in enumerate(card.proposal.options)]
    match private.kind:
        case "consent":
            blocks = [
                section(
                    f"Your request needs your own account at {server}. May I show what I find there in this "
                    "thread? Everyone in the channel can read it."
                )
            ]
        case "sign_in":
            blocks = [
                section(f"Your request needs your own account at {server}. It goes on once you sign in."),
                context("This link is yours alone, so do not pass it on. It works once, for 30 minutes."),
            ]
        case "visit":
            text, address = reveal_hidden(shorten(private.text, 2000)), prompt.link
            blocks = [
                section(f"The {server} server asks you to visit this page. Click Done when you are back."),
                labelled([("It says", text), ("Address", address)]),
            ]
    if prompt.link:
        label = "Sign in" if private.kind == "sign_in" else "Open the page"
        buttons.insert(0, button(label, Button.OPEN_LINK, value, style="primary") | {"url": prompt.link})
    buttons.append(button("No" if private.kind == "consent" else "Skip", Button.SKIP, value))
    return {"text": "Your request is waiting for you.", "blocks": [*blocks, actions(*buttons)]}
