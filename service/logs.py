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

LINES_A_WRITE = 12
"""A pipe keeps a write of up to 4,096 bytes whole, so several workers' lines do not mix."""
_unwritten: list[str] = []


def log_request(**fields: object) -> None:
    """For the event loop. It skips `logging`, and a system call for most lines, to keep a request cheap."""
    _unwritten.append(_line("info", "request", fields))
    if len(_unwritten) >= LINES_A_WRITE:
        flush_requests()


def flush_requests() -> None:
    if _unwritten:
        _write("".join(_unwritten))
        _unwritten.clear()


def _line(level: str, message: str, fields: dict[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"time": time, "level": level, "message": message, "pid": os.getpid(), **fields}
    if current := request_id.get():
        line["request_id"] = current
    return json.dumps(line) + "\n"


def _write(text: str) -> None:
    with suppress(OSError):  # a full disk or a closed terminal is no reason to fail a request
        sys.stderr.write(text)


class JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a user's text, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        _write(_line(record.levelname.lower(), record.getMessage().strip(), fields))


def start_logging() -> None:
    logging.basicConfig(level=logging.INFO, handlers=[JsonHandler()], force=True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    logging.captureWarnings(True)
