"""The scheduler's turns, taken one at a time on a made-up clock."""

from types import SimpleNamespace

import pytest

from model_core.engine import Engine
from model_core.request import Request
from service import scheduler
from service.scheduler import ADMIT_EVERY, Scheduler, Work


class Driver:
    def __init__(self, monkeypatch):
        self.turns, self.finished, self.costs, self._now = 0, {}, {}, 0.0
        self.scheduler = Scheduler(lambda done: self.finished.update((work, self.turns) for work, _ in done))
        step = scheduler.Lane.step

        def timed_step(lane, *arguments):
            self._now += self.costs.get(lane.engine, 1)
            return step(lane, *arguments)

        monkeypatch.setattr(scheduler.Lane, "step", timed_step)
        monkeypatch.setattr(scheduler, "time", SimpleNamespace(perf_counter=lambda: self._now))

    def submit(self, engine, steps, count=1, bulk=False, **fields):
        """Works that take exactly `steps` steps each."""
        request = Request(**{"post": "Hello", "min_length": steps, "max_length": steps} | fields)
        works = [Work(engine, engine.prepare(request), bulk) for _ in range(count)]
        self.scheduler.submit(works)
        return works

    def turn(self, count=1):
        for _ in range(count):
            self.turns += 1
            self.scheduler._turn(SimpleNamespace(call_soon_threadsafe=lambda call, done: call(done)))

    def finish(self, works):
        """The turn in which each work finished."""
        while not all(work in self.finished for work in works):
            self.turn()
        return [self.finished[work] for work in works]


@pytest.fixture
def driver(monkeypatch):
    return Driver(monkeypatch)


@pytest.fixture
def engine(speaker_bundle):
    return Engine(speaker_bundle)


def test_a_short_request_joins_a_long_one_and_leaves_first(driver, engine):
    long = driver.submit(engine, 10)
    driver.turn(2)
    assert driver.finish(long + driver.submit(engine, 3)) == [10, 5]


def test_a_full_batch_takes_waiting_requests_in_their_order(driver, engine):
    engine.searcher.runtime.max_batch = 2
    assert driver.finish(driver.submit(engine, 4, count=5)) == [4, 4, 8, 8, 12]


def test_a_trickle_waits_a_few_steps_to_enter_a_busy_batch_but_a_group_does_not(driver, engine):
    driver.submit(engine, 30, count=9)
    driver.turn()
    assert driver.finish(driver.submit(engine, 1)) == [1 + ADMIT_EVERY]
    assert driver.finish(driver.submit(engine, 1, count=3)) == [2 + ADMIT_EVERY] * 3


def test_a_batch_call_gets_half_of_the_time_however_large_it_is(driver, engine):
    driver.submit(engine, 30, count=100, bulk=True)
    driver.turn(5)
    assert driver.finish(driver.submit(engine, 4)) == [5 + 2 * 4]


def test_a_slow_model_gets_fewer_turns_than_a_quick_one(driver, engine, profile_bundle):
    driver.costs[engine] = 4
    slow, quick = driver.submit(engine, 3), driver.submit(Engine(profile_bundle), 8)
    assert driver.finish(quick + slow) == [10, 11]


def test_cancelled_work_frees_its_place_and_is_never_delivered(driver, engine):
    engine.searcher.runtime.max_batch = 1
    running, waiting, last = driver.submit(engine, 5, count=3)
    driver.turn(2)
    driver.scheduler.cancel(running)
    driver.scheduler.cancel(waiting)
    driver.finish([last])
    assert driver.finished == {last: 7}
