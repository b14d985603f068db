import base64
import io

import pytest
from langgraph.store.memory import InMemoryStore
from PIL import Image

from graph.standalone.storage import StoreFiles
from graph.tools.files.images import MAX_IMAGE_BYTES, image_parts
from tests.support.desk import recording_desk
from tests.support.pictures import png


@pytest.fixture(params=["postgres", "store"])
def desk(request, files):
    return recording_desk(files if request.param == "postgres" else StoreFiles(InMemoryStore(), "thread"))


async def shown(desk, task=""):
    """The pictures, and what the agent is told beside them."""
    parts = await image_parts(desk, task)
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    return [base64.b64decode(url.split(",")[1]) for url in urls], "".join(p.get("text", "") for p in parts)


def saved_as(kind, pages=1):
    image, content = Image.new("RGB", (30, 20), "red"), io.BytesIO()
    image.save(content, kind, save_all=pages > 1, append_images=[image] * (pages - 1))
    return content.getvalue()


async def test_images_are_recognised_by_content(desk):
    await desk.files.add("not really.png", b"<html>Sign in</html>", source="F1")
    await desk.files.add("empty.png", b"", source="F2")
    await desk.files.add("gifts.csv", b"GIFT,Price\nMug,4\n", source="F3")
    await desk.files.add("pasted", png(), source="F4")
    url = f"data:image/png;base64,{base64.b64encode(png()).decode()}"
    assert await image_parts(desk) == [{"type": "image_url", "image_url": {"url": url}}]


async def test_the_latest_images_are_shown_and_any_other_when_the_task_names_it(desk):
    await desk.files.add("shot0.png", png(grey=0), source="F0")
    await desk.files.add("chart.png", png(grey=100))
    assert await shown(desk) == ([png(grey=0)], "")
    pictures, notice = await shown(desk, "Check chart.png.")
    assert pictures == [png(grey=0), png(grey=100)]
    assert "in order: shot0.png, chart.png." in notice
    assert desk.told == {}

    for grey in range(1, 5):
        await desk.files.add(f"shot{grey}.png", png(grey=grey), source=f"F{grey}")
    pictures, notice = await shown(desk)
    assert pictures == [png(grey=grey) for grey in range(1, 5)]
    [told] = desk.told.values()
    assert "not at shot0.png" in told
    assert told in notice
    assert (await shown(desk, "What is in shot0.png?"))[0] == [png(grey=grey) for grey in (0, 2, 3, 4)]


async def test_other_formats_are_converted_and_what_cannot_be_shown_is_explained(files):
    desk = recording_desk(files)
    await files.add("photo.avif", saved_as("AVIF"), source="F1")
    await files.add("poster.png", png() + bytes(MAX_IMAGE_BYTES + 600_000), source="F2")
    await files.add("fax.tif", saved_as("TIFF", pages=2), source="F3")
    await files.add("cut.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", source="F4")
    [photo], notice = await shown(desk)
    assert Image.open(io.BytesIO(photo), formats=["JPEG"]).size == (30, 20)
    poster, fax, cut = desk.told.values()
    assert "poster.png: it is 10.6 MB, and the limit for an image is 10 MB" in poster
    assert "fax.tif: it has several pages" in fax
    assert "cut.heic: it is damaged" in cut
    assert f"{poster} {fax} {cut}" in notice
