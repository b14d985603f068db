"""Store each message once, and decide whether it is meant for the bot."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Protocol

from psycopg import Rollback
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb

from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import locked
from bot.delivery.outbox import drop_unposted, refresh, send_once
from bot.delivery.roots import stored_thread
from bot.intake.addressing import (
    MOST_APP_REQUESTS,
    has_too_many_app_requests,
    is_follow_up,
    stops_own_request,
)
from bot.intake.attachments import erase_attachments, erase_file
from bot.intake.erased_threads import was_erased
from bot.intake.incoming import IncomingMessage
from bot.intake.joining import holder_of, placed
from bot.intake.priority import Priority
from bot.notices import Acknowledgement, Ephemeral
from bot.queue.jobs import wake
from bot.slack.access import serves_channel
from bot.slack.client import Identity, SlackError
from bot.slack.directory import SYSTEM_USERS, Directory
from bot.slack.thread_ids import ThreadKey, is_direct
from graph.config.schema import Config
from graph.thread.postgres import Connection, Pool

_INSERT = """
    INSERT INTO inbox (thread_id, ts, author, bot_name, text, files, edited_ts, state, is_to_us,
                       is_via_app, is_joined)
    VALUES (%(thread_id)s, %(ts)s, %(author)s, %(bot_name)s, %(text)s, %(files)s, %(edited_ts)s, %(state)s,
            %(state)s <> 'heard', %(is_via_app)s, %(is_joined)s)
    ON CONFLICT (workspace, channel, ts)
"""
_NOTE_CHANGE = """
    UPDATE inbox SET text = %(text)s, files = %(files)s, changed_ts = %(at)s, is_recorded = false
    WHERE thread_id = %(thread_id)s AND ts = %(ts)s AND state <> 'deleted'
        AND edited_ts <= %(edited_ts)s AND changed_ts < %(at)s
"""
_LOOK_UP_SECONDS = 2


class RunControls(Protocol):
    """The two things that a message does to runs at once, without waiting in the thread's queue."""

    async def stop_by_message(self, message: IncomingMessage) -> None: ...

    async def stop_deleted_requests(self, conn: Connection, thread_id: str) -> None: ...


class Watcher(Protocol):
    async def hear(self, message: IncomingMessage, *, calls_us: bool) -> None:
        """Told of every message in the channels that we serve, sometimes more than once."""


