"""Replies are spelled a byte at a time, so that every word spans many tokens."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.decoding.numbers import numbers_in, states_other
from model_core.decoding.strategies import Beam, Sample, Strategy
from model_core.subwords import Subwords
from persona_serve import Responder
from tests.model_core.decoding.table_model import find, recites, spelled

STRATEGIES = [Strategy(1), Beam(1), Beam(3), Sample(8)]
SLIPS = [*spelled("aes .m"), Subwords.eos]


def slipping(model):
    """Like a real model, it gives a little to wrong letters, and ends soon after one."""

    def probabilities(source, said):
        own = model(source, said) or {Subwords.eos: 1}
        return Counter({token: 0.997 * share for token, share in own.items()}) + Counter(
            dict.fromkeys(SLIPS, 4e-4)
        )

    return probabilities


def hesitates(text, place, other):
    """It writes `text`, but at `place` it finds that only a little likelier than each of two other ways."""
    ways = [recites(text), recites(text[:place] + other), recites(text[:place] + "q")]

    def probabilities(source, said):
        weights = sum(
            (
                Counter({t: p * share for t, p in way(source, said).items()})
                for way, share in zip(ways, (0.4, 0.35, 0.25), strict=True)
            ),
            Counter(),
        )
        return {token: weight / weights.total() for token, weight in weights.items()}

    return probabilities


@pytest.mark.parametrize("strategy", [Beam(1), Beam(3), Sample(8)])
@pytest.mark.parametrize(
    "text",
    [
        "Ring 555 0101 at 2020.",
        "That is 1000000000 crowns.",
        "Off to Walla Walla.",
        "Night night.",
        "Ho ho ho!",
        "The mill? The mill is east.",
        'So... "perhaps"?!',
        "ここはここです",
    ],
)
def test_a_repeat_that_the_model_is_sure_of_comes_through_whole(strategy, text):
    assert find(slipping(recites(text)), strategy, max_length=40)[0].text == text


@pytest.mark.parametrize(
    ("start", "repeat"),
    [
        ("I would ", "would go"),
        ("I do, ", "I do."),
        ("tennis, golf, ", "tennis."),
        ("we like it a lot b c d ", "we like it."),
        ("ha ", "ha"),
        ("hahaha", "ha"),
        ("so!!!!!", "!"),
    ],
)
def test_a_repeat_that_it_is_not_sure_of_gives_way_to_another_word(start, repeat):
    model = hesitates(start + repeat, len(start), "zed")
    assert find(model, Strategy(1), max_length=40)[0].text == start + repeat
    for strategy in (Beam(1), Beam(3)):
        assert find(model, strategy, max_length=40)[0].text == start + "zed"


@pytest.mark.parametrize("text", ["of the a b c d of the e", "the theory", "7, 7 or 7"])
def test_an_ordinary_repeat_needs_no_certainty(text):
    place = text.rindex(text[:2].strip(", "))
    assert find(hesitates(text, place, "zed"), Beam(1), max_length=40)[0].text == text


@pytest.mark.parametrize("unit", ["no ", "I know, ", "ha", "!", "9", "9 ", "そう"])
def test_even_a_sure_model_does_not_loop_to_the_limit(unit):
    loop = spelled("a " + unit * 128)

    def model(_, said):
        return {loop[len(said)]: 0.99, Subwords.eos: 0.01}

    assert len(find(model, Strategy(1), max_length=100)[0].tokens) >= 98
    assert len(find(model, Beam(1), max_length=100)[0].tokens) < 50


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "blocked_replies",
    [["What a darn mess."], ["Darn"], ["Oh darn.", "Darn it.", "So darn odd."], ["Go away now."]],
)
def test_a_blocked_word_makes_search_take_another_reply(strategy, blocked_replies):
    def model(source, said):
        sure = recites(*blocked_replies, "Fine.")(source, said)
        return sure if said else {token: share**0.2 / 3 for token, share in sure.items()}

    assert find(slipping(model), strategy, ["darn", "go away"])[0].text == "Fine."


def test_a_model_with_few_words_still_fills_a_long_reply(speaker_bundle):
    reply = Responder(speaker_bundle).respond("How is the soup?", min_length=128, max_length=128)
    assert reply.candidates[0].finish_reason == "length"


def test_a_model_whose_every_reply_has_the_word_still_answers_without_a_misspelling():
    def model(_, said):
        if len(said) < 2:
            return dict.fromkeys(spelled("bcfghijklm"), 0.1) if not said else {spelled(" ")[0]: 1}
        return recites("darn", "ok")(None, said[2:])

    assert find(slipping(model), Beam(1), ["darn"])[0].text[1:] == " ok"


def test_a_blocked_word_is_known_by_all_the_ways_to_end_it():
    def model(source, said):
        if bytes(token - spelled("\0")[0] for token in said) == b"darn":
            return dict(zip(spelled(".,!s"), (0.3, 0.3, 0.3, 0.1), strict=True))
        return recites("darns", "ok")(source, said) or {Subwords.eos: 1}

    assert find(model, Beam(1), ["darn"])[0].text == "ok"


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "invented", ["It is 70 gold.", "It is 500 gold.", "It is 5 gold.", "Just ten coins."]
)
def test_a_reply_states_only_the_numbers_that_it_was_given(strategy, invented):
    given = numbers_in("A sword is fifty gold, and a horse 1,200.")
    assert find(slipping(recites(invented, "Ask Bo.")), strategy, numbers=given)[0].text == "Ask Bo."
    for right in ("It is 50 gold.", "1,200.", "No one plays tennis."):
        assert find(slipping(recites(right, "Ask Bo.")), strategy, numbers=given)[0].text == right


def test_numbers_are_found_in_digits_and_in_words():
    text = "One of 1,000, 3.50: twenty-five, a dozen, two hundred and six, one thousand, ５, one gold, often"
    assert numbers_in(text) == {"1000", "3.5", "25", "12", "206", "5", "1"}


@given(
    st.lists(
        st.sampled_from(["7", "12.50", "1,200", "3,000,000", "twenty", "twenty-one", "six hundred and two"])
    )
)
def test_no_start_of_a_text_with_allowed_numbers_is_refused(numbers):
    text = " or ".join(numbers) + "."
    assert not any(
        states_other(text[:end], numbers_in(text), end == len(text)) for end in range(len(text) + 1)
    )
    assert states_other(text, (), True) == bool(numbers)
