import asyncio
import signal
import subprocess
from contextlib import ExitStack
from itertools import count
from urllib.parse import quote

import pytest
import redis

from benchmarks.processes import Redis, Service, free_port, require_program, wait_until
from model_core.errors import PersonaError
from service.redis_cache import RedisCache
from tests.service.calls import Call, traffic

PASSWORD = "s3cr3t/with@marks"
POSTS = [f"steady {number}" for number in range(10)]
fresh_posts = (f"fresh {number}" for number in count())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis"), "--requirepass", PASSWORD) as server:
        server.url = server.url.replace("//", f"//:{quote(PASSWORD, safe='')}@")
        yield server


@pytest.fixture
def store(server):
    with redis.Redis.from_url(server.url) as store:
        store.flushall()
        yield store


@pytest.fixture(scope="module")
def replica(server, speaker_bundle, tmp_path_factory):
    with Service([speaker_bundle], tmp_path_factory.mktemp("replica"), redis_url=server.url) as replica:
        yield replica
        assert "s3cr3t" not in replica.log


def wait_for_hit(service, post):
    """On a busy machine a lookup can be late, which is a miss."""
    return wait_until(lambda: (reply := service.respond(post))["cached"] and reply)


def test_a_reply_is_kept_in_redis_alone_and_expires(replica, store):
    first = replica.respond("keep this")
    assert wait_for_hit(replica, "keep this") == first | {"cached": True}
    [key] = store.keys()
    assert 0 < store.ttl(key) <= 3600
    store.flushall()
    assert replica.respond("keep this") == first


def test_a_batch_call_reads_and_fills_the_cache(replica, store):
    wait_for_hit(replica, "known")
    requests = [{"post": "new"}, {"post": "known"}, {"post": "new"}]
    responses = Call(replica, "/respond/batch", requests=requests).finish()[1]["responses"]
    wait_until(lambda: store.dbsize() == 2)
    for request, response in zip(requests, responses, strict=True):
        assert response | {"cached": True} == wait_for_hit(replica, request["post"])


def test_a_second_replica_finds_the_first_ones_replies_over_tls(replica, speaker_bundle, store, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([require_program("openssl"), *request.split(), *names], check=True, capture_output=True)
    tls = {"tls-cert-file": certificate, "tls-key-file": key, "tls-auth-clients": "no", "tls-port": port}
    store.execute_command("CONFIG SET", *(str(part) for pair in tls.items() for part in pair))
    url = f"rediss://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/0?ssl_ca_certs={certificate}"
    with Service([speaker_bundle], tmp_path, redis_url=url) as second:
        wait_until(lambda: second.metric("persona_redis_up"))

        def shared():
            reply = wait_for_hit(replica, post := next(fresh_posts))
            return second.respond(post) == reply

        wait_until(shared)
    assert "s3cr3t" not in second.log


@pytest.mark.parametrize("damage", ["garbage", "cut", "edited", "swapped", "list"])
def test_a_damaged_entry_is_computed_again_and_replaced(replica, store, damage):
    wait_for_hit(replica, "another post")
    [other] = store.keys()
    good = wait_for_hit(replica, "damage this")
    [key] = set(store.keys()) - {other}
    value = store.getdel(key)
    if damage == "list":
        store.rpush(key, value)
    else:
        edited = value.replace(b'"response":"', b'"response":"x')
        store.set(
            key,
            {"garbage": b"\xff", "cut": value[:-9], "edited": edited, "swapped": store.get(other)}[damage],
        )
    assert replica.respond("damage this") == good | {"cached": False}
    assert wait_for_hit(replica, "damage this") == good


def test_a_full_redis_fails_nothing_and_still_gives_hits(replica, store):
    wait_for_hit(replica, "from before")
    errors = replica.metric("persona_errors_total", source="cache")
    store.config_set("maxmemory", 1)
    try:
        assert not any(replica.respond("no room")["cached"] for _ in range(3))
        wait_for_hit(replica, "from before")
        assert replica.metric("persona_errors_total", source="cache") > errors
    finally:
        store.config_set("maxmemory", 0)
    wait_for_hit(replica, "no room")


def test_a_killed_redis_fails_nothing_and_caching_resumes_when_it_is_back(replica, server):
    with traffic(replica, POSTS):
        server.stop(signal.SIGKILL)
        wait_until(lambda: not replica.metric("persona_redis_up"))
        assert not any(replica.respond("while it is down")["cached"] for _ in range(3))
        server.start()
        wait_for_hit(replica, "after the restart")
    wait_until(
        lambda: any(line["level"] == "warning" and "Redis" in line["message"] for line in replica.records())
    )


def test_a_frozen_redis_fails_nothing_and_caching_resumes_when_it_thaws(replica, server):
    with traffic(replica, POSTS):
        server.send(signal.SIGSTOP)
        try:
            assert not any(replica.respond("while it is frozen")["cached"] for _ in range(10))
        finally:
            server.send(signal.SIGCONT)
        wait_for_hit(replica, "after the thaw")


def test_only_the_first_lookup_waits_for_a_frozen_redis(server):
    async def waits(cache):
        lookup = asyncio.create_task(cache.get(["key"]))
        await asyncio.sleep(0)
        waited = not lookup.done()
        assert await lookup == [None]
        return waited

    async def freeze():
        cache = RedisCache(server.url, 60)
        await cache.open()
        while not await waits(cache):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        server.send(signal.SIGSTOP)
        try:
            await waits(cache)
            for _ in range(10):
                assert not await waits(cache)
                await asyncio.sleep(0.02)
        finally:
            await cache.close()
            server.send(signal.SIGCONT)

    asyncio.run(freeze())


@pytest.fixture
def cluster(tmp_path):
    """Two primaries, each with half of the slots, and a client of each."""
    with ExitStack() as stack:
        nodes, stores, buses = [], [], [free_port(), free_port()]
        for bus, slots in zip(buses, [(0, 8191), (8192, 16383)], strict=True):
            options = [
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-config-file",
                f"{bus}.conf",
            ]
            nodes.append(stack.enter_context(Redis(tmp_path, *options, "--requirepass", "s3cr3t")))
            stores.append(stack.enter_context(redis.Redis("127.0.0.1", nodes[-1].port, password="s3cr3t")))
            stores[-1].execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        stores[0].execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[1].port, buses[1])
        yield nodes, stores


