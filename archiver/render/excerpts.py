"""Takes from the new messages what the site's tables need of their text: their opening words and their links.

This is the only stage before rendering that reads segments. Each segment is a task that needs no index. A new lineage
reads only the segments in which an event has changed, and copies the other excerpts from the earlier site's index.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, cast

from archiver.format.events import MessageCreated
from archiver.reader.index.bulk import write_rows
from archiver.reader.index.messages import messages_in
from archiver.reader.index.old_links import LinkRows, first_mentions
from archiver.reader.index.segments import LocalSegments
from archiver.render.earlier import EarlierSite
from archiver.render.openings import opening


class Stretch(NamedTuple):
    """The events of one segment that lack their excerpts. Both sequences are inclusive."""

    segment: int
    first: int
    last: int


class _Excerpts(NamedTuple):
    openings: list[tuple[int, str]]
    links: LinkRows

    def store(self, database: sqlite3.Connection) -> None:
        write_rows(database, "INSERT OR FAIL INTO site_openings {}", self.openings)
        self.links.store(database)


def lacking(
    database: sqlite3.Connection, done: int, earlier: EarlierSite | None
) -> tuple[list[Stretch], list[Stretch]]:
    """Divide the events after the sequence `done` into those that must be read, and those that can be copied."""
    query = "SELECT ordinal, max(first_sequence, ?1 + 1), last_sequence FROM segments WHERE last_sequence > ?1"
    changed = _outdated_sequences(earlier) if earlier else [0]
    to_read: list[Stretch] = []
    to_copy: list[Stretch] = []
    for stretch in map(Stretch._make, database.execute(f"{query} ORDER BY ordinal", (done,))):
        next_change = changed[min(bisect_left(changed, stretch.first), len(changed) - 1)]
        (to_copy if next_change > stretch.last else to_read).append(stretch)
    return to_read, to_copy


def _outdated_sequences(earlier: EarlierSite) -> list[int]:
    """List the sequences whose earlier excerpts may be wrong, in order. The last stands for all later ones too.

    Only the first message of a topic or list has a row for it. If that message changes, any later one may take over.
    """
    changed = sorted(earlier.changed_events)
    try:
        (at,) = earlier.database.execute("SELECT at FROM site_position").fetchone()
        end = min(first_mentions(earlier.database, changed), default=at + 1)
    except sqlite3.DatabaseError:
        return [0]
    return [*changed[: bisect_left(changed, end)], end]


def read(database: sqlite3.Connection, segments: LocalSegments, stretches: Iterable[Stretch]) -> None:
    """Read the excerpts from the segments, in the workers, and store them."""
    for excerpts in segments.map(_read, (([stretch.segment], stretch) for stretch in stretches)):
        excerpts.store(database)


def copy(database: sqlite3.Connection, earlier: sqlite3.Connection, stretches: Iterable[Stretch]) -> list[Stretch]:
    """Return the stretches that must be read after all, because the earlier index is damaged there."""
    damaged = []
    for stretch in stretches:
        span = stretch.first, stretch.last
        try:
            openings = earlier.execute("SELECT * FROM site_openings WHERE sequence BETWEEN ? AND ?", span).fetchall()
            excerpts = _Excerpts(openings, LinkRows.stored_in(earlier, *span))
        except sqlite3.DatabaseError:
            damaged.append(stretch)
        else:
            excerpts.store(database)
    return damaged


def _read(paths: Mapping[int, str], stretch: Stretch) -> _Excerpts:
    openings, links = found = _Excerpts([], LinkRows())
    for event in messages_in(Path(paths[stretch.segment]).read_bytes(), stretch.first - 1):
        openings.append((event.sequence, opening(event.data)))
        links.add(cast(MessageCreated, event))  # A stored message has every field that links depend on.
    return found
