"""A valid request's way: look in the cache, share or schedule the work, keep the reply."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from model_core.engine import Engine, Job
from model_core.errors import RequestError
from model_core.request import Reply, Request
from service import metrics
from service.cache import choose_cache
from service.errors import ModelFailure, Overloaded
from service.scheduler import Result, Scheduler, Work
from service.settings import Settings

Answer = bytes | RequestError | ModelFailure
"""A reply's JSON, or why there is none."""
TOKENS_PER_PLACE = 128


@dataclass(slots=True)
class Flight:
    """One computation and all who wait for it."""

    work: Work
    places: int
    """How much of its queue it takes."""
    waiters: set[asyncio.Future[Answer]] = field(default_factory=set)


class Dispatcher:
    """Runs on the event loop. Cancelling a call drops the work that nobody else waits for."""

    def __init__(self, settings: Settings) -> None:
        self._cache = choose_cache(settings)
        self._scheduler = Scheduler(self._land)
        self._capacity = {False: settings.queue_size, True: settings.batch_queue_size}
        # Single requests and batch calls have a queue each, so neither takes the other's room.
        self._flights: dict[bool, dict[object, Flight]] = {False: {}, True: {}}
        self._taken = {False: 0, True: 0}
        # Lines are looked up on a thread of their own, so they wait for no search, and the loop for neither.
        self._matcher = ThreadPoolExecutor(1, "lines")
        self._matching = {False: 0, True: 0}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._cache.open()
        self._scheduler.start()
        try:
            yield
        finally:
            self._scheduler.stop()
            self._matcher.shutdown(cancel_futures=True)
            await self._cache.close()

    def room(self, bulk: bool) -> int:
        """Work counts until the loop has its result, so a loop that falls behind also turns callers away."""
        return max(0, self._capacity[bulk] - self._taken[bulk])

    def room_for(self, engines: Sequence[Engine], bulk: bool) -> int:
        """For a request that is not yet read. A line can be given even while the queue is full."""
        has_lines = any(engine.lines for engine in engines)
        return self._capacity[bulk] - self._matching[bulk] if has_lines else self.room(bulk)

    async def prepare(self, engine: Engine, request: Request, bulk: bool) -> Work:
        if not engine.lines:
            return Work(engine, engine.prepare(request), bulk)
        if self._matching[bulk] >= self._capacity[bulk]:
            raise Overloaded
        self._matching[bulk] += 1
        try:
            job = await asyncio.get_running_loop().run_in_executor(self._matcher, engine.prepare, request)
        finally:
            self._matching[bulk] -= 1
        return Work(engine, job, bulk)

    async def answer(self, engine: Engine, request: Request) -> bytes:
        [outcome] = await self.answer_all([await self.prepare(engine, request, bulk=False)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def answer_all(self, works: Sequence[Work]) -> list[Answer]:
        """The works are of one call, which is admitted whole or not at all."""
        keys = [work.job.key for work in works if work.job.key and not self._flight(work)]
        found = dict(zip(keys, await self._cache.get(keys), strict=True)) if keys else {}
        hits = [found.get(work.job.key or "") for work in works]
        misses = [work for work, hit in zip(works, hits, strict=True) if hit is None]
        searched = [work for work in misses if not work.job.lines]
        computed = iter(await self._compute(searched) if searched else ())
        metrics.HITS.inc(len(works) - len(misses))
        return [
            hit or (self._authored(work) if work.job.lines else next(computed))
            for work, hit in zip(works, hits, strict=True)
        ]

    def _authored(self, work: Work) -> bytes:
        metrics.MISSES.inc(work.job.key is not None)
        return self._keep(work.job, work.engine.authored(work.job))

    async def _compute(self, works: Sequence[Work]) -> list[Answer]:
        self._launch(works)
        loop = asyncio.get_running_loop()
        seats = [(self._flights[work.bulk][_identity(work)], loop.create_future()) for work in works]
        for flight, waiter in seats:
            flight.waiters.add(waiter)
        try:
            return [await waiter for _, waiter in seats]
        except asyncio.CancelledError:
            for flight, waiter in seats:
                self._leave(flight, waiter)
            raise

    def _launch(self, works: Sequence[Work]) -> None:
        new = {_identity(work): work for work in works if not self._flight(work)}
        if new:
            bulk = works[0].bulk
            if len(new) > self.room(bulk):
                raise Overloaded
            for key, work in new.items():
                self._flights[bulk][key] = flight = Flight(work, _places(work))
                self._taken[bulk] += flight.places
            self._scheduler.submit(list(new.values()))
        metrics.MISSES.inc(sum(work.job.key is not None for work in new.values()))
        metrics.SHARED.inc(len(works) - len(new))

    def _leave(self, flight: Flight, waiter: asyncio.Future[Answer]) -> None:
        flight.waiters.discard(waiter)
        if not flight.waiters and self._flight(flight.work) is flight:
            self._end(flight)
            self._scheduler.cancel(flight.work)

    def _land(self, finished: list[tuple[Work, Result]]) -> None:
        for work, result in finished:
            outcome = self._keep(work.job, result) if isinstance(result, Reply) else result
            if (flight := self._flight(work)) and flight.work is work:
                self._end(flight)
                for waiter in flight.waiters:
                    if not waiter.done():
                        waiter.set_result(outcome)

    def _end(self, flight: Flight) -> None:
        del self._flights[flight.work.bulk][_identity(flight.work)]
        self._taken[flight.work.bulk] -= flight.places

    def _flight(self, work: Work) -> Flight | None:
        return self._flights[work.bulk].get(_identity(work))

    def _keep(self, job: Job, reply: Reply) -> bytes:
        body = reply.model_dump_json().encode()
        if job.key:
            # Inside a JSON string every quote is escaped, so no text can match.
            self._cache.put(job.key, body.replace(b'"cached":false', b'"cached":true', 1))
        return body


def _places(work: Work) -> int:
    """A long single request counts as several. It is still admitted while any room is left."""
    return 1 if work.bulk else max(1, work.engine.searcher.places(work.job) // TOKENS_PER_PLACE)


def _identity(work: Work) -> object:
    """Equal for works that can share a computation."""
    return work.job.key or work.job
