"""`persona train` from a table to a finished run."""

import itertools
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.network.network import Network
from model_core.network.weights import load_network
from model_core.subwords import Subwords
from tests.toy import TOPICS
from tests.training.commands import CAST, QUICK, TINY, contents, metrics, persona, train, write_talk
from training.evaluation.examples import Example
from training.evaluation.model import Model
from training.learning.distributed import Distributed
from training.learning.validation import Validation
from training.runs import loop
from training.runs.folder import corpus_of


def answer(run, post, speaker):
    return Model(run, "cpu").answer([Example([post], {"speaker": speaker}, "")])[0].reply


def test_two_hundred_pairs_teach_both_the_post_and_the_speaker(trained_run):
    assert metrics(trained_run)[-1]["step"] > 200
    for speaker, opening in CAST.items():
        for post, topic in TOPICS.items():
            assert answer(trained_run, post, speaker).startswith(f"{opening} {topic}")


def test_a_run_has_tensorboard_logs_and_curves(trained_run):
    logged = EventAccumulator(str(trained_run)).Reload().Scalars("valid_loss")
    assert [event.step for event in logged] == [record["step"] for record in metrics(trained_run)]
    assert [event.value for event in logged] == pytest.approx([r["valid_loss"] for r in metrics(trained_run)])
    assert imread(trained_run / "curves.png").std() > 0


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_overfitting_stops_early_and_the_best_weights_are_kept(tmp_path, precision):
    data = write_talk(tmp_path / "few.csv", conversations=24)
    flags = ["--epochs=500", "--set=training.learning_rate=0.03", "--set=training.warmup_steps=1"]
    run = train(
        data, tmp_path / "run", *flags, "--set=training.patience=3", f"--set=training.precision={precision}"
    )
    losses = [record["valid_loss"] for record in metrics(run)]
    assert losses.index(min(losses)) == len(losses) - 4 < 100
    dist = Distributed(torch.device("cpu"), bf16=precision == "bf16")  # a run validates as it trains
    validation = Validation(load_network(run), corpus_of(run).split("valid"), 99, dist)
    assert validation.measure()["valid_loss"] == pytest.approx(min(losses))


def test_a_handful_of_validation_pairs_neither_stops_a_training_nor_chooses_its_weights(
    tmp_path, monkeypatch
):
    losses = itertools.count()  # each worse than the one before
    monkeypatch.setattr(Validation, "measure", lambda _: {"valid_loss": next(losses)})
    data = write_talk(tmp_path / "few.csv", conversations=150)
    result = persona("train", data, "--out", tmp_path / "run", *TINY, "--set=training.least_steps=20")
    last = metrics(tmp_path / "run")[-1]
    assert last["epoch"] == 10
    assert "validation pairs are too few" in result.stderr
    assert f"holds the weights of step {last['step']}:" in result.stderr


def test_max_minutes_ends_annealed_and_validated(talk, tmp_path, monkeypatch):
    clock = iter(range(0, 10**6, 3))
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    run = train(talk, tmp_path / "run", "--cvae", "--max-minutes=1")
    (record,) = metrics(run)
    assert (record["step"], record["seconds"], record["kl_weight"]) == (20, 60, 1)
    assert record["learning_rate"] == pytest.approx(2.4e-4)
    assert record["valid_loss"] > record["valid_reconstruction"]  # it includes the KL
    assert load_network(run).latent is not None


def test_the_token_budget_ends_a_training(talk, tmp_path):
    run = train(talk, tmp_path / "run", "--set=training.max_tokens=300", "--set=training.precision=bf16")
    assert 300 <= metrics(run)[-1]["tokens"] < 350


@pytest.mark.parametrize("kind", ["profile", "seq2seq"])
def test_the_data_or_the_flag_decides_the_model(talk, tmp_path, kind):
    (tmp_path / "speakers.csv").write_text("speaker,mood\nAda,glad\nBo,sad\nCy,glad\n")
    flag = f"--speakers={tmp_path / 'speakers.csv'}" if kind == "profile" else "--model=seq2seq"
    run = train(talk, tmp_path / "run", flag, "--cvae", *QUICK)
    assert ModelSpec.load(run).personas.kind == kind
    figures = json.loads(persona("evaluate", run, "--json", "--samples=2").stdout)
    assert (figures["wrong_persona"] is None) == (kind == "seq2seq")


def test_a_tiny_corpus_from_scratch_is_pointed_to_init(talk, trained_run, tmp_path):
    command = ["train", talk, *TINY, "--epochs=1", "--set=training.least_steps=1", "--out"]
    assert "--init demo-character" in persona(*command, tmp_path / "new").stderr
    assert "--init demo-character" not in persona(*command, tmp_path / "tuned", "--init", trained_run).stderr


def test_training_prints_what_is_suspicious_even_if_the_corpus_is_reused(tmp_path):
    talk = write_talk(tmp_path / "talk.csv", {"Ada": "[nods]"}, conversations=20)
    for run in ("first", "second"):
        result = persona("train", talk, "--out", tmp_path / run, *TINY, "--epochs=1")
        assert f"warning: {talk}: text in brackets is learned as speech" in result.stderr


