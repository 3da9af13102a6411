"""The routes that an orchestrator and Prometheus poll."""

from collections.abc import Callable
from typing import Literal

from fastapi import FastAPI
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse

from service.errors import Error
from service.metrics import scrape

DRAINING = "The service is shutting down."


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def add_routes(app: FastAPI, draining: Callable[[], bool]) -> None:
    @app.get("/healthz")
    async def health() -> Health:
        """The process answers."""
        return Health()

    @app.get("/readyz", responses={503: {"model": Error, "description": DRAINING}})
    async def ready() -> Health:
        """The models are warm, since the port opens only then, and the service is not shutting down."""
        if draining():
            raise HTTPException(503, DRAINING)
        return Health()

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> PlainTextResponse:
        """Prometheus metrics, summed over the workers."""
        return PlainTextResponse(scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
