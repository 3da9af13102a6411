"""Writes the log from a thread, so that a pipe which nobody reads stops nothing but the log."""

import os
import threading
from collections import deque
from collections.abc import Callable

MAX_UNWRITTEN = 4096
"""Lines. Past that, the oldest are dropped."""
WHOLE_WRITE = 4096
"""A pipe keeps a write of up to this many bytes whole, so several workers' lines do not mix."""
WRITE_EVERY = 0.05
LAST_WAIT = 1.0


class LogWriter:
    def __init__(self, report_loss: Callable[[int], str]) -> None:
        self._report_loss = report_loss
        self._lines: deque[str] = deque(maxlen=MAX_UNWRITTEN)
        self._dropped = self._reported = 0
        self._stopping = threading.Event()

    def start(self, descriptor: int) -> None:
        """Not through sys.stderr: a blocked thread would keep its lock, which Python needs to exit."""
        self._thread = threading.Thread(target=self._run, args=[descriptor], name="log", daemon=True)
        self._thread.start()

    def add(self, line: str) -> None:
        """The line is ASCII."""
        self._dropped += len(self._lines) == MAX_UNWRITTEN
        self._lines.append(line)

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(LAST_WAIT)

    def _run(self, descriptor: int) -> None:
        unwritten, last = b"", False
        while not last:
            last = self._stopping.wait(WRITE_EVERY)
            try:
                while unwritten := unwritten or self._take():
                    unwritten = unwritten[os.write(descriptor, unwritten) :]
            except OSError:  # a full disk, a closed terminal, or a full pipe that does not block
                continue

    def _take(self) -> bytes:
        text = ""
        if lost := self._dropped - self._reported:
            self._reported += lost
            text = self._report_loss(lost)
        while self._lines and (not text or len(text) + len(self._lines[0]) <= WHOLE_WRITE):
            text += self._lines.popleft()
        return text.encode()
