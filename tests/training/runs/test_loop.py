"""A training survives being killed, signalled, out of space, and diverging."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from model_core.errors import PersonaError
from model_core.network.weights import load_network
from tests.training.commands import TINY, metrics, persona, train
from training.learning.learner import Learner
from training.runs.folder import load_checkpoint

# Dropout, a latent variable and a sampled softmax, so that every source of chance must resume too.
FLAGS = ["--cvae", "--set=network.dropout=0.2", "--epochs=4", "--set=training.batch_tokens=100"]
FLAGS += ["--set=training.scored_tokens=50"]
EVERY_STEP = "--set=training.checkpoint_seconds=0"


@pytest.fixture(scope="module")
def unbroken(talk):
    return train(talk, talk.with_name("unbroken"), *FLAGS)


def assert_resumes_exactly(talk, run, unbroken):
    stopped_at = load_checkpoint(run)[0].step
    assert 0 < stopped_at < metrics(unbroken)[-1]["step"]
    assert f"Resuming at step {stopped_at}" in persona("train", talk, "--out", run, *TINY, *FLAGS).output
    assert (run / "weights.safetensors").read_bytes() == (unbroken / "weights.safetensors").read_bytes()
    assert [r | {"seconds": 0} for r in metrics(run)] == [r | {"seconds": 0} for r in metrics(unbroken)]


def before_step(monkeypatch, number, action):
    """Call `action(learner)` once, when training reaches that step."""
    step = Learner.step

    def hooked(self, indices, at, *rest):
        if at == number:
            monkeypatch.setattr(Learner, "step", step)
            action(self)
        return step(self, indices, at, *rest)

    monkeypatch.setattr(Learner, "step", hooked)


def test_after_sigkill_the_same_command_ends_with_the_same_weights(talk, tmp_path, unbroken):
    run = tmp_path / "run"
    command = [sys.executable, "-m", "persona_serve", "train", talk, "--out", run, *TINY, *FLAGS, EVERY_STEP]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (run / "weights.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    load_network(run)
    assert_resumes_exactly(talk, run, unbroken)


@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 0), (signal.SIGTERM, 33)])
def test_a_signal_saves_the_step_that_it_interrupts(talk, tmp_path, unbroken, monkeypatch, number, step):
    handler = signal.getsignal(number)
    before_step(monkeypatch, step, lambda _: signal.raise_signal(number))
    result = persona("train", talk, "--out", tmp_path / "run", *TINY, *FLAGS)
    assert (result.exit_code, signal.getsignal(number)) == (128 + number, handler)
    state = load_checkpoint(tmp_path / "run")[0]
    assert state.step == step + 1
    assert_resumes_exactly(talk, tmp_path / "run", unbroken)
    assert metrics(tmp_path / "run")[-1]["seconds"] > state.seconds > 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["resume.safetensors", "weights.safetensors"])
def test_a_full_disk_leaves_the_last_checkpoint(talk, tmp_path, unbroken, monkeypatch, name):
    run = tmp_path / "run"
    before_step(monkeypatch, 5, lambda _: (run / f".{name}.partial").symlink_to("/dev/full"))
    with pytest.raises(PersonaError, match="no room"):
        train(talk, run, *FLAGS, EVERY_STEP)
    assert_resumes_exactly(talk, run, unbroken)


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(talk, tmp_path, unbroken, monkeypatch):
    run = tmp_path / "run"
    before_step(monkeypatch, 25, lambda learner: learner.network.bridge.bias.data.fill_(torch.nan))
    with pytest.raises(PersonaError, match="not finite after step 25"):
        train(talk, run, *FLAGS, EVERY_STEP)
    assert all(weight.isfinite().all() for weight in load_network(run).parameters())
    assert_resumes_exactly(talk, run, unbroken)
