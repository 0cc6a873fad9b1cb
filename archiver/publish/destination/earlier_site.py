"""Decides whether a new lineage may keep pages of the site that it replaces, and opens that site's index."""

import sqlite3
from contextlib import ExitStack, closing, suppress

from archiver.errors import Unavailable
from archiver.history.difference.report import Difference
from archiver.publish.destination.state import Destination
from archiver.reader.index.cache import Cache
from archiver.render import tables
from archiver.render.earlier import EarlierSite, describes_site


def open_earlier_site(
    before: Destination, cache: Cache, difference: Difference, stack: ExitStack
) -> EarlierSite | None:
    """Returns None in any doubt.

    The index stays readable until `stack` closes it, even if its file is deleted. So the cache can forget the removed
    text before the pages are written, and a run that dies among them leaves none of it behind.
    """
    snapshot = before.marker.snapshot
    if not (snapshot and before.options.site.enabled and before.is_complete()) or difference.sequences is None:
        return None
    with suppress(Unavailable, OSError, sqlite3.DatabaseError), cache.sealed_index_of(snapshot) as path:
        if path and describes_site(database := stack.enter_context(closing(tables.open_read_only(path))), snapshot):
            return EarlierSite(database, difference.sequences)
    return None
