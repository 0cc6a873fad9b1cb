"""Assigns each message to its conversation page, author, channels and month lists, and records that in the index.

A message's place is decided by the events before it, so a later event never moves an earlier one to another page.
Dates, a thread's title and the order within a page follow the messages' times instead.

A message is in the channel in which its conversation began, in its own channel, and in those that it was cross-posted
to. A channel lists a conversation with the messages of it that the channel has, so a new message changes only the
pages of its own channels.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from msgspec import Struct

from archiver.format.events import REPLIES_TO, string_array
from archiver.protocol.pages import PAGE_BYTES, PAGE_MESSAGES
from archiver.reader.index.bulk import write_rows
from archiver.render import labels, paths, previews
from archiver.render.labels import is_undated
from archiver.render.rows import Author, Channel, Contribution, Conversation, Listing, Membership, MonthList, RowCache
from archiver.render.tables import ALL_CHANNELS, INDEXES, THREADED_SOURCE

LIST_ENTRIES = 250
MAX_FURTHER_CHANNELS = 100
"""Later names are ignored, so that one message cannot add thousands of pages."""
_BATCH = 16_384
_OPENING_AS_TITLE = 90
"""An untitled conversation is named by this many characters of its opening words."""


class _Arrival(Struct, gc=False):
    """These columns of the index's `messages` and `site_openings` decide a message's place."""

    sequence: int
    conversation_id: str
    occurred_at: str
    author: str
    author_key: str | None
    title: str | None
    channel: str | None
    further_channels: str | None
    channel_label: str | None
    channel_description: str | None
    source: str | None
    length: int
    words: str


def place(database: sqlite3.Connection, done: int) -> None:
    """Place the messages after the sequence `done`."""
    columns, batch = ", ".join(_Arrival.__struct_fields__), _Batch(database)
    query = f"SELECT {columns} FROM messages CROSS JOIN site_openings USING (sequence) WHERE sequence > ?"
    for row in database.execute(f"{query} ORDER BY sequence", (done,)):
        batch.place(_Arrival(*row))
        if batch.is_full():
            batch.save()
            batch = _Batch(database)
    batch.save()
    for index in INDEXES:
        database.execute(f"CREATE INDEX IF NOT EXISTS {index}")
    database.execute(
        "INSERT INTO site_backlinks SELECT r.target, r.sequence FROM relationships r"
        " JOIN site_placement s ON s.sequence = r.source JOIN site_placement t ON t.sequence = r.target"
        " WHERE r.sequence > ? AND r.source != r.target AND (r.kind != ? OR s.conversation != t.conversation"
        " OR s.page != t.page AND (SELECT source FROM site_conversations WHERE first_sequence = t.conversation) = ?)",
        (done, REPLIES_TO, THREADED_SOURCE),
    )
    database.execute(
        "INSERT OR REPLACE INTO site_segments SELECT segment, count(*), min(occurred_at), max(occurred_at)"
        " FROM messages WHERE sequence >= (SELECT min(first_sequence) FROM segments WHERE last_sequence > ?)"
        " GROUP BY segment",
        (done,),
    )


def _channels_of(message: _Arrival) -> Sequence[str]:
    """Return the channels that a message names, each once."""
    own = message.channel
    if not message.further_channels:
        return (own,) if own and not own.isspace() else ()
    names = own, *string_array(message.further_channels)[:MAX_FURTHER_CHANNELS]
    return tuple(dict.fromkeys(name for name in names if name and not name.isspace()))


class _Batch:
    """Places some thousands of messages in memory, and then saves all the rows that they touched at once."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._channels = RowCache(database, "site_channels", Channel, "name")
        self._conversations = RowCache(database, "site_conversations", Conversation, "conversation_id")
        self._memberships = RowCache(database, "site_memberships", Membership, "conversation channel")
        self._lists = RowCache(database, "site_lists", MonthList, "channel month page")
        self._listings = RowCache(database, "site_listings", Listing, "conversation channel month")
        self._authors = RowCache(database, "site_authors", Author, "identity")
        self._contributions = RowCache(database, "site_contributions", Contribution, "author conversation")
        self._last_pages: dict[tuple[int, str], int] = {}
        self._placements: list[tuple[int, int, int, int, str]] = []
        self._message_channels: list[tuple[int, int]] = []
        self._pages: dict[tuple[int, int], tuple[int, int, int, str]] = {}
        self._channel_times: defaultdict[str, list[str]] = defaultdict(list)
        self._author_times: defaultdict[str, list[str]] = defaultdict(list)
        """The times of the batch's messages, by the keys of the channels and authors whose totals they add to."""
        self._name_bytes = 0

    def is_full(self) -> bool:
        return len(self._message_channels) >= _BATCH or self._name_bytes >= 2**24

    def place(self, message: _Arrival) -> None:
        sequence, time, size = message.sequence, message.occurred_at, message.length
        names = _channels_of(message)
        conversation = self._conversations.get(message.conversation_id) or self._conversation(message, names)
        if is_undated(time):  # It follows the messages of its conversation that arrived before it.
            time = max(time, conversation.last_at)
        first = conversation.first_sequence
        if first == sequence or conversation.page_messages >= PAGE_MESSAGES or conversation.page_bytes >= PAGE_BYTES:
            conversation.pages += 1
            conversation.page_messages = conversation.page_bytes = 0
        page = self._pages.get(key := (first, conversation.pages))
        if not page or time < page[3]:
            self._pages[key] = *key, page[2] if page else sequence, time
        conversation.page_messages += 1
        conversation.page_bytes += size
        conversation.bytes += size
        conversation.messages += 1
        if time > conversation.last_at:
            conversation.last_at = time
        author = self._add_to_author(message, conversation, time)
        self._placements.append((sequence, conversation.pages, first, author, time))
        if (message.channel_label is not None or message.channel_description is not None) and message.channel in names:
            self._describe(self._channel(names[0]), message)
        if message.source == "mail" and sequence != first and self._gives_heading(message, conversation, time):
            self._database.execute("REPLACE INTO site_headings VALUES (?, ?)", (first, sequence))
        self._add_to_channel(conversation.channel, conversation, message, time)
        for name in names:
            if name != conversation.channel:
                self._add_to_channel(name, conversation, message, time)

    def _gives_heading(self, message: _Arrival, conversation: Conversation, time: str) -> bool:
        """A mail that arrives after its replies names the thread, if it is on the page whose heading is verified."""
        so_far = self._memberships[conversation.first_sequence, conversation.channel_number]
        # Only whole seconds are compared, because as text a time with a fraction sorts before the one without.
        is_starter = time[:19] < so_far.first_at[:19] and conversation.pages == 1
        return is_starter and labels.opens_a_subject(message.title)

    def _conversation(self, message: _Arrival, channels: Sequence[str]) -> Any:
        """Read or begin a conversation that the batch does not hold yet."""
        identifier, title, channel = message.conversation_id, message.title, channels[0] if channels else ""
        if not (conversation := self._conversations[identifier]):
            number, time = self._channel(channel).number, message.occurred_at
            conversation = Conversation(message.sequence, identifier, title, channel, number, message.source, time)
            if not title or title.isspace():
                conversation.opening = labels.clip(message.words, _OPENING_AS_TITLE) or "Untitled"
            self._conversations[identifier] = conversation
        self._name_bytes += len(conversation.title or "") + len(conversation.channel)
        return conversation

    def _add_to_author(self, message: _Arrival, conversation: Conversation, time: str) -> int:
        sequence, name = message.sequence, labels.author(message.author)
        identity = paths.author_identity(message.author_key, message.author)
        if not (author := self._authors[identity]):
            self._authors[identity] = author = Author(self._authors.next_number(), identity, name, time, sequence)
        # The latest name counts, except that a name always beats an address, which stands in for a missing one.
        elif ("@" not in name, time) >= ("@" not in author.name, author.name_at):
            author.renamed = author.renamed if name == author.name else sequence
            author.name, author.name_at = name, time
        self._author_times[identity].append(time)
        if not author.second_sequence and sequence != author.first_sequence:
            author.second_sequence = sequence
        key = author.number, conversation.first_sequence
        if not (contribution := self._contributions.find(key, conversation.first_sequence)):
            author.conversations += 1
            self._contributions[key] = contribution = Contribution(*key, author.conversations)
        contribution.add(sequence, time)
        return int(author.number)

    def _describe(self, channel: Channel, message: _Arrival) -> None:
        """Take the channel's present name and description from a chat message."""
        if message.channel_description is not None:
            channel.description = message.channel_description
        if message.channel_label is not None and message.occurred_at >= channel.label_at:
            label = message.channel_label if message.channel_label.strip() else channel.name
            if label != channel.label:
                channel.label, channel.renamed = label, message.sequence if channel.conversations else 0
                self._database.execute("INSERT OR IGNORE INTO site_aliases VALUES (?, ?)", (label, channel.number))
            channel.label_at = message.occurred_at

    def _add_to_channel(self, name: str, conversation: Conversation, message: _Arrival, time: str) -> None:
        channel, sequence = self._channels.get(name) or self._channel(name), message.sequence
        key = (first := conversation.first_sequence), channel.number
        if not (membership := self._memberships.find(key, first)):
            channel.conversations += 1
            self._memberships[key] = membership = Membership(*key)
        membership.add(sequence, time)
        month_key = first, channel.number, time[:7]
        listing = self._listings.find(month_key, first) or self._new_listing(month_key, sequence)
        listing.add(sequence, time)
        if membership.earliest == sequence:
            membership.restarted = sequence
        if time < membership.preview_until:
            previews.note_early_message(membership, sequence, message.words, conversation.source == "mail")
        self._channel_times[name].append(time)
        self._message_channels.append((sequence, channel.number))

    def _channel(self, name: str) -> Any:
        if channel := self._channels.get(name):
            return channel
        self._name_bytes += len(name)
        self._channels[name] = self._channels[name] or Channel(self._channels.next_number(), name, name)
        return self._channels[name]

    def _new_listing(self, key: tuple[int, int, str], sequence: int) -> Listing:
        page = self._list_with_room(key[1], key[2], sequence)
        page.entries += 1
        self._listings[key] = listing = Listing(*key, page.number)
        return listing

    def _list_with_room(self, channel: int, month: str, sequence: int) -> Any:
        if not (page := self._last_pages.get((channel, month))):
            query = "SELECT coalesce(max(page), 1) FROM site_lists WHERE channel = ? AND month = ?"
            (page,) = self._database.execute(query, (channel, month)).fetchone()
        last = self._lists[channel, month, page]
        if not last or last.entries >= LIST_ENTRIES:
            page += bool(last)
            self._lists[channel, month, page] = MonthList(self._lists.next_number(), channel, month, page, sequence)
        self._last_pages[channel, month] = page
        return self._lists[channel, month, page]

    def save(self) -> None:
        for name, times in self._channel_times.items():
            self._channels[name].add(times)
            self._count_activity(self._channels[name].number, times)
        self._count_activity(ALL_CHANNELS, map(itemgetter(-1), self._placements))
        for identity, times in self._author_times.items():
            self._authors[identity].add(times)
        for rows in vars(self).values():
            if isinstance(rows, RowCache):
                rows.save()
        write_rows(self._database, "INSERT OR FAIL INTO site_placement {}", self._placements)
        write_rows(self._database, "INSERT OR FAIL INTO site_message_channels {}", self._message_channels)
        write_rows(
            self._database,
            "INSERT OR FAIL INTO site_pages (conversation, page, first_sequence, started_at) {}"
            " ON CONFLICT (conversation, page) DO UPDATE SET started_at = min(started_at, excluded.started_at)",
            list(self._pages.values()),
        )

    def _count_activity(self, channel: int, times: Iterable[str]) -> None:
        days, months = Counter(time[:10] for time in times), Counter[str]()
        for day, count in days.items():
            months[day[:7]] += count
        write_rows(
            self._database,
            "INSERT OR FAIL INTO site_activity {}"
            " ON CONFLICT (channel, is_day, period) DO UPDATE SET messages = messages + excluded.messages",
            [(channel, period, int(period in days), count) for period, count in (days | months).items()],
        )
