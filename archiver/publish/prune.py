"""Deletes the objects that dead runs uploaded and never committed. When in doubt, it keeps an object."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import compress

from archiver.format import keys
from archiver.format.documents import Snapshot
from archiver.format.fields import Malformed
from archiver.publish.destination import retention
from archiver.publish.destination.marker import read_marker
from archiver.publish.destination.state import RunOptions
from archiver.publish.destination.transaction import DestinationRun
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject, fetch, read_head
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import SILENT
from archiver.storage.store import Store, StoredObject

MINIMUM_AGE = 86_400


def prune(
    store: Store,
    verify: Callable[[Archive], object],
    show: Callable[[list[StoredObject]], None],
    dry_run: bool,
    wait: float,
) -> tuple[Snapshot, list[StoredObject]]:
    """`verify` must raise if the archive is damaged. `show` gets the unneeded objects before any is deleted."""
    read_head(store)  # This fails if there is no archive, where taking the lock would create the directory.

    def is_behind_head(entry: StoredObject) -> bool:
        """Says whether no stalled run could still commit the object.

        One that goes beyond the head always could. One that ends at the head, or at no known sequence, could only if
        the run has announced its commit already, because the sweep keeps it from doing so later.
        """
        kind, at = keys.kind_of(entry.key), archive.snapshot.at
        with suppress(BadObject, Malformed):
            last = kind.last_sequence(fetch(store, entry.key, kind.max_bytes)) if kind.last_sequence else at
            return last < at or (last == at and not commit_is_announced)
        return False

    def choose(unreached: list[StoredObject]) -> list[StoredObject]:
        old = [entry for entry in unreached if entry.modified < time.time() - MINIMUM_AGE]
        show(chosen := sorted(compress(old, in_threads(is_behind_head, old, min(store.concurrency, 8)))))
        return chosen

    run = DestinationRun(store, RunOptions(wait=wait), SILENT)
    with nullcontext() if dry_run else run.transaction() as transaction:
        verify(archive := Archive.current(store))
        marker = read_marker(store)
        commit_is_announced = not marker.revision or any(old.snapshot == archive.blob for old in marker.former)
        return archive.snapshot, transaction.sweep(choose) if transaction else choose(
            retention.unreached_objects(store)
        )
