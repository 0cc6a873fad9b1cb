"""Every storage call of a run fails in turn: once lost, and once stored but reported as failed."""

import itertools
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

import archiver.storage
from archiver.errors import Unavailable
from archiver.format.keys import HEAD
from archiver.publish.destination import sealed_state
from archiver.publish.destination.marker import read_marker
from archiver.publish.destination.retention import stored_snapshots
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.key_file import make_key
from archiver.reader import open_archive
from archiver.storage import lease, retry
from archiver.storage.directory import DirectoryStore
from tests.continuation.runner import Runner
from tests.support.events import LINEAGE, OTHER, uuid, with_files
from tests.support.places import published, tree
from tests.support.proxy import Fault

pytestmark = pytest.mark.slow


class FailingStore(DirectoryStore):
    """Fails the call with the given number. Each object of a write or a delete is a call of its own."""

    def __init__(self, root, failing, stored):
        super().__init__(root)
        self._real, self._failing, self._stored = DirectoryStore(root), failing, stored
        self.calls = 0
        for name in ("get", "get_range", "get_versioned", "swap", "list"):
            setattr(self, name, partial(self._call, name))
        for name in ("put", "adopt", "delete"):
            setattr(self, name, partial(self._call_for_each, name))

    def _call_for_each(self, name, items):
        for item in items:
            self._call(name, [item])

    def _call(self, name, *arguments):
        self.calls += 1
        if self.calls != self._failing:
            return getattr(self._real, name)(*arguments)
        if self._stored:
            getattr(self._real, name)(*arguments)
        raise Unavailable("Injected.")


@pytest.mark.parametrize("stored", [False, True], ids=["lost", "stored"])
def test_on_a_directory(cli, scenario, new_place, monkeypatch, stored):
    story, statuses = scenario(), []
    for failing in itertools.count(1):
        dest = story.copy_to(new_place("directory"))
        store = FailingStore(dest, failing, stored)
        with monkeypatch.context() as patch:
            patch.setattr(archiver.storage, "open_store", lambda *_, store=store: store)
            patch.setattr(archiver.storage, "open_read_store", lambda place: DirectoryStore(place))
            statuses.append(cli(*story.command(dest)).status)
        story.check_recovery(dest)
        if store.calls < failing:
            break
    assert set(statuses) == {0, 5}
    assert len(statuses) > 30


@pytest.mark.parametrize("stored", [False, True], ids=["lost", "stored"])
@pytest.mark.parametrize("job", ["publish", "mirror"])
@pytest.mark.parametrize("change", ["first signature", "new key", "takedown"])
def test_with_signatures_and_attachments(cli, export, new_place, tmp_path, monkeypatch, change, job, stored):
    """Readers who trust the first key never meet a head without its notes, and one more run finishes the work."""
    old, new, witness = (tmp_path / name for name in ("old.key", "new.key", "witness.key"))
    trusted = make_key(old, "old").verifier_key
    for file in (new, witness):
        make_key(file, file.stem)
    first, second = with_files(1, b"First"), with_files(2, b"Second")
    removals = [{"message_ids": [uuid(1)], "removed_at": "2026-03-01T00:00:00Z"}]
    source, *options = {
        "first signature": [export([*first, *second]), "--key", old],
        "new key": [export([*first, *second]), "--key", new, "--old-key", old],
        "takedown": [export(second, history_lineage=OTHER, removals=removals), "--key", old, "--supersede", LINEAGE],
    }[change]
    origin, start = new_place("directory"), new_place("directory")
    cli.ok("publish", export(first), origin, "--no-site", *([] if change == "first signature" else ["--key", old]))
    if job == "mirror":
        cli.ok("mirror", origin, start, "--no-site")
        cli.ok("publish", source, origin, "--no-site", *options)
        source, options = origin, ["--key", witness, "--follow-takedowns"]
    else:
        start = origin

    def fresh_copy():
        return shutil.copytree(start, new_place("directory"))

    cli.ok(job, source, expected := fresh_copy(), "--no-site", *options)
    for failing in itertools.count(1):
        store = FailingStore(dest := fresh_copy(), failing, stored)
        with monkeypatch.context() as patch:
            patch.setattr(archiver.storage, "open_store", lambda *_, store=store: store)
            patch.setattr(archiver.storage, "open_read_store", lambda place: DirectoryStore(place))
            assert cli(job, source, dest, "--no-site", *options).status in (0, 5)
        is_unsigned_yet = change == "first signature" and published(dest)[HEAD] == published(start)[HEAD]
        cli.ok("verify", dest, *([] if is_unsigned_yet else ["--trust", trusted]))
        cli.ok(job, source, dest, "--no-site", *options)
        assert published(dest) == published(expected)
        assert read_marker(DirectoryStore(dest)).pin == read_marker(DirectoryStore(expected)).pin
        if store.calls < failing:
            break
    assert failing > 20


