"""A tool's view of a thread, which records what the tool tells and uploads."""

from dataclasses import dataclass, field

from graph.tools.tool import ToolContext


@dataclass(frozen=True)
class RecordingDesk(ToolContext):
    told: dict = field(default_factory=dict)
    uploaded: list = field(default_factory=list)


def recording_desk(files, pins=None):
    told, uploaded = {}, []

    async def tell(key, text):
        told.setdefault(key, text)

    async def upload(file):
        uploaded.append(file)

    return RecordingDesk(files, tell, upload, pins or {}, told=told, uploaded=uploaded)
