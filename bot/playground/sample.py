"""The sample people and channels that the playground starts with."""

import re
import time
from collections.abc import Iterable
from pathlib import Path

from bot.playground.slack import SlackStandIn

HANDBOOK = Path(__file__).with_name("handbook")

_STAFF = ("U0MEMBER", "U0COLLEAGUE", "U0ADMIN", "U0MANAGER")
_PRIVATE = {"leadership": ("U0ADMIN", "U0MANAGER")}
# Each thread is how many days ago it began, and its messages.
_HISTORY = {
    "launch": {
        6: [
            ("U0MANAGER", "When can the sample app launch? Marketing needs two weeks' notice."),
            ("U0COLLEAGUE", "The import bug needs ten more days, so the 1st is too early."),
            ("U0MANAGER", "Decided: we launch on the 15th of next month."),
        ],
        4: [
            ("U0MEMBER", "Do we keep a free plan? Several customers say that the price is too high."),
            ("U0ADMIN", "Decided: the free plan stays, for up to three people."),
        ],
        1: [("U0COLLEAGUE", "The import bug is fixed. Who writes the announcement is still open.")],
    },
    "support": {
        5: [
            ("U0COLLEAGUE", "Sample customer 7 can't import a file with accented names."),
            ("U0MEMBER", "That is the import bug. Saving the file as UTF-8 gets around it."),
        ],
        2: [("U0MEMBER", "Three more questions about the price of the Team plan today.")],
    },
    "leadership": {
        3: [
            ("U0MANAGER", "Can we afford more people in support before the launch?"),
            ("U0ADMIN", "Decided: we hire two, and announce it once the offers are signed."),
        ],
    },
}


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
    _add_history(slack)

    for slack_id in sorted(set(ids) - slack.users.keys() - slack.channels.keys()):
        if re.fullmatch(r"[UW][A-Z0-9]+", slack_id):
            slack.add_user(f"Sample {slack_id}", user_id=slack_id)
        elif re.fullmatch(r"[CG][A-Z0-9]+", slack_id):
            slack.add_channel(slack_id.lower(), channel_id=slack_id)
        elif re.fullmatch(r"S[A-Z0-9]+", slack_id):
            slack.groups[slack_id] = [admin.id for admin in admins]


def _add_history(slack: SlackStandIn) -> None:
    for name, threads in _HISTORY.items():
        members = [slack.users[user_id] for user_id in _PRIVATE.get(name, _STAFF)]
        channel = slack.add_channel(
            name, private=name in _PRIVATE, members=members, channel_id=f"C0{name.upper()}"
        )
        for days_ago, messages in threads.items():
            root = None
            for hours, (author, text) in enumerate(messages):
                at = time.time() - (days_ago * 24 - hours) * 3600
                posted = slack.add_history(channel, slack.users[author], text, at=at, thread=root)
                root = root or posted
