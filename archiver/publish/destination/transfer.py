"""Sending a store only what it lacks."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from archiver.format.documents import MAX_OBJECT_BYTES
from archiver.runtime.parallel import in_threads
from archiver.storage.store import ObjectTooLarge, Store

Listing = dict[str, str | None]
"""Keys, each with what the store says of its MD5."""


@dataclass
class Tally:
    new_events: int = 0
    files_written: int = 0
    bytes_written: int = 0
    files_deleted: int = 0
    left_alone: list[str] = field(default_factory=list)
    """Files of someone else's, at paths that the site wanted."""
    mended: list[str] = field(default_factory=list)
    """Objects that were missing or damaged, and were put back."""


def listing_of(store: Store, *prefixes: str) -> Listing:
    return {entry.key: entry.md5 for prefix in prefixes for entry in store.list(prefix)}


def send(
    store: Store,
    files: Iterable[tuple[str, bytes]],
    tally: Tally,
    listing: Listing | None = None,
    may_replace: Callable[[str, bytes, bytes], bool] = lambda key, found, wanted: True,
) -> None:
    """Write each file unless it is there already. A listing that covers all the keys saves reading most of them."""

    def verdict(file: tuple[str, bytes]) -> tuple[str, bytes, bool | None]:
        key, data = file
        if listing is not None:
            if key not in listing:
                return key, data, True
            if listing[key] and listing[key] == hashlib.md5(data, usedforsecurity=False).hexdigest():
                return key, data, False
        found = existing(store, key, len(data))
        if found is None or found == data:
            return key, data, found is None
        return key, data, may_replace(key, found, data) or None

    def needed() -> Iterator[tuple[str, bytes]]:
        for key, data, write in in_threads(verdict, files, store.concurrency if listing != {} else 1):
            if write:
                tally.files_written += 1
                tally.bytes_written += len(data)
                yield key, data
            elif write is None:
                tally.left_alone.append(key)

    store.put(needed())


def existing(store: Store, key: str, expected_size: int = 0) -> bytes | None:
    """The bytes there now. Empty, which no file of ours is, for a huge file, a folder or a broken link."""
    try:
        found = store.get(key, max(16 * MAX_OBJECT_BYTES, expected_size))
    except ObjectTooLarge:
        return b""
    return b"" if found is None and store.disk and os.path.lexists(store.disk.path(key)) else found


def remove(store: Store, keys: list[str], tally: Tally) -> None:
    if keys:
        store.delete(keys)
        tally.files_deleted += len(keys)
