import asyncio
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from service.cache import ENTRY_OVERHEAD, MemoryCache, choose_cache
from service.settings import Settings


def get(cache, *keys):
    return asyncio.run(cache.get(keys))


def test_the_entry_used_longest_ago_goes_first():
    cache = MemoryCache(2 * (1 + ENTRY_OVERHEAD), 60)
    cache.put("a", b"1")
    cache.put("b", b"2")
    get(cache, "a")
    cache.put("c", b"3")
    assert get(cache, "a", "b", "c") == [b"1", None, b"3"]


def test_entries_expire(monkeypatch):
    cache = MemoryCache(1 << 20, 60)
    cache.put("a", b"1")
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert get(cache, "a") == [None]


def test_a_lifetime_of_zero_turns_the_cache_off():
    cache = choose_cache(Settings(cache_ttl=0))
    cache.put("a", b"1")
    assert get(cache, "a") == [None]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.integers(1, 2000))))
def test_it_stays_within_its_capacity_and_gives_only_the_latest_value(puts):
    cache, latest = MemoryCache(2000, 60), {}
    for key, size in puts:
        latest[key] = bytes(size)
        cache.put(key, latest[key])
    kept = {key: value for key, value in zip(latest, get(cache, *latest), strict=True) if value}
    assert kept.items() <= latest.items()
    assert sum(len(value) + ENTRY_OVERHEAD for value in kept.values()) <= 2000
    if puts and puts[-1][1] + ENTRY_OVERHEAD <= 2000:
        assert puts[-1][0] in kept
