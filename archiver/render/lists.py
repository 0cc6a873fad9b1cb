"""The home page, and the pages of channels and their months."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil, sqrt
from typing import Any

from msgspec.structs import replace

from archiver.render import catalogue, changes, labels, paths
from archiver.render.chart import activity, chart_of
from archiver.render.job import SiteFile
from archiver.render.templating import Renderer
from archiver.render.views import Cell, Channel, Entry, Pager, Place

RECENT = 20
HOME_CHANNELS = 12
DIRECTORY_ENTRIES = 500

_CHANNEL = "name, conversations, messages, first_at, last_at"
_ENTRY = f"""
    c.conversation_id, {labels.TITLE}, {labels.start_of("f.author")}, f.occurred_at, b.messages - 1, b.last_at,
    (SELECT page FROM site_placement WHERE sequence = f.sequence AND sequence != conversation), f.message_id,
    (SELECT page FROM site_placement WHERE sequence = b.latest),
    (SELECT message_id FROM messages WHERE sequence = b.latest)
"""
"""An entry's columns, from a conversation `c`, its membership `b` of a channel, and its first message `f` there."""


def home(database: sqlite3.Connection, renderer: Renderer, replaced_at: str | None, is_replaced: bool) -> SiteFile:
    channel_count, first_at, last_at = database.execute(
        "SELECT count(*), min(first_at), max(last_at) FROM site_channels"
    ).fetchone()
    months = activity(database, catalogue.ALL_CHANNELS)
    busiest = database.execute(
        f"SELECT {_CHANNEL} FROM site_channels ORDER BY messages DESC, number LIMIT {HOME_CHANNELS}"
    ).fetchall()
    return renderer.file(
        "index.html",
        "home.html",
        channels=[_channel(*row) for row in busiest],
        channel_count=channel_count,
        conversation_count=changes.count(database, "site_conversations"),
        message_count=sum(count for _, count in months),
        author_count=changes.count(database, "site_authors"),
        first_at=first_at,
        last_at=last_at,
        chart=chart_of(database, catalogue.ALL_CHANNELS),
        entries=_recent(database, catalogue.ALL_CHANNELS),
        years=_calendar(busiest[0][0], months) if channel_count == 1 else {},
        is_replaced=is_replaced,
        replaced_at=replaced_at,
    )


def channel_files(database: sqlite3.Connection, renderer: Renderer) -> Iterator[SiteFile]:
    for number, *row in database.execute(
        f"SELECT number, {_CHANNEL} FROM {changes.CHANNELS} CROSS JOIN site_channels USING (number)"
    ):
        channel = _channel(*row)
        yield renderer.file(
            channel.path,
            "channel.html",
            channel=channel,
            chart=chart_of(database, number),
            entries=_recent(database, number),
            years=_calendar(row[0], activity(database, number)),
        )


def directory_files(database: sqlite3.Connection, renderer: Renderer) -> Iterator[SiteFile]:
    """All channels, paged in order of arrival."""
    (count,) = database.execute("SELECT coalesce(max(number), 1) FROM site_channels").fetchone()
    # The first channel of a page may be new, and then the page before it gains a link.
    for (page,) in database.execute(
        f"SELECT 1 UNION SELECT (number - 1) / ?1 + 1 FROM {changes.CHANNELS}"
        f" UNION SELECT max(number - 2, 0) / ?1 + 1 FROM {changes.CHANNELS}",
        (DIRECTORY_ENTRIES,),
    ):
        rows = database.execute(
            f"SELECT {_CHANNEL} FROM site_channels WHERE number > ? ORDER BY number LIMIT ?",
            ((page - 1) * DIRECTORY_ENTRIES, DIRECTORY_ENTRIES),
        )
        yield renderer.file(
            paths.channel_directory(page),
            "channels.html",
            channels=sorted((_channel(*row) for row in rows), key=lambda channel: channel.name.casefold()),
            pager=_pager(page, ceil(count / DIRECTORY_ENTRIES), paths.channel_directory),
        )


