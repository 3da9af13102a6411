import socket
import subprocess
import sys

import pytest
import torch

from model_core.network.weights import load_network
from tests.training.commands import TINY, metrics, train, write_talk
from training.learning.learner import Learner


@pytest.mark.parametrize(
    ("optimiser", "precision", "tolerance"), [("adamw", "fp32", 1e-4), ("soap", "auto", 0.05)]
)
def test_two_processes_match_one_on_uneven_and_empty_shards(
    tmp_path, monkeypatch, optimiser, precision, tolerance
):
    """Weights match only with AdamW in fp32.

    bf16 rounds each process's gradient to 8 bits before the sum, and SOAP's basis magnifies any rounding.
    """
    data = write_talk(tmp_path / "talk.csv", {"Ada": "", "Bo": "well " * 9}, conversations=40)
    flags = ["--epochs=2", "--set=training.batch_tokens=15", "--set=training.device=cpu"]
    flags += [f"--set=training.optimiser={optimiser}", "--set=training.learning_rate=0.003"]
    flags += ["--set=training.scored_tokens=50", f"--set=training.precision={precision}"]
    sizes, step = set(), Learner.step
    monkeypatch.setattr(
        Learner, "step", lambda self, rows, *at: sizes.add(len(rows)) or step(self, rows, *at)
    )
    alone = train(data, tmp_path / "alone" / "run", *flags)
    assert {1, 2, 3} <= sizes
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    command = [*launch, "-m", "persona_serve", "train", data, "--out", tmp_path / "together", *TINY, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("2 x cpu") == 1
    for one, two in zip(metrics(alone), metrics(tmp_path / "together"), strict=True):
        assert one | {"seconds": 0} == pytest.approx(two | {"seconds": 0}, rel=tolerance)
    if optimiser == "adamw":
        weights = [load_network(run).state_dict() for run in (alone, tmp_path / "together")]
        torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
