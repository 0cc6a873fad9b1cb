"""The rows and links that the home page and the pages of channels and months share."""

import sqlite3
from collections.abc import Callable
from math import ceil, sqrt
from typing import Any

from archiver.render import labels, paths, tables
from archiver.render.views import CalendarMonth, ChannelSummary, ConversationEntry, PageLink, Pager, Years

RECENT = 20


def page_of(sequence: str) -> str:
    """Return SQL for the page of a message of the conversation `c`. Most have one page, which needs no looking up."""
    return f"CASE c.pages WHEN 1 THEN 1 ELSE (SELECT page FROM site_placement WHERE sequence = {sequence}) END"


def id_of(sequence: str, condition: str) -> str:
    """Return SQL for the id of a message, which is looked up only if the condition holds."""
    return f"CASE WHEN {condition} THEN (SELECT message_id FROM messages WHERE sequence = {sequence}) END"


CHANNELS = "SELECT name, label, conversations, messages, first_at, last_at FROM site_channels"
"""Selects the arguments of `channel_summary`."""
ENTRY_COLUMNS = f"""
    c.conversation_id, {tables.HEADING}, {tables.start_of("f.author")}, b.first_at, b.messages - 1, b.last_at,
    CASE WHEN b.channel != c.channel_number AND b.earliest != b.conversation THEN {page_of("b.earliest")} END,
    f.message_id, {page_of("b.latest")}, {id_of("b.latest", "b.messages > 1")}, b.preview
"""
"""The row for `conversation_entry`, from a conversation `c`, its membership `b` and its earliest message `f` there."""


def recent_conversations(database: sqlite3.Connection, channel: int) -> list[ConversationEntry]:
    if channel == tables.ALL_CHANNELS:
        # The channel in which a conversation began has all of its messages.
        joined, wanted = "site_conversations c CROSS JOIN site_memberships b", "c.channel_number"
        order = "c.last_at DESC, c.first_sequence DESC"
    else:
        joined, wanted = "site_memberships b CROSS JOIN site_conversations c", ":channel"
        order = "b.last_at DESC, b.conversation DESC"
    rows = database.execute(
        f"SELECT h.name, h.label, {ENTRY_COLUMNS} FROM {joined} CROSS JOIN site_channels h ON h.number = b.channel"
        " CROSS JOIN messages f ON f.sequence = b.earliest"
        f" WHERE b.conversation = c.first_sequence AND b.channel = {wanted} ORDER BY {order} LIMIT {RECENT}",
        {"channel": channel},
    )
    return [conversation_entry(channel_link(name, label), row) for name, label, *row in rows]


def conversation_entry(channel: PageLink, row: list[Any]) -> ConversationEntry:
    identifier, title, author, started_at, replies, last_at, joined_page, first_id, latest_page, latest_id, preview = (
        row
    )
    _, name, initials, colour = labels.byline(author)
    # A conversation that came to the channel part-way opens at the message that brought it there.
    path = paths.message(identifier, joined_page, first_id) if joined_page else paths.conversation(identifier)
    latest = paths.message(identifier, latest_page, latest_id) if replies else None
    title = labels.title(title)
    preview = "" if preview == title else preview  # An untitled conversation is named by the same words.
    return ConversationEntry(
        title, path, name, initials, colour, channel, started_at, replies, last_at, latest, preview
    )


def channel_link(name: str, label: str) -> PageLink:
    return PageLink(labels.channel(label), paths.channel(name))


def channel_summary(name: str, label: str, *totals: Any) -> ChannelSummary:
    links = paths.channel(name), paths.channel_feed(name), paths.channel_search(name)
    return ChannelSummary(labels.channel(label), *links, *totals)


def calendar(months: list[tuple[str, int]], path_of: Callable[[str], str]) -> Years:
    most = max(count for _, count in months)
    years: Years = {}
    for month, count in reversed(months):
        cell = CalendarMonth(month, path_of(month), count, ceil(4 * sqrt(count / most)))
        years.setdefault(month[:4], [None] * 12)[int(month[5:]) - 1] = cell
    return years


def pager(page: int, pages: int, path: Callable[[int], str]) -> Pager:
    every = [path(number) for number in range(1, pages + 1)] if page == 1 < pages else []
    return Pager(page, path(1), path(page - 1) if page > 1 else None, path(page + 1) if page < pages else None, every)
