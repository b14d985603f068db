"""What people have asked the team to remember in a channel, kept in LangGraph's Postgres store."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from graph.errors import ToolError
from graph.text.framing import Quote, clean, quote
from graph.turn import Turn

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

MAX_MEMORIES = 100
MAX_MEMORY_CHARS = 500


@dataclass(frozen=True)
class Memories:
    """The memories of the turn's channel, with the rights of its asker."""

    store: "BaseStore"
    turn: Turn

    async def all(self) -> list[Quote]:
        """Oldest first, so that a new one leaves the start of the prompt as it was."""
        items = await self.store.asearch(self._namespace, limit=MAX_MEMORIES)
        return [
            quote("memory", item.value["text"], id=item.key, by=item.value["by"], on=item.value["on"])
            for item in sorted(items, key=lambda item: (item.created_at, item.key))
        ]

    async def save(self, text: str) -> str:
        """Returns the memory's id."""
        self._check_member()
        # Otherwise a file or a bystander could talk the model into a memory in the asker's name.
        if not _words(text) or _words(text) not in _words(clean(self.turn.request)):
            raise ToolError("Not saved: a memory must be copied word for word from the asker's request.")
        if len(text) > MAX_MEMORY_CHARS:
            raise ToolError(f"Not saved: a memory holds at most {MAX_MEMORY_CHARS} characters.")
        key = hashlib.sha256(_words(text).encode()).hexdigest()[:8]
        if len({key, *(memory["about"]["id"] for memory in await self.all())}) > MAX_MEMORIES:
            raise ToolError(f"Not saved: this channel has {MAX_MEMORIES} memories. Forget one first.")
        asker, today = self.turn.asker, datetime.now(UTC).date().isoformat()
        value = {"text": text, "by": clean(asker.name), "by_id": asker.id, "on": today}
        await self.store.aput(self._namespace, key, value)
        return key

    async def text_of(self, key: str) -> str:
        self._check_member()
        if (item := await self.store.aget(self._namespace, key)) is None:
            raise ToolError(f"This channel has no memory with the id {key!r}.")
        return str(item.value["text"])

    async def remove(self, key: str) -> None:
        self._check_member()
        await self.store.adelete(self._namespace, key)

    @property
    def _namespace(self) -> tuple[str, ...]:
        return _namespace(self.turn.workspace, self.turn.channel)

    def _check_member(self) -> None:
        if not self.turn.asker.is_full_member:
            raise ToolError("Only full members of the workspace can change what is remembered.")


async def erase_memories(store: "BaseStore", channel: str) -> None:
    """Memories outlive threads, so no thread can say which workspace the channel is in."""
    for namespace in await store.alist_namespaces(suffix=(channel, "memories")):
        while items := await store.asearch(namespace, limit=MAX_MEMORIES):
            for item in items:
                await store.adelete(namespace, item.key)


def _namespace(workspace: str, channel: str) -> tuple[str, ...]:
    # The store searches by prefix. The last part keeps channel C1 from matching C12.
    return (workspace, channel, "memories")


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
