"""The few misuses of a transaction that its types cannot rule out are refused before anything is written."""

import pytest
from msgspec.structs import replace

from archiver.format import keys
from archiver.publish.destination.settings import SiteOptions
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.state import RunOptions
from archiver.publish.destination.transaction import DestinationRun
from archiver.reader import open_archive
from archiver.runtime.progress import SILENT
from archiver.storage import open_store
from tests.support.events import CORPUS, history
from tests.support.places import tree


@pytest.fixture
def opened(cli, export, tmp_path):
    """A run on a published archive, its cache and that archive. The test must leave the destination as it was."""
    cli.ok("publish", export(history(2)), out := tmp_path / "out", "--no-site")
    before, archive = tree(out, "archive/"), open_archive(str(out))
    run = DestinationRun(open_store(str(out)), RunOptions(site=SiteOptions(enabled=False)), SILENT)
    with run.open_cache(archive.identity) as cache:
        yield run, cache, archive
    assert tree(out, "archive/") == before


def test_nothing_is_written_after_the_lock_is_released(opened):
    run, _, _ = opened
    with run.transaction() as transaction:
        pass
    with pytest.raises(RuntimeError, match="ended"):
        transaction.sweep(list)


def test_a_transaction_commits_once(opened):
    run, cache, archive = opened
    with run.transaction() as transaction:
        staging = transaction.stage(cache, CORPUS, archive)
        transaction.commit(staging, archive.snapshot)
        with pytest.raises(RuntimeError, match="ended"):
            transaction.commit(staging, archive.snapshot)


def test_what_was_staged_without_the_lock_cannot_be_committed(opened):
    run, cache, archive = opened
    staging = Staging(run.read_destination(), cache, CORPUS, archive, run.tally, SILENT)
    with run.transaction() as transaction, pytest.raises(RuntimeError, match="not staged"):
        transaction.commit(staging, archive.snapshot)


def test_a_snapshot_whose_events_were_not_staged_cannot_be_committed(opened):
    run, cache, archive = opened
    with run.transaction() as transaction, pytest.raises(RuntimeError, match="not staged"):
        transaction.commit(transaction.stage(cache, CORPUS, None), replace(archive.snapshot, previous=archive.blob))


def test_only_matching_bytes_are_restored(opened):
    run, _, archive = opened
    with run.transaction() as transaction:
        assert not transaction.restore(keys.snapshot(archive.blob.sha256), b"{}")
        assert not transaction.restore(keys.HEAD, b"{}")


def test_a_snapshot_that_was_not_staged_itself_cannot_be_committed(opened):
    run, cache, archive = opened
    with run.transaction() as transaction, pytest.raises(RuntimeError, match="missing object"):
        transaction.commit(transaction.stage(cache, CORPUS, archive), replace(archive.snapshot, previous=archive.blob))


def test_a_sweep_cannot_delete_a_live_object(opened):
    run, _, _ = opened
    with run.transaction() as transaction:
        assert transaction.sweep(lambda unreached: list(run.store.list(keys.ROOT))) == []


def test_nothing_can_be_staged_twice_or_after_the_commit(opened):
    run, cache, archive = opened
    with run.transaction() as transaction:
        staging = transaction.stage(cache, CORPUS, archive)
        with pytest.raises(RuntimeError, match="only one"):
            transaction.stage(cache, CORPUS, archive)
        transaction.commit(staging, archive.snapshot)
        with pytest.raises(RuntimeError, match="ended"):
            staging.add_object(keys.snapshot(archive.blob.sha256), b"{}")
        with pytest.raises(RuntimeError, match="ended"):
            staging.add_segment(*archive.read(archive.snapshot.open), closed=False)


def test_the_log_says_when_the_head_stays(cli, export, tmp_path):
    source, out = export(history(2)), tmp_path / "out"
    assert "Making sequence 4 the head" in cli("publish", source, out, "--no-site", "--verbose").err
    assert "Making" not in cli("publish", source, out, "--no-site", "--title", "New", "--verbose").err
