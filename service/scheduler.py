"""Continuous batching: one thread steps the models, admitting and retiring requests between steps."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from model_core.decoding.search import Search
from model_core.engine import Engine, Job
from model_core.errors import RequestError
from model_core.request import Reply
from service import metrics
from service.errors import ModelFailure

log = logging.getLogger(__name__)

ADMIT_EVERY = 3
"""Each admission runs the encoder and copies the batch's state, so a busy batch takes in a trickle of
requests only every few steps. A group that is a third of the batch's size enters at once."""

Result = Reply | RequestError | ModelFailure


@dataclass(eq=False, slots=True)
class Work:
    engine: Engine
    job: Job
    bulk: bool
    """Part of a batch call."""


class Lane:
    """One model's single requests, or its batch calls. Kept apart, neither waits for the other's places."""

    def __init__(self, engine: Engine, seconds: float) -> None:
        self.engine = engine
        self.seconds = seconds
        """Time spent here. The lane that has had least goes next."""
        self.waiting: dict[Job, Work] = {}
        self.running: dict[Job, Work] = {}
        self.abandoned: list[Job] = []
        self.since_admission = 0
        self.search = Search[Job](engine.searcher)

    def step(self, dropped: list[Job], admitted: list[Job]) -> Sequence[tuple[Job, Result]]:
        try:
            if dropped:
                self.search.drop(set(dropped))
            if admitted:
                self.search.add(admitted)
            return [(job, self.engine.reply(job, ranked)) for job, ranked in self.search.step()]
        except Exception:
            log.exception("A batch failed. Its requests are run again one by one.")
            self.search = Search(self.engine.searcher)
            return [(job, self._alone(job)) for job in self.running]

    def _alone(self, job: Job) -> Result:
        try:
            return self.engine.answer([job])[0]
        except Exception:
            log.exception("The model %s failed on a request.", self.engine.name)
            metrics.MODEL_ERRORS.inc()
            return ModelFailure()


class Scheduler:
    """Its public methods are for the event loop, where `deliver` is called too.

    The lock covers the lanes and their lists. Only the thread changes `running`, so it reads that freely.
    """

    def __init__(self, deliver: Callable[[list[tuple[Work, Result]]], None]) -> None:
        self._deliver = deliver
        self._lanes: dict[tuple[Engine, bool], Lane] = {}
        self._lock = threading.Condition(threading.Lock())
        self._stopping = False

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._thread = threading.Thread(target=self._run, args=[loop], name="scheduler", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._lock.notify()
        self._thread.join()

    def submit(self, works: Sequence[Work]) -> None:
        metrics.QUEUED.inc(len(works))
        with self._lock:
            for work in works:
                key = work.engine, work.bulk
                if key not in self._lanes:
                    least = min((lane.seconds for lane in self._lanes.values()), default=0.0)
                    self._lanes[key] = Lane(work.engine, least)
                self._lanes[key].waiting[work.job] = work
            self._lock.notify()

    def cancel(self, work: Work) -> None:
        with self._lock:
            if (lane := self._lanes.get((work.engine, work.bulk))) is None:
                return
            if lane.waiting.pop(work.job, None):
                metrics.QUEUED.dec()
                metrics.DROPPED.inc()
            else:
                lane.abandoned.append(work.job)

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self._stopping:
            self._turn(loop)

    def _turn(self, loop: asyncio.AbstractEventLoop) -> None:
        """One step of one lane. An idle lane goes, and with it the last hold on a replaced model."""
        with self._lock:
            self._lanes = {key: lane for key, lane in self._lanes.items() if lane.waiting or lane.running}
            if not self._lanes:
                self._lock.wait_for(lambda: self._lanes or self._stopping)
                return
            lane = min(self._lanes.values(), key=lambda lane: lane.seconds)
            dropped = _retire(lane)
            admitted = _admit(lane, dropped)
        started = time.perf_counter()
        results = lane.step(dropped, admitted)
        lane.seconds += time.perf_counter() - started
        if lane.running:
            metrics.BATCH_SIZE.observe(len(lane.running))
        if results:
            metrics.RUNNING.dec(len(results))
            metrics.COMPUTED.inc(len(results))
            finished = [(lane.running.pop(job), result) for job, result in results]
            loop.call_soon_threadsafe(self._deliver, finished)


def _retire(lane: Lane) -> list[Job]:
    dropped = [job for job in lane.abandoned if lane.running.pop(job, None)]
    lane.abandoned.clear()
    if dropped:
        metrics.RUNNING.dec(len(dropped))
        metrics.DROPPED.inc(len(dropped))
    return dropped


def _admit(lane: Lane, dropped: list[Job]) -> list[Job]:
    admitted = lane.search.fitting(lane.waiting, dropped)
    lane.since_admission += 1
    trickle = len(admitted) * ADMIT_EVERY < len(lane.running)
    if not admitted or (trickle and lane.since_admission < ADMIT_EVERY):
        return []
    lane.since_admission = 0
    for job in admitted:
        lane.running[job] = lane.waiting.pop(job)
    metrics.QUEUED.dec(len(admitted))
    metrics.RUNNING.inc(len(admitted))
    return admitted
