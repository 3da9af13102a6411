"""Start the service."""

import logging
import os
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

from model_core.errors import PersonaError
from service.logs import json_logging
from service.settings import Settings, unknown_variables

log = logging.getLogger(__name__)


@json_logging()
def run(bundles: Sequence[Path], settings: Settings) -> None:
    for name in unknown_variables():
        log.warning("%s is not a setting, and is ignored.", name)
    with _bind(settings.host, settings.port) as listener:
        host, port = listener.getsockname()[:2]
        if not settings.api_key and ip_address(host).is_loopback:
            settings = settings.model_copy(update={"allowed_hosts": (settings.host, *settings.allowed_hosts)})
        elif not settings.api_key:
            log.warning("PERSONA_API_KEY is not set: anyone who can reach this port can use the service.")

        def announce() -> None:
            log.info("Ready at http://%s:%d", f"[{host}]" if ":" in host else host, port)

        if settings.workers == 1:
            from service.worker import Worker

            Worker(bundles, settings, announce).serve_on(listener)
        else:
            from service.supervisor import Supervisor

            Supervisor(bundles, settings, listener).run(announce)


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening: until the models are warm, a proxy is refused and tries another replica."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        if os.name == "posix":  # on Windows the option would let two services take one port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise PersonaError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    return listener
