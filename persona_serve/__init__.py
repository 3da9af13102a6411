"""persona-serve's public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from model_core import __version__
    from model_core.errors import PersonaError, RequestError
    from persona_serve.responder import Responder

__all__ = ["PersonaError", "RequestError", "Responder", "__version__"]
_MODULES = {
    "PersonaError": "model_core.errors",
    "RequestError": "model_core.errors",
    "Responder": "persona_serve.responder",
    "__version__": "model_core",
}


def __getattr__(name: str) -> Any:
    """Imports wait until here, so that `__main__` runs first and most commands start without NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
