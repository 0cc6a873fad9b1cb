"""Opens the main process's archive again in each worker, which reads its own input."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from archiver.errors import ArchiverError, Unavailable
from archiver.format.documents import Head, Snapshot, head_of
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject
from archiver.runtime.workers import PerWorker, Workers
from archiver.storage import open_read_store


def archive_per_worker(archive: Archive, workers: Workers) -> PerWorker[Archive]:
    locator = archive.store.locator()
    if workers.shares_disk:
        return workers.per_worker(archive, partial(_open_here, locator, archive.snapshot))
    return workers.per_worker(archive, partial(_open_elsewhere, locator, head_of(archive.snapshot)))


@contextmanager
def reading_in_workers(archive: Archive) -> Iterator[None]:
    """Make the damage that a worker finds within the block count as damage to the main process's own store."""
    try:
        yield
    except BadObject as error:
        error.store = getattr(error, "store", archive.store)
        raise


def _open_here(locator: str, snapshot: Snapshot) -> Archive:
    return Archive(open_read_store(locator), snapshot)


def _open_elsewhere(locator: str, head: Head) -> Archive:
    """A worker that reaches another server than the main process must not report the archive as damaged."""
    store = open_read_store(locator)
    try:
        return Archive.under(store, head)
    except ArchiverError as error:
        cause = "the snapshot is not there." if isinstance(error, BadObject) else error.message
        raise Unavailable(
            f"A worker cannot read {store.location} as the main process does: {cause} "
            "Each worker needs its own AWS_* settings, and a route to the archive."
        ) from None
