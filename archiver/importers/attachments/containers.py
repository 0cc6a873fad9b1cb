"""Unpacks what a file holds in compressed or encoded form, so that it can be searched."""

import binascii
import bz2
import lzma
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from archiver.importers.diffs import diff_spans
from archiver.importers.mail import embedded

MAX_UNPACKED_BYTES = 2**26
MAX_EXPANSION = 100
MAX_MEMBERS = 10_000

_MAX_FAILURES = 8
"""A wrong checksum shows only after the work is done, so the number of damaged members has a limit too."""
_XZ_MEMORY = 2**27
_DATA_URL = re.compile(rb";base64,((?:[A-Za-z0-9+/=\s]++|&#1[03];)++)")
_DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, ValueError, RuntimeError, OverflowError)
"""`zipfile` raises a `RuntimeError` for an encrypted member, and for a feature that it lacks."""


def unpacked(data: bytes) -> Iterator[bytes]:
    """Yield the files within this one, and the files within those, as far as the limits allow."""
    return _Unpacker(data).run()


class _Unpacker:
    def __init__(self, data: bytes) -> None:
        self._waiting = deque([data])
        self._bytes_left = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * len(data))
        self._members_left = MAX_MEMBERS
        self._failures_left = _MAX_FAILURES

    def run(self) -> Iterator[bytes]:
        while self._waiting and self._failures_left > 0:
            with self._passing_over_damage():
                for member in self._members(self._waiting.popleft()):
                    yield member
                    self._waiting.append(member)
                    self._bytes_left -= len(member)
                    self._members_left -= 1
                    if self._bytes_left <= 0 or not self._members_left:
                        return

    @contextmanager
    def _passing_over_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE:
            self._failures_left -= 1

    def _members(self, data: bytes) -> Iterator[bytes]:
        if data.startswith(b"PK\3\4"):
            yield from self._in_zip(data)
        elif data.startswith(b"\x1f\x8b"):
            yield zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(data, self._bytes_left)
        elif data.startswith(b"BZh"):
            yield bz2.BZ2Decompressor().decompress(data, self._bytes_left)
        elif data.startswith(b"\xfd7zXZ\0"):
            yield lzma.LZMADecompressor(memlimit=_XZ_MEMORY).decompress(data, self._bytes_left)
        else:
            yield from _in_text(data)

    def _in_zip(self, data: bytes) -> Iterator[bytes]:
        if data.count(b"PK\1\2") > 10 * MAX_MEMBERS:  # The whole list of members is read into memory.
            return
        with ZipFile(BytesIO(data)) as archive:
            for entry in archive.infolist():
                member = b""
                # `zipfile` sets no limit on what its other methods unpack at once.
                if entry.compress_type in (ZIP_STORED, ZIP_DEFLATED) and self._failures_left > 0:
                    with self._passing_over_damage(), archive.open(entry) as stream:
                        member = stream.read(self._bytes_left)
                yield member


def _in_text(data: bytes) -> Iterator[bytes]:
    """Yield uuencoded blocks and the like, and the `data:` URLs of an SVG or HTML file. A patch keeps its own."""
    yield from (one.data for one in embedded.split_at_files(data) if not isinstance(one, bytes) and one.is_decoded)
    if _DATA_URL.search(data) and not diff_spans(data.decode("latin-1")):
        for url in _DATA_URL.finditer(data):
            with suppress(binascii.Error):
                yield binascii.a2b_base64(re.sub(rb"&#1[03];", b"", url[1]))
