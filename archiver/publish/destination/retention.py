"""Decides which objects may be deleted: old open segments, all from before a takedown, and what dead runs left."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.documents import MAX_OBJECT_BYTES, Identity, Snapshot
from archiver.format.fields import Malformed
from archiver.publish.destination.marker import KEPT_HEADS, FormerHead, read_marker
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject, fetch
from archiver.reader.walk import Reached, keys_beneath
from archiver.runtime.parallel import in_threads
from archiver.storage.store import ListableStore, StoredObject


def former_archives(archive: Archive, heads: Iterable[FormerHead]) -> Iterator[Archive]:
    for head in heads:
        identity = Identity(corpus_id=archive.identity.corpus_id, history_lineage=head.history_lineage)
        with suppress(BadObject):  # A takedown may have purged it.
            yield archive.beside(head.snapshot, identity)


def superseded_open_objects(archive: Archive, former: Sequence[FormerHead]) -> list[str]:
    """Returns the objects beneath the open manifests of all but the last few heads, unless a kept head needs them."""
    expired = [(old, old.snapshot.open) for old in former_archives(archive, former[:-KEPT_HEADS]) if old.snapshot.open]
    if not expired:
        return []
    kept = [*archive.lineages(stop_at_damage=True), *former_archives(archive, former[-KEPT_HEADS:])]
    obsolete: set[str] = set()
    for old, span in expired:
        if not any(holder.identity == old.identity and holder.snapshot.at > old.snapshot.at for holder in kept):
            continue  # This head ends its lineage, so no later segment holds its events.
        with suppress(BadObject):  # If a manifest cannot be read, the objects stay for `prune` to judge.
            unneeded = keys_beneath(old, span)
            for holder in kept:
                # Equal bytes hold equal sequences, so only manifests that overlap this one can share an object.
                for other in holder.spans(after=span.first_sequence - 1):
                    if other.first_sequence > span.last_sequence:
                        break
                    unneeded -= keys_beneath(holder, other)
            obsolete |= unneeded
    return sorted(obsolete)


def stored_snapshots(store: ListableStore, listed: Iterable[str] | None = None) -> Iterator[Archive]:
    """Yields every readable snapshot in the store, or among the listed keys, whether or not the head leads to it."""

    def read(key: str) -> Archive | None:
        with suppress(BadObject, Malformed):
            archive = Archive(store, decode(fetch(store, key, MAX_OBJECT_BYTES), Snapshot))
            return archive if key == keys.snapshot(archive.blob.sha256) else None
        return None

    listed = (entry.key for entry in store.list(keys.snapshot.prefix)) if listed is None else listed
    snapshots = (key for key in listed if keys.find_kind(key) is keys.snapshot)
    return filter(None, in_threads(read, snapshots, store.concurrency))


def unpurged_objects(store: ListableStore, archive: Archive) -> list[str]:
    """Returns what a purge has yet to delete. It deletes snapshots last, so one with fewer removals shows work left."""
    if removals := archive.snapshot.removals:
        for other in stored_snapshots(store):
            if not other.snapshot.removals or other.snapshot.removals.byte_count < removals.byte_count:
                return objects_from_before_takedown(store, archive, (entry.key for entry in store.list(keys.ROOT)))
    return []


def objects_from_before_takedown(store: ListableStore, archive: Archive, stored: Iterable[str]) -> list[str]:
    """Returns the keys that no snapshot with the current removals reaches. Old digests could confirm guessed text."""
    listed = list(filter(keys.find_kind, stored))
    reached = Reached(listed)
    reached.add(archive, open_data=True)
    for other in stored_snapshots(store, listed):
        if other.snapshot.removals == archive.snapshot.removals:
            with suppress(BadObject):
                reached.add(other, open_data=True)
    return sorted(set(listed) - reached.keys, key=lambda key: (keys.rank_of(key), key))


def unreached_objects(store: ListableStore) -> list[StoredObject]:
    """Returns the objects that neither the head nor any earlier snapshot that is kept refers to."""
    listed = {entry.key: entry for entry in store.list(keys.ROOT) if keys.find_kind(entry.key)}
    archive, reached, marker = Archive.current(store), Reached(listed), read_marker(store)
    whole_history, lineages = True, set()
    for lineage in archive.lineages():
        lineages.add(lineage.identity.history_lineage)
        reached.add(lineage, open_data=True)
        try:
            for age, earlier in enumerate(lineage.predecessors(), 1):
                reached.add(earlier, open_data=lineage is archive and age <= KEPT_HEADS)
        except BadObject as error:
            if not error.missing:
                raise
            whole_history = False
    for former in former_archives(archive, marker.former):
        reached.add(former, open_data=True)
    # A mirror skips snapshots and whole lineages, so there a snapshot that nothing cites may still have been a head.
    for other in stored_snapshots(store, listed.keys() - reached.keys):
        skipped = other.identity.history_lineage in set(marker.retired) - lineages
        if skipped or not whole_history:
            with suppress(BadObject):
                reached.add(other, open_data=skipped)
    return [entry for key, entry in listed.items() if key not in reached.keys]
