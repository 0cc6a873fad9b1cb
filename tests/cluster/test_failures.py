"""Workers and schedulers die, stall and are set up wrongly."""

import os
import signal
import threading
import time

import pytest

from archiver.publish.destination.marker import read_marker
from archiver.storage import lease, open_store
from tests.safety.test_processes import start
from tests.support.ceph import free_port
from tests.support.events import OTHER, history, uuid
from tests.support.places import published, tree
from tests.support.proxy import Fault

EVENTS = history(60)
WITHDRAWN = EVENTS[4]["data"]["body"].encode()


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError


def takedown_at(dest, cli, export):
    removals = [{"message_ids": [uuid(10)], "removed_at": "2026-03-01T00:00:00Z"}]
    source = export(EVENTS[:4] + EVENTS[5:], history_lineage=OTHER, removals=removals)
    return "publish", source, dest, "--supersede", cli.ok("status", dest)["history_lineage"]


def at_first_page(action):
    """Returns a proxy's rule, which calls `action` once, while a worker is storing a conversation's page."""
    done = threading.Event()

    def rule(request):
        if request.command == "PUT" and "/c/" in request.path and not done.is_set():
            done.set()
            action()

    return rule


@pytest.mark.ceph
@pytest.mark.parametrize("survivors", [1, 0], ids=["one of two", "both, and a new one joins"])
def test_killed_workers(cli, own_cluster, export, new_place, many_tasks, survivors):
    cluster, source, dest, local = own_cluster(), export(EVENTS), new_place("ceph"), new_place("directory")
    joining = threading.Thread(target=cluster.add_workers, args=(1,), kwargs={"AWS_ENDPOINT_URL": cluster.proxy.url})

    def kill():
        for worker in cluster.workers[survivors:]:
            worker.kill()
            worker.wait()
        if not survivors:
            joining.start()

    cluster.proxy.rule = at_first_page(kill)
    cli.ok("publish", source, dest, *cluster.option)
    assert cluster.workers[1].returncode
    cli.ok("publish", source, local)
    assert tree(dest) == tree(local)


@pytest.mark.ceph
@pytest.mark.parametrize("victim", ["scheduler", "workers"])
def test_a_lost_cluster_leaves_a_whole_archive(cli, own_cluster, export, new_place, monkeypatch, many_tasks, victim):
    monkeypatch.setattr("archiver.runtime.cluster.PATIENCE", 2)
    cluster, source, dest = own_cluster(1), export(EVENTS), new_place("ceph")
    cluster.proxy.rule = at_first_page((cluster.scheduler if victim == "scheduler" else cluster.workers[0]).kill)
    assert cluster.address in cli.fails(5, "unavailable", "publish", source, dest, *cluster.option)["message"]
    cluster.workers[0].kill()
    cli.ok("verify", dest)
    cli.ok("publish", source, dest)
    cli.ok("verify", dest, "--site")
    assert not tree(dest, "archiver-state/unfinished/")


@pytest.mark.ceph
@pytest.mark.parametrize("held_back", ["lease", "page"])
def test_a_late_task_of_a_run_that_has_lost_its_lease(
    cli, own_cluster, export, new_place, tmp_path, monkeypatch, small_segments, held_back
):
    """The task's request hangs in the network, while its run dies and the next one takes a message down."""
    cluster, dest = own_cluster(1), new_place("ceph")
    arrived, release = threading.Event(), threading.Event()
    method, path = ("GET", lease.KEY) if held_back == "lease" else ("PUT", uuid(10**9 + 1))

    def hold(request):
        if request.command == method and path in request.path and not arrived.is_set():
            arrived.set()
            release.wait(120)

    cluster.proxy.rule = hold
    with start("publish", export(EVENTS), dest, *cluster.option, cache=tmp_path / "dead") as dead:
        assert arrived.wait(120)
        dead.kill()
    monkeypatch.setattr(lease, "LIFETIME", 2)
    takedown = takedown_at(dest, cli, export)
    try:
        cli.ok(*takedown)
        expected = published(dest)
        cluster.proxy.seen.clear()
    finally:
        release.set()

    if held_back == "page":  # Nothing can stop a write that is under way, so the worker reports it.
        wait_until(lambda: not read_marker(open_store(dest)).site)
        assert any(WITHDRAWN in data for data in tree(dest).values())
        cli.ok(*takedown)
    else:  # The cluster's only worker has ended the late task once it has run another.
        cli.ok("verify", dest, *cluster.option)
        assert not cluster.proxy.paths("PUT")
    assert published(dest) == expected
    assert not any(WITHDRAWN in data for data in tree(dest).values())
    cli.ok("verify", dest, "--site", *cluster.option)
    assert not list(cluster.home.glob("**/archiver/*"))


