"""Reads the records in a span of a file. A worker process can do this by itself, given only the span."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from archiver.importers.cursors import Stretch
from archiver.importers.drafts import SourceRecord, rejected
from archiver.importers.files import DAMAGE, HEAD_BYTES, File, RecordStart, Unread, files_within, on_disk, status_of
from archiver.importers.formats import FORMATS, Formats
from archiver.importers.report import MAX_EXAMPLES

PART_BYTES = 2**17


class Span(NamedTuple):
    """A file on the disk, or the run of its records from `start` up to `end`."""

    number: int
    """Its place among the spans of the run."""
    given: str
    """The PATH argument that it belongs to."""
    label: str
    path: str
    size: int = 0
    """The number of bytes that it takes on the disk."""
    start: RecordStart | None = None
    end: RecordStart | None = None
    status: tuple[int, ...] = ()
    """The value of `status_of` just before the file's digest was taken."""
    unread: Unread | None = None
    """This is set for a file that is only to be reported."""


@dataclass
class Outcome:
    """What reading a span has shown, apart from its records. It is complete once they have all been taken."""

    span: Span
    parts: list[Stretch] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    """The names of the formats that it has."""
    cut_parts: set[int] = field(default_factory=set)
    """The places in `parts` of those that have a record which its writer has not finished."""
    skipped_files: int = 0
    skipped_examples: list[tuple[str, str]] = field(default_factory=list)
    hint: str = ""
    """Why the first file that was not read was not."""
    has_changed: bool = False
    """Whether the file has been written to since its digest was taken."""


def records_in(outcome: Outcome, formats: Formats) -> Generator[SourceRecord, None, None]:
    """Give the records of `outcome.span`, and fill in the rest of `outcome`."""
    span, parts = outcome.span, outcome.parts
    parts.append(part := Stretch(start=span.start))
    with closing(_from_start(outcome, formats)) as records:
        for record in records:
            if record.start and span.end and record.start.offset >= span.end.offset:
                break
            if record.start and record.start.offset - (part.start.offset if part.start else 0) >= PART_BYTES:
                parts.append(part := Stretch(start=record.start))
            part.records += 1
            record.part, record.turn = (span.number, len(parts) - 1), part.records
            if record.is_cut:
                outcome.cut_parts.add(len(parts) - 1)
            yield record
    part.skipped_files = outcome.skipped_files
    # A file of no known format is quick to look at, and every report is to name it.
    part.is_open |= bool(part.skipped_files and not part.records)
    outcome.has_changed = status_of(span.path) != span.status


def _from_start(outcome: Outcome, formats: Formats) -> Generator[SourceRecord, None, None]:
    """Read a file that has changed from its beginning, since the span's start may have come to lie within a record."""
    span = outcome.span
    if span.start:
        with closing(_offered(outcome, formats, span.start)) as records:
            first = list(islice(records, 1))  # This waits for the file's lock, whose holder may be rewriting the file.
            if status_of(span.path) == span.status:
                yield from first
                yield from records
                return
    yield from _offered(outcome, formats, None)


def _offered(outcome: Outcome, formats: Formats, start: RecordStart | None) -> Generator[SourceRecord, None, None]:
    """Offer a file, or each file in it, to the source formats, and give the records of the one that knows it."""
    span = outcome.span
    if not span.unread and not os.path.exists(span.path):
        return  # A mail reader has moved it within its Maildir since it was found.
    for found in [span.unread] if span.unread else files_within(on_disk(span.label, span.path, start)):
        if not isinstance(found, Unread):
            file, head = found
            offers = ((name, source.records(file, head, span.given)) for name, source in formats.items())
            name, records = next((offer for offer in offers if offer[1] is not None), ("", None))
            if records is not None:
                outcome.formats.add(name)
                can_seek = len(head) == HEAD_BYTES and file.is_plain(head)
                for record in _until_damage(file, records):
                    record.start = record.start if can_seek else None
                    yield record
                continue
            if any(file.path.name in kind.companions for kind in FORMATS) or head.strip() in (b"", b"[]"):
                continue
            found = _unrecognised(file, head, formats)
        outcome.hint = outcome.hint or f" {found.label}: {found.reason}."
        if found.damaged:
            yield rejected(found.label, "whole file", found.reason)
        else:
            outcome.skipped_files += 1
            if len(outcome.skipped_examples) < MAX_EXAMPLES:
                outcome.skipped_examples.append((found.label, found.reason))


def _unrecognised(file: File, head: bytes, formats: Formats) -> Unread:
    """Say why a file is not read. It counts as rejected if its name or folder suggests that it holds messages."""
    for source in formats.values():
        if complaint := source.complaint(file, head):
            return Unread(file.label, complaint, damaged=True)
    if b'"history_lineage"' in head.partition(b"\n")[0]:
        return Unread(file.label, "an event export, which `archiver publish` and `archiver restore` take as it is")
    return Unread(file.label, "not a known format")


def _until_damage(file: File, records: Iterator[SourceRecord]) -> Iterator[SourceRecord]:
    position = "the start"
    try:
        for record in records:
            position = record.position
            yield record
    except DAMAGE as error:
        yield rejected(file.label, f"after {position}", f"the file is damaged or cut short ({error})")
