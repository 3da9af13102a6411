"""Tokenise a corpus once, into a folder that later runs on the same data reuse."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock

from model_core.checkpoint import ModelSpec
from model_core.personas import Kind
from model_core.storage import staged_folder
from model_core.subwords import Subwords
from model_core.tokenizer import Tokenizer
from training.corpus.characters import characters_of
from training.corpus.corpus import PROFILES, SUMMARY, Corpus, Ints
from training.corpus.pairing import Pairing, read_pairs
from training.corpus.split import split_pairs
from training.corpus.transcript import Transcript
from training.readers.files import data_files, source_digest
from training.readers.source import File, suffix_of
from training.settings.data import DataSettings

VERSION = 4
"""Raise it whenever the same files and settings would give other arrays."""
SAMPLE_TURNS = 300_000
SAMPLE_CHARACTERS = 30_000_000
SAMPLE_TURN_LENGTH = 2000


def prepare(
    paths: Sequence[Path],
    speakers: Path | None,
    settings: DataSettings,
    kind: Kind | None,
    store: Path,
    base: ModelSpec | None = None,
) -> Corpus:
    """With `base`, the corpus keeps that model's tokenizer and ids, and appends new speakers and values."""
    fingerprint = _fingerprint(data_files(paths, speakers), speakers, settings, kind, base)
    folder = store / fingerprint
    if folder.is_dir():
        return Corpus(folder)
    store.mkdir(parents=True, exist_ok=True)
    known = base.personas if base and not base.plain else None
    backbone = base is not None and base.base is not None
    with FileLock(store / f".{fingerprint}.lock"):
        if not folder.is_dir():  # else another process prepared it while this one waited
            with (
                read_pairs(paths, speakers, settings, None if backbone else kind, known, store) as pairing,
                _staged(folder) as stage,
            ):
                personas, rows = pairing.personas, pairing.persona
                if backbone:
                    personas, rows, profiles = characters_of(pairing, kind)
                    (stage / PROFILES).write_text(json.dumps(profiles))
                _write_arrays(stage, pairing, rows, settings, base.tokenizer if base else None)
                summary = {
                    "fingerprint": fingerprint,
                    "personas": asdict(personas),
                    "dropped": pairing.dropped.counts,
                    "held_back": asdict(pairing.held_back),
                    "warnings": pairing.warnings,
                }
                (stage / SUMMARY).write_text(json.dumps(summary))
    return Corpus(folder)


def _fingerprint(
    paths: Sequence[File],
    speakers: Path | None,
    settings: DataSettings,
    kind: Kind | None,
    base: ModelSpec | None,
) -> str:
    model = base and [asdict(base.personas), hashlib.sha256(base.tokenizer.model).hexdigest()]
    files = (
        [(suffix_of(path), source_digest(path)) for path in paths],
        speakers and source_digest(speakers),
    )
    described = json.dumps([VERSION, files, asdict(settings), kind, model])
    return hashlib.sha256(described.encode()).hexdigest()[:20]


def _write_arrays(
    folder: Path, pairing: Pairing, rows: Ints, settings: DataSettings, tokenizer: Tokenizer | None
) -> None:
    splits = split_pairs(pairing.keys, pairing.persona, settings)
    for name, pairs in splits.items():
        np.save(folder / f"{name}-replies", pairing.replies[pairs].astype(np.int32))
        np.save(folder / f"{name}-persona", rows[pairs])
    np.save(folder / "parents", pairing.parents)
    if tokenizer is None:
        tokenizer = _learn_tokenizer(pairing, splits["train"], settings)
    (folder / tokenizer.file).write_bytes(tokenizer.model)
    _write_tokens(folder, pairing.transcript, tokenizer)


def _learn_tokenizer(pairing: Pairing, train: Ints, settings: DataSettings) -> Subwords:
    words = settings.tokens == "words"  # from every split, or a held-out word would be spelled in bytes
    sample = _sample(pairing, pairing.replies if words else pairing.replies[train], settings.seed)
    tokenizer = (Subwords.learn_words if words else Subwords.learn)(sample, settings.vocabulary_size)
    return tokenizer if settings.memorise else tokenizer.without_rare_pieces(sample, words)


def _sample(pairing: Pairing, replies: Ints, seed: int) -> list[str]:
    """Random turns of some pairs, each at most once."""
    generator = np.random.default_rng(seed)
    replies = generator.choice(replies, min(len(replies), SAMPLE_TURNS), replace=False)
    turns = np.stack([pairing.parents[replies], replies], axis=1).ravel()
    turns = turns[np.sort(np.unique(turns, return_index=True)[1])][:SAMPLE_TURNS]
    turns = turns[np.cumsum(pairing.transcript.length[turns]) <= SAMPLE_CHARACTERS]
    return [text[:SAMPLE_TURN_LENGTH] for text in pairing.transcript.texts(turns)]


def _write_tokens(folder: Path, transcript: Transcript, tokenizer: Tokenizer) -> None:
    dtype = np.min_scalar_type(len(tokenizer))
    offsets, done = np.zeros(len(transcript) + 1, np.int64), 1
    header = {"descr": dtype.str, "fortran_order": False}
    with (folder / "tokens.npy").open("wb") as file:
        # NumPy pads a header so that it can be rewritten in place once the length is known.
        np.lib.format.write_array_header_1_0(file, header | {"shape": (0,)})
        for texts in transcript.chunks():
            turns = tokenizer.encode_many(texts)
            file.write(np.fromiter(chain.from_iterable(turns), dtype).tobytes())
            offsets[done : done + len(turns)] = list(map(len, turns))
            done += len(turns)
        np.cumsum(offsets, out=offsets)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (int(offsets[-1]),)})
    np.save(folder / "offsets", offsets)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A staged folder that first clears away the stages, perhaps gigabytes, of killed attempts."""
    for stale in folder.parent.glob(f".{folder.name}.*/"):
        shutil.rmtree(stale)
    with staged_folder(folder) as stage:
        yield stage
        for path in stage.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