def test_a_finished_run_is_left_as_it_is(talk, trained_run):
    before = contents(trained_run)
    result = persona("train", talk, "--out", trained_run, *TINY, "--set=training.learning_rate=0.01")
    assert "already finished" in result.output
    assert contents(trained_run) == before


@pytest.mark.parametrize(
    ("seed", "flag", "cause"),
    [
        (0, "--set=training.seed=1", r"training\.seed = 0, not 1"),
        (0, "--cvae", r"network\.cvae = False, not True"),
        (0, "--model=speaker", "another --model"),
        (1, "--set=training.seed=0", "other data"),
    ],
)
def test_other_settings_or_data_never_overwrite_a_run(trained_run, tmp_path, seed, flag, cause):
    before, data = contents(trained_run), write_talk(tmp_path / "talk.csv", seed=seed)
    with pytest.raises(PersonaError, match=cause):
        train(data, trained_run, "--set=training.learning_rate=0.01", flag)
    assert contents(trained_run) == before


@pytest.mark.parametrize("name", ["notes.txt", "config.json"])
def test_a_folder_of_other_things_is_refused(talk, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    with pytest.raises(PersonaError, match=r"is not .*a run"):
        train(talk, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


def test_two_trainings_never_share_a_folder(talk, tmp_path):
    (tmp_path / "run").mkdir()
    with FileLock(tmp_path / "run" / ".lock"), pytest.raises(PersonaError, match="Another process"):
        train(talk, tmp_path / "run")


def test_a_damaged_checkpoint_is_reported_and_not_trained_over(talk, trained_run, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    (run / "resume.safetensors").write_bytes(b"torn")
    with pytest.raises(PersonaError, match=r"resume\.safetensors is damaged"):
        train(talk, run, "--set=training.learning_rate=0.01")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_cuda_without_it_fails_before_anything_is_written(talk, tmp_path):
    with pytest.raises(PersonaError, match="torch sees 0"):
        train(talk, tmp_path / "run", "--set=training.device=cuda")
    assert not list(tmp_path.iterdir())


def test_init_learns_a_new_speaker_and_keeps_ids_and_tokenizer(trained_run, tmp_path):
    data = write_talk(tmp_path / "new.csv", {"Dee": "Listen:"}, conversations=40)
    flags = ["--epochs=2", "--set=training.learning_rate=0.003"]
    tuned = train(data, tmp_path / "tuned", "--init", trained_run, *flags)
    old, new = ModelSpec.load(trained_run), ModelSpec.load(tuned)
    assert new.personas.speakers.labels == (*old.personas.speakers.labels, "Dee")
    assert new.tokenizer.model == old.tokenizer.model
    assert answer(tuned, "How is the soup?", "Dee").startswith("Listen: the soup")
    assert answer(tuned, "How is the soup?", "Ada").startswith("Ahoy! the soup")


def test_init_from_a_bundle_starts_new_values_as_not_given(profile_bundle, talk, tmp_path):
    (tmp_path / "speakers.csv").write_text("speaker,mood\nAda,glad\nBo,cross\nCy,glad\n")
    flags = ["--speakers", tmp_path / "speakers.csv", "--set=training.learning_rate=1e-12", *QUICK]
    old = load_network(profile_bundle).state_dict()
    new = load_network(train(talk, tmp_path / "run", "--init", profile_bundle, *flags)).state_dict()
    moods = old["persona.tables.0.weight"]
    torch.testing.assert_close(new, old | {"persona.tables.0.weight": torch.cat([moods, moods[:1]])})


def test_init_from_seq2seq_adds_a_persona_and_a_latent(talk, tmp_path):
    trunk = train(talk, tmp_path / "trunk", "--model=seq2seq", *QUICK)
    run = train(talk, tmp_path / "run", "--init", trunk, "--model=speaker", "--cvae")
    assert load_network(run).latent is not None
    for speaker, opening in CAST.items():
        assert answer(run, "How is the soup?", speaker).startswith(opening)


@pytest.mark.parametrize(("share", "expected"), [(0, {True}), (0.5, {True, False}), (1, {False})])
def test_history_dropout_trains_some_batches_on_posts_alone(tmp_path, monkeypatch, share, expected):
    lines = (f"{number // 30},turn {number}" for number in range(300))
    (tmp_path / "talk.csv").write_text("\n".join(["conversation,text", *lines]))
    with_history, collate = set(), Network.collate

    def watched(network, batch):
        if network.training:
            with_history.add(any(Subwords.sep in source for source in batch.sources))
        return collate(network, batch)

    monkeypatch.setattr(Network, "collate", watched)
    train(tmp_path / "talk.csv", tmp_path / "run", *QUICK, f"--set=training.history_dropout={share}")
    assert with_history == expected


def test_init_refuses_another_kind_of_model(talk, trained_run, tmp_path):
    with pytest.raises(PersonaError, match="Drop --model"):
        train(talk, tmp_path / "run", "--init", trained_run, "--model=profile")


def test_the_loop_needs_no_web_or_table_packages():
    code = "import sys, training.runs.run; print({'pydantic', 'polars', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
