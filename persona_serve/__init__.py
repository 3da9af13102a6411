"""persona-serve's public Python API."""

from typing import TYPE_CHECKING, Any

from model_core import __version__
from model_core.errors import PersonaError, RequestError

if TYPE_CHECKING:
    from persona_serve.responder import Responder

__all__ = ["PersonaError", "RequestError", "Responder", "__version__"]


def __getattr__(name: str) -> Any:
    """Commands that answer no request then start without NumPy and pydantic."""
    if name != "Responder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from persona_serve.responder import Responder

    return Responder
