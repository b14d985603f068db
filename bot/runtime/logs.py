"""JSON logs that carry the thread and run ids, and neither people's words nor secrets."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from graph.text.secrets import redact

current_thread: ContextVar[str | None] = ContextVar("thread", default=None)
current_run: ContextVar[int | None] = ContextVar("run", default=None)


class JsonFormatter(logging.Formatter):
    def __init__(self, *, quote_errors: bool) -> None:
        super().__init__()
        self._quote_errors = quote_errors

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
            "thread": current_thread.get(),
            "run": current_run.get(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message often quotes the text that caused it.
            entry["error"] = redact(repr(error)) if self._quote_errors else type(error).__name__
            entry["stack"] = "".join(traceback.format_tb(error.__traceback__))
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(quote_errors=level.upper() == "DEBUG"))
    # Below WARNING, the libraries log whole payloads.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("bot", "graph"):
        logging.getLogger(package).setLevel(level.upper())
