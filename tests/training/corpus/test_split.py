import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.errors import PersonaError
from training.corpus.split import split_pairs
from training.settings.data import DataSettings


def split(sizes, speakers=None, **settings):
    keys = np.repeat(np.arange(len(sizes)), sizes)
    persona = np.zeros((len(keys), 0), int) if speakers is None else np.repeat(speakers, sizes)[:, None]
    return keys, split_pairs(keys, persona, DataSettings(**settings))


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 5)), min_size=1).filter(
        lambda c: sum(n for n, _ in c) > 2
    ),
    st.sampled_from([0.01, 0.05, 0.49]),
)
def test_every_pair_is_in_one_split_and_no_split_is_empty(conversations, share):
    keys, splits = split(*zip(*conversations, strict=True), valid_share=share, test_share=share)
    assert all(map(len, splits.values()))
    assert sorted(np.concatenate(list(splits.values()))) == list(range(len(keys)))


def test_whole_conversations_are_held_out_up_to_the_cap():
    keys, splits = split([10] * 100, test_share=0.2, max_held_out=75)
    assert {name: len(pairs) for name, pairs in splits.items()} == {"train": 870, "valid": 50, "test": 80}
    assert sum(len(set(keys[pairs])) for pairs in splits.values()) == 100


def test_a_speakers_only_conversation_stays_in_training():
    keys, splits = split([5] * 20, [7, 8, *[1] * 18])
    assert {0, 1} <= set(keys[splits["train"]])


def test_a_single_conversation_is_held_out_from_its_end():
    _, splits = split([40])
    assert (splits["valid"].tolist(), splits["test"].tolist()) == ([36, 37], [38, 39])


def test_two_pairs_are_too_few():
    with pytest.raises(PersonaError, match="at least 3 pairs"):
        split([2])
