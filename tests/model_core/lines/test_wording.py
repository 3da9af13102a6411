import pytest

from model_core.lines.wording import bare, passages, without_address


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What's this?", "WHATS THIS"),
        ("One-Ear Jack", "one ear jack…"),
        ("¿Qué tal?", "qué tal"),
        ("Ｈｉ！", "hi"),
    ],
)
def test_case_and_punctuation_do_not_tell_cues_apart(one, other):
    assert bare(one) == bare(other)


@pytest.mark.parametrize(("one", "other"), [("...", "?"), ("👍", "👎"), ("कल", "काल")])
def test_symbols_and_vowel_signs_do(one, other):
    assert bare(one) != bare(other)


@pytest.mark.parametrize(
    ("post", "asked"),
    [
        ("Hey Brom, got any work?", "got any work?"),
        ("Hello! Brom, what's new?", "what's new?"),
        ("Got any work, Brom?", "Got any work?"),
        ("thanks brom", "thanks"),
        ("Hello, Brom!", "Hello!"),
        ("Hello!", "Hello!"),
        ("Brom!", "Brom!"),
        ("Who is Brom?", "Who is Brom?"),
        ("Well water is bad", "Well water is bad"),
    ],
)
def test_a_greeting_and_the_speakers_name_are_left_out_of_a_question(post, asked):
    assert without_address(post, "Brom") == asked


def test_passages_are_runs_of_whole_sentences():
    assert set(passages("No. It is 1.5 gold!")) == {"No.", "It is 1.5 gold!", "No. It is 1.5 gold!"}
