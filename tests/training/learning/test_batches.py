from itertools import islice, takewhile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.personas import Personas
from model_core.runtime.runtime import pad
from tests.toy import tokenizer
from training.corpus.corpus import Pairs
from training.learning import batches
from training.learning.batches import Batches, Position, shuffled
from training.settings.training import TrainingSettings

NETWORK = Architecture()


def conversation(turns, longest_post=None):
    lengths = np.random.default_rng(0).geometric(1 / 12, turns)
    lengths[0] = longest_post or lengths[0]
    offsets = np.concatenate([[0], lengths.cumsum()])
    persona = np.zeros((turns - 1, 0), int)
    return Pairs(np.full(offsets[-1], 300), offsets, np.arange(turns) - 1, np.arange(1, turns), persona)


def epoch(source, number=0):
    stream = source.following(Position(number))
    return [batch for batch, _ in takewhile(lambda item: item[1].epoch == number, stream)]


@given(st.integers(1, 500), st.integers(0, 500), st.integers(0, 9))
def test_the_stretches_of_a_shuffle_make_a_permutation(count, cut, seed):
    parts = [shuffled(count, 0, cut, [seed]), shuffled(count, cut, count, [seed])]
    assert sorted(np.concatenate(parts)) == list(range(count))


def test_a_stretch_of_a_billion_pairs_is_spread_over_all_of_them():
    tenths = np.bincount(shuffled(10**9, 10**9 - 5000, 10**9, [0]) // 10**8)
    assert tenths.min() > 400


def test_each_epoch_has_every_pair_once_in_new_batches(monkeypatch):
    monkeypatch.setattr(batches, "CHUNK", 700)
    source = Batches(conversation(3001), NETWORK, TrainingSettings())
    first, second = epoch(source), epoch(source, 1)
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(3000))
    assert not {frozenset(batch) for batch in first} & {frozenset(batch) for batch in second}


def test_batches_continue_from_any_position(monkeypatch):
    monkeypatch.setattr(batches, "CHUNK", 40)
    source = Batches(conversation(101), NETWORK, TrainingSettings(batch_tokens=100, least_steps=0))
    whole = [(batch.tolist(), after) for batch, after in islice(source.following(Position()), 40)]
    assert whole[-1][1].epoch >= 2
    for done in range(1, 37):
        rest = islice(source.following(whole[done - 1][1]), 3)
        assert [(batch.tolist(), after) for batch, after in rest] == whole[done : done + 3]


def test_batches_have_little_padding_and_bounded_size_despite_a_huge_line():
    pairs = conversation(16_001, longest_post=100_000)
    arrays = [
        list(map(pad, pairs.batch(batch, ModelSpec(NETWORK, Personas("seq2seq"), tokenizer()))))
        for batch in epoch(Batches(pairs, NETWORK, TrainingSettings(batch_tokens=1000)))
    ]
    for side, least in ((0, 0.85), (2, 0.97)):
        assert sum((each[side] > 0).sum() for each in arrays) > least * sum(
            each[side].size for each in arrays
        )
    assert max(target.size for _, _, target in arrays) < 1600
    assert max(source.size for source, _, _ in arrays) < 12_000


@pytest.mark.parametrize("rows", [120, 7])
def test_batches_can_count_pairs(rows):
    sizes = {
        len(batch) for batch in epoch(Batches(conversation(841), NETWORK, TrainingSettings(batch_pairs=rows)))
    }
    assert sizes == {rows}


def test_two_hundred_pairs_still_get_hundreds_of_steps():
    settings = TrainingSettings()
    assert len(epoch(Batches(conversation(201), NETWORK, settings))) * settings.epochs >= 380
