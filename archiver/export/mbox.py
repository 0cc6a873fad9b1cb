"""Selects messages and writes them as an mboxrd file, in the order of their sequences or of a patch series."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date

from archiver.corpus.database import translated
from archiver.errors import NotFound
from archiver.export.events import ExportRange
from archiver.export.replies import Replies
from archiver.format.events import MISSING_PARENT, Message, MessageCreated, parse_event
from archiver.format.header_ids import header_id, made_up_id, message_id_in
from archiver.format.mbox import encode_mail, series_order
from archiver.importers.drafts import channels_of

_TABLES = """
CREATE TABLE messages (id TEXT PRIMARY KEY, header_id TEXT) WITHOUT ROWID;
CREATE TABLE conversations (id TEXT PRIMARY KEY, first_header_id TEXT) WITHOUT ROWID;
CREATE TABLE selected (conversation TEXT, title TEXT, event BLOB);
"""


@dataclass(frozen=True)
class MailSelection:
    """A message is selected if it meets every condition that is given. The days are those of UTC, and are included."""

    channels: tuple[str, ...] = ()
    conversations: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None


class Mbox:
    """Iterating over it gives the bytes of the file, and sets `message_count`."""

    def __init__(self, events: ExportRange, selection: MailSelection) -> None:
        self.message_count = 0
        self._events = events
        self._selection = selection

    def __iter__(self) -> Iterator[bytes]:
        # A reply is asserted after its message, so the messages wait in a temporary file until all events are read.
        with translated("The export's temporary file (TMPDIR moves it)"), closing(sqlite3.connect("")) as scratch:
            scratch.executescript(_TABLES)
            replies = Replies(scratch)
            self._collect(scratch, replies)
            order = series_order(scratch.execute("SELECT rowid, conversation, title FROM selected ORDER BY rowid"))
            for (row,) in scratch.execute("SELECT rowid FROM selected ORDER BY rowid"):
                [(line,)] = scratch.execute("SELECT event FROM selected WHERE rowid = ?", (order.get(row, row),))
                event = parse_event(line)
                assert isinstance(event, MessageCreated)
                first = _value(scratch, "first_header_id FROM conversations WHERE id = ?", event.data.conversation_id)
                parent = _parent(scratch, replies, event.data)
                yield from encode_mail(event, first or "", parent, self._events.source.attachment)
                self.message_count += 1

    def _collect(self, scratch: sqlite3.Connection, replies: Replies) -> None:
        wanted = self._selection
        channels = {name.removeprefix("#").casefold() for name in wanted.channels}
        since, until = (wanted.since or date.min).isoformat(), (wanted.until or date.max).isoformat()
        met: set[str] = set()
        for record in self._events:
            match event := record.event:
                case MessageCreated(data=message):
                    own = header_id(message)
                    scratch.execute("INSERT OR IGNORE INTO messages VALUES (?, ?)", (message.message_id, own))
                    scratch.execute("INSERT OR IGNORE INTO conversations VALUES (?, ?)", (message.conversation_id, own))
                    named = channels & {name.removeprefix("#").casefold() for name in channels_of(message) if name}
                    met |= named
                    if (
                        (named or not channels)
                        and (message.conversation_id in wanted.conversations or not wanted.conversations)
                        and since <= event.occurred_at[:10] <= until
                    ):
                        selected = message.conversation_id, message.title, record.canonical
                        scratch.execute("INSERT INTO selected VALUES (?, ?, ?)", selected)
                case _:
                    replies.add(event)
        unknown = [f"channel {name}" for name in sorted(channels - met)] + [
            f"conversation {id}"
            for id in wanted.conversations
            if not _value(scratch, "id FROM conversations WHERE id = ?", id)
        ]
        if unknown and not self._events.header.after:
            raise NotFound(f"{self._events.source.name} has no {unknown[0]}. Check its spelling.")


def _parent(scratch: sqlite3.Connection, replies: Replies, message: Message) -> tuple[str, str] | None:
    """Return the message id and the Message-ID of the parent, which may be missing from the corpus."""
    parent = replies.parent_of(message.message_id)
    missing = (message.metadata or {}).get(MISSING_PARENT, "")
    if not (parent := parent or message_id_in(made_up_id(missing))):
        return None
    return parent, _value(scratch, "header_id FROM messages WHERE id = ?", parent) or made_up_id(parent)


def _value(scratch: sqlite3.Connection, query: str, key: str) -> str | None:
    row = scratch.execute(f"SELECT {query}", (key,)).fetchone()
    return row[0] if row else None
