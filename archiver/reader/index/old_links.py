"""The index's tables of the old addresses that messages had, and of the links in their bodies."""

import json
import sqlite3
from collections.abc import Iterator

from archiver.format import old_links
from archiver.format.events import MessageCreated
from archiver.reader.index.bulk import write_rows

SCHEMA = """
-- The keys of the links that lead to each message, as format/old_links.py defines them.
CREATE TABLE IF NOT EXISTS old_keys (
    sequence INTEGER, key TEXT, alias_id TEXT, PRIMARY KEY (sequence, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS old_keys_by_key ON old_keys (key);
-- The pipermail pages that each mail had, in their own spelling.
CREATE TABLE IF NOT EXISTS old_pages (
    sequence INTEGER, list TEXT, volume TEXT, path TEXT, PRIMARY KEY (sequence, path)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS old_pages_by_volume ON old_pages (list, volume);
-- The channel of each mailing list. The first mail to name the list decides.
CREATE TABLE IF NOT EXISTS old_lists (name TEXT PRIMARY KEY, channel TEXT, sequence INTEGER) WITHOUT ROWID;
-- What the links in each body point at: a key, or the id of a message or conversation. It need not be in the archive.
CREATE TABLE IF NOT EXISTS body_links (sequence INTEGER, target TEXT, PRIMARY KEY (sequence, target)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS body_links_by_target ON body_links (target);
"""


class LinkRows:
    """The rows that some messages add to these tables. Collecting them needs no database."""

    def __init__(self) -> None:
        self._keys: list[tuple[int, str, str]] = []
        self._topics: dict[str, tuple[int, str, str]] = {}
        self._pages: list[tuple[int, str, str, str]] = []
        self._lists: dict[str, tuple[str, str, int]] = {}
        self._links: list[tuple[int, str]] = []

    @classmethod
    def stored_in(cls, database: sqlite3.Connection, first: int, last: int) -> "LinkRows":
        """Read back the rows of the messages between two sequences, which are inclusive."""

        def rows_of(table: str) -> sqlite3.Cursor:
            return database.execute(f"SELECT * FROM {table} WHERE sequence BETWEEN ? AND ?", (first, last))

        rows = cls()
        for row in rows_of("old_keys"):
            if old_links.is_topic(row[1]):
                rows._topics[row[1]] = row
            else:
                rows._keys.append(row)
        rows._pages += rows_of("old_pages")
        rows._lists.update((row[0], row) for row in rows_of("old_lists"))
        rows._links += rows_of("body_links")
        return rows

    def add(self, event: MessageCreated) -> None:
        sequence = event.sequence
        for target in old_links.targets_in(event.data.body):
            self._links.append((sequence, target))
        if not event.data.metadata:  # Only metadata gives a message an old address.
            return
        for key in old_links.keys_of(event):
            if not old_links.is_topic(key):
                self._keys.append((sequence, key, old_links.alias_id(key)))
            elif key not in self._topics:
                self._topics[key] = sequence, key, old_links.alias_id(key)
        for page in filter(None, map(old_links.PIPERMAIL_PAGE.fullmatch, old_links.paths_of(event))):
            self._pages.append((sequence, page[1], page[2], page[0]))
        for name, channel in old_links.lists_of(event).items():
            self._lists.setdefault(name, (name, channel, sequence))

    def store(self, database: sqlite3.Connection) -> None:
        """A topic or a list goes to its first message, in whichever order the rows are stored."""
        write_rows(database, "INSERT OR FAIL INTO old_keys {}", self._keys)
        for statement in (
            "DELETE FROM old_keys WHERE key = ?2 AND alias_id = ?3 AND sequence > ?1",
            "INSERT INTO old_keys SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM old_keys WHERE key = ?2)",
        ):
            database.executemany(statement, self._topics.values())
        write_rows(database, "INSERT OR IGNORE INTO old_pages {}", self._pages)
        database.executemany(
            "INSERT INTO old_lists VALUES (?1, ?2, ?3)"
            " ON CONFLICT (name) DO UPDATE SET channel = ?2, sequence = ?3 WHERE sequence > ?3",
            self._lists.values(),
        )
        write_rows(database, "INSERT OR FAIL INTO body_links {}", self._links)


def first_mentions(database: sqlite3.Connection, sequences: list[int]) -> Iterator[int]:
    """Yield those of the sequences whose message is the first of a topic or of a list."""
    among, values = "WHERE sequence IN (SELECT value FROM json_each(?))", [json.dumps(sequences)]
    yield from (sequence for (sequence,) in database.execute(f"SELECT sequence FROM old_lists {among}", values))
    keys = database.execute(f"SELECT sequence, key FROM old_keys {among}", values)
    yield from (sequence for sequence, key in keys if old_links.is_topic(key))
