"""A thread's id: its workspace, its channel and the ts of its first message."""

from typing import NamedTuple


class ThreadKey(NamedTuple):
    workspace: str
    channel: str
    root: str

    @classmethod
    def parse(cls, thread_id: str) -> "ThreadKey":
        return cls(*thread_id.split(":"))

    @property
    def id(self) -> str:
        return ":".join(self)

    def link(self, workspace_url: str) -> str:
        message = "p" + self.root.replace(".", "")
        return f"{workspace_url}archives/{self.channel}/{message}?thread_ts={self.root}&cid={self.channel}"


def is_direct(channel: str) -> bool:
    return channel.startswith("D")
