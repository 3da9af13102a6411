"""The limits on a worker's open connections, taken together."""

import asyncio
import sys
import time
from typing import Protocol

from starlette.exceptions import HTTPException

from service.errors import Overloaded

MAX_CONNECTIONS = 4096
MAX_BUFFERED = 64 << 20
"""Bytes of the requests that are arriving or being answered."""
SPARE_FILES = 192
"""Descriptors kept for the listeners, a burst of new connections, Redis and a reload."""
CHECK_EVERY = 0.5


class Connection(Protocol):
    @property
    def busy(self) -> bool:
        """Its request is complete, and its client waits for the service."""

    def check_deadlines(self, now: float) -> None: ...

    def refuse(self, error: HTTPException) -> None:
        """Close it, and remove it from the connections at once."""


class Connections:
    """At a limit, the client that has kept the service waiting longest makes way.

    Turning newcomers away instead would let a few stalled clients lock out all others.
    """

    def __init__(self) -> None:
        self._most = _connection_limit()
        self._buffered: dict[Connection, int] = {}  # oldest first
        self._total = 0

    def add(self, connection: Connection) -> None:
        """Put it last in line to be closed, with nothing buffered."""
        self.remove(connection)
        self._buffered[connection] = 0
        if len(self._buffered) > self._most:
            next(each for each in self._buffered if not each.busy).refuse(Overloaded())

    def remove(self, connection: Connection) -> None:
        self._total -= self._buffered.pop(connection, 0)

    def count(self, connection: Connection, size: int) -> None:
        """Note that it has received `size` more bytes."""
        if not self._buffered[connection]:  # a new request, whose wait starts now
            self.add(connection)
        self._buffered[connection] += size
        self._total += size
        while self._total > MAX_BUFFERED:
            unfinished = (each for each, held in self._buffered.items() if held and not each.busy)
            next(unfinished, connection).refuse(Overloaded())

    async def enforce_deadlines(self) -> None:
        """One loop for all costs a request less than a timer of its own would."""
        while True:
            await asyncio.sleep(CHECK_EVERY)
            now = time.monotonic()
            for connection in list(self._buffered):
                connection.check_deadlines(now)


def _connection_limit() -> int:
    """Raises the process's limit on open files as far as is needed and allowed."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    wanted = MAX_CONNECTIONS + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return MAX_CONNECTIONS
    soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return max(soft - SPARE_FILES, soft // 4)
