"""The recipes for the papers' tables, on made-up corpora with tiny networks."""

import csv
import gzip
import random
from argparse import Namespace
from collections import Counter

import pytest

from model_core.checkpoint import ModelSpec
from recipes import backbone_pab, liang, tables, zheng
from recipes.zheng_data import profiles, write_corpus
from tests.toy import SIZES
from tests.training.commands import OPTIONAL, persona
from training.attributes import accuracy
from training.runs.folder import corpus_of

TINY = [f"network.{key}={value}" for key, value in SIZES.items() if key not in OPTIONAL]
TINY += ["training.epochs=1", "training.batch_pairs=100"]


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr(tables, "persona", lambda *arguments: persona(*arguments).output)


def test_liangs_text_keeps_letters_and_four_marks():
    assert liang.normalise(" I’m at the Café, 2 a.m.—OK?!") == "i m at the cafe , a . m . ok ? !"
    assert liang.normalise("no " * 60) == " ".join(["no"] * 48)


def test_liangs_recipe_follows_the_protocol_and_resumes(tmp_path):
    words = [a + b for a in "abcdefghij" for b in "klmnopqrst"]
    lines = [f"{'0' * (n < 50)}11,{['ann', 'bob'][n // 2 % 2]},Hi {word}!" for n, word in enumerate(words)]
    for name in liang.SERIES:
        (tmp_path / name).write_text("\n".join(["episodes,speakers,dialogue", *lines]))
    options = Namespace(backbone=None, data=tmp_path, out=tmp_path / "out", set=TINY)
    text = liang.recipe(options)
    assert [text.count(f"| {name} |") for name in liang.ROWS] == [2, 3, 2, 3, 2, 2]
    corpus = corpus_of(tmp_path / "out" / "speaker")
    assert [len(corpus.split(name)) for name in ("train", "valid", "test")] == [4 * 49 - 38, 19, 19]
    assert all(len(corpus.tokenizer.encode(f"hi {word} !")) == 3 for word in words)
    assert liang.recipe(options) == text


def test_classes_are_the_largest_by_turns():
    people = {
        f"p{n}": {"gender": "FMX"[n // 4], "birth_year": str(1930 + 5 * n), "location": f"L{n}"}
        for n in range(9)
    }
    found = profiles(people, Counter({f"p{n}": 100 - n for n in range(9)}))
    assert [found[name] for name in ("p1", "p2", "p6", "p8")] == [
        ("F", "born before 1940", "L1"),
        ("F", "born 1940s", "L2"),
        ("M", "born from 1960", "L6"),
        ("other", "born from 1960", "other"),
    ]


@pytest.fixture
def chats(tmp_path):
    people = [(f"S{n}", "FM"[n % 2], ["-19", "30-39"][n // 2 % 2], "NS"[n // 10]) for n in range(20)]
    (tmp_path / "speakers.csv").write_text(
        "\n".join(map(",".join, [("speaker", *zheng.ATTRIBUTES), *people]))
    )
    choose = random.Random(0)
    with gzip.open(tmp_path / "turns.csv.gz", "wt") as file:
        file.write("conversation,speaker,text\n")
        for number in range(120):
            for name, *profile in choose.sample(people, 2) * 2:
                file.write(f"{number},{name},{' '.join(profile)} {choose.randrange(99)}\n")
    return tmp_path


def test_unseen_speakers_are_in_no_conversation_that_is_trained_on(chats):
    write_corpus(chats, chats)

    def column(name, key):
        with (chats / f"{name}.csv").open() as file:
            return {row[key].casefold() for row in csv.DictReader(file)}

    assert len(unseen := column("unseen-speakers", "speaker")) == 4
    assert not unseen & column("seen", "speaker")
    parts = [column(name, "conversation") for name in ("seen", "unseen-train", "unseen-test")]
    assert sum(map(len, parts)) == len(set().union(*parts)) == 120


def test_zhengs_recipe_gives_every_table(chats, monkeypatch):
    monkeypatch.setattr(accuracy, "HALVES", 2)
    text = zheng.recipe(Namespace(data=chats, out=chats / "out", set=TINY, rows=["seq2seq", "age-glba"]))
    assert list(ModelSpec.load(chats / "out" / "age-glba").personas.attributes) == ["age"]
    table_2 = text.split("## Table 2, `paper`")[1].split("##")[0]
    rows = {name: cells for name, *cells in (line[2:-2].split(" | ") for line in table_2.split("\n")[4:-2])}
    assert list(rows) == ["seq2seq", "age-glba", "attention-pab"]
    assert [cell.split()[0] for cell in rows["seq2seq"][2:]] == ["50.0"] * 3


def test_a_backbone_with_pab_starts_as_the_backbone_and_both_are_scored(chats, base_folder):
    options = Namespace(data=chats, out=chats / "out", backbone=str(base_folder))
    options.set = ["training.max_tokens=50", "training.learning_rate=1e-9", "training.precision=fp32"]
    text, with_pab = (line.split(" | ")[1:] for line in backbone_pab.recipe(options).splitlines()[4:6])
    assert float(text[0]) == pytest.approx(float(with_pab[0]), rel=1e-3)
    assert text[2] == with_pab[2]
