"""Where replies are kept, as the JSON that is sent."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Protocol

from service.settings import Settings

ENTRY_OVERHEAD = 320  # bytes of key, tuple, float and dictionary slot


class Cache(Protocol):
    """None of its methods fails because the store has."""

    async def open(self) -> None: ...

    async def get(self, keys: Sequence[str]) -> Sequence[bytes | None]: ...

    def put(self, key: str, reply: bytes) -> None: ...

    async def close(self) -> None: ...


class MemoryCache:
    """Holds about `capacity` bytes at most, forgetting what was used longest ago."""

    def __init__(self, capacity: int, ttl: float) -> None:
        self._free = capacity
        self._ttl = ttl
        self._entries: OrderedDict[str, tuple[float, bytes]] = OrderedDict()

    async def open(self) -> None:
        pass

    async def get(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._get(key) for key in keys]

    def put(self, key: str, reply: bytes) -> None:
        self._forget(key)
        self._entries[key] = time.monotonic() + self._ttl, reply
        self._free -= len(reply) + ENTRY_OVERHEAD
        while self._free < 0:
            self._forget(next(iter(self._entries)))

    async def close(self) -> None:
        pass

    def _get(self, key: str) -> bytes | None:
        expiry, reply = self._entries.get(key, (0, None))
        if expiry <= time.monotonic():
            return None
        self._entries.move_to_end(key)
        return reply

    def _forget(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._free += len(entry[1]) + ENTRY_OVERHEAD


def choose_cache(settings: Settings) -> Cache:
    if not settings.cache_ttl:
        return MemoryCache(0, 0)
    if settings.redis_url is None:
        return MemoryCache(settings.cache_mb << 20, settings.cache_ttl)
    from service.redis_cache import RedisCache  # importing redis takes a tenth of a second

    return RedisCache(settings.redis_url.get_secret_value(), settings.cache_ttl)
