"""The sample people and channels that the playground starts with."""

import re
from collections.abc import Iterable

from bot.playground.slack import SlackStandIn


def populate(slack: SlackStandIn, ids: Iterable[str] = ()) -> None:
    """`ids` are the Slack ids in a config. Each gets a stand-in, so the config can be tried unchanged."""
    slack.add_user("Sample Member", user_id="U0MEMBER")
    slack.add_user("Sample Colleague", user_id="U0COLLEAGUE")
    admins = [
        slack.add_user("Sample Admin", admin=True, user_id="U0ADMIN"),
        slack.add_user("Sample Manager", admin=True, user_id="U0MANAGER"),
    ]
    slack.add_user("Sample Guest", guest=True, user_id="U0GUEST")
    slack.add_channel("general", channel_id="C0GENERAL")

    for slack_id in sorted(set(ids) - slack.users.keys() - slack.channels.keys()):
        if re.fullmatch(r"[UW][A-Z0-9]+", slack_id):
            slack.add_user(f"Sample {slack_id}", user_id=slack_id)
        elif re.fullmatch(r"[CG][A-Z0-9]+", slack_id):
            slack.add_channel(slack_id.lower(), channel_id=slack_id)
        elif re.fullmatch(r"S[A-Z0-9]+", slack_id):
            slack.groups[slack_id] = [admin.id for admin in admins]
