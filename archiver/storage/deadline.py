"""A deadline for an HTTP request, which grows with the data that the request really moves.

A socket's timeout limits only the wait for the next byte. A server can defeat it by dripping headers, by repeating
`100 Continue`, or with endless empty gzip blocks or chunk trailers, and the HTTP library does not return meanwhile.
So a watching thread shuts down the socket of a request that is overdue, which makes the library return.

Neither urllib3 nor boto3 hands out that socket. Both are built on `http.client`, whose documented audit event
`http.client.send` names the connection, so one audit hook serves both.
"""

import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

STEP_SECONDS = 30.0
STEP_BYTES = 32 * 1024
"""Within each `STEP_SECONDS`, a request must finish or move this much data. Speed earlier on earns it no credit."""
PIECE_BYTES = 8 * 1024
"""The size for a `read` that blocks until it has all its bytes. It is small, so that progress is reported in time."""
_WATCH_SECONDS = 0.1

_current: ContextVar["Deadline | None"] = ContextVar("deadline", default=None)
_lock = threading.Condition()
_running: set["Deadline"] = set()
_watcher: threading.Thread | None = None


class Overdue(Exception):
    def __init__(self) -> None:
        super().__init__(f"the answer stalled, or arrives at under {STEP_BYTES / STEP_SECONDS:,.0f} bytes a second")


class Deadline:
    """The deadline of one request. It must be closed after that request."""

    def __init__(self) -> None:
        self.progressed_at = time.monotonic()
        self._bytes_in_step = 0
        self._steps_allowed = 1
        self._overdue = False
        self._lock = threading.Lock()
        self._library_socket: socket.socket | None = None
        self._socket: socket.socket | None = None
        """A duplicate of the library's socket, which stays valid when the library closes its own or wraps it in TLS."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Restarts the clock and enforces it in the block. Raises `Overdue` if the request was cut off."""
        self.progressed_at = time.monotonic()
        outer = _current.set(self)
        _watch(self)
        try:
            yield
        except Exception:
            if not self._overdue:
                raise
        finally:
            with _lock:
                _running.discard(self)
            _current.reset(outer)
        if self._overdue:  # The block may even have succeeded: a cut looks like the end of a body that has no length.
            raise Overdue

    def close(self) -> None:
        self._use(None)

    def count(self, byte_count: int, steps_allowed: int = 1) -> None:
        self._bytes_in_step += byte_count
        if self._bytes_in_step >= STEP_BYTES:
            self._bytes_in_step, self._steps_allowed, self.progressed_at = 0, steps_allowed, time.monotonic()

    def sending(self, over: socket.socket, data: bytes) -> None:
        if over is not self._library_socket:
            self._use(over)
        # Data that was sent may still wait in the system's buffers, so an upload gets a second step to drain them.
        self.count(len(data), steps_allowed=2)

    def enforce(self) -> None:
        if time.monotonic() - self.progressed_at > self._steps_allowed * STEP_SECONDS:
            self._overdue = True
            with self._lock, suppress(OSError):  # The server may have closed the connection already.
                if self._socket:
                    self._socket.shutdown(socket.SHUT_RDWR)

    def _use(self, library_socket: socket.socket | None) -> None:
        with self._lock:
            if self._socket:
                self._socket.close()
            self._library_socket = library_socket
            self._socket = library_socket and socket.socket(fileno=socket.dup(library_socket.fileno()))
            # The system would take in megabytes of an upload at once, and hide its pace. Some Pythons lack the option.
            if self._socket and hasattr(socket, "TCP_NOTSENT_LOWAT"):
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2 * STEP_BYTES)


def received(byte_count: int) -> None:
    """Reports bytes of the body, after decoding, to the deadline of the request that this thread is making."""
    if deadline := _current.get():
        deadline.count(byte_count)


def read_limited(read: Callable[[int], bytes], limit: int, piece_bytes: int) -> bytes:
    """Reads a body to its end, or to one byte past `limit`, and reports each piece to the deadline."""
    pieces, size = [], 0
    while size <= limit and (piece := read(min(limit + 1 - size, piece_bytes))):
        pieces.append(piece)
        size += len(piece)
        received(len(piece))
    return b"".join(pieces)


def _watch(deadline: Deadline) -> None:
    global _watcher
    with _lock:
        _running.add(deadline)
        if not _watcher:  # A run that uses no network does not pay for the hook.
            sys.addaudithook(_on_audit_event)
        if not _watcher or not _watcher.is_alive():  # A thread does not survive a fork.
            _watcher = threading.Thread(target=_enforce_all, daemon=True)
            _watcher.start()
        _lock.notify()


def _enforce_all() -> None:
    """Runs in the one watching thread, which sleeps while no request is under way."""
    while not threading.Event().wait(_WATCH_SECONDS):
        with _lock:
            _lock.wait_for(lambda: _running)
            for deadline in _running:
                deadline.enforce()


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "http.client.send" and (deadline := _current.get()):
        connection, data = arguments
        deadline.sending(connection.sock, data)
