"""A worker in a process of its own, and the commands that it takes from the supervisor."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from model_core.errors import PersonaError
from service.logs import json_logging
from service.settings import Settings
from service.signals import on_hangup

if TYPE_CHECKING:
    from service.models import Models

Command = Literal["stage", "commit", "announce", "serve"]
"""The first three are methods of `Models`. Each command gets one answer."""


class WorkerProcess:
    """It loads the models, answers with their fingerprints or an error, and serves only when told to."""

    def __init__(self, bundles: Sequence[Path], settings: Settings, listener: socket.socket) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.pipe, theirs = spawn.Pipe()
        with theirs:
            self.process = spawn.Process(target=_work, args=(bundles, settings, listener, theirs))
            self.process.start()
        self.fingerprints: list[str] = []
        self.serving = False

    def send(self, command: Command, *arguments: object) -> None:
        with suppress(OSError):  # it has died, which the wait for its answer finds
            self.pipe.send((command, *arguments))


def _work(bundles: Sequence[Path], settings: Settings, listener: socket.socket, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while it loads, Ctrl-C is the supervisor's to handle
    on_hangup(signal.SIG_IGN)  # no worker reloads alone
    from service.worker import Worker  # the supervisor itself has no need of a runtime

    def on_ready() -> None:
        pipe.send(None)
        threading.Thread(target=_obey, args=(worker.models, pipe), daemon=True).start()

    threading.Thread(target=_end_with_parent, daemon=True).start()
    with json_logging():
        try:
            worker = Worker(bundles, settings, on_ready)
        except (PersonaError, OSError) as error:
            pipe.send(PersonaError(str(error)))
            return
        pipe.send(worker.models.fingerprints)
        if _obey(worker.models, pipe):
            worker.serve_on(listener)


def _obey(models: "Models", pipe: Connection) -> bool:
    """Carry out commands. Returns True when told to serve, and False when the supervisor has gone."""
    with suppress(EOFError, OSError):
        while True:
            command, *arguments = pipe.recv()
            if command == "serve":
                return True
            pipe.send(getattr(models, command)(*arguments))
    return False


def _end_with_parent() -> None:
    """If the supervisor is killed, its workers must not keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
