"""How a failure becomes a status and a JSON body."""

from collections.abc import Mapping

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import Response

from model_core.errors import RequestError, UnknownModel

OPENAI_PREFIX = "/v1/"
OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 503: "overloaded", 504: "timeout"}
INTERNAL = "The service failed on this request. Its log has the cause."


class Overloaded(HTTPException):
    def __init__(self) -> None:
        super().__init__(503, "The queue is full. Retry in a second.", {"Retry-After": "1"})


class ModelFailure(HTTPException):
    def __init__(self) -> None:
        super().__init__(500, INTERNAL)


class Error(BaseModel):
    error: str


class OpenAIErrorDetail(BaseModel):
    message: str
    type: str
    param: None = None
    code: str | None


class OpenAIError(BaseModel):
    error: OpenAIErrorDetail


def json_response(
    content: BaseModel | bytes, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    body = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(body, status, headers, "application/json")


def message_of(error: RequestError | HTTPException) -> str:
    return error.detail if isinstance(error, HTTPException) else str(error)


def error_response(path: str, error: RequestError | HTTPException) -> Response:
    """Under /v1 an error takes OpenAI's shape, and its 400 where ours is 422."""
    if isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
    else:
        status, headers = 404 if isinstance(error, UnknownModel) else 422, None
    if not path.startswith(OPENAI_PREFIX):
        return json_response(Error(error=message_of(error)), status, headers)
    no_such_route = status == 404 and not isinstance(error, UnknownModel)
    detail = OpenAIErrorDetail(
        message=message_of(error),
        type="server_error" if status >= 500 else "invalid_request_error",
        code=None if no_such_route else OPENAI_CODES.get(status),
    )
    return json_response(OpenAIError(error=detail), 400 if status == 422 else status, headers)
