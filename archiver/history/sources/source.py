"""The interface of every source of events."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from archiver.format.attachments import Attachment
from archiver.format.export import Header
from archiver.format.segment import Record
from archiver.history.sources.portions import Portion, Undividable

if TYPE_CHECKING:
    from archiver.corpus.private_state import PrivateState


class Source(Protocol):
    name: str
    """Error messages call the source by this name."""
    header: Header
    header_line: int = 0
    """This is the number of the header's line in an event export, or 0."""

    def fingerprint(self, sequence: int) -> str | None:
        """Return a digest of all events and provenance up to `sequence`, if that needs no reading of them.

        A publisher remembers it, and while it stays the same reads only the last events again.
        """
        return None

    def private_state(self) -> "PrivateState | None":
        """Return the private state that goes with these events. Only a corpus has one."""
        return None

    def records(self, after: int) -> Iterator[Record]:
        """List every event above `after`, which is at least `header.after`, in order. Call this only once."""

    def portions(self) -> Iterator[Portion]:
        """Divide all events among portions, without disturbing `records`. This may raise `Undividable` at any time."""
        raise Undividable

    def attachment(self, attachment: Attachment) -> bytes:
        """Returns the checked bytes of a file that a message names, at any time after `records` has yielded it."""

    def close(self) -> None:
        return None


class WholeSource(Source, Protocol):
    """An archive or a corpus: it has every event, and knows where they end."""

    at: int
    record_count: int

    def last_sequence(self, at: int) -> int:
        """Return the sequence of the last event up to `at`, which may lie in a gap, or 0 if there is none."""


def place(source: Source, record: Record | None = None) -> str:
    """Says where a record came from, or else the source's header, for an error message."""
    if line := record.line if record else source.header_line:
        return f"{source.name}, line {line}"
    return f"{source.name}, sequence {record.event.sequence}" if record else source.name
