"""A place where one task leaves data for later tasks, which may run in other workers."""

import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol


class Piece(NamedTuple):
    name: str
    start: int
    end: int


class Exchange(Protocol):
    """An exchange is sent to workers, so it must be picklable."""

    def put(self, data: Iterable[bytes]) -> str:
        """Store the bytes as one whole, and return a name that no other call gets, even for a task that runs twice."""

    def read(self, pieces: Iterable[Piece]) -> Iterator[bytes]:
        """Yield the bytes of each piece. No piece may be empty."""


class FolderExchange(NamedTuple):
    """Serves workers that share a disk."""

    folder: Path

    def put(self, data: Iterable[bytes]) -> str:
        name = secrets.token_hex(16)
        with (self.folder / name).open("wb") as file:
            file.writelines(data)
        return name

    def read(self, pieces: Iterable[Piece]) -> Iterator[bytes]:
        for name, start, end in pieces:
            with (self.folder / name).open("rb", buffering=0) as file:
                yield os.pread(file.fileno(), end - start, start)
