"""The split into training, validation and test pairs.

It depends on what the conversations say, not on their ids or their order, so copies of one
conversation stay on one side.
"""

import numpy as np

from model_core.errors import PersonaError
from training.corpus.corpus import SPLITS, Split
from training.corpus.transcript import Ints
from training.settings.data import DataSettings

TRAIN, VALID, TEST = range(3)
LARGEST_HELD_OUT = 0.25
"""A conversation with more than this share of all pairs is too much to take from training."""


def shuffle_keys(conversation: Ints, checksum: Ints, seed: int) -> Ints:
    """For each conversation, a random number that depends only on its turns' texts and the seed."""
    keys = np.zeros(conversation.max() + 1, np.uint64)
    mixed = checksum.astype(np.uint64) + np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64
        mixed ^= mixed >> np.uint64(30)
        mixed *= np.uint64(multiplier)
    np.add.at(keys, conversation, mixed)
    return keys


def split_pairs(keys: Ints, persona: Ints, settings: DataSettings) -> dict[Split, Ints]:
    """The positions in each split of pairs that have these conversation keys and persona rows."""
    if len(keys) < len(SPLITS):
        raise PersonaError(
            f"Training needs at least 3 pairs, to learn from, validate and test; the data has {len(keys)}."
        )
    order = np.argsort(keys, kind="stable")
    sizes = np.unique(keys, return_counts=True)[1]
    wanted = {
        side: max(1, min(settings.max_held_out, int(share * len(keys))))
        for side, share in ((TEST, settings.test_share), (VALID, settings.valid_share))
    }
    sides = _whole_conversations(sizes, persona[order], wanted)
    if sides is None:
        sides = _conversation_ends(sizes, wanted)
    return {name: order[sides == side] for side, name in enumerate(SPLITS)}


def _whole_conversations(sizes: Ints, persona: Ints, wanted: dict[int, int]) -> Ints | None:
    """Hold out the first conversations that can be spared, or return None if too few can."""
    spare = sizes <= LARGEST_HELD_OUT * sizes.sum()
    conversation = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    for ids in persona.T:  # training keeps a conversation of every speaker and value
        last = np.full(ids.max() + 1, -1, np.int32)
        np.maximum.at(last, ids, conversation)
        spare[last[last >= 0]] = False
    sides = np.full(len(sizes), TRAIN, np.int8)
    for side, pairs in wanted.items():
        candidates = np.flatnonzero(spare)[:pairs]
        taken = candidates[: np.searchsorted(np.cumsum(sizes[candidates]), pairs) + 1]
        if sizes[taken].sum() < pairs:
            return None
        sides[taken], spare[taken] = side, False
    return sides[conversation] if (sides == TRAIN).any() else None


def _conversation_ends(sizes: Ints, wanted: dict[int, int]) -> Ints:
    """Test on the last pairs of the conversations, and validate on those just before."""
    position = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    latest = np.argsort(-position / np.repeat(sizes, sizes), kind="stable")
    sides = np.full(len(position), TRAIN, np.int8)
    sides[latest[: wanted[TEST] + wanted[VALID]]] = VALID
    sides[latest[: wanted[TEST]]] = TEST
    return sides
