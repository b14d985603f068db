"""A thread's id: its workspace, its channel and the ts of its first message.

A routine's run begins before Slack has its first message, so its thread's id holds a name in place of the ts,
and keeps it. `bot.delivery.roots` translates between the two.
"""

import secrets
import time
from typing import NamedTuple

_NAME_PREFIX = "routine-"


class ThreadKey(NamedTuple):
    workspace: str
    channel: str
    root: str

    @classmethod
    def parse(cls, thread_id: str) -> "ThreadKey":
        return cls(*thread_id.split(":"))

    @classmethod
    def unposted(cls, workspace: str, channel: str) -> "ThreadKey":
        return cls(workspace, channel, _NAME_PREFIX + secrets.token_hex(8))

    @property
    def has_named_root(self) -> bool:
        return self.root.startswith(_NAME_PREFIX)

    @property
    def id(self) -> str:
        return ":".join(self)

    def link(self, workspace_url: str, reply: str | None = None) -> str:
        """To the thread's first message, or to the reply that has this ts."""
        if self.has_named_root:
            return f"{workspace_url}archives/{self.channel}"
        return message_link(workspace_url, self.channel, reply or self.root, root=self.root)


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def message_link(workspace_url: str, channel: str, ts: str, *, root: str | None = None) -> str:
    """With `root`, Slack opens the message in that thread."""
    link = f"{workspace_url}archives/{channel}/p{ts.replace('.', '')}"
    return f"{link}?thread_ts={root}&cid={channel}" if root else link


def new_request_ts() -> str:
    """For a request that is not a Slack message. The extra digits keep it from being any message's ts."""
    return f"{time.time():.6f}{secrets.randbelow(10**6):06}"
