"""SIGHUP, which Windows lacks. This module is imported before anything that is slow to load."""

import signal
from collections.abc import Callable
from types import FrameType


def on_hangup(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, handler)
