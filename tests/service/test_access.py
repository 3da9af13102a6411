"""The key, CORS, the log and the schema, as seen from outside."""

import socket
import subprocess
import sys

import httpx
import openai
import pytest

from benchmarks.processes import Service, wait_until
from service.settings import MAX_BATCH

KEY = "open-sesame"
ORIGIN = "https://game.example"
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}


@pytest.fixture(scope="module")
def locked(speaker_bundle, profile_bundle, tmp_path_factory):
    settings = {"api_key": KEY, "cors_origins": f"https://other.example, {ORIGIN}/", "apikey": "misspelt"}
    with Service([speaker_bundle, profile_bundle], tmp_path_factory.mktemp("locked"), **settings) as service:
        yield service


@pytest.fixture(scope="module")
def stranger(locked):
    with httpx.Client(base_url=locked.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    "authorization", ["", "Bearer", f"Bearer {KEY}x", f"Basic {KEY}", KEY, b"Bearer \xff"]
)
def test_every_route_but_the_health_checks_needs_the_key(locked, stranger, authorization):
    paths = locked.client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    statuses = {
        path: stranger.request(method, path, headers={"Authorization": authorization}).status_code
        for method, path in [*routes, ("GET", "/openapi.json"), ("GET", "/playground/%2e%2e/models")]
    }
    assert {path: status for path, status in statuses.items() if status != 401} == {
        "/healthz": 200,
        "/readyz": 200,
        "/playground/%2e%2e/models": 404,
    }


def test_the_openai_client_sees_a_wrong_key_as_such(locked):
    with openai.OpenAI(base_url=f"{locked.url}/v1", api_key="wrong") as client:
        with pytest.raises(openai.AuthenticationError) as refusal:
            client.models.list()
        assert refusal.value.code == "invalid_api_key"
        assert client.with_options(api_key=KEY).models.list().data


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/", "text/html"),
        ("/playground/playground.js", "text/javascript"),
        ("/playground/playground.css", "text/css"),
    ],
)
def test_the_playground_needs_no_key_and_may_load_only_from_its_own_origin(stranger, path, kind):
    response = stranger.get(path)
    assert response.status_code == 200
    assert response.headers["Content-Type"].startswith(kind)
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_cors_is_off_until_an_origin_is_configured(service, stranger):
    def allowed(client, origin):
        response = client.options("/respond", headers={"Origin": origin, **PREFLIGHT})
        return response.headers.get("Access-Control-Allow-Origin")

    assert allowed(service.client, ORIGIN) is None
    assert allowed(stranger, "https://evil.example") is None
    assert allowed(stranger, ORIGIN) == ORIGIN
    assert (
        stranger.get("/models", headers={"Origin": ORIGIN}).headers["Access-Control-Allow-Origin"] == ORIGIN
    )


def test_it_listens_on_loopback_by_default(service):
    [ready] = wait_until(lambda: [record for record in service.records() if "Ready" in record["message"]])
    assert ready["message"] == f"Ready at http://127.0.0.1:{service.port}"


def test_a_misspelt_setting_is_pointed_out(locked):
    assert "PERSONA_APIKEY is not a setting" in locked.log


def test_the_log_is_json_with_request_ids_and_no_text_of_a_users(locked):
    reply = locked.client.post("/respond", json={"post": "private"}, headers={"X-Request-ID": "trace-1"})
    locked.client.post("/respond?private", json={"post": "private", "speaker": "private"})
    locked.client.post("/respond", json={"private": 1})
    locked.client.get("/v1/models/private")
    with socket.create_connection(("127.0.0.1", locked.port), timeout=60) as connection:
        connection.sendall(b"private nonsense\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 400"
    last = locked.client.get("/private", headers={"X-Request-ID": 'private "words"'}).headers["X-Request-ID"]
    wait_until(lambda: last in locked.log)
    records = {record.get("request_id"): record for record in locked.records()}
    assert reply.headers["X-Request-ID"] == "trace-1"
    assert (records["trace-1"]["route"], records["trace-1"]["status"]) == ("/respond", 200)
    assert (records[last]["route"], records[last]["status"]) == ("other", 404)
    for secret in ("private", reply.json()["response"], KEY):
        assert secret not in locked.log + locked.client.get("/metrics").text


def test_metrics_count_requests_their_time_and_the_cache(service):
    def counts():
        return [
            service.metric("persona_requests_total", route="/respond", status="200"),
            service.metric("persona_requests_total", route="/respond", status="422"),
            service.metric("persona_request_seconds_count", route="/respond"),
            service.metric("persona_cache_total", result="miss"),
            service.metric("persona_cache_total", result="hit"),
        ]

    before = counts()
    for post in ["count me"] * 3 + [""]:
        service.client.post("/respond", json={"post": post})
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [3, 1, 3, 1, 2]


def test_the_schema_states_the_limits(service):
    schemas = service.client.get("/openapi.json").json()["components"]["schemas"]
    fields = schemas["Request"]["properties"]
    assert fields["post"]["maxLength"] == fields["history"]["anyOf"][0]["items"]["maxLength"] == 4000
    assert fields["history"]["anyOf"][0]["maxItems"] == 32
    assert fields["beam_size"]["anyOf"][0]["maximum"] == 16
    assert fields["max_length"]["anyOf"][0]["maximum"] == 128
    assert schemas["BatchCall"]["properties"]["requests"]["maxItems"] == MAX_BATCH
    assert "HTTPValidationError" not in schemas


def test_schemathesis_finds_no_fault(locked, tmp_path):
    # A schema cannot say which speakers exist or which fields go together, so a request that fits
    # it may be refused. Every other check is on.
    options = "--exclude-checks positive_data_acceptance --max-examples 15 --seed 1 --no-color"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{locked.url}/openapi.json",
        *options.split(),
    ]
    run = subprocess.run(
        [*command, "--header", f"Authorization: Bearer {KEY}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 9" in run.stdout
