"""A run's folder: whose it is, and the checkpoint that a training resumes from."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from model_core.errors import PersonaError
from model_core.storage import write_file
from training.corpus.corpus import Corpus
from training.learning.batches import Position
from training.learning.schedule import TrainingState
from training.settings.presets import FIRST_RELEASE
from training.settings.training import Config

CONFIG = "config.json"
RESUME = "resume.safetensors"
TEST_SPLIT = "test"
CORPORA = ".persona-corpora"
MAY_CHANGE = {"training.checkpoint_seconds", "training.device", "training.precision"}
INPUTS = {
    "inputs.corpus": "other data or another --model",
    "inputs.init": "another --init",
    "inputs.backbone": "another --backbone",
}

Identity = dict[str, dict[str, Any]]


def corpus_store(run: Path) -> Path:
    """Where prepared corpora are kept: beside the run, so that its siblings share them."""
    return run.resolve().parent / CORPORA


@contextmanager
def tidied_if_refused(run: Path) -> Iterator[None]:
    """A refused training leaves no corpus that it made, nor any folder."""
    store = corpus_store(run)
    made = [folder for folder in (store, *store.parents) if not folder.exists()]
    before = set(store.glob("*"))
    try:
        yield
    except PersonaError:
        with suppress(OSError):  # another training has begun to use a folder
            for entry in set(store.glob("*")) - before:
                _remove_unless_used(entry)
            for folder in filter(Path.exists, made):
                folder.rmdir()
        raise


def _remove_unless_used(entry: Path) -> None:
    """A corpus that no run names, or a lock that nobody holds."""
    if entry.suffix == ".lock":
        with suppress(Timeout), FileLock(entry, blocking=False):
            entry.unlink()
    elif not entry.name.startswith("."):
        configs = entry.parent.parent.glob(f"*/{CONFIG}")
        if not any(entry.name.encode() in config.read_bytes() for config in configs):
            shutil.rmtree(entry)


def corpus_of(folder: Path) -> Corpus | None:
    """What a run was trained on. None for a bundle, and where the corpus has been deleted."""
    if not (folder / CONFIG).is_file():
        return None
    corpus = corpus_store(folder) / read_identity(folder)["inputs"]["corpus"]
    return Corpus(corpus) if corpus.is_dir() else None


def check_is_run(run: Path) -> None:
    """Refuse a path that holds anything but a run."""
    if not run.exists() or (run / CONFIG).is_file():
        return
    if not run.is_dir() or any(not entry.name.startswith(".") for entry in run.iterdir()):
        raise PersonaError(f"{run} exists and is not a run. Choose another --out.")


@contextmanager
def claim(run: Path, identity: Identity) -> Iterator[None]:
    """Hold the folder for this training: a new one, or one that the same config and data began."""
    check_is_run(run)
    if (run / CONFIG).exists():
        _check_same(run, identity)  # before the lock, so that a refused folder is left untouched
    run.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(run / ".lock").acquire(blocking=False)
    except Timeout:
        raise PersonaError(f"Another process is training {run}. Stop it, or choose another --out.") from None
    with held:
        if not (run / CONFIG).exists():
            write_file(run / CONFIG, json.dumps(identity, indent=1).encode())
        _check_same(run, identity)
        yield


def read_identity(run: Path) -> Identity:
    try:
        stored: Identity = json.loads((run / CONFIG).read_bytes())
        return {section: dict(stored[section]) for section in ("network", "data", "training", "inputs")}
    except (ValueError, KeyError, TypeError) as error:
        raise PersonaError(f"{run / CONFIG} is not the config of a run, or is damaged.") from error


def _check_same(run: Path, identity: Identity) -> None:
    defaults, new = (_flat(json.loads(json.dumps(each))) for each in (asdict(Config()), identity))
    old = defaults | _flat(FIRST_RELEASE) | _flat(read_identity(run))  # the run may be older than a setting
    changed = [key for key in new if key not in MAY_CHANGE and old.get(key) != new[key]]
    if not changed:
        return
    key = changed[0]
    cause = INPUTS.get(key, f"{key} = {old.get(key)}, not {new[key]}")
    raise PersonaError(
        f"{run} already holds a run with {cause}. Repeat its command to resume it, or choose another --out."
    )


def _flat(identity: Identity) -> dict[str, Any]:
    return {f"{section}.{key}": value for section in identity for key, value in identity[section].items()}


def save_checkpoint(run: Path, state: TrainingState, tensors: dict[str, Tensor]) -> None:
    """The state is JSON in the file's header, so that one rename replaces it together with the tensors."""
    write_file(run / RESUME, safetensors.torch.save(tensors, {"state": json.dumps(asdict(state))}))


def load_checkpoint(run: Path) -> tuple[TrainingState, dict[str, Tensor]]:
    """A fresh state and no tensors, if the run has no checkpoint yet."""
    if not (run / RESUME).exists():
        return TrainingState(), {}
    try:
        with safetensors.safe_open(run / RESUME, "pt") as file:
            state = TrainingState(**json.loads(file.metadata()["state"]))
        state.position = Position(*state.position)
        return state, safetensors.torch.load((run / RESUME).read_bytes())
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise PersonaError(
            f"{run / RESUME} is damaged ({error}). Restore it, or go on from the best weights with "
            f"--init {run} and another --out."
        ) from error