@pytest.mark.parametrize("stored", [False, True], ids=["lost", "stored"])
@pytest.mark.parametrize("change", ["first run", "new mail", "new key", "opt-out", "erasure"])
def test_without_a_corpus_file(tmp_path, change, stored):
    """Events and private state commit together, and repeating the run finishes it and leaves one state."""
    runner = Runner(tmp_path, start := str(tmp_path / "start"))
    Path(start).mkdir()
    if change != "first run":
        runner.sync(1)
        runner.sync(2, sender="bob")
    keys = PublisherKeys(make_key(tmp_path / "new.key", "new"), runner.key) if change == "new key" else None
    expected = {"first run": ["Mail 3"], "opt-out": ["Mail 1", "Mail 2"], "erasure": ["Mail 1"]}
    barred = {"opt-out": "cat", "erasure": "bob"}.get(change)

    def run(store=None):
        if barred:
            return runner.remove(store, senders=(f"{barred}@example.org",), bar=change == "opt-out")
        return runner.sync(3, store, keys)

    for failing in itertools.count(1):
        runner.dest = start
        runner.dest = runner.copy()
        store = FailingStore(Path(runner.dest), failing, stored)
        with suppress(Unavailable):
            run(store)
        run()
        assert len(tree(runner.dest, sealed_state.FOLDER)) == 1
        archive = open_archive(runner.dest)
        for other in stored_snapshots(DirectoryStore(Path(runner.dest))):
            assert other.identity != archive.identity or not other.note() or archive.contains(other.snapshot)
        if change == "erasure":
            assert not any(b"Mail 2" in data for data in tree(runner.dest).values())
        assert runner.sync(4 if barred else 3, keys=keys, sender=barred).tally.new_events == 0
        assert runner.bodies() == expected.get(change, ["Mail 1", "Mail 2", "Mail 3"])
        assert len(runner.author_keys()) == (1 if change in ("first run", "erasure") else 2)
        if store.calls < failing:
            break
    assert failing > 15


@pytest.mark.parametrize("stored", [False, True], ids=["lost", "stored"])
@pytest.mark.ceph
def test_on_ceph(cli, scenario, new_place, proxy, monkeypatch, stored):
    story, bucket = scenario("--no-site"), new_place("ceph")
    direct, statuses = os.environ["AWS_ENDPOINT_URL"], []
    between = proxy()
    monkeypatch.setenv("AWS_ENDPOINT_URL", direct)
    for failing in itertools.count(1):
        dest = story.copy_to(f"{bucket}/{failing}")
        between.seen.clear()
        between.rule = lambda _, failing=failing: Fault(None, stored) if len(between.seen) == failing else None
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", between.url)
            patch.setattr(retry, "PAUSES", ())
            statuses.append(cli(*story.command(dest)).status)
        calls, store = len(between.seen), archiver.storage.open_store(dest)
        if store.get(lease.KEY, 4096):
            with monkeypatch.context() as patch:
                patch.setattr(lease, "LIFETIME", 0.5)
                with store.exclusive(60):
                    pass
        story.check_recovery(dest)
        if calls < failing:
            break
    assert set(statuses) == {0, 5}
    assert len(statuses) > 30


@pytest.mark.parametrize("retries", [True, False])
@pytest.mark.ceph
def test_a_commit_whose_answer_was_lost_is_recognised(cli, scenario, new_place, proxy, monkeypatch, retries):
    story = scenario("--no-site")
    dest, once = story.copy_to(new_place("ceph")), iter([Fault(None, stored=True)])
    proxy(lambda request: next(once, None) if request.command == "PUT" and "head.json" in request.path else None)
    if not retries:
        monkeypatch.setattr(retry, "PAUSES", ())
    assert cli.ok(*story.command(dest))["at"] == story.after
    assert next(once, None) is None
    story.check_finished(dest)
