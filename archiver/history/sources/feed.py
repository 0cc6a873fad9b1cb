"""Reads events from a corpus service's change feed, up to where the feed ended when it was opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from archiver.client import Change, Client, Unauthorized
from archiver.errors import Unavailable
from archiver.format.attachments import Attachment
from archiver.format.checks import describes
from archiver.format.export import Header
from archiver.format.fields import Malformed
from archiver.format.segment import Record, record_of
from archiver.history.sources.source import Source


class ServiceFeed(Source):
    """Every page must name the boundary's fingerprint, so all that is read belongs to one history."""

    def __init__(self, url: str) -> None:
        self._client = client = Client(url, os.environ.get("ARCHIVER_TOKEN"))
        self.name = client.url
        try:
            with self._reading():
                self._boundary = boundary = client.snapshot()
                self.header = Header(
                    corpus_id=boundary.corpus_id,
                    history_lineage=boundary.history_lineage,
                    fork_ancestry=client.fork_ancestry(),
                    removals=client.removals(),
                )
        except BaseException:
            self.close()
            raise

    def fingerprint(self, sequence: int) -> str:
        """Return the same value as the corpus file does, so that a publisher can switch between the two cheaply."""
        boundary = self._boundary
        with self._reading():
            digest = self._client.fingerprint(sequence, boundary) if sequence < boundary.at else boundary.at_fingerprint
        return f"{digest}.{boundary.file_revision}"

    def records(self, after: int) -> Iterator[Record]:
        checkpoint = replace(self._client.beginning(boundary=self._boundary), sequence=after)
        while checkpoint.sequence < self._boundary.at:
            with self._reading():
                page = self._client.changes(checkpoint, boundary=self._boundary)
                records = [_record(change) for change in page.items]
            yield from records
            checkpoint = page.checkpoint

    def attachment(self, attachment: Attachment) -> bytes:
        with self._reading():
            return self._client.attachment(attachment)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Unauthorized as error:
            raise Unavailable(error.message) from None  # The command line has no code `unauthorized`.
        except Malformed as error:
            raise self._client.endpoint.fault(str(error)) from None


def _record(change: Change) -> Record:
    record = record_of(change.event, change.import_provenance)
    if record.provenance and not describes(record.provenance, record):
        raise Malformed(f"the provenance at sequence {change.event.sequence} is another message's")
    return record