def month_files(database: sqlite3.Connection, renderer: Renderer) -> Iterator[SiteFile]:
    months = "FROM site_lists WHERE channel = l.channel AND month"
    for number, name, month, page, pages, earlier, later in database.execute(
        f"SELECT l.number, h.name, l.month, l.page, (SELECT max(page) {months} = l.month),"
        f" (SELECT max(month) {months} < l.month), (SELECT min(month) {months} > l.month)"
        f" FROM {changes.LISTS} CROSS JOIN site_lists l USING (number) JOIN site_channels h ON h.number = l.channel"
    ):
        channel = _place(name)
        started, continued = _month_entries(database, number, channel)
        neighbours = [
            Place(labels.month(other), paths.month(name, other)) if other and page == 1 else None
            for other in (earlier, later)
        ]
        yield renderer.file(
            paths.month(name, month, page),
            "month.html",
            channel=channel,
            month=month,
            entries=started,
            continued=continued,
            earlier=neighbours[0],
            later=neighbours[1],
            pager=_pager(page, pages, partial(paths.month, name, month)),
        )


def _month_entries(database: sqlite3.Connection, number: int, channel: Place) -> tuple[list[Entry], list[Entry]]:
    """Conversations begun in the month, with their totals; and others, with the part of them that lies in it."""
    started: list[Entry] = []
    continued: list[Entry] = []
    for is_start, messages, last_at, message_id, page, *row in database.execute(
        f"SELECT e.first_sequence = b.first_sequence, e.messages, e.last_at, m.message_id, p.page, {_ENTRY}"
        " FROM site_listings e JOIN site_conversations c ON c.first_sequence = e.conversation"
        " JOIN site_memberships b ON b.conversation = e.conversation AND b.channel = e.channel"
        " JOIN messages f ON f.sequence = b.first_sequence"
        " JOIN messages m ON m.sequence = e.first_sequence JOIN site_placement p ON p.sequence = e.first_sequence"
        " WHERE e.list = ? ORDER BY m.occurred_at, e.first_sequence",
        (number,),
    ):
        entry = _entry(channel, row)
        if is_start:
            started.append(entry)
        else:
            path = paths.message(row[0], page, message_id)
            continued.append(replace(entry, path=path, replies=messages, last_at=last_at, latest=None))
    return started, continued


def _recent(database: sqlite3.Connection, channel: int) -> list[Entry]:
    if channel == catalogue.ALL_CHANNELS:
        # The channel in which a conversation began has all of its messages.
        tables, wanted = "site_conversations c CROSS JOIN site_memberships b", "c.channel_number"
        order = "c.last_at DESC, c.first_sequence DESC"
    else:
        tables, wanted = "site_memberships b CROSS JOIN site_conversations c", ":channel"
        order = "b.last_at DESC, b.conversation DESC"
    rows = database.execute(
        f"SELECT h.name, {_ENTRY} FROM {tables} CROSS JOIN site_channels h ON h.number = b.channel"
        " CROSS JOIN messages f ON f.sequence = b.first_sequence"
        f" WHERE b.conversation = c.first_sequence AND b.channel = {wanted} ORDER BY {order} LIMIT {RECENT}",
        {"channel": channel},
    )
    return [_entry(_place(name), row) for name, *row in rows]


def _entry(channel: Place, row: list[Any]) -> Entry:
    identifier, title, author, started_at, replies, last_at, joined_page, first_id, latest_page, latest_id = row
    _, name, initials, colour = labels.byline(author)
    # A conversation that came to the channel part-way opens at the message that brought it there.
    path = paths.message(identifier, joined_page, first_id) if joined_page else paths.conversation(identifier)
    latest = paths.message(identifier, latest_page, latest_id) if replies else None
    return Entry(labels.title(title), path, name, initials, colour, channel, started_at, replies, last_at, latest)


def _place(channel: str) -> Place:
    return Place(labels.channel(channel), paths.channel(channel))


def _channel(name: str, conversations: int, messages: int, first_at: str, last_at: str) -> Channel:
    path, feed, search = paths.channel(name), paths.channel_feed(name), paths.channel_search(name)
    return Channel(labels.channel(name), path, feed, search, conversations, messages, first_at, last_at)


def _calendar(channel: str, months: list[tuple[str, int]]) -> dict[str, list[Cell | None]]:
    most = max(count for _, count in months)
    years: dict[str, list[Cell | None]] = {}
    for month, count in reversed(months):
        cell = Cell(month, paths.month(channel, month), count, ceil(4 * sqrt(count / most)))
        years.setdefault(month[:4], [None] * 12)[int(month[5:]) - 1] = cell
    return years


def _pager(page: int, pages: int, path: Callable[[int], str]) -> Pager:
    every = [path(number) for number in range(1, pages + 1)] if page == 1 < pages else []
    return Pager(page, path(1), path(page - 1) if page > 1 else None, path(page + 1) if page < pages else None, every)
