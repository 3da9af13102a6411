"""Keeps web pages from using a service that has no key.

Any page can make a browser POST to loopback, and can read the answers too once its own host name resolves
there (DNS rebinding). The first shows in the Origin header, the second in Host.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import error_response
from service.middleware import header

LOCAL_NAMES = ("localhost", "host.docker.internal")
FOREIGN_HOST = "This host name is not served. Add it to PERSONA_ALLOWED_HOSTS."
FOREIGN_ORIGIN = "Pages of this origin may not call the service. Add it to PERSONA_CORS_ORIGINS."


class RefuseForeign:
    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self._app = app
        self._hosts = {*LOCAL_NAMES, *map(host_name, hosts)}
        self._origins = origins
        self._serves = lru_cache(maxsize=16)(self._is_own_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = header(scope, b"host")
        if not self._serves(host):
            message = FOREIGN_HOST
        elif not self._is_own_origin(scope, host):
            message = FOREIGN_ORIGIN
        else:
            return await self._app(scope, receive, send)
        return await error_response(scope["path"], HTTPException(403, message))(scope, receive, send)

    def _is_own_host(self, host: bytes) -> bool:
        """No page can rebind an address, and no browser leaves the header out."""
        name = host_name(host.decode("latin-1"))
        return not host or name in self._hosts or name.endswith(".localhost") or _is_address(name)

    def _is_own_origin(self, scope: Scope, host: bytes) -> bool:
        origin = header(scope, b"origin")
        return (
            not origin
            or origin.partition(b"://")[2] == host
            or header(scope, b"sec-fetch-site") == b"same-origin"  # behind a proxy that rewrites Host
            or "*" in self._origins
            or origin.decode("latin-1") in self._origins
        )


def host_name(host: str) -> str:
    """Without its port."""
    return re.sub(r":\d*$", "", host).lower().removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        ip_address(name.removeprefix("[").removesuffix("]"))
    except ValueError:
        return False
    return True
