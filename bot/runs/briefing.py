"""Bring the thread's history up to date with its inbox, so that the team knows what was said."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from psycopg.rows import DictRow

from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import Lease, locked
from bot.delivery.outbox import send_once
from bot.intake.attachments import erase_attachments
from bot.intake.catch_up import ThreadReader
from bot.intake.incoming import without_mention
from bot.intake.joining import holder_of
from bot.notices import StatusMessage
from bot.runs.bare_mentions import implied_request
from bot.runs.direct_messages import carry_on, earlier_threads
from bot.runs.run import Run
from bot.runs.state import save_request
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.directory import Directory
from bot.slack.downloads import NotDownloaded, download
from bot.slack.markup import mentioned_users
from bot.slack.thread_ids import is_direct
from graph.text.secrets import hide_secrets
from graph.thread import history
from graph.thread.files import ThreadFiles
from graph.thread.postgres import Connection

log = logging.getLogger(__name__)

MOST_NEW_FILES = 50
_MOST_IDS = 30
# A thread this young, whose first message is the request, holds nothing that was missed.
_BRAND_NEW_SECONDS = 2


@dataclass(frozen=True)
class Briefing:
    client: SlackClient
    identity: Identity
    directory: Directory
    reader: ThreadReader

    async def prepare(self, lease: Lease, run: Run) -> None:
        """Record all that has been said by now, and store the request as the model will read it."""
        await self._catch_up(lease, run)
        if is_direct(run.thread.channel) and await _opens_its_thread(lease, run):
            await self._carry_on(lease, run)
        rows = await _unrecorded(lease, run)
        is_bare = not any(self.words_of(row) or row["files"] for row in rows if row["ts"] in run.refs)
        implied = ""
        if is_bare:
            implied = await implied_request(self.client, self.identity, lease, run)
            rows = await _unrecorded(lease, run)
        entries = await self.entries(lease, run, rows)
        said = "\n".join(entry.text for entry in entries if entry.ref in run.refs).strip()
        run.request = hide_secrets(said) or implied
        async with lease.transaction() as conn:
            await record(conn, rows, entries)
            await save_request(conn, run)

    async def entries(self, lease: Lease, run: Run, rows: list[DictRow]) -> list[history.Entry]:
        """Messages of one thread as the model will read them. Their files are stored on the way."""
        files = await self._store_files(lease, run, rows)
        names = await self.directory.names(row["author"] for row in rows if not row["bot_name"])
        return [
            history.Entry(row["ts"], _speaker(row, names), await self._words(row, files), _said_at(row))
            for row in rows
        ]

    def words_of(self, row: DictRow) -> str:
        return without_mention(row["text"], self.identity.user_id)

    async def _carry_on(self, lease: Lease, run: Run) -> None:
        async with lease.pool.connection() as conn:
            if not (earlier := await earlier_threads(conn, run.thread, self.identity.user_id)):
                return
            # Messages of those threads that were edited, or that their own runs have not yet recorded.
            behind = await fetch_all(
                conn,
                "SELECT * FROM inbox WHERE thread_id = ANY(%s) AND NOT is_recorded AND state <> 'deleted'"
                " AND NOT (is_joined AND state = 'waiting') ORDER BY ts",  # These may change threads.
                [earlier],
            )
        for row in behind:
            entries = await self.entries(lease, run, [row])
            async with locked(lease.pool, row["thread_id"]) as conn:
                query = "SELECT ts FROM inbox WHERE thread_id = %s AND ts = %s AND state <> 'deleted'"
                if await fetch_one(conn, query, [row["thread_id"], row["ts"]]):
                    await record(conn, [row], entries)
                else:
                    await erase_attachments(conn, row["thread_id"], [row])
        async with lease.transaction() as conn:
            await carry_on(conn, run.thread_id, earlier)

    async def _catch_up(self, lease: Lease, run: Run) -> None:
        root = run.thread.root
        if run.refs[0] == root and time.time() - float(root) < _BRAND_NEW_SECONDS:
            return
        try:
            await self.reader.read(run.thread_id, request_ts=run.refs[0])
        except SlackError as error:
            log.warning("could not read the start of the thread: %s", error)
            text = f"Slack wouldn't let me read the earlier messages ({error}), so I'm going by what I have."
            await _tell(lease, "unread", text)

    async def _store_files(self, lease: Lease, run: Run, rows: list[DictRow]) -> dict[str, str]:
        """Returns, by Slack's file id, what the model is told of each file."""
        shared = [(row["thread_id"], file) for row in rows for file in row["files"]]
        notes = {}
        for place, (thread_id, file) in enumerate(reversed(shared)):
            files = ThreadFiles(lease.pool, thread_id)
            try:
                if place >= MOST_NEW_FILES:
                    raise NotDownloaded(
                        f"I take only the latest {MOST_NEW_FILES} files at once. Share it again"
                    )
                stored = await files.from_source(file["id"]) or await download(
                    self.client, file, files, run.requester
                )
                notes[file["id"]] = f"[shared the file {stored.name}]"
            except NotDownloaded as cause:
                name = file.get("name") or "a shared file"
                notes[file["id"]] = f"[shared {name}, which could not be read: {cause}]"
                if place <= MOST_NEW_FILES and thread_id == lease.thread_id:
                    await _tell(lease, f"unreadable:{file['id']}", f"I couldn't read {name}: {cause}.")
        return notes

    async def _words(self, row: DictRow, files: dict[str, str]) -> str:
        written = self.words_of(row)
        text = await self.directory.readable(written)
        # The model needs a person's id to mention them, or to email them.
        if names := await self.directory.names(mentioned_users(written)[:_MOST_IDS]):
            text += f"\n[{'; '.join(f'@{names[person]} is <@{person}>' for person in sorted(names))}]"
        return "\n".join(filter(None, [text, *(files[file["id"]] for file in row["files"])]))


