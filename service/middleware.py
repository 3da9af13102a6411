"""What happens around every route. Plain ASGI, for speed; the server passes on only HTTP requests."""

import hmac
import logging
import random
import re
import time
from collections.abc import Collection
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import logs, metrics
from service.errors import INTERNAL, error_response

log = logging.getLogger(__name__)

HEALTH_ROUTES = ("/healthz", "/readyz")
POLLED_ROUTES = (*HEALTH_ROUTES, "/metrics")
SAFE_ID = re.compile(rb"[\w.-]{1,64}")
_ids = random.Random()


def header(scope: Scope, name: bytes) -> bytes:
    for key, value in scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


class Observe:
    """Gives each request an id, a count, a time and a log line, and turns a crash into a JSON 500."""

    def __init__(self, app: ASGIApp, paths: Collection[str], access_log: bool) -> None:
        self._app = app
        self._paths = paths
        self._access_log = access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0
        given = header(scope, b"x-request-id")
        request_id = given if SAFE_ID.fullmatch(given) else b"%016x" % _ids.getrandbits(64)
        logs.request_id.set(request_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("A request failed.")
            if not status:
                failure = error_response(scope["path"], HTTPException(500, INTERNAL))
                await failure(scope, receive, send_with_id)
        self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["route"].path if "route" in scope else scope["path"]
        if route not in self._paths:
            route = "other"  # such a path is a caller's text, and unbounded as a label
        _requests(route, status).inc()
        if status < 400:
            _latency(route).observe(seconds)
        if self._access_log and (status >= 400 or route not in POLLED_ROUTES):
            ms = round(seconds * 1000, 2)
            logs.log_request(method=scope["method"], route=route, status=status, ms=ms)


@cache
def _requests(route: str, status: int) -> Counter:
    return metrics.REQUESTS.labels(route, status)


@cache
def _latency(route: str) -> Histogram:
    return metrics.LATENCY.labels(route)


class RequireKey:
    """Closes every path but the health checks and the playground's files."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._key = key.encode(errors="surrogateescape")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._has_key(scope) or _is_open(scope["path"]):
            return await self._app(scope, receive, send)
        message = "Send the API key in a header: Authorization: Bearer KEY."
        refusal = error_response(scope["path"], HTTPException(401, message, {"WWW-Authenticate": "Bearer"}))
        return await refusal(scope, receive, send)

    def _has_key(self, scope: Scope) -> bool:
        scheme, _, key = header(scope, b"authorization").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(key.strip(), self._key)


def _is_open(path: str) -> bool:
    return path == "/" or path in HEALTH_ROUTES or path.startswith("/playground/")
