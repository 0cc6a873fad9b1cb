"""Checks the order of an export's decoded lines, and gives each imported message its provenance."""

from collections.abc import Iterable, Iterator

from archiver.errors import InvalidInput
from archiver.format.checks import describes
from archiver.format.documents import ImportProvenance
from archiver.format.export import Header
from archiver.format.segment import Record, attachments_in

NumberedLine = tuple[int, Record | ImportProvenance | Header]
AttachmentLines = dict[str, tuple[int, int] | None]
"""The offset and length of each attachment's line, by its digest, or None if a message has named it first."""


def note_named_attachments(lines: AttachmentLines, item: object) -> None:
    """A line that comes after its message must not count, however far the reading has run ahead."""
    if isinstance(item, Record):
        for attachment in attachments_in((item,)):
            lines.setdefault(attachment.sha256, None)


def ordered_records(name: str, lines: Iterable[NumberedLine], after: int) -> Iterator[Record]:
    """`after` is the value in the export's header, which every sequence must be above."""
    last = after
    waiting: tuple[int, ImportProvenance] | None = None
    for number, item in lines:
        if waiting and not (isinstance(item, Record) and describes(waiting[1], item)):
            break
        if isinstance(item, Record):
            sequence = item.event.sequence
            if sequence <= last:
                before = f"sequence {last}" if last > after else f"the file's `after` of {last}"
                raise refusal(name, number, f"sequence {sequence} is out of order: it must be above {before}")
            last, item.line = sequence, number
            if waiting:
                item.provenance, waiting = waiting[1], None
            yield item
        elif isinstance(item, Header):
            raise refusal(name, number, "an identity line may only come first, so exports cannot be joined")
        else:
            waiting = number, item
    if waiting:
        number, provenance = waiting
        expected = f"message {provenance.message_id} at sequence {provenance.sequence}"
        raise refusal(name, number, f"this provenance is not followed by its {expected}")


def refusal(name: str, line: int, cause: str) -> InvalidInput:
    return InvalidInput(f"{name}, line {line}: {cause}. Mend the export and run again.")
