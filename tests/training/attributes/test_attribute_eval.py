"""`persona attributes` on real runs."""

import json
import shutil

import pytest

from model_core.errors import PersonaError
from tests.training.commands import persona, train, write_talk
from training.attributes.attribute_eval import CLASSIFIERS, AttributeEval
from training.attributes.classifiers import Classifiers
from training.runs.folder import corpus_of


@pytest.fixture(scope="module")
def profile_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributes")
    (folder / "who.csv").write_text("speaker,Mood,planet\nAda,glad,Earth\nBo,sad,Earth\nCy,other,Earth\n")
    flags = ["--speakers", folder / "who.csv", "--set=data.test_share=0.3"]
    return train(write_talk(folder / "talk.csv"), folder / "moods", *flags)


def test_a_profile_model_is_told_apart_and_a_speaker_model_is_at_chance(profile_run, trained_run):
    result = persona("attributes", profile_run, trained_run, "--json")
    real, moods, plain = map(json.loads, result.stdout.splitlines())
    assert {key: sorted(values) for key, values in real["classes"].items()} == {"mood": ["glad", "sad"]}
    assert [row["unbiased"]["mood"] for row in (real, moods, plain)] == [1, 1, 0.5]
    assert (moods["model"], moods["biased"]["mood"]) == ("moods", 1)
    assert "plain: another test split" in result.stderr
    assert "100.0% [100.0%, 100.0%]" in persona("attributes", profile_run).stdout


def test_classifiers_learn_once_and_from_the_training_split_alone(profile_run, tmp_path, monkeypatch):
    run = shutil.copytree(profile_run.parent, tmp_path / "copy") / profile_run.name
    (file := corpus_of(run).folder / CLASSIFIERS).unlink(missing_ok=True)
    taught = []
    monkeypatch.setattr(Classifiers, "learn", lambda _, examples: taught.append(examples))
    AttributeEval(run, 20), AttributeEval(run, 20)
    pairs, decode = corpus_of(run).split("train"), corpus_of(run).tokenizer.decode
    assert [[each.reply for each in examples] for examples in taught] == [
        [decode(pairs.example(row, 0)[2]) for row in range(len(pairs))]
    ]
    file.write_bytes(b"torn")
    with pytest.raises(PersonaError, match="damaged"):
        AttributeEval(run, 20)


def test_the_first_model_must_be_a_profile_run(trained_run, profile_bundle):
    for model, cause in [
        (trained_run, "must be a recurrent profile model"),
        (profile_bundle, "not a bundle"),
    ]:
        with pytest.raises(PersonaError, match=cause):
            persona("attributes", model)
