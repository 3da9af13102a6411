import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from model_core.decoding.search import Search
from model_core.decoding.strategies import Beam, Sample, Strategy, Task
from model_core.subwords import MARKERS, Subwords
from tests.model_core.decoding.table_model import POST, find, recites, searcher, spelled

A, B, C = spelled("abc")


def random_model(seed, words=(A, B, C)):
    def probabilities(source, said):
        drawn = np.random.default_rng((seed, *source, *said)).dirichlet(np.ones(len(words) + 1))
        return dict(zip((*words, Subwords.eos), drawn, strict=True))

    return probabilities


def log_p(model, tokens):
    return sum(math.log(model(POST, tuple(tokens[:place]))[token]) for place, token in enumerate(tokens))


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_that_holds_every_reply_ranks_them_as_exhaustive_search_does(seed):
    model = random_model(seed, (A, B))
    ended = [
        (*words, Subwords.eos) for length in (1, 2) for words in itertools.product((A, B), repeat=length)
    ]
    replies = sorted([*ended, *itertools.product((A, B), repeat=3)], key=lambda reply: -log_p(model, reply))
    found = find(model, Strategy(64), max_length=3)[: len(replies)]
    assert [(*h.tokens, *[Subwords.eos] * h.ended) for h in found] == replies
    assert [h.score for h in found] == pytest.approx([log_p(model, reply) for reply in replies])


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("seed", range(10))
def test_the_paper_strategy_is_the_search_that_liang_describes(seed, width):
    model, live, finished = random_model(seed), [()], []
    while live and len(finished) < width:
        grown = [
            (*said, token)
            for said in live
            for token in (A, B, C, Subwords.eos)
            if said or token != Subwords.eos
        ]
        kept = sorted(grown, key=lambda reply: -log_p(model, reply))[:width]
        live = [reply for reply in kept if reply[-1] != Subwords.eos and len(reply) < 6]
        finished += [reply for reply in kept if reply not in live]
    found = find(model, Strategy(width), max_length=6)
    assert [(*h.tokens, *[Subwords.eos] * h.ended) for h in found] == sorted(
        finished, key=lambda r: -log_p(model, r)
    )


@pytest.mark.parametrize("seed", range(5))
def test_tasks_that_come_and_go_between_steps_get_what_they_get_alone(seed):
    random, shared = np.random.default_rng(seed), searcher(random_model(seed))
    strategies = [Strategy(3), Beam(3), Beam(3), Beam(1), Sample(4)]
    tasks = [
        Task((300 + n, Subwords.eos), (), strategies[n % 5], int(random.integers(2, 12)), 2, seed=n)
        for n in range(20)
    ]
    search, found, dropped = Search(shared), {}, set()
    for pair in zip(tasks[::2], tasks[1::2], strict=True):
        search.add(pair)
        found |= dict(search.step())
        if random.random() < 0.3 and pair[0] not in found:
            dropped.add(pair[0])
            search.drop(dropped)
    while search:
        found |= dict(search.step())
    assert found == {task: shared.search([task])[0] for task in tasks if task not in dropped}


@pytest.mark.parametrize("strategy", [Strategy(3), Beam(3), Sample(8)])
class TestEveryStrategy:
    def test_keeps_to_the_length_limits(self, strategy):
        for seed in range(10):
            lengths = {len(h.tokens) for h in find(random_model(seed), strategy, max_length=5, min_length=4)}
            assert lengths
            assert lengths <= {4, 5}

    def test_never_gives_a_blank_reply(self, strategy):
        assert find(recites("", " ", " ok"), strategy)[0].text == "ok"

    def test_never_gives_a_marker_or_a_control_character(self, strategy):
        def model(_, said):
            return (
                {Subwords.eos: 1}
                if said
                else {Subwords.unk: 0.4, Subwords.sep: 0.3, spelled("\x1b")[0]: 0.2, A: 0.1}
            )

        assert find(model, strategy)[0].tokens == (A,)

    def test_never_ends_inside_a_character(self, strategy):
        assert find(recites("a好", "ab"), strategy, max_length=3)[0].text == "ab"
        assert find(recites("a好", "ab"), strategy, max_length=5)[0].text in {"a好", "ab"}

    def test_blocks_a_word_in_any_case_but_not_a_longer_one(self, strategy):
        assert find(recites("DaRn", "DaRn!", "ok"), replace(strategy, width=1), ["darn"])[0].text == "ok"
        assert find(recites("DaRns", "DaRn"), replace(strategy, width=1), ["darn"])[0].text == "DaRns"

    def test_does_not_stop_on_a_blocked_word_at_the_length_limit(self, strategy):
        found = [
            h.text
            for h in find(recites("a darning", "a boat"), strategy, ["darn"], max_length=6, min_length=6)
        ]
        assert found[0] == "a boat"
        assert "a darn" not in found


def test_search_looks_further_when_all_the_likeliest_tokens_are_banned():
    banned = dict.fromkeys(
        range(MARKERS + 0x80, MARKERS + 0xC0), 0.015
    )  # no character starts with these bytes
    assert (
        find(lambda _, said: {Subwords.eos: 1} if said else banned | {A: 0.001}, Strategy(1))[0].text == "a"
    )


def test_the_default_follows_its_best_beam_past_a_pool_of_poor_replies():
    assert (
        find(recites("abcdefghij", *("abcdef"[:end] for end in range(1, 7))), Beam(3))[0].text == "abcdefghij"
    )


def test_the_default_takes_no_token_that_the_model_all_but_rules_out():
    def model(source, said):
        return {Subwords.eos: 1} if said else {A: 0.98, B: 0.02} if source == POST else {A: 1 - 1e-9, B: 1e-9}

    assert find(model, Beam(3))[0].text == "a"


def test_the_default_prefers_the_reply_that_the_post_made_likelier():
    def model(source, said):
        return {Subwords.eos: 1} if said else {A: 0.6, B: 0.4} if source == POST else {A: 0.99, B: 0.01}

    assert find(model, Strategy(3))[0].text == "a"
    assert find(model, Beam(3))[0].text == "b"
    assert searcher(model, prior_share=0.0).search([Task(POST, (), Beam(3), 5)])[0][0].text == "a"


@pytest.mark.parametrize(
    ("temperature", "top_p", "shares"),
    [(1, 1, [0.6, 0.3, 0.1]), (0.5, 1, [36 / 46, 9 / 46, 1 / 46]), (1, 0.8, [2 / 3, 1 / 3, 0])],
)
def test_draws_follow_the_temperature_and_the_nucleus(temperature, top_p, shares):
    shared = searcher(lambda *_: {A: 0.6, B: 0.3, C: 0.1})
    tasks = [
        Task(POST, (), Sample(1), 1, seed=seed, temperature=temperature, top_p=top_p) for seed in range(1000)
    ]
    drawn = Counter(found[0].text for found in shared.search(tasks))
    assert [drawn[text] / 1000 for text in "abc"] == pytest.approx(shares, abs=0.04)


def test_search_goes_on_while_an_unfinished_reply_would_rank_first():
    def model(_, said):
        """Three one-letter replies at 0.3 each, and a long one at 0.1."""
        if not said:
            return {A: 0.4, B: 0.3, C: 0.3}
        return (
            {Subwords.eos: 0.75, B: 0.25} if said == (A,) else {C: 1} if said == (A, B) else {Subwords.eos: 1}
        )

    assert find(model, Beam(3, prior_steps=0, length_bonus=2))[0].text == "abc"
    assert find(model, Beam(3, prior_steps=0, length_bonus=0))[0].text != "abc"
