"""The log: one JSON object a line, on standard error."""

import json
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from service.log_writer import LogWriter

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_writer = LogWriter(lambda lost: _line("warning", f"{lost} lines were dropped, as the log was not read.", {}))


def log_request(**fields: object) -> None:
    """It skips `logging`, to keep a request cheap."""
    _writer.add(_line("info", "request", fields))


def _line(level: str, message: str, fields: dict[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"time": time, "level": level, "message": message, "pid": os.getpid(), **fields}
    if current := request_id.get():
        line["request_id"] = current
    return json.dumps(line) + "\n"


class JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a user's text, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        _writer.add(_line(record.levelname.lower(), record.getMessage().strip(), fields))


@contextmanager
def json_logging() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, handlers=[JsonHandler()], force=True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    logging.getLogger("redis").setLevel(logging.CRITICAL)  # the cache reports an outage itself, once
    logging.captureWarnings(True)
    _writer.start(sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY))
    try:
        yield
    finally:
        _writer.stop()
