"""Limits on the number of connections, and on how long each may keep the service waiting.

uvicorn has neither for a connection that has sent no request. It does accept any `asyncio.Protocol` as its HTTP
implementation, so `Connection` is one that wraps uvicorn's own, and `with_deadlines` tells it how each request goes.
"""

import asyncio
import resource
import time
from http import HTTPStatus
from typing import Any, cast

import h11
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from archiver.errors import ArchiverError, InvalidInput
from archiver.service.answers import refusal
from archiver.service.live import LiveCorpus

REQUEST_SECONDS = 19.0
"""A client has this long to send a whole request. With the wait for the next check, that makes at most 20 seconds."""
BODY_STEP_BYTES = 16 * 1024
"""Each such part of a body starts the clock again, so that a large message can cross a slow link."""
ANSWER_SECONDS = 60.0
"""A client may leave its answer unread for this long."""
MAX_CONNECTIONS = 2000
ACCEPTED_AT_ONCE = 4
"""Connections take a few turns of the event loop to be counted, so a larger batch could use up the spare files."""
_CHECK_SECONDS = 0.25


def most_connections() -> int:
    """Return the connection limit. Half of `ulimit -n` is kept for corpus files and for sockets that open or close."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, files // 2)


class Connections:
    def __init__(self, live: LiveCorpus) -> None:
        self.live = live
        self.open: set[Connection] = set()

    def add(self, connection: "Connection") -> None:
        """At the limit, the connection that has kept the service waiting longest makes room for the new one.

        Refusing the new one instead would let idle connections shut everyone out. It goes only if all others are busy.
        """
        self.open.add(connection)
        if len(self.open) > (most := most_connections()):
            self._close(min((one for one in self.open if one.is_waiting), key=lambda one: one.waiting_since))
            self.live.log(
                "connections",
                f"The service has its limit of {most:,} connections, and closes idle ones to make room. The limit is "
                f"half of `ulimit -n`, up to {MAX_CONNECTIONS:,}.",
            )

    async def close_overdue(self) -> None:
        """Close the connections that are past their time limit, for as long as the service runs."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            for connection in list(self.open):
                connection.notice_reading()
                if connection.is_overdue:
                    self._close(connection)

    def _close(self, connection: "Connection") -> None:
        self.open.discard(connection)
        connection.transport.abort()  # `close` would wait for the client to read what is left.


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, connections: Connections, app_state: dict[str, Any], **arguments: Any) -> None:
        self.waiting_since = time.monotonic()
        """This is when the client last connected, sent part of a body, or read part of a response."""
        self.requests_in_hand = 0
        """This many requests have arrived whole and are not yet answered."""
        self._unsent_bytes = 0
        self._connections = connections
        self._http = H11Protocol(app_state={**app_state, "connection": self}, **arguments)
        self._first_request: h11.Connection | None = h11.Connection(h11.SERVER)

    @property
    def is_waiting(self) -> bool:
        """Whether the service is waiting for the client to send or to read."""
        return not self.requests_in_hand or self._unsent_bytes > 0

    @property
    def is_overdue(self) -> bool:
        allowed = ANSWER_SECONDS if self._unsent_bytes else REQUEST_SECONDS
        return self.is_waiting and time.monotonic() - self.waiting_since > allowed

    def restart_clock(self) -> None:
        self.waiting_since = time.monotonic()

    def notice_reading(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent < self._unsent_bytes or (unsent and not self._unsent_bytes):
            self.restart_clock()
        self._unsent_bytes = unsent

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._http.connection_made(self.transport)
        self._connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.open.discard(self)
        self._http.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        # uvicorn refuses what is not HTTP in plain text. People meet that with a URL typed for curl, so the head of a
        # connection's first request is checked here too, and refused in the service's usual form.
        if self._first_request:
            self._first_request.receive_data(data)
            try:
                if self._first_request.next_event() is not h11.NEED_DATA:
                    self._first_request = None
            except h11.RemoteProtocolError:
                self.transport.write(_not_http(self._connections.live))
                self.transport.close()
                return
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self.restart_clock()
        self._http.resume_writing()


def with_deadlines(app: ASGIApp) -> ASGIApp:
    """Stops a connection's clock from when a request has arrived whole until it is answered."""

    async def timed_app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        connection: Connection = scope["state"]["connection"]
        headers = Headers(scope=scope)
        whole = "Transfer-Encoding" not in headers and not int(headers.get("Content-Length", 0))
        connection.requests_in_hand += whole
        bytes_in_step = 0

        async def timed_receive() -> Message:
            nonlocal whole, bytes_in_step
            message = await receive()
            bytes_in_step += len(message.get("body", b""))
            if bytes_in_step >= BODY_STEP_BYTES:
                bytes_in_step = 0
                connection.restart_clock()
            if not whole and not message.get("more_body"):
                whole = True
                connection.requests_in_hand += 1
            return message

        try:
            return await app(scope, timed_receive, send)
        finally:
            if whole:  # A request that was refused before its body arrived gets no more time to send it.
                connection.requests_in_hand -= 1
                connection.restart_clock()

    return timed_app


def _not_http(live: LiveCorpus) -> bytes:
    error: ArchiverError = InvalidInput(
        "The request is not valid HTTP. In a URL, encode spaces and all beyond ASCII with percent signs, as "
        "`curl -G --data-urlencode` does."
    )
    try:
        live.read_now(lambda _: None)  # The response names the identity only if the file still has it.
    except Exception as cause:
        error = live.as_failure(cause)
    answer = refusal(live.identity, error)
    status_line = f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}".encode()
    return b"\r\n".join([status_line, *map(b": ".join, answer.raw_headers), b"connection: close", b"", answer.body])
