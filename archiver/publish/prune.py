"""Sweeping what dead runs left. When in doubt, an object stays."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from archiver.format import keys
from archiver.format.canonical import decode, decode_lines
from archiver.format.documents import MAX_OBJECT_BYTES, Catalog, ImportProvenance, Manifest, Snapshot
from archiver.format.fields import Malformed
from archiver.format.segment import decode_segment
from archiver.format.twin import decode_twin
from archiver.publish.destination import retention
from archiver.publish.destination.marker import read_marker
from archiver.reader.archive import Archive, BadObject, fetch, read_head
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import Store, StoredObject
from archiver.verify.archive import Scope, verify

MINIMUM_AGE = 86_400


def prune(
    store: Store,
    show: Callable[[list[StoredObject]], None],
    dry_run: bool,
    wait: float,
    jobs: int,
    progress: Progress = SILENT,
) -> tuple[Snapshot, list[StoredObject]]:
    """Calls `show` with the objects that are to go, before any does."""
    read_head(store)  # Taking the lock would create the destination.
    with nullcontext() if dry_run else store.exclusive(wait):
        archive = Archive.under(store, read_head(store))
        verify(archive, Scope(jobs=jobs), progress)
        leftovers = _leftovers(store, archive)
        show(leftovers)
        if not dry_run:
            # What refers goes before what it refers to, so that a killed sweep leaves nothing dangling.
            for folder in ("snapshots", "catalogs", "manifests", "segments", "provenance", "removals"):
                store.delete(entry.key for entry in leftovers if entry.key.split("/")[1] == folder)
    return archive.snapshot, leftovers


def _leftovers(store: Store, archive: Archive) -> list[StoredObject]:
    listed = {entry.key: entry for entry in store.list(keys.ROOT) if keys.OBJECT_KEY.fullmatch(entry.key)}
    needed = _needed(store, archive, list(listed))
    old = [entry for key, entry in listed.items() if key not in needed and entry.modified < time.time() - MINIMUM_AGE]

    def is_spent(entry: StoredObject) -> bool:
        """A stalled run could still commit an object that goes beyond the head."""
        with suppress(BadObject, Malformed):
            return _last_sequence(entry.key, fetch(store, entry.key, MAX_OBJECT_BYTES)) <= archive.snapshot.at
        return False

    spent = in_threads(is_spent, old, min(store.concurrency, 8))
    return sorted(entry for entry, goes in zip(old, spent, strict=True) if goes)


def _needed(store: Store, archive: Archive, listed: list[str]) -> set[str]:
    reached, marker = retention.Reached(), read_marker(store)
    whole_history, lineages = True, set()
    for lineage in retention.with_superseded(archive):
        lineages.add(lineage.identity.history_lineage)
        reached.add(lineage, open_data=True)
        earlier: Archive | None = lineage
        age = 0
        try:
            while earlier and (earlier := earlier.previous()):
                age += 1
                reached.add(earlier, open_data=lineage is archive and age <= retention.KEPT_HEADS)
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


def _last_sequence(key: str, data: bytes) -> int:
    match key.split("/")[1]:
        case "segments":
            return decode_segment(decode_twin(data) if key.endswith(".zst") else data)[-1].event.sequence
        case "provenance":
            return decode_lines(data, ImportProvenance)[-1].sequence
        case "manifests":
            return decode(data, Manifest).sequences[-1]
        case "catalogs":
            return decode(data, Catalog).manifests[-1].last_sequence
        case "snapshots":
            return decode(data, Snapshot).at
    return 0
