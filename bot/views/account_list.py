"""The part of the Home tab that lists a person's own accounts."""

from bot.notices.account import Account
from bot.slack.markup import escape
from bot.views.blocks import Block, Button, actions, button, header, section

_MOST_CHANNELS = 50
_STATES = {
    "authorized": "Connected.",
    "expired": "The sign-in has expired. You get a new link when a request needs it.",
    "not_authorized": "Not connected. You get a link when a request needs it.",
}


def accounts_section(accounts: list[Account]) -> list[Block]:
    return [header("Your connections"), *(block for account in accounts for block in _account(account))]


def _account(account: Account) -> list[Block]:
    text, buttons = f"*{escape(account.server)}* · {_STATES[account.state]}", []
    if account.state != "not_authorized":
        buttons.append(button("Disconnect", Button.DISCONNECT, account.server, style="danger"))
    if account.channels:
        named = [f"<#{channel}>" for channel in account.channels[:_MOST_CHANNELS]]
        more = " and others" * (len(account.channels) > _MOST_CHANNELS)
        text += f"\nResults are shown without asking in {', '.join(named)}{more}."
        buttons.append(button("Ask me again", Button.FORGET_CONSENTS, account.server))
    return [section(text), actions(*buttons)] if buttons else [section(text)]
