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
from model_core.lines.director import Director
from model_core.lines.sheet import SHEET
from model_core.options import EngineOptions
from model_core.personas import FIELDS, fold
from model_core.request import Candidate, ExplainedToken, Reply, Request
from model_core.runtime.loading import open_runtime

log = logging.getLogger("persona")

Outcome = Reply | RequestError


class Engine:
    def __init__(self, folder: Path, options: EngineOptions | None = None) -> None:
        options = options or EngineOptions()
        self.name = Path(os.path.abspath(folder)).name  # noqa: PTH100 - a link keeps its own name
        files, self.version = read_manifest(folder), verify(folder)
        model = ModelSpec.load(folder)
        block_list = BlockList.read(options.block_list, options.block_extra)
        runtime = open_runtime(folder, model, options)
        self.lines = Director(folder, model, options) if SHEET in files else None
        self.options, self.spec = options, self.lines.cast.spec if self.lines else model
        self.fields = self.lines.cast.fields if self.lines else FIELDS[model.personas.kind]
        """The persona fields that a request may give."""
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
            "lines": self.lines and self.lines.describe(),
            **self._setup,
        }

    def prepare(self, request: Request) -> Job:
        """With lines, this runs the sentence encoder. It may be called from any thread."""
        if self.lines:
            return self.lines.prepare(request, self._identity)
        return make_job(request, self.spec, self._identity)

    def answer(self, jobs: Sequence[Job]) -> list[Outcome]:
        searched = iter(self.searcher.search([job for job in jobs if not job.lines]))
        return [self.authored(job) if job.lines else self.reply(job, next(searched)) for job in jobs]

    def warm_up(self) -> None:
        for count in (1, 2):
            self.answer(
                [make_job(Request(post="Hello"), self.searcher.runtime.spec, "") for _ in range(count)]
            )
        if self.lines:
            self.lines.warm_up()

    def authored(self, job: Job) -> Reply:
        picked = job.lines[min(job.pick, len(job.lines)) - 1].line
        return Reply(
            response=picked.reply,
            candidates=[
                Candidate(text=line.reply, score=score, finish_reason="stop")
                for score, line in job.lines[: job.n]
            ],
            source="line",
            match=job.match,
            cue=picked.cue,
            model=self.name,
            version=self.version,
            seed=job.seed,
            truncated=False,
        )

    def reply(self, job: Job, ranked: Sequence[Hypothesis]) -> Outcome:
        if not ranked:
            return RequestError("No reply fits the length limits and the block list. Loosen one of them.")
        if self.lines:
            ranked = [one for one in ranked if not self.lines.is_anothers(one.text, job.speaker)]
            if not ranked:
                return RequestError("Each reply found is another speaker's line. Sample, or raise beam_size.")
        picked = ranked[min(job.pick, len(ranked)) - 1]
        return Reply(
            response=picked.text,
            candidates=[
                Candidate(text=text, score=round(score, 4), finish_reason="stop" if ended else "length")
                for text, score, _, ended in ranked[: job.n]
            ],
            match=job.match,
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


def check_engines(engines: Sequence[Engine]) -> None:
    names = [fold(engine.name) for engine in engines]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PersonaError(f"Two bundles are named {twice[0]!r}. Rename one of the folders.")
    for name in ("source", "min_match"):
        if getattr(engines[0].options, name) is not None and not any(engine.lines for engine in engines):
            raise PersonaError(
                f"{name} is set, but no bundle has authored lines. Unset it, or export with --lines."
            )


def choose_engine(engines: Sequence[Engine], request: Request) -> Engine:
    """The model named, or else the first that knows the persona given, or else the first that takes it."""
    if request.model is not None:
        for engine in engines:
            if fold(engine.name) == fold(request.model):
                return engine
        names = [engine.name for engine in engines]
        raise UnknownModel(f"Unknown model {request.model[:64]!r}. {valid_ones(request.model, names)}")
    given = persona_fields(request)
    if able := [engine for engine in engines if all(name in engine.fields for name in given)]:
        needs_lines = request.source == "line" or request.min_match is not None
        return min(able, key=lambda engine: (needs_lines and not engine.lines, _strangeness(engine, request)))
    taken = (f"{engine.name} takes {' and '.join(engine.fields) or 'no persona'}" for engine in engines)
    raise RequestError(f"No loaded model takes {' with '.join(given)}: {'; '.join(taken)}.")


def _strangeness(engine: Engine, request: Request) -> int:
    """0 where the model knows the speaker or all the keys, 1 where it takes any keys, and else 2."""
    personas, lines = engine.spec.personas, engine.lines
    if request.speaker is not None or request.addressee is not None:
        named = [name for name in (request.speaker, request.addressee) if name is not None]
        return 0 if all(map(personas.has_speaker, named)) else 2
    if all(
        fold(key) in personas.places or (lines and lines.cast.selects_by(key))
        for key in request.profile or ()
    ):
        return 0
    return 1 if personas.kind == "character" else 2
