"""Proves that a source has the same events as the archive, as far as both go."""

from collections.abc import Iterator
from itertools import chain

from archiver.errors import HistoryDiscontinuity
from archiver.format.documents import MAX_OBJECT_BYTES, Span, span_of
from archiver.format.packing import pack
from archiver.format.segment import Record
from archiver.history.difference.changes import ChangedEvent, changes
from archiver.history.sources.source import Source, place
from archiver.reader.archive import Archive
from archiver.runtime.progress import Progress

_ADVICE = (
    "Published history cannot change within a lineage. Publish from the right source, or, if the change is meant, "
    "give it a new lineage with `archiver restore` and publish that with --supersede."
)


class SourceCursor:
    """Reads a source's records in order. `next` is the first record that has not been taken yet."""

    def __init__(self, source: Source, after: int) -> None:
        self.source = source
        self.position = after
        """All of the source's events up to here have been taken."""
        self._last: Record | None = None
        self._records = source.records(after)
        self.next = next(self._records, None)

    def rest(self) -> Iterator[Record]:
        return chain([self.next] if self.next else [], self._records)

    def skip_published(self, archive: Archive, progress: Progress) -> None:
        """Takes every record that the archive has too, and refuses one that differs. Stops where the source ends."""
        for span in archive.spans(after=self.position):
            after = self.position
            taken = self._take(span)
            # Rebuilding the manifest proves a whole segment without fetching it.
            if not taken or span_of(pack(archive.identity, taken).manifest) != span:
                published = [record for record in archive.read(span)[1] if record.event.sequence > after]
                if change := next(changes(published, taken), None):
                    if self.next is None and change.sequence > self.position:
                        return
                    raise self._discontinuity(archive, change, taken)
            progress.step("comparing with the archive, at sequence", self.position, archive.snapshot.at)

    def _take(self, span: Span) -> list[Record]:
        taken: list[Record] = []
        size, record = 0, self.next
        while record and record.event.sequence <= span.last_sequence:
            if len(taken) > span.record_count or size > MAX_OBJECT_BYTES:
                break  # That is already more than the segment holds.
            taken.append(record)
            size += len(record.frame)
            record = next(self._records, None)
        self.next = record
        if taken:
            self._last, self.position = taken[-1], taken[-1].event.sequence
        return taken

    def _discontinuity(self, archive: Archive, change: ChangedEvent, taken: list[Record]) -> HistoryDiscontinuity:
        where, there = change.record, archive.store.location
        if change.kind == "removed":
            later = chain(taken, self.rest())
            where = next(record for record in later if record.event.sequence > change.sequence)
            for _ in later:  # If the event is only out of order, the source raises a clearer error itself.
                pass
            cause = f"{change} is published at {there}, but missing before this event"
        elif change.kind == "added":
            cause = f"{change} fills a gap that {there} has certified as empty"
        else:
            cause = f"{change} differs from the one published at {there}"
        return HistoryDiscontinuity(f"{place(self.source, where)}: {cause}. {_ADVICE}", sequence=change.sequence)

    def behind(self, archive: Archive) -> HistoryDiscontinuity:
        where = place(self.source, self._last) if self._last else self.source.name
        return HistoryDiscontinuity(
            f"{where}: the source ends at sequence {self.position}, behind {archive.store.location}, which is at "
            f"{archive.snapshot.at}. It may be an old copy, or cut short. {_ADVICE}"
        )
