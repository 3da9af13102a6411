"""Several workers on one socket, all serving the same version of each model.

uvicorn's own supervisor would restart them on SIGHUP, not reload.
"""

import logging
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from prometheus_client.multiprocess import mark_process_dead

from model_core.errors import PersonaError
from service.settings import Settings
from service.signals import on_hangup
from service.worker_process import Command, WorkerProcess

log = logging.getLogger(__name__)

POLL = 0.1
FIRST_RETRY, LONGEST_RETRY = 5, 60


class Stopping(Exception):
    """SIGTERM or SIGINT has come."""


class Supervisor:
    def __init__(self, bundles: Sequence[Path], settings: Settings, listener: socket.socket) -> None:
        self._bundles = bundles
        self._settings = settings
        self._listener = listener
        self._workers: list[WorkerProcess] = []
        self._stop_wanted = self._reload_wanted = False
        self._next_try, self._retry_delay = 0.0, FIRST_RETRY

    def run(self, on_ready: Callable[[], object]) -> None:
        signal.signal(signal.SIGINT, self._want_stop)
        signal.signal(signal.SIGTERM, self._want_stop)
        on_hangup(self._want_reload)
        os.environ["PYTHONSAFEPATH"] = "1"  # or a new worker would first import from the working folder
        with tempfile.TemporaryDirectory(prefix="persona-metrics-") as folder, suppress(Stopping):
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            try:
                self._start_missing()
                on_ready()
                self._watch()
            finally:
                self._listener.close()
                self._stop(self._workers)

    def _watch(self) -> None:
        while not self._stop_wanted:
            for worker in [worker for worker in self._workers if not worker.process.is_alive()]:
                log.error("Worker %s ended with status %s.", worker.process.pid, worker.process.exitcode)
                self._stop([worker])
            if self._reload_wanted:
                self._reload_wanted, self._next_try = False, 0.0
                self._reload(range(len(self._bundles)))
            due = not self._workers or time.monotonic() >= self._next_try
            if due and len(self._workers) < self._settings.workers:
                self._replace_dead()
            time.sleep(POLL)

    def _replace_dead(self) -> None:
        try:
            self._start_missing()
            self._retry_delay = FIRST_RETRY
        except PersonaError as error:
            log.error("A worker could not be replaced: %s", error)
            self._stop([worker for worker in self._workers if not worker.serving])
            if not any(worker.process.is_alive() for worker in self._workers):
                log.error("No worker is left, so the service stops.")
                raise SystemExit(1) from None  # with no message, which could block on an unread stderr
            self._next_try = time.monotonic() + self._retry_delay
            self._retry_delay = min(2 * self._retry_delay, LONGEST_RETRY)

    def _start_missing(self) -> None:
        """A new worker can load only what is on disk. If that has changed, all reload before it serves."""
        new = []
        while len(self._workers) < self._settings.workers:
            new.append(WorkerProcess(self._bundles, self._settings, self._listener))
            self._workers.append(new[-1])
        answers = self._answers(new)
        for worker in new:
            if worker not in answers:
                raise PersonaError(
                    "A worker died while loading the models. Is there memory for all the workers?"
                )
            if isinstance(answers[worker], PersonaError):
                raise answers[worker]
            worker.fingerprints = answers[worker]
        if changed := self._disputed():
            log.warning("A new worker found a changed bundle or block list, so all workers reload it.")
            self._reload(changed)
            if self._disputed():
                raise PersonaError("The workers did not load the same files. Is a bundle being written?")
        for worker in self._ask(new, "serve"):
            worker.serving = True
        if not all(worker.serving for worker in new):
            raise PersonaError("A worker died as it began to serve.")

    def _disputed(self) -> list[int]:
        """The places of the bundles that differ between workers."""
        living = [worker.fingerprints for worker in self._workers if worker.process.is_alive()]
        return [place for place, found in enumerate(zip(*living, strict=True)) if len(set(found)) > 1]

    def _reload(self, places: Iterable[int]) -> None:
        """Every worker changes to a bundle's new version, or none does."""
        for place in places:
            staged = set(self._ask(self._workers, "stage", place).values())
            agreed = staged.pop() if len(staged) == 1 else None
            for worker in self._ask(self._workers, "commit", place, agreed):
                worker.fingerprints[place] = agreed or worker.fingerprints[place]
        self._ask(self._workers, "announce")

    def _ask(
        self, workers: list[WorkerProcess], command: Command, *arguments: object
    ) -> dict[WorkerProcess, Any]:
        for worker in workers:
            worker.send(command, *arguments)
        return self._answers(workers)

    def _answers(self, workers: list[WorkerProcess]) -> dict[WorkerProcess, Any]:
        """The next answer of each worker that has not died."""
        answers = {}
        for worker in workers:
            with suppress(EOFError, OSError):
                while not worker.pipe.poll(POLL):
                    if self._stop_wanted:
                        raise Stopping
                answers[worker] = worker.pipe.recv()
        return answers

    def _stop(self, workers: list[WorkerProcess]) -> None:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join()
            worker.pipe.close()
            mark_process_dead(worker.process.pid)  # type: ignore[no-untyped-call]
        self._workers = [worker for worker in self._workers if worker not in workers]

    def _want_stop(self, *_: object) -> None:
        self._stop_wanted = True

    def _want_reload(self, *_: object) -> None:
        self._reload_wanted = True
