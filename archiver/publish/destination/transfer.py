"""Sends a store only the files that it lacks, and counts what was written and deleted."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from archiver.format.documents import MAX_OBJECT_BYTES
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.storage.store import ListableStore, ObjectTooLarge, ReadStore, Store

KeyListing = dict[str, str | None]
"""Maps each key to the MD5 that the store reports for it, if it reports one."""

_UNREADABLE = b"?"
"""This stands for the content of a huge file, a folder or a broken link. No file of ours has it."""


@dataclass
class Tally:
    new_events: int = 0
    files_written: int = 0
    bytes_written: int = 0
    files_deleted: int = 0
    left_alone: list[str] = field(default_factory=list)
    """The paths that the site needed, but at which someone else's file stands."""
    mended: list[str] = field(default_factory=list)
    """Objects that were missing or damaged, and were put back."""

    def count_write(self, byte_count: int) -> None:
        self.files_written += 1
        self.bytes_written += byte_count

    def add_writes_of(self, worker: "Tally") -> None:
        self.files_written += worker.files_written
        self.bytes_written += worker.bytes_written
        self.left_alone += worker.left_alone

    def note_mended(self, key: str, progress: Progress) -> None:
        self.mended.append(key)
        progress.note(f"Mended {key}, which was missing or damaged.")


def listing_of(store: ListableStore, *prefixes: str) -> KeyListing:
    if disk := store.disk:
        return {key: None for prefix in prefixes for key in disk.keys(prefix)}
    return {entry.key: entry.md5 for prefix in prefixes for entry in store.list(prefix)}


def send(store: Store, files: Iterable[tuple[str, bytes]], tally: Tally, listing: KeyListing | None = None) -> None:
    """Writes each file unless it is there already."""
    store.put(lacking(store, files, tally, listing))


def lacking(
    store: ReadStore,
    files: Iterable[tuple[str, bytes]],
    tally: Tally,
    listing: KeyListing | None = None,
    may_replace: Callable[[str, bytes, bytes], bool] = lambda key, found, wanted: True,
) -> Iterator[tuple[str, bytes]]:
    """Yields and counts the files that must be written. A listing that covers all the keys saves reading most."""

    def if_needed(file: tuple[str, bytes]) -> tuple[str, bytes] | None:
        key, data = file
        if listing is not None:
            if key not in listing:
                return file
            if listing[key] and listing[key] == hashlib.md5(data, usedforsecurity=False).hexdigest():
                return None
        found = existing(store, key, len(data))
        if found is not None and found != data and not may_replace(key, found, data):
            tally.left_alone.append(key)
            return None
        return file if found != data else None

    for key, data in filter(None, in_threads(if_needed, files, store.concurrency if listing != {} else 1)):
        tally.count_write(len(data))
        yield key, data


def existing(store: ReadStore, key: str, expected_size: int = 0) -> bytes | None:
    """Returns the stored bytes, or None if nothing at all is in the way of a new file."""
    try:
        found = store.get(key, max(16 * MAX_OBJECT_BYTES, expected_size))
    except ObjectTooLarge:
        return _UNREADABLE
    return _UNREADABLE if found is None and store.disk and os.path.lexists(store.disk.path(key)) else found


def remove(store: Store, keys: list[str], tally: Tally) -> None:
    if keys:
        store.delete(keys)
        tally.files_deleted += len(keys)
