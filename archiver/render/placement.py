"""Assigns each message to its conversation page, channels and month lists, and records that in the site's tables.

A message's place is decided by the events before it, so a later event never moves an earlier one.

A message is in the channel in which its conversation began, in its own channel, and in those that it was cross-posted
to. A channel lists a conversation with the messages of it that the channel has, so a new message changes only the
pages of its own channels.
"""

import sqlite3
from collections import Counter
from contextlib import closing
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from archiver.format.events import REPLIES_TO, further_channels
from archiver.reader.index.messages import MessageReader
from archiver.reader.index.segments import LocalSegments
from archiver.render import labels
from archiver.render.tables import ALL_CHANNELS, SCHEMA

PAGE_MESSAGES = 200
PAGE_BYTES = 2**20
"""A conversation's page is full at that many messages, or that many bytes of events."""
LIST_ENTRIES = 250
MAX_FURTHER_CHANNELS = 100
"""Later names are ignored, so that one message cannot add thousands of pages."""
_BATCH = 8192


class _Channel(Struct, gc=False):
    number: int
    name: str
    conversations: int
    messages: int
    first_at: str
    last_at: str


class _Conversation(Struct, gc=False):
    first_sequence: int
    conversation_id: str
    title: str | None
    channel: str
    channel_number: int
    started_at: str
    last_at: str
    messages: int = 0
    bytes: int = 0
    pages: int = 0
    page_messages: int = 0
    page_bytes: int = 0
    opening: str | None = None


class _Membership(Struct, gc=False):
    conversation: int
    channel: int
    first_sequence: int
    messages: int = 0
    last_at: str = ""
    latest: int = 0


class _List(Struct, gc=False):
    number: int
    channel: int
    month: str
    page: int
    first_sequence: int
    entries: int = 0


class _Listing(Struct, gc=False):
    conversation: int
    channel: int
    month: str
    list: int
    first_sequence: int
    messages: int = 0
    last_at: str = ""


def update_tables(database: sqlite3.Connection, segments: LocalSegments) -> None:
    """Bring the site's tables up to date with the events in the index, and commit."""
    database.executescript(SCHEMA)
    (done,) = database.execute("SELECT coalesce(max(at), 0) FROM site_position").fetchone()
    new = database.execute(
        "SELECT sequence, conversation_id, occurred_at, title, channel, further_channels, length"
        " FROM messages WHERE sequence > ? ORDER BY sequence",
        (done,),
    )
    batch = _Batch(database)
    for row in new:
        batch.place(row)
        if batch.is_full():
            batch.save()
            batch = _Batch(database)
    batch.save()
    database.execute("INSERT OR IGNORE INTO site_authors SELECT author FROM messages WHERE sequence > ?", (done,))
    database.execute(
        "INSERT INTO site_backlinks SELECT r.target, r.sequence FROM relationships r"
        " JOIN site_placement s ON s.sequence = r.source JOIN site_placement t ON t.sequence = r.target"
        " WHERE r.sequence > ? AND r.source != r.target AND (r.kind != ? OR s.conversation != t.conversation)",
        (done, REPLIES_TO),
    )
    database.execute(
        "INSERT OR REPLACE INTO site_segments SELECT segment, count(*), min(occurred_at), max(occurred_at)"
        " FROM messages WHERE sequence >= (SELECT min(first_sequence) FROM segments WHERE last_sequence > ?)"
        " GROUP BY segment",
        (done,),
    )
    _name_untitled(database, segments)
    database.execute("REPLACE INTO site_position (rowid, at) SELECT 1, coalesce(max(last_sequence), 0) FROM segments")
    database.commit()


def _name_untitled(database: sqlite3.Connection, segments: LocalSegments) -> None:
    """Record the opening words of each new conversation that has no title."""
    while rows := database.execute(
        "SELECT sequence, segment, offset, length FROM site_conversations JOIN messages ON sequence = first_sequence"
        " WHERE opening IS NULL ORDER BY first_sequence LIMIT 2000"
    ).fetchall():
        with closing(MessageReader(segments.paths(row[1] for row in rows))) as messages:
            for first, *frame in rows:
                message = messages.read(*frame).data
                words = labels.opening(message.body, message.content_type)
                database.execute("UPDATE site_conversations SET opening = ? WHERE first_sequence = ?", (words, first))


class _Rows(dict[Any, Any]):
    """Caches rows of one table by key. A row is read on first use, and is None if the table lacks it."""

    def __init__(self, database: sqlite3.Connection, table: str, row_type: type[Struct], key: str) -> None:
        self._database, self._table, self._row_type = database, table, row_type
        self._query = f"SELECT * FROM {table} WHERE {' AND '.join(f'{column} = ?' for column in key.split())}"

    def __missing__(self, key: Any) -> Any:
        row = self._database.execute(self._query, key if isinstance(key, tuple) else (key,)).fetchone()
        return row and self.setdefault(key, self._row_type(*row))

    def save(self) -> None:
        marks = ", ".join("?" * len(self._row_type.__struct_fields__))
        self._database.executemany(f"REPLACE INTO {self._table} VALUES ({marks})", map(astuple, self.values()))


