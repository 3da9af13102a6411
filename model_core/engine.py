"""A loaded bundle that answers requests."""

import codecs
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from model_core import __version__
from model_core.bundle import read_manifest, verify
from model_core.checkpoint import ModelSpec
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Hypothesis, Searcher
from model_core.decoding.strategies import Task
from model_core.errors import PersonaError, RequestError, UnknownModel, valid_ones
from model_core.jobs import Job as Job
from model_core.jobs import make_job, persona_fields
from model_core.options import EngineOptions
from model_core.personas import FIELDS, Personas, fold
from model_core.request import Candidate, ExplainedToken, Reply, Request
from model_core.runtime.loading import open_runtime

log = logging.getLogger("persona")

Outcome = Reply | RequestError


class Engine:
    def __init__(self, folder: Path, options: EngineOptions | None = None) -> None:
        options = options or EngineOptions()
        self.name = Path(os.path.abspath(folder)).name  # noqa: PTH100 - a link keeps its own name
        files, self.version = read_manifest(folder), verify(folder)
        self.spec = ModelSpec.load(folder)
        block_list = BlockList.read(options.block_list, options.block_extra)
        runtime = open_runtime(folder, self.spec, options)
        if read_manifest(folder) != files:
            raise PersonaError(f"The bundle {folder} was replaced while it was loading. Load it again.")
        self.searcher, backend = Searcher(runtime, block_list), runtime.backend
        self._setup = {"device": backend.device, "runtime": backend.name, "precision": backend.precision}
        self._identity = repr((__version__, self.name, self.version, self._setup, block_list.digest))
        log.info(
            "Loaded %s (%s): %s in %s on %s",
            self.name,
            self.version,
            backend.name,
            backend.precision,
            backend.device,
        )

    def describe(self) -> dict[str, Any]:
        personas, settings = self.spec.personas, self.spec.architecture
        return {
            "name": self.name,
            "version": self.version,
            "kind": personas.kind,
            "cvae": settings.cvae,
            "speakers": [{"id": id_, "name": name} for id_, name in enumerate(personas.speakers.labels, 1)],
            "attributes": {key: list(values.labels) for key, values in personas.attributes.items()},
            "profiles": personas.profiles,
            "base": self.spec.base and self.spec.base.name,
            "history": settings.history,
            "window": settings.window,
            "explains": any(self.spec.explains),
            "lines": None,
            **self._setup,
        }

    def prepare(self, request: Request) -> Job:
        return make_job(request, self.spec, self._identity)

    def answer(self, jobs: Sequence[Job]) -> list[Outcome]:
        return list(map(self.reply, jobs, self.searcher.search(jobs)))

    def warm_up(self) -> None:
        for count in (1, 2):
            self.answer([self.prepare(Request(post="Hello")) for _ in range(count)])

    def reply(self, job: Job, ranked: Sequence[Hypothesis]) -> Outcome:
        if not ranked:
            return RequestError("No reply fits the length limits and the block list. Loosen one of them.")
        picked = ranked[min(job.pick, len(ranked)) - 1]
        return Reply(
            response=picked.text,
            candidates=[
                Candidate(text=text, score=round(score, 4), finish_reason="stop" if ended else "length")
                for text, score, _, ended in ranked[: job.n]
            ],
            model=self.name,
            version=self.version,
            seed=job.seed,
            truncated=job.truncated,
            explain=self._explain(job, picked.tokens) if job.explain else None,
        )

    def _explain(self, task: Task, tokens: Sequence[int]) -> list[ExplainedToken]:
        """A character spelled in several tokens is shown at its last."""
        has_weights, has_gate = self.spec.explains
        explanation = self.searcher.runtime.follow(self.searcher.encode([task]), [tokens])[1][0]
        decoder = codecs.getincrementaldecoder("utf-8")()
        texts = [decoder.decode(self.spec.tokenizer.piece(token)) for token in tokens]
        shown = [place for place, text in enumerate(texts) if text.strip()]
        texts[shown[0]] = texts[shown[0]].lstrip()
        texts[shown[-1]] = texts[shown[-1]].rstrip()
        return [
            ExplainedToken(
                text=text,
                attributes=dict(zip(self.spec.personas.attributes, values, strict=False))
                if has_weights
                else None,
                gate=values[-1] if has_gate else None,
            )
            for text, values in list(zip(texts, explanation.astype(float).round(4).tolist(), strict=True))[
                shown[0] : shown[-1] + 1
            ]
            if text
        ]


def check_names(engines: Sequence[Engine]) -> None:
    names = [fold(engine.name) for engine in engines]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PersonaError(f"Two bundles are named {twice[0]!r}. Rename one of the folders.")


def choose_engine(engines: Sequence[Engine], request: Request) -> Engine:
    """The model named, or else the first that knows the persona given, or else the first that takes it."""
    if request.model is not None:
        for engine in engines:
            if fold(engine.name) == fold(request.model):
                return engine
        names = [engine.name for engine in engines]
        raise UnknownModel(f"Unknown model {request.model[:64]!r}. {valid_ones(request.model, names)}")
    given = persona_fields(request)
    if able := [
        engine for engine in engines if all(name in FIELDS[engine.spec.personas.kind] for name in given)
    ]:
        return min(able, key=lambda engine: _strangeness(engine.spec.personas, request))
    taken = (f"{e.name} takes {' and '.join(FIELDS[e.spec.personas.kind]) or 'no persona'}" for e in engines)
    raise RequestError(f"No loaded model takes {' with '.join(given)}: {'; '.join(taken)}.")


def _strangeness(personas: Personas, request: Request) -> int:
    """0 where the model knows the speaker or all the keys, 1 where it takes any keys, and else 2."""
    if request.speaker is not None or request.addressee is not None:
        named = [name for name in (request.speaker, request.addressee) if name is not None]
        return 0 if all(map(personas.has_speaker, named)) else 2
    if all(fold(key) in personas.places for key in request.profile or ()):
        return 0
    return 1 if personas.kind == "character" else 2
