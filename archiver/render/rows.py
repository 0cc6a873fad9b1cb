"""The rows of the site's tables that placing a message changes, and a cache of them. tables.py has their schema."""

import sqlite3
from itertools import filterfalse
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from archiver.reader.index.bulk import write_rows
from archiver.render.labels import is_undated

OPEN_ENDED = "~"
"""This sorts after every time. It is the `preview_until` of a preview that has room for further messages."""


class _Totals(Struct, gc=False, kw_only=True):
    """What a channel or an author has in all. An undated message is counted, but is not the first in time."""

    conversations: int = 0
    messages: int = 0
    first_at: str = ""
    last_at: str = ""

    def add(self, times: list[str]) -> None:
        every = [*times, self.first_at, self.last_at] if self.messages else times
        first = min(every)
        if is_undated(first):
            first = min(filterfalse(is_undated, every), default=self.first_at or times[0])
        self.first_at, self.last_at = first, max(every)
        self.messages += len(times)


class Channel(_Totals):
    number: int
    name: str
    label: str
    label_at: str = ""
    renamed: int = 0
    description: str = ""


class Author(_Totals):
    number: int
    identity: str
    name: str
    name_at: str
    first_sequence: int
    second_sequence: int = 0
    renamed: int = 0


class Conversation(Struct, gc=False):
    first_sequence: int
    conversation_id: str
    title: str | None
    channel: str
    channel_number: int
    source: str | None
    last_at: str
    messages: int = 0
    bytes: int = 0
    pages: int = 0
    page_messages: int = 0
    page_bytes: int = 0
    opening: str = ""


class Part(Struct, gc=False, kw_only=True):
    """Some messages of one conversation. Of those with the same time, the one that arrived first is the earlier."""

    first_sequence: int = 0
    messages: int = 0
    first_at: str = ""
    earliest: int = 0
    last_at: str = ""
    latest: int = 0

    def add(self, sequence: int, time: str) -> None:
        if not self.messages or time < self.first_at:
            self.first_at, self.earliest = time, sequence
            self.first_sequence = self.first_sequence or sequence
        if time >= self.last_at:
            self.last_at, self.latest = time, sequence
        self.messages += 1


class Membership(Part):
    conversation: int
    channel: int
    restarted: int = 0
    preview: str | None = None
    preview_until: str = OPEN_ENDED
    previewed: int = 0


class Listing(Part):
    conversation: int
    channel: int
    month: str
    list: int


class Contribution(Part):
    author: int
    conversation: int
    position: int


class MonthList(Struct, gc=False):
    number: int
    channel: int
    month: str
    page: int
    first_sequence: int
    entries: int = 0


class RowCache(dict[Any, Any]):
    """Caches rows of one table by key. A row is read on first use, and is None if the table lacks it."""

    def __init__(self, database: sqlite3.Connection, table: str, row_type: type[Struct], key: str) -> None:
        self._database, self._table, self._row_type = database, table, row_type
        self._columns = row_type.__struct_fields__
        conditions = " AND ".join(f"{column} = ?" for column in key.split())
        self._query = f"SELECT {', '.join(self._columns)} FROM {table} WHERE {conditions}"
        self._last_number = 0
        (self._newest,) = database.execute("SELECT coalesce(max(first_sequence), 0) FROM site_conversations").fetchone()

    def find(self, key: Any, conversation: int) -> Any:
        """Return a row about a conversation. The table has none about one that began after the last save."""
        return self.get(key) if conversation > self._newest else self[key]

    def __missing__(self, key: Any) -> Any:
        if not self._newest:  # Nothing has been saved yet.
            return None
        row = self._database.execute(self._query, key if isinstance(key, tuple) else (key,)).fetchone()
        return row and self.setdefault(key, self._row_type(**dict(zip(self._columns, row, strict=True))))

    def next_number(self) -> int:
        query = f"SELECT coalesce(max(number), 0) FROM {self._table}"
        self._last_number = (self._last_number or self._database.execute(query).fetchone()[0]) + 1
        return self._last_number

    def save(self) -> None:
        statement = f"REPLACE INTO {self._table} ({', '.join(self._columns)}) {{}}"
        write_rows(self._database, statement, list(map(astuple, self.values())))
