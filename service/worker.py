"""One serving process, from loading to draining."""

import asyncio
import gc
import logging
import math
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import FrameType
from typing import cast

import uvicorn

from service.app import create_app
from service.connections import Connections
from service.dispatcher import Dispatcher
from service.models import Models
from service.protocol import HttpProtocol
from service.settings import Settings
from service.signals import on_hangup

log = logging.getLogger(__name__)

SWITCH_INTERVAL = 0.0005
"""The scheduler gives up the GIL in each call to the runtime. With Python's 5 ms, a busy event loop
would then keep it waiting that long, many times a step."""
ACCEPTS_AT_ONCE = 32
"""libuv accepts one connection for each listening descriptor in each turn of the loop. With only one,
a flood of new connections would wait seconds in the kernel, health checks among them, and see no 503."""
KEEP_ALIVE = 75
"""Longer than a proxy's usual 60 s, so that the proxy closes an idle connection first."""
LEAST_PATIENCE = 1.0
"""Seconds that a client has for its headers, however short a request's deadline is."""


class Worker(uvicorn.Server):
    def __init__(self, bundles: Sequence[Path], settings: Settings, on_ready: Callable[[], object]) -> None:
        self._on_ready = on_ready
        self._reload_wanted = False
        if settings.workers == 1:  # else the supervisor leads a reload
            on_hangup(self._want_reload)
        self._connections = Connections()
        self._dispatcher = Dispatcher(settings)
        self.models = Models(bundles, settings.engine_options())
        self._reloading: asyncio.Task[None] | None = None
        protocol = partial(HttpProtocol, self._connections, max(settings.timeout, LEAST_PATIENCE))
        config = uvicorn.Config(
            create_app(self.models, self._dispatcher, settings, lambda: self.should_exit),
            http=cast(type[asyncio.Protocol], protocol),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_lame_duck=settings.drain_delay,
            timeout_graceful_shutdown=math.ceil(max(settings.timeout, settings.batch_timeout)),
        )
        super().__init__(config)

    def serve_on(self, listener: socket.socket) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL)
        # Workers share this flag, and dup() resets it from ours: a busy worker would hang in accept().
        listener.setblocking(False)
        self.run([listener, *(listener.dup() for _ in range(ACCEPTS_AT_ONCE - 1))])

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        async with self._dispatcher.running():
            deadlines = asyncio.create_task(self._connections.enforce_deadlines())
            await super().serve(sockets)
            deadlines.cancel()
        log.info("Stopped.")

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        gc.freeze()  # all that is loaded stays, so no collection need look at it again
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        # One reload at a time. A signal that comes during one starts another after it.
        if self._reload_wanted and (self._reloading is None or self._reloading.done()):
            self._reload_wanted = False
            self._reloading = asyncio.create_task(asyncio.to_thread(self.models.reload))
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again, so a drained service exits with 0."""
        if sig == signal.SIGINT:
            self.config.timeout_lame_duck = 0  # at a terminal there is no load balancer to warn
            self.force_exit = self.should_exit
        self.should_exit = True

    def _want_reload(self, sig: int, frame: FrameType | None) -> None:
        self._reload_wanted = True
