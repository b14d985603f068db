"""Erase files that were deleted in Slack at once, since an open run could otherwise still send them."""

from psycopg.rows import DictRow

from graph.thread.files import erase_files
from graph.thread.postgres import Connection


async def erase_attachments(conn: Connection, thread_id: str, messages: list[DictRow]) -> None:
    sources = [file["id"] for message in messages for file in message["files"]]
    await conn.execute("DELETE FROM files WHERE thread_id = %s AND source = ANY(%s)", [thread_id, sources])


async def erase_file(conn: Connection, workspace: str, slack_id: str) -> None:
    """From every thread that it was shared in, whether by a person or by the bot."""
    await erase_files(conn, workspace, [slack_id])
    await conn.execute(
        "DELETE FROM files USING outbox WHERE outbox.workspace = %s AND upload_id = %s"
        " AND files.thread_id = outbox.thread_id AND files.name = notice ->> 'name'",
        [workspace, slack_id],
    )
