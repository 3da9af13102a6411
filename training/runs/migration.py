"""Lets a run that release 0.1.0 began go on as it began: with its own corpus and that release's defaults."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from model_core.checkpoint import MODEL, ModelSpec
from model_core.digests import digest
from model_core.errors import PersonaError
from model_core.personas import Kind
from model_core.subwords import Subwords
from training.corpus.corpus import Corpus, Pairs
from training.corpus.prepare import prepare
from training.readers.convokit import speakers_file
from training.readers.files import data_files
from training.readers.source import suffix_of
from training.runs.folder import CONFIG, TEST_SPLIT, corpus_of, corpus_store, read_identity
from training.settings.data import DataSettings

CORPUS_VERSION = 2


def began_earlier(run: Path) -> bool:
    return (run / CONFIG).is_file() and "memorise" not in read_identity(run)["data"]


def earlier_corpus(
    run: Path,
    paths: Sequence[Path],
    speakers: Path | None,
    settings: DataSettings,
    kind: Kind | None,
    init: Path | None,
) -> Corpus:
    """The corpus that `run` was being trained on, once the files are known to be the same."""
    identity = read_identity(run)
    fingerprint = identity["inputs"]["corpus"]
    if _fingerprint(paths, speakers, identity["data"], kind, init) != fingerprint:
        raise PersonaError(
            f"{run} already holds a run with other data or another --model. Repeat its command to resume it, "
            "or choose another --out."
        )
    if (corpus := corpus_of(run)) is None:
        spec = ModelSpec.load(run)
        corpus = prepare(paths, speakers, settings, spec.personas.kind, corpus_store(run), spec)
        if corpus.personas != spec.personas or _shown(corpus.split("test")) != _shown(
            Pairs.load(run / TEST_SPLIT)
        ):
            raise PersonaError(
                f"The corpus of {run} was deleted, and this release reads its files differently. Go on from "
                f"its best weights with --init {run} and another --out."
            )
        corpus.fingerprint = fingerprint
    return corpus


def _shown(pairs: Pairs) -> list[object]:
    return [pairs.example(index, 0) for index in range(len(pairs))]


def _fingerprint(
    paths: Sequence[Path], speakers: Path | None, settings: object, kind: Kind | None, init: Path | None
) -> str:
    """As that release computed it. It read neither zip files nor folders of parts."""
    files = [file for file in data_files(paths, speakers) if isinstance(file, Path) and file.is_file()]
    tables = [speakers, *(cast(Path | None, speakers_file(file)) for file in files)]
    digests = (
        [(suffix_of(file), digest(file)) for file in files],
        [table and digest(table) for table in tables],
    )
    model = None
    if init and (init / Subwords.file).is_file():
        model = [json.loads((init / MODEL).read_bytes())["personas"], digest(init / Subwords.file)]
    return hashlib.sha256(json.dumps([CORPUS_VERSION, digests, settings, kind, model]).encode()).hexdigest()[
        :20
    ]
