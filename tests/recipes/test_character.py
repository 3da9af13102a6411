import csv
import json
import re
from itertools import product
from random import Random

import pytest

from benchmarks.facts_questions import questions
from recipes.character import chat
from recipes.character.corpus import MAKERS, generate, write_corpus
from recipes.character.phrases import Phrases, load
from recipes.character.profiles import draw_fact, draw_facts, in_person, items, kinds
from recipes.character.records import Persona, learned_replies, record
from recipes.character.screening import StockLines
from recipes.character.spc import invents, spc_records
from recipes.character.unfamiliar import USUAL, families, unfamiliar_records, usual_kinds

SPLITS = ("valid", "test")
SPC_CHAT = """User 1: Hi, I'm [user 1's name].
User 2: Hello [user 1's name], how is the garden?
User 1: Do you grow any roses?
User 2: Yes, I grow roses along the fence.
User 1: Where do you live?
User 2: I live in Denver with my roses."""


def normalise(text):
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower().replace("'", "")))


def expansions(patterns, x):
    for pattern in patterns.replace("{x}", x).split("|"):
        parts = [part.split("/") for part in re.split(r"[\[\]]", pattern)]
        for text in map("".join, product(*parts)):
            yield from {normalise(text.replace("a~", article)) for article in ("a", "an")}


def all_kinds():
    return [
        *kinds().values(),
        *usual_kinds(),
        *(kind for world in ("modern", "game") for own in families(world) for kind in own),
    ]


def messages(records, role):
    return [
        message["content"] for entry in records for message in entry["messages"] if message["role"] == role
    ]


@pytest.fixture(scope="module")
def generated():
    return [
        entry
        for maker in (*MAKERS.values(), unfamiliar_records)
        for entry in generate(maker, Phrases(Random(0)), 3000)
    ]


@pytest.fixture
def spc(tmp_path):
    file = tmp_path / "spc.csv"
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([["one", "two", "chat"], ["I like dogs.", "I grow roses.", SPC_CHAT]])
    return file


def test_generated_text_has_no_notation_left(generated):
    texts = [text for role in ("system", "user", "assistant") for text in messages(generated, role)]
    texts += [text for entry in generated for field in entry["profile"].items() for text in field]
    assert [text for text in texts if not text or re.search(r"[][{}|~]", text)] == []


def test_generated_replies_are_short_whole_sentences(generated):
    for reply in learned_replies(generated):
        assert not reply[0].islower()
        assert reply[-1] in ".?!"
        assert len(reply.split()) <= 25


def test_every_answer_gives_its_value():
    assert [kind.name for kind in all_kinds() if not all("{v}" in s for s in kind.say.split("|"))] == []


def test_generated_replies_invent_no_number(generated):
    for entry in generated:
        given = " ".join(
            [*entry["profile"].values(), *messages([entry], "system"), *messages([entry], "user")]
        )
        assert set(re.findall(r"\d+", " ".join(learned_replies([entry])))) <= set(re.findall(r"\d+", given))


def test_only_a_machine_calls_itself_one(generated):
    for entry in generated:
        if re.search(r"\bAI\b", " ".join(learned_replies([entry]))):
            assert "AI" in " ".join([*entry["profile"].values(), *messages([entry], "system")])


def test_a_lacking_fact_is_not_in_the_profile_under_another_key():
    phrases = Phrases(Random(0))
    for _ in range(300):
        facts = draw_facts(phrases, 6)
        lacking = draw_fact(phrases, facts, lacking=True)
        assert lacking.kind.lack
        assert not any(lacking.kind.overlaps(fact.kind) or lacking.key == fact.key for fact in facts)


@pytest.mark.parametrize(
    ("statement", "pronoun", "expected"),
    [
        ("I am afraid of {v}.", "you", "you are afraid of {v}."),
        ("I study {v}.", "she", "she studies {v}."),
        ("I visited {v}.", "he", "he visited {v}."),
        ("My friends call me {v}.", "he", "his friends call him {v}."),
    ],
)
def test_statements_change_person(statement, pronoun, expected):
    assert in_person(statement, pronoun) == expected


def test_earlier_turns_are_not_learned():
    entry = record(Persona({}), [("post", "reply")], ["first", "second"])
    assert [message["role"] for message in entry["messages"]] == ["user", "assistant"] * 2
    assert learned_replies([entry]) == ["reply"]


