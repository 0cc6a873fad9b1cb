"""No server holds a run for ever, and a slow link still works."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from archiver.client import Client, Follower
from archiver.errors import Unavailable
from archiver.runtime.parallel import in_threads
from archiver.storage import deadline, open_read_store, open_store, retry
from tests.conftest import AnyHostHandler, need
from tests.service.running import wait_until
from tests.support.events import OTHER
from tests.support.stalling import OK, STALLS, certificate, stalling

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(deadline, "STEP_SECONDS", 0.2)
    monkeypatch.setattr(retry, "STALLED_SECONDS", 0.1)


@pytest.fixture(params=["http", "https"])
def pem(request, tmp_path, monkeypatch):
    if request.param == "http":
        return None
    need("openssl")
    path = certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(path))
    return path


@pytest.mark.parametrize("stall", STALLS)
def test_an_answer_that_never_ends_is_given_up(cli, tmp_path, monkeypatch, pem, stall):
    with stalling(*STALLS[stall], pem) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        # These read the URL as an archive's origin, as a corpus service, and as an S3 endpoint.
        for command, source in [("mirror", url), ("publish", url), ("mirror", "s3://bucket")]:
            message = cli.fails(5, "unavailable", command, source, tmp_path / "out")["message"]
            assert "stalled" in message or "HTTP 503" in message


def test_a_proxy_that_drips_its_answer_to_connect_is_given_up(monkeypatch):
    with stalling(*STALLS["dripped header"]) as url:
        monkeypatch.setenv("https_proxy", url)
        with pytest.raises(Unavailable, match="stalled"):
            open_read_store(url.replace("http:", "https:")).get("key", 100)


def test_a_fast_start_earns_no_time_to_drip_in():
    burst = OK + b"\r\n" + bytes(2**24)
    with stalling(burst, b"x") as url, pytest.raises(Unavailable, match="stalled"):
        open_read_store(url).get("key", 2**25)


class SlowHandler(AnyHostHandler):
    """Sends a body that takes several steps of the deadline."""

    BODY = bytes(40 * deadline.STEP_BYTES)

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.BODY)))
        self.end_headers()
        for start in range(0, len(self.BODY), deadline.STEP_BYTES):
            time.sleep(0.04)
            self.wfile.write(self.BODY[start : start + deadline.STEP_BYTES])


@pytest.mark.parametrize("as_s3", [False, True])
def test_a_slow_link_may_take_many_steps(serve, tmp_path, monkeypatch, as_s3):
    monkeypatch.setattr(deadline, "STEP_SECONDS", 0.8)
    url = serve(tmp_path, SlowHandler)
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    assert open_read_store("s3://bucket" if as_s3 else url).get("key", 2**25) == SlowHandler.BODY


@pytest.mark.parametrize("stall", ["100 Continue", "dripped 100 Continue", "dripped header"])
def test_an_upload_whose_answer_never_ends_is_given_up(monkeypatch, stall):
    with stalling(*STALLS[stall]) as url, pytest.raises(Unavailable, match="stalled"):
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        open_store("s3://bucket").put([("key", bytes(2**16))])


def test_retry_after_cannot_add_up_without_end(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    busy = b"HTTP/1.1 503 Busy\r\nRetry-After: 120\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
    with stalling(busy, b"") as url, pytest.raises(Unavailable, match="503"):
        open_read_store(url).get("key", 100)
    assert pauses == [120]


def test_no_queued_request_starts_after_an_earlier_one_has_failed():
    started = []

    def request(number):
        started.append(number)
        wait_until(lambda: len(started) >= 2)
        time.sleep(0.2 if number == 0 else 0)
        raise Unavailable(f"Request {number} failed.")

    with pytest.raises(Unavailable, match="Request 0"):
        list(in_threads(request, range(9), 2))
    assert sorted(started) == [0, 1]


@pytest.mark.parametrize("stall", ["100 Continue", "dripped body"])
def test_a_follower_leaves_a_stream_that_stalls(tmp_path, stall):
    with stalling(*STALLS[stall]) as url, ThreadPoolExecutor() as threads:
        with Follower(Client(url, corpus_id=OTHER, lineage=OTHER), tmp_path / "follower") as follower:
            running = threads.submit(follower.follow, print)
            wait_until(lambda: follower.outage or running.done())
            follower.stop()
            running.result()
        assert "stalled" in follower.outage.message
