"""Fixtures that every test may use. No test reaches beyond loopback."""

import json
import logging
import os
import shutil
import threading
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from archiver.cli.app import run
from archiver.render.preview import PreviewHandler, PreviewServer
from archiver.storage import retry
from tests.support import ceph as ceph_cluster
from tests.support.environment import keep_to_loopback
from tests.support.events import write_export
from tests.support.proxy import running_proxy

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

keep_to_loopback()

PLAIN_HOST = "plain.test"
"""The browser resolves it to loopback, yet takes it for an insecure host, without `crypto.subtle`."""


SERVERS = {"browser", "moto_endpoint", "ceph_endpoint"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the tests that need a browser, S3 or waiting.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves the slow tests out of a quick run, and keeps those on Ceph in one process, so that it starts once."""
    slow = set()
    for item in items:
        values = getattr(getattr(item, "callspec", None), "params", {}).values()
        places = {kind for kind in ("moto", "ceph") if any(isinstance(one, str) and one == kind for one in values)}
        if "ceph" in places or item.get_closest_marker("ceph"):
            item.add_marker(pytest.mark.xdist_group("ceph"))
        if places or SERVERS & set(item.fixturenames) or any(map(item.get_closest_marker, ("slow", "ceph"))):
            slow.add(item)
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def lacking(reason):
    """Skip the test; under ARCHIVER_TEST_NO_SKIP, as in CI, fail it."""
    (pytest.fail if os.environ.get("ARCHIVER_TEST_NO_SKIP") else pytest.skip)(reason)


def need(*programs):
    if absent := [program for program in programs if not shutil.which(program)]:
        lacking(f"not installed: {', '.join(absent)}")


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1792540800")
    monkeypatch.setattr(retry, "PAUSES", (0.01,) * len(retry.PAUSES))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Cli:
    """Runs command lines in this process."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        self._capture.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *self._capture.readouterr())

    def ok(self, *arguments):
        """The --json result of a command that must succeed."""
        outcome = self(*arguments, "--json")
        assert outcome.status == 0, outcome
        return json.loads(outcome.out)

    def fails(self, status, code, *arguments):
        """The --json error of a command that must fail just so."""
        outcome = self(*arguments, "--json")
        error = json.loads(outcome.out).get("error", {})
        assert (outcome.status, error.get("code")) == (status, code), outcome
        return error


@pytest.fixture
def cli(capfd):
    return Cli(capfd)


@pytest.fixture(scope="session")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(scope="session")
def ceph_endpoint():
    need(*ceph_cluster.PROGRAMS)
    with ceph_cluster.running_ceph() as endpoint:
        yield endpoint


@pytest.fixture
def new_place(request, tmp_path, monkeypatch):
    """`new_place(kind)` gives an empty location: "directory", "moto" or "ceph". One S3 server to a test."""

    def make(kind):
        name = f"place-{uuid.uuid4().hex[:12]}"
        if kind == "directory":
            return str(tmp_path / name)
        import boto3

        monkeypatch.setenv("AWS_ENDPOINT_URL", request.getfixturevalue(f"{kind}_endpoint"))
        boto3.client("s3").create_bucket(Bucket=name)
        return f"s3://{name}/some/prefix"

    return make


@pytest.fixture(params=["directory", "moto", "ceph"])
def dest(request, new_place):
    """An empty destination of each kind."""
    return new_place(request.param)


class AnyHostHandler(PreviewHandler):
    """A static server's behaviour, for tests to subclass."""

    def is_meant_for_us(self):
        return True


@pytest.fixture
def serve():
    """`serve(directory)` gives the URL, with a final slash, of a static server on loopback."""
    with ExitStack() as stack:

        def start(directory, handler=AnyHostHandler):
            server = stack.enter_context(PreviewServer(Path(directory), 0, handler))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server.url

        yield start


@pytest.fixture(scope="session")
def browser():
    need("chromium")
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
        f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def small_segments(monkeypatch):
    """Close a segment at four records, so that a few events make many."""
    monkeypatch.setattr("archiver.format.packing.CLOSING_RECORDS", 4)


@pytest.fixture
def export(tmp_path):
    """`export(lines, **header)` writes a new event export."""
    return lambda lines, **header: write_export(tmp_path / f"{uuid.uuid4().hex[:8]}.jsonl", lines, **header)


@pytest.fixture
def proxy(monkeypatch):
    """`proxy(rule)` puts an `S3Proxy` before the S3 server that the test uses."""
    with ExitStack() as stack:

        def start(rule=None):
            between = stack.enter_context(running_proxy(os.environ["AWS_ENDPOINT_URL"], rule))
            monkeypatch.setenv("AWS_ENDPOINT_URL", between.url)
            return between

        yield start
