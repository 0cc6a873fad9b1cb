"""Defines the documents that bind segments to a corpus: the manifest, catalog, snapshot and head, and their parts.

A rule that one document can break by itself is checked when it is built or decoded.
"""

from itertools import pairwise
from typing import Annotated, Literal, Protocol

from msgspec import Meta

from archiver.errors import CorpusIdentityMismatch, HistoryLineageMismatch
from archiver.format.canonical import Document, digest, encode
from archiver.format.fields import Digest, Malformed, Position, SequenceNumber, Time, Uuid, parse_time
from archiver.format.notes import check_verifier_key

MAX_OBJECT_BYTES = 16 * 2**20
MAX_HEAD_BYTES = 4096
MAX_NOTE_BYTES = 4096
"""This limits a provenance line with its newline, and also a fork ancestry."""
CATALOG_LENGTH = 256

ByteCount = Annotated[int, Meta(ge=1, le=MAX_OBJECT_BYTES)]
ContentMode = Literal["copied", "transformed", "summarized", "quoted"]


class Identified(Protocol):
    @property
    def corpus_id(self) -> str: ...
    @property
    def history_lineage(self) -> str: ...


class Positioned(Identified, Protocol):
    @property
    def at(self) -> int: ...
    @property
    def record_count(self) -> int: ...


class Identity(Document, frozen=True, kw_only=True):
    corpus_id: Uuid
    history_lineage: Uuid


def identity_of(document: Identified) -> Identity:
    return Identity(corpus_id=document.corpus_id, history_lineage=document.history_lineage)


def expect_identity(where: str, found: Identified, corpus_id: str | None, lineage: str | None = None) -> None:
    """Refuse what `where` holds unless it is the expected corpus and lineage. None accepts any."""
    if corpus_id is not None and found.corpus_id != corpus_id:
        raise CorpusIdentityMismatch(
            f"{where} holds corpus {found.corpus_id}, not the expected {corpus_id}. Check the location."
        )
    if lineage is not None and found.history_lineage != lineage:
        raise HistoryLineageMismatch(
            f"{where} holds lineage {found.history_lineage}, not the expected {lineage}: another generation of "
            "this corpus's history, as after a restore or a takedown. Ask its operator what happened."
        )


class Blob(Document, frozen=True, kw_only=True):
    sha256: Digest
    byte_count: ByteCount


def blob_of(data: bytes) -> Blob:
    return Blob(sha256=digest(data), byte_count=len(data))


class Span(Blob, frozen=True, kw_only=True):
    first_sequence: SequenceNumber
    last_sequence: SequenceNumber
    record_count: SequenceNumber

    def __post_init__(self) -> None:
        if self.record_count > self.last_sequence - self.first_sequence + 1:
            raise Malformed(f"{self.record_count} records cannot lie in {self.first_sequence}..{self.last_sequence}")


def _check_rising(spans: tuple[Span, ...]) -> None:
    for before, after in pairwise(spans):
        if after.first_sequence <= before.last_sequence:
            raise Malformed(f"a span starts at {after.first_sequence}, after one that ends at {before.last_sequence}")


class Reference(Document, frozen=True, kw_only=True):
    corpus_id: Uuid
    message_id: Uuid


class Observation(Document, frozen=True, kw_only=True):
    reference: Reference
    history_lineage: Uuid
    sequence: SequenceNumber


class ImportClaim(Document, frozen=True, kw_only=True):
    """Where a message came from, as its importer says. The corpus adds importer, time and destination."""

    source: Reference
    content_mode: ContentMode
    verification_status: Literal["unverified", "integrity_verified"]
    source_history_lineage: Uuid | None = None
    source_sequence: SequenceNumber | None = None
    source_manifest_sha256: Digest | None = None
    claimed_source_author: str | None = None
    verification_detail: str | None = None


class ImportProvenance(ImportClaim, frozen=True, kw_only=True):
    message_id: Uuid
    sequence: SequenceNumber
    importer: str
    imported_at: Time

    def __post_init__(self) -> None:
        parse_time(self.imported_at)
        if (self.source_history_lineage is None) != (self.source_sequence is None):
            raise Malformed("source_history_lineage and source_sequence come together or not at all")
        if len(encode(self)) + 1 > MAX_NOTE_BYTES:
            raise Malformed(f"a provenance line has at most {MAX_NOTE_BYTES:,} bytes")


class ForkAncestry(Document, frozen=True, kw_only=True):
    source_corpus_id: Uuid
    source_history_lineage: Uuid
    through_sequence: Position
    forked_at: Time
    source_manifest_sha256: Digest | None = None
    context: str | None = None

    def __post_init__(self) -> None:
        parse_time(self.forked_at)
        if len(encode(self)) > MAX_NOTE_BYTES:
            raise Malformed(f"a fork ancestry has at most {MAX_NOTE_BYTES:,} bytes")


