"""Packs records into segments, manifests and catalogs. The result depends only on the identity and the events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from archiver.format.canonical import digest, encode_lines
from archiver.format.documents import CATALOG_LENGTH, Catalog, Identified, Manifest, Span, blob_of
from archiver.format.segment import MAGIC, Record, encode_segment

CLOSING_RECORDS = 4096
CLOSING_BYTES = 2**20


class Cut(NamedTuple):
    records: list[Record]
    closed: bool


class Packed(NamedTuple):
    manifest: Manifest
    segment: bytes
    provenance: bytes
    """This is empty when no message of the segment was imported."""


def is_closed(record_count: int, byte_count: int) -> bool:
    return byte_count >= CLOSING_BYTES or record_count >= CLOSING_RECORDS


def cut(records: Iterable[Record], begun: Sequence[Record] = ()) -> Iterator[Cut]:
    """Group records into segments, the first of which continues the open segment `begun`."""
    group = list(begun)
    size = len(MAGIC) + sum(len(record.frame) for record in group)
    if is_closed(len(group), size):  # Another publisher may allow a larger open segment.
        yield Cut(group, closed=True)
        group, size = [], len(MAGIC)
    for record in records:
        group.append(record)
        size += len(record.frame)
        if is_closed(len(group), size):
            yield Cut(group, closed=True)
            group, size = [], len(MAGIC)
    if group:
        yield Cut(group, closed=False)


def pack(identity: Identified, records: Sequence[Record]) -> Packed:
    segment = encode_segment(records)
    provenance = encode_lines([record.provenance for record in records if record.provenance])
    manifest = Manifest(
        manifest_version=1,
        format_version=4,
        corpus_id=identity.corpus_id,
        history_lineage=identity.history_lineage,
        sha256=digest(segment),
        byte_count=len(segment),
        record_count=len(records),
        sequences=tuple([record.event.sequence for record in records]),
        provenance=blob_of(provenance) if provenance else None,
    )
    return Packed(manifest, segment, provenance)


def catalogs_of(identity: Identified, manifests: Sequence[Span]) -> list[Catalog]:
    return [
        Catalog(
            catalog_version=1,
            corpus_id=identity.corpus_id,
            history_lineage=identity.history_lineage,
            manifests=tuple(manifests[start : start + CATALOG_LENGTH]),
        )
        for start in range(0, len(manifests), CATALOG_LENGTH)
    ]
