"""The interface of a store. Keys are relative, with `/` between their parts. Failures are `Unavailable`."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from archiver.errors import Unavailable

STATE = "archiver-state/"
"""Where a publisher keeps files of its own, beside the archive."""


class TooLarge(Exception):
    """The object has more bytes than the caller would take."""


class Forbidden(Unavailable):
    """A 403, which some hosts also give for an object that is missing."""

    key = ""


class Denied(Unavailable):
    """The store did not allow some of the writes or deletions of one call. It has carried out the others."""

    def __init__(self, reasons: dict[str, str]) -> None:
        others = f" The same goes for {len(reasons) - 1:,} more." if len(reasons) > 1 else ""
        super().__init__(next(iter(reasons.values())) + others)
        self.keys = list(reasons)


class Conflict(Exception):
    """A swap was refused. The caller's own bytes may be there all the same, from a try whose answer was lost."""


class LockLost(Unavailable):
    """This run stalled for so long that another may have taken over."""


class Entry(NamedTuple):
    key: str
    size: int
    modified: float
    """Seconds since the epoch, by the store's clock."""
    md5: str | None
    """What the store says for free. If it is the MD5 of some bytes, the object has those bytes."""


class Versioned(NamedTuple):
    data: bytes
    version: str


class ReadStore(Protocol):
    location: str
    """How messages name the store."""
    requests: int
    """How many calls are worth having under way at once: 1 for a local disk."""

    def get(self, key: str, limit: int) -> bytes | None:
        """The object, or None if there is none. Takes in at most `limit` bytes and one, then raises `TooLarge`."""


class Store(ReadStore, Protocol):
    address: str
    """The same for every way to name this store, and for no other store."""

    def get_versioned(self, key: str, limit: int) -> Versioned | None:
        """As `get`, with the version that `swap` wants."""

    def put(self, objects: Iterable[tuple[str, bytes]]) -> None:
        """Store each object atomically, in any order. All are durable on return. May raise `Denied`."""

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        """Replace that version, or create the object if `version` is None; else `Conflict`. Gives the new version."""

    def delete(self, keys: Iterable[str]) -> None:
        """A key that is already gone is no failure. May raise `Denied`."""

    def list(self, prefix: str) -> Iterator[Entry]:
        """Every object beneath `prefix`, which is empty or ends in `/`, in any order."""

    def exclusive(self, wait: float) -> AbstractContextManager[None]:
        """Keep other writers out, after waiting up to `wait` seconds for them. A dead holder blocks nobody for long."""
