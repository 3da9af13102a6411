import json
import shutil
import subprocess
import sys

import pytest
import torch

from benchmarks.processes import free_port
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.jobs import make_job
from model_core.network.weights import load_network
from model_core.request import Request
from persona_serve import Responder
from tests.toy import TOPICS
from tests.training.commands import CAST, metrics, persona, write_talk
from training.runs import loop
from training.runs.folder import corpus_of

LEARNS = ["--epochs=12", "--set=training.learning_rate=0.01", "--set=training.batch_tokens=200"]
QUICK = ["--epochs=1", "--set=training.batch_tokens=200"]


def train(data, out, *flags):
    result = persona("train", data, "--out", out, *flags)
    assert result.exit_code == 0, result.output
    return out


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    (folder / "people.csv").write_text("speaker,job,description\nAda,pilot,She hums.\nBo,cook,\nCy,,\n")
    return write_talk(folder / "talk.csv"), folder / "people.csv"


@pytest.fixture(scope="module")
def run(files, base_folder):
    """Its base model's folder is gone once it has been trained."""
    talk, people = files
    base = shutil.copytree(base_folder, talk.with_name("base"))
    run = train(talk, talk.with_name("run"), "--backbone", base, "--speakers", people, *LEARNS)
    shutil.rmtree(base)
    return run


def test_a_backbone_learns_each_voice_and_is_served_and_evaluated(run, tmp_path):
    assert persona("export", run, "--out", tmp_path / "bundle").exit_code == 0
    responder = Responder(tmp_path / "bundle")
    for speaker, opening in CAST.items():
        for post, topic in TOPICS.items():
            assert responder.respond(post, speaker=speaker).response.startswith(f"{opening} {topic}")
    exact, served = map(
        json.loads, persona("evaluate", run, tmp_path / "bundle", "--json").stdout.splitlines()
    )
    assert served["perplexity"] == pytest.approx(exact["perplexity"], rel=0.02)
    assert exact["wrong_persona"] > 0.2
    assert exact["wrong_post"] > 0.2


def test_a_run_stores_the_adapter_and_each_speakers_profile(run):
    assert {name.rpartition(".")[2] for name in load_network(run).trained_weights()} == {"lora_a", "lora_b"}
    profiles = ModelSpec.load(run).personas.profiles
    assert profiles == {"Ada": {"job": "pilot", "description": "She hums."}, "Bo": {"job": "cook"}}


def test_training_and_requests_spell_a_persona_alike(run, files, tmp_path):
    spec, pairs = ModelSpec.load(run), corpus_of(run).split("train")
    batch = pairs.batch(range(20), spec)
    for index, (source, tokens, _) in enumerate(zip(*batch, strict=True)):
        (post,), (speaker, addressee, _), _ = pairs.example(index, 0)
        job = make_job(
            Request(post=spec.tokenizer.decode(post), speaker=speaker, addressee=addressee), spec, ""
        )
        assert (job.source, job.persona) == (source, tokens)


def test_init_continues_the_adapter_and_gains_speakers_and_keys(run, tmp_path):
    talk = write_talk(tmp_path / "more.csv", {"Ada": CAST["Ada"], "Di": CAST["Bo"]}, 40)
    (tmp_path / "people.csv").write_text("speaker,hat\nDi,red\n")
    tuned = train(talk, tmp_path / "tuned", "--init", run, "--speakers", tmp_path / "people.csv", *QUICK)
    old, new = ModelSpec.load(run).personas, ModelSpec.load(tuned).personas
    assert new.speakers.labels[: len(old.speakers.labels)] == old.speakers.labels
    assert new.profiles["Di"] == {"hat": "red"}
    assert new.profiles["Ada"] == old.profiles["Ada"]
    assert metrics(tuned)[-1]["train_loss"] < metrics(run)[0]["train_loss"] / 2


def test_a_stopped_training_resumes_to_the_same_weights(files, base_folder, tmp_path, monkeypatch):
    flags = ["--backbone", base_folder, *QUICK, "--set=training.checkpoint_seconds=0"]
    whole, save = train(files[0], tmp_path / "whole", *flags), loop.save_checkpoint

    def dies(run, state, tensors):
        save(run, state, tensors)
        if state.step == 3:
            raise RuntimeError("power cut")

    monkeypatch.setattr(loop, "save_checkpoint", dies)
    with pytest.raises(RuntimeError, match="power cut"):
        train(files[0], tmp_path / "broken", *flags)
    resumed = train(files[0], tmp_path / "broken", *flags)
    assert (resumed / "weights.safetensors").read_bytes() == (whole / "weights.safetensors").read_bytes()


def test_two_processes_reach_the_weights_of_one(files, base_folder, tmp_path):
    flags = ["--backbone", base_folder, *QUICK, "--set=training.precision=fp32", "--set=training.device=cpu"]
    alone = train(files[0], tmp_path / "alone", *flags)
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        f"--master-port={free_port()}",
    ]
    command = [*launch, "-m", "persona_serve", "train", files[0], "--out", tmp_path / "together", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert "2 x cpu" in done.stderr
    weights = [load_network(run).trained_weights() for run in (alone, tmp_path / "together")]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_rank_0_trains_and_exports_every_weight(files, base_folder, tmp_path):
    run = train(files[0], tmp_path / "run", "--backbone", base_folder, "--set=network.lora_rank=0", *QUICK)
    trained = load_network(run)
    assert not torch.equal(trained.head.weight, type(trained)(trained.spec).head.weight)
    assert persona("export", run, "--out", tmp_path / "bundle", "--compact").exit_code == 0


def test_a_profile_model_is_told_no_names(files, base_folder, tmp_path):
    run = train(
        files[0],
        tmp_path / "run",
        "--backbone",
        base_folder,
        "--speakers",
        files[1],
        "--model=profile",
        *QUICK,
    )
    spec = ModelSpec.load(run)
    told = {
        spec.tokenizer.decode(row) for row in corpus_of(run).split("train").batch(range(50), spec).personas
    }
    assert told == {"system\n", "system\njob: cook", "system\njob: pilot\nShe hums."}
    assert "Ada" not in (run / "model.json").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cvae"], "--cvae applies only to the recurrent"),
        (["--set=network.entry=paa"], "network.entry applies only to the recurrent"),
        (["--set=data.vocabulary_size=500"], "data.vocabulary_size applies only"),
        (["--preset=paper"], "sizes a recurrent network"),
        (["--set=network.window=4000"], "from 128 to 1920"),
        (["--init=demo-speaker"], "Drop --init or --backbone"),
    ],
)
def test_a_flag_that_cannot_apply_to_a_backbone_is_refused(files, base_folder, tmp_path, flags, message):
    with pytest.raises(PersonaError, match=message):
        train(files[0], tmp_path / "run", "--backbone", base_folder, *flags)
    assert not list(tmp_path.iterdir())


def test_a_backbones_flags_are_refused_without_one(files, run, tmp_path):
    for flags in (
        ["--set=network.lora_rank=4"],
        ["--model=character"],
        ["--init", run, "--set=network.lora_rank=4"],
    ):
        with pytest.raises(PersonaError, match=r"--backbone|lora_rank is 16"):
            train(files[0], tmp_path / "run", *flags)
