"""The interfaces of a store, which keeps objects (bytes) under keys (relative paths with `/` between their parts).

Each store states its capabilities as attributes, so that no caller has to know its class. A call that fails raises
`Unavailable`.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from archiver.errors import Unavailable

STATE = "archiver-state/"
"""The folder beside the archive in which a publisher keeps its own files."""

UNFINISHED = f"{STATE}unfinished"
"""The folder for the temporary files of the run that holds the lock."""

MAX_WHOLE_BYTES = 2**26
"""The largest object that is taken whole when only a part of it was wanted."""

_log = logging.getLogger("archiver.storage")


def log_call(verb: str, location: str, key: str) -> None:
    """Logs a storage call, with no content and no credentials."""
    _log.debug("%s %s/%s", verb, location.rstrip("/"), key)


class ObjectTooLarge(Exception):
    """The object has more bytes than the caller's limit."""


class Forbidden(Unavailable):
    """The server answered 403, which some hosts also do for a missing object."""

    key = ""


class Denied(Unavailable):
    """The store did not allow some of the writes or deletions of one call. It has carried out the others."""

    def __init__(self, reasons: dict[str, str]) -> None:
        others = f" The same goes for {len(reasons) - 1:,} more." if len(reasons) > 1 else ""
        super().__init__(next(iter(reasons.values())) + others)
        self.reasons = reasons


class Conflict(Exception):
    """A compare-and-swap was refused. An earlier try whose answer was lost may still have stored the caller's bytes."""


class LockLost(Unavailable):
    """This run stalled for so long that another may have taken over."""


class LateWrite(LockLost):
    """A worker found the lock lost after it had written, so its write may have replaced one of the next run's."""


def still_locked(name: str, wait: float) -> Unavailable:
    return Unavailable(f"Another run holds {name}, and did not finish within {wait:g} s. Try again later.")


class StoredObject(NamedTuple):
    key: str
    size: int
    modified: float
    """The time of the last write, in seconds since the epoch by the store's clock."""
    md5: str | None
    """The ETag, if the listing has one. When it equals the MD5 of some bytes, the object has those bytes."""


class Versioned(NamedTuple):
    data: bytes
    version: str


class Part(NamedTuple):
    data: bytes
    is_whole: bool = False
    """Whether `data` is the whole object, because the host does not send ranges."""


class LocalDisk(Protocol):
    """The further operations of a store whose objects are files on this machine."""

    def path(self, key: str) -> str: ...

    def keys(self, prefix: str) -> Iterator[str]:
        """Yields the keys that `list` would. That is several times quicker, since it looks at no file."""

    def staging_folder(self) -> str:
        """Returns a private folder on the same disk, which lasts while the store's lock is held."""

    def stage(self, objects: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, str]]:
        """Writes each object to a file in the staging folder, and yields its key and that file's path."""

    def adopt(self, files: Iterable[tuple[str, str]]) -> None:
        """Works like `put`, but takes the path of a file in the staging folder for each key, and moves that file."""


class ReadStore(Protocol):
    location: str
    """The name of the store in messages."""
    concurrency: int
    """The number of calls that are worth having under way at once."""
    is_remote: bool = True
    """Whether calls cross a network, where they are slow and an answer may be cut short."""
    can_list: bool = False
    """Whether the store is a `ListableStore`."""
    disk: LocalDisk | None = None

    def locator(self) -> str:
        """Returns the text from which a worker opens this store again. It may hold a password, so it is never shown."""
        return self.location

    def get(self, key: str, limit: int) -> bytes | None:
        """Returns the object, or None if there is none. Raises `ObjectTooLarge` on reading more than `limit` bytes."""

    def get_range(self, key: str, start: int, end: int) -> Part | None:
        """Returns the bytes from `start` up to `end`, or fewer if the object ends before, or None if there is none."""
        whole = self.get(key, MAX_WHOLE_BYTES)  # This serves a store that cannot read less.
        return None if whole is None else Part(whole, is_whole=True)


class ListableStore(ReadStore, Protocol):
    """Everything that a directory or a bucket can do without writing."""

    address: str
    """An identifier that is the same however this store is named, and that no other store has."""

    def get_versioned(self, key: str, limit: int) -> Versioned | None:
        """Works like `get`, and also returns the version to pass to `swap`."""

    def list(self, prefix: str) -> Iterator[StoredObject]:
        """Yields every object beneath `prefix`, which is empty or ends in `/`, in any order."""


class Store(ListableStore, Protocol):
    def put(self, objects: Iterable[tuple[str, bytes]]) -> None:
        """Stores each object atomically, in any order. All are durable on return. May raise `Denied`."""

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        """Replaces that version (None means no object) and returns the new version, or raises `Conflict`."""

    def delete(self, keys: Iterable[str]) -> None:
        """Deletes the objects, and ignores any that is already gone. May raise `Denied`."""

    def exclusive(self, wait: float) -> AbstractContextManager[None]:
        """Locks other writers out, after waiting up to `wait` seconds for them. A dead holder's lock soon expires."""

    def lock_holder(self) -> str | None:
        """Returns the name under which this process holds the lock, if a worker has to check that it still does."""

    def on_behalf_of(self, holder: str | None) -> AbstractContextManager[None]:
        """Lets a worker write for the lock's holder. Raises `LockLost` before, during or after the block."""
