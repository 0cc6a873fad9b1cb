"""Writes an event export to a file, compressed as the file's suffix says."""

import gzip
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zstandard

from archiver.export.selection import ExportRange
from archiver.format.export import encode_export
from archiver.runtime.files import whole_file


def write_events(selection: ExportRange, path: Path) -> None:
    with ExitStack() as stack:
        file: Any = stack.enter_context(whole_file(path))
        if path.suffix == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        elif path.suffix == ".zst":
            file = stack.enter_context(zstandard.ZstdCompressor(write_checksum=True).stream_writer(file))
        for line in encode_export(selection.header, selection):
            file.write(line)
