"""Takes from the new messages what the site's tables need of their text: their opening words and their links.

This is the only stage before rendering that reads segments. Each segment is a task that needs no index.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

from archiver.format.events import MessageCreated
from archiver.reader.index.bulk import write_rows
from archiver.reader.index.messages import messages_in
from archiver.reader.index.old_links import LinkRows
from archiver.reader.index.segments import LocalSegments
from archiver.render.openings import opening

_TITLE_LENGTH = 90


class _Task(NamedTuple):
    segment: int
    after: int
    """The messages up to this sequence have their excerpts already."""
    untitled: set[int]
    """The messages whose opening words must stand in for the title of their conversation."""


class _Excerpts(NamedTuple):
    openings: list[tuple[int, str]]
    titles: list[tuple[str, int]]
    links: LinkRows


def add(database: sqlite3.Connection, segments: LocalSegments, done: int) -> None:
    """Store the excerpts of the messages after the sequence `done`, which have been placed."""
    for openings, titles, links in segments.map(_read, _batches(database, done)):
        write_rows(database, "INSERT OR FAIL INTO site_openings {}", openings)
        database.executemany("UPDATE site_conversations SET opening = ? WHERE first_sequence = ?", titles)
        links.store(database)


def _batches(database: sqlite3.Connection, done: int) -> Iterator[tuple[list[int], _Task]]:
    spans = "SELECT ordinal, first_sequence, last_sequence FROM segments WHERE last_sequence > ? ORDER BY ordinal"
    untitled = "SELECT first_sequence FROM site_conversations WHERE first_sequence BETWEEN ? AND ? AND opening IS NULL"
    for ordinal, *span in database.execute(spans, (done,)):
        yield [ordinal], _Task(ordinal, done, {sequence for (sequence,) in database.execute(untitled, span)})


def _read(paths: Mapping[int, str], task: _Task) -> _Excerpts:
    openings, titles, links = found = _Excerpts([], [], LinkRows())
    for event in messages_in(Path(paths[task.segment]).read_bytes(), task.after):
        openings.append((event.sequence, opening(event.data)))
        if event.sequence in task.untitled:
            titles.append((opening(event.data, _TITLE_LENGTH) or "Untitled", event.sequence))
        links.add(cast(MessageCreated, event))  # A stored message has every field that links depend on.
    return found
