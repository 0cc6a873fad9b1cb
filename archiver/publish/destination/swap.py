"""Replaces the head and the marker by compare-and-swap.

After a conflict or a timeout, each function reads the object again to see whether its own write landed.
"""

from contextlib import suppress
from itertools import chain, takewhile

from msgspec.structs import replace

from archiver.errors import ArchiverError, Unavailable
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import MAX_OBJECT_BYTES, Snapshot, head_of, identity_of
from archiver.publish.destination import marker as markers
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject, read_head
from archiver.storage.store import Conflict, LockLost, ObjectTooLarge, ReadStore, Store


class HeadMoved(Unavailable):
    """Another run has committed first, so this run's snapshot has not become the head."""

    @classmethod
    def at(cls, store: ReadStore) -> "HeadMoved":
        return cls(f"Another run changed {store.location} before this one could. Run again.")


def _swap(store: Store, key: str, data: bytes, version: str | None) -> str:
    try:
        return store.swap(key, data, version)
    except LockLost:
        raise
    except (Conflict, Unavailable):
        found = store.get_versioned(key, MAX_OBJECT_BYTES)
        if found and found.data == data:
            return found.version
        raise


def swap_marker(store: Store, marker: markers.Marker, version: str | None) -> tuple[markers.Marker, str]:
    """Returns the marker as it was stored, with its next revision, and the version to pass next time."""
    marker = replace(marker, revision=marker.revision + 1)
    try:
        return marker, _swap(store, markers.KEY, encode(marker), version)
    except Conflict:
        raise LockLost(f"Another run wrote to {store.location} during this one. Run again.") from None


def disown_site(store: Store) -> None:
    """A late write of a stalled run may have replaced a newer page, so this makes the next run check every page."""
    for _ in range(3):
        with suppress(ArchiverError, ObjectTooLarge):
            stored = store.get_versioned(markers.KEY, MAX_OBJECT_BYTES)
            marker = (stored and markers.decode_marker(stored.data, store.location)) or markers.EMPTY
            at = read_head(store).at if store.get(keys.HEAD, MAX_OBJECT_BYTES) else 0
            swap_marker(store, markers.disown_site(marker, at), stored and stored.version)
            return


def swap_head(store: Store, snapshot: Snapshot, version: str | None) -> bool:
    """Returns False if the snapshot became the head, but another run has already committed a later one."""
    head = head_of(snapshot)
    try:
        _swap(store, keys.HEAD, encode(head), version)
        return True
    except (Conflict, Unavailable) as error:
        with suppress(BadObject):
            if store.get(keys.HEAD, MAX_OBJECT_BYTES) and identity_of(found := read_head(store)) == identity_of(head):
                current = Archive.under(store, found)
                since = takewhile(lambda one: one.snapshot.at >= snapshot.at, chain([current], current.predecessors()))
                if any(archive.blob == head.snapshot for archive in since):
                    return False
        if isinstance(error, Conflict):
            raise HeadMoved.at(store) from None
        raise
