"""Clients that ask for an upgrade, send too much, or stall, against a real server."""

import json
import resource
import select
import socket
from contextlib import ExitStack, suppress

import pytest

from benchmarks.processes import PERSONA, Service, wait_until
from model_core.request import MAX_BYTES
from service.connections import MAX_BUFFERED
from service.protocol import MAX_HEAD, MAX_HEADERS

# As recorded from HttpClient.newHttpClient().
JAVA_HEAD = (
    b"POST /respond HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nContent-Length: 17\r\n"
    b"Host: 127.0.0.1:40789\r\nHTTP2-Settings: AAEAAEAAAAIAAAAAAAMAAAAAAAQBAAAAAAUAAEAAAAYABgAA\r\n"
    b"Upgrade: h2c\r\nUser-Agent: Java-http-client/17.0.15\r\nContent-Type: application/json\r\n\r\n"
)
BODY = b'{"post": "Hello"}'
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
UPLOAD = b"POST /respond/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
OPEN_FILES = 300


class Client:
    def __init__(self, service):
        self.socket = socket.create_connection(("127.0.0.1", service.port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")

    def send(self, data):
        with suppress(ConnectionError):  # a refusal may come before the end
            self.socket.sendall(data)
        return self

    def answer(self):
        """The next response's status and parsed body."""
        status = int(self.file.readline().split()[1])
        fields = dict(line.lower().split(b":", 1) for line in iter(self.file.readline, b"\r\n"))
        return status, json.loads(self.file.read(int(fields[b"content-length"])))

    def has_news(self):
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(0))

    def is_closed(self):
        with suppress(ConnectionError):
            return not self.file.read(1)
        return True

    def close(self):
        self.file.close()
        self.socket.close()


@pytest.fixture
def connect():
    with ExitStack() as clients:

        def connect(service):
            clients.callback((client := Client(service)).close)
            return client

        yield connect


@pytest.fixture(scope="module")
def hasty(speaker_bundle, tmp_path_factory):
    with Service([speaker_bundle], tmp_path_factory.mktemp("hasty"), timeout=1) as service:
        yield service


def test_javas_default_client_is_answered_however_its_bytes_arrive(service, connect):
    client, expected = connect(service), service.respond("Hello") | {"cached": True}
    chunked = JAVA_HEAD.replace(b"Content-Length: 17", b"Transfer-encoding: chunked")
    for request in JAVA_HEAD + BODY, chunked + b"11\r\n" + BODY + b"\r\n0\r\n\r\n":
        for cut in 0, 40, len(JAVA_HEAD) - 1, len(JAVA_HEAD), len(request) - 3:
            client.send(request[:cut])
            service.client.get("/healthz")  # by its answer, the server has read the first part
            assert client.send(request[cut:]).answer() == (200, expected)
    client.send((JAVA_HEAD + BODY) * 20)
    assert [client.answer() for _ in range(20)] == [(200, expected)] * 20


@pytest.mark.parametrize(
    "request_bytes",
    [b"nonsense\r\n\r\n", b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", UPLOAD % 2 + b"{} longer than was said"],
)
def test_what_is_not_a_request_gets_a_400(service, connect, request_bytes):
    client = connect(service).send(request_bytes)
    assert client.answer() == (400, {"error": "The request is not valid HTTP."})
    assert client.is_closed()


def test_headers_may_reach_their_limits_and_no_more(service, connect):
    def status(head):
        return connect(service).send(head + b"\r\n\r\n").answer()[0]

    assert status((HEALTH + b"Cookie: ").ljust(MAX_HEAD - 4, b"x")) == 200
    assert status((HEALTH + b"Cookie: ").ljust(MAX_HEAD - 3, b"x")) == 431
    assert status(HEALTH + b"a: b\r\n" * (MAX_HEADERS - 2) + b"a: b") == 200
    assert status(HEALTH + b"a: b\r\n" * (MAX_HEADERS - 1) + b"a: b") == 431


@pytest.mark.parametrize(
    "start",
    [
        b"GET /",
        HEALTH + b"Cookie: ",
        b"POST /respond HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: ",
    ],
    ids=["path", "header", "trailer"],
)
def test_a_line_without_an_end_is_refused(service, connect, start):
    client = connect(service).send(start + b"x" * 2 * MAX_HEAD)
    assert client.answer()[0] == 431
    assert client.is_closed()


def test_a_client_that_is_silent_slow_or_not_reading_is_cut_off_but_an_idle_one_is_not(hasty, connect):
    idle, silent, slow, deaf = (connect(hasty) for _ in range(4))
    assert idle.send(HEALTH + b"\r\n").answer()[0] == slow.send(HEALTH + b"\r\n").answer()[0] == 200
    deaf.send(b"GET /openapi.json HTTP/1.1\r\n\r\n" * 1500)
    slow.send(HEALTH + b"Cookie: ")
    wait_until(lambda: slow.has_news() or not slow.send(b"x"))
    assert slow.answer() == (408, {"error": "The headers did not arrive in time."})
    assert silent.is_closed()
    wait_until(lambda: hasty.metric("persona_cut_off_total", status="408") == 3)
    assert idle.send(HEALTH + b"\r\n").answer()[0] == 200
    assert all(record["level"] == "info" for record in hasty.records())


def test_pipelined_requests_are_answered_in_order_and_read_only_as_fast(service, connect):
    client = connect(service).send((HEALTH + b"\r\n" + b"GET /none HTTP/1.1\r\n\r\n") * 300)
    assert [client.answer()[0] for _ in range(600)] == [200, 404] * 300

    before = service.metric("process_resident_memory_bytes")
    client.socket.setblocking(False)
    unsent = b""
    for _ in range(400):  # a server that read on after each answer would keep thousands more each time
        with suppress(BlockingIOError):
            unsent = unsent or (HEALTH + b"\r\n") * 5000
            unsent = unsent[client.socket.send(unsent) :]
        service.client.get("/healthz")
    assert service.metric("process_resident_memory_bytes") - before < 20 << 20


def test_silent_connections_make_way_when_files_run_out(speaker_bundle, tmp_path, connect):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2 * OPEN_FILES:
        pytest.skip("This process may not open enough sockets.")
    limited = ("sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh", *PERSONA)
    with Service([speaker_bundle], tmp_path, limited, timeout=600) as service:
        silent = [connect(service) for _ in range(OPEN_FILES + 50)]
        assert service.client.get("/healthz").status_code == 200
        assert service.respond("Hello")["response"]
        assert silent[0].is_closed()
        assert silent[-1].send(HEALTH + b"\r\n").answer()[0] == 200


def test_the_oldest_unfinished_uploads_make_way_when_they_hold_too_much(service, connect):
    body, fit = b'{"requests": []}'.ljust(MAX_BYTES), MAX_BUFFERED // MAX_BYTES
    uploads = [connect(service).send(UPLOAD % MAX_BYTES + body[:-1]) for _ in range(fit + 16)]
    wait_until(lambda: sum(upload.has_news() for upload in uploads) >= 16)
    assert uploads[0].answer()[0] == 503
    assert service.respond("Hello")["response"]
    assert uploads[-1].send(body[-1:]).answer() == (200, {"responses": []})
