"""The thread's latest pictures, in the form that a model with vision takes."""

import asyncio
import base64
import re
from contextlib import suppress
from typing import Any

from graph.errors import ToolError
from graph.thread.files import StoredFile
from graph.tools.files.sizes import MB, readable_size
from graph.tools.tool import ToolContext

MAX_IMAGES = 4
MAX_IMAGE_BYTES = 10 * MB
MAX_TOTAL_BYTES = 15 * MB

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
# The source of a file that an agent made starts with its hash. People's files come first.
_FILE_HEADS = """
    SELECT f.id, f.name, f.size, f.sha256, substring(c.content FOR 16) AS head,
           starts_with(f.source, f.sha256) AS is_ours
    FROM files f JOIN file_chunks c ON (c.thread_id, c.file_id, c.start) = (f.thread_id, f.id, 0)
    WHERE f.thread_id = %s
    ORDER BY is_ours, f.id DESC
"""


def image_type(content: bytes) -> str | None:
    """Judged by the first bytes, since a pasted screenshot can have any name."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)


async def image_parts(desk: ToolContext) -> list[dict[str, Any]]:
    """People's latest images and, if there is room, the team's latest chart. Oldest first."""
    parts = []
    for file in sorted(await _chosen(desk), key=lambda file: file.id):
        with suppress(ToolError):  # Deleted a moment ago.
            url = await asyncio.to_thread(_data_url, await desk.files.read(file))
            parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


async def _chosen(desk: ToolContext) -> list[StoredFile]:
    async with desk.files.pool.connection() as conn:
        rows = await (await conn.execute(_FILE_HEADS, [desk.files.thread_id])).fetchall()
    chosen: list[StoredFile] = []
    for row in rows:
        if not image_type(row["head"]):
            continue
        file = StoredFile(row["id"], row["name"], row["size"], row["sha256"])
        if file.size > MAX_IMAGE_BYTES:
            await desk.tell(
                f"image:{file.id}",
                f"I can't look at {file.name}: it is {readable_size(file.size)}, and the limit for an "
                f"image is {readable_size(MAX_IMAGE_BYTES)}. Please share a smaller copy.",
            )
        elif file.size + sum(other.size for other in chosen) <= MAX_TOTAL_BYTES:
            chosen.append(file)
        if row["is_ours"] or len(chosen) == MAX_IMAGES:
            break
    return chosen


def _data_url(content: bytes) -> str:
    return f"data:{image_type(content)};base64,{base64.b64encode(content).decode()}"
