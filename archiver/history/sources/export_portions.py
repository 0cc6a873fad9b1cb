"""Divides an uncompressed export into portions, by the lengths of its lines.

That works if each event's line is as long as its canonical form: in any order of keys, without spaces or extra escapes.
"""

import os
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import IO, NamedTuple

from archiver.format.attachments import ATTACHMENTS
from archiver.format.export import MAX_LINE_BYTES, AttachedBytes, decode_line
from archiver.format.fields import Malformed
from archiver.format.segment import Record
from archiver.history.sources.export_lines import AttachmentLines, NumberedLine, note_named_attachments, ordered_records
from archiver.history.sources.portions import Portion, Undividable, by_segment

_ATTACHMENT, _PROVENANCE = b'{"attachment":', b'{"import_provenance":'
_NAMES_ATTACHMENTS = ATTACHMENTS.encode()


class OpenFile(NamedTuple):
    """Names the file that the main process has open, as long as nothing changes or replaces it."""

    path: str
    status: tuple[int, ...]

    @classmethod
    def of(cls, path: str, file: IO[bytes]) -> "OpenFile":
        return cls(os.path.realpath(path), _status(file.fileno()))

    def reopen(self) -> IO[bytes]:
        file = open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb", 2**20)  # noqa: SIM115
        if _status(file.fileno()) != self.status:
            file.close()
            raise Undividable
        return file


def _status(descriptor: int) -> tuple[int, ...]:
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


_Lines = tuple[int, int, int]
"""The number of the first of some consecutive lines, and the offsets at which they begin and end."""


def portions_of(export: OpenFile, header_line: int, attachments: AttachmentLines) -> Iterator[Portion]:
    """The lines of attachments are in no portion, and are added to `attachments`."""
    try:
        with export.reopen() as file:
            for events in by_segment(_events(file, header_line, attachments)):
                joined = [events[0]]
                for number, start, end in events[1:]:
                    if start == joined[-1][2]:
                        number, start, _ = joined.pop()
                    joined.append((number, start, end))
                yield partial(_read, export, joined)
    except (Malformed, OSError):
        raise Undividable from None


def _events(file: IO[bytes], header_line: int, attachments: AttachmentLines) -> Iterator[tuple[_Lines, int]]:
    """Yield the lines of each event, which include its provenance, and the length that it seems to have."""
    start = end = 0
    first, is_first, has_provenance = 1, True, False
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
        end += (length := len(line))
        is_no_event = number <= header_line or line.isspace() or line.startswith((_ATTACHMENT, _PROVENANCE))
        if length > MAX_LINE_BYTES or (has_provenance and is_no_event):
            raise Undividable
        if has_provenance := line.startswith(_PROVENANCE):
            continue
        if line.startswith(_ATTACHMENT):
            if not isinstance(item := decode_line(line), AttachedBytes):
                raise Undividable
            attachments.setdefault(item.sha256, (end - length, length))
        elif not is_no_event:
            length -= line.endswith(b"\n") + line.endswith(b"\r\n")
            # An export in another spelling is recognised before any worker starts.
            if is_first and not (isinstance(item := decode_line(line), Record) and len(item.canonical) == length):
                raise Undividable
            if _NAMES_ATTACHMENTS in line:
                note_named_attachments(attachments, decode_line(line))
            yield (first, start, end), length
            is_first = False
        first, start = number + 1, end
    if has_provenance:
        raise Undividable


def _read(export: OpenFile, stretches: list[_Lines]) -> list[Record]:
    items: list[NumberedLine] = []
    with export.reopen() as file:
        for first, start, end in stretches:
            for number, line in enumerate(BytesIO(os.pread(file.fileno(), end - start, start)), first):
                if isinstance(item := decode_line(line), AttachedBytes):
                    raise Undividable
                items.append((number, item))
    return list(ordered_records(export.path, items, after=0))
