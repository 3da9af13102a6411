"""The log: one JSON object a line, on standard error."""

import json
import logging
import os
import sys
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def write_line(level: str, message: str, **fields: object) -> None:
    """The access log calls this directly, which costs a third of a trip through `logging`."""
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"time": time, "level": level, "message": message, "pid": os.getpid(), **fields}
    if current := request_id.get():
        line["request_id"] = current
    with suppress(OSError):  # a full disk or a closed terminal is no reason to fail a request
        sys.stderr.write(json.dumps(line) + "\n")


class JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a user's text, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        write_line(record.levelname.lower(), record.getMessage().strip(), **fields)


def start_logging() -> None:
    logging.basicConfig(level=logging.INFO, handlers=[JsonHandler()], force=True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    logging.captureWarnings(True)
