import codecs
import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model_core.request import MAX_BYTES
from persona_serve import Responder
from service.settings import MAX_BATCH
from tests.service.calls import Call


@pytest.fixture(scope="module")
def responder(speaker_bundle, profile_bundle):
    return Responder([speaker_bundle, profile_bundle], threads=1)


def test_concurrent_replies_equal_those_computed_alone_in_process(service, responder):
    personas = [
        {"speaker": "Ada"},
        {"speaker": 2, "addressee": "cy", "seed": 5},
        {"profile": {"mood": "sad"}},
    ]
    requests = [
        {"post": f"how are you {number}", "n": 3, "beam_size": 1 + number % 4, **personas[number % 3]}
        for number in range(30)
    ]
    calls = [Call(service, **request) for request in requests]
    answers = [call.finish() for call in calls]
    assert answers == [(200, responder.respond(**request).model_dump()) for request in requests]


def test_a_repeat_is_the_same_reply_marked_cached(service):
    first = service.respond("a post to repeat", speaker="Bo")
    assert not first["cached"]
    assert service.respond("a post to repeat", speaker="Bo") == first | {"cached": True}
    assert not service.respond("a post to repeat", speaker="Cy")["cached"]


def test_sampling_without_a_seed_is_never_cached_and_its_seed_repeats_it(service):
    first, second = (service.respond("hello", strategy="sample") for _ in range(2))
    assert not second["cached"]
    assert first["seed"] != second["seed"]
    assert service.respond("hello", strategy="sample", seed=first["seed"]) == first


def test_models_lists_what_the_engines_describe(service, responder):
    assert service.client.get("/models").json() == {"models": [e.describe() for e in responder.engines]}


def test_a_post_longer_than_the_window_is_answered_as_truncated(service):
    assert service.respond("word " * 800)["truncated"]
    assert not service.respond("hi")["truncated"]


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({"post": " "}, 422, "empty"),
        ({}, 422, "post"),
        ({"post": "hi", "speeker": "Ada"}, 422, "speaker"),
        ({"post": "hi", "speaker": "Zed"}, 422, "Ada"),
        ({"post": "hi", "model": "nope"}, 404, "toy-speaker"),
        ({"post": "hi", "temperature": 1}, 422, "sample"),
        ({"post": "x" * 4001}, 422, "4000"),
        ({"post": "hi", "history": ["x" * 4001]}, 422, "4000"),
        ({"post": "hi", "history": ["x"] * 33}, 422, "32"),
        ({"post": "hi", "beam_size": 17}, 422, "16"),
        ({"post": "hi", "max_length": 129}, 422, "128"),
        ({"post": "hi", "strategy": "sample", "temperature": float("nan")}, 422, "temperature"),
        ({"post": "half \ud83d"}, 422, ""),
        ({"post": "hi", "half \ud83d": 1}, 422, ""),
        ({"post": "hi", "profile": {"mood": "\ud83d"}}, 422, ""),
        ({"post": "hi", "speaker": 10**400}, 422, ""),
        ('{"post": "hi"}', 422, "object"),
        (None, 422, "object"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_bad_request_is_refused_alone_and_in_its_place_in_a_batch(service, body, status, named):
    computed = service.metric("persona_computed_total")
    alone = service.client.post("/respond", content=json.dumps(body))
    assert alone.status_code == status
    assert named in alone.json()["error"]
    assert service.metric("persona_computed_total") == computed

    call = json.dumps({"requests": [{"post": "before"}, body, {"post": "after"}]})
    before, bad, after = service.client.post("/respond/batch", content=call).json()["responses"]
    assert list(bad) == ["error"]
    assert named in bad["error"]
    assert before["candidates"] == service.respond("before")["candidates"]
    assert after["candidates"] == service.respond("after")["candidates"]


@pytest.mark.parametrize("path", ["/respond", "/respond/batch", "/v1/chat/completions"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe\xff",
        b"[" * 100_000,
        b'{"requests":' * 50_000,
        b"9" * 100_000,
        b"[]",
        b'{"\\ud800":1}',
    ],
    ids=lambda body: ascii(body[:14]),
)
def test_a_body_that_is_no_request_is_refused(service, path, body):
    response = service.client.post(path, content=body)
    assert response.status_code == (400 if path.startswith("/v1") else 422)
    assert response.json()["error"]


@settings(max_examples=30)
@given(st.lists(st.text() | st.sampled_from(["\0", "\x1b[2J", "</s>", "<sep>", "▁", '"cached":false'])))
def test_any_text_gets_the_reply_that_the_library_gives(service, responder, parts):
    post = "x" + "".join(parts)
    expected = responder.respond(post).model_dump()
    assert service.respond(post) | {"cached": False} == expected
    assert service.respond(post) == expected | {"cached": True}


def test_a_file_with_a_byte_order_mark_and_no_content_type_is_read(service):
    response = service.client.post("/respond", content=codecs.BOM_UTF8 + b'{"post": "hello"}\r\n')
    assert response.json()["response"] == service.respond("hello")["response"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_be_one_mebibyte_and_no_more(service, chunked):
    def send(size):
        body = b'{"post": "hi"}'.ljust(size)
        return service.client.post("/respond", content=iter([body[:999], body[999:]]) if chunked else body)

    assert send(MAX_BYTES).status_code == 200
    refused = send(MAX_BYTES + 1)
    assert refused.status_code == 413
    assert str(MAX_BYTES) in refused.json()["error"]


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        connection.sendall(b"POST /respond HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_field_beside_the_requests_of_a_batch_is_refused(service):
    response = service.client.post("/respond/batch", json={"requests": [], "speaker": "Ada"})
    assert response.status_code == 422
    assert "each request" in response.json()["error"]


def test_the_largest_batch_is_answered_in_order_and_a_larger_one_refused(service, responder):
    requests = [{"post": f"batch {number}", "speaker": 1 + number % 3} for number in range(MAX_BATCH)]
    expected = [reply.model_dump() for reply in responder.respond_many(requests)]
    assert service.client.post("/respond/batch", json={"requests": requests}).json()["responses"] == expected
    refused = service.client.post("/respond/batch", json={"requests": [*requests, {"post": "one more"}]})
    assert refused.status_code == 422
    assert "256" in refused.json()["error"]


def test_an_empty_batch_gets_no_responses(service):
    assert service.client.post("/respond/batch", json={"requests": []}).json() == {"responses": []}


@pytest.mark.parametrize(
    ("path", "status"), [("/docs", 404), ("/respond", 405), ("/playground/..%2fapp.py", 404)]
)
def test_a_wrong_path_or_method_gets_a_json_error(service, path, status):
    response = service.client.get(path)
    assert response.status_code == status
    assert list(response.json()) == ["error"]
