"""Compares two histories of a corpus, event by event."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from typing import Literal, NamedTuple

from archiver.format.events import Message, MessageCreated
from archiver.format.segment import Record
from archiver.reader.archive import Archive
from archiver.runtime.parallel import in_threads

_Contents = dict[tuple[str, str | None], None]


class ChangedEvent(NamedTuple):
    """The records that the two histories have at one sequence. At most one of them is None."""

    old: Record | None
    new: Record | None

    @property
    def kind(self) -> Literal["removed", "changed", "added"]:
        return "removed" if not self.new else "changed" if self.old else "added"

    @property
    def record(self) -> Record:
        """The new record, or the old one if it was removed."""
        record = self.new or self.old
        assert record
        return record

    @property
    def sequence(self) -> int:
        return self.record.event.sequence

    def __str__(self) -> str:
        """Name the event without its text, which may be what a takedown is about."""
        return describe(self.sequence, subject_of(self.record))


def subject_of(record: Record) -> dict[str, str]:
    data = record.event.data
    return {"message_id": data.message_id} if isinstance(data, Message) else {"relationship_id": data.relationship_id}


def describe(sequence: int, subject: dict[str, str]) -> str:
    return f"sequence {sequence}" + "".join(f" ({name.removesuffix('_id')} {value})" for name, value in subject.items())


def message_id_of(record: Record | None) -> str | None:
    return record.event.data.message_id if record and isinstance(record.event, MessageCreated) else None


def changes(old: Iterable[Record], new: Iterable[Record]) -> Iterator[ChangedEvent]:
    both = merge(((r.event.sequence, 0, r) for r in old), ((r.event.sequence, 1, r) for r in new))
    for _, group in groupby(both, key=lambda item: item[0]):
        (_, side, first), *rest = group
        if not rest:
            yield ChangedEvent(None, first) if side else ChangedEvent(first, None)
        elif (first.frame, first.provenance) != (rest[0][2].frame, rest[0][2].provenance):
            yield ChangedEvent(first, rest[0][2])


def changes_between(old: Archive, new: Archive) -> Iterator[ChangedEvent]:
    """Compare two archives, reading only the segments that they do not share."""
    ours, theirs = _contents(old), _contents(new)

    def unshared(archive: Archive, own: _Contents, other: _Contents) -> Iterator[Record]:
        for content, span in zip(own, archive.spans(), strict=True):
            if content not in other:
                yield from archive.read(span)[1]

    return changes(unshared(old, ours, theirs), unshared(new, theirs, ours))


def _contents(archive: Archive) -> _Contents:
    manifests = in_threads(archive.manifest, archive.spans(), archive.store.concurrency)
    return {(one.sha256, one.provenance.sha256 if one.provenance else None): None for one in manifests}
