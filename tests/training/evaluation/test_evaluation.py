"""`persona evaluate` on real runs and bundles."""

import json
import math
import re
import shutil

import pytest
import torch

from export.bundle import export_bundle
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.jobs import make_job
from model_core.network.weights import load_network
from model_core.request import parse_request
from persona_serve import Responder
from tests.training.commands import QUICK, metrics, persona, train, write_talk
from training.corpus.corpus import Pairs
from training.evaluation.evaluation import evaluate_model
from training.evaluation.examples import Example, encode
from training.evaluation.model import Model


def figures(*arguments):
    return [json.loads(line) for line in persona("evaluate", *arguments, "--json").stdout.splitlines()]


@torch.no_grad()
def test_a_run_is_scored_on_its_test_split(trained_run):
    network, pairs = load_network(trained_run), Pairs.load(trained_run / "test")
    arrays = network.collate(pairs.batch(range(len(pairs)), network.spec))
    (found,) = figures(trained_run)
    assert found["pairs"] == len(pairs)
    assert found["perplexity"] == pytest.approx(
        math.exp(network(*arrays).nll.sum() / (arrays[2] > 0).sum()), 1e-5
    )
    assert found["intervals"]["perplexity"][0] < found["perplexity"] < found["intervals"]["perplexity"][1]
    assert min(found["wrong_persona"], found["wrong_post"]) > 0.2
    assert (found["kl"], found["notes"]) == (None, [])


def test_a_bundle_beside_its_run_is_scored_on_the_same_pairs(trained_run, tmp_path):
    export_bundle(trained_run, tmp_path / "bundle", compact=True)
    run, bundle = figures(trained_run, tmp_path / "bundle")
    assert (run["model"], bundle["model"], bundle["pairs"]) == ("plain", "bundle", run["pairs"])
    assert bundle["perplexity"] == pytest.approx(run["perplexity"], rel=0.02)
    with pytest.raises(PersonaError, match="no test split"):
        figures(tmp_path / "bundle")


def test_models_of_one_name_go_by_their_paths(trained_run, tmp_path):
    twin = shutil.copytree(trained_run, tmp_path / trained_run.name)
    assert [each["model"] for each in figures(trained_run, twin)] == [str(trained_run), str(twin)]


def test_a_cvae_bundle_reports_nothing_that_needs_the_recognition_network(speaker_bundle, talk):
    (found,) = figures(speaker_bundle, talk, "--max-pairs=20", "--samples=2")
    assert found["pairs"] == 20
    assert found["perplexity"] > 1
    assert [found[key] for key in ("paper_coarse", "paper_fine", "kl", "elbo", "copied")] == [None] * 5


def test_generated_replies_are_those_that_the_service_gives(speaker_bundle):
    turns = ["Did you see the boat?", "How is the soup?"]
    examples = [Example(turns, {"speaker": name, "addressee": "Cy"}, "Yes") for name in ("Ada", "Bo")]
    replies = [reply for _, reply in evaluate_model(Model(speaker_bundle, "cpu"), examples, 1).replies]
    respond = Responder(speaker_bundle, device="cpu").respond
    assert replies == [respond(turns[1], history=turns[:1], **each.persona).response for each in examples]


def test_all_of_given_data_is_scored_and_unknown_speakers_are_counted(trained_run, tmp_path):
    data = write_talk(tmp_path / "new.csv", {"Dee": "Hmm."}, conversations=7)
    (found,) = figures(trained_run, data)
    assert found["pairs"] == 7
    assert found["notes"] == ['7 pairs have a speaker or value that it lacks, scored as "not given"']


def test_a_profile_model_is_not_scored_on_data_without_its_attributes(profile_bundle, talk, tmp_path):
    with pytest.raises(PersonaError, match="--speakers"):
        figures(profile_bundle, talk)
    (tmp_path / "who.csv").write_text(
        "speaker,age,place,mood\nAda,9,north,glad\nBo,9,south,sad\nCy,9,south,sad\n"
    )
    (found,) = figures(profile_bundle, talk, "--speakers", tmp_path / "who.csv", "--max-pairs=30")
    assert found["wrong_persona"] > 0


