"""Reading prompts into a cache, in few passes over the weights. How they are cut up changes no result."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from model_core.backbone.feeding import Feeder
from model_core.backbone.kv_cache import Entry, KvCache, Memory
from model_core.backbone.prefixes import Chunk, PrefixCache
from model_core.runtime.runtime import pad

LONGEST_SPAN = 160
"""Tokens of one prompt in one pass. Attention's work grows with the square of it."""
MOST_PADDING = 8
"""Tokens. Padding a span by more costs more than reading it apart."""
OPENERS = 64
"""The first step's candidates that are found with the prompt, which saves a pass over the weights."""

Prompt = Sequence[Chunk]


class Span(NamedTuple):
    """A prompt's chunks that are read in one pass."""

    entry: Entry
    chunks: Prompt

    @property
    def tokens(self) -> tuple[int, ...]:
        return self.chunks[-1].prefix[self.chunks[0].start :]


class PromptReader:
    def __init__(self, feeder: Feeder, memory: Memory, window: int, vocabulary: int) -> None:
        self._feeder, self._memory, self._prefixes = feeder, memory, PrefixCache(window)
        self._openers = min(OPENERS, vocabulary)

    def unread(self, prompt: Prompt) -> int:
        return sum(chunk.size for chunk in prompt[self._known(prompt) :])

    def read_ahead(self, prompt: Prompt) -> None:
        if (end := self._known(prompt) + 1) < len(prompt):
            self.read([prompt[:end]])

    def _known(self, prompt: Prompt) -> int:
        """How many of its first chunks are kept. The last is always computed, for the first step."""
        return next(
            n for n, chunk in enumerate(prompt) if chunk is prompt[-1] or self._prefixes.get(chunk) is None
        )

    def read(self, prompts: Sequence[Prompt]) -> KvCache:
        """Spans of like length are read together. What several prompts share is read once, before them."""
        uses = Counter(chunk for prompt in prompts for chunk in prompt[:-1])
        firsts = [self._last_span(prompt, uses) for prompt in prompts]
        sizes = [
            sum(chunk.size for chunk in prompt[first:]) for prompt, first in zip(prompts, firsts, strict=True)
        ]
        order = sorted(range(len(prompts)), key=lambda number: -sizes[number])
        cache = KvCache(self._memory, len(prompts), max(len(prompt[-1].prefix) for prompt in prompts))
        groups: list[list[Span]] = []
        for row, number in enumerate(order):
            cache.entries.append(entry := Entry(row, 0, np.ones((1, 0), bool)))
            self._fill(cache, entry, prompts[number][: firsts[number]])
            if not groups or len(groups[-1][0].tokens) - sizes[number] > MOST_PADDING:
                groups.append([])
            groups[-1].append(Span(entry, prompts[number][firsts[number] :]))
        for group in groups:
            self._compute(cache, group, opens=True)
        cache.entries = [cache.entries[row] for row in np.argsort(order)]
        return cache

    def _last_span(self, prompt: Prompt, uses: Counter[Chunk]) -> int:
        """The number of its first chunk."""
        first, end = self._known(prompt), len(prompt[-1].prefix)
        while first + 1 < len(prompt) and (
            uses[prompt[first]] > 1 or end - prompt[first].start > LONGEST_SPAN
        ):
            first += 1
        return first

    def _fill(self, cache: KvCache, entry: Entry, chunks: Prompt) -> None:
        for number, chunk in enumerate(chunks):
            if chunk.start < entry.position:  # it was read with an earlier one
                continue
            if (data := self._prefixes.get(chunk)) is None:
                span = [each for each in chunks[number:] if len(each.prefix) - chunk.start <= LONGEST_SPAN]
                self._compute(cache, [Span(entry, span)], opens=False)
            else:
                cache.data[:, entry.row, :, chunk.start : len(chunk.prefix)] = data
                entry.reach(len(chunk.prefix))

    def _compute(self, cache: KvCache, group: Sequence[Span], opens: bool) -> None:
        tokens = pad([span.tokens for span in group])
        lasts = [row * tokens.shape[1] + len(span.tokens) - 1 for row, span in enumerate(group) if opens]
        entries, scored = [span.entry for span in group], np.array(lasts, np.int64)
        best, log_probs, _ = self._feeder.text(cache, entries, tokens, scored, self._openers)
        for row, (entry, chunks) in enumerate(group):
            entry.reach(len(chunks[-1].prefix))
            entry.opening = (best[row], log_probs[row]) if opens else None
            for chunk in chunks:
                data = cache.data[:, entry.row, :, chunk.start : len(chunk.prefix)]
                self._prefixes.put(chunk, data * 1)  # a copy, in NumPy and in torch
