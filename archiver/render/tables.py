"""The site's own tables in the index. Only the steps of updating.py write them.

Queries use CROSS JOIN and NOT INDEXED to fix SQLite's plan, so that an append never scans a whole table.
"""

import sqlite3
from pathlib import Path

from archiver.format.events import REPLIES_TO
from archiver.render import labels

ALL_CHANNELS = 0
"""The channel number under which `site_activity` counts the whole site."""
THREADED_SOURCE = "slack"
"""The source whose replies belong under the root of their thread."""

IS_LATER_REPLY = f"kind = '{REPLIES_TO}' AND sequence != source + 1"
"""SQL for the rare `replies-to` relationships that do not come directly after their reply."""

_SPAN = "first_sequence INTEGER, messages INTEGER, first_at TEXT, earliest INTEGER, last_at TEXT, latest INTEGER"
"""The columns that sum up some messages: the first to arrive, their number, and the earliest and latest by time."""

SCHEMA = f"""
CREATE TABLE IF NOT EXISTS site_position (at INTEGER NOT NULL);     -- the last sequence that these tables cover
CREATE TABLE IF NOT EXISTS site_segments (ordinal INTEGER PRIMARY KEY, messages INTEGER, first_at TEXT, last_at TEXT);
CREATE TABLE IF NOT EXISTS site_channels (
    number INTEGER PRIMARY KEY,         -- from 1, in order of arrival, as in the tables below
    name TEXT NOT NULL UNIQUE,          -- empty for the conversations that have no channel
    conversations INTEGER, messages INTEGER, first_at TEXT, last_at TEXT,
    label TEXT, label_at TEXT,          -- the name that pages show, and the time of the message that gave it
    renamed INTEGER,                    -- the sequence at which the label last changed, or 0
    description TEXT
);
-- Every label that a channel has had besides its name.
CREATE TABLE IF NOT EXISTS site_aliases (name TEXT PRIMARY KEY, channel INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS site_conversations (
    first_sequence INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL UNIQUE,
    title TEXT, channel TEXT, channel_number INTEGER, source TEXT,      -- of the first message to arrive
    last_at TEXT, messages INTEGER, bytes INTEGER, pages INTEGER,
    page_messages INTEGER, page_bytes INTEGER,      -- of the last page
    opening TEXT                                    -- the opening words, which stand in for a missing title
);
-- The conversations that are named after an earlier mail than the first one to arrive.
CREATE TABLE IF NOT EXISTS site_headings (conversation INTEGER PRIMARY KEY, sequence INTEGER);
CREATE TABLE IF NOT EXISTS site_placement (
    sequence INTEGER PRIMARY KEY,
    page INTEGER,
    conversation INTEGER,               -- site_conversations.first_sequence
    author INTEGER,                     -- site_authors.number
    at TEXT                             -- the time by which the message is ordered and listed
);
-- The first words that the author of each message wrote.
CREATE TABLE IF NOT EXISTS site_openings (sequence INTEGER PRIMARY KEY, words TEXT);
CREATE TABLE IF NOT EXISTS site_message_channels (
    sequence INTEGER,
    channel INTEGER,                    -- site_channels.number
    PRIMARY KEY (sequence, channel)
) WITHOUT ROWID;
-- The part of a conversation that one channel has.
CREATE TABLE IF NOT EXISTS site_memberships (
    conversation INTEGER, channel INTEGER, {_SPAN},
    restarted INTEGER,                  -- the sequence at which `earliest` last changed
    preview TEXT,
    preview_until TEXT,                 -- a new message changes the preview only if it is from before this time
    previewed INTEGER,                  -- the highest sequence among the messages in the preview
    PRIMARY KEY (conversation, channel)
) WITHOUT ROWID;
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
    list INTEGER, {_SPAN},
    PRIMARY KEY (conversation, channel, month)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS site_activity (
    channel INTEGER, period TEXT,       -- a month (2026-10) or a day (2026-10-21)
    is_day INTEGER, messages INTEGER,
    PRIMARY KEY (channel, is_day, period)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS site_authors (
    number INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,      -- from `paths.author_identity`
    name TEXT, name_at TEXT,            -- the name on their page, and the time of the message that gave it
    renamed INTEGER,                    -- the sequence at which that name last changed
    first_sequence INTEGER,
    second_sequence INTEGER,            -- the message with which they gained a page, or 0
    conversations INTEGER, messages INTEGER, first_at TEXT, last_at TEXT
);
-- The part of a conversation that one author wrote.
CREATE TABLE IF NOT EXISTS site_contributions (
    author INTEGER, conversation INTEGER,
    position INTEGER,                   -- from 1, among the author's conversations in order of arrival
    {_SPAN},
    PRIMARY KEY (author, conversation)
) WITHOUT ROWID;
-- The relationships that their target shows too. A reply within a conversation is left to the outline, so that
-- answers to old messages do not rewrite old pages. Only a Slack thread points to its replies on later pages.
CREATE TABLE IF NOT EXISTS site_backlinks (
    target INTEGER, relationship INTEGER, PRIMARY KEY (target, relationship)
) WITHOUT ROWID;
"""

