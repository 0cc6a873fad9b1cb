"""What every source of events offers."""

from collections.abc import Iterator
from typing import Protocol

from archiver.format.export import Header
from archiver.format.segment import Record


class Source(Protocol):
    name: str
    """How messages name the source."""
    header: Header
    header_line: int
    """The header's line in an event export, or 0."""

    def fingerprint(self, sequence: int) -> str | None:
        """A digest of all events and provenance up to `sequence`, if the source knows it without reading them.

        A publisher remembers it, and while it stays the same reads only the last events again.
        """

    def records(self, after: int) -> Iterator[Record]:
        """Every event above `after`, which is at least `header.after`, in sequence order. Called once."""

    def close(self) -> None: ...


class WholeSource(Source, Protocol):
    """An archive or a corpus: it has every event, and knows where they end."""

    @property
    def at(self) -> int: ...
    @property
    def record_count(self) -> int: ...

    def last_sequence(self, at: int) -> int:
        """That of the last event up to `at`, which may lie in a gap; 0 if there is none."""


def place(source: Source, record: Record) -> str:
    """Where a record came from, for a message."""
    return f"{source.name}, line {record.line}" if record.line else f"{source.name}, sequence {record.event.sequence}"
