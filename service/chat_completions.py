"""OpenAI's chat API, under /v1, for the front ends and SDKs that speak it."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.responses import Response

from model_core.engine import Engine
from model_core.errors import RequestError, UnknownModel, valid_ones
from model_core.jobs import character_of
from model_core.lines.director import GENERATION_FIELDS
from model_core.options import Source
from model_core.personas import DESCRIPTION, fold
from model_core.request import (
    MAX_BEAM,
    MAX_CHARACTERS,
    MAX_SEED,
    MAX_TOKENS,
    MAX_TURNS,
    Candidate,
    Name,
    Number,
    Reply,
    Request,
    describe_errors,
    parse_request,
)
from service.dispatcher import Dispatcher
from service.errors import OpenAIError, json_response
from service.models import Models
from service.routing import FAILURES, Post, documented
from service.settings import Settings

STARTED = int(time.time())
MAX_PARTS = 256
MAX_STOPS = 256
GREETING = "Hello."
"""The post of a chat in which the user has not spoken yet."""


class Lenient(BaseModel):
    """Front ends send fields that mean nothing here."""

    model_config = ConfigDict(extra="ignore", strict=True)


class Part(Lenient):
    text: str | None = None


class Message(Lenient):
    role: str = Field(description="System and developer messages describe a character model.")
    content: str | Annotated[list[Part], Field(max_length=MAX_PARTS, fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return " ".join(part.text for part in self.content if part.text)
        return self.content or ""


class StreamOptions(Lenient):
    include_usage: bool | None = None


class Chat(Lenient):
    """Other fields are accepted and ignored, as are those of these that the model cannot use."""

    model: str = Field(max_length=1024, description="NAME, NAME:SPEAKER or NAME:KEY=VALUE,KEY=VALUE.")
    messages: list[Message] = Field(
        min_length=1,
        fail_fast=True,
        description=f"The last user message is the post. Its last {MAX_CHARACTERS} characters are read.",
    )
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1, le=MAX_BEAM, description="Most choices returned.")
    temperature: Number | None = Field(None, ge=0, le=10, description="Above 0: sample. Else beam search.")
    top_p: Number | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, description=f"More than {MAX_TOKENS} counts as {MAX_TOKENS}.")
    max_completion_tokens: int | None = Field(None, description="The newer name of max_tokens.")
    seed: int | None = Field(None, description="A negative one counts as left out.")
    stop: str | Annotated[list[str], Field(max_length=MAX_STOPS, fail_fast=True)] | None = Field(
        None, description="A reply ends before the first of these texts."
    )
    description: str | None = Field(None, description="Default: the system messages.")
    speaker: Name | int | None = None
    addressee: Name | int | None = None
    profile: dict[str, Any] | None = Field(None, max_length=256, description="As in /respond.")
    source: Source | None = Field(None, description="As in /respond.")
    min_match: Number | None = Field(None, ge=0, le=1, description="As in /respond.")


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class Choice(BaseModel):
    index: int
    message: AssistantMessage
    finish_reason: Literal["stop", "length"]


class Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    system_fingerprint: str = Field(description="The bundle's content hash.")
    choices: list[Choice]
    usage: Usage
    source: Source = Field(description="Whether the choices are authored lines.")
    match: float | None = Field(exclude_if=lambda match: match is None, description="As in /respond.")


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = Field(default=STARTED, description="When the service started.")
    owned_by: str = "persona-serve"


class ModelCards(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


def add_routes(app: FastAPI, models: Models, dispatcher: Dispatcher, settings: Settings) -> None:
    async def chat_completion(chat: Chat) -> Response:
        """Reply to the last user message."""
        engine, persona = _find(models.engines, chat.model)
        request = parse_request(
            _turns(chat, engine) | _persona(chat, engine, persona) | _search(chat, engine)
        )
        request = _sourced(_described(request, chat, engine), chat, engine)
        reply = Reply.model_validate_json(await dispatcher.answer(engine, request))
        reply.candidates = [_stopped(candidate, chat.stop) for candidate in reply.candidates]
        completion = _completion(chat, reply, _usage(engine, request, reply))
        if not chat.stream:
            return json_response(completion)
        events = [*map(json.dumps, _chunks(chat, completion)), "[DONE]"]
        return Response("".join(f"data: {event}\n\n" for event in events), media_type="text/event-stream")

    async def list_chat_models() -> ModelCards:
        """Each model, alone and with each of its speakers or attribute values."""
        return ModelCards(data=[ModelCard(id=name) for engine in models.engines for name in _names(engine)])

    async def get_chat_model(name: str) -> ModelCard:
        """Whether a name, with its persona, can be used as `model`."""
        _find(models.engines, name)
        return ModelCard(id=name)

    failures = documented(*FAILURES, shape=OpenAIError)
    # A 4XX entry keeps FastAPI from adding its own 422, which these routes never send.
    failures["4XX"] = failures.pop(422)
    del failures[400]
    room = partial(dispatcher.room_for, models.engines, bulk=False)
    Post("/v1/chat/completions", chat_completion, _parse_chat, settings.timeout, room).add_to(
        app,
        response_model=Completion,
        responses={200: {"content": {"text/event-stream": {}}}, **failures},
    )
    app.add_api_route("/v1/models", list_chat_models)
    app.add_api_route("/v1/models/{name:path}", get_chat_model, responses={"4XX": failures[404]})


def _parse_chat(body: bytes) -> Chat:
    try:
        return Chat.model_validate_json(body)
    except ValidationError as error:
        raise RequestError(describe_errors(error.errors(), Chat.model_fields)) from None


def _names(engine: Engine) -> list[str]:
    personas = engine.spec.personas
    values = [f"{key}={value}" for key, values in personas.attributes.items() for value in values.labels]
    choices = (*personas.speakers.labels, *values)
    return [engine.name, *(f"{engine.name}:{choice}" for choice in choices)]


def _find(engines: Sequence[Engine], model: str) -> tuple[Engine, dict[str, Any]]:
    """The engine and the persona fields that a model name spells."""
    engine, text = _split(engines, model)
    personas = engine.spec.personas
    if not text:
        return engine, {}
    if "speaker" in engine.fields and personas.has_speaker(text):
        return engine, {"speaker": text}
    if personas.kind == "seq2seq" and personas.speakers.labels:
        raise UnknownModel(f"Unknown speaker {text[:64]!r}. {valid_ones(text, personas.speakers.labels)}")
    if personas.kind == "seq2seq":
        raise UnknownModel(f"The model {engine.name!r} has no personas. Leave out the colon and the rest.")
    if personas.kind == "character" and "=" in text:
        return engine, {"profile": _profile(text)}
    profile = _profile(text) if personas.kind == "profile" else None
    try:
        personas.resolve(profile, text, None)
    except RequestError as error:
        raise UnknownModel(str(error)) from None
    return engine, {"profile": profile} if profile else {"speaker": text}


def _split(engines: Sequence[Engine], model: str) -> tuple[Engine, str]:
    """The engine, and what follows its name. Both may hold a colon."""
    parts = model.split(":")
    for engine in sorted(engines, key=lambda engine: -len(engine.name)):
        count = engine.name.count(":") + 1
        if fold(":".join(parts[:count])) == fold(engine.name):
            return engine, ":".join(parts[count:])
    known = [engine.name for engine in engines]
    raise UnknownModel(f"Unknown model {model[:64]!r}. {valid_ones(model, known)}")


def _profile(text: str) -> dict[str, str]:
    """Read `key=value,key=value`. A comma with no `=` after it is part of a value: place=Paris, Texas."""
    profile: dict[str, str] = {}
    key = ""
    for part in text.split(","):
        if "=" in part or not profile:
            key, _, value = part.partition("=")
            profile[key] = value
        else:
            profile[key] += f",{part}"
    return profile


def _persona(chat: Chat, engine: Engine, named: dict[str, Any]) -> dict[str, Any]:
    """The persona in the model's name, with the chat's own fields laid over it."""
    fields = {name: getattr(chat, name) for name in engine.fields if name != DESCRIPTION}
    if fields.get("profile"):
        fields["profile"] = named.get("profile", {}) | fields["profile"]
    return named | {name: value for name, value in fields.items() if value not in (None, {})}


def _described(request: Request, chat: Chat, engine: Engine) -> Request:
    """Front ends send character cards of any length, so as much of the start is kept as fits."""
    system = " ".join(message.text for message in chat.messages if message.role in ("system", "developer"))
    if not engine.spec.base or not (text := (chat.description or system).strip()):
        return request
    character = character_of(request.model_copy(update={DESCRIPTION: text}), engine.spec)
    fitting = character.shortened(engine.spec.chat, engine.spec.architecture.window)
    return request.model_copy(update={DESCRIPTION: fitting.description})


def _sourced(request: Request, chat: Chat, engine: Engine) -> Request:
    """With the chat's choice between lines and generation, and without the fields that this makes useless."""
    if not engine.lines and chat.source != "line":  # that one is refused: its caller relies on it
        return request
    useless = dict.fromkeys(GENERATION_FIELDS if chat.source == "line" else ())
    min_match = None if chat.source == "generated" else chat.min_match
    return request.model_copy(update=useless | {"source": chat.source, "min_match": min_match})


