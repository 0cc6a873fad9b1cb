"""Reads single messages out of segment files."""

import os
from collections.abc import Mapping
from io import FileIO

from archiver.format.events import MessageCreated
from archiver.format.segment import message_in


class MessageReader:
    """Keeps the last file open, since a conversation's messages mostly lie together."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self._paths = paths
        self._file: FileIO | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def read(self, segment: int, offset: int, length: int) -> MessageCreated:
        if not self._file or self._file.name != self._paths[segment]:
            self.close()
            self._file = FileIO(self._paths[segment])
        return message_in(os.pread(self._file.fileno(), length, offset))
