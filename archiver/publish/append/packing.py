"""Packs new events into staged objects. Nothing joins the archive until the whole source has passed its checks."""

from collections.abc import Iterable

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import digest, encode
from archiver.format.documents import Manifest, Span, span_of
from archiver.format.packing import Cut, catalogs_of, cut, pack
from archiver.format.segment import Record, attachments_in
from archiver.history.sources.source import Source, place
from archiver.publish.destination.staging import Staging, packed_objects
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.index.tables import BrokenRule
from archiver.runtime.parallel import in_threads


def stage_events(
    source: Source, records: Iterable[Record], base: Archive | None, staging: Staging
) -> tuple[tuple[Span, ...], Span | None]:
    """Stages `records` as a continuation of `base`, and returns the new snapshot's catalogs and open manifest."""
    catalogs = list(base.snapshot.catalogs) if base else []
    closed = list(base.catalog(catalogs.pop()).manifests) if base and catalogs else []
    begun = base.read(base.snapshot.open)[1] if base and base.snapshot.open else []

    def stage(piece: Cut) -> tuple[Cut, Manifest]:
        packed = pack(source.header, piece.records)
        for key, data in packed_objects(packed):
            staging.add_object(key, data)
        return piece, packed.manifest

    open_span, done, published = None, 0, staging.at
    for piece, manifest in in_threads(stage, cut(records, begun), min(staging.destination.options.jobs, 4)):
        try:
            done += staging.add_segment(manifest, piece.records, piece.closed)
        except BrokenRule as error:
            raise InvalidInput(f"{place(source, error.record)}: {error}. Mend the source and run again.") from None
        new = (record for record in piece.records if record.event.sequence > published)
        for attachment in staging.lacking(attachments_in(new)):
            staging.add_object(walk.key_of(attachment), source.attachment(attachment))
        staging.progress.step("packing events", done)
        if piece.closed:
            closed.append(span_of(manifest))
        else:
            open_span = span_of(manifest)
    for catalog in catalogs_of(source.header, closed):
        catalogs.append(span := span_of(catalog))
        if not base or span not in base.snapshot.catalogs:
            stage_document(staging, keys.catalog, encode(catalog))
    return tuple(catalogs), open_span


def stage_document(staging: Staging, kind: keys.ObjectKind, document: bytes) -> None:
    """Stages a catalog or snapshot, and caches it too, because the next run begins by reading it."""
    staging.add_object(kind(digest(document)), document)
    staging.cache.keep(digest(document), document)
