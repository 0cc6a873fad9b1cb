"""Packing new events into staged objects. Nothing joins the archive until the whole source has passed."""

from collections.abc import Iterable

from archiver.errors import InvalidInput
from archiver.format import keys
from archiver.format.canonical import digest, encode
from archiver.format.documents import Identified, Manifest, Span, span_of
from archiver.format.packing import Cut, catalogs_of, cut, pack
from archiver.format.segment import Record
from archiver.format.twin import encode_twin
from archiver.history.sources.source import Source, place
from archiver.publish.destination.run import Destination
from archiver.reader.archive import Archive
from archiver.reader.index.tables import BrokenRule
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress


def stage_events(
    source: Source, records: Iterable[Record], base: Archive | None, into: Destination, jobs: int, progress: Progress
) -> tuple[tuple[Span, ...], Span | None]:
    """Stage and index `records` as a continuation of `base`. Gives the new snapshot's catalogs and open manifest."""
    identity, index, staging = source.header, into.cache.index(), into.staging
    catalogs: list[Span] = []
    closed: list[Span] = []
    begun: list[Record] = []
    index.follow(base, progress)
    if base:
        catalogs = list(base.snapshot.catalogs)
        closed = list(base.catalog(catalogs.pop()).manifests) if catalogs else []
        begun = base.read(base.snapshot.open)[1] if base.snapshot.open else []

    def stage(piece: Cut) -> tuple[Cut, Manifest]:
        manifest, segment, provenance = pack(identity, piece.records)
        staging.add(keys.segment(manifest.sha256), segment)
        staging.add(keys.twin(manifest.sha256), encode_twin(segment))
        if manifest.provenance:
            staging.add(keys.provenance(manifest.provenance.sha256), provenance)
        document = encode(manifest)
        staging.add(keys.manifest(digest(document)), document)
        return piece, manifest

    open_span, done = None, 0
    for piece, manifest in in_threads(stage, cut(records, begun), min(jobs, 4)):
        try:
            done += index.add(manifest, piece.records, piece.closed)
        except BrokenRule as error:
            raise InvalidInput(f"{place(source, error.record)}: {error}. Mend the source and run again.") from None
        progress.step("packing events", done)
        if piece.closed:
            closed.append(span_of(manifest))
        else:
            open_span = span_of(manifest)
    return (*catalogs, *_stage_catalogs(identity, closed, base, into)), open_span


def _stage_catalogs(identity: Identified, closed: list[Span], base: Archive | None, into: Destination) -> list[Span]:
    spans = []
    for catalog in catalogs_of(identity, closed):
        span = span_of(catalog)
        spans.append(span)
        if not base or span not in base.snapshot.catalogs:
            into.staging.add(keys.catalog(span.sha256), encode(catalog))
            into.cache.keep(span.sha256, encode(catalog))
    return spans
