"""Fetches single objects of an archive, checks them, and names the one that is damaged or missing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

from archiver.errors import IntegrityFailure, NotFound
from archiver.format import checks, keys
from archiver.format.canonical import decode
from archiver.format.documents import (
    MAX_HEAD_BYTES,
    MAX_OBJECT_BYTES,
    Blob,
    Head,
    Manifest,
)
from archiver.format.fields import Malformed
from archiver.format.notes import MAX_NOTE_BYTES
from archiver.format.signatures import SnapshotNote, open_snapshot_note
from archiver.format.twin import decode_twin
from archiver.storage.store import Forbidden, ObjectTooLarge, ReadStore

Checked = TypeVar("Checked")

_ADVICE = "Run `archiver verify` to name every damaged object."


class BadObject(IntegrityFailure):
    """One object is damaged, missing, or contradicts what refers to it."""

    store: ReadStore
    key: str
    problem: str
    missing: bool

    @classmethod
    def at(cls, store: ReadStore, key: str, problem: str, missing: bool = False) -> "BadObject":
        error = cls(f"{store.location}: {key}: {problem}. {_ADVICE}", objects=[{"object": key, "problem": problem}])
        error.store, error.key, error.problem, error.missing = store, key, problem, missing
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        """A store cannot be pickled, so the error of a worker arrives without one. See in_workers.py."""
        return BadObject, (self.message,), {name: value for name, value in vars(self).items() if name != "store"}


class DocumentCache(Protocol):
    """Keeps documents between runs. What it returns is checked like anything fetched."""

    def get(self, sha256: str) -> bytes | None: ...
    def keep(self, sha256: str, data: bytes) -> None: ...


@contextmanager
def blaming(store: ReadStore, key: str) -> Iterator[None]:
    """Turns a failed check inside the block into a `BadObject` that names this key."""
    try:
        yield
    except Malformed as error:
        raise BadObject.at(store, key, str(error)) from None
    except ObjectTooLarge:
        raise BadObject.at(store, key, "is larger than declared or allowed") from None
    except Forbidden as error:
        error.key = error.key or key
        raise


def fetch(store: ReadStore, key: str, limit: int) -> bytes:
    with blaming(store, key):
        data = store.get(key, limit)
    if data is None:
        raise BadObject.at(store, key, "is missing", missing=True)
    return data


def fetch_checked(store: ReadStore, key: str, limit: int, check: Callable[[bytes], Checked]) -> Checked:
    """Tries a remote store twice, because a cut download looks like a short file if no length was declared."""
    with blaming(store, key):
        if store.is_remote:
            with suppress(Malformed):
                return check(fetch(store, key, limit))
        return check(fetch(store, key, limit))


def fetch_blob(store: ReadStore, key: str, blob: Blob, cache: DocumentCache | None = None) -> bytes:
    if cache and (kept := cache.get(blob.sha256)):
        with suppress(Malformed):
            return checks.check_blob(kept, blob)
    data = fetch_checked(store, key, blob.byte_count, lambda data: checks.check_blob(data, blob))
    if cache:
        cache.keep(blob.sha256, data)
    return data


def fetch_twin(store: ReadStore, manifest: Manifest, proven: bytes | None = None) -> tuple[bytes, bytes]:
    """Returns the twin and the segment that it decodes to. `proven` is a checked copy, which saves hashing again."""

    def check(twin: bytes) -> tuple[bytes, bytes]:
        segment = decode_twin(twin, manifest.byte_count)
        return twin, segment if segment == proven else checks.check_blob(segment, manifest.segment)

    return fetch_checked(store, keys.twin(manifest.sha256), MAX_OBJECT_BYTES, check)


def read_head(store: ReadStore) -> Head:
    try:
        return fetch_checked(store, keys.HEAD, MAX_HEAD_BYTES, lambda data: decode(data, Head))
    except BadObject as error:
        if not error.missing:
            raise
    raise NotFound(f"There is no archive at {store.location}: it has no {keys.HEAD}. Check the location.")


def fetch_note(store: ReadStore, key: str, check: Callable[[bytes], Checked]) -> Checked | None:
    """Returns None if there is no such note. Some hosts answer 403 for that."""
    try:
        return fetch_checked(store, key, MAX_NOTE_BYTES, check)
    except Forbidden:
        return None
    except BadObject as error:
        if error.missing:
            return None
        raise


def read_note(store: ReadStore, head: Head) -> SnapshotNote | None:
    return fetch_note(store, keys.signature(head.snapshot.sha256), lambda data: open_snapshot_note(data, head))