@dataclass(frozen=True)
class Inbox:
    pool: Pool
    config: Config
    identity: Identity
    directory: Directory
    controls: RunControls
    watcher: Watcher | None = None
    priority: Priority = field(default_factory=Priority)
    _arriving: dict[str, tuple[IncomingMessage, asyncio.Task[None]]] = field(default_factory=dict)

    async def receive(self, message: IncomingMessage) -> None:
        """When this returns, the message is committed or is not meant for the bot."""
        if not serves_channel(self.config.access, message.thread.channel):
            return
        # A mention's two events come together, and can share one transaction.
        key = f"{message.thread.id}:{message.ts}"
        twin, storing = self._arriving.get(key, (None, None))
        if storing is None or twin != message:
            storing = asyncio.create_task(self._store(message))
            self._arriving[key] = (message, storing)
            storing.add_done_callback(lambda _: self._arriving.pop(key, None))
        with self.priority.storing():
            await asyncio.shield(storing)

    async def note_change(self, message: IncomingMessage, at: str) -> None:
        """Store a change that is no edit, such as a link's preview. It never starts a run."""
        if not (thread := await self._stored_thread(message.thread, message.ts)):
            return
        message = replace(message, thread=thread)
        async with self.pool.connection() as conn, conn.transaction():
            query = "SELECT id FROM threads WHERE id = %s FOR NO KEY UPDATE"
            if await fetch_one(conn, query, [thread.id]) and not await was_erased(conn, message):
                await store_as_context(conn, [message])  # The change may have overtaken the message.
                await conn.execute(_NOTE_CHANGE, _row(message, "heard") | {"at": at})

    async def with_true_author(self, message: IncomingMessage) -> IncomingMessage:
        """What an app posts for a person looks like a bot's message. Only its author's profile tells."""
        has_user = message.bot_id and message.author not in (message.bot_id, *SYSTEM_USERS)
        is_to_us = message.mentions_us or is_direct(message.thread.channel)
        if not (has_user and is_to_us) or self.calls_us(message):
            return message
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                person = await self.directory.person(message.author)
        except TimeoutError:
            raise SlackError("no_reply", is_uncertain=True) from None
        except SlackError as error:
            if error.is_transient:  # Unacknowledged, the event is sent again.
                raise
            return message
        return message if person.is_bot else replace(message, bot_id=None, bot_name=None, is_via_app=True)

    async def _store(self, message: IncomingMessage) -> None:
        message = await self.with_true_author(message)
        if self.watcher:
            await self.watcher.hear(message, calls_us=self.calls_us(message))
        is_new_thread = message.ts == message.thread.root and not message.edited_ts
        if not is_new_thread and (known := await self._stored_thread(message.thread, message.ts)):
            message = replace(message, thread=known)
        elif not self.calls_us(message):
            return
        async with self.pool.connection() as conn, conn.transaction():
            message = await placed(conn, message, self.identity.user_id)
            stored = await _lock_and_look_up(conn, message)
            state = stored["state"] if stored else "heard"
            if state == "heard" and await was_erased(conn, message):
                raise Rollback
            if stored:
                await _take_in_changes(conn, message, stored)
            if state == "heard" and await self._is_request(conn, message, stored):
                state = await _accept(conn, message)
            elif not stored:
                await store_as_context(conn, [message])
        if state == "stop":
            await self.controls.stop_by_message(message)

    async def delete(self, channel: str, ts: str, root: str, *, has_replies: bool) -> None:
        thread_id = await self._thread_id(channel, root, ts)
        async with locked(self.pool, thread_id) as conn:
            # The row stays, or is made, so that a late copy of the message cannot bring it back.
            marked = await fetch_all(
                conn,
                """
                INSERT INTO inbox (thread_id, ts, author, bot_name, text, state, is_to_us)
                SELECT id, %s, '', '', '', 'deleted', false FROM threads WHERE id = %s
                ON CONFLICT (workspace, channel, ts)
                DO UPDATE SET state = 'deleted', text = '', is_recorded = false
                RETURNING files, is_joined
                """,
                [ts, thread_id],
            )
            if not marked:
                return
            await erase_attachments(conn, thread_id, marked)
            is_root = ts == root and not marked[0]["is_joined"]
            if is_root:  # A watch's request goes with the message that it is about.
                await conn.execute(
                    "UPDATE inbox SET state = 'deleted', text = '', is_recorded = false"
                    " WHERE thread_id = %s AND origin IS NOT NULL",
                    [thread_id],
                )
            await self.controls.stop_deleted_requests(conn, thread_id)
            await wake(conn, thread_id)
            # With no thread to go to, Slack would put posts in the channel.
            if is_root and not has_replies:
                await drop_unposted(conn, thread_id)

    async def delete_own_post(self, channel: str, ts: str, root: str) -> None:
        thread_id = await self._thread_id(channel, root, ts)
        async with locked(self.pool, thread_id) as conn:
            await refresh(conn, thread_id, ts)

    async def delete_file(self, file_id: str) -> None:
        async with self.pool.connection() as conn:
            await erase_file(conn, self.identity.workspace, file_id)

    def calls_us(self, message: IncomingMessage) -> bool:
        if message.had_mention is not None and (message.had_mention or not message.mentions_us):
            return False  # of all edits, only the one that adds the mention counts
        if message.bot_id:
            is_allowed = not {message.bot_id, message.author}.isdisjoint(self.config.access.bots)
            return is_allowed and message.mentions_us
        return message.mentions_us or is_direct(message.thread.channel)

    async def _stored_thread(self, in_slack: ThreadKey, ts: str) -> ThreadKey | None:
        async with self.pool.connection() as conn:
            return await holder_of(conn, in_slack, ts) or await stored_thread(conn, in_slack)

    async def _thread_id(self, channel: str, root: str, ts: str) -> str:
        in_slack = ThreadKey(self.identity.workspace, channel, root)
        return (await self._stored_thread(in_slack, ts) or in_slack).id

    async def _is_request(self, conn: Connection, message: IncomingMessage, stored: DictRow | None) -> bool:
        if stored and message.edited_ts and message.had_mention is None:  # an edit whose event was missed
            message = replace(message, had_mention=self.identity.user_id in stored["text"])
        if self.calls_us(message):
            is_programs = message.bot_id or message.is_via_app
            return not is_programs or await _is_within_limit(conn, message)
        if message.bot_id or message.had_mention is not None:
            return False
        if await stops_own_request(conn, message):
            return True
        needs_mention = self.config.channel(message.thread.channel).require_mention
        return await is_follow_up(conn, message, needs_mention=needs_mention)


