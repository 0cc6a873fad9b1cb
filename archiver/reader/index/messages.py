"""Reads single messages out of segments that have been checked already. Not checking them again halves the time."""

import os
import struct
from collections.abc import Iterator, Mapping
from io import FileIO

import msgspec

from archiver.format.events import MessageCreated
from archiver.format.segment import FRAME_OVERHEAD, MAGIC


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
_FRAME_START = struct.Struct(">IBQ")
_EVENT_IN_FRAME = slice(_FRAME_START.size, -4)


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
        return event_in(os.pread(self._file.fileno(), length, offset))


def messages_in(segment: bytes, after: int) -> Iterator[StoredEvent]:
    """Yield the segment's messages above that sequence."""
    data, end = memoryview(segment), len(MAGIC)
    while end < len(segment):
        length, code, sequence = _FRAME_START.unpack_from(data, end)
        start, end = end, end + length + FRAME_OVERHEAD
        if code == MessageCreated.code and sequence > after:
            yield event_in(data[start:end])


def event_in(frame: bytes | memoryview) -> StoredEvent:
    return _decode(memoryview(frame)[_EVENT_IN_FRAME])