def _turns(chat: Chat, engine: Engine) -> dict[str, Any]:
    spoken = [message for message in chat.messages if message.role in ("user", "assistant")]
    while spoken and spoken[-1].role != "user":
        spoken.pop()
    post = spoken.pop().text.rstrip()[-MAX_CHARACTERS:] if spoken else GREETING
    if not post:
        raise RequestError("messages: There is nothing to reply to. End with a user message that has text.")
    earlier = [text[-MAX_CHARACTERS:] for message in spoken if (text := message.text).strip()]
    read = min(engine.spec.architecture.history, MAX_TURNS)
    return {"post": post, "history": earlier[-read:] if read and earlier else None}


def _search(chat: Chat, engine: Engine) -> dict[str, Any]:
    fields: dict[str, Any] = {"n": chat.n}
    if (limit := chat.max_completion_tokens or chat.max_tokens or 0) > 0:
        fields["max_length"] = min(limit, MAX_TOKENS)
    if sampled := chat.temperature and chat.top_p != 0:
        fields |= {"strategy": "sample", "temperature": chat.temperature, "top_p": chat.top_p}
    may_give_lines = engine.lines and "generated" not in (chat.source, engine.options.source)
    if (
        chat.seed is not None
        and chat.seed >= 0
        and (sampled or engine.spec.architecture.cvae or may_give_lines)
    ):
        fields["seed"] = chat.seed % (MAX_SEED + 1)
    return fields


