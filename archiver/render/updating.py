"""Brings the site's tables up to date with the events in the index, in the order in which they depend on each other."""

import sqlite3
from collections.abc import Callable

from archiver.reader.index import old_links
from archiver.reader.index.segments import LocalSegments
from archiver.render import excerpts, placement, previews
from archiver.render.earlier import EarlierSite
from archiver.render.tables import SCHEMA


def update_tables(
    database: sqlite3.Connection,
    segments: LocalSegments,
    earlier: EarlierSite | None = None,
    when_workers_are_free: Callable[[], None] = lambda: None,
) -> None:
    """This commits. `earlier` is the site that a new lineage replaces, from which unchanged excerpts are copied."""
    with database:
        database.executescript(f"BEGIN; {SCHEMA} {old_links.SCHEMA}")
        (done,) = database.execute("SELECT coalesce(max(at), 0) FROM site_position").fetchone()
        to_read, to_copy = excerpts.lacking(database, done, earlier)
        excerpts.read(database, segments, to_read)
        when_workers_are_free()
        if earlier:
            excerpts.read(database, segments, excerpts.copy(database, earlier.database, to_copy))
        placement.place(database, done)
        previews.fill_in(database)
        database.execute(
            "REPLACE INTO site_position (rowid, at) SELECT 1, coalesce(max(last_sequence), 0) FROM segments"
        )
