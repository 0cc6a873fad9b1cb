"""A compare-and-swap has three outcomes: done, refused and unknown. Looking settles the last two."""

from contextlib import suppress

from archiver.errors import Unavailable
from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import MAX_OBJECT_BYTES, Snapshot, head_of, identity_of
from archiver.reader.archive import Archive, BadObject, read_head
from archiver.storage.store import Conflict, LockLost, Store


def swap_own(store: Store, key: str, data: bytes, version: str | None) -> str:
    """As `Store.swap`, but a write that was stored and reported as failed counts as done."""
    try:
        return store.swap(key, data, version)
    except LockLost:
        raise
    except (Conflict, Unavailable):
        found = store.get_versioned(key, MAX_OBJECT_BYTES)
        if found and found.data == data:
            return found.version
        raise


def swap_head(store: Store, snapshot: Snapshot, version: str | None) -> str | None:
    """Commit. Gives the head's new version, or None if another run has already built on this commit."""
    head = head_of(snapshot)
    try:
        return swap_own(store, keys.HEAD, encode(head), version)
    except (Conflict, Unavailable) as error:
        with suppress(BadObject):
            found = store.get(keys.HEAD, MAX_OBJECT_BYTES) and read_head(store)
            archive = Archive.under(store, found) if found and identity_of(found) == identity_of(head) else None
            while archive and archive.snapshot.at >= snapshot.at:
                if archive.blob == head.snapshot:
                    return None
                archive = archive.previous()
        if isinstance(error, Conflict):
            raise Unavailable(f"Another run changed {store.location} before this one could. Run again.") from None
        raise
