"""Checks each link of the chain from head to event. A check returns the decoded value or raises `Malformed`."""

from typing import TypeVar

from archiver.format.canonical import decode, decode_lines, digest
from archiver.format.documents import (
    CATALOG_LENGTH,
    Blob,
    Catalog,
    Identified,
    Identity,
    ImportProvenance,
    Manifest,
    Span,
    span_of,
)
from archiver.format.events import MessageCreated
from archiver.format.fields import Malformed
from archiver.format.segment import Record, decode_segment

Bound = TypeVar("Bound", bound=Identity)
Spanned = TypeVar("Spanned", Manifest, Catalog)


def check_blob(data: bytes, blob: Blob) -> bytes:
    if len(data) != blob.byte_count:
        raise Malformed(f"has {len(data):,} bytes, not the declared {blob.byte_count:,}")
    if (found := digest(data)) != blob.sha256:
        raise Malformed(f"its SHA-256 is {found}, not the declared {blob.sha256}")
    return data


def check_document(data: bytes, kind: type[Bound], identity: Identified) -> Bound:
    document = decode(data, kind)
    if document.corpus_id != identity.corpus_id:
        raise Malformed(f"belongs to corpus {document.corpus_id}, not {identity.corpus_id}")
    if document.history_lineage != identity.history_lineage:
        raise Malformed(f"belongs to lineage {document.history_lineage}, not {identity.history_lineage}")
    return document


def check_spanned(data: bytes, kind: type[Spanned], span: Span, identity: Identified) -> Spanned:
    document = check_document(data, kind, identity)
    if (found := span_of(document)) != span:
        raise Malformed(
            f"covers {found.record_count} records in {found.first_sequence}..{found.last_sequence}, not the declared "
            f"{span.record_count} in {span.first_sequence}..{span.last_sequence}"
        )
    return document


def check_catalog(data: bytes, span: Span, identity: Identified, last: bool) -> Catalog:
    catalog = check_spanned(data, Catalog, span, identity)
    if not last and len(catalog.manifests) != CATALOG_LENGTH:
        raise Malformed(f"lists {len(catalog.manifests)} manifests, but only the last catalog may have under 256")
    return catalog


def check_segment(data: bytes, manifest: Manifest) -> list[Record]:
    """Check the frames, the events and that the sequences are the manifest's. `check_blob` checks the digest."""
    records = decode_segment(data)
    sequences = tuple([record.event.sequence for record in records])
    if sequences != manifest.sequences:
        odd = min(set(sequences) ^ set(manifest.sequences))
        if odd in sequences:
            raise Malformed(f"holds sequence {odd}, which its manifest does not list")
        raise Malformed(f"lacks sequence {odd}, which its manifest lists")
    return records


def attach_provenance(data: bytes, records: list[Record]) -> None:
    """Give each imported message among `records` its line of a provenance object."""
    by_sequence = {record.event.sequence: record for record in records}
    last = 0
    for provenance in decode_lines(data, ImportProvenance):
        if provenance.sequence <= last:
            raise Malformed(f"sequence {provenance.sequence} follows {last}")
        last = provenance.sequence
        record = by_sequence.get(last)
        if record is None or not describes(provenance, record):
            raise Malformed(f"its segment has no message {provenance.message_id} at sequence {last}")
        record.provenance = provenance


def describes(provenance: ImportProvenance, record: Record) -> bool:
    event = record.event
    return (
        isinstance(event, MessageCreated)
        and event.sequence == provenance.sequence
        and event.data.message_id == provenance.message_id
    )
