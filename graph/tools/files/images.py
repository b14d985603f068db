"""The thread's latest pictures, in the form that a model with vision takes."""

import asyncio
import base64
import io
from typing import Any

from graph.errors import ToolError
from graph.thread.files import StoredFile
from graph.tools.files.sizes import MB, readable_size
from graph.tools.files.types import file_type
from graph.tools.tool import ToolContext
from graph.tools.workers.isolation import Caps, run_isolated

MAX_IMAGES = 4
MAX_IMAGE_BYTES = 10 * MB
MAX_TOTAL_BYTES = 15 * MB

_MEDIA_TYPES = {"png": "image/png", "jpg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}
IMAGE_TYPES = (*_MEDIA_TYPES, "heic", "avif", "tif")
"""Models do not take the last three, which are turned into JPEG."""
_CONVERTED_PIXELS = 2048
# The source of a file that an agent made starts with its hash.
_FILE_HEADS = """
    SELECT f.id, f.name, f.size, f.sha256, substring(c.content FOR 256) AS head,
           starts_with(f.source, f.sha256) AS is_ours
    FROM files f JOIN file_chunks c ON (c.thread_id, c.file_id, c.start) = (f.thread_id, f.id, 0)
    WHERE f.thread_id = %s
    ORDER BY f.id DESC
"""


async def image_parts(desk: ToolContext, task: str = "") -> list[dict[str, Any]]:
    """The images that the task names, and people's latest ones, oldest first.

    The team's own charts are left out unless they are named, since each would be paid for in every call.
    """
    parts: list[dict[str, Any]] = []
    for file in sorted(await _chosen(desk, task), key=lambda file: file.id):
        try:
            parts.append({"type": "image_url", "image_url": {"url": await _data_url(desk, file)}})
        except ToolError as error:
            problem = f"I can't look at {file.name}: {error}"
            await desk.tell(f"image:{file.id}", problem)
            parts.append({"type": "text", "text": "One of the thread's images could not be shown."})
    return parts


async def _chosen(desk: ToolContext, task: str) -> list[StoredFile]:
    async with desk.files.pool.connection() as conn:
        rows = await (await conn.execute(_FILE_HEADS, [desk.files.thread_id])).fetchall()
    chosen, room = list[StoredFile](), MAX_TOTAL_BYTES
    for row in sorted(rows, key=lambda row: row["name"] not in task):
        # A text may begin with "GIF", but every picture has a zero byte in its header.
        is_image = file_type(row["head"]) in IMAGE_TYPES and b"\0" in row["head"]
        size = row["size"] if row["size"] <= MAX_IMAGE_BYTES else 0
        if is_image and (row["name"] in task or not row["is_ours"]) and size <= room:
            chosen.append(StoredFile(row["id"], row["name"], row["size"], row["sha256"]))
            room -= size
    return chosen[:MAX_IMAGES]


async def _data_url(desk: ToolContext, file: StoredFile) -> str:
    if file.size > MAX_IMAGE_BYTES:
        raise ToolError(
            f"it is {readable_size(file.size)}, and the limit for an image is "
            f"{readable_size(MAX_IMAGE_BYTES)}. Please share a smaller copy."
        )
    content = await desk.files.read(file)
    media_type = _MEDIA_TYPES.get(file_type(content) or "")
    if media_type is None:
        content = await run_isolated(_as_jpeg, content, what="converting it", caps=Caps(30, heavy=False))
    encoded = await asyncio.to_thread(base64.b64encode, content)
    return f"data:{media_type or 'image/jpeg'};base64,{encoded.decode()}"


def _as_jpeg(content: bytes) -> bytes:
    import pi_heif  # type: ignore[import-untyped]
    from PIL import Image, ImageOps

    pi_heif.register_heif_opener()
    jpeg = io.BytesIO()
    try:
        with Image.open(io.BytesIO(content), formats=("HEIF", "AVIF", "TIFF")) as image:
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise ToolError("it has several pages. Please share them as separate pictures.")
            image.thumbnail((_CONVERTED_PIXELS, _CONVERTED_PIXELS))
            ImageOps.exif_transpose(image).convert("RGB").save(jpeg, "JPEG", quality=85)
    except (OSError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError):
        raise ToolError("it is damaged, or of a kind that I can't open. Please share it as JPEG.") from None
    return jpeg.getvalue()
