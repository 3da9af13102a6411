"""From a prepared corpus to a finished run."""

import errno
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import torch

from model_core.backbone.base import BaseModel
from model_core.checkpoint import WEIGHTS, ModelSpec
from model_core.digests import digest
from model_core.errors import PersonaError
from model_core.network.trainable import Trainable
from model_core.network.weights import load_network
from training.corpus.corpus import Corpus
from training.learning.batches import Batches
from training.learning.distributed import Distributed
from training.learning.init_weights import init_network
from training.learning.learner import Learner
from training.learning.schedule import TrainingState
from training.learning.validation import Validation
from training.runs.display import Display, summary
from training.runs.folder import TEST_SPLIT, Identity, claim, load_checkpoint
from training.runs.loop import Loop
from training.settings.training import Config


def train_run(
    run: Path,
    corpus: Corpus,
    config: Config,
    dist: Distributed,
    init: Path | None = None,
    base: BaseModel | None = None,
) -> TrainingState:
    """Start the run, resume it, or find it finished. With `init`, the corpus must extend that model's."""
    spec = ModelSpec(config.network, corpus.personas, corpus.tokenizer, base)
    torch.manual_seed(config.training.seed)
    network = init_network(spec, corpus.split("train"), load_network(init) if init else None)
    try:
        with ExitStack() as held:
            with dist.leader_first():
                if dist.leads:
                    held.enter_context(claim(run, _identity(corpus, config, init, base)))
                    write_run_files(run, spec, corpus)
            display = held.enter_context(Display(quiet=not dist.leads))
            return _finish(run, network, corpus, config, dist, display)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise PersonaError(
            f"There is no room to write to {run} ({error.strerror}). Its last checkpoint is intact: "
            "free some space, and the same command resumes."
        ) from error


def _identity(corpus: Corpus, config: Config, init: Path | None, base: BaseModel | None) -> Identity:
    start = None if init is None else digest(init / WEIGHTS)
    return asdict(config) | {
        "inputs": {"corpus": corpus.fingerprint, "init": start, "backbone": base and base.files}
    }


def write_run_files(run: Path, spec: ModelSpec, corpus: Corpus) -> None:
    if not (run / TEST_SPLIT).exists():
        spec.save(run)
        corpus.split("test").save(run / TEST_SPLIT)


def _finish(
    run: Path, network: Trainable, corpus: Corpus, config: Config, dist: Distributed, display: Display
) -> TrainingState:
    state, tensors = load_checkpoint(run)
    latest, minus_earliest = dist.max([state.step, -state.step])
    if latest != -minus_earliest:
        raise PersonaError(f"The processes see different checkpoints in {run}. Put it on storage they share.")
    if state.finished:
        display.say(f"{run} is already finished. To train it further, use --init with another --out.")
        return state
    train, valid = corpus.split("train"), corpus.split("valid")
    learner = Learner(network, Batches(train, config.network, config.training), dist, config.data.memorise)
    learner.restore(tensors)
    del tensors
    weights = sum(weight.numel() for weight in network.trained_weights().values())
    which = f"weights over {network.spec.base.name}" if network.spec.base else "weights"
    display.say(
        f"{f'Resuming at step {state.step}:' if state.step else 'Training'} a {corpus.personas.kind} "
        f"{'CVAE' if config.network.cvae else 'model'} of {weights:,} {which} "
        f"on {len(train):,} pairs ({dist.size} x {dist.device.type}, {'bf16' if dist.bf16 else 'fp32'})."
    )
    validation = Validation(network, valid, config.training.validation_pairs, dist)
    state.keeps_last = len(valid) < config.training.least_validation_pairs
    if state.keeps_last:
        display.say(f"{len(valid)} validation pairs are too few to choose weights by, so the last are kept.")
    loop = Loop(run, learner, validation, state, display)
    loop.train()
    assert state.best is not None
    ending = "Finished" if loop.done == 1 else "Validation stopped improving"
    display.say(f"{ending}. {run} holds the weights of step {state.best['step']}: {summary(state.best)}.")
    return state
