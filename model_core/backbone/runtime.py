"""The step interface on a backbone's one graph, which reads prompts and takes steps alike."""

from collections.abc import Sequence

import numpy as np

from model_core.backbone.feeding import Backend, Feeder
from model_core.backbone.kv_cache import Entry, Feed, KvCache, Memory
from model_core.backbone.prefixes import chunks
from model_core.backbone.prompts import OPENERS, PromptReader
from model_core.checkpoint import ModelSpec
from model_core.runtime.runtime import Floats, Ints, Rows, Runtime, Step, pad, round_up

CACHE_BYTES = {"cpu": 768 << 20, "cuda": 8 << 30}
"""The keys and values that one search may hold."""
MAX_BATCH = {"cpu": 32, "cuda": 256}
PREFILL = {"cpu": 384, "cuda": 2048}
LEAST_PLACES = 256


class BackboneRuntime(Runtime):
    def __init__(self, backend: Backend, spec: ModelSpec) -> None:
        super().__init__(backend, spec)
        assert spec.base is not None
        shape = spec.base.shape
        self._feeder, memory = Feeder(backend, shape), Memory(shape, backend.zeros, backend.length_step)
        self._reader = PromptReader(self._feeder, memory, spec.architecture.window, self.vocabulary)
        self.max_batch, self.max_prefill = MAX_BATCH[backend.device], PREFILL[backend.device]
        self.max_places = CACHE_BYTES[backend.device] // (8 * shape.layers * shape.kv_heads * shape.head_size)

    def places(self, prompt_tokens: int, reply_tokens: int) -> int:
        return round_up(prompt_tokens + reply_tokens, LEAST_PLACES)

    def unread(self, source: Sequence[int], persona: Sequence[int]) -> int:
        return self._reader.unread(chunks(source, persona, self.spec.chat))

    def read_ahead(self, source: Sequence[int], persona: Sequence[int]) -> None:
        self._reader.read_ahead(chunks(source, persona, self.spec.chat))

    def encode(self, sources: Rows, personas: Rows, noise: Floats | None = None) -> KvCache:
        return self._reader.read(
            [chunks(*each, self.spec.chat) for each in zip(sources, personas, strict=True)]
        )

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
            for entry in state.entries:
                entry.forget_opening()
        best, log_probs = np.zeros((count, beams, k), np.int64), np.zeros((count, beams, k), np.float32)
        given = log_probs[..., :0]
        if entries := [state.entries[number] for number in begun]:
            feeds = list(map(Entry.branch, entries, tokens[begun], parents[begun]))
            lengths = [feed.sees.shape[1] for feed in feeds] + [entry.length for entry in state.entries]
            state.reserve(count, max(lengths))
            best[begun], log_probs[begun], scores = self._feeder.beams(state, entries, feeds, k, target_ids)
            given = given if target_ids is None else scores
            for entry, feed, number in zip(entries, feeds, begun, strict=True):
                entry.sees, entry.last_step = feed.sees[: used[number]], feed
                entry.position += 1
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
        best, log_probs, nothing = self._feeder.beams(before, before.entries, [entry.last_step], k, None)
        return Step(before, best, log_probs, nothing, nothing)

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
        outputs = self._feeder.text(
            state, state.entries, tokens, np.flatnonzero(real), 1, targets[real, None]
        )
        log_probs[real] = outputs[2][:, 0]
        return log_probs, log_probs[..., None][..., :0]