def test_a_stock_line_is_cut_once_worn():
    stock = StockLines(1)
    assert stock.thin("What do you do for a living?")
    assert not stock.thin("what do you do for a living")
    assert stock.thin("I bake bread every day. What do you do for a living?") == "I bake bread every day."


@pytest.mark.parametrize(
    ("reply", "invented"),
    [
        ("I'm a nurse.", False),
        ("I'm a teacher.", True),
        ("I love Paris.", True),
        ("I have 3 of those.", True),
    ],
)
def test_a_claim_needs_the_persona_behind_it(reply, invented):
    assert invents(reply, "Tell me more.", "I work as a nurse.") == invented


def test_spc_loses_placeholders_and_inventions(spc):
    records = [entry for seed in range(5) for entry in spc_records(spc, Phrases(Random(seed)), 10)]
    assert set(learned_replies(records)) == {"Yes, I grow roses along the fence."}
    assert set(messages(records, "system")) == {"I grow roses."}
    assert "name]" not in json.dumps(records)


@pytest.mark.parametrize(
    ("raw", "tidied"),
    [
        ("haha yeah i dont think its bad :)", "Yeah, I don't think it's bad."),
        ("thats cool!! what do you play", "That's cool! What do you play?"),
        ("lol", ""),
    ],
)
def test_chat_is_tidied(raw, tidied):
    assert chat.tidy(raw) == tidied


def test_chat_about_the_speakers_own_life_is_not_learned():
    assert chat.is_usable("do you like hiking?", "Yes, I love hiking in the fall.")
    assert not chat.is_usable("do you like hiking?", "Yes, I hike with my roommate.")


def test_the_corpus_is_seeded_and_holds_out_whole_conversations(spc, tmp_path):
    colours, things = ["red", "blue", "green", "pink", "brown"], ["boats", "hats", "kites", "cups", "doors"]
    dataset = {
        str(number): {
            "messages": [
                [{"sender": f"asker{number}", "text": f"do you like {size} {colour} {thing}?"}],
                [{"sender": f"replier{number}", "text": f"yes i love {size} {colour} {thing}"}],
            ]
        }
        for number, (size, colour, thing) in enumerate(product(["big", "small", "old"], colours, things))
    }
    for folder in "ab":
        counts = write_corpus(spc, dataset, [], tmp_path / folder, scale=0.02)
    posts = {}
    for name in counts:
        first, second = ((tmp_path / folder / f"{name}.jsonl").read_text(encoding="utf-8") for folder in "ab")
        assert first == second
        posts[name] = set(messages(map(json.loads, first.splitlines()), "user"))
    parts = [posts[name] for name in ("train/chitchat", "held-out/valid", "held-out/test")]
    assert all(parts)
    assert len(set.union(*parts)) == sum(map(len, parts))


@pytest.mark.parametrize(("split", "known", "lacking"), [("valid", 100, 40), ("test", 200, 60)])
def test_benchmark_answers_are_in_the_profile_and_not_in_the_post(split, known, lacking):
    asked = questions(split)
    assert (sum(bool(q.expected) for q in asked), sum(not q.expected for q in asked)) == (known, lacking)
    for profile, post, expected in asked:
        assert 3 <= len(profile) <= 6
        patterns = [re.compile(rf"\b{re.escape(answer)}\b", re.I) for answer in expected]
        assert not expected or any(pattern.search(" ".join(profile.values())) for pattern in patterns), post
        assert not any(pattern.search(post) for pattern in patterns), post


def test_benchmark_keys_and_wordings_are_new_to_the_recipe(generated):
    keys = {normalise(key) for entry in generated for key in entry["profile"]}
    posts = set(map(normalise, messages(generated, "user")))
    keys.update(key for name in USUAL for key in expansions(load("facts_usual")[name]["keys"], ""))
    for kind in all_kinds():  # a sample misses rare combinations
        for x in items(kind.each) if kind.each else [""]:
            keys.update(expansions(kind.keys, x))
            posts.update(expansions(kind.ask, x))
    keys |= {f"{prefix} {key}" for prefix in load("talk")["frames"]["key_prefix"].split("|") for key in keys}
    asked = [question for split in SPLITS for question in questions(split)]
    assert {normalise(key) for question in asked for key in question.profile} & keys == set()
    assert {normalise(question.post) for question in asked} & posts == set()


def test_the_benchmark_splits_share_no_key_or_post():
    valid, test = ({normalise(t) for q in questions(split) for t in (q.post, *q.profile)} for split in SPLITS)
    assert valid & test == set()
