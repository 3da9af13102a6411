"""Callers that do more than send one request and wait."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count

from benchmarks.processes import Service, wait_until
from tests.service import rigged


class Call:
    """A request that has been sent, on a connection of its own."""

    def __init__(self, service, path="/respond", **body):
        self.connection = HTTPConnection("127.0.0.1", service.port, timeout=60)
        self.connection.request("POST", path, json.dumps(body), service.headers)

    def finish(self):
        """The status and the parsed body."""
        try:
            response = self.connection.getresponse()
            return response.status, json.load(response)
        finally:
            self.hang_up()

    def hang_up(self):
        self.connection.close()


class RiggedService(Service):
    def __init__(self, bundles, folder, **settings):
        super().__init__(bundles, folder, rigged.PROGRAM, **settings)
        self.env["RIG"] = str(folder)
        self.folder = folder

    @contextmanager
    def switched(self, name):
        (self.folder / "held").unlink(missing_ok=True)
        (self.folder / name).touch()
        try:
            yield
        finally:
            (self.folder / name).unlink()

    def wait_until_held(self):
        wait_until((self.folder / "held").exists)

    @contextmanager
    def stalled(self):
        """The scheduler is held in the middle of a first request, so that later ones queue."""
        with self.switched("gate"):
            first = Call(self, post="first", strategy="sample")
            self.wait_until_held()
            yield
        assert first.finish()[0] == 200

    def wait_for(self, metric, value, **labels):
        wait_until(lambda: self.metric(metric, **labels) == value)


@contextmanager
def traffic(service, posts, callers=3):
    """Yields a list that fills with (post, reply) while the block runs. A failed request fails the test."""
    replies, done = [], threading.Event()

    def call(start):
        for number in count(start):
            if done.wait(0.005):
                return
            post = posts[number % len(posts)]
            status, reply = Call(service, post=post).finish()
            assert status == 200, reply
            replies.append((post, reply))

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(call, start * 7) for start in range(callers)]
        try:
            wait_until(lambda: replies)
            yield replies
        finally:
            done.set()
            for caller in running:
                caller.result()
