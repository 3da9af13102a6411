"""Keys and values that later requests can use again: those of personas, and of a chat's earlier turns."""

import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from cachetools import LRUCache

from model_core.backbone.chat_tokenizer import ChatTokenizer

CHUNK = 64  # tokens
KEPT = 2048
"""Tokens of personas, and as many of conversations. Kept apart, a stream of posts cannot evict a persona."""


class Chunk(NamedTuple):
    """A stretch of a prompt, whose keys and values are kept as one."""

    prefix: tuple[int, ...]  # the prompt, up to the chunk's end
    start: int
    of_persona: bool

    @property
    def size(self) -> int:
        return len(self.prefix) - self.start


def chunks(source: Sequence[int], persona: Sequence[int], tokenizer: ChatTokenizer) -> list[Chunk]:
    """The persona and each turn, each with the header after it, so a post is the same chunk later in a chat.

    Long ones are split. The last ends with the token that a reply's first step is fed.
    """
    prompt = (*persona, *source, tokenizer.bos)
    return [
        Chunk(prompt[: min(start + CHUNK, end)], start, first == 0)
        for first, end in pairwise([0, *tokenizer.turn_starts(prompt), len(prompt)])
        for start in range(first, end, CHUNK)
    ]


class PrefixCache:
    def __init__(self, window: int) -> None:
        self._lock = threading.Lock()
        self._kept: dict[bool, LRUCache[Chunk, Any]] = {
            of_persona: LRUCache(max(KEPT, 2 * window), lambda data: data.shape[2])
            for of_persona in (False, True)
        }

    def get(self, chunk: Chunk) -> Any:
        """[2 * layers, kv heads, tokens, head size], or None."""
        with self._lock:
            return self._kept[chunk.of_persona].get(chunk)

    def put(self, chunk: Chunk, data: Any) -> None:
        with self._lock:
            self._kept[chunk.of_persona][chunk] = data