def test_a_cluster_caches_on_every_node_and_its_outage_fails_nothing(cluster, speaker_bundle, tmp_path):
    (first, second), stores = cluster
    with Service([speaker_bundle], tmp_path, redis_url=first.url.replace("//", "//:s3cr3t@")) as service:
        wait_until(lambda: all(store.cluster("INFO")["cluster_state"] == "ok" for store in stores))
        wait_until(lambda: "Redis is connected" in service.log)
        outages = service.log.count("Redis is unavailable")

        def all_hit():
            requests = [{"post": f"spread {number}"} for number in range(40)]
            responses = Call(service, "/respond/batch", requests=requests).finish()[1]["responses"]
            return all(response["cached"] for response in responses)

        wait_until(all_hit)
        assert all(store.dbsize() for store in stores)
        stores[1].delete(key := stores[1].randomkey())
        stores[1].rpush(key, "of another type")
        assert not all_hit()
        wait_until(all_hit)
        assert service.log.count("Redis is unavailable") == outages

        second.stop(signal.SIGKILL)
        assert not all_hit()
        second.start()
        wait_until(all_hit)
    assert "s3cr3t" not in service.log


def test_a_wrong_password_fails_nothing_and_is_not_logged(server, speaker_bundle, tmp_path):
    url = f"redis://:wr0ng@127.0.0.1:{server.port}"
    with Service([speaker_bundle], tmp_path, redis_url=url) as service:
        assert not any(service.respond("hello")["cached"] for _ in range(2))
        wait_until(lambda: "AuthenticationError" in service.log)
    assert "wr0ng" not in service.log


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:s3cr3t",
        "redis://:s3cr3t/x@127.0.0.1",
        "redis://:12/s3cr3t@127.0.0.1",
        "redis://:12#s3cr3t@127.0.0.1",
        "redis://127.0.0.1?s3cr3t=1",
    ],
)
def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(PersonaError, match="PERSONA_REDIS_URL") as refusal:
        RedisCache(url, 60)
    assert "s3cr3t" not in str(refusal.value)
