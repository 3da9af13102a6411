"""The POST routes. FastAPI writes their schema; their requests skip its layers, which would cost more than
parsing does."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from model_core.errors import RequestError
from model_core.request import MAX_BYTES
from service.errors import Error, Overloaded, error_response
from service.middleware import header

CALLER_GONE = 499  # nginx's status for the same; it reaches only the log and the metrics
FAILURES = {
    400: "An Upgrade header is not supported. Set the client to plain HTTP/1.1.",
    404: "No such model.",
    408: "The body did not arrive in time.",
    413: f"The body is over {MAX_BYTES} bytes.",
    422: "The request is not valid, or not for this model.",
    500: "The model failed on this request.",
    503: "The queue is full. Retry after the seconds in the Retry-After header.",
    504: "The deadline passed.",
}


def documented(*statuses: int, shape: type[BaseModel] = Error) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": shape, "description": FAILURES[status]} for status in statuses}


@dataclass(frozen=True)
class Post:
    """Answers with `endpoint(parse(body))`, which is cancelled after `seconds` or when its caller goes."""

    path: str
    endpoint: Callable[[Any], Awaitable[Response]]
    parse: Callable[[bytes], object]
    seconds: float
    room: Callable[[], int]
    """The free places in its queue."""

    def add_to(self, app: FastAPI, **documentation: Any) -> None:
        app.add_api_route(self.path, self.endpoint, methods=["POST"], **documentation)
        app.add_middleware(self._in_front_of)

    def _in_front_of(self, app: ASGIApp, /) -> ASGIApp:
        async def route(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"] != self.path or scope["method"] != "POST":
                return await app(scope, receive, send)
            try:
                response = await self._handle(scope, receive)
            except (RequestError, HTTPException) as error:
                response = error_response(self.path, error)
            return await response(scope, receive, send)

        return route

    async def _handle(self, scope: Scope, receive: Receive) -> Response:
        if not self.room():
            raise Overloaded  # unread, which leaves the processor to the requests that were accepted
        body = None
        try:
            async with asyncio.timeout(self.seconds) as deadline:
                body = self.parse(await _read(scope, receive))
                watch = asyncio.create_task(_expire_on_disconnect(receive, deadline))
                try:
                    return await self.endpoint(body)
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
            if not body and header(scope, b"upgrade"):  # uvicorn's parser drops such a request's body
                raise HTTPException(400, FAILURES[400], {"Connection": "close"})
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
