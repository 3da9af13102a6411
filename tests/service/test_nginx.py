"""deploy/nginx.conf before two real replicas and Redis."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from benchmarks.nginx import CONFIG, nginx
from benchmarks.processes import Redis, Service, free_port, wait_until
from model_core.request import MAX_BYTES
from service.errors import OpenAIError
from service.settings import Settings

KEY = "proxy-test-key"


@pytest.fixture(scope="module")
def replicas(speaker_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with (
        Redis(folder) as redis,
        Service([speaker_bundle], folder, redis_url=redis.url, api_key=KEY) as first,
        Service([speaker_bundle], folder, redis_url=redis.url, api_key=KEY) as second,
    ):
        yield first, second


@pytest.fixture
def client(replicas, tmp_path):
    with (
        nginx(tmp_path, [replica.port for replica in replicas]) as url,
        httpx.Client(base_url=url, headers=replicas[0].headers, timeout=60, trust_env=False) as client,
    ):
        yield client


def answered(replica):
    return replica.log.count('"/respond"')


def test_requests_reach_both_replicas_which_share_a_cache(client, replicas):
    def ask():
        return client.post("/respond", json={"post": "Shared?"}).json()["cached"]

    assert not ask()
    wait_until(lambda: ask() and ask())
    wait_until(lambda: all(map(answered, replicas)))


def test_every_kind_of_route_works_through_the_proxy(client):
    assert "playground" in client.get("/").text
    assert client.get("/models", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert (
        len(client.post("/respond/batch", json={"requests": [{"post": "Hi"}] * 2}).json()["responses"]) == 2
    )
    chat = {"model": "toy-speaker", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    assert client.post("/v1/chat/completions", json=chat).text.endswith("data: [DONE]\n\n")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["drained", "killed"])
def test_restarting_a_replica_fails_no_request(client, replicas, ending):
    stop, statuses = threading.Event(), []

    def keep_asking():
        while not stop.wait(0.02):
            statuses.append(client.post("/respond", json={"post": "Hi", "strategy": "sample"}).status_code)

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(keep_asking) for _ in range(4)]
        try:
            wait_until(lambda: len(statuses) > 20)
            replicas[0].stop(ending)
            before = answered(replicas[0])
            replicas[0].start()
            wait_until(lambda: answered(replicas[0]) > before)
        finally:
            stop.set()
    assert [caller.exception() for caller in callers] == [None] * 4
    assert set(statuses) == {200}


def test_a_post_that_a_dying_replica_had_accepted_goes_to_the_other(client, replicas):
    replicas[0].send(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(8) as pool:
            calls = [pool.submit(client.post, "/respond", json={"post": "Hi"}) for _ in range(8)]
            wait_until(lambda: sum(call.done() for call in calls) >= 2)
            replicas[0].stop(signal.SIGKILL)
    finally:
        replicas[0].stop(signal.SIGKILL)
        replicas[0].start()
    assert [call.result().status_code for call in calls] == [200] * 8


def test_the_body_limit_is_the_services_own(client):
    body = json.dumps({"post": "Hi"}).ljust(MAX_BYTES)
    headers = {"Content-Type": "application/json"}
    assert client.post("/respond", content=body, headers=headers).status_code == 200
    refused = client.post("/respond", content=body + " ", headers=headers)
    assert refused.status_code == 413
    assert "1 MiB" in refused.json()["error"]
    refused = client.post("/v1/chat/completions", content=body + " ", headers=headers)
    assert refused.status_code == 413
    assert OpenAIError.model_validate_json(refused.text).error.type == "invalid_request_error"


def test_with_a_key_any_host_name_is_answered(client):
    headers = {"Host": "chat.example", "Origin": "https://chat.example"}
    assert client.post("/respond", json={"post": "Hi"}, headers=headers).status_code == 200


def test_without_a_key_only_local_names_are_answered(service, tmp_path):
    with nginx(tmp_path, [service.port]) as url, httpx.Client(base_url=url, trust_env=False) as client:
        assert client.post("/respond", json={"post": "Hi"}, headers={"Origin": url}).status_code == 200
        assert client.get("/models", headers={"Host": "site.example"}).status_code == 403


def test_with_no_replica_callers_are_told_to_retry(tmp_path):
    with nginx(tmp_path, [free_port()]) as url:
        response = httpx.post(f"{url}/respond", json={"post": "Hi"}, trust_env=False)
        chat = httpx.post(f"{url}/v1/chat/completions", json={}, trust_env=False)
    assert (chat.status_code, chat.headers["Retry-After"]) == (503, "1")
    assert OpenAIError.model_validate_json(chat.text).error.code == "overloaded"
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert "No replica" in response.json()["error"]


def test_the_proxy_waits_longer_than_the_services_deadlines():
    single, batch = map(int, re.findall(r"proxy_read_timeout (\d+)s", CONFIG.read_text()))
    assert single > Settings.model_fields["timeout"].default
    assert batch > Settings.model_fields["batch_timeout"].default
