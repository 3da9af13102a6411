"""Against classifiers whose answers are known, so that each figure can be worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from model_core.personas import Choices
from tests.toy import make_network
from training.attributes.accuracy import accuracy, biased_set, confidence, under_each_value
from training.attributes.classifiers import JOINED, NO_CLASS, Classifiers, draw_groups, top_up
from training.evaluation.examples import Example


def spotter(examples):
    """Says class 1 with 90% if a group has a "!", and else class 0 with 60%."""
    marked = np.array([example.reply == "!" for example in examples])
    return lambda groups: torch.tensor([[0.6, 0.4], [0.1, 0.9]])[marked[groups].any(1).astype(int)]


SPOTTER = SimpleNamespace(
    predictor=lambda _, examples: spotter(examples),
    labels=lambda _, examples: np.array([int(example.persona.get("mood", -1)) for example in examples]),
)


def replies(mood, marked, plain):
    return [Example(["Hi"], {"mood": str(mood)}, text) for text in "!" * marked + "." * plain]


@given(st.integers(1, 70), st.integers(1, 12))
def test_groups_repeat_a_row_only_when_there_are_too_few(size, count):
    groups = draw_groups(np.arange(100, 100 + size), count, np.random.default_rng(0))
    assert groups.shape == (count, JOINED)
    assert all(len(set(group)) == min(size, JOINED) for group in groups.tolist())
    assert 100 <= groups.min() <= groups.max() < 100 + size


def test_a_batch_gets_enough_different_replies_of_a_rare_class():
    labels = np.array([[0] * 500 + [1] * 30 + [2] * 5 + [NO_CLASS] * 9, [NO_CLASS] * 544])
    rows = top_up(np.array([*range(100), 500, 540]), labels, np.random.default_rng(0))
    assert len(set(rows)) == len(rows)
    assert [np.sum(labels[0, rows] == label) for label in (0, 1, 2, NO_CLASS)] == [100, JOINED, 5, 1]


def test_a_value_that_the_test_split_lacks_is_no_class_so_one_stock_reply_scores_chance():
    spec = make_network("profile", attributes={"Mood": Choices(("0", "rare", "1"))}).spec
    judged = replies(0, 0, 30) + replies(1, 0, 30)
    classifiers = Classifiers(spec, judged)
    assert (classifiers.classes, classifiers.left_out) == ({"mood": ["0", "1"]}, ["Mood: rare"])
    assert accuracy(classifiers, "mood", judged).value == 0.5


def test_accuracy_weighs_classes_equally_and_skips_replies_without_one():
    # Class 0 is always right. A group of class 1 holds its one "!" of 80 a quarter of the time.
    examples = replies(0, 0, 400) + replies(1, 1, 79) + replies(-1, 50, 0)
    assert accuracy(SPOTTER, "mood", examples).value == pytest.approx((1 + 1 / 4) / 2)
    assert accuracy(SPOTTER, "mood", replies(0, 0, 40)) is None


def test_a_model_that_ignores_the_profile_scores_exactly_chance():
    examples = under_each_value(replies(0, 3, 97), "mood", ["0", "1"])
    assert accuracy(SPOTTER, "mood", examples, copies=2) == pytest.approx((0.5, 0.5, 0.5))


def test_confidence_is_equation_6():
    # A plain reply has the "!" among its 19 companions with chance 19 / 39: then +0.9, and else -0.6.
    scores = confidence(spotter(replies(1, 1, 39)), np.arange(40), 1)
    assert scores[0] == pytest.approx(0.9)
    assert scores[1:] == pytest.approx(19 / 39 * 0.9 - 20 / 39 * 0.6, abs=0.06)
    assert scores[1:].mean() == pytest.approx(19 / 39 * 0.9 - 20 / 39 * 0.6)


def test_the_biased_set_is_each_classs_most_telling_fifth():
    chosen = biased_set(SPOTTER, "mood", replies(0, 10, 190) + replies(1, 10, 290))
    assert [sum(each == example for each in chosen) for example in replies(0, 1, 1) + replies(1, 1, 1)] == [
        *(0, 40),
        *(10, 50),
    ]
