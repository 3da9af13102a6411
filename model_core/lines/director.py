"""For a bundle with lines: whether a request gets a line or a generated reply, and how that is prompted."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from model_core.checkpoint import ModelSpec
from model_core.decoding.numbers import numbers_in
from model_core.errors import RequestError, valid_ones
from model_core.jobs import Job, character_of, make_job
from model_core.lines.cast import Cast
from model_core.lines.lookup import Lookup
from model_core.lines.sheet import Found
from model_core.lines.wording import bare, passages
from model_core.options import EngineOptions, Source
from model_core.request import MAX_BEAM, Request

EXAMPLES = 3
"""Lines that a backbone reads as earlier turns, to catch the speaker's voice."""
CONSIDERED = 32
COMMONPLACE = 10
"""A reply of at most this many letters, such as `Of course.`, is nobody's own."""
GENERATION_FIELDS = (
    "description",
    "beam_size",
    "min_length",
    "max_length",
    "temperature",
    "top_p",
    "explain",
)


class Director:
    def __init__(self, folder: Path, model: ModelSpec, options: EngineOptions) -> None:
        self._lookup = Lookup(folder)
        self._sheet = sheet = self._lookup.sheet
        self.cast = Cast(model, sheet)
        self._only = options.source
        self._min_match = sheet.min_match if options.min_match is None else options.min_match
        self._owners: dict[str, tuple[str, ...]] = {}
        for speaker, reply in dict.fromkeys((line.speaker, bare(line.reply)) for line in sheet.lines):
            if len(reply) > COMMONPLACE:
                self._owners[reply] = (*self._owners.get(reply, ()), speaker)

    def describe(self) -> dict[str, Any]:
        return {
            "count": len(self._sheet.lines),
            "speakers": {speaker: len(rows) for speaker, rows in self._sheet.rows.items()},
            "attributes": {key: list(values.labels) for key, values in self._lookup.attributes.items()},
            "min_match": self._min_match,
            "encoder": self._sheet.encoder,
        }

    def warm_up(self) -> None:
        largest = max(self._sheet.rows, key=lambda speaker: len(self._sheet.rows[speaker]))
        next(self._lookup.nearest("Is the encoder warm?", largest, {}, 0), None)

    def prepare(self, request: Request, engine: str) -> Job:
        """The generator checks every request, so whether one is valid never depends on its post's match."""
        source, speaker = self._source(request), self.cast.speaker(request)
        asked = self._for_generator(request, source)
        job = make_job(asked, self.cast.generator, engine)
        seed, wanted = request.seed or job.seed, self._lookup.wanted(request.profile)
        least = self._min_match if request.min_match is None else request.min_match
        ranked = self._lookup.nearest(request.post, speaker, wanted, seed)
        nearest = list(islice(ranked, max(job.n, job.pick)))
        match = nearest[0].score if nearest else 0.0
        fallbacks = (Found(match, line) for line in self._lookup.fallbacks(speaker, wanted, seed))
        lines = [found for found in nearest if found.score >= least] or list(islice(fallbacks, MAX_BEAM))
        if source == "line" and not (lines := lines or nearest):
            raise self._no_line(speaker)
        if source == "generated" or not lines:
            job, lines = self._generation(asked, engine, chain(nearest, ranked), least), []
        has_lines = speaker in self._sheet.rows
        seed = request.seed or job.seed
        return replace(
            job, seed=seed, speaker=speaker, match=match if has_lines else None, lines=tuple(lines)
        )

    def is_anothers(self, text: str, speaker: str) -> bool:
        """Whether a generated reply holds a line that only other speakers have."""
        return any(speaker not in self._owners.get(bare(part), (speaker,)) for part in passages(text))

    def _source(self, request: Request) -> Source | None:
        if self._only and request.source not in (None, self._only):
            raise RequestError(
                f"This service gives only replies whose source is {self._only}. Leave out source."
            )
        unusable = {"line": GENERATION_FIELDS, "generated": ("min_match",)}.get(request.source or "", ())
        for name in unusable:
            if getattr(request, name) is not None:
                raise RequestError(f'{name} does not apply with "source": "{request.source}". Leave it out.')
        return request.source or self._only

    def _for_generator(self, request: Request, source: Source | None) -> Request:
        changes = self.cast.for_generator(request) | {"source": None, "min_match": None}
        is_seeded = request.strategy == "sample" or self.cast.generator.architecture.cvae
        if not is_seeded and source != "generated":
            changes["seed"] = None  # it still chooses among a cue's replies
        return request.model_copy(update=changes)

    def _generation(self, request: Request, engine: str, ranked: Iterable[Found], least: float) -> Job:
        """A reply may state only numbers that its prompt holds.

        A line with a number is an example only if it matches: a model would borrow its price.
        """
        spec, examples = self.cast.generator, []
        if spec.base:
            candidates = islice(ranked, CONSIDERED)
            fitting = (line for score, line in candidates if score >= least or not numbers_in(line.reply))
            examples = list(islice(fitting, EXAMPLES))[::-1]  # the nearest comes last
        job = make_job(request, spec, engine, [text for line in examples for text in (line.cue, line.reply)])
        persona = [character_of(request, spec).text] if spec.base else (request.profile or {}).values()
        texts = [
            *map(str, persona),
            *(line.reply for line in examples),
            *(request.history or ()),
            request.post,
        ]
        return replace(job, numbers=frozenset[str]().union(*map(numbers_in, texts)))

    def _no_line(self, speaker: str) -> RequestError:
        if speaker in self._sheet.rows:
            return RequestError("The profile rules out all of this speaker's lines. Add a fallback line.")
        cause = f"{speaker} has no lines" if speaker else "The request names no speaker"
        names = [name for name in self._sheet.rows if name]
        fix = f"Name one who has lines. {valid_ones(speaker, names)}" if names else "Leave out speaker."
        return RequestError(f"Only lines may be given. {cause}. {fix}")
