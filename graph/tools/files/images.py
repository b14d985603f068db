"""The thread's latest pictures, in the form that a model with vision takes."""

import asyncio
import base64
import io
from typing import Any

from graph.errors import ToolError
from graph.text import shorten
from graph.text.framing import material, render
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
_HEADER_BYTES = 256


async def image_parts(context: ToolContext, task: str = "") -> list[dict[str, Any]]:
    """The images that the task names and people's latest ones, oldest first, and a word on any left out.

    The team's own charts are left out unless they are named, since each would be paid for in every call.
    """
    chosen, passed_over = await _choose(context, task)
    parts: list[dict[str, Any]] = []
    shown, problems = [], []
    for file in sorted(chosen, key=lambda file: file.id):
        try:
            parts.append({"type": "image_url", "image_url": {"url": await _data_url(context, file)}})
            shown.append(file.name)
        except ToolError as error:
            problems.append(f"I can't look at {file.name}: {error}")
            await context.tell(f"image:{file.id}", problems[-1])
    if passed_over:
        problems.append(
            f"I look at up to {MAX_IMAGES} images at a time, of {readable_size(MAX_TOTAL_BYTES)} together,"
            f" and so not at {shorten(', '.join(file.name for file in passed_over), 300)}."
            " Name an image to have it looked at."
        )
        await context.tell("images:passed-over", problems[-1])
    if problems or len(shown) > 1:
        order = f"The images shown, in order: {', '.join(shown) or 'none'}."
        parts.append({"type": "text", "text": render(material("notice", " ".join([order, *problems])))})
    return parts


async def _choose(context: ToolContext, task: str) -> tuple[list[StoredFile], list[StoredFile]]:
    """The images to show, and those for which there is no room."""
    wanted = [
        start.file
        for start in await context.files.starts(_HEADER_BYTES)
        # A text may begin with "GIF", but every picture has a zero byte in its header.
        if file_type(start.content) in IMAGE_TYPES and b"\0" in start.content
        if start.file.name in task or not start.is_ours
    ]
    chosen, passed_over, room = list[StoredFile](), list[StoredFile](), MAX_TOTAL_BYTES
    for file in sorted(wanted, key=lambda file: (file.name not in task, -file.id)):
        size = file.size if file.size <= MAX_IMAGE_BYTES else 0
        if size <= room and len(chosen) < MAX_IMAGES:
            chosen.append(file)
            room -= size
        else:
            passed_over.append(file)
    return chosen, passed_over


async def _data_url(context: ToolContext, file: StoredFile) -> str:
    if file.size > MAX_IMAGE_BYTES:
        raise ToolError(
            f"it is {readable_size(file.size)}, and the limit for an image is "
            f"{readable_size(MAX_IMAGE_BYTES)}. Please share a smaller copy."
        )
    content = await context.files.read(file)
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
