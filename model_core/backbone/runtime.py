"""The step interface on a backbone's one graph, which reads prompts and takes steps alike."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from model_core.backbone.kv_cache import Entry, Feed, KvCache, Memory
from model_core.backbone.prefixes import Chunk, PrefixCache, chunks
from model_core.checkpoint import ModelSpec
from model_core.runtime.runtime import Floats, Ints, Rows, Runtime, Setup, Step, pad, round_up

CACHE_BYTES = {"cpu": 768 << 20, "cuda": 8 << 30}
"""The keys and values that one search may hold."""
MAX_BATCH = {"cpu": 32, "cuda": 256}
PREFILL = {"cpu": 384, "cuda": 2048}
LEAST_PLACES = 256
MOST_PADDING = 8
"""Tokens. Padding a post by more costs more than reading it apart."""
OPENERS = 64
"""The first step's candidates that are found with the prompt, which saves a pass over the weights."""


class Inputs(NamedTuple):
    """The graph's, ahead of each layer's keys and values. Each row of the cache is fed n tokens."""

    tokens: Ints  # [rows * n]
    rotation: Floats  # [rows * n, 1, 2, 2, head size / 2]
    slots: Ints  # [rows, kv heads, n, 3]: the row, head and place that each new key and value goes to
    bias: Floats  # [rows, 1, heads / kv heads * n, length]
    scored: Ints  # [m]: the tokens whose successors are scored
    top_k: Ints  # [k]: k as a size, which a trace keeps variable where it would fix a value
    target_ids: Ints  # [m, targets]


OUTPUTS = ("best", "log_probs", "target_log_probs")


class Backend(Setup, Protocol):
    length_step: int
    """With rows of a multiple of this many places, padding never changes the order of a sum."""

    def zeros(self, shape: Sequence[int]) -> Any: ...

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        """Writes to the cache in place, and returns OUTPUTS as NumPy arrays."""


