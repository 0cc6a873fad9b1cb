"""Encodes and decodes segments, which are binary logs of version 4. Integers are big-endian.

segment = "EVLOG" 00 00 04  frame+
frame   = length:u32  type:u8  sequence:u64  event[length]  crc32:u32      (of the frame's bytes before it)
"""

import struct
from collections.abc import Iterable, Iterator
from zlib import crc32

import msgspec

from archiver.format.attachments import ATTACHMENTS, Attachment, attachments_of
from archiver.format.documents import ImportProvenance
from archiver.format.events import Event, MessageCreated, decode_event, encode_event
from archiver.format.fields import Malformed

MAGIC = b"EVLOG\x00\x00\x04"

_START = struct.Struct(">IBQ")
_CRC = struct.Struct(">I")
FRAME_OVERHEAD = _START.size + _CRC.size
EVENT_IN_FRAME = slice(_START.size, -_CRC.size)


class Record(msgspec.Struct, gc=False):
    """An event together with its frame in a segment, and its provenance if it was imported from another corpus."""

    event: Event
    frame: bytes
    provenance: ImportProvenance | None = None
    line: int = 0
    """The event's line number if it came from an event export, and otherwise 0."""

    @property
    def canonical(self) -> bytes:
        return self.frame[EVENT_IN_FRAME]


def attachments_in(records: Iterable[Record]) -> Iterator[Attachment]:
    """Yields the attachments that the messages among these records name, with any repeats."""
    for record in records:
        if isinstance(event := record.event, MessageCreated) and ATTACHMENTS in (event.data.metadata or ()):
            yield from attachments_of(event.data)


def encode_frame(event: Event, canonical: bytes) -> bytes:
    start = _START.pack(len(canonical), event.code, event.sequence)
    return b"".join((start, canonical, _CRC.pack(crc32(canonical, crc32(start)))))


def record_of(event: Event, provenance: ImportProvenance | None = None) -> Record:
    return Record(event, encode_frame(event, encode_event(event)), provenance)


def encode_segment(records: Iterable[Record]) -> bytes:
    return b"".join([MAGIC, *[record.frame for record in records]])


def decode_segment(data: bytes) -> list[Record]:
    """Invert `encode_segment`. This checks every frame and event, and that the sequences rise."""
    if not data.startswith(MAGIC):
        raise Malformed("does not start as a v4 segment")
    if len(data) == len(MAGIC):
        raise Malformed("has no frames")
    records = []
    offset, last = len(MAGIC), 0
    try:
        while offset < len(data):
            if offset + FRAME_OVERHEAD > len(data):
                raise Malformed("cut short")
            length, code, sequence = _START.unpack_from(data, offset)
            frame = data[offset : offset + length + FRAME_OVERHEAD]
            if len(frame) < length + FRAME_OVERHEAD:
                raise Malformed("cut short")
            canonical = frame[EVENT_IN_FRAME]
            if crc32(canonical, crc32(frame[: _START.size])) != int.from_bytes(frame[-_CRC.size :]):
                raise Malformed("its CRC does not match")
            event = decode_event(canonical)
            if event.sequence != sequence:
                raise Malformed(f"it says sequence {sequence}, but its event says {event.sequence}")
            if event.code != code:
                raise Malformed(f"it says type {code}, but its event has type {event.code}")
            if sequence <= last:
                raise Malformed(f"sequence {sequence} follows {last}")
            records.append(Record(event, frame))
            offset, last = offset + len(frame), sequence
    except Malformed as error:
        raise Malformed(f"frame at byte {offset}: {error}") from None
    return records


def frames_of(segment: bytes) -> Iterator[tuple[int, int, memoryview]]:
    """Yield the type, sequence and bytes of each event in a segment, without the checks of `decode_segment`."""
    view, offset = memoryview(segment), len(MAGIC)
    while offset < len(segment):
        length, code, sequence = _START.unpack_from(segment, offset)
        offset += length + FRAME_OVERHEAD
        yield code, sequence, view[offset - _CRC.size - length : offset - _CRC.size]


def event_of(record: Record | None) -> MessageCreated:
    """Return the event of a record that the caller knows to be a message."""
    assert record and isinstance(record.event, MessageCreated)
    return record.event
