"""A chat's settings and turns, and the requests that they make."""

import csv
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from model_core.backbone.character import plain_key
from model_core.engine import Engine, choose_engine
from model_core.errors import RequestError, valid_ones
from model_core.personas import DESCRIPTION, ROLES, fold
from model_core.request import Reply, Request, parse_request
from persona_serve.responder import Responder

PROFILE = "profile."
"""Marks a profile key, so that a mistyped request field never becomes one."""
TEXT_FIELDS = ("model", DESCRIPTION, *ROLES)
SETTABLE = [name for name in Request.model_fields if name not in ("post", "history", "profile")]
MAX_COMPARED = 16


@dataclass(frozen=True)
class Exchange:
    request: dict[str, Any]
    reply: Reply
    seconds: float


class Conversation:
    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        self.engine = responder.engines[0]
        self.fields: dict[str, Any] = {}
        self.exchanges: list[Exchange] = []

    def change(self, assignments: Iterable[str]) -> None:
        """Apply each NAME=VALUE, or none if the result is no valid request. An empty value clears NAME."""
        changes: dict[str, Any] = {}
        for assignment in assignments:
            changes = self._assign(changes, *_split(assignment))
        engine = self._engine_for(parse_request(_merge({"post": "Hello"}, changes)))
        fields = _merge(self.fields if engine is self.engine else {}, changes | {"model": None})
        engine.prepare(parse_request({"post": "Hello", **fields}))
        if engine is not self.engine:
            self.exchanges = []
        self.engine, self.fields = engine, fields

    def _engine_for(self, request: Request) -> Engine:
        """The current model wherever it will do. A character model takes another's attributes too."""
        if _is_character(self.engine) and not (request.model or request.speaker or request.addressee):
            return self.engine
        others = [engine for engine in self.responder.engines if engine is not self.engine]
        return choose_engine([self.engine, *others], request)

    def say(self, post: str) -> Exchange:
        turns = [turn for past in self.exchanges for turn in (past.request["post"], past.reply.response)]
        read = self.engine.spec.architecture.history
        history = {"history": turns[-read:]} if read and turns else {}
        self.exchanges.append(self._ask({"model": self.engine.name, "post": post, **history, **self.fields}))
        return self.exchanges[-1]

    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values of each role or attribute of the model."""
        names = self.engine.spec.personas.speakers.labels
        roles = {role: names for role in self.engine.fields if role in ROLES and names}
        return roles | _attributes(self.engine)

    def compare(self, argument: str) -> dict[str, Exchange]:
        """The last request again for each value in NAME=A,B. Default: the first values of the first name."""
        request, choices = self.last().request, self.choices()
        given, _, listed = (part.strip() for part in argument.partition("="))
        known: tuple[str, ...] = ()
        is_listed = fold(given.removeprefix(PROFILE)) in map(fold, choices) if given else bool(choices)
        if _is_character(self.engine) and not is_listed:
            name = given
        elif choices:
            name = _match(given.removeprefix(PROFILE), choices) if given else next(iter(choices))
            known = choices[name][:MAX_COMPARED]
        else:
            raise RequestError(f"{self.engine.name} has no personas to compare.")
        if not (values := _values(listed) or known):
            raise RequestError(f"List the values, as in /compare {PROFILE}job=baker,pilot.")
        return {value: self._ask(_merge(request, self._assign({}, name, value))) for value in values}

    def last(self) -> Exchange:
        if not self.exchanges:
            raise RequestError("Write a message first.")
        return self.exchanges[-1]

    def _assign(self, changes: dict[str, Any], given: str, value: str) -> dict[str, Any]:
        """An attribute goes before a field of the same name, and the current model's before another's."""
        if fold(given).startswith(PROFILE):
            return _with_key(changes, given.partition(".")[2].strip(), value)
        own = _attributes(self.engine)
        anyones = [key for engine in self.responder.engines for key in _attributes(engine)]
        any_keys = any(map(_is_character, self.responder.engines))
        hint = f" For a profile key, write {PROFILE}{given.strip()[:64]}=VALUE." if any_keys else ""
        name = _match(given, [*own, *SETTABLE, *anyones], hint)
        if name in own or name not in SETTABLE:
            return _with_key(changes, name, value)
        return changes | {name: (value or None) if name in TEXT_FIELDS else _scalar(value)}

    def _ask(self, request: dict[str, Any]) -> Exchange:
        start = time.perf_counter()
        reply = self.responder.respond(**request)
        drawn = {"seed": reply.seed} if request.get("strategy") == "sample" else {}
        return Exchange(request | drawn, reply, time.perf_counter() - start)


def _is_character(engine: Engine) -> bool:
    return engine.spec.personas.kind == "character"


def _attributes(engine: Engine) -> dict[str, tuple[str, ...]]:
    """The profile keys whose values the model lists, and then those that select among its lines."""
    own = {name: values.labels for name, values in engine.spec.personas.attributes.items()}
    selecting = engine.lines.describe()["attributes"] if engine.lines else {}
    return own | {name: tuple(values) for name, values in selecting.items() if name not in own}


def _with_key(changes: dict[str, Any], key: str, value: str) -> dict[str, Any]:
    return changes | {"profile": _override(changes.get("profile", {}), {key: value or None})}


def _override(profile: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A key keeps its first spelling."""
    spellings = {plain_key(key): key for key in profile}
    return {**profile, **{spellings.get(plain_key(key), key): value for key, value in changes.items()}}


def _values(listed: str) -> list[str]:
    """Split at commas, but not within double quotes."""
    try:
        return [value.strip() for value in next(csv.reader([listed], skipinitialspace=True))]
    except csv.Error:
        raise RequestError("Write the values on one short line, with commas between them.") from None


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise RequestError("Write NAME=VALUE, such as strategy=sample. NAME= clears it.")
    return name, value.strip()


def _match(given: str, names: Iterable[str], hint: str = "") -> str:
    known = list(dict.fromkeys(names))
    for name in known:
        if fold(name) == fold(given):
            return name
    raise RequestError(f"Unknown name {given[:64]!r}. {valid_ones(given, known)}{hint}")


def _scalar(text: str) -> Any:
    """A number or a boolean where the text spells one. The request's own checks judge the rest."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text or None


def _merge(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The fields with the changes, less those that a change cleared."""
    merged = {**fields, **changes}
    if "profile" in changes:
        profile = _override(fields.get("profile", {}), changes["profile"])
        merged["profile"] = {key: value for key, value in profile.items() if value is not None} or None
    return {name: value for name, value in merged.items() if value is not None}