class BackboneRuntime(Runtime):
    def __init__(self, backend: Backend, spec: ModelSpec) -> None:
        super().__init__(backend, spec)
        assert spec.base is not None
        self._backend, self._shape, shape = backend, spec.base.shape, spec.base.shape
        self._prefixes = PrefixCache(spec.architecture.window)
        self._memory = Memory(shape, backend.zeros, backend.length_step)
        self.max_batch, self.max_prefill = MAX_BATCH[backend.device], PREFILL[backend.device]
        self.max_places = CACHE_BYTES[backend.device] // (8 * shape.layers * shape.kv_heads * shape.head_size)

    def places(self, prompt_tokens: int, reply_tokens: int) -> int:
        return round_up(prompt_tokens + reply_tokens, LEAST_PLACES)

    def unread(self, source: Sequence[int], persona: Sequence[int]) -> int:
        *earlier, last = chunks(source, persona, self.spec.chat)
        return last.size + sum(chunk.size for chunk in earlier if self._prefixes.get(chunk) is None)

    def read_ahead(self, source: Sequence[int], persona: Sequence[int]) -> None:
        parts = chunks(source, persona, self.spec.chat)[:-1]
        if end := next((end for end, chunk in enumerate(parts, 1) if self._prefixes.get(chunk) is None), 0):
            self._read([parts[:end]])

    def encode(self, sources: Rows, personas: Rows, noise: Floats | None = None) -> KvCache:
        return self._read([chunks(*prompt, self.spec.chat) for prompt in zip(sources, personas, strict=True)])

    def _read(self, prompts: Sequence[Sequence[Chunk]]) -> KvCache:
        """The prompts' last chunks are always computed, those of like length together."""
        order = sorted(range(len(prompts)), key=lambda number: -prompts[number][-1].size)
        longest = max(parts[-1].start for parts in prompts) + prompts[order[0]][-1].size
        cache = KvCache(self._memory, len(prompts), longest)
        groups: list[list[tuple[Entry, Chunk]]] = []
        for row, (*earlier, last) in enumerate(prompts[number] for number in order):
            cache.entries.append(entry := Entry(row, 0, np.ones((1, 0), bool)))
            for chunk in earlier:
                if (data := self._prefixes.get(chunk)) is None:
                    self._compute(cache, [(entry, chunk)], opens=False)
                else:
                    cache.data[:, row, :, chunk.start : len(chunk.prefix)] = data
                    entry.reach(len(chunk.prefix))
            if not groups or groups[-1][0][1].size - last.size > MOST_PADDING:
                groups.append([])
            groups[-1].append((entry, last))
        for group in groups:
            self._compute(cache, group, opens=True)
        cache.entries = [cache.entries[row] for row in np.argsort(order)]
        return cache

    def _compute(self, cache: KvCache, group: Sequence[tuple[Entry, Chunk]], opens: bool) -> None:
        tokens = pad([chunk.prefix[chunk.start :] for _, chunk in group])
        lasts = [row * tokens.shape[1] + chunk.size - 1 for row, (_, chunk) in enumerate(group) if opens]
        entries, k = [entry for entry, _ in group], min(OPENERS, self.vocabulary)
        best, log_probs, _ = self._feed_text(cache, entries, tokens, np.array(lasts, np.int64), k)
        for row, (entry, chunk) in enumerate(group):
            entry.reach(end := len(chunk.prefix))
            entry.opening = (best[row], log_probs[row]) if opens else None
            data = cache.data[:, entry.row, :, chunk.start : end]
            self._prefixes.put(chunk, data * 1)  # a copy, in NumPy and in torch

    def step(
        self, state: KvCache, tokens: Ints, parents: Ints, k: int, target_ids: Ints | None = None
    ) -> Step:
        (count, beams), bos = tokens.shape, self.spec.tokenizer.bos
        asks_more, used = k > OPENERS or target_ids is not None, (parents >= 0).sum(1).tolist()
        for entry, fed, width in zip(state.entries, tokens[:, 0], used, strict=True):
            if asks_more or fed != bos or width > 1:
                entry.forget_opening()
        begun = [number for number, entry in enumerate(state.entries) if entry.opening is None]
        if any(state.entries[number].row >= len(begun) for number in begun):  # no longer neighbours
            begun = list(range(count))
        best, log_probs = np.zeros((count, beams, k), np.int64), np.zeros((count, beams, k), np.float32)
        given = log_probs[..., :0]
        if entries := [state.entries[number] for number in begun]:
            for entry in entries:
                entry.forget_opening()
            feeds = list(map(Entry.branch, entries, tokens[begun], parents[begun]))
            lengths = [feed.sees.shape[1] for feed in feeds] + [entry.length for entry in state.entries]
            state.reserve(count, max(lengths))
            best[begun], log_probs[begun], scores = self._step(state, entries, feeds, k, target_ids)
            given = given if target_ids is None else scores
            for entry, feed, number in zip(entries, feeds, begun, strict=True):
                entry.position, entry.sees, entry.last_step = (
                    entry.position + 1,
                    feed.sees[: used[number]],
                    feed,
                )
        for number, entry in enumerate(state.entries):
            if entry.opening is not None:
                best[number], log_probs[number] = (part[:k] for part in entry.opening)
                entry.last_step = Feed(tokens[number, :1], np.array([entry.length - 1]), entry.sees)
                entry.opening = None
        return Step(state, best, log_probs, given, log_probs[..., :0])

    def widen(self, state: KvCache, row: int, k: int) -> Step:
        entry = state.entries[row]
        assert entry.last_step is not None
        before = state.copy([Entry(entry.row, entry.position - 1, entry.last_step.sees)])
        best, log_probs, nothing = self._step(before, before.entries, [entry.last_step], k, None)
        return Step(before, best, log_probs, nothing, nothing)

    def _step(
        self, cache: KvCache, entries: Sequence[Entry], feeds: Sequence[Feed], k: int, target_ids: Ints | None
    ) -> Sequence[Any]:
        count, beams = len(feeds), len(feeds[0].tokens)
        targets = None if target_ids is None else target_ids.reshape(count * beams, -1)
        offsets, scored = np.zeros(beams, np.int64), np.arange(count * beams)
        outputs = self._feed(cache, entries, feeds, offsets, scored, k, targets)
        return [part.reshape(count, beams, part.shape[1]) for part in outputs]

    def select(self, state: KvCache, rows: Ints) -> KvCache:
        state.keep(rows.tolist())
        return state

    def repeat(self, state: KvCache, count: int) -> KvCache:
        return state.copy(state.entries * count)

    def join(self, first: KvCache, second: KvCache) -> KvCache:
        first.append(second, second.entries)
        return first

    def follow(self, state: KvCache, replies: Rows) -> tuple[Floats, Floats]:
        targets = pad(replies)
        real = np.arange(targets.shape[1]) < np.array([[len(reply)] for reply in replies])
        tokens = np.insert(targets[:, :-1], 0, self.spec.tokenizer.bos, 1)
        log_probs = np.zeros(targets.shape, np.float32)
        for entry in state.entries:
            entry.forget_opening()
        outputs = self._feed_text(state, state.entries, tokens, np.flatnonzero(real), 1, targets[real, None])
        log_probs[real] = outputs[2][:, 0]
        return log_probs, log_probs[..., None][..., :0]

    def _feed_text(
        self,
        cache: KvCache,
        entries: Sequence[Entry],
        tokens: Ints,
        scored: Ints,
        k: int,
        target_ids: Ints | None = None,
    ) -> Sequence[Any]:
        """Each request's tokens follow one another."""
        feeds = list(map(Entry.extend, entries, tokens))
        return self._feed(cache, entries, feeds, np.arange(tokens.shape[1]), scored, k, target_ids)

    def _feed(
        self,
        cache: KvCache,
        entries: Sequence[Entry],
        feeds: Sequence[Feed],
        offsets: Ints,
        scored: Ints,
        k: int,
        target_ids: Ints | None,
    ) -> Sequence[Any]:
        """The entries hold neighbouring rows, and all arguments go by their order.

        `offsets` [n] count from each request's next position.
        """
        shape, count, n = self._shape, len(feeds), len(offsets)
        if n == 1 and shape.heads == shape.kv_heads:  # a product of one row rounds otherwise
            twice = [
                Feed(tokens.repeat(2), np.append(places, sees.size), np.pad(sees, ((0, 1), (0, 1)), "edge"))
                for tokens, places, sees in feeds
            ]
            for feed in twice:
                feed.sees[:, -1] = False
            return self._feed(cache, entries, twice, offsets.repeat(2), 2 * scored, k, target_ids)
        cache.grow(max(feed.sees.shape[1] for feed in feeds))
        first = min(entry.row for entry in entries)
        rows = np.array([entry.row - first for entry in entries])
        tokens, positions = np.empty((2, count, n), np.int64)
        slots = _slots(count, shape.kv_heads, n).copy()
        bias = np.full((count, shape.heads // shape.kv_heads, n, cache.data.shape[3]), -np.inf, np.float32)
        for row, entry, feed in zip(rows.tolist(), entries, feeds, strict=True):
            tokens[row], positions[row], slots[row, ..., 2] = feed.tokens, entry.position, feed.places
            np.copyto(bias[row, :, :, : feed.sees.shape[1]], 0, where=feed.sees)
        inputs = Inputs(
            tokens.ravel(),
            shape.rotation((positions + offsets).ravel()),
            slots,
            bias.reshape(count, 1, -1, bias.shape[3]),
            rows[scored // n] * n + scored % n,
            np.zeros(k, np.int64),
            np.zeros((len(scored), 0), np.int64) if target_ids is None else target_ids,
        )
        return self._backend.step(inputs, cache.data[:, first : first + count])


@lru_cache(64)
def _slots(rows: int, heads: int, n: int) -> Ints:
    return np.stack(list(np.indices((rows, heads, n))), -1)
