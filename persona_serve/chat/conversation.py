"""A chat's settings and turns, and the requests that they make."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from model_core.engine import choose_engine
from model_core.errors import RequestError, valid_ones
from model_core.personas import FIELDS, fold
from model_core.request import Reply, Request, parse_request
from persona_serve.responder import Responder

ROLES = ("speaker", "addressee")
TEXT_FIELDS = ("model", *ROLES)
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
        request = parse_request(_merge({"post": "Hello"}, changes))
        others = [engine for engine in self.responder.engines if engine is not self.engine]
        engine = choose_engine([self.engine, *others], request)
        fields = _merge(self.fields if engine is self.engine else {}, changes | {"model": None})
        engine.prepare(parse_request({"post": "Hello", **fields}))
        if engine is not self.engine:
            self.exchanges = []
        self.engine, self.fields = engine, fields

    def say(self, post: str) -> Exchange:
        turns = [turn for past in self.exchanges for turn in (past.request["post"], past.reply.response)]
        read = self.engine.spec.architecture.history
        history = {"history": turns[-read:]} if read and turns else {}
        self.exchanges.append(self._ask({"model": self.engine.name, "post": post, **history, **self.fields}))
        return self.exchanges[-1]

    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values of each role or attribute of the model."""
        personas = self.engine.spec.personas
        roles = {role: personas.speakers.labels for role in FIELDS[personas.kind] if role in ROLES}
        return roles | {name: values.labels for name, values in personas.attributes.items()}

    def compare(self, argument: str) -> list[Exchange]:
        """The last request again for each value in NAME=A,B. Default: the first values of the first name."""
        request, choices = self.last().request, self.choices()
        if not choices:
            raise RequestError(f"{self.engine.name} has no personas to compare.")
        given, _, listed = argument.partition("=")
        name = _match(given, choices) if given.strip() else next(iter(choices))
        values = listed.split(",") if listed else choices[name][:MAX_COMPARED]
        return [self._ask(_merge(request, self._assign({}, name, value.strip()))) for value in values]

    def last(self) -> Exchange:
        if not self.exchanges:
            raise RequestError("Write a message first.")
        return self.exchanges[-1]

    def _assign(self, changes: dict[str, Any], given: str, value: str) -> dict[str, Any]:
        """An attribute goes before a field of the same name, and the current model's before another's."""
        own = self.engine.spec.personas.attributes
        anyones = [key for engine in self.responder.engines for key in engine.spec.personas.attributes]
        name = _match(given, [*own, *SETTABLE, *anyones])
        if name in own or name not in SETTABLE:
            return changes | {"profile": changes.get("profile", {}) | {name: value or None}}
        return changes | {name: (value or None) if name in TEXT_FIELDS else _scalar(value)}

    def _ask(self, request: dict[str, Any]) -> Exchange:
        start = time.perf_counter()
        reply = self.responder.respond(**request)
        drawn = {"seed": reply.seed} if request.get("strategy") == "sample" else {}
        return Exchange(request | drawn, reply, time.perf_counter() - start)


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise RequestError("Write NAME=VALUE, such as strategy=sample. NAME= clears it.")
    return name, value.strip()


def _match(given: str, names: Iterable[str]) -> str:
    known = list(dict.fromkeys(names))
    for name in known:
        if fold(name) == fold(given):
            return name
    raise RequestError(f"Unknown name {given[:64]!r}. {valid_ones(given, known)}")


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
        profile = fields.get("profile", {}) | changes["profile"]
        merged["profile"] = {key: value for key, value in profile.items() if value is not None} or None
    return {name: value for name, value in merged.items() if value is not None}
