"""Turns a source's events into segments in the staging folder. Workers read a large source side by side."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, pairwise, tee
from pathlib import Path
from typing import NamedTuple

from archiver.errors import ArchiverError
from archiver.format.attachments import Attachment
from archiver.format.documents import Identity, Manifest, identity_of
from archiver.format.fields import Malformed
from archiver.format.packing import Cut, cut, pack
from archiver.format.rules import concerns
from archiver.format.segment import Record, attachments_in
from archiver.history.sources.portions import Portion, Undividable
from archiver.history.sources.source import Source
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.staging_folder import StagingFolder, packed_objects
from archiver.reader.index.event_rows import EventRows
from archiver.runtime.parallel import in_threads
from archiver.runtime.workers import PerWorker, local_workers


class StagedSegment(NamedTuple):
    """All that the main process needs of a segment. The last three fields leave out the events that are published."""

    manifest: Manifest
    closed: bool
    objects: dict[str, int]
    """The size of each of its objects in the staging folder."""
    rows: EventRows
    attachments: list[Attachment]
    watched: list[Record]
    """The records that concern the watched messages."""


def staged_segments(
    source: Source, records: Iterable[Record], begun: list[Record], staging: Staging, watched: set[str]
) -> Generator[tuple[StagedSegment, Portion], None, None]:
    """Yield each segment with a way to read its records. The caller must index it before it takes the next.

    `records` continue the open segment `begun`. If nothing is published yet, workers may read them from `source`.
    """
    options = staging.destination.options
    if not staging.at and options.jobs > 1 and not options.cluster:  # On a cluster, the corpus stays in this process.
        with suppress(Undividable):
            yield from _read_by_workers(source, staging, watched)
            return
    published, identity = staging.at, identity_of(source.header)

    def stage(numbered: tuple[int, Cut]) -> tuple[StagedSegment, Portion]:
        return _stage(identity, staging.objects, watched, published, *numbered), numbered[1].records.copy

    cuts = cut(dropwhile(lambda record: record.event.sequence <= published, records), begun)
    yield from in_threads(stage, enumerate(cuts, staging.index.next_ordinal()), min(options.jobs, 4))


def _read_by_workers(source: Source, staging: Staging, watched: set[str]) -> Iterator[tuple[StagedSegment, Portion]]:
    portions, again = tee(source.portions())
    with_next = enumerate(pairwise(chain(portions, [None])))
    tasks = ((ordinal, portion, following is None) for ordinal, (portion, following) in with_next)
    (ids := staging.cache.scratch / "watched").write_text(" ".join(watched))
    with local_workers(staging.destination.options.jobs) as workers:
        known = identity_of(source.header), staging.objects, workers.per_worker(watched, partial(_ids_in, ids))
        results = workers.map(partial(_read_and_stage, *known), tasks)
        for segment, portion in zip(results, again, strict=True):
            if segment.manifest.sequences[0] <= staging.at:
                raise Undividable
            yield segment, portion


def _ids_in(path: Path) -> set[str]:
    return set(path.read_text().split())


def _read_and_stage(
    identity: Identity, folder: StagingFolder, watched: PerWorker[set[str]], task: tuple[int, Portion, bool]
) -> StagedSegment:
    ordinal, portion, is_last = task
    try:
        cuts = list(cut(portion()))
    except (ArchiverError, Malformed, OSError):
        raise Undividable from None
    if len(cuts) != 1 or not (cuts[0].closed or is_last):
        raise Undividable
    return _stage(identity, folder, watched.get(), 0, ordinal, cuts[0])


def _stage(
    identity: Identity, folder: StagingFolder, watched: set[str], published: int, ordinal: int, piece: Cut
) -> StagedSegment:
    packed = pack(identity, piece.records)
    new = [record for record in piece.records if record.event.sequence > published]
    return StagedSegment(
        packed.manifest,
        piece.closed,
        objects={key: len(data) for key, data in packed_objects(packed) if folder.write(key, data)},
        rows=EventRows.of(piece.records, ordinal, published),
        attachments=list(attachments_in(new)),
        watched=[record for record in new if concerns(record.event, watched)] if watched else [],
    )
