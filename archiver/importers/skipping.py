"""Passes over what an earlier import has read, and notes what this one reads for the next cursors."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from archiver.corpus.write import Write
from archiver.importers.cursors import Cursor, FileMark, Stretch, cursors_of
from archiver.importers.drafts import Part
from archiver.importers.files import Unread
from archiver.importers.report import Report
from archiver.importers.sources import Fetched, SourceFile
from archiver.importers.spans import Outcome, Span

EXCLUDED_BEFORE = "in unchanged files, as in an earlier run (--reread gives the reasons)"


class _File(NamedTuple):
    found: SourceFile
    earlier: FileMark | None
    runs: list[list[Stretch]]
    """Its parts, in runs that are passed over or read. The list of a run that is read is filled by `note`."""


class Skipping:
    """Serves one run. Later stages note in its public attributes what becomes of the records of each part."""

    def __init__(self, sources: Sequence[Fetched], lineage: str | None, report: Report) -> None:
        self.excluded = Counter[Part]()
        self.rejected: set[Part] = set()
        """The parts in which a record was rejected or is cut."""
        self.open: set[Part] = set()
        """The other parts that every import is to read again."""
        self.withholding: set[Part] = set()
        self._lineage = lineage
        self._report = report
        self._has_news = any(source.has_news or not self._trusts(source) for source in sources)
        self._parts: list[list[Stretch]] = []
        """The parts of each span."""
        self._labels: list[str] = []
        self._changed: set[str] = set()
        """The paths of the files that have changed since their digests were taken."""
        self._files: dict[int, list[_File]] = {id(source): [] for source in sources}
        self._partly_read = {id(source) for source in sources if source.is_remote}

    @property
    def span_count(self) -> int:
        return len(self._parts)

    def _trusts(self, source: Fetched) -> bool:
        return source.cursor.lineage == self._lineage and len(source.cursor.personal_lists) < 2

    def is_partly_read(self, source: Fetched) -> bool:
        """Whether the source has records that this run does not see. Ask once its files have been read."""
        return id(source) in self._partly_read

    def due_spans(self, source: Fetched) -> Iterator[Span]:
        """Give the spans of a source that have to be read, and count the rest as the earlier run did."""
        for found in source.files:
            if isinstance(found, Unread):
                yield Span(self._new_span(found.label), source.label, found.label, "", unread=found)
            else:
                yield from self._due_in(source, found)

    def _due_in(self, source: Fetched, found: SourceFile) -> Iterator[Span]:
        earlier = found.earlier if self._trusts(source) else None
        old = earlier.parts if earlier else [Stretch(is_open=True)]
        has_grown = bool(earlier and found.now and found.now.size > earlier.size)

        def is_due(number: int) -> bool:
            # The last record may have been cut, so a file that grew is read from its last part on.
            part = old[number]
            return part.is_open or (part.withholds and self._has_news) or (has_grown and number == len(old) - 1)

        runs = []
        for due, numbers in groupby(range(len(old)), is_due):
            first, *rest = numbers
            after = first + 1 + len(rest)
            if due:
                start, end = old[first].start, old[after].start if after < len(old) else None
                size = (end.offset if end else _size_of(found)) - (start.offset if start else 0)
                number = self._new_span(found.label)
                runs.append(self._parts[number])
                yield Span(number, source.label, found.label, found.path, size, start, end, found.status)
            else:
                runs.append(old[first:after])
                self._count(source, runs[-1])
        self._files[id(source)].append(_File(found, earlier, runs))

    def _new_span(self, label: str) -> int:
        self._parts.append([])
        self._labels.append(label)
        return len(self._parts) - 1

    def note(self, outcome: Outcome) -> None:
        span = outcome.span
        self._parts[span.number] += outcome.parts
        self.rejected.update((span.number, place) for place in outcome.cut_parts)
        if outcome.has_changed:
            self._changed.add(span.path)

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
        for (span, place), count in self.excluded.items():
            self._parts[span][place].excluded = count
        for span, place in self.rejected | self.open:
            self._parts[span][place].is_open = True
        for span, place in self.withholding:
            self._parts[span][place].withholds = True
        stored, rows = cursors_of(write), {}
        rejected = {self._labels[span] for span, _ in self.rejected}
        for source in sources:
            # A cursor that was deleted meanwhile, as when a bar is lifted, must not come back.
            if source.cursor_name and (source.cursor_name in stored or source.stored_cursor is None):
                cursor = replace(
                    shared,
                    lineage=write.identity.history_lineage,
                    lists=source.lists,
                    files=sorted(filter(None, map(self._mark_of, self._files[id(source)])), key=lambda mark: mark.key),
                    position=source.position(rejected),
                )
                rows[source.cursor_name] = msgspec.msgpack.encode(cursor)
        return rows

    def _mark_of(self, file: _File) -> FileMark | None:
        # If the file has changed since its digest was taken, the parts do not describe the bytes of that digest.
        if not file.found.now or file.found.path in self._changed:
            return file.earlier
        return replace(file.found.now, parts=list(chain.from_iterable(file.runs)))


def _size_of(found: SourceFile) -> int:
    with suppress(FileNotFoundError):
        return found.now.size if found.now else os.path.getsize(found.path)
    return 0
