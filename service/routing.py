"""The POST routes' own handler. FastAPI derives the schema from an endpoint's signature and does no more."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from service.errors import Error
from service.middleware import header
from service.settings import MAX_BODY

CALLER_GONE = 499  # nginx's status for the same; it reaches only the log and the metrics
FAILURES = {
    404: "No such model.",
    408: "The body did not arrive in time.",
    413: f"The body is over {MAX_BODY} bytes.",
    422: "The request is not valid, or not for this model.",
    500: "The model failed on this request.",
    503: "The queue is full. Retry after the seconds in the Retry-After header.",
    504: "The deadline passed.",
}

Responses = dict[int | str, dict[str, Any]]
Endpoint = Callable[[Any], Awaitable[Response]]


def documented(*statuses: int, shape: type[BaseModel] = Error) -> Responses:
    return {status: {"model": shape, "description": FAILURES[status]} for status in statuses}


def add_post(
    app: FastAPI, path: str, endpoint: Endpoint, parse: Callable[[bytes], object], seconds: float, **docs: Any
) -> None:
    """Route to `endpoint(parse(body))`, which is cancelled after `seconds` or when its caller goes."""

    async def handle(http: Request) -> Response:
        body = None
        try:
            async with asyncio.timeout(seconds) as deadline:
                body = parse(await _read(http))
                watch = asyncio.create_task(_expire_on_disconnect(http, deadline))
                try:
                    return await endpoint(body)
                finally:
                    watch.cancel()
        except ClientDisconnect:
            return Response(status_code=CALLER_GONE)
        except TimeoutError:
            if body is None:
                raise HTTPException(408, FAILURES[408], {"Connection": "close"}) from None
            if deadline.when() == 0:
                return Response(status_code=CALLER_GONE)
            raise HTTPException(504, f"No reply within {seconds:g} s. Retry, or ask for less.") from None

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            return handle

    app.router.add_api_route(path, endpoint, methods=["POST"], route_class_override=Route, **docs)


async def _read(http: Request) -> bytes:
    _check_size(int(header(http.scope, b"content-length") or 0))
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"{FAILURES[413]} Send less at a time.")


async def _expire_on_disconnect(http: Request, deadline: asyncio.Timeout) -> None:
    await http.receive()  # after the body, the only message left
    deadline.reschedule(0)
