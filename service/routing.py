"""The POST routes: FastAPI's own, behind admission, a deadline and our parsing of the body."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from model_core.request import MAX_BYTES
from service.errors import Error, Overloaded
from service.middleware import header

CALLER_GONE = 499  # nginx's status for the same; it reaches only the log and the metrics
FAILURES = {
    400: "The request is not valid HTTP.",
    404: "No such model.",
    408: "The body did not arrive in time.",
    413: f"The body is over {MAX_BYTES} bytes.",
    422: "The request is not valid, or not for this model.",
    500: "The model failed on this request.",
    503: "The queue is full. Retry after the seconds in the Retry-After header.",
    504: "The deadline passed.",
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def documented(*statuses: int, shape: type[BaseModel] = Error) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": shape, "description": FAILURES[status]} for status in statuses}


class ParsedRequest(Request):
    """Hands FastAPI a body that is already a model, which it does not validate again."""

    def __init__(self, scope: Scope, body: bytes, parsed: object) -> None:
        # A body is JSON whatever its type says. FastAPI takes it so only when no type is given.
        scope["headers"] = [field for field in scope["headers"] if field[0] != b"content-type"]
        super().__init__(scope)
        self._bytes, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> object:
        return self._parsed


@dataclass(frozen=True)
class Post:
    """Answers with `endpoint(parse(body))`, which is cancelled after `seconds` or when its caller goes."""

    path: str
    endpoint: Callable[[Any], Awaitable[Response]]
    parse: Callable[[bytes], object]
    seconds: float
    room: Callable[[], int]
    """The free places in its queue."""

    def add_to(self, app: FastAPI, **options: Any) -> None:
        """The options are those of FastAPI's `add_api_route`."""
        handle = self._handle

        class Route(APIRoute):
            def get_route_handler(self) -> Handler:
                return partial(handle, super().get_route_handler())

        app.router.add_api_route(
            self.path,
            self.endpoint,
            methods=["POST"],
            route_class_override=Route,
            strict_content_type=False,
            **options,
        )

    async def _handle(self, handler: Handler, http: Request) -> Response:
        if not self.room():
            raise Overloaded  # unread, which leaves the processor to the requests that were accepted
        body = None
        try:
            async with asyncio.timeout(self.seconds) as deadline:
                body = await _read(http.scope, http.receive)
                parsed = ParsedRequest(http.scope, body, self.parse(body))
                watch = asyncio.create_task(_expire_on_disconnect(http.receive, deadline))
                try:
                    return await handler(parsed)
                finally:
                    watch.cancel()
        except TimeoutError:
            if body is None:
                raise HTTPException(408, FAILURES[408], {"Connection": "close"}) from None
            if deadline.when() == 0:
                raise _gone() from None
            raise HTTPException(504, f"No reply within {self.seconds:g} s. Retry, or ask for less.") from None


async def _read(scope: Scope, receive: Receive) -> bytes:
    _check_size(int(header(scope, b"content-length") or 0))
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message["body"]
        _check_size(len(body))
        if not message["more_body"]:
            return bytes(body).removeprefix(codecs.BOM_UTF8)
    raise _gone()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise HTTPException(413, f"{FAILURES[413]} Send less at a time.")


async def _expire_on_disconnect(receive: Receive, deadline: asyncio.Timeout) -> None:
    await receive()  # after the body, the only message left
    deadline.reschedule(0)


def _gone() -> HTTPException:
    return HTTPException(CALLER_GONE, "The caller has gone.")
