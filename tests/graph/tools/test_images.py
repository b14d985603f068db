import base64

from graph.tools.files.images import MAX_IMAGE_BYTES, image_parts
from tests.support.desk import recording_desk
from tests.support.pictures import png


async def shown(desk):
    return [base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in await image_parts(desk)]


async def test_images_are_recognised_by_content(files):
    await files.add("not really.png", b"<html>Sign in</html>", source="F1")
    await files.add("empty.png", b"", source="F2")
    await files.add("pasted", png(), source="F3")
    url = f"data:image/png;base64,{base64.b64encode(png()).decode()}"
    assert await image_parts(recording_desk(files)) == [{"type": "image_url", "image_url": {"url": url}}]


async def test_peoples_latest_images_come_before_our_own_charts(files):
    desk = recording_desk(files)
    await files.add("shot.png", png(grey=0), source="F0")
    for grey in (100, 101):
        await files.add("chart.png", png(grey=grey))
    assert await shown(desk) == [png(grey=0), png(grey=101)]
    for grey in range(1, 5):
        await files.add("shot.png", png(grey=grey), source=f"F{grey}")
    await files.add("chart.png", png(grey=102))
    assert await shown(desk) == [png(grey=grey) for grey in range(1, 5)]


async def test_the_thread_is_told_of_an_image_that_is_too_large(files):
    desk = recording_desk(files)
    await files.add("small.png", png(), source="F1")
    await files.add("poster.png", png() + bytes(MAX_IMAGE_BYTES + 600_000), source="F2")
    assert await shown(desk) == [png()]
    [notice] = desk.told.values()
    assert "poster.png: it is 10.6 MB, and the limit for an image is 10 MB" in notice