@pytest.mark.ceph
def test_a_takedown_deletes_the_workers_copies_of_a_stalled_run(
    cli, own_cluster, export, new_place, tmp_path, monkeypatch
):
    cluster, dest, stopped = own_cluster(1), new_place("ceph"), threading.Event()

    def on_workers():
        return any(WITHDRAWN in path.read_bytes() for path in cluster.home.glob("**/*.v4"))

    with start("publish", export(EVENTS), dest, *cluster.option, cache=tmp_path / "stalled") as stalled:
        cluster.proxy.rule = at_first_page(lambda: (stalled.send_signal(signal.SIGSTOP), stopped.set()))
        try:
            assert stopped.wait(120)
            assert on_workers()
            monkeypatch.setattr(lease, "LIFETIME", 4)
            cli.ok(*takedown_at(dest, cli, export), *cluster.option)
            assert not on_workers()
        finally:
            stalled.kill()


@pytest.mark.ceph
def test_a_task_that_fails_once_is_tried_again(cli, own_cluster, export, new_place):
    cluster, dest, faults = own_cluster(1), new_place("ceph"), iter([Fault(403)])
    cluster.proxy.rule = lambda request: next(faults, None) if "/archive/manifests/" in request.path else None
    cli.ok("publish", export(EVENTS[:6]), dest, *cluster.option)
    assert not list(faults)
    cli.ok("verify", dest, "--site")


@pytest.mark.ceph
def test_workers_that_may_not_write(cli, own_cluster, export, new_place, many_tasks):
    cluster, source, dest = own_cluster(1), export(EVENTS), new_place("ceph")
    for folder in ("/archiver-state/unfinished/", "/c/"):
        cluster.proxy.rule = lambda request, folder=folder: (
            Fault(403) if request.command == "PUT" and folder in request.path else None
        )
        assert folder in cli.fails(5, "unavailable", "publish", source, dest, *cluster.option)["message"]
    cli.ok("publish", source, dest)
    cli.ok("verify", dest, "--site")


@pytest.mark.ceph
def test_workers_that_reach_another_bucket(cli, own_cluster, export, new_place):
    cluster, source, dest = own_cluster(1), export(EVENTS[:6]), new_place("ceph")
    cluster.proxy.rule = lambda request: Fault(404)
    assert "AWS_*" in cli.fails(5, "unavailable", "publish", source, dest, *cluster.option)["message"]
    assert "AWS_*" in cli.fails(5, "unavailable", "verify", dest, *cluster.option)["message"]
    assert not cluster.proxy.paths("PUT")


@pytest.mark.ceph
def test_a_cluster_that_cannot_do_the_work_is_refused_at_the_start(cli, own_cluster, export, new_place, monkeypatch):
    monkeypatch.setattr("archiver.runtime.cluster.PATIENCE", 0.5)
    monkeypatch.setattr("archiver.runtime.cluster._CONNECT_SECONDS", 0.5)
    dest = new_place("ceph")
    command = "publish", export(EVENTS[:2]), dest, "--cluster"
    assert "Cannot reach" in cli.fails(5, "unavailable", *command, f"tcp://127.0.0.1:{free_port()}")["message"]
    assert "tcp://HOST:PORT" in cli.fails(3, "invalid_input", *command, "http://127.0.0.1:9")["message"]
    monkeypatch.setattr("archiver.runtime.cluster._CONNECT_SECONDS", 10)
    assert (
        "not a Dask scheduler"
        in cli.fails(3, "invalid_input", *command, os.environ["AWS_ENDPOINT_URL"].replace("http", "tcp"))["message"]
    )
    cluster = own_cluster(0)
    assert "no worker" in cli.fails(5, "unavailable", *command, cluster.address)["message"]

    (folder := cluster.home / "other").mkdir(parents=True)
    (folder / "sitecustomize.py").write_text('import jinja2\njinja2.__version__ = "1.0"\n')
    cluster.add_workers(1, PYTHONPATH=os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]))
    assert "Jinja2 1.0" in cli.fails(3, "invalid_input", *command, cluster.address)["message"]
    assert not tree(dest)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["publish", "events.jsonl", "public"], "share no disk"),
        (["mirror", "s3://origin", "public"], "share no disk"),
        (["verify", "s3://origin", "public"], "share no disk"),
        (["publish", "events.jsonl", "s3://bucket", "--single-writer"], "conditional writes"),
    ],
)
def test_what_workers_cannot_share_is_refused(cli, arguments, cause):
    assert cause in cli.fails(2, "usage", *arguments, "--cluster", "tcp://127.0.0.1:9")["message"]
