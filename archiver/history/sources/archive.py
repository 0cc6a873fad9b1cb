"""Reads events from a published archive."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile

from archiver.format.attachments import Attachment
from archiver.format.export import Header
from archiver.format.segment import Record
from archiver.history.sources.source import WholeSource
from archiver.reader.archive import Archive


class ArchiveSource(WholeSource):
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.name = archive.store.location
        self.at = archive.snapshot.at
        self.record_count = archive.snapshot.record_count
        self.header = Header(
            corpus_id=archive.identity.corpus_id,
            history_lineage=archive.identity.history_lineage,
            fork_ancestry=archive.snapshot.fork_ancestry,
            removals=tuple(archive.removals()),
        )

    def last_sequence(self, at: int) -> int:
        spans = takewhile(lambda span: span.first_sequence <= at, self.archive.spans() if at else ())
        for span in deque(spans, maxlen=1):
            return max(sequence for sequence in self.archive.manifest(span).sequences if sequence <= at)
        return 0

    def records(self, after: int) -> Iterator[Record]:
        return self.archive.records(after)

    def attachment(self, attachment: Attachment) -> bytes:
        return self.archive.attachment(attachment)
