"""Compares two histories of a corpus, event by event."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple

from archiver.format.documents import ImportProvenance, Manifest
from archiver.format.events import Message, MessageCreated
from archiver.format.segment import Record, frames_of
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


class _Entry(NamedTuple):
    """An event that is compared by its bytes, and decoded only if it differs."""

    sequence: int
    content: tuple[bytes, ImportProvenance | None]
    record: Callable[[], Record]


def changes(old: Iterable[Record], new: Iterable[Record]) -> Iterator[ChangedEvent]:
    return _changes(map(_entry_of, old), map(_entry_of, new))


def changes_between(old: Archive, new: Archive, among: list[int] | None = None) -> Iterator[ChangedEvent]:
    """Compare two archives, reading only the segments that they do not share.

    One changed length can move the ends of all later segments, so most events in those are usually the same. `among`
    has the sequences of the changes in order, if an earlier comparison has found them.
    """
    ours, theirs = _contents(old), _contents(new)
    wanted = None if among is None else set(among)

    def unshared(archive: Archive, own: _Contents, other: _Contents) -> Iterator[_Entry]:
        for content, span in zip(own, archive.spans(), strict=True):
            is_known_to_agree = among is not None and (
                bisect_left(among, span.first_sequence) == bisect_right(among, span.last_sequence)
            )
            if content not in other and not is_known_to_agree:
                entries = _entries_in(archive, archive.manifest(span))
                yield from entries if wanted is None else (entry for entry in entries if entry.sequence in wanted)

    return _changes(unshared(old, ours, theirs), unshared(new, theirs, ours))


def _changes(old: Iterator[_Entry], new: Iterator[_Entry]) -> Iterator[ChangedEvent]:
    before, after = next(old, None), next(new, None)
    while before or after:
        if before and after and before.sequence == after.sequence:
            if before.content != after.content:
                yield ChangedEvent(before.record(), after.record())
            before, after = next(old, None), next(new, None)
        elif before and (not after or before.sequence < after.sequence):
            yield ChangedEvent(before.record(), None)
            before = next(old, None)
        elif after:
            yield ChangedEvent(None, after.record())
            after = next(new, None)


def _entry_of(record: Record) -> _Entry:
    return _Entry(record.event.sequence, (record.canonical, record.provenance), lambda: record)


def _entries_in(archive: Archive, manifest: Manifest) -> Iterable[_Entry]:
    segment, provenance = archive.segment(manifest), archive.provenance(manifest)
    records = cache(partial(archive.unpack, manifest, segment, provenance))

    def record_at(position: int) -> Record:
        return records()[position]

    with suppress(struct.error):  # Decoding the segment then names its damage.
        frames = [(sequence, bytes(event)) for _, sequence, event in frames_of(segment)]
        if not provenance and tuple(sequence for sequence, _ in frames) == manifest.sequences:
            return [_Entry(one, (event, None), partial(record_at, at)) for at, (one, event) in enumerate(frames)]
    return map(_entry_of, records())


def _contents(archive: Archive) -> _Contents:
    manifests = in_threads(archive.manifest, archive.spans(), archive.store.concurrency)
    return {(one.sha256, one.provenance.sha256 if one.provenance else None): None for one in manifests}
