"""Passes over what an earlier import has read, and notes what this one reads for the next cursors."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby

import msgspec
from msgspec.structs import replace

from archiver.corpus.write import Write
from archiver.importers.cursors import Cursor, FileMark, Stretch, cursors_of
from archiver.importers.drafts import SourceRecord
from archiver.importers.files import RecordStart, status_of
from archiver.importers.report import Report
from archiver.importers.sources import Fetched, SourceFile

EXCLUDED_BEFORE = "in unchanged files, as in an earlier run (--reread gives the reasons)"
PART_BYTES = 2**17

Reader = Callable[[RecordStart | None], Generator[SourceRecord, None, None]]
"""Gives the records of one file, from its beginning or from the start of a record."""


class Skipping:
    """Serves one run. `SourceRecord.part` and `Draft.part` are places in `parts`, where later stages note outcomes."""

    def __init__(self, sources: Sequence[Fetched], lineage: str | None, report: Report) -> None:
        self.parts: list[Stretch] = []
        self.rejected: set[int] = set()
        """The numbers of the parts in which a record was rejected or is cut."""
        self._lineage = lineage
        self._report = report
        self._has_news = any(source.has_news or not self._trusts(source) for source in sources)
        self._labels: list[str] = []
        self._marks: dict[int, list[FileMark]] = {id(source): [] for source in sources}
        self._partly_read = {id(source) for source in sources if source.is_remote}

    def _trusts(self, source: Fetched) -> bool:
        return source.cursor.lineage == self._lineage and len(source.cursor.personal_lists) < 2

    def is_partly_read(self, source: Fetched) -> bool:
        """Whether the source has records that this run does not see. Ask once its files have been read."""
        return id(source) in self._partly_read

    def records(self, source: Fetched, found: SourceFile, read: Reader) -> Iterator[SourceRecord]:
        """Give the records of a file that have to be read, and count the others as the earlier run did."""
        earlier = found.earlier if self._trusts(source) else None
        old = earlier.parts if earlier else [Stretch(is_open=True)]
        has_grown = bool(earlier and found.now and found.now.size > earlier.size)

        def is_due(number: int) -> bool:
            # The last record may have been cut, so a file that grew is read from its last part on.
            part = old[number]
            return part.is_open or (part.withholds and self._has_news) or (has_grown and number == len(old) - 1)

        parts: list[Stretch] = []
        was_read = False
        for due, numbers in groupby(range(len(old)), is_due):
            first, *rest = numbers
            end = first + 1 + len(rest)
            if due:
                was_read, first_new = True, len(self.parts)
                yield from self._read(found.label, read, old[first].start, old[end].start if end < len(old) else None)
                parts += self.parts[first_new:]
            else:
                parts += old[first:end]
                self._count(source, old[first:end])
        if found.now:
            # If the file has changed since its digest was taken, the parts do not describe the bytes of that digest.
            is_true = not was_read or status_of(found.path) == found.status
            if mark := replace(found.now, parts=parts) if is_true else earlier:
                self._marks[id(source)].append(mark)

    def _read(
        self, label: str, read: Reader, start: RecordStart | None, end: RecordStart | None
    ) -> Iterator[SourceRecord]:
        part, skipped_before = self._new_part(label, start), self._report.skipped_files
        with closing(read(start)) as records:
            for record in records:
                if record.start and end and record.start.offset >= end.offset:
                    break
                if record.start and record.start.offset - (part.start.offset if part.start else 0) >= PART_BYTES:
                    part = self._new_part(label, record.start)
                part.records += 1
                record.part = len(self.parts) - 1
                if record.is_cut:
                    self.rejected.add(record.part)
                yield record
        part.skipped_files = self._report.skipped_files - skipped_before
        # A file of no known format is quick to look at, and every report is to name it.
        part.is_open |= bool(part.skipped_files and not part.records)

    def _new_part(self, label: str, start: RecordStart | None) -> Stretch:
        self.parts.append(Stretch(start=start))
        self._labels.append(label)
        return self.parts[-1]

    def _count(self, source: Fetched, parts: list[Stretch]) -> None:
        report = self._report
        for part in parts:
            report.read += part.records
            report.unchanged += part.records
            report.duplicate += part.records - part.excluded
            report.skipped_files += part.skipped_files
            if part.excluded:
                report.exclusions[EXCLUDED_BEFORE] += part.excluded
        if source.cursor.formats:
            self._partly_read.add(id(source))

    def next_cursors(self, write: Write, sources: Sequence[Fetched], shared: Cursor) -> dict[str, bytes]:
        """Return the rows to store once all messages are added. `shared` has the fields that describe all `sources`."""
        for number in self.rejected:
            self.parts[number].is_open = True
        stored, rows = cursors_of(write), {}
        rejected = {self._labels[number] for number in self.rejected}
        for source in sources:
            # A cursor that was deleted meanwhile, as when a bar is lifted, must not come back.
            if source.cursor_name and (source.cursor_name in stored or source.stored_cursor is None):
                cursor = replace(
                    shared,
                    lineage=write.identity.history_lineage,
                    lists=source.lists,
                    files=sorted(self._marks[id(source)], key=lambda mark: mark.key),
                    position=source.position(rejected),
                )
                rows[source.cursor_name] = msgspec.msgpack.encode(cursor)
        return rows
