import csv
import random
import uuid

import pytest

from recipes.chitchat.corpus import PSEUDONYMS, write_corpus
from recipes.chitchat.filters import is_about_contest, is_identifying, is_junk
from recipes.chitchat.names import MIN_SPEAKERS, ORDINARY_USES, NameScrubber
from recipes.chitchat.rows import ROW_WORDS, pack_rows, split_sentences
from recipes.chitchat.style import MIN_TURNS, excitement, formality, label_speakers, wordiness

COMMON = [
    "hi there, nice to meet you too",
    "there was too much there, too much was there, too much",
    "i think it was fine and my friend said so in Utah",
    "my name is what i'm told, but it is what it is",
    "i think Zorblat said so",  # a name by its capital
    "hi quixa",  # a name by its place
    "i think tobias said so",  # a name by the list
]


@pytest.fixture(scope="module")
def names():
    sentences = [(f"speaker {n}", text) for n in range(MIN_SPEAKERS) for text in COMMON]
    sentences += [(f"speaker {n}", "i think it will") for n in range(ORDINARY_USES)]
    sentences += [("one speaker", "it was xylo")] * 100
    return NameScrubber(sentences, ["Tobias", "Will", "Utah"])


@pytest.mark.parametrize(
    ("sentence", "scrubbed"),
    [
        ("Hi Zorblat!", "Hi!"),
        ("nice to meet you too, tobias.", "nice to meet you too."),
        ("hi will", "hi"),
        ("zorblat said so", None),
        ("quixa said so", None),
        ("Tobias said so", None),
        ("my friend Will said so", None),
        ("i'm will.", None),
        ("my name is fine", None),
        ("it was xylo", None),
        ("i think it will", "i think it will"),
        ("it was fine in Utah", "it was fine in Utah"),
        ("hi there", "hi there"),
    ],
)
def test_a_name_is_cut_or_costs_its_sentence_and_ordinary_words_stay(names, sentence, scrubbed):
    assert names.scrub(sentence) == scrubbed


@pytest.mark.parametrize(
    ("rule", "caught", "kept"),
    [
        (
            is_identifying,
            [
                "a@example.org",
                "see example.com",
                "I'm @someone",
                "555-0100",
                "(801) 555 0100",
                "12 Elm Street",
            ],
            ["It came out in 2009.", "the early 90s", "I took CS 235", "Yes.No"],
        ),
        (is_about_contest, ["more points", "the Leaderboard", "odd prompt"], ["Good point!", "a challenge"]),
        (
            is_junk,
            ["a a a a", "asdf", "f", "?", "*there", "The odd cat drew lightly."],
            ["ha ha", "Hmmm", "I see......", "k"],
        ),
    ],
)
def test_each_filter_catches_its_kind_of_text_and_no_lookalike(rule, caught, kept):
    assert [text for text in caught + kept if rule(text)] == caught


def test_sentences_are_normalised_and_not_split_at_abbreviations():
    message = "It’s  “fine”.\nAsk Dr. Who in the U.S. today!  Ok?"
    assert split_sentences(message) == ['It\'s "fine".', "Ask Dr. Who in the U.S. today!", "Ok?"]


def test_rows_keep_every_word_and_only_a_lone_sentence_is_too_long():
    generator = random.Random(0)
    for _ in range(200):
        sentences = ["word " * generator.randrange(30) + "end." for _ in range(generator.randrange(8))]
        rows = pack_rows(sentences)
        assert " ".join(rows) == " ".join(sentences)
        assert all(wordiness(row) <= ROW_WORDS or row in sentences for row in rows)


@pytest.mark.parametrize(
    ("text", "traits"),
    [("oh ok", (2, 0, 0)), ("Oh ok", (2, 0, 0.5)), ("wow! so good", (3, 1, 0)), ('"Is it?"', (2, 0, 1))],
)
def test_traits_of_a_text(text, traits):
    assert (wordiness(text), excitement(text), formality(text)) == traits


def test_levels_split_the_replies_into_thirds_and_skip_quiet_speakers():
    counts = [3 * MIN_TURNS, MIN_TURNS, MIN_TURNS, MIN_TURNS, 3 * MIN_TURNS, MIN_TURNS - 1]
    labels = label_speakers({str(n): ["word " * (n + 1)] * count for n, count in enumerate(counts)})
    levels = [speaker.get("wordiness") for speaker in labels.values()]
    assert levels == ["terse", "medium", "medium", "medium", "wordy", None]


def test_exclamation_marks_do_not_make_a_speaker_formal():
    replies = {"loud": ["Yes!"] * 19 + ["yes"], "middle": ["Yes"] * 20, "proper": ["Yes."] * 20}
    labels = label_speakers(replies)
    assert [levels["formality"] for levels in labels.values()] == ["casual", "neutral", "formal"]
    assert labels["loud"]["excitement"] == "excited"


def test_the_tables_hold_scrubbed_rows_under_pseudonyms_and_no_uuid(tmp_path):
    people = [str(uuid.UUID(int=n + 1)) for n in range(20)]
    dataset = {
        str(uuid.UUID(int=100 + n)): {
            "messages": [
                [{"sender": person, "text": text} for text in ("Hi Tobias! How are you?", "Call 555-0100.")],
                [{"sender": people[0], "text": "Fine, thanks. We need points."}],
            ]
        }
        for n, person in enumerate(people[1:] * 2)
    }
    write_corpus(dataset, ["Tobias"], tmp_path)
    files = {path.stem: path.read_text() for path in tmp_path.iterdir()}
    assert not any("0000-" in text for text in files.values())
    turns, speakers = (list(csv.DictReader(files[name].splitlines())) for name in ("turns", "speakers"))
    # Only one speaker uses the words of the answer, so it could identify them.
    assert {row["text"] for row in turns} == {"Hi! How are you?"}
    assert {row["speaker"] for row in turns} == {*PSEUDONYMS, *(f"s{rank:04}" for rank in range(13, 20))}
    assert {row["speaker"] for row in speakers} == {row["speaker"] for row in turns}
