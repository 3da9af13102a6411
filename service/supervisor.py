"""Several workers on one socket. uvicorn's own supervisor would restart them on SIGHUP, not reload."""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from queue import Empty, SimpleQueue

from prometheus_client.multiprocess import mark_process_dead

from model_core.errors import PersonaError
from service.logs import start_logging
from service.settings import Settings

log = logging.getLogger(__name__)

POLL = 0.5
RETRY_DELAY = 5


class Supervisor:
    def __init__(self, bundles: Sequence[Path], settings: Settings, listener: socket.socket) -> None:
        self._arguments = bundles, settings, listener
        self._count = settings.workers
        self._listener = listener
        self._workers: list[BaseProcess] = []
        self._signals: SimpleQueue[int] = SimpleQueue()
        self._next_try = 0.0

    def run(self, on_ready: Callable[[], object]) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda number, _: self._signals.put(number))
        with tempfile.TemporaryDirectory(prefix="persona-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            try:
                self._start_missing()
                on_ready()
                self._watch()
            finally:
                self._listener.close()
                for worker in self._workers:
                    worker.terminate()
                for worker in self._workers:
                    worker.join()

    def _watch(self) -> None:
        while True:
            with suppress(Empty):
                number = self._signals.get(timeout=POLL)
                if number in (signal.SIGINT, signal.SIGTERM):
                    return
                for worker in self._workers:
                    if worker.pid and worker.is_alive():
                        os.kill(worker.pid, number)
            self._replace_dead()

    def _replace_dead(self) -> None:
        for worker in [worker for worker in self._workers if not worker.is_alive()]:
            log.error("Worker %s ended with status %s.", worker.pid, worker.exitcode)
            self._workers.remove(worker)
            mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
        if time.monotonic() < self._next_try:
            return
        try:
            self._start_missing()
        except PersonaError as error:
            if not any(worker.is_alive() for worker in self._workers):
                raise
            log.error("A worker could not be replaced: %s", error)
            self._next_try = time.monotonic() + RETRY_DELAY

    def _start_missing(self) -> None:
        """Returns when all have reported, so that none is sent SIGHUP before it can handle one."""
        reports = [self._start_one() for _ in range(self._count - len(self._workers))]
        if failures := [failure for failure in map(_read_report, reports) if failure]:
            raise PersonaError(failures[0])

    def _start_one(self) -> Connection:
        spawn = multiprocessing.get_context("spawn")
        reader, writer = spawn.Pipe(duplex=False)
        with writer:
            worker = spawn.Process(target=_work, args=(*self._arguments, writer))
            worker.start()
        self._workers.append(worker)
        return reader


def _read_report(report: Connection) -> str:
    """Why a worker did not start; empty if it did."""
    with report:
        try:
            return str(report.recv())
        except EOFError:
            return "A worker died while loading the models. Is there memory for all the workers?"


def _work(bundles: Sequence[Path], settings: Settings, listener: socket.socket, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while it loads, Ctrl-C is the supervisor's to handle
    from service.worker import Worker  # the supervisor itself has no need of a runtime

    start_logging()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        worker = Worker(bundles, settings, lambda: report.send(""))
    except (PersonaError, OSError) as error:
        report.send(str(error))
    else:
        worker.serve_on(listener)


def _end_with_parent() -> None:
    """If the supervisor is killed, its workers must not keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
