"""Real processes: killed, raced, stalled and out of disk."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import pytest

from archiver.storage import lease, open_store
from tests.conftest import lacking, need
from tests.safety.conftest import EVENTS
from tests.support.events import history, message
from tests.support.places import beneath_head, published

pytestmark = pytest.mark.slow

# The product, with the segments of `small_segments` and a short lease. It says when its imports are done.
PROGRAM = """
import sys
import archiver.format.packing, archiver.storage.lease, archiver.publish.append.job, archiver.publish.mirror.job
import archiver.publish.destination.pages
from archiver.cli.app import main
archiver.format.packing.CLOSING_RECORDS = 4
archiver.storage.lease.LIFETIME = 2
if any(argument.startswith("s3://") for argument in sys.argv):
    import archiver.storage.s3
print("ready", file=sys.stderr, flush=True)
main()
"""


def start(*arguments, cache=None):
    environment = os.environ | ({"ARCHIVER_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments), "--json"]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("kind", ["directory", "ceph"])
def test_sigkill_at_random_moments(scenario, new_place, monkeypatch, kind):
    story, chance = scenario(), random.Random(4)
    monkeypatch.setattr(lease, "LIFETIME", 1)
    duration, killed = None, 0
    for _ in range(9 if kind == "directory" else 5):
        dest = story.copy_to(new_place(kind))
        with start(*story.command(dest)) as process:
            process.stderr.readline()
            began = time.monotonic()
            try:
                process.wait(duration and chance.uniform(0, duration))
                duration = time.monotonic() - began
            except subprocess.TimeoutExpired:
                process.kill()
        killed += process.returncode == -signal.SIGKILL
        with open_store(dest).exclusive(60):  # Requests of the dead run may still be on their way.
            pass
        story.check_recovery(dest)
    assert killed


@pytest.mark.parametrize("kind", ["directory", "ceph"])
def test_racing_publishers(cli, export, new_place, tmp_path, small_segments, kind):
    dest = new_place(kind)
    sources = [export(EVENTS[:end]) for end in (12, 20, 20, 31, 39, 39)]
    racers = [start("publish", source, dest, cache=tmp_path / f"cache-{n % 4}") for n, source in enumerate(sources)]
    results = [json.loads(racer.communicate()[0]) for racer in racers]
    for result in results:  # One that starts after a longer one has finished is behind.
        assert result["ok"] or "behind" in result["error"]["message"], result
    assert sum(result.get("new_events", 0) for result in results) == 38
    cli.ok("verify", dest, "--history", "--site")
    cli.ok("publish", sources[-1], tmp_path / "alone")
    assert beneath_head(dest) == beneath_head(tmp_path / "alone")


@pytest.mark.parametrize("kind", ["directory", "ceph"])
def test_of_racing_histories_one_wins(cli, export, new_place, tmp_path, kind):
    dest = new_place(kind)
    sources = [export([message(1, body=f"Version {number}")]) for number in range(4)]
    racers = [start("publish", source, dest, cache=tmp_path / source.stem) for source in sources]
    for racer in racers:
        racer.communicate()
    assert sorted(racer.returncode for racer in racers) == [0, 7, 7, 7]
    cli.ok("verify", dest, "--history", "--site")


@pytest.mark.parametrize("held_back", ["archive/segments/", "archive/head.json", "prefix/index.html"])
@pytest.mark.ceph
def test_a_stalled_run_that_outlives_its_lock(
    cli, export, new_place, proxy, tmp_path, monkeypatch, small_segments, held_back
):
    """Its write hangs in the network, and lands after a successor has come and gone."""
    dest, direct = new_place("ceph"), os.environ["AWS_ENDPOINT_URL"]
    cli.ok("publish", export(history(3)), dest)
    arrived, release = threading.Event(), threading.Event()

    def hold(request):
        if request.command == "PUT" and held_back in request.path:
            arrived.set()
            release.wait(120)

    proxy(hold)
    with start("publish", export(history(6)), dest, cache=tmp_path / "stalled") as stalled:
        assert arrived.wait(120)
        stalled.send_signal(signal.SIGSTOP)
        monkeypatch.setenv("AWS_ENDPOINT_URL", direct)
        monkeypatch.setattr(lease, "LIFETIME", 2)
        try:
            cli.ok("publish", export(history(9)), dest)
            expected = published(dest)
        finally:
            release.set()
            stalled.send_signal(signal.SIGCONT)
        stalled.communicate()
    assert stalled.returncode == 5
    assert cli.ok("verify", dest, "--history")["record_count"] == 9
    cli.ok("publish", export(history(9)), dest)
    assert published(dest).items() >= expected.items()
    cli.ok("verify", dest, "--site")


# In a private mount namespace: fill a small disk to the given margin, run, and save what that left.
FULL_DISK = """
disk=$1 margin=$2 start=$3 saved=$4; shift 4
mount -t tmpfs -o size=4m tmpfs "$disk" || exit 99
cp -r "$start" "$disk/out"
cat /dev/zero 2>/dev/null > "$disk/filler"; truncate -s "-$margin" "$disk/filler"
"$@"; status=$?
cp -r "$disk/out" "$saved"; exit $status
"""


@pytest.mark.parametrize("full", ["destination", "cache"])
def test_a_full_disk(scenario, new_place, tmp_path, full):
    need("unshare")
    story, disk, statuses = scenario(), tmp_path / "disk", []
    disk.mkdir()
    for margin in (0, 16, 40, 64, 100, 3000):
        saved = new_place("directory")
        dest = str(disk / "out") if full == "destination" else story.copy_to(new_place("directory"))
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", FULL_DISK, "sh", disk, f"{margin}K", story.start, saved,
             sys.executable, "-c", PROGRAM, *story.command(dest)],
            env=os.environ | ({"ARCHIVER_CACHE_DIR": str(disk / "cache")} if full == "cache" else {}),
            capture_output=True, text=True,
        )  # fmt: skip
        if done.returncode == 99 or done.stderr.startswith("unshare:"):
            lacking("this system lets no user mount a small disk")
        assert done.returncode in (0, 5), done.stderr
        statuses.append(done.returncode)
        story.check_recovery(saved if full == "destination" else dest)
    assert (statuses[0], statuses[-1]) == (5, 0)