async def _is_within_limit(conn: Connection, message: IncomingMessage) -> bool:
    if not await has_too_many_app_requests(conn, message):
        return True
    if message.is_via_app:
        text = f"I take {MOST_APP_REQUESTS} messages in a row through an app. Please type the next in Slack."
        await send_once(
            conn, message.thread.id, f"limit:{message.ts}", Ephemeral(text=text, to=message.author)
        )
    return False


async def store_as_context(conn: Connection, messages: list[IncomingMessage]) -> None:
    """The team will read these, but they start no run."""
    await conn.cursor().executemany(_INSERT + "DO NOTHING", [_row(message, "heard") for message in messages])


async def _lock_and_look_up(conn: Connection, message: IncomingMessage) -> DictRow | None:
    """Make or lock the message's thread, and return the row that the message already has."""
    # A thread that we have heard from its first message has no earlier part to read.
    read_until = message.ts if message.ts == message.thread.root and not message.edited_ts else None
    made = await conn.execute(
        "INSERT INTO threads (id, read_until) VALUES (%s, %s) ON CONFLICT DO NOTHING",
        [message.thread.id, read_until],
    )
    if made.rowcount:
        return None
    await conn.execute("UPDATE threads SET active_at = now() WHERE id = %s", [message.thread.id])
    return await fetch_one(
        conn, "SELECT * FROM inbox WHERE thread_id = %s AND ts = %s", [message.thread.id, message.ts]
    )


async def _accept(conn: Connection, message: IncomingMessage) -> str:
    state = "stop" if message.is_stop else "waiting"
    [row] = await fetch_all(
        conn,
        _INSERT
        + """DO UPDATE SET state = excluded.state, is_to_us = true,
            bot_name = excluded.bot_name, is_via_app = excluded.is_via_app
        RETURNING (SELECT count(*) FROM inbox
                   WHERE author = %(author)s AND state = 'waiting' AND origin IS NULL) AS backlog""",
        _row(message, state),
    )
    if state == "waiting":
        # The more someone has waiting, the further back they go, so a flood starves nobody else.
        await wake(conn, message.thread.id, priority=-row["backlog"])
        await send_once(conn, message.thread.id, f"seen:{message.ts}", Acknowledgement(ts=message.ts))
    return state


async def _take_in_changes(conn: Connection, message: IncomingMessage, stored: DictRow) -> None:
    """Take an edit's new text, or the files that only one of a mention's two events carried."""
    is_newer = message.edited_ts > stored["edited_ts"]
    if stored["state"] != "deleted" and (is_newer or (message.files and not stored["files"])):
        await conn.execute(
            "UPDATE inbox SET text = %s, edited_ts = %s, files = %s, is_recorded = false"
            " WHERE thread_id = %s AND ts = %s",
            [
                message.text if is_newer else stored["text"],
                max(message.edited_ts, stored["edited_ts"]),
                Jsonb(stored["files"] or message.files),
                message.thread.id,
                message.ts,
            ],
        )


def _row(message: IncomingMessage, state: str) -> dict[str, object]:
    return vars(message) | {"thread_id": message.thread.id, "files": Jsonb(message.files), "state": state}
