"""The reserved metadata that the site shows: corrections and cross-posts. A value in the wrong form has no effect."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from archiver.format.canonical import convert, decode
from archiver.format.events import AMENDED_AT, FURTHER_CHANNELS, Message
from archiver.format.fields import Malformed, Time, parse_time
from archiver.format.segment import message_in
from archiver.index.segments import LocalSegments

MAX_FURTHER_CHANNELS = 100
"""Later names are ignored, so that one message cannot add thousands of pages."""

_KEYS = (f'"{AMENDED_AT}":'.encode(), f'"{FURTHER_CHANNELS}":'.encode())


def amended_at(message: Message) -> str | None:
    """The time at which the message was last corrected, if it was."""
    return _valid_time((message.metadata or {}).get(AMENDED_AT))


def _valid_time(value: str | None) -> str | None:
    if value is None:
        return None
    try:
        parse_time(convert(value, Time))
    except Malformed:
        return None
    return value


def further_channels(value: str | None) -> tuple[str, ...]:
    """The channel names in a value of `archiver.channels`."""
    if value is None:
        return ()
    try:
        return decode(value.encode(), tuple[str, ...])[:MAX_FURTHER_CHANNELS]
    except Malformed:
        return ()


def reserved_values(
    database: sqlite3.Connection, segments: LocalSegments, after: int
) -> Iterator[tuple[int, str | None, str | None]]:
    """For each message above that sequence that has either key: its sequence, time of correction and channels value.

    The index holds no metadata, so this reads the segments. It decodes only the frames that mention a key.
    """
    spans = database.execute(
        "SELECT ordinal, first_sequence, last_sequence FROM segments WHERE last_sequence > ?", (after,)
    ).fetchall()
    paths = segments.paths(ordinal for ordinal, _, _ in spans)
    for ordinal, first, last in spans:
        data = Path(paths[ordinal]).read_bytes()
        for sequence, offset, length in database.execute(
            "SELECT sequence, offset, length FROM messages WHERE sequence BETWEEN ? AND ?",
            (max(first, after + 1), last),
        ):
            frame = data[offset : offset + length]
            if any(key in frame for key in _KEYS):
                message = message_in(frame).data
                yield sequence, amended_at(message), (message.metadata or {}).get(FURTHER_CHANNELS)