def check_ancestry(ancestry: ForkAncestry | None, corpus_id: str) -> None:
    if ancestry and ancestry.source_corpus_id == corpus_id:
        raise Malformed("fork_ancestry names this corpus as its own source")


class Removal(Document, frozen=True, kw_only=True):
    message_ids: Annotated[tuple[Uuid, ...], Meta(min_length=1)]
    removed_at: Time

    def __post_init__(self) -> None:
        parse_time(self.removed_at)
        if any(before >= after for before, after in pairwise(self.message_ids)):
            raise Malformed("message_ids must be sorted, each once")


class Supersedes(Document, frozen=True, kw_only=True):
    history_lineage: Uuid
    at: Position
    snapshot: Blob | None = None


class Manifest(Identity, frozen=True, kw_only=True):
    manifest_version: Literal[1]
    format_version: Literal[4]
    sha256: Digest
    byte_count: ByteCount
    record_count: SequenceNumber
    sequences: tuple[SequenceNumber, ...]
    provenance: Blob | None = None

    def __post_init__(self) -> None:
        if len(self.sequences) != self.record_count:
            raise Malformed(f"record_count is {self.record_count}, but {len(self.sequences)} sequences are listed")
        if list(self.sequences) != sorted(set(self.sequences)):
            raise Malformed("sequences do not rise strictly")

    @property
    def at(self) -> int:
        return self.sequences[-1]

    @property
    def segment(self) -> Blob:
        return Blob(sha256=self.sha256, byte_count=self.byte_count)


class Catalog(Identity, frozen=True, kw_only=True):
    catalog_version: Literal[1]
    manifests: Annotated[tuple[Span, ...], Meta(min_length=1, max_length=CATALOG_LENGTH)]

    def __post_init__(self) -> None:
        _check_rising(self.manifests)


class Snapshot(Identity, frozen=True, kw_only=True):
    snapshot_version: Literal[1]
    at: Position
    record_count: Position
    published_at: Time
    catalogs: tuple[Span, ...]
    open: Span | None = None
    previous: Blob | None = None
    supersedes: Supersedes | None = None
    fork_ancestry: ForkAncestry | None = None
    removals: Blob | None = None

    def __post_init__(self) -> None:
        parse_time(self.published_at)
        check_ancestry(self.fork_ancestry, self.corpus_id)
        if self.supersedes and self.supersedes.history_lineage == self.history_lineage:
            raise Malformed("the lineage supersedes itself")
        spans = (*self.catalogs, self.open) if self.open else self.catalogs
        _check_rising(spans)
        last = spans[-1].last_sequence if spans else 0
        if self.at != last:
            raise Malformed(f"at is {self.at}, but the last event beneath is {last}")
        count = sum(span.record_count for span in spans)
        if self.record_count != count:
            raise Malformed(f"record_count is {self.record_count}, but {count} records lie beneath")

    @property
    def closed_at(self) -> int:
        """The last sequence in a closed segment, or 0."""
        return self.catalogs[-1].last_sequence if self.catalogs else 0


class Head(Identity, frozen=True, kw_only=True):
    head_version: Literal[1]
    at: Position
    snapshot: Blob


class ArchiveCheckpoint(Identity, frozen=True, kw_only=True):
    checkpoint_version: Literal[1, 2]
    sequence: Position
    snapshot: Snapshot
    verifier_key: str | None = None
    """The pinned key. It and the fields below belong to version 2."""
    note: str | None = None
    retired_keys: tuple[str, ...] = ()
    retired_lineages: tuple[Uuid, ...] = ()

    def __post_init__(self) -> None:
        if (self.checkpoint_version == 2) != (self.verifier_key is not None):
            raise Malformed("version 2 has a verifier_key, and version 1 has none")
        if self.verifier_key is not None:
            check_verifier_key(self.verifier_key)
        if identity_of(self.snapshot) != identity_of(self) or self.snapshot.at != self.sequence:
            raise Malformed("the checkpoint and its snapshot disagree")


def head_of(snapshot: Snapshot) -> Head:
    return Head(
        head_version=1,
        corpus_id=snapshot.corpus_id,
        history_lineage=snapshot.history_lineage,
        at=snapshot.at,
        snapshot=blob_of(encode(snapshot)),
    )


def span_of(document: Manifest | Catalog) -> Span:
    """Return the span by which a catalog refers to this manifest, or a snapshot to this catalog."""
    data = encode(document)
    if isinstance(document, Manifest):
        first, last, count = document.sequences[0], document.sequences[-1], document.record_count
    else:
        spans = document.manifests
        first, last, count = spans[0].first_sequence, spans[-1].last_sequence, sum(s.record_count for s in spans)
    return Span(sha256=digest(data), byte_count=len(data), first_sequence=first, last_sequence=last, record_count=count)
