"""What release 0.1.0 wrote opens, scores, answers and resumes as it did."""

import json
import shutil
from pathlib import Path

import pytest

from model_core.errors import PersonaError
from persona_serve import Responder
from tests.training.commands import contents, metrics, persona
from training.runs.folder import CORPORA

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(HERE, tmp_path / "copy")


def replies(bundle):
    return [reply.response for reply in Responder(bundle).respond_many(EXPECTED["requests"])]


def repeat(folder, run, *flags):
    return persona("train", folder / "talk.csv", "--out", folder / run, *EXPECTED["flags"], *flags)


def test_a_run_and_a_bundle_score_and_answer_as_they_did():
    scores = map(json.loads, persona("evaluate", HERE / "run", HERE / "bundle", "--json").stdout.splitlines())
    # int8 products round differently from one CPU to another.
    for now, then, tolerance in zip(scores, EXPECTED["scores"], (1e-4, 1e-2), strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then, rel=tolerance)
    assert replies(HERE / "bundle") == EXPECTED["replies"]


def test_a_new_export_hides_the_folded_and_merged_names_and_still_takes_them(tmp_path):
    assert persona("export", HERE / "run", "--out", tmp_path / "bundle").exit_code == 0
    assert replies(tmp_path / "bundle") == EXPECTED["replies"]
    assert Responder(tmp_path / "bundle").respond("How is the soup?", addressee="Dee").response
    for name in ('"dee"', '"adah"'):
        assert name in (HERE / "run" / "model.json").read_text()
        assert name not in (tmp_path / "bundle" / "model.json").read_text()


@pytest.mark.parametrize("corpus_deleted", [False, True])
def test_an_unfinished_run_ends_where_that_release_did(folder, corpus_deleted):
    if corpus_deleted:
        shutil.rmtree(folder / CORPORA)
    result, then = repeat(folder, "unfinished"), EXPECTED["last"]
    assert f"Resuming at step {then['step'] - 20}" in result.stderr
    assert "0.1.0 began this run" in result.stderr
    assert metrics(folder / "unfinished")[-1] | {"seconds": then["seconds"]} == pytest.approx(then, rel=1e-2)


def test_a_finished_run_stays_as_it_is_and_other_data_or_settings_are_refused(folder):
    before = contents(folder)
    assert "already finished" in repeat(folder, "run").stderr
    with pytest.raises(PersonaError, match=r"data\.memorise = True, not False"):
        repeat(folder, "unfinished", "--set=data.memorise=false")
    assert contents(folder) == before
    with (folder / "talk.csv").open("a") as file:
        file.write("last,Bo,Thanks.\n")
    with pytest.raises(PersonaError, match="other data"):
        repeat(folder, "unfinished")
