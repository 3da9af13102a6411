import select
import socket

import pytest

from benchmarks.processes import wait_until
from service.settings import MAX_BATCH
from tests.service.calls import Call, RiggedService
from tests.service.rigged import POISON, SECRET

QUEUE = 8  # places behind the request that stalls the scheduler
LONG = {"min_length": 128, "max_length": 128}


@pytest.fixture(scope="module")
def rigged(speaker_bundle, tmp_path_factory):
    settings = {"queue_size": 1 + QUEUE, "batch_queue_size": MAX_BATCH + 1, "timeout": 60}
    with RiggedService([speaker_bundle], tmp_path_factory.mktemp("rigged"), **settings) as service:
        yield service


def answered(call):
    return bool(select.select([call.connection.sock], [], [], 0)[0])


def test_a_full_queue_refuses_new_work_and_health_checks_still_answer(rigged):
    with rigged.stalled():
        accepted = [Call(rigged, post=f"queued {number}") for number in range(QUEUE)]
        rigged.wait_for("persona_queued", QUEUE)
        for number in range(4 * QUEUE):
            refused = rigged.client.post("/respond", json={"post": f"too many {number}"})
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "queue" in refused.json()["error"]
        assert rigged.metric("persona_queued") == QUEUE
        assert rigged.client.get("/healthz").status_code == 200
        assert rigged.client.post("/v1/chat/completions", json={}).json()["error"]["code"] == "overloaded"
        assert rigged.metric("persona_requests_total", route="/respond", status="503") == 4 * QUEUE
    assert [call.finish()[0] for call in accepted] == [200] * QUEUE
    assert not rigged.respond("too many 0")["cached"]


def test_waiting_requests_share_decoder_steps(rigged):
    with rigged.stalled():
        steps = rigged.metric("persona_batch_size_count")
        calls = [Call(rigged, post=f"together {n}", min_length=20, max_length=20) for n in range(QUEUE)]
        rigged.wait_for("persona_queued", QUEUE)
    assert [call.finish()[0] for call in calls] == [200] * QUEUE
    assert 20 <= rigged.metric("persona_batch_size_count") - steps < 40


def test_a_short_reply_does_not_wait_for_long_neighbours(rigged):
    with rigged.switched("slow"):
        long = [Call(rigged, post=f"long {number}", **LONG) for number in range(5)]
        rigged.wait_for("persona_running", 5)
        rigged.respond("short", max_length=2)
        assert not any(map(answered, long))
    assert [call.finish()[0] for call in long] == [200] * 5


def test_identical_simultaneous_requests_compute_once_even_if_the_first_caller_leaves(rigged):
    with rigged.stalled():
        computed, shared = (
            rigged.metric("persona_computed_total"),
            rigged.metric("persona_cache_total", result="shared"),
        )
        gone = rigged.metric("persona_requests_total", status="499")
        first = Call(rigged, post="the same")
        rigged.wait_for("persona_queued", 1)
        others = [Call(rigged, post="the same") for _ in range(2 * QUEUE)]
        rigged.wait_for("persona_cache_total", shared + len(others), result="shared")
        first.hang_up()
        rigged.wait_for("persona_requests_total", gone + 1, status="499")
    answers = [call.finish() for call in others]
    assert answers == [(200, answers[0][1])] * len(others)
    assert rigged.metric("persona_computed_total") == computed + 2  # with the one that stalled


def test_the_queued_work_of_a_caller_who_has_gone_is_dropped(rigged):
    with rigged.stalled():
        call = Call(rigged, post="left while queued")
        rigged.wait_for("persona_queued", 1)
        call.hang_up()
        rigged.wait_for("persona_queued", 0)
    assert not rigged.respond("left while queued")["cached"]


def test_a_big_batch_starves_no_single_request_and_is_dropped_when_its_caller_goes(rigged):
    computed, dropped = rigged.metric("persona_computed_total"), rigged.metric("persona_dropped_total")
    requests = [{"post": f"bulk {number}", **LONG} for number in range(MAX_BATCH)]
    with rigged.switched("slow"):
        batch = Call(rigged, "/respond/batch", requests=requests)
        rigged.wait_for("persona_running", 64)
        assert (
            Call(rigged, "/respond/batch", requests=[{"post": f"{n}"} for n in range(2)]).finish()[0] == 503
        )
        rigged.respond("single", max_length=2)
        batch.hang_up()
        rigged.wait_for("persona_dropped_total", dropped + MAX_BATCH)
    assert rigged.metric("persona_computed_total") == computed + 1
    assert rigged.metric("persona_queued") == rigged.metric("persona_running") == 0


def test_a_request_that_breaks_its_batch_fails_alone(rigged, service):
    with rigged.stalled():
        good, bad = Call(rigged, post="neighbour"), Call(rigged, post="poison", n=POISON)
        rigged.wait_for("persona_queued", 2)
    assert good.finish() == (200, service.respond("neighbour"))
    assert bad.finish()[0] == 500
    requests = [{"post": "poison", "n": POISON}, {"post": "next to it"}]
    failed, fine = Call(rigged, "/respond/batch", requests=requests).finish()[1]["responses"]
    assert list(failed) == ["error"]
    assert fine == service.respond("next to it")
    assert rigged.metric("persona_errors_total", source="model") == 2
    wait_until(lambda: sum(record.get("exception") == "RuntimeError" for record in rigged.records()) >= 4)
    assert SECRET not in rigged.log


def test_a_deadline_ends_a_slow_request_a_slow_batch_and_a_slow_upload(speaker_bundle, tmp_path):
    with RiggedService([speaker_bundle], tmp_path, timeout=0.3, batch_timeout=0.4) as service:
        with service.switched("gate"), socket.create_connection(("127.0.0.1", service.port), 60) as upload:
            upload.sendall(b"POST /respond HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n{")
            single, batch = (
                Call(service, post="late"),
                Call(service, "/respond/batch", requests=[{"post": "b"}]),
            )
            assert single.finish() == (504, {"error": "No reply within 0.3 s. Retry, or ask for less."})
            assert batch.finish() == (504, {"error": "No reply within 0.4 s. Retry, or ask for less."})
            assert upload.recv(12) == b"HTTP/1.1 408"
        service.wait_for("persona_dropped_total", 2)
