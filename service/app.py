"""The routes and the middleware, put together."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from model_core import __version__
from model_core.errors import RequestError
from model_core.request import MAX_BYTES
from service import chat_completions, health, page, respond
from service.dispatcher import Dispatcher
from service.errors import OPENAI_PREFIX, error_response
from service.middleware import HEALTH_ROUTES, Observe, RequireKey
from service.models import Models
from service.origins import RefuseForeign
from service.settings import Settings


def create_app(
    models: Models, dispatcher: Dispatcher, settings: Settings, draining: Callable[[], bool]
) -> FastAPI:
    app = (KeyedApp if settings.api_key else FastAPI)(
        title="persona-serve",
        version=__version__,
        description=f"In-character replies. A request body holds at most {MAX_BYTES} bytes.",
        docs_url=None,  # both documentation pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        # Left on, it looks for an OpenTelemetry provider on each request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestError: _refuse, HTTPException: _refuse},
        generate_unique_id_function=lambda route: route.name,
    )
    respond.add_routes(app, models, dispatcher, settings)
    health.add_routes(app, draining)
    chat_completions.add_routes(app, models, dispatcher, settings)
    page.add_routes(app)
    # Innermost first: a browser's preflight carries no key, and every answer is counted.
    if settings.api_key:
        app.add_middleware(RequireKey, key=settings.api_key.get_secret_value())
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    if settings.allowed_hosts and "*" not in settings.allowed_hosts:
        app.add_middleware(RefuseForeign, hosts=settings.allowed_hosts, origins=settings.cors_origins)
    paths = {route.path for route in app.routes if isinstance(route, Route)}
    app.add_middleware(Observe, paths=paths, access_log=settings.access_log)
    return app


async def _refuse(http: Request, error: RequestError | HTTPException) -> Response:
    return error_response(http.scope["path"], error)


class KeyedApp(FastAPI):
    """Its schema tells of the key, which is checked before FastAPI sees a request."""

    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path in schema["paths"].keys() - HEALTH_ROUTES:
            shape = "OpenAIError" if path.startswith(OPENAI_PREFIX) else "Error"
            content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape}"}}}
            for operation in schema["paths"][path].values():
                operation["security"] = [{"key": []}]
                operation["responses"]["401"] = {"description": "No key, or a wrong one.", "content": content}
        return schema
