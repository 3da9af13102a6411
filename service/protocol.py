"""One HTTP connection: uvicorn's protocol, with limits on the client and with Upgrade headers ignored."""

import asyncio
import math
import time
from typing import Any

import httptools
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from service import metrics
from service.connections import Connections
from service.errors import error_response

MAX_HEAD = 32 << 10
"""Bytes of a request's first line and headers."""
MAX_HEADERS = 128
PIECE = 2048
"""Bytes parsed at a time. The parser cannot be stopped inside a piece, however many requests it holds."""
HEAD_TOO_LARGE = f"The headers are over {MAX_HEAD} bytes or {MAX_HEADERS} fields. Send fewer."


class Backpressure(FlowControl):
    """uvicorn reads on after every response, so pipelined requests could pile up without limit."""

    unparsed = b""

    def resume_reading(self) -> None:
        if not self.unparsed:
            super().resume_reading()


class HttpProtocol(HttpToolsProtocol):
    """A client has `patience` seconds to send a request's headers, and to go on reading a response."""

    flow: Backpressure

    def __init__(self, connections: Connections, patience: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._connections = connections
        self._patience = patience
        self._answering: RequestResponseCycle | None = None
        self._in_head = self._in_body = False
        self._head_size = 0
        """Bytes since the last headers or piece of a body ended, so that trailers are limited too."""
        self._head_due = time.monotonic() + patience
        self._unsent, self._reading_due = 0, math.inf

    @property
    def busy(self) -> bool:
        return self._answering is not None and not self._answering.more_body and not self.pipeline

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = Backpressure(transport)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        discarded = self._in_body and self.cycle.response_complete
        if not discarded and not self.transport.is_closing():
            self._connections.count(self, len(data))
        start = 0
        while start < len(data) and not self.transport.is_closing():
            if self.pipeline:
                self.flow.unparsed += data[start:]
                self.flow.pause_reading()
                return
            piece = data[start : start + min(PIECE, MAX_HEAD - self._head_size)]
            start += len(piece)
            self._parse(piece)

    def _parse(self, piece: bytes) -> None:
        self._head_size += len(piece)
        try:
            self.parser.feed_data(piece)
        except httptools.HttpParserUpgrade as upgrade:
            self._parse_without_upgrade(piece[upgrade.args[0] :])
        except httptools.HttpParserError:
            if len(self.headers or ()) > MAX_HEADERS:
                self.refuse(HTTPException(431, HEAD_TOO_LARGE))
            else:
                self.refuse(HTTPException(400, "The request is not valid HTTP."))
        else:
            if self._head_size >= MAX_HEAD:
                self.refuse(HTTPException(431, HEAD_TOO_LARGE))

    def _parse_without_upgrade(self, rest: bytes) -> None:
        """Java's HttpClient asks for HTTP/2 by default, which RFC 9110 lets a server ignore.

        The parser takes all that follows such a head for another protocol, so a new one reads it again.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version()
        head = [b"%b %b HTTP/%b" % (method, self.url, version.encode())]
        head += [b"%b:%b" % field for field in self.headers if field[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own
        self._parse(b"\r\n".join([*head, b"", rest]))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True
        if self._answering is None:
            self._head_due = min(self._head_due, time.monotonic() + self._patience)

    def on_header(self, name: bytes, value: bytes) -> None:
        super().on_header(name, value)
        if len(self.headers) > MAX_HEADERS:
            raise ValueError(HEAD_TOO_LARGE)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            if self.parser.get_method() == b"CONNECT":
                raise ValueError("This is no proxy.")
            return
        super().on_headers_complete()
        self._in_head, self._in_body, self._head_size, self._head_due = False, True, 0, math.inf
        self._answering = self._answering or self.cycle

    def on_body(self, body: bytes) -> None:
        self._head_size = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._in_body:  # else it is a head that will be read again
            self._in_body, self._head_size = False, 0
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._answering = self.pipeline[-1][0] if self.pipeline else None
        if self._answering is None:
            self._head_due = time.monotonic() + self.timeout_keep_alive
        super().on_response_complete()
        if self.pipeline or self.transport.is_closing():
            return
        self._connections.add(self)
        if unparsed := self.flow.unparsed:
            self.flow.unparsed = b""
            self.flow.resume_reading()
            self.data_received(unparsed)

    def check_deadlines(self, now: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._reading_due = unsent, now + self._patience
        if now > min(self._head_due, self._reading_due):
            self.refuse(HTTPException(408, "The headers did not arrive in time."))

    def refuse(self, error: HTTPException) -> None:
        """Close the connection. A client that waits for an answer is told why."""
        unanswered = not self._answering.response_started if self._answering else self._in_head
        if unanswered and not self.transport.is_closing():
            response = error_response(self.url.decode("latin-1"), error)
            fields = [*self.server_state.default_headers, *response.raw_headers, (b"connection", b"close")]
            head = STATUS_LINE[error.status_code] + b"".join(b"%b: %b\r\n" % field for field in fields)
            self.transport.write(b"%b\r\n%b" % (head, bytes(response.body)))
        metrics.CUT_OFF.labels(error.status_code).inc()
        self._leave()
        self.transport.abort()  # close() would wait for a client that does not read

    def _leave(self) -> None:
        self._connections.remove(self)
        if self._answering:  # uvicorn tells only the last of several pipelined requests
            self._answering.disconnected = True
            self._answering.message_event.set()
