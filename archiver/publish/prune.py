"""Deletes the objects that dead runs uploaded and never committed. When in doubt, it keeps an object."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import compress

from archiver.format import keys
from archiver.format.documents import Snapshot
from archiver.format.fields import Malformed
from archiver.publish.destination import retention
from archiver.publish.destination.marker import KEPT_HEADS, read_marker
from archiver.publish.destination.state import RunOptions
from archiver.publish.destination.transaction import DestinationRun
from archiver.reader.archive import Archive, BadObject, fetch, read_head
from archiver.reader.walk import Reached
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import SILENT
from archiver.storage.store import ListableStore, Store, StoredObject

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
    with (
        nullcontext() if dry_run else DestinationRun(store, RunOptions(wait=wait), SILENT).transaction() as transaction
    ):
        archive = Archive.under(store, read_head(store))
        verify(archive)
        unneeded = _unneeded(store, archive)
        show(unneeded)
        if transaction:
            transaction.sweep(entry.key for entry in unneeded)
    return archive.snapshot, unneeded


def _unneeded(store: ListableStore, archive: Archive) -> list[StoredObject]:
    listed = {entry.key: entry for entry in store.list(keys.ROOT) if keys.find_kind(entry.key)}
    needed = _needed(store, archive, list(listed))
    old = [entry for key, entry in listed.items() if key not in needed and entry.modified < time.time() - MINIMUM_AGE]

    def is_behind_head(entry: StoredObject) -> bool:
        """Says whether the object ends at or before the head. A stalled run could still commit a later one."""
        kind = keys.kind_of(entry.key)
        with suppress(BadObject, Malformed):
            return kind.last_sequence(fetch(store, entry.key, kind.max_bytes)) <= archive.snapshot.at
        return False

    return sorted(compress(old, in_threads(is_behind_head, old, min(store.concurrency, 8))))


def _needed(store: ListableStore, archive: Archive, listed: list[str]) -> set[str]:
    reached, marker = Reached(), read_marker(store)
    whole_history, lineages = True, set()
    for lineage in archive.lineages():
        lineages.add(lineage.identity.history_lineage)
        reached.add(lineage, open_data=True)
        earlier: Archive | None = lineage
        age = 0
        try:
            while earlier and (earlier := earlier.previous()):
                age += 1
                reached.add(earlier, open_data=lineage is archive and age <= KEPT_HEADS)
        except BadObject as error:
            if not error.missing:
                raise
            whole_history = False
    for former in retention.former_archives(archive, marker.former):
        reached.add(former, open_data=True)
    # A mirror skips snapshots and whole lineages, so there a snapshot that nothing cites may still have been a head.
    for other in retention.stored_snapshots(store, set(listed) - reached.keys):
        skipped = other.identity.history_lineage in set(marker.retired) - lineages
        if skipped or not whole_history:
            with suppress(BadObject):
                reached.add(other, open_data=skipped)
    return reached.keys
