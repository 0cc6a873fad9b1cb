"""Hashes and decodes the rows of the `changes` table."""

from hashlib import sha256

from archiver.format.canonical import decode
from archiver.format.documents import ImportProvenance
from archiver.format.events import parse_event
from archiver.format.fields import Malformed
from archiver.format.segment import Record, encode_frame

COLUMNS = "changes.sequence, crc, provenance, event"
"""These columns are the arguments of `decode_row`."""
EMPTY_HASH = bytes(32)


def running_hash(before: bytes, canonical: bytes, provenance: bytes | None) -> bytes:
    """The event and the provenance are both JSON objects, so they need no separator."""
    hashed = sha256(before)
    hashed.update(canonical)
    if provenance:
        hashed.update(provenance)
    return hashed.digest()


def decode_row(sequence: int, crc: bytes, provenance: bytes | None, canonical: bytes) -> Record:
    """The bytes were canonical when they were written, and the CRC shows that they have not decayed since."""
    if not isinstance(canonical, bytes):
        raise Malformed("the event is not stored as bytes")
    event = parse_event(canonical)
    frame = encode_frame(event, canonical)
    if event.sequence != sequence or frame[-4:] != crc:
        raise Malformed("its CRC does not match")
    return Record(event, frame, decode(provenance, ImportProvenance) if provenance else None)