def _stopped(candidate: Candidate, stop: str | list[str] | None) -> Candidate:
    stops = [stop] if isinstance(stop, str) else stop or []
    if ends := [candidate.text.index(text) for text in stops if text and text in candidate.text]:
        return Candidate(text=candidate.text[: min(ends)], score=candidate.score, finish_reason="stop")
    return candidate


def _usage(engine: Engine, request: Request, reply: Reply) -> Usage:
    encode = engine.spec.tokenizer.encode
    texts = [request.description or "", *(request.history or ()), request.post]
    prompt = sum(len(encode(text)) for text in texts)
    completion = sum(len(encode(candidate.text)) for candidate in reply.candidates)
    return Usage(prompt_tokens=prompt, completion_tokens=completion, total_tokens=prompt + completion)


def _completion(chat: Chat, reply: Reply, usage: Usage) -> Completion:
    choices = [
        Choice(index=index, message=AssistantMessage(content=one.text), finish_reason=one.finish_reason)
        for index, one in enumerate(reply.candidates)
    ]
    return Completion(
        id=f"chatcmpl-{uuid.uuid4().hex}",
        created=int(time.time()),
        model=chat.model,
        system_fingerprint=reply.version,
        choices=choices,
        usage=usage,
        source=reply.source,
        match=reply.match,
    )


def _chunks(chat: Chat, completion: Completion) -> Iterator[dict[str, Any]]:
    """Search knows its best reply only at the end, so each choice's text comes in one piece."""
    head = completion.model_dump(exclude={"choices", "usage"}) | {"object": "chat.completion.chunk"}
    for choice in completion.choices:
        for delta, reason in (choice.message.model_dump(), None), ({}, choice.finish_reason):
            yield head | {"choices": [{"index": choice.index, "delta": delta, "finish_reason": reason}]}
    if chat.stream_options and chat.stream_options.include_usage:
        yield head | {"choices": [], "usage": completion.usage.model_dump()}
