"""Reads events from an event export: JSON Lines, plain or compressed with gzip or zstd, in a file or a pipe."""

import codecs
import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile
from typing import IO, cast

import zstandard

from archiver.errors import InvalidInput, UnverifiedProvenance
from archiver.format.attachments import Attachment
from archiver.format.documents import expect_identity
from archiver.format.export import MAX_LINE_BYTES, AttachedBytes, Header, decode_line
from archiver.format.fields import Malformed
from archiver.format.segment import Record
from archiver.history.sources import portions
from archiver.history.sources.export_lines import (
    AttachmentLines,
    NumberedLine,
    note_named_attachments,
    ordered_records,
    refusal,
)
from archiver.history.sources.portions import Portion, Undividable
from archiver.history.sources.source import Source
from archiver.runtime.zstd import ZstdReader

_BUFFER = 2**20


class ExportFile(Source):
    """`corpus_id` and `lineage` supply the identity if the file has no identity line, and must otherwise match it."""

    def __init__(self, path: str, corpus_id: str | None = None, lineage: str | None = None) -> None:
        self.name = "standard input" if path == "-" else path
        try:
            self._file = open(sys.stdin.fileno() if path == "-" else path, "rb", _BUFFER, closefd=path != "-")  # noqa: SIM115
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise InvalidInput(
                f"Cannot read {path}: {error.strerror}. Give an event export or a corpus file."
            ) from None
        self.is_pipe = path == "-" or not self._file.seekable()
        self.was_read = self._is_compressed = False
        self.attachment_lines: AttachmentLines = {}
        """The offsets are in the export, or in `_spool` if that cannot be reread."""
        self._guessed_lines: AttachmentLines = {}
        """Dividing the file into portions finds these. It may overlook a line, so reading in order overrules it."""
        self._spool: IO[bytes] | None = None
        self._lines = self._decoded_lines()
        try:
            self.header = self._read_header(corpus_id, lineage)
        except BaseException:
            self.close()
            raise

    def _read_header(self, corpus_id: str | None, lineage: str | None) -> Header:
        first = next(self._lines, None)
        if first is None:
            raise InvalidInput(f"{self.name} is empty. An event export starts with a line that gives its identity.")
        if isinstance(first[1], Header):
            self.header_line = first[0]
            expect_identity(self.name, first[1], corpus_id, lineage)
            return first[1]
        if not corpus_id or not lineage:
            raise UnverifiedProvenance(
                f"{self.name}, line {first[0]}: expected the identity line, with corpus_id and history_lineage, but "
                "found an event. Add that line, or attest whose events these are with --corpus-id and --lineage."
            )
        self._lines = chain([first], self._lines)
        return Header(corpus_id=corpus_id, history_lineage=lineage)

    def records(self, after: int) -> Iterator[Record]:
        self.was_read = True
        records = ordered_records(self.name, self._lines, self.header.after)
        return dropwhile(lambda record: record.event.sequence <= after, records)

    def portions(self) -> Iterator[Portion]:
        if self.is_pipe or self._is_compressed or os.fstat(self._file.fileno()).st_size < portions.WORTH_DIVIDING:
            raise Undividable
        from archiver.history.sources.export_portions import OpenFile, portions_of  # A small run does not load this.

        return portions_of(OpenFile.of(self.name, self._file), self.header_line, self._guessed_lines)

    def attachment(self, attachment: Attachment) -> bytes:
        if where := self.attachment_lines.get(attachment.sha256, self._guessed_lines.get(attachment.sha256)):
            offset, length = where
            with suppress(Malformed):  # The file may have been rewritten since the line was first read.
                found = decode_line(os.pread((self._spool or self._file).fileno(), length, offset))
                declared = attachment.sha256, attachment.byte_count
                if isinstance(found, AttachedBytes) and (found.sha256, len(found.base64)) == declared:
                    return found.base64
        raise InvalidInput(
            f"{self.name} has no `attachment` line with the {attachment.byte_count:,} bytes of {attachment.sha256} "
            "before the message that names them. Mend the export and run again."
        )

    def close(self) -> None:
        self._file.close()
        if self._spool:
            self._spool.close()

    def _remember(self, sha256: str, line: bytes, stream: IO[bytes]) -> None:
        """Notes where the attachment line that was just read can be read again, so that none stays in memory."""
        if self.is_pipe or self._is_compressed:
            stream = self._spool = self._spool or tempfile.TemporaryFile(prefix="archiver-")  # noqa: SIM115
            stream.write(line)
            stream.flush()
        self.attachment_lines[sha256] = stream.tell() - len(line), len(line)

    def _decoded_lines(self) -> Iterator[NumberedLine]:
        number = 1
        try:
            readline = (stream := _decompressed(self._file)).readline
            self._is_compressed = stream is not self._file
            while line := readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    raise Malformed(f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
                if number == 1:
                    line = line.removeprefix(codecs.BOM_UTF8)
                    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in line[:2]:
                        raise Malformed("the file is UTF-16 or binary, but an event export is UTF-8")
                if line and not line.isspace():
                    if not isinstance(item := decode_line(line), AttachedBytes):
                        note_named_attachments(self.attachment_lines, item)
                        yield number, item
                    elif item.sha256 not in self.attachment_lines:
                        self._remember(item.sha256, line, stream)
                number += 1
        except Malformed as error:
            raise refusal(self.name, number, str(error)) from None
        except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
            raise refusal(self.name, number, f"the compressed file is truncated or damaged ({error})") from None


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    first = cast(io.BufferedReader, file).peek(1)[:1]  # No JSON starts with one of these bytes.
    if first == b"\x1f":
        return io.BufferedReader(cast(io.RawIOBase, gzip.GzipFile(fileobj=file)), _BUFFER)
    if first in (b"\x28", b"\x50"):  # These start a zstd frame and pzstd's skippable frame.
        return io.BufferedReader(ZstdReader(file), _BUFFER)
    return file
