"""Packs new events into staged objects. Nothing joins the archive until the whole source has passed its checks."""

from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import digest, encode
from archiver.format.documents import Span, span_of
from archiver.format.packing import catalogs_of
from archiver.format.segment import Record
from archiver.history.sources.source import Source, place
from archiver.publish.append.segments import staged_segments
from archiver.publish.destination.staging import Staging
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.index.tables import BrokenRule

if TYPE_CHECKING:
    from archiver.publish.append.removals import ListedMessages


def stage_events(
    source: Source, records: Iterable[Record], base: Archive | None, staging: Staging, listed: "ListedMessages | None"
) -> tuple[tuple[Span, ...], Span | None]:
    """Stages `records` as a continuation of `base`, and returns the new snapshot's catalogs and open manifest."""
    catalogs = list(base.snapshot.catalogs) if base else []
    closed = list(base.catalog(catalogs.pop()).manifests) if base and catalogs else []
    begun = base.read(base.snapshot.open)[1] if base and base.snapshot.open else []
    open_span, done = None, 0
    with closing(staged_segments(source, records, begun, staging, listed.ids if listed else set())) as segments:
        for segment, read_records in segments:
            staging.waiting.update(segment.objects)
            try:
                done += staging.add_rows(segment.manifest, segment.rows, segment.closed, read_records)
            except BrokenRule as error:
                raise InvalidInput(f"{place(source, error.record)}: {error}. Mend the source and run again.") from None
            if listed:
                listed.see(segment.watched)
            for attachment in staging.lacking(segment.attachments):
                staging.add_object(walk.key_of(attachment), source.attachment(attachment))
            staging.progress.step("packing events", done)
            if segment.closed:
                closed.append(span_of(segment.manifest))
            else:
                open_span = span_of(segment.manifest)
    for catalog in catalogs_of(source.header, closed):
        catalogs.append(span := span_of(catalog))
        if not base or span not in base.snapshot.catalogs:
            stage_document(staging, keys.catalog, encode(catalog))
    return tuple(catalogs), open_span


def stage_document(staging: Staging, kind: keys.ObjectKind, document: bytes) -> None:
    """Stages a catalog or snapshot, and caches it too, because the next run begins by reading it."""
    staging.add_object(kind(digest(document)), document)
    staging.cache.keep(digest(document), document)
