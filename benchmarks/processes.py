"""Real `persona serve` and redis-server processes on free loopback ports, for tests and benchmarks.

with Redis(tmp_path) as redis, Service([bundle], tmp_path, redis_url=redis.url) as service:
    service.client.post("/respond", json={"post": "Hello"})
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from unittest import SkipTest

import httpx
from prometheus_client.parser import text_string_to_metric_families

PERSONA = (sys.executable, "-m", "persona_serve")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """The condition's first true value. The limit is generous, since it only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s."
        time.sleep(0.01)
    return value


def require_program(name):
    """Its path. Without it the test is skipped, or in CI fails."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise (FileNotFoundError if os.environ.get("CI") else SkipTest)(f"{name} is not installed.")
    return path


def environment(**settings):
    """This process's variables, with `settings` as the only PERSONA_* ones."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PERSONA_")}
    return inherited | {f"PERSONA_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """A program that listens on `port` and logs to a file in `folder`. It can be started again."""

    def __init__(self, command, folder, port, env=None):
        self.command = [str(part) for part in command]
        self.port = port
        self.env = env
        self.log_path = Path(folder) / f"{type(self).__name__.lower()}-{port}.log"

    def launch(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def start(self):
        self.launch()
        try:
            wait_until(self._listening)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def send(self, number):
        self.process.send_signal(number)

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.send(number)
        self.send(signal.SIGCONT)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text()

    def _listening(self):
        assert self.process.poll() is None, f"{self.command} ended:\n{self.log}"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.stop()


class Redis(Process):
    """`options` are redis-server's own arguments, such as "--requirepass", "secret"."""

    def __init__(self, folder, *options, port=None):
        port = port or free_port()
        command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        super().__init__([*command, "--dir", folder, *options], folder, port)
        self.url = f"redis://127.0.0.1:{port}"


class Service(Process):
    """`settings` are the PERSONA_* variables in lower case. `client` sends the API key, if one is set."""

    def __init__(self, bundles, folder, program=PERSONA, **settings):
        settings = {"port": free_port(), "threads": 1, "drain_delay": 0} | settings
        super().__init__([*program, "serve", *bundles], folder, settings["port"], environment(**settings))
        self.url = f"http://127.0.0.1:{self.port}"
        self.headers = {"Authorization": f"Bearer {settings['api_key']}"} if settings.get("api_key") else {}

    @cached_property
    def client(self):
        return httpx.Client(base_url=self.url, headers=self.headers, timeout=60, trust_env=False)

    def close(self):
        self.client.close()
        super().close()

    def respond(self, post, **fields):
        """The reply to a request that must succeed."""
        response = self.client.post("/respond", json={"post": post, **fields})
        assert response.status_code == 200, response.text
        return response.json()

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels."""
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def records(self):
        """The log's finished lines, parsed."""
        return [json.loads(line) for line in self.log.split("\n")[:-1]]

    def reload(self):
        """Send SIGHUP and wait until every worker has dealt with it."""
        expected = self.log.count("Reload finished") + int(self.env.get("PERSONA_WORKERS") or 1)
        self.send(signal.SIGHUP)
        wait_until(lambda: self.log.count("Reload finished") >= expected)
