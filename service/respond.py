"""POST /respond, POST /respond/batch and GET /models."""

import asyncio
import json
from functools import partial
from typing import Annotated, Any

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError
from starlette.responses import Response

from model_core.engine import choose_engine
from model_core.errors import RequestError
from model_core.personas import Kind
from model_core.request import Reply, Request, describe_errors, parse_request
from service.dispatcher import Answer, Dispatcher
from service.errors import Error, json_response, message_of
from service.models import Models
from service.routing import FAILURES, Post, documented
from service.scheduler import Work
from service.settings import MAX_BATCH, Settings

PREPARED_AT_ONCE = 8


class BatchCall(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    requests: list[Annotated[Request | Any, SkipValidation]] = Field(
        max_length=MAX_BATCH, description="An item that is not a valid request gets an error in its place."
    )


class BatchReply(BaseModel):
    responses: list[Reply | Error] = Field(description="In the order of the requests.")


class Speaker(BaseModel):
    id: int
    name: str


class LinesInfo(BaseModel):
    count: int
    speakers: dict[str, int] = Field(description="How many lines each speaker has.")
    attributes: dict[str, list[str]] = Field(
        description="The profile keys that select lines, and their values."
    )
    min_match: float = Field(description="The default of a request's `min_match`.")
    encoder: str = Field(description="The sentence encoder that compares posts with cues.")


class ModelInfo(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    version: str = Field(description="The bundle's content hash.")
    kind: Kind
    cvae: bool
    speakers: list[Speaker]
    attributes: dict[str, list[str]]
    profiles: dict[str, dict[str, str]] = Field(description="What a character model knows of each speaker.")
    base: str | None = Field(description="The pretrained model under a character model.")
    history: int = Field(description="Earlier turns that the model reads.")
    window: int = Field(description="Tokens of history, post and a character's persona that it reads.")
    explains: bool = Field(description="Whether a request may set `explain`.")
    lines: LinesInfo | None = Field(description="The model's authored lines, if it has any.")
    device: str
    runtime: str
    precision: str


class ModelList(BaseModel):
    models: list[ModelInfo]


def add_routes(app: FastAPI, models: Models, dispatcher: Dispatcher, settings: Settings) -> None:
    async def respond(request: Request) -> Response:
        """Reply to a post."""
        return json_response(await dispatcher.answer(choose_engine(models.engines, request), request))

    async def respond_batch(call: BatchCall) -> Response:
        """Reply to many posts."""
        items = await _prepare_all(models, dispatcher, call)
        answers = iter(await dispatcher.answer_all([item for item in items if isinstance(item, Work)]))
        outcomes = (next(answers) if isinstance(item, Work) else item for item in items)
        return json_response(b'{"responses":[%b]}' % b",".join(map(_as_json, outcomes)))

    async def list_models() -> Response:
        """The loaded models and their personas."""
        return json_response(ModelList(models=[ModelInfo(**engine.describe()) for engine in models.engines]))

    room = partial(dispatcher.room_for, models.engines)
    single = Post("/respond", respond, parse_request, settings.timeout, partial(room, bulk=False))
    single.add_to(app, response_model=Reply, responses=documented(*FAILURES))
    batch = Post(
        "/respond/batch", respond_batch, _parse_call, settings.batch_timeout, partial(room, bulk=True)
    )
    batch.add_to(app, response_model=BatchReply, responses=documented(400, 408, 413, 422, 503, 504))
    app.add_api_route("/models", list_models, response_model=ModelList)


def _parse_call(body: bytes) -> BatchCall:
    """Python's parser, as pydantic's would refuse the whole call for a lone surrogate in one item."""
    try:
        fields = json.loads(body)
        if isinstance(fields, dict) and len(fields) > 1:  # said once, however many others there are
            raise RequestError("A batch call has one field, requests. Put the others in each request.")
        return BatchCall.model_validate(fields)
    except ValidationError as error:
        raise RequestError(describe_errors(error.errors(), BatchCall.model_fields)) from None
    except (ValueError, RecursionError):
        raise RequestError('The body is not valid JSON. Send {"requests": [...]}.') from None


async def _prepare_all(models: Models, dispatcher: Dispatcher, call: BatchCall) -> list[Work | RequestError]:
    engines = list(models.engines)  # one version for the whole call, even across a reload
    items: list[Work | RequestError] = []
    for number, fields in enumerate(call.requests, 1):
        try:
            if not isinstance(fields, dict):
                raise RequestError('A request is an object, such as {"post": "Hello"}.')
            request = parse_request(fields)
            engine = choose_engine(engines, request)
            items.append(await dispatcher.prepare(engine, request, bulk=True))
        except RequestError as error:
            items.append(error.with_traceback(None))
        if number % PREPARED_AT_ONCE == 0:
            await asyncio.sleep(0)  # long posts and near-miss names take milliseconds each
    return items


def _as_json(outcome: Answer) -> bytes:
    return (
        outcome if isinstance(outcome, bytes) else Error(error=message_of(outcome)).model_dump_json().encode()
    )
