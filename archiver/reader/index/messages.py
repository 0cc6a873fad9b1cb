"""Reads single messages out of segments that have been checked already. Not checking them again halves the time."""

import os
from collections.abc import Iterator, Mapping
from io import FileIO

import msgspec

from archiver.format.events import MessageCreated
from archiver.format.segment import EVENT_IN_FRAME, frames_of


class StoredMessage(msgspec.Struct, gc=False):
    message_id: str
    conversation_id: str
    author: str
    body: str
    content_type: str
    title: str = ""
    channel: str | None = None
    metadata: dict[str, str] = {}


class StoredEvent(msgspec.Struct, gc=False):
    sequence: int
    occurred_at: str
    data: StoredMessage


_decode = msgspec.json.Decoder(StoredEvent).decode


class MessageReader:
    """Keeps the last file open, since a conversation's messages mostly lie together."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self._paths = paths
        self._file: FileIO | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def read(self, segment: int, offset: int, length: int) -> StoredEvent:
        if not self._file or self._file.name != self._paths[segment]:
            self.close()
            self._file = FileIO(self._paths[segment])
        return _decode(memoryview(os.pread(self._file.fileno(), length, offset))[EVENT_IN_FRAME])


def messages_in(segment: bytes, after: int) -> Iterator[StoredEvent]:
    """Yield the segment's messages above that sequence."""
    for code, sequence, event in frames_of(segment):
        if code == MessageCreated.code and sequence > after:
            yield _decode(event)
