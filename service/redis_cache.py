"""The shared cache. One task talks to Redis; a request only waits for that task, and not for long."""

import asyncio
import logging
import re
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ClusterCrossSlotError, MovedError, ResponseError

from model_core.errors import PersonaError
from service import metrics

log = logging.getLogger(__name__)

PREFIX = "persona:"
PATIENCE = 0.04
"""Seconds that a request waits for a lookup."""
SOCKET_TIMEOUT = 2.0
RECONNECT_DELAY = 0.5
MAX_UNWRITTEN = 4096
PROBES = [f"{PREFIX}a", f"{PREFIX}b"]
"""No entries. They lie in different slots of a cluster, which therefore refuses to read both at once."""

Lookup = tuple[Sequence[str], asyncio.Future[list[bytes | None]]]


class RedisCache:
    """All that has come in during one round trip goes out in the next, as one pipeline."""

    def __init__(self, url: str, ttl: int) -> None:
        self._url = url
        self._redis: Redis | RedisCluster = _client(url)
        self._ttl = ttl
        self._lookups: list[Lookup] = []
        self._writes: deque[tuple[str, bytes]] = deque(maxlen=MAX_UNWRITTEN)
        self._wake = asyncio.Event()
        self._tried = asyncio.Event()
        self._connected: bool | None = None
        self._prompt = False
        """No lookup has been late since Redis last answered."""

    async def open(self) -> None:
        """Give Redis a moment, so that the first requests find it, but start without it if need be."""
        self._task = asyncio.create_task(self._run())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), RECONNECT_DELAY)

    async def get(self, keys: Sequence[str]) -> Sequence[bytes | None]:
        if self._prompt:
            found: asyncio.Future[list[bytes | None]] = asyncio.get_running_loop().create_future()
            self._lookups.append((keys, found))
            self._wake.set()
            try:
                async with asyncio.timeout(PATIENCE):
                    return await found
            except TimeoutError:
                metrics.CACHE_ERRORS.inc()
                self._prompt = False
                self._wake.set()  # if it was this process that was slow, the next round finds that out
        return [None] * len(keys)

    def put(self, key: str, reply: bytes) -> None:
        if self._connected:
            self._writes.append((key, reply))
            self._wake.set()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        with suppress(Exception):
            await self._redis.aclose()

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            lookups, self._lookups = self._lookups, []
            try:
                replies = await self._exchange([key for keys, _ in lookups for key in keys])
            except Exception as error:  # whatever the client library raises, requests go on
                self._report(error)
                _resolve(lookups + self._lookups, {})
                await asyncio.sleep(RECONNECT_DELAY)
            else:
                self._report(None)
                _resolve(lookups, replies)
                await self._wake.wait()

    async def _exchange(self, keys: list[str]) -> dict[str, bytes | None]:
        # With nothing to look up, a read of no entry still shows whether reads work.
        names = [PREFIX + key for key in keys] or PROBES
        if isinstance(self._redis, Redis):
            try:
                values = await self._read_server(self._redis, names)
            except (ClusterCrossSlotError, MovedError):
                await self._redis.aclose()
                self._redis = RedisCluster.from_url(self._url, **_connection_options())
        if isinstance(self._redis, RedisCluster):
            values = await self._read_cluster(self._redis, names)
        return {key: _verified(key, value) for key, value in zip(keys, values, strict=False) if value}

    async def _read_server(self, server: Redis, names: list[str]) -> list[bytes | None]:
        [values] = await self._write_and_read(server.pipeline(transaction=False), [("MGET", *names)])
        if isinstance(values, Exception):
            raise values
        return list(values)

    async def _read_cluster(self, cluster: RedisCluster, names: list[str]) -> list[bytes | None]:
        values = await self._write_and_read(cluster.pipeline(), [("GET", name) for name in names])
        for value in values:
            # MGET takes an entry of another type as missing, and so does this.
            if isinstance(value, Exception) and not _is_wrong_type(value):
                raise value
        return [value if isinstance(value, bytes) else None for value in values]

    async def _write_and_read(self, pipeline: Any, reads: list[tuple[str, ...]]) -> list[Any]:
        """Writes go first, so that a reply is found from the moment it was sent."""
        while self._writes:
            key, reply = self._writes.popleft()
            pipeline.set(PREFIX + key, _checksum(key, reply) + reply, ex=self._ttl)
        for read in reads:
            pipeline.execute_command(*read)
        results: list[Any] = await pipeline.execute(raise_on_error=False)
        # A full Redis refuses writes and still serves reads.
        metrics.CACHE_ERRORS.inc(sum(isinstance(write, Exception) for write in results[: -len(reads)]))
        return results[-len(reads) :]

    def _report(self, error: Exception | None) -> None:
        connected = error is None
        if not connected:
            metrics.CACHE_ERRORS.inc()
        if connected != self._connected:
            metrics.REDIS_UP.set(connected)
            if error is None:
                log.info("Redis is connected.")
            else:
                log.warning(
                    "Redis is unavailable (%s). Replies are not cached until it is back.", _why(error)
                )
        self._connected = self._prompt = connected
        self._tried.set()


def _connection_options() -> dict[str, Any]:
    return {
        "socket_timeout": SOCKET_TIMEOUT,
        "socket_connect_timeout": SOCKET_TIMEOUT,
        "retry": Retry(NoBackoff(), 1),  # once, for a connection that was closed while idle
    }


def _is_wrong_type(error: Exception) -> bool:
    return isinstance(error, ResponseError) and "WRONGTYPE" in str(error)


def _client(url: str) -> Redis:
    try:
        # An unescaped mark in a password moves the rest of it into the host, the path or the query.
        if re.match(r"rediss?://[^/?#]*(/[^?#]*|#.*)@", url):
            raise ValueError
        pool = ConnectionPool.from_url(url, **_connection_options())
        pool.connection_class(**pool.connection_kwargs)  # opens nothing, but refuses unknown options
    except Exception:
        raise PersonaError(
            "PERSONA_REDIS_URL is not a Redis URL. Write redis://:PASSWORD@HOST:PORT/DB, or rediss:// for "
            "TLS, with marks in the password percent-encoded."
        ) from None
    return Redis.from_pool(pool)


def _why(error: BaseException) -> str:
    """The types of an error and its cause. Their messages can quote parts of the URL."""
    cause = error.__cause__ or error.__context__
    return type(error).__name__ + (f", from {type(cause).__name__}" if cause else "")


def _resolve(lookups: list[Lookup], replies: dict[str, bytes | None]) -> None:
    for keys, found in lookups:
        if not found.done():
            found.set_result([replies.get(key) for key in keys])


def _checksum(key: str, reply: bytes) -> bytes:
    """It covers the key, so that an entry copied from another request is refused too."""
    return b"%08x" % zlib.crc32(reply, zlib.crc32(key.encode()))


def _verified(key: str, value: bytes) -> bytes | None:
    checksum, reply = value[:8], value[8:]
    if checksum == _checksum(key, reply):
        return reply
    metrics.CACHE_ERRORS.inc()
    return None