class _Batch:
    """Places some thousands of messages in memory, and then saves all the rows that they touched at once."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._channels = _Rows(database, "site_channels", _Channel, "name")
        self._conversations = _Rows(database, "site_conversations", _Conversation, "conversation_id")
        self._memberships = _Rows(database, "site_memberships", _Membership, "conversation channel")
        self._lists = _Rows(database, "site_lists", _List, "channel month page")
        self._listings = _Rows(database, "site_listings", _Listing, "conversation channel month")
        self._last_pages: dict[tuple[int, str], int] = {}
        self._placements: list[tuple[int, int, int]] = []
        self._message_channels: list[tuple[int, int]] = []
        self._pages: list[tuple[int, int, int, str]] = []
        self._days: Counter[tuple[int, str]] = Counter()
        self._name_bytes = 0
        (self._channel_count,) = database.execute("SELECT coalesce(max(number), 0) FROM site_channels").fetchone()
        (self._list_count,) = database.execute("SELECT coalesce(max(number), 0) FROM site_lists").fetchone()

    def is_full(self) -> bool:
        return len(self._message_channels) >= _BATCH or self._name_bytes >= 2**24

    def place(self, message: tuple[int, str, str, str | None, str | None, str | None, int]) -> None:
        sequence, conversation_id, time, title, own_channel, cross_posted, size = message
        others = further_channels(cross_posted)[:MAX_FURTHER_CHANNELS]
        names = [name for name in (own_channel, *others) if name and name.strip()]
        is_cached = conversation_id in self._conversations
        if not (conversation := self._conversations[conversation_id]):
            home = self._channel(names[0] if names else "", time)
            conversation = _Conversation(sequence, conversation_id, title, home.name, home.number, time, time)
            conversation.opening = "" if title and not title.isspace() else None
            self._conversations[conversation_id] = conversation
        if not is_cached:
            self._name_bytes += len(conversation.title or "") + len(conversation.channel)
        first = conversation.first_sequence
        if first == sequence or conversation.page_messages >= PAGE_MESSAGES or conversation.page_bytes >= PAGE_BYTES:
            conversation.pages += 1
            conversation.page_messages = conversation.page_bytes = 0
            self._pages.append((first, conversation.pages, sequence, time))
        conversation.page_messages += 1
        conversation.page_bytes += size
        conversation.bytes += size
        conversation.messages += 1
        conversation.last_at = max(conversation.last_at, time)
        self._placements.append((sequence, conversation.pages, first))
        self._days[ALL_CHANNELS, time[:10]] += 1
        for name in dict.fromkeys((conversation.channel, *names)):
            self._add_to_channel(self._channel(name, time), first, sequence, time)

    def _add_to_channel(self, channel: _Channel, conversation: int, sequence: int, time: str) -> None:
        key = conversation, channel.number
        if sequence == conversation or not (membership := self._memberships[key]):
            channel.conversations += 1
            self._memberships[key] = membership = _Membership(*key, sequence)
        if time >= membership.last_at:
            membership.latest = sequence
        for counted in (channel, membership, self._listing(membership, time[:7], sequence)):
            counted.messages += 1
            if time > counted.last_at:
                counted.last_at = time
        if time < channel.first_at:
            channel.first_at = time
        self._days[channel.number, time[:10]] += 1
        self._message_channels.append((sequence, channel.number))

    def _channel(self, name: str, time: str) -> Any:
        self._name_bytes += 0 if name in self._channels else len(name)
        if not self._channels[name]:
            self._channel_count += 1
            self._channels[name] = _Channel(self._channel_count, name, 0, 0, time, time)
        return self._channels[name]

    def _listing(self, membership: _Membership, month: str, sequence: int) -> Any:
        key = membership.conversation, membership.channel, month
        if sequence == membership.first_sequence or not self._listings[key]:
            page = self._list_with_room(membership.channel, month, sequence)
            page.entries += 1
            self._listings[key] = _Listing(*key, page.number, sequence)
        return self._listings[key]

    def _list_with_room(self, channel: int, month: str, sequence: int) -> Any:
        if not (page := self._last_pages.get((channel, month))):
            query = "SELECT coalesce(max(page), 1) FROM site_lists WHERE channel = ? AND month = ?"
            (page,) = self._database.execute(query, (channel, month)).fetchone()
        last = self._lists[channel, month, page]
        if not last or last.entries >= LIST_ENTRIES:
            page += bool(last)
            self._list_count += 1
            self._lists[channel, month, page] = _List(self._list_count, channel, month, page, sequence)
        self._last_pages[channel, month] = page
        return self._lists[channel, month, page]

    def save(self) -> None:
        for rows in self._channels, self._conversations, self._memberships, self._lists, self._listings:
            rows.save()
        write = self._database.executemany
        write("INSERT INTO site_placement VALUES (?, ?, ?)", self._placements)
        write("INSERT INTO site_message_channels VALUES (?, ?)", self._message_channels)
        write("INSERT INTO site_pages VALUES (NULL, ?, ?, ?, ?)", self._pages)
        periods: Counter[tuple[int, str, bool]] = Counter()
        for (channel, day), count in self._days.items():
            periods[channel, day, True] += count
            periods[channel, day[:7], False] += count
        write(
            "INSERT INTO site_activity VALUES (?, ?, ?, ?)"
            " ON CONFLICT (channel, is_day, period) DO UPDATE SET messages = messages + excluded.messages",
            [(*key, count) for key, count in periods.items()],
        )
