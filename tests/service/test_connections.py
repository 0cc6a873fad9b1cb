"""Clients that hold connections without using them."""

import json
import resource
import socket
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPResponse

import pytest

from archiver.client import Client
from archiver.service import connections
from tests.service.running import PATIENCE, Process, events_in, issue, refusal, wait_until

pytestmark = pytest.mark.slow

GET = b"GET /corpus/snapshot.json HTTP/1.1\r\nHost: x\r\n"
POST = b"POST /corpus/conversations HTTP/1.1\r\nHost: x\r\n"
WRITER = POST + b"Authorization: Bearer TOKEN\r\n"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.5)
    monkeypatch.setattr(connections, "ANSWER_SECONDS", 0.5)


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda service: stack.enter_context(socket.create_connection(("127.0.0.1", service.port), PATIENCE))


def is_closed(connection):
    """Drops whatever the service has sent so far."""
    connection.setblocking(False)
    try:
        with suppress(ConnectionError):
            while connection.recv(2**20):
                pass
    except BlockingIOError:
        return False
    return True


DRIPS = {
    "nothing": (b"", b""),
    "a header": (GET + b"X-Padding: ", b"x"),
    "a second request": (GET + b"\r\n" + GET + b"X-Padding: ", b"x"),
    "a writer's body": (WRITER + b"Content-Length: 99999\r\n\r\n", b" "),
    "a stranger's body": (POST + b"Content-Length: 99999\r\n\r\n", b" "),
    "chunk trailers": (WRITER + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X: x\r\n"),
    "a stream's body": (b"GET /corpus/stream HTTP/1.1\r\nHost: x\r\nContent-Length: 99999\r\n\r\n", b" "),
}


@pytest.mark.parametrize("drip", DRIPS)
def test_a_connection_that_sends_no_whole_request_is_closed(impatient, service, connect, drip):
    (first, repeated), connection = DRIPS[drip], connect(service)
    connection.sendall(first.replace(b"TOKEN", service.token.encode()))

    def drip_until_closed():
        with suppress(ConnectionError):
            connection.sendall(repeated)
        time.sleep(0.02)
        return is_closed(connection)

    wait_until(drip_until_closed)
    assert events_in(service.path) == []


def test_a_slow_large_write_and_a_quiet_stream_outlast_the_limit(impatient, service, connect):
    body = json.dumps({"body": "x" * 30 * connections.BODY_STEP_BYTES}).encode()
    with service.stream() as events:
        connection = connect(service)
        connection.sendall(WRITER.replace(b"TOKEN", service.token.encode()) + b"Content-Length: %d\r\n\r\n" % len(body))
        for start in range(0, len(body), connections.BODY_STEP_BYTES):
            time.sleep(0.04)
            connection.sendall(body[start : start + connections.BODY_STEP_BYTES])
        with closing(HTTPResponse(connection)) as response:
            response.begin()
            assert response.status == 201
        assert [next(events)["event"], next(events)["event"]] == ["ready", "change"]


def test_a_stream_that_nobody_reads_gives_up_its_place(impatient, service, client, connect, monkeypatch):
    monkeypatch.setattr("archiver.protocol.wire.MAX_STREAMS", 1)
    for _ in range(3):
        client.post("x" * 5_000_000)
    connection = connect(service)
    connection.sendall(b"GET /corpus/stream HTTP/1.1\r\nHost: x\r\n\r\n")
    assert connection.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: service.request("HEAD", "corpus/stream").status == 200)


def test_streams_leave_half_of_the_connections_to_others(service, client, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    with service.stream(), service.stream():
        assert refusal(service.get("stream")) == (503, "unavailable")
        assert client.post("one").sequence == 1


def test_idle_connections_beyond_the_file_limit_shut_nobody_out(start, connect, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    token = issue(tmp_path / "corpus.db")
    served = start(Process, tmp_path / "corpus.db", open_files=1024)
    follower = Client(served.url, token)
    with follower.endpoint.open("stream", follower.expect(follower.identity)) as (_, stream):
        idle = [connect(served) for _ in range(1030)]
        assert Client(served.url, token).post("one").sequence == 1
        assert any(line == b"event: change\n" for line in stream)
    assert is_closed(idle[0]) and not is_closed(idle[-1])
    served.process.terminate()
    assert served.process.wait(PATIENCE) == 0
    (line,) = served.process.stderr.read().splitlines()
    assert b"limit of 512 connections" in line
