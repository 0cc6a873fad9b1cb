"""Finds the pages that a new lineage may change, by comparing its index with that of the site which it replaces.

A conversation is *touched* if one of its events differs between the lineages, or the label of one of its channels
does. Nearly all that the index says of a conversation follows from those two things. So a page is stale if it shows
anything of a touched conversation in either lineage, whatever that is. A kind of page need name only the conversations
that its pages show, and the few facts that depend on other conversations, such as a place in a list.

A page that is wrongly kept leaves removed text public. So in any doubt, every page is stale.
"""

import json
import sqlite3
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from heapq import merge
from itertools import chain, groupby
from typing import Any, NamedTuple

from archiver.format.canonical import encode
from archiver.format.documents import Snapshot

MAX_STALE = 500_000
"""If more conversations are touched, or more pages of a kind are stale, all are rendered. This bounds the memory."""

TOUCHED = "(SELECT first_sequence FROM json_each(:touched) CROSS JOIN site_conversations ON conversation_id = value)"
"""SQL for the numbers of the touched conversations."""
TOUCHED_MESSAGES = f"(SELECT sequence FROM site_placement WHERE conversation IN {TOUCHED})"
"""SQL for the sequences of their messages."""

_OF_EVENTS = """
WITH events AS (SELECT value FROM json_each(:events))
SELECT conversation_id FROM messages WHERE sequence IN (
    SELECT value FROM events UNION SELECT source FROM relationships
    WHERE sequence IN (SELECT value FROM events UNION SELECT relationship FROM retractions WHERE sequence IN events)
)
"""
"""A relationship and its retraction count as events of the conversation that has its source."""
_LABELS = "SELECT name, label FROM site_channels"
_OF_CHANNEL = """
SELECT c.conversation_id FROM site_channels h CROSS JOIN site_memberships b ON b.channel = h.number
CROSS JOIN site_conversations c ON c.first_sequence = b.conversation WHERE h.name = :channel
"""

Row = tuple[Any, ...]


class EarlierSite(NamedTuple):
    """The finished site of the lineage that this run replaces. It has the same settings and site version."""

    database: sqlite3.Connection
    """The index from which that site was rendered."""
    changed_events: Collection[int]
    """The sequences at which the lineages differ."""


def describes_site(database: sqlite3.Connection, snapshot: Snapshot) -> bool:
    """Say whether an index is that of the snapshot, with every message placed."""
    return database.execute("SELECT snapshot, at FROM bound, site_position").fetchall() == [
        (encode(snapshot), snapshot.at)
    ]


class Dependencies(NamedTuple):
    """Queries that find the stale pages of a kind. Each runs on both indexes, and its rows begin with a page's key.

    A key must not hold the number of a row, since those differ between lineages. No column may be NULL.
    """

    key_length: int
    showing_touched: tuple[str, ...]
    """Each selects pages that show something of a conversation in `TOUCHED`."""
    other_facts: tuple[str, ...] = ()
    """Each selects facts that other conversations decide. A page is stale if only one index has one of its rows."""


class _Everything(Container[Row]):
    def __contains__(self, item: object) -> bool:
        return True


EVERYTHING = _Everything()


class Comparison:
    def __init__(self, earlier: EarlierSite, database: sqlite3.Connection) -> None:
        self._databases = earlier.database, database
        self._changed_events = earlier.changed_events

    def stale_pages(self, dependencies: Dependencies, **values: object) -> Container[Row]:
        """Return the keys of the pages that may differ from the earlier site's. `values` are for the queries."""
        if self._touched is None:
            return EVERYTHING
        rows = chain(
            *(self._in_either(query, touched=self._touched, **values) for query in dependencies.showing_touched),
            *(self._in_only_one(query, **values) for query in dependencies.other_facts),
        )
        stale = _collect(row[: dependencies.key_length] for row in rows)
        return EVERYTHING if stale is None else stale

    @cached_property
    def _touched(self) -> str | None:
        """The ids of the touched conversations, in JSON."""
        of_events = self._in_either(_OF_EVENTS, events=json.dumps(list(self._changed_events)))
        of_labels = (
            row for name, _ in self._in_only_one(_LABELS) for row in self._in_either(_OF_CHANNEL, channel=name)
        )
        touched = _collect(chain(of_events, of_labels))
        return None if touched is None else json.dumps([identifier for (identifier,) in touched])

    def _in_either(self, query: str, **values: object) -> Iterator[Row]:
        for database in self._databases:
            yield from database.execute(query, values)

    def _in_only_one(self, query: str, **values: object) -> Iterator[Row]:
        """Merge the sorted rows of both indexes. SQLite orders numbers and text as Python does."""
        width = len(self._databases[0].execute(f"SELECT * FROM ({query}) LIMIT 0", values).description)
        ordered = f"SELECT DISTINCT * FROM ({query}) ORDER BY {', '.join(map(str, range(1, width + 1)))}"
        for row, copies in groupby(merge(*(database.execute(ordered, values) for database in self._databases))):
            if len(list(copies)) == 1:
                yield row


def _collect(rows: Iterable[Row]) -> set[Row] | None:
    """Return None if there are too many rows, or if an index turns out to be damaged."""
    found: set[Row] = set()
    with suppress(sqlite3.DatabaseError):
        for row in rows:
            found.add(row)
            if len(found) > MAX_STALE:
                return None
        return found
    return None
