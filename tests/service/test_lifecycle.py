"""Starting, reloading and stopping, with one worker and with several."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from benchmarks.processes import PERSONA, Redis, Service, environment, wait_until
from model_core.bundle import verify
from persona_serve import Responder
from tests.service.calls import Call, RiggedService, traffic

POSTS = ["How is the soup?", "Did you see the boat?", "Tell me about the rain today", "hello"]


@pytest.fixture
def current(speaker_bundle, tmp_path):
    return shutil.copytree(speaker_bundle, tmp_path / "current")


def replace(bundle, source):
    shutil.rmtree(bundle)
    shutil.copytree(source, bundle)


def damage(bundle):
    next(bundle.glob("step*.onnx")).write_bytes(b"cut short")


def listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def worker_ids(service):
    return [record["pid"] for record in service.records() if record["message"].startswith("Loaded")]


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def versions(service, workers):
    """What each of two workers serves."""

    def without(other):
        with paused(other):
            return Call(service, post="hello").finish()[1]["version"]

    return [without(other) for other in reversed(workers)]


def two_workers(service):
    return wait_until(lambda: "Ready" in service.log and len(ids := worker_ids(service)) == 2 and ids)


def failure_of(*arguments, **settings):
    command = [*PERSONA, "serve", *map(str, arguments)]
    run = subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    return run.stderr.splitlines()[-1]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_reload_drops_no_request_refuses_damage_and_never_serves_the_old_replies(
    current, profile_bundle, tmp_path, workers
):
    def expected():
        responder = Responder(current, threads=1)
        return {post: responder.respond(post).model_dump() for post in POSTS}

    old = expected()
    with (
        Redis(tmp_path) as redis,
        Service([current], tmp_path, workers=workers, redis_url=redis.url) as service,
        traffic(service, POSTS) as replies,
    ):
        wait_until(lambda: "Ready" in service.log and all(service.respond(post)["cached"] for post in POSTS))
        damage(current)
        service.reload()
        assert service.metric("persona_errors_total", source="reload") == workers
        assert "damaged" in service.log
        assert service.respond("hello")["version"] == old["hello"]["version"]

        replace(current, profile_bundle)
        new = expected()
        service.reload()
        for post in POSTS * 3:
            assert Call(service, post=post).finish()[1] | {"cached": False} == new[post]
    assert new["hello"]["version"] != old["hello"]["version"]
    assert all(reply | {"cached": False} in (old[post], new[post]) for post, reply in replies)


def test_a_reload_finishes_started_work_on_the_old_model_and_rereads_the_block_list(current, tmp_path):
    (blocked := tmp_path / "blocked.txt").write_text("nothing\n")
    with RiggedService([current], tmp_path, block_extra=blocked, timeout=60) as service:
        assert "soup" in service.respond(POSTS[0])["response"]
        with service.switched("slow"):
            started = Call(service, post=POSTS[0], min_length=128, max_length=128)
            service.wait_for("persona_running", 1)
            blocked.write_text("soup\n")
            service.reload()
        assert "soup" in started.finish()[1]["response"]
        assert "soup" not in service.respond(POSTS[0])["response"].split()


def test_the_port_opens_after_warm_up_and_sigterm_drains(speaker_bundle, tmp_path):
    service = RiggedService([speaker_bundle], tmp_path, drain_delay=1, timeout=60)
    with service.switched("gate"):
        service.launch()
        service.wait_until_held()
        was_listening = listening(service.port)
    try:
        assert not was_listening
        wait_until(lambda: listening(service.port))
        assert service.client.get("/readyz").status_code == 200
        with service.stalled():
            queued = Call(service, post="queued")
            service.wait_for("persona_queued", 1)
            service.send(signal.SIGTERM)
            wait_until(lambda: service.client.get("/readyz").status_code == 503)
            wait_until(lambda: not listening(service.port))
        assert queued.finish()[0] == 200
        assert service.process.wait(60) == 0
    finally:
        service.close()


def test_workers_sum_their_metrics_and_a_dead_one_is_replaced(speaker_bundle, tmp_path):
    with Service([speaker_bundle], tmp_path, workers=2) as service:
        for resting in two_workers(service):
            with paused(resting):  # so that each worker answers some
                assert [Call(service, post=post).finish()[0] for post in POSTS] == [200] * 4
        os.kill(worker_ids(service)[0], signal.SIGKILL)
        wait_until(lambda: len(worker_ids(service)) == 3)
        assert service.metric("persona_computed_total") == 8
        assert service.metric("persona_cache_total", result="miss") == 8

        service.process.kill()
        wait_until(lambda: service.log.count("Stopped.") and not listening(service.port))


def test_a_replacement_that_finds_a_new_bundle_brings_the_others_to_it(current, profile_bundle, tmp_path):
    with Service([current], tmp_path, workers=2) as service:
        killed, survivor = two_workers(service)
        replace(current, profile_bundle)
        os.kill(killed, signal.SIGKILL)
        wait_until(lambda: service.log.count("Reload finished") == 2)
        [replacement] = set(worker_ids(service)) - {killed, survivor}
        assert versions(service, [survivor, replacement]) == [verify(profile_bundle)] * 2


def test_a_reload_that_one_worker_fails_changes_none_and_the_last_death_ends_the_service(
    current, speaker_bundle, profile_bundle, tmp_path
):
    with Service([current], tmp_path, workers=2) as service:
        workers = two_workers(service)
        replace(current, profile_bundle)
        with paused(workers[1]):
            service.send(signal.SIGHUP)
            wait_until(lambda: len(worker_ids(service)) == 3)
            damage(current)
        wait_until(lambda: service.log.count("Reload finished") == 2)
        assert versions(service, workers) == [verify(speaker_bundle)] * 2

        os.kill(workers[0], signal.SIGKILL)
        wait_until(lambda: "could not be replaced" in service.log)
        assert service.respond("hello")["version"] == verify(speaker_bundle)
        os.kill(workers[1], signal.SIGKILL)
        assert service.process.wait(60) == 1
        assert not listening(service.port)


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_does_no_harm_while_the_service_starts(speaker_bundle, tmp_path, workers):
    service = Service([speaker_bundle], tmp_path, workers=workers)
    service.env["PYTHONPROFILEIMPORTTIME"] = "1"  # the log then shows when the first slow import is under way

    def hang_up_until_ready():
        assert service.process.poll() is None
        service.send(signal.SIGHUP)
        return listening(service.port)

    service.launch()
    try:
        wait_until(lambda: "typer" in service.log)
        wait_until(hang_up_until_ready)
        assert service.respond("hello")["response"]
        assert service.stop() == 0
    finally:
        service.close()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_damaged_bundle_stops_the_start_with_a_message(current, workers):
    damage(current)
    assert "is damaged" in failure_of(current, "--workers", workers, port=0)


def test_two_bundles_of_one_name_stop_the_start_with_a_message(current):
    assert "named 'current'" in failure_of(current, current, port=0)


def test_a_port_in_use_stops_the_start_with_a_message(service, current):
    assert "--port" in failure_of(current, "--port", service.port)
