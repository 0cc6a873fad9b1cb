"""The site's own tables in the index. Only placement.py writes them, and everything else opens them read-only.

Queries use CROSS JOIN and NOT INDEXED to fix SQLite's plan, so that an append never scans a whole table.
"""

import sqlite3
from pathlib import Path

from archiver.render import labels
from archiver.search.lookup import shard_of

ALL_CHANNELS = 0
"""The channel number under which `site_activity` counts the whole site."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS site_position (at INTEGER NOT NULL);     -- the last sequence that these tables cover
CREATE TABLE IF NOT EXISTS site_segments (ordinal INTEGER PRIMARY KEY, messages INTEGER, first_at TEXT, last_at TEXT);
CREATE TABLE IF NOT EXISTS site_channels (
    number INTEGER PRIMARY KEY,         -- from 1, in order of arrival, as in the tables below
    name TEXT NOT NULL UNIQUE,          -- empty for the conversations that have no channel
    conversations INTEGER, messages INTEGER, first_at TEXT, last_at TEXT
);
CREATE TABLE IF NOT EXISTS site_conversations (
    first_sequence INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL UNIQUE,
    title TEXT, channel TEXT, channel_number INTEGER, started_at TEXT, last_at TEXT,
    messages INTEGER, bytes INTEGER, pages INTEGER,
    page_messages INTEGER, page_bytes INTEGER,      -- of the last page
    opening TEXT                                    -- the opening words, which stand in for a missing title
);
CREATE INDEX IF NOT EXISTS site_recent ON site_conversations (last_at);
CREATE INDEX IF NOT EXISTS site_unlabelled ON site_conversations (first_sequence) WHERE opening IS NULL;
CREATE TABLE IF NOT EXISTS site_placement (
    sequence INTEGER PRIMARY KEY,
    page INTEGER,
    conversation INTEGER                -- site_conversations.first_sequence
);
CREATE INDEX IF NOT EXISTS site_on_page ON site_placement (conversation, page);
CREATE TABLE IF NOT EXISTS site_message_channels (
    sequence INTEGER,
    channel INTEGER,                    -- site_channels.number
    PRIMARY KEY (sequence, channel)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS site_in_channel ON site_message_channels (channel);
-- The part of a conversation that one channel has.
CREATE TABLE IF NOT EXISTS site_memberships (
    conversation INTEGER, channel INTEGER, first_sequence INTEGER, messages INTEGER, last_at TEXT,
    latest INTEGER,                     -- the sequence of the message that last_at is from
    PRIMARY KEY (conversation, channel)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS site_recent_in_channel ON site_memberships (channel, last_at);
CREATE TABLE IF NOT EXISTS site_pages (
    number INTEGER PRIMARY KEY, conversation INTEGER, page INTEGER, first_sequence INTEGER, started_at TEXT,
    UNIQUE (conversation, page)
);
-- One page of one channel's month.
CREATE TABLE IF NOT EXISTS site_lists (
    number INTEGER PRIMARY KEY, channel INTEGER, month TEXT, page INTEGER, first_sequence INTEGER, entries INTEGER,
    UNIQUE (channel, month, page)
);
-- A channel lists a conversation under every month in which the channel has a message of it.
CREATE TABLE IF NOT EXISTS site_listings (
    conversation INTEGER, channel INTEGER, month TEXT,
    list INTEGER, first_sequence INTEGER, messages INTEGER, last_at TEXT,
    PRIMARY KEY (conversation, channel, month)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS site_in_list ON site_listings (list);
CREATE TABLE IF NOT EXISTS site_activity (
    channel INTEGER, period TEXT,       -- a month (2026-10) or a day (2026-10-21)
    is_day INTEGER, messages INTEGER,
    PRIMARY KEY (channel, is_day, period)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS site_authors (author TEXT PRIMARY KEY) WITHOUT ROWID;
-- The relationships that their target shows too. A reply within a conversation is left to the outline, so that
-- answers to old messages do not rewrite old pages.
CREATE TABLE IF NOT EXISTS site_backlinks (
    target INTEGER, relationship INTEGER, PRIMARY KEY (target, relationship)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS site_by_source ON relationships (source);
"""


def start_of(text: str, length: int = 4 * labels.NAME_LENGTH) -> str:
    """Return SQL for the first characters of untrusted text. SQLite's own `substr` and `length` end it at a NUL."""
    return f"CASE WHEN instr({text}, char(0)) THEN start_of({text}, {length}) ELSE substr({text}, 1, {length}) END"


TITLE = start_of("CASE c.opening WHEN '' THEN c.title ELSE c.opening END", 4 * labels.TITLE_LENGTH)
"""SQL for the title of the conversation `c`, or for its opening words if it has none."""


def open_read_only(index: Path) -> sqlite3.Connection:
    database = sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)
    database.create_function("start_of", 2, lambda text, length: text[:length], deterministic=True)
    database.create_function("lookup_shard", 2, shard_of, deterministic=True)
    database.execute("PRAGMA cache_size = -16384")
    database.execute("BEGIN")  # One transaction takes the file lock once, instead of for each query.
    return database
