"""From a request to work for search: every field is used or refused."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property

from model_core.backbone.character import Character
from model_core.checkpoint import ModelSpec
from model_core.decoding.strategies import Beam, Sample, Strategy, Task
from model_core.errors import RequestError
from model_core.lines.sheet import Found
from model_core.personas import FIELDS
from model_core.request import Request

BEAM_SIZE = 3
DRAWS = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(Task):
    n: int
    pick: int
    explain: bool
    truncated: bool
    engine: str | None
    """What the engine adds to the cache key. None when the reply is not to be cached."""
    speaker: str = ""
    """In a bundle with lines, who replies."""
    match: float | None = None
    lines: tuple[Found, ...] = ()
    """The authored lines that answer it, best first. A job that has any needs no search."""

    @cached_property
    def key(self) -> str | None:
        """A hash of all that the reply depends on."""
        values = [getattr(self, field.name) for field in fields(self)]
        # A set's order differs between processes, which may share a cache.
        ordered = [sorted(value) if isinstance(value, frozenset) else value for value in values]
        return self.engine and hashlib.sha256(repr(ordered).encode()).hexdigest()


def persona_fields(request: Request) -> list[str]:
    return [name for name in FIELDS["character"] if getattr(request, name) is not None]


def make_job(request: Request, spec: ModelSpec, engine: str, examples: Sequence[str] = ()) -> Job:
    """`examples` are posts and their replies in turn. They go before the history, as far as there is room."""
    _refuse_unusable(request, spec)
    settings, sampled = spec.architecture, request.strategy == "sample"
    persona = _persona(request, spec)
    history = [turn for turn in request.history or () if turn.strip()]
    turns = [*history[-settings.history :], request.post]
    source, cut = _source(turns, spec, persona)
    if examples and not cut:
        if len(turns) % 2 == 0:  # the history starts with a reply, which must not take a post's place
            examples, turns = examples[:-1], [f"{examples[-1]} {turns[0]}", *turns[1:]]
        source = max(source, _source([*examples, *turns], spec, persona)[0], key=len)
    least = request.min_length or 1
    most = request.max_length or max(least, settings.reply_length)
    if least > most:
        raise RequestError(f"min_length ({least}) is above max_length ({most}). Lower it.")
    n, pick = request.n or 1, request.pick or 1
    fresh = sampled and request.seed is None
    return Job(
        source,
        persona,
        _strategy(request.strategy, max(DRAWS, n, pick) if sampled else request.beam_size or BEAM_SIZE),
        most,
        least,
        secrets.randbits(32) if fresh else request.seed or 0,
        request.temperature or Task.temperature,
        request.top_p or Task.top_p,
        n=n,
        pick=pick,
        explain=bool(request.explain),
        truncated=cut or len(history) > settings.history,
        engine=None if fresh else engine,
    )


def character_of(request: Request, spec: ModelSpec) -> Character:
    return Character.requested(
        spec.personas, request.profile, request.description, request.speaker, request.addressee
    )


def _source(turns: Sequence[str], spec: ModelSpec, persona: Sequence[int]) -> tuple[list[int], bool]:
    encoded = [spec.tokenizer.encode(" ".join(turn.split())) for turn in turns]
    return spec.tokenizer.join_turns(encoded, spec.architecture.window, persona)


def _persona(request: Request, spec: ModelSpec) -> tuple[int, ...]:
    if spec.base:
        return character_of(request, spec).tokens(spec.chat, spec.architecture.window)
    return spec.personas.resolve(request.profile, request.speaker, request.addressee)


@cache
def _strategy(name: str | None, width: int) -> Strategy:
    return {"paper": Strategy, "sample": Sample}.get(name or "beam", Beam)(width)


def _refuse_unusable(request: Request, spec: ModelSpec) -> None:
    kind, settings = spec.personas.kind, spec.architecture
    for name in persona_fields(request):
        if name not in FIELDS[kind]:
            raise RequestError(
                f"A {kind} model takes no {name}. It takes: {', '.join(FIELDS[kind]) or 'no persona'}."
            )
    if request.source == "line" or request.min_match is not None:
        name = "source" if request.source == "line" else "min_match"
        raise RequestError(f"This model has no authored lines. Leave out {name}, or export it with --lines.")
    if request.history and not settings.history:
        raise RequestError("This model was trained without history. Leave out history.")
    if request.explain and not any(spec.explains):
        raise RequestError("explain needs a model with attention fusion or PAB. Leave out explain.")
    if request.strategy == "sample":
        if request.beam_size is not None:
            raise RequestError("beam_size does not apply to the sample strategy. Leave it out.")
        return
    for name in ("temperature", "top_p"):
        if getattr(request, name) is not None:
            raise RequestError(f'{name} applies only to sampling. Add "strategy": "sample", or leave it out.')
    if request.seed and not settings.cvae:
        raise RequestError(
            'seed changes nothing in beam search without a CVAE. Add "strategy": "sample", or leave it out.'
        )
