"""The step interface on a backbone's one graph, which reads prompts and takes steps alike."""

from collections.abc import Sequence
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
MOST_PADDING = 8
"""Tokens. Padding a post by more costs more than reading it apart."""
OPENERS = 64
"""The first step's candidates that are found with the prompt, which saves a pass over the weights."""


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
        cache = KvCache(self._shape, self._backend.zeros, len(prompts), longest)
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
        own, masks = np.eye(beams, dtype=bool), []
        asks_more = k > OPENERS or target_ids is not None
        for entry, row, fed in zip(state.entries, parents, tokens, strict=True):
            if entry.opening is not None and (asks_more or fed[0] != bos or (row[1:] >= 0).any()):
                entry.forget_opening()
            masks.append(np.hstack([entry.sees[row.clip(0)], own]))
        state.reserve(count, max(mask.shape[1] for mask in masks))
        if any(entry.opening is None for entry in state.entries):
            step = self._step(state, tokens, masks, k, target_ids)
        else:
            best, log_probs = np.zeros((count, beams, k), np.int64), np.zeros((count, beams, k), np.float32)
            step = Step(state, best, log_probs, log_probs[..., :0], log_probs[..., :0])
        used = (parents >= 0).sum(1)  # an unused beam's token is overwritten by the next step
        for row, (entry, mask, width) in enumerate(zip(state.entries, masks, used, strict=True)):
            if entry.opening is None:
                entry.sees, entry.last_step = mask[:width, : entry.length + width], (tokens[row], mask)
                entry.position += 1
            else:
                step.best[row], step.log_probs[row] = (part[:k] for part in entry.opening)
                entry.opening, entry.last_step = None, (tokens[row, :1], entry.sees)
        return step

    def widen(self, state: KvCache, row: int, k: int) -> Step:
        entry = state.entries[row]
        assert entry.last_step is not None
        tokens, mask = entry.last_step
        before = state.copy([Entry(entry.row, entry.position - 1, mask[:, : -len(tokens)])])
        return self._step(before, tokens[None], [mask], k, None)

    def _step(self, state: KvCache, tokens: Ints, masks: list[Mask], k: int, target_ids: Ints | None) -> Step:
        count, beams = tokens.shape
        targets = None if target_ids is None else target_ids.reshape(count * beams, -1)
        outputs = self._feed(
            state, state.entries, tokens, 0 * tokens, masks, np.arange(tokens.size), k, targets
        )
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
        causal = np.tri(tokens.shape[1], dtype=bool)
        masks = [np.hstack([entry.sees.repeat(len(causal), 0), causal]) for entry in entries]
        return self._feed(cache, entries, tokens, np.indices(tokens.shape)[1], masks, scored, k, target_ids)

    def _feed(
        self,
        cache: KvCache,
        entries: Sequence[Entry],
        tokens: Ints,
        offsets: Ints,
        masks: list[Mask],
        scored: Ints,
        k: int,
        target_ids: Ints | None,
    ) -> Sequence[Any]:
        """The entries hold neighbouring rows, and all arguments go by their order.

        `offsets` count from each request's next position.
        """
        shape, (count, n) = self._shape, tokens.shape
        if n == 1 and shape.heads == shape.kv_heads:  # a product of one row rounds otherwise
            twice = [np.pad(mask, ((0, 0), (0, 1))).repeat(2, 0) for mask in masks]
            return self._feed(
                cache, entries, tokens.repeat(2, 1), offsets.repeat(2, 1), twice, 2 * scored, k, target_ids
            )
        cache.grow(max(mask.shape[1] for mask in masks))
        rows, lengths, positions = np.array([(e.row, e.length, e.position) for e in entries]).T
        first, order = rows.min(), rows.argsort()
        bias = np.full((count, shape.heads // shape.kv_heads, n, cache.data.shape[3]), -np.inf, np.float32)
        for row, mask in zip(rows - first, masks, strict=True):
            np.copyto(bias[row, :, :, : mask.shape[1]], 0, where=mask)
        slots = np.stack(list(np.indices((count, shape.kv_heads, n))), -1)
        slots[..., 2] += lengths[order, None, None]
        inputs = Inputs(
            tokens[order].ravel(),
            shape.rotation((positions[:, None] + offsets)[order].ravel()),
            slots,
            bias.reshape(count, 1, -1, bias.shape[3]),
            (rows - first)[scored // n] * n + scored % n,
            np.zeros(k, np.int64),
            np.zeros((len(scored), 0), np.int64) if target_ids is None else target_ids,
        )
        return self._backend.step(inputs, cache.data[:, first : first + count])
