"""Decompresses zstd files. The library's own reader accepts a file that ends inside a frame, which would lose data."""

import io
from collections.abc import Iterator
from typing import IO, Any

import zstandard


class ZstdReader(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._pieces = self._decode(file)
        self._piece = memoryview(b"")

    @staticmethod
    def _decode(file: IO[bytes]) -> Iterator[bytes]:
        frame = None
        while data := file.read(1024):  # 1 KiB of input expands to at most 32 MiB.
            while data:
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                if piece := frame.decompress(data):
                    yield piece
                data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        if frame:
            raise EOFError("it ends inside a zstd frame")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size