INDEXES = (
    "site_aliases_of ON site_aliases (channel)",
    "site_recent ON site_conversations (last_at)",
    "site_recent_headings ON site_headings (sequence)",
    "site_on_page ON site_placement (conversation, page)",
    "site_in_channel ON site_message_channels (channel)",
    "site_recent_in_channel ON site_memberships (channel, last_at)",
    "site_order_in_channel ON site_memberships (channel, first_at)",
    "site_without_preview ON site_memberships (channel) WHERE preview IS NULL",
    "site_in_list ON site_listings (list)",
    "site_in_month ON site_activity (period) WHERE is_day = 0",
    "site_by_position ON site_contributions (author, position)",
    "site_recent_of_author ON site_contributions (author, last_at)",
    "site_by_source ON relationships (source)",
    f"site_later_replies ON relationships (source) WHERE {IS_LATER_REPLY}",
)
"""Placing uses none of these, so they are made after the first messages are placed, which is quicker."""


def start_of(text: str, length: int = 4 * labels.NAME_LENGTH) -> str:
    """Return SQL for the first characters of untrusted text. SQLite's own `substr` and `length` end it at a NUL."""
    return f"CASE WHEN instr({text}, char(0)) THEN start_of({text}, {length}) ELSE substr({text}, 1, {length}) END"


TITLE = start_of("CASE c.opening WHEN '' THEN c.title ELSE c.opening END", 4 * labels.TITLE_LENGTH)
"""SQL for the title with which the conversation `c` arrived, or for its opening words. Appends never change it."""
HEADING = f"""coalesce((
    SELECT {start_of("title", 4 * labels.TITLE_LENGTH)} FROM site_headings CROSS JOIN messages USING (sequence)
    WHERE site_headings.conversation = c.first_sequence
), {TITLE})"""
"""SQL for the title that pages give the conversation `c`."""
RETITLED = """(
    SELECT conversation FROM site_placement NOT INDEXED CROSS JOIN site_headings USING (conversation, sequence)
    WHERE sequence > :since
)"""
"""SQL for the conversations whose heading has changed after the sequence `:since`."""
RENAMED_CHANNELS = """(
    SELECT number FROM site_channels WHERE renamed > :since
    AND number IN (SELECT channel FROM site_message_channels WHERE sequence > :since)
)"""
"""SQL for the numbers of the channels whose label has changed after the sequence `:since`."""
GROWN_MEMBERSHIPS = """(
    SELECT b.* FROM (
        SELECT DISTINCT conversation, channel FROM site_placement NOT INDEXED
        CROSS JOIN site_message_channels USING (sequence) WHERE sequence > :since
    ) CROSS JOIN site_memberships b USING (conversation, channel)
)"""
"""SQL for the rows of `site_memberships` that have gained a message after the sequence `:since`."""


def open_read_only(index: Path) -> sqlite3.Connection:
    database = sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)
    database.create_function("start_of", 2, lambda text, length: text[:length], deterministic=True)
    database.execute("PRAGMA cache_size = -16384")
    database.execute("BEGIN")  # One transaction takes the file lock once, instead of for each query.
    return database
