"""An operator's tools that ask people something."""

from graph.tools.tool import Tool
from graph.turn import Question

began = []
_FORM = {
    "type": "object",
    "properties": {"seats": {"type": "integer", "minimum": 1}, "note": {"type": "string"}},
    "required": ["seats"],
}


async def _book(arguments, desk):
    began.append("book")
    room = await desk.ask(Question("Which room?", ("North", "South"), only_options=True))
    details = await desk.ask(Question("For how many?", schema=_FORM))
    return f"Booked {room.value} with {details.value}."


book = Tool("book", "Books a room.", {"type": "object", "properties": {}}, _book)