async def _opens_its_thread(lease: Lease, run: Run) -> bool:
    """Whether the request is the thread's first message, or that message has joined another thread."""
    if run.refs[0] == run.thread.root:
        return True
    async with lease.pool.connection() as conn:
        return await holder_of(conn, run.thread, run.thread.root) not in (None, run.thread)


def _said_at(row: DictRow) -> datetime:
    return datetime.fromtimestamp(float(row["ts"]), UTC)


def _speaker(row: DictRow, names: dict[str, str]) -> str:
    return f"{row['bot_name']} (a bot)" if row["bot_name"] else f"{names[row['author']]} (<@{row['author']}>)"


async def _unrecorded(lease: Lease, run: Run) -> list[DictRow]:
    """The request, and whatever else the history does not yet agree with."""
    async with lease.pool.connection() as conn:
        return await fetch_all(
            conn,
            """
            SELECT * FROM inbox WHERE thread_id = %(thread)s AND ts = ANY(%(refs)s) AND state <> 'deleted'
            UNION SELECT * FROM inbox
            WHERE thread_id = %(thread)s AND NOT is_recorded AND state NOT IN ('waiting', 'deleted')
            ORDER BY ts
            """,
            {"thread": run.thread_id, "refs": run.refs},
        )


async def record(conn: Connection, rows: list[DictRow], entries: list[history.Entry]) -> None:
    """Put messages of one thread into its history."""
    if not rows:
        return
    thread_id = rows[0]["thread_id"]
    await history.record(conn, thread_id, [entry for entry in entries if entry.text])
    for row, entry in zip(rows, entries, strict=True):
        if (row["edited_ts"] or row["changed_ts"]) and not row["is_recorded"]:
            await history.amend(conn, thread_id, entry.ref, entry.text)
    # A row that was edited or deleted in the meantime stays unrecorded, to be looked at again.
    await conn.execute(
        """
        UPDATE inbox SET is_recorded = true
        FROM unnest(%s::text[], %s::text[], %s::int[]) AS seen (ts, text, file_count)
        WHERE thread_id = %s AND inbox.ts = seen.ts AND inbox.text = seen.text
          AND jsonb_array_length(files) = file_count AND state <> 'deleted'
        """,
        [
            [row["ts"] for row in rows],
            [row["text"] for row in rows],
            [len(row["files"]) for row in rows],
            thread_id,
        ],
    )


async def _tell(lease: Lease, key: str, text: str) -> None:
    async with lease.transaction() as conn:
        await send_once(conn, lease.thread_id, key, StatusMessage(text=text))
