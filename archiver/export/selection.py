"""The part of an archive or corpus that is to be exported."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from archiver.errors import HistoryDiscontinuity, NotFound
from archiver.format.documents import identity_of
from archiver.format.segment import Record
from archiver.history.sources.source import WholeSource
from archiver.reader.archive import Archive
from archiver.runtime.progress import Progress


def superseded_lineage(archive: Archive, lineage: str) -> Archive:
    for candidate in archive.lineages():
        if candidate.identity.history_lineage == lineage:
            return candidate
        if (earlier := candidate.snapshot.supersedes) and not earlier.snapshot:
            raise NotFound(
                f"{archive.store.location} has no lineage {lineage}. A takedown purged lineage "
                f"{earlier.history_lineage} and all before it."
            )
    raise NotFound(
        f"{archive.store.location} has no superseded lineage {lineage}. `archiver status` names the last one."
    )


class ExportRange:
    """The events above `after` and up to `at`. Iterating over them sets `record_count`."""

    def __init__(self, source: WholeSource, after: int, at: int | None, progress: Progress) -> None:
        self.at = source.at if at is None else at
        for name, value in (("--after", after), ("--at", self.at)):
            if value > source.at:
                raise HistoryDiscontinuity(f"{source.name} ends at sequence {source.at}, behind {name} {value}.")
        # The header names the last event up to `after`, because an archive never ends in a gap.
        self.header = replace(source.header, after=source.last_sequence(after), removals=source.header.removals or None)
        self.identity = identity_of(self.header)
        self.corpus_id, self.history_lineage = self.identity.corpus_id, self.identity.history_lineage
        self.record_count = 0
        self._source = source
        self._progress = progress

    def __iter__(self) -> Iterator[Record]:
        for record in takewhile(
            lambda record: record.event.sequence <= self.at, self._source.records(self.header.after)
        ):
            self.record_count += 1
            if self.record_count % 1024 == 0:
                self._progress.step("exporting events", self.record_count)
            yield record