def test_runs_compare_only_on_the_same_pairs_and_beside_their_budgets(trained_run, talk, tmp_path):
    other, page = train(talk, tmp_path / "other", "--set=data.seed=5", *QUICK), tmp_path / "report.html"
    apart = persona("evaluate", trained_run, other, "--html", page).stdout
    assert "do not compare" in apart
    assert "Difference" not in apart + page.read_text("utf-8")
    table = persona("evaluate", trained_run, other, talk, "--max-pairs=5").stdout
    steps = [f"{metrics(run)[-1]['step']:,}" for run in (trained_run, other)]
    assert re.search(rf"Training steps +{steps[0]} +{steps[1]}", table)
    assert all(text in table for text in ("Difference from plain", "different numbers of tokens"))
    assert "do not compare" not in table


def test_a_character_model_is_compared_with_a_recurrent_one_post_by_post(
    trained_run, character_bundle, tmp_path
):
    page = tmp_path / "report.html"
    plain, character = figures(trained_run, character_bundle, "--max-pairs=4", "--html", page)
    assert (plain["budget"]["tokens"], character["budget"]) == (metrics(trained_run)[-1]["tokens"], None)
    assert plain["differences"] == {}
    assert "perplexity" not in character["differences"]
    gap = character["differences"]["bits_per_character"]
    assert gap["value"] == pytest.approx(character["bits_per_character"] - plain["bits_per_character"])
    assert 0 < gap["low"] < gap["value"] < gap["high"]
    html = page.read_text("utf-8")
    assert re.search("Bits per character</figcaption>.*>plain<.*>toy-character<", html)
    header, *posts = re.findall("<tr>.*?</tr>", html.split("Unselected replies")[1], re.DOTALL)
    assert re.findall(">([^<]+)</th>", header)[-2:] == ["plain", "toy-character"]
    assert [row.count("<td") for row in posts] == [5] * 4


def test_a_persona_read_for_one_kind_of_model_reaches_the_other_as_in_a_request(
    character_bundle, profile_bundle
):
    example = Example(["Hi"], {"Mood": "sad", "speaker": "Ada"}, "Yes")
    for bundle, fields in [(profile_bundle, {}), (character_bundle, {"speaker": "Ada"})]:
        request = parse_request({"post": "Hi", "profile": {"Mood": "sad"}, **fields})
        spec = ModelSpec.load(bundle)
        assert encode(example, spec).persona == make_job(request, spec, "").persona


def test_names_and_texts_stay_text_in_the_table_and_the_page(trained_run, tmp_path):
    run, page = shutil.copytree(trained_run, tmp_path / "[red]<b>$名前$"), tmp_path / "report.html"
    data = write_talk(tmp_path / "new.csv", {"Ada": "<script>alert(1)</script>"}, conversations=4)
    table = persona("evaluate", run, data, "--html", page).stdout
    assert all(text in table for text in (run.name, "Coarse, paper formula", "training data is not at hand"))
    html = page.read_text("utf-8")
    assert all(text in html for text in ("&lt;script&gt;alert(1)", "[red]&lt;b&gt;", "<svg"))
    assert not any(text in html for text in ("<script", "<b>", "http:", "https:"))


def test_mistakes_are_named(trained_run, talk, tmp_path):
    for arguments, message in [
        ([talk], "not a run or a bundle"),
        ([trained_run, "--text-column=line"], "need DATA"),
        ([trained_run, "--html", talk], r"named \*\.html"),
        ([trained_run, tmp_path / "absent.csv"], "absent.csv"),
    ]:
        with pytest.raises(PersonaError, match=message):
            figures(*arguments)
