"""The kinds of immutable object in an archive, and the key at which each object is stored.

`archiver.reader.walk` says which of these objects a snapshot refers to.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from archiver.format.attachments import MAX_ATTACHMENT_BYTES, SUFFIXES
from archiver.format.canonical import decode, decode_lines, digest
from archiver.format.documents import MAX_OBJECT_BYTES, Catalog, ImportProvenance, Manifest, Snapshot, span_of
from archiver.format.fields import DIGEST_PATTERN, Malformed
from archiver.format.segment import decode_segment
from archiver.format.signatures import open_snapshot_note
from archiver.format.twin import decode_twin

ROOT = "archive/"
HEAD = "archive/head.json"
SUCCESSORS = "archive/keys/"
SIDECAR_SUFFIX = ".manifest.json"
SIDECAR_PROVENANCE_SUFFIX = ".provenance.jsonl"

_KEY = re.compile(rf"{ROOT}(?P<folder>[a-z]+)/[0-9a-f]{{64}}(?P<suffix>\.[a-z0-9.]+)")


@dataclass(frozen=True)
class ObjectKind:
    """Calling a kind with a digest returns the key of that object, as in `keys.snapshot(sha256)`."""

    folder: str
    suffix: str
    rank: int
    """An object refers only to objects of lower rank. Uploads go up the ranks, and `prune` goes down them."""
    last_sequence: Callable[[bytes], int] | None
    """Finds the last event that an object covers, if its bytes say. `prune` keeps one that goes beyond the head."""
    digest_of: Callable[[bytes], str] = digest
    """Computes from an object's bytes the digest that its key must have."""
    max_bytes: int = MAX_OBJECT_BYTES

    @property
    def prefix(self) -> str:
        return f"{ROOT}{self.folder}/"

    def __call__(self, sha256: str) -> str:
        if not re.match(DIGEST_PATTERN, sha256):  # This is the one place where a digest becomes a path.
            raise Malformed(f"{sha256[:80]!r} is not a SHA-256")
        return f"{self.prefix}{sha256}{self.suffix}"


def _last_in(segment: bytes) -> int:
    return decode_segment(segment)[-1].event.sequence


ATTACHMENTS = f"{ROOT}attachments/"
_ATTACHMENT_KINDS: dict[str, ObjectKind] = {
    suffix: ObjectKind("attachments", f".{suffix}", 0, None, max_bytes=MAX_ATTACHMENT_BYTES) for suffix in SUFFIXES
}

KINDS = [
    *_ATTACHMENT_KINDS.values(),
    segment := ObjectKind("segments", ".v4", 0, _last_in),
    twin := ObjectKind("segments", ".v4.zst", 0, lambda b: _last_in(decode_twin(b)), lambda b: digest(decode_twin(b))),
    provenance := ObjectKind("provenance", ".jsonl", 0, lambda b: decode_lines(b, ImportProvenance)[-1].sequence),
    removals := ObjectKind("removals", ".jsonl", 0, lambda b: 0),
    manifest := ObjectKind("manifests", ".json", 1, lambda b: decode(b, Manifest).at),
    catalog := ObjectKind("catalogs", ".json", 2, lambda b: span_of(decode(b, Catalog)).last_sequence),
    snapshot := ObjectKind("snapshots", ".json", 3, lambda b: decode(b, Snapshot).at),
    # A note is named after its snapshot, and is the one kind that can change: a mirror adds cosignatures to it.
    signature := ObjectKind(
        "signatures", ".note", 4, lambda b: open_snapshot_note(b).at, lambda b: open_snapshot_note(b).sha256
    ),
]


def attachment(sha256: str, suffix: str) -> str:
    return _ATTACHMENT_KINDS[suffix](sha256)


def successor(verifier_key: str) -> str:
    """Returns the key of the note that replaces a signing key. It belongs to no snapshot, and is never deleted."""
    return f"{SUCCESSORS}{digest(verifier_key.encode())}.note"


def find_kind(key: str) -> ObjectKind | None:
    """Returns None for the head, for a page, and for any other key that is not that of an immutable object."""
    if found := _KEY.fullmatch(key):
        return next((kind for kind in KINDS if (kind.folder, kind.suffix) == found.groups()), None)
    return None


def kind_of(key: str) -> ObjectKind:
    if kind := find_kind(key):
        return kind
    raise Malformed(f"{key[:200]!r} is not the key of an archive object")


def rank_of(key: str) -> int:
    return kind_of(key).rank


def digest_in(key: str) -> str:
    return key.rpartition("/")[2][:64]


def matches(key: str, data: bytes) -> bool:
    """Says whether these are the bytes that belong at the key."""
    try:
        return kind_of(key).digest_of(data) == digest_in(key)
    except Malformed:
        return False
