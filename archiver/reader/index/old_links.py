"""The index's tables of the old addresses that messages had, and of the links in their bodies."""

import sqlite3
from collections.abc import Iterable

from archiver.format import old_links
from archiver.format.events import MessageCreated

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


def add(database: sqlite3.Connection, events: Iterable[MessageCreated]) -> None:
    keys, pages, links = list[tuple[int, str]](), list[tuple[int, str, str, str]](), list[tuple[int, str]]()
    lists: dict[str, tuple[str, str, int]] = {}
    for event in events:
        sequence = event.sequence
        links += ((sequence, target) for target in old_links.targets_in(event.data.body))
        if not event.data.metadata:  # Only metadata gives a message an old address.
            continue
        keys += ((sequence, key) for key in old_links.keys_of(event))
        for page in filter(None, map(old_links.PIPERMAIL_PAGE.fullmatch, old_links.paths_of(event))):
            pages.append((sequence, page[1], page[2], page[0]))
        for name, channel in old_links.lists_of(event).items():
            lists.setdefault(name, (name, channel, sequence))
    database.executemany(
        "INSERT INTO old_keys SELECT ?1, ?2, ?3 WHERE NOT (?4 AND EXISTS (SELECT 1 FROM old_keys WHERE key = ?2))",
        [(sequence, key, old_links.alias_id(key), old_links.is_topic(key)) for sequence, key in keys],
    )
    database.executemany("INSERT OR IGNORE INTO old_pages VALUES (?, ?, ?, ?)", pages)
    database.executemany("INSERT OR IGNORE INTO old_lists VALUES (?, ?, ?)", lists.values())
    database.executemany("INSERT INTO body_links VALUES (?, ?)", links)
