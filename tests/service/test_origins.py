"""A service without a key is not for other sites' pages."""

import pytest

from benchmarks.processes import Service

GAME = "https://game.example"


def status(service, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "text/plain"  # which a browser sends to any site without asking
    return service.client.post("/respond", content='{"post": "Hi"}', headers=headers).status_code


@pytest.mark.parametrize(
    "host",
    ["localhost", "LOCALHOST.:80", "game.localhost:1", "[::1]:8000", "10.0.2.2", "host.docker.internal"],
)
def test_local_names_and_addresses_are_answered(service, host):
    assert status(service, Host=host) == status(service, Host=host, Origin=f"http://{host}") == 200


@pytest.mark.parametrize(
    "host", ["site.example", "localhost.site.example", "127.0.0.1.example:80", "xlocalhost"]
)
def test_a_foreign_host_is_refused_on_every_route(service, host):
    assert status(service, Host=host, Origin=f"http://{host}", Sec_Fetch_Site="same-origin") == 403
    for path in "/", "/models", "/metrics", "/v1/models":
        refusal = service.client.get(path, headers={"Host": host})
        assert refusal.status_code == 403
    assert "PERSONA_ALLOWED_HOSTS" in refusal.json()["error"]["message"]


@pytest.mark.parametrize("origin", [GAME, "null", "http://127.0.0.1:1"])
def test_a_foreign_pages_post_is_not_run(service, origin):
    lookups = service.metric("persona_cache_total")
    assert status(service, Origin=origin) == status(service, Origin=origin, Sec_Fetch_Site="same-site") == 403
    assert service.metric("persona_cache_total") == lookups


def test_the_playground_works_behind_a_proxy_that_rewrites_the_host(service):
    assert status(service, Origin="https://chat.example", Sec_Fetch_Site="same-origin") == 200


def test_listed_hosts_and_origins_are_answered_and_a_list_holds_with_a_key_too(speaker_bundle, tmp_path):
    settings = {"allowed_hosts": "api, Chat.example:443", "cors_origins": GAME, "api_key": "key"}
    with Service([speaker_bundle], tmp_path, **settings) as service:
        assert status(service, Host="api:8000") == status(service, Host="chat.example", Origin=GAME) == 200
        assert status(service, Host="site.example") == status(service, Origin="https://site.example") == 403
