import itertools
import time

import boto3
import pytest

from archiver.storage import lease, open_store
from archiver.storage.store import LockLost
from tests.support.events import history
from tests.support.places import beneath_head, overwrite, tree
from tests.support.proxy import Fault

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["moto", "ceph"])
def test_objects_are_served_with_the_right_headers(cli, export, new_place, kind):
    dest = new_place(kind)
    cli.ok("publish", export(history(2)), dest)
    bucket, prefix = dest.removeprefix("s3://").split("/", 1)
    forever, client = "public, max-age=31536000, immutable, no-transform", boto3.client("s3")
    expected = {
        "head.json": ("application/json", "no-cache"),
        ".v4": ("application/octet-stream", forever),
        ".v4.zst": ("application/zstd", forever),
        "index.html": ("text/html; charset=utf-8", "public, max-age=60, no-transform"),
        ".js": ("text/javascript; charset=utf-8", "public, max-age=60"),
    }
    for ending, headers in expected.items():
        key = next(key for key in tree(dest) if key.endswith(ending))
        answer = client.head_object(Bucket=bucket, Key=f"{prefix}/{key}")
        assert (answer["ContentType"], answer["CacheControl"], answer.get("ContentEncoding")) == (*headers, None)


def ignoring(*names):
    def rule(request):
        for name in names:
            del request.headers[name]

    return rule


@pytest.mark.parametrize(
    "rule",
    [
        ignoring("If-Match", "If-None-Match"),
        ignoring("If-Match"),
        ignoring("If-None-Match"),
        lambda request: Fault(501) if "If-None-Match" in request.headers else None,
    ],
    ids=["both ignored", "If-Match ignored", "If-None-Match ignored", "not implemented"],
)
def test_a_store_without_conditional_writes_needs_a_promise(cli, export, new_place, proxy, rule):
    dest = new_place("moto")
    proxy(rule)
    assert "--single-writer" in cli.fails(3, "invalid_input", "publish", export(history(2)), dest)["message"]
    assert tree(dest) == {}
    for count in (2, 3):
        cli.ok("publish", export(history(count)), dest, "--single-writer", "--no-site")
    assert cli.ok("verify", dest)["record_count"] == 3


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("status", [409, 429, 500, 503, None])
@pytest.mark.ceph
def test_passing_failures_are_ridden_out(cli, export, new_place, proxy, small_segments, status, stored):
    dest, calm, turn = new_place("ceph"), new_place("directory"), itertools.count()
    proxy(lambda request: Fault(status, stored) if next(turn) % 3 == 0 else None)
    for count in (5, 11):
        for place in (dest, calm):
            cli.ok("publish", export(history(count)), place, "--no-site")
    assert tree(dest) == tree(calm)


def test_403_is_never_taken_for_empty(cli, export, new_place, proxy):
    dest = new_place("moto")
    between = proxy(lambda request: Fault(403) if request.command == "GET" else None)
    assert "s3:ListBucket" in cli.fails(5, "unavailable", "publish", export(history(2)), dest)["message"]
    assert between.paths("PUT") == []


def test_a_missing_bucket_or_server_is_named(cli, export, new_place):
    cli.fails(5, "unavailable", "verify", "s3://no-server-listens")
    new_place("moto")
    assert "no such bucket" in cli.fails(4, "not_found", "publish", export([]), "s3://absent-bucket/x")["message"]


@pytest.mark.parametrize("kind", ["moto", "ceph"])
def test_a_dead_runs_lease_runs_out(cli, export, new_place, monkeypatch, kind):
    dest = new_place(kind)
    overwrite(dest, lease.KEY, b'{"owner":"dead","write":1}')
    monkeypatch.setattr(lease, "LIFETIME", 0.5)
    cli.ok("publish", export(history(2)), dest, "--no-site", "--wait", 0)
    assert lease.KEY not in tree(dest)
    assert beneath_head(dest)


@pytest.mark.ceph
def test_a_live_runs_lease_does_not(cli, export, new_place, monkeypatch):
    dest = new_place("ceph")
    monkeypatch.setattr(lease, "LIFETIME", 3)
    with open_store(dest).exclusive(0):
        cli.fails(5, "unavailable", "publish", export(history(2)), dest, "--wait", 4)


def test_a_holder_that_was_overtaken_writes_no_more(new_place, monkeypatch):
    store = open_store(dest := new_place("moto"))
    with store.exclusive(0):
        overwrite(dest, lease.KEY, b"a successor's")
        later = time.time() + lease.LIFETIME
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(LockLost):
            store.put([("page.html", b"stale")])
        with pytest.raises(LockLost):
            store.delete(["page.html"])
    assert tree(dest) == {lease.KEY: b"a successor's"}


@pytest.mark.ceph
def test_a_listing_goes_on_after_a_page_fails(new_place, proxy):
    dest, names, turn = new_place("ceph"), [f"a/{number:04} +é" for number in range(1005)], itertools.count(1)
    open_store(dest).put((name, b"x") for name in names)
    between = proxy(lambda request: Fault(503) if next(turn) == 2 else None)
    assert [entry.key for entry in open_store(dest).list("a/")] == names
    assert len(between.seen) == 3
