"""Make the Slack calls for one outbox row."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import aiohttp

from bot.database.rows import fetch_one
from bot.delivery.claims import OutboxRow
from bot.notices import (
    Acknowledgement,
    AnswerFile,
    ApproverCall,
    DuplicateCheck,
    Ephemeral,
    ThreadPost,
    Upload,
)
from bot.slack.client import Identity, SlackClient, SlackError, pages
from bot.views import messages
from bot.views.blocks import Message
from graph.errors import ToolError
from graph.thread.files import ThreadFiles
from graph.thread.postgres import Pool

_NO_UNFURLING: dict[str, Any] = {"unfurl_links": False, "unfurl_media": False}
_BLOCKS_REFUSED = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10)
_CLOCK_SKEW_SECONDS = 300


class ClaimLost(Exception):
    """This process stood still for so long that another has taken the row over."""


@dataclass
class Sender:
    client: SlackClient
    identity: Identity
    pool: Pool
    row: OutboxRow
    sure_until: float
    """Until this moment on the monotonic clock, nobody else can have claimed the row."""
    is_stale: bool = False
    """Slack turned out to have the post already, but perhaps not in this version."""

    async def deliver(self) -> str | None:
        """Returns the message's ts, if it is one that can be updated."""
        thread = self.row.thread
        match notice := self.row.notice:
            case Acknowledgement():
                await self._react(notice.ts)
            case Ephemeral():
                await self.client.chat_postEphemeral(
                    channel=thread.channel,
                    thread_ts=thread.root if notice.in_thread else None,
                    user=notice.to,
                    **messages.line(notice.text),
                )
            case ApproverCall():
                call = messages.approver_call(notice, thread, self.identity.url)
                await self.client.chat_postMessage(channel=notice.to, **call, **_NO_UNFURLING)
            case Upload() | AnswerFile():
                await self._upload(notice)
            case DuplicateCheck():
                await self._delete_copies(notice)
            case _:
                return await self._show(notice)
        return None

    async def _show(self, notice: ThreadPost) -> str:
        row = self.row
        # Slack has no idempotency key, so a post of unknown fate is looked for by its metadata.
        if row.was_in_doubt and not row.ts and (copies := await self._copies(row.key, row.created_at)):
            self.is_stale = row.version > 1
            return copies[0]
        try:
            return await self._put(notice, messages.render(notice))
        except SlackError as error:
            if error.code not in _BLOCKS_REFUSED:
                raise
        return await self._put(notice, messages.plainest(notice))

    async def _put(self, notice: ThreadPost, message: Message) -> str:
        await self._confirm_claim()
        if self.row.ts:
            await self.client.chat_update(channel=self.row.thread.channel, ts=self.row.ts, **message)
            return self.row.ts
        reply = await self.client.chat_postMessage(
            channel=self.row.thread.channel,
            thread_ts=self.row.thread.root,
            metadata={"event_type": f"tower_{notice.kind}", "event_payload": {"key": self.row.key}},
            **message,
            **_NO_UNFURLING,
        )
        return str(reply["ts"])

    async def _react(self, ts: str) -> None:
        try:
            await self.client.reactions_add(channel=self.row.thread.channel, timestamp=ts, name="eyes")
        except SlackError as error:
            if error.code != "already_reacted":
                raise

    async def _upload(self, notice: Upload | AnswerFile) -> None:
        if self.row.upload_id:
            posts = await self._own_posts(self.row.created_at)
            if any(file["id"] == self.row.upload_id for post in posts for file in post.get("files", ())):
                return
        name, content = await self._file_of(notice)
        ticket = await self.client.files_getUploadURLExternal(filename=name, length=len(content))
        try:
            async with self.client.session.post(
                ticket["upload_url"], data=content, timeout=_UPLOAD_TIMEOUT, raise_for_status=True
            ):
                pass
        except aiohttp.ClientResponseError as error:
            raise SlackError(f"http_{error.status}", is_uncertain=error.status >= 500) from None
        except (aiohttp.ClientError, TimeoutError):
            raise SlackError("no_reply", is_uncertain=True) from None
        async with self.pool.connection() as conn:
            noted = await conn.execute(
                "UPDATE outbox SET upload_id = %s WHERE id = %s AND claim = %s",
                [ticket["file_id"], self.row.id, self.row.claim],
            )
        if not noted.rowcount:
            raise ClaimLost
        await self.client.files_completeUploadExternal(
            files=[{"id": ticket["file_id"], "title": name}],
            channel_id=self.row.thread.channel,
            thread_ts=self.row.thread.root,
            initial_comment=messages.ANSWER_GOES_ON if isinstance(notice, AnswerFile) else None,
        )

    async def _file_of(self, notice: Upload | AnswerFile) -> tuple[str, bytes]:
        if isinstance(notice, AnswerFile):
            return "answer.md", notice.markdown.encode()
        files = ThreadFiles(self.pool, self.row.thread_id)
        try:
            return notice.name, await files.read(await files.named(notice.name))
        except ToolError:
            raise SlackError("file_deleted") from None

    async def _delete_copies(self, check: DuplicateCheck) -> None:
        for ts in await self._copies(check.key, check.since):
            if ts != check.keep_ts:
                await self.client.chat_delete(channel=self.row.thread.channel, ts=ts)

    async def _copies(self, key: str, since: datetime) -> list[str]:
        posts = await self._own_posts(since)
        return [post["ts"] for post in posts if post.get("metadata", {}).get("event_payload") == {"key": key}]

    async def _own_posts(self, since: datetime) -> list[dict[str, Any]]:
        replies = pages(
            self.client.conversations_replies,
            "messages",
            channel=self.row.thread.channel,
            ts=self.row.thread.root,
            oldest=f"{since.timestamp() - _CLOCK_SKEW_SECONDS:.6f}",
            include_all_metadata=True,
        )
        try:
            return [message async for message in replies if self.identity.wrote(message)]
        except SlackError as error:
            if error.is_transient or error.is_bad_token:
                raise
            return []  # an answer that may come twice is better than none

    async def _confirm_claim(self) -> None:
        if time.monotonic() < self.sure_until:
            return
        async with self.pool.connection() as conn:
            found = await fetch_one(conn, "SELECT claim FROM outbox WHERE id = %s", [self.row.id])
        if found is None or found["claim"] != self.row.claim:
            raise ClaimLost
