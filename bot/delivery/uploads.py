"""Stream a file to Slack, and wait until the thread shows it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp

from bot.delivery import claims
from bot.delivery.attempt import ClaimLost, SendAttempt
from bot.delivery.retries import ThreadUnreadable, is_final
from bot.slack.client import SlackError
from graph.errors import ToolError
from graph.thread.files import ThreadFiles

_STALL_SECONDS = 60
# Slack shares a file some time after the call returns. These are the waits between looks for it.
_SHARE_WAITS = (0.5, 1, 2, 4, 8)


async def share_file(attempt: SendAttempt, name: str) -> None:
    files = ThreadFiles(attempt.pool, attempt.row.thread_id)
    try:
        file = await files.named(name)
    except ToolError:
        raise SlackError("file_deleted") from None
    await _share(attempt, name, file.size, files.chunks(file))


async def share_answer(attempt: SendAttempt, markdown: str, comment: str) -> None:
    content = markdown.encode()

    async def chunks() -> AsyncIterator[bytes]:
        yield content

    await _share(attempt, "answer.md", len(content), chunks(), comment)


async def _share(
    attempt: SendAttempt, name: str, size: int, chunks: AsyncIterator[bytes], comment: str | None = None
) -> None:
    """The bytes go up only once, and Slack completes an upload only once, so no file is shared twice."""
    row = attempt.row
    if row.upload_id and await _was_shared_earlier(attempt, row.upload_id):
        return
    file_id = row.upload_id or await _upload(attempt, name, size, chunks)
    try:
        await attempt.client.files_completeUploadExternal(
            files=[{"id": file_id, "title": name}],
            channel_id=row.thread.channel,
            thread_ts=row.thread.root,
            initial_comment=comment,
        )
    except SlackError as error:
        may_be_complete = row.upload_id and not (error.is_transient or error.affects_every_call)
        if is_final(error) or not may_be_complete:
            raise
    with suppress(ThreadUnreadable):  # The share cannot be checked, so Slack's reply is trusted.
        await _wait_until_shared(attempt, file_id)


async def _upload(attempt: SendAttempt, name: str, size: int, chunks: AsyncIterator[bytes]) -> str:
    ticket = await attempt.client.files_getUploadURLExternal(filename=name, length=size)
    await _transfer(ticket["upload_url"], size, chunks, proxy=attempt.client.proxy)
    async with attempt.pool.connection() as conn:
        if not await claims.uploaded(conn, attempt.row, ticket["file_id"]):
            raise ClaimLost
    return str(ticket["file_id"])


async def _transfer(url: str, size: int, chunks: AsyncIterator[bytes], *, proxy: str | None) -> None:
    """A slow transfer may take as long as it needs, but one that stands still is dropped."""
    stall = asyncio.timeout(_STALL_SECONDS)

    async def body() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
            yield chunk

    try:
        # A session of its own, so that files never take the Web API's connections.
        async with stall, aiohttp.ClientSession(proxy=proxy, timeout=aiohttp.ClientTimeout()) as session:
            await session.post(url, data=body(), headers={"Content-Length": str(size)}, raise_for_status=True)
    except aiohttp.ClientResponseError as error:
        raise SlackError(f"http_{error.status}") from None
    except (aiohttp.ClientError, TimeoutError):
        raise SlackError("no_reply") from None


async def _was_shared_earlier(attempt: SendAttempt, file_id: str) -> bool:
    with suppress(ThreadUnreadable):  # Completing it again does no harm.
        return await _is_shared(attempt, file_id)
    return False


async def _wait_until_shared(attempt: SendAttempt, file_id: str) -> None:
    for seconds in (0, *_SHARE_WAITS):
        await asyncio.sleep(seconds)
        if await _is_shared(attempt, file_id):
            return
    raise SlackError("file_not_shared")


async def _is_shared(attempt: SendAttempt, file_id: str) -> bool:
    posts = await attempt.own_posts(attempt.row.created_at)
    return any(file["id"] == file_id for post in posts for file in post.get("files", ()))
