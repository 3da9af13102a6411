"""The step interface on a backbone's one graph, which reads prompts and takes steps alike."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from model_core.backbone.kv_cache import Entry, KvCache, Mask
from model_core.backbone.prefixes import Chunk, PrefixCache, chunks
from model_core.checkpoint import ModelSpec
from model_core.runtime.runtime import Floats, Ints, Rows, Runtime, Setup, Step, pad

CACHE_BYTES = {"cpu": 768 << 20, "cuda": 8 << 30}
"""The keys and values that one search may hold."""
MAX_BATCH = {"cpu": 32, "cuda": 256}
PREFILL = {"cpu": 128, "cuda": 2048}
LEAST_PLACES = 256


class Inputs(NamedTuple):
    """The graph's, ahead of each layer's keys and values. Each row of the cache is fed n tokens."""

    tokens: Ints  # [rows * n]
    rotation: Floats  # [2, rows * n, 1, head size]
    slots: Ints  # [rows, kv heads, n, 3]: the row, head and place that each new key and value goes to
    bias: Floats  # [rows, 1, heads / kv heads * n, length]
    scored: Ints  # [m]: the tokens whose successors are scored
    top_k: Ints  # [k]: k as a size, which a trace keeps variable where it would fix a value
    target_ids: Ints  # [m, targets]


OUTPUTS = ("best", "log_probs", "target_log_probs")


class Backend(Setup, Protocol):
    def zeros(self, shape: Sequence[int]) -> Any: ...

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        """Writes to the cache in place, and returns OUTPUTS as NumPy arrays."""


class BackboneRuntime(Runtime):
    def __init__(self, backend: Backend, spec: ModelSpec) -> None:
        super().__init__(backend, spec)
        assert spec.base is not None
        self._backend, self._shape, shape = backend, spec.base.shape, spec.base.shape
        self._prefixes = PrefixCache(spec.architecture.window)
        self.max_batch, self.max_prefill = MAX_BATCH[backend.device], PREFILL[backend.device]
        self.max_places = CACHE_BYTES[backend.device] // (8 * shape.layers * shape.kv_heads * shape.head_size)

    def places(self, prompt_tokens: int, reply_tokens: int) -> int:
        return max(LEAST_PLACES, 1 << (prompt_tokens + reply_tokens - 1).bit_length())

    def unread(self, source: Sequence[int], persona: Sequence[int]) -> int:
        parts = chunks(source, persona, self.spec.tokenizer.eos)
        return sum(chunk.size for chunk in parts if self._prefixes.get(chunk) is None)

    def read_ahead(self, source: Sequence[int], persona: Sequence[int]) -> None:
        parts = chunks(source, persona, self.spec.tokenizer.eos)
        missing = (end for end, chunk in enumerate(parts, 1) if self._prefixes.get(chunk) is None)
        self._read(parts[: next(missing, 1)])

    def encode(self, sources: Rows, personas: Rows, noise: Floats | None = None) -> KvCache:
        prompts = (chunks(*prompt, self.spec.tokenizer.eos) for prompt in zip(sources, personas, strict=True))
        return reduce(self.join, map(self._read, prompts))

    def _read(self, parts: Sequence[Chunk]) -> KvCache:
        cache = KvCache(self._shape, self._backend.zeros, len(parts[0].prefix))
        (entry,) = cache.entries
        for chunk in parts:
            start, end = chunk.start, len(chunk.prefix)
            if (data := self._prefixes.get(chunk)) is None:
                self._feed_text(cache, np.array([chunk.prefix[start:]]), np.zeros(0, np.int64))
                self._prefixes.put(chunk, cache.data[:, 0, :, start:end] * 1)  # a copy, in NumPy and in torch
            else:
                cache.reserve(1, end)
                cache.data[:, 0, :, start:end] = data
            entry.position, entry.sees = end, np.ones((1, end), bool)
        return cache

    def step(
        self, state: KvCache, tokens: Ints, parents: Ints, k: int, target_ids: Ints | None = None
    ) -> Step:
        own = np.eye(tokens.shape[1], dtype=bool)
        masks = [
            np.hstack([entry.sees[row.clip(0)], own])
            for entry, row in zip(state.entries, parents, strict=True)
        ]
        step = self._step(state, tokens, masks, k, target_ids)
        used = (parents >= 0).sum(1)  # an unused beam's token is overwritten by the next step
        for entry, row, mask, width in zip(state.entries, tokens, masks, used, strict=True):
            entry.sees, entry.last_step = mask[:width, : entry.length + width], (row, mask)
            entry.position += 1
        return step

    def widen(self, state: KvCache, row: int, k: int) -> Step:
        entry = state.entries[row]
        assert entry.last_step is not None
        tokens, mask = entry.last_step
        before = state.copy([Entry(entry.row, entry.position - 1, mask[:, : -len(tokens)])])
        return self._step(before, tokens[None], [mask], k, None)

    def _step(self, state: KvCache, tokens: Ints, masks: list[Mask], k: int, target_ids: Ints | None) -> Step:
        count, beams = tokens.shape
        if beams == 1 and self._shape.heads == self._shape.kv_heads:  # a product of one row rounds otherwise
            tokens, masks = (
                tokens.repeat(2, 1),
                [np.pad(mask, ((0, 0), (0, 1))).repeat(2, 0) for mask in masks],
            )
        targets = None if target_ids is None else target_ids.reshape(count * beams, -1)
        scored = (tokens.shape[1] * np.arange(count)[:, None] + np.arange(beams)).ravel()
        outputs = self._feed(state, tokens, 0 * tokens, masks, scored, k, targets)
        best, log_probs, given = (part.reshape(count, beams, part.shape[1]) for part in outputs)
        return Step(state, best, log_probs, given, log_probs[..., :0])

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
        log_probs[real] = self._feed_text(state, tokens, np.flatnonzero(real), targets[real, None])[2][:, 0]
        return log_probs, log_probs[..., None][..., :0]

    def _feed_text(
        self, cache: KvCache, tokens: Ints, scored: Ints, target_ids: Ints | None = None
    ) -> Sequence[Any]:
        """Each request's tokens follow one another."""
        causal = np.tri(tokens.shape[1], dtype=bool)
        masks = [np.hstack([entry.sees.repeat(len(causal), 0), causal]) for entry in cache.entries]
        return self._feed(cache, tokens, np.indices(tokens.shape)[1], masks, scored, 1, target_ids)

    def _feed(
        self,
        cache: KvCache,
        tokens: Ints,
        offsets: Ints,
        masks: list[Mask],
        scored: Ints,
        k: int,
        target_ids: Ints | None,
    ) -> Sequence[Any]:
        """All arguments go by the requests' order. `offsets` count from each request's next position."""
        shape, (count, n) = self._shape, tokens.shape
        cache.reserve(count, max(mask.shape[1] for mask in masks))
        rows, lengths, positions = np.array([(e.row, e.length, e.position) for e in cache.entries]).T
        order = rows.argsort()
        bias = np.full((count, shape.heads // shape.kv_heads, n, cache.data.shape[3]), -np.inf, np.float32)
        for row, mask in zip(rows, masks, strict=True):
            np.copyto(bias[row, :, :, : mask.shape[1]], 0, where=mask)
        slots = np.stack(list(np.indices((count, shape.kv_heads, n))), -1)
        slots[..., 2] += lengths[order, None, None]
        inputs = Inputs(
            tokens[order].ravel(),
            shape.rotation((positions[:, None] + offsets)[order].ravel()),
            slots,
            bias.reshape(count, 1, -1, bias.shape[3]),
            rows[scored // n] * n + scored % n,
            np.zeros(k, np.int64),
            np.zeros((len(scored), 0), np.int64) if target_ids is None else target_ids,
        )
        return self._backend.step(inputs, cache.data[:, :count])
