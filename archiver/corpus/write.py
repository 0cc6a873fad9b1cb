"""Writing to a corpus: sequences, the rules that events keep among themselves, and idempotency."""

import sqlite3
from hashlib import sha256
from typing import Any, cast

from msgspec import to_builtins

from archiver.corpus import log
from archiver.corpus.screening.key import stored_key
from archiver.corpus.screening.screen import Screen
from archiver.corpus.view import View
from archiver.errors import IdempotencyConflict, InvalidInput
from archiver.format.canonical import convert, encode, in_words
from archiver.format.documents import ImportProvenance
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
from archiver.format.segment import Record, encode_frame
from archiver.runtime import clock

_EVENTS: dict[type, Any] = {
    Message: MessageCreated,
    Relationship: RelationshipAsserted,
    Retraction: RelationshipRetracted,
}


class Refused(InvalidInput):
    """An event breaks the format or a rule. Nothing of it was written, so the transaction can go on."""


class Unknown(Refused):
    """An event names a message or a relationship that is not in this corpus."""


class Write(View):
    """One transaction. It sees its own events, and `at` and `record_count` follow them."""

    _STORE = "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)"

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        super().__init__(connection, name)
        self._execute = self.connection.cursor().execute
        self._any_removed = bool(self._value("SELECT 1 FROM removed_messages"))
        key = stored_key(connection)
        self._screen = Screen(self, key) if key else None

    def screened(self, message: Message) -> Message:
        """The message with any text blanked that was taken down in this corpus."""
        return self._screen.message(message) if self._screen else message

    def append(
        self,
        data: Message | Relationship | Retraction,
        occurred_at: str | None = None,
        provenance: dict[str, Any] | None = None,
    ) -> Record:
        """Give `data` the next sequence. It occurs now, unless it has a canonical time of its own.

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
            event: Event = _EVENTS[type(data)](data=data, occurred_at=time, schema_version=1, sequence=sequence)
            canonical = encode_event(event)
            record = Record(convert(to_builtins(event), type(event)), encode_frame(event, canonical))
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
        if isinstance(event, MessageCreated):
            self._note_message(event.sequence, event.data)
        elif isinstance(event, RelationshipAsserted):
            self._note_relationship(event.sequence, event.data)
        else:
            self._note_retraction(event.sequence, event.data.relationship_id)
        provenance = encode(record.provenance) if record.provenance else None
        hashed = log.running_hash(self._hash, canonical, provenance)
        self._execute(
            self._STORE,
            (event.sequence, self.record_count + 1, hashed, record.frame[-4:], provenance, canonical),
        )
        self.at, self.record_count, self._hash = event.sequence, self.record_count + 1, hashed

    def _note_message(self, sequence: int, message: Message) -> None:
        begun = self._execute(
            "SELECT sequence FROM conversations WHERE conversation_id = ?", (message.conversation_id,)
        ).fetchone()
        try:
            self._execute(
                "INSERT INTO messages VALUES (?, ?, ?, ?)",
                (sequence, message.message_id, begun[0] if begun else sequence, message.author),
            )
        except sqlite3.IntegrityError:
            first = self.sequence_of(message.message_id)
            raise Refused(f"duplicate message_id {message.message_id}, first used at sequence {first}") from None
        if not begun:
            self._execute(
                "INSERT INTO conversations VALUES (?, ?, ?, ?)",
                (sequence, message.conversation_id, message.title, message.channel),
            )

    def _note_relationship(self, sequence: int, link: Relationship) -> None:
        try:
            self._execute(
                "INSERT INTO relationships VALUES (?, ?, ?, (SELECT sequence FROM messages WHERE message_id = ?),"
                " (SELECT sequence FROM messages WHERE message_id = ?), NULL)",
                (sequence, link.relationship_id, link.kind, link.source_message_id, link.target_message_id),
            )
        except sqlite3.IntegrityError:
            for message_id in (link.source_message_id, link.target_message_id):
                if not self.sequence_of(message_id):
                    raise Unknown(f"the relationship names message {message_id}, which is not in this corpus") from None
            raise Refused(f"duplicate relationship_id {link.relationship_id}") from None

    def _note_retraction(self, sequence: int, relationship_id: str) -> None:
        query = "UPDATE relationships SET retracted = ? WHERE relationship_id = ? AND retracted IS NULL"
        if not self._execute(query, (sequence, relationship_id)).rowcount:
            if self.relationship(relationship_id):
                raise Refused(f"relationship {relationship_id} is already retracted")
            raise Unknown(f"relationship {relationship_id} is not in this corpus")

    def replay(self, writer: str, token: str, request: bytes) -> Record | None:
        """What the writer's operation token gave before, or None if it is new. `request` spells all of its input."""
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
