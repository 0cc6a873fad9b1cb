"""Appends events to a corpus: assigns sequences, enforces the rules between events, and recognises retries."""

import sqlite3
from hashlib import sha256
from typing import Any, assert_never, cast

from msgspec import to_builtins

from archiver.corpus.screening.key import stored_key
from archiver.corpus.screening.screen import Screen
from archiver.corpus.view import View
from archiver.errors import IdempotencyConflict, InvalidInput
from archiver.format.canonical import convert, encode, in_words
from archiver.format.documents import ImportProvenance, Removal
from archiver.format.events import (
    Event,
    Message,
    MessageCreated,
    Relationship,
    RelationshipAsserted,
    RelationshipRetracted,
    Retraction,
    encode_event,
)
from archiver.format.fields import Malformed
from archiver.format.rules import violation_in
from archiver.format.segment import Record, encode_frame
from archiver.runtime import clock

_EVENTS: dict[type, Any] = {
    Message: MessageCreated,
    Relationship: RelationshipAsserted,
    Retraction: RelationshipRetracted,
}
_INTRODUCED_AT = {
    "message": "SELECT sequence FROM messages WHERE message_id = ?",
    "relationship": "SELECT sequence FROM relationships WHERE relationship_id = ?",
    "retraction": "SELECT retracted FROM relationships WHERE relationship_id = ?",
}
_ADD_RELATIONSHIP = "INSERT OR IGNORE INTO relationships VALUES (?, ?, ?, ({message}), ({message}), NULL)".format_map(
    _INTRODUCED_AT
)


class Refused(InvalidInput):
    """An event breaks the format or a rule. Nothing of it was written, so the transaction can go on."""


class Write(View):
    """One write transaction. Its reads, `at` and `record_count` include the events that it has added."""

    _STORE = "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)"

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        super().__init__(connection, name)
        self._execute = self.connection.cursor().execute
        self._any_removed = bool(self._value("SELECT 1 FROM removed_messages"))
        key = stored_key(connection)
        self._screen = Screen(self, key) if key else None

    def screened(self, message: Message) -> Message:
        """Return the message with any text blanked that was taken down in this corpus."""
        return self._screen.message(message) if self._screen else message

    def append(
        self,
        data: Message | Relationship | Retraction,
        occurred_at: str | None = None,
        provenance: dict[str, Any] | None = None,
    ) -> Record:
        """Append `data` at the next sequence. `occurred_at` is a canonical time, and defaults to now.

        Text that was taken down is blanked first, so the record may differ from `data`.
        `provenance` has the fields of an `ImportProvenance` that describe the source. The message supplies the rest.
        """
        sequence = max(self.at, self.sequence_floor) + 1
        if isinstance(data, Message):
            data = self.screened(data)
        elif self._screen:
            data = self._screen.link(data)
        try:
            time = occurred_at or clock.now()
            fields = {"data": to_builtins(data), "occurred_at": time, "schema_version": 1, "sequence": sequence}
            event: Event = convert(fields, _EVENTS[type(data)])
            canonical = encode_event(event)
            record = Record(event, encode_frame(event, canonical))
            if provenance is not None:
                message = cast(Message, data)
                ours = {"message_id": message.message_id, "sequence": sequence, "importer": message.author}
                record.provenance = convert({**provenance, **ours, "imported_at": time}, ImportProvenance)
                if self._screen:
                    record.provenance = self._screen.provenance(record.provenance)
        except (Malformed, UnicodeError) as error:
            raise Refused(str(in_words(error) if isinstance(error, UnicodeError) else error)) from None
        if self._any_removed and isinstance(data, Message) and self.was_removed(data.message_id):
            raise Refused(f"message {data.message_id} was taken down, and cannot come back")
        self._insert(record, canonical)
        return record

    def copy(self, record: Record) -> None:
        """Add an event that has its sequence already, byte for byte."""
        if record.event.sequence <= self.at:
            raise Refused(f"sequence {record.event.sequence} is out of order: it must be above {self.at}")
        self._insert(record, record.canonical)

    def _insert(self, record: Record, canonical: bytes) -> None:
        event = record.event
        if not self._add_to_lookups(event):
            violation = violation_in(event, lambda kind, identifier: self._value(_INTRODUCED_AT[kind], identifier))
            raise Refused(str(violation))
        provenance = encode(record.provenance) if record.provenance else None
        # The event and the provenance are both JSON objects, so they need no separator.
        hashed = sha256(b"".join((self._hash, canonical, provenance or b""))).digest()
        row = (event.sequence, self.record_count + 1, hashed, record.frame[-4:], provenance, canonical)
        self._execute(self._STORE, row)
        self.at, self.record_count, self._hash = event.sequence, self.record_count + 1, hashed

    def _add_to_lookups(self, event: Event) -> bool:
        """Return False, and change nothing, if the tables' constraints refuse the event."""
        match event:
            case MessageCreated():
                return self._add_message(event.sequence, event.data)
            case RelationshipAsserted():
                link = event.data
                row = (event.sequence, link.relationship_id, link.kind, link.source_message_id, link.target_message_id)
                return self._execute(_ADD_RELATIONSHIP, row).rowcount == 1
            case RelationshipRetracted():
                update = "UPDATE relationships SET retracted = ? WHERE relationship_id = ? AND retracted IS NULL"
                return self._execute(update, (event.sequence, event.data.relationship_id)).rowcount == 1
            case _:
                assert_never(event)

    def _add_message(self, sequence: int, message: Message) -> bool:
        query = "SELECT sequence FROM conversations WHERE conversation_id = ?"
        begun = self._execute(query, (message.conversation_id,)).fetchone()
        row = (sequence, message.message_id, begun[0] if begun else sequence, message.author)
        added = self._execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", row).rowcount == 1
        if added and not begun:
            conversation = (sequence, message.conversation_id, message.title, message.channel)
            self._execute("INSERT INTO conversations VALUES (?, ?, ?, ?)", conversation)
        return added

    def add_removal(self, removal: Removal, reason: str | None = None) -> None:
        self._execute("INSERT INTO removals VALUES (NULL, ?, ?)", (encode(removal), reason))
        self.connection.executemany("INSERT OR IGNORE INTO removed_messages VALUES (?)", zip(removal.message_ids))

    def replay(self, writer: str, token: str, request: bytes) -> Record | None:
        """Return the earlier result of this operation token, or None if it is new. `request` encodes all its input."""
        row = self._execute(
            "SELECT request_sha256, sequence FROM operations WHERE token_sha256 = ?", (_token_digest(writer, token),)
        ).fetchone()
        if not row:
            return None
        if row[0] is None:
            raise IdempotencyConflict(
                f"This operation token was used for sequence {row[1]}, which a takedown has since removed or blanked. "
                "Use a new token for a new operation."
            )
        if row[0] != sha256(request).digest():
            raise IdempotencyConflict(
                f"This operation token was used for sequence {row[1]}, with other input. Repeat that input exactly, "
                "or use a new token for a new operation."
            )
        return self.record(row[1])

    def remember(self, writer: str, token: str, request: bytes, result: Record) -> None:
        self._execute(
            "INSERT INTO operations VALUES (?, ?, ?)",
            (_token_digest(writer, token), sha256(request).digest(), result.event.sequence),
        )


def _token_digest(writer: str, token: str) -> bytes:
    return sha256(f"{len(writer)}:{writer}{token}".encode(errors="surrogatepass")).digest()
