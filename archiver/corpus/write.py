"""Appends events to a corpus: assigns sequences, enforces the rules between events, and recognises retries."""

import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from typing import Any, assert_never, cast

from msgspec import to_builtins

from archiver.corpus import schema
from archiver.corpus.screening.key import stored_key
from archiver.corpus.view import View
from archiver.errors import IdempotencyConflict, InvalidInput
from archiver.format.attachments import Attachment, Files, attachments_of
from archiver.format.canonical import convert, digest, encode, in_words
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
from archiver.format.rules import IdKind, violation_in
from archiver.format.segment import Record, encode_frame, event_of
from archiver.runtime import clock

_Data = Message | Relationship | Retraction

_RECENT_CONVERSATIONS = 4096
_BATCH_EVENTS = 1024
_BATCH_CHARACTERS = 2**21
_CHECKED_AT_ONCE = 64
"""A call of `convert` keeps the GIL to its end, and SQLite needs the GIL to begin its next statement."""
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
_ADD_RELATIONSHIPS = """INSERT OR IGNORE INTO relationships SELECT column1, column2, column3,
    (SELECT sequence FROM messages WHERE message_id = column4 AND sequence < column1),
    (SELECT sequence FROM messages WHERE message_id = column5 AND sequence < column1), NULL FROM (VALUES {})"""
"""This takes many results of `_row_of_link`, at a time when `messages` may have later messages too."""
_ATTACHMENT_SIZE = "SELECT iif(typeof(data) = 'integer', data, length(data)) FROM attachments WHERE sha256 = ?"
_HAS_DIGESTS = (
    "SELECT 1 FROM blanked_texts UNION ALL SELECT 1 FROM removed_passages UNION ALL SELECT 1 FROM removed_files LIMIT 1"
)


class Refused(InvalidInput):
    """An event breaks the format or a rule. Nothing of it was written, so the transaction can go on."""


class _FilesOrStored:
    """Reads an attachment from `files`, or else from the corpus. What is put into it goes to `files` only."""

    def __init__(self, files: Files, view: View) -> None:
        self._files = files
        self._view = view

    def __getitem__(self, sha256: str) -> bytes:
        with suppress(KeyError):
            return self._files[sha256]
        if (data := self._view.attachment(sha256)) is None:
            raise Refused(f"the bytes of the attachment {sha256} are missing")
        return data

    def __setitem__(self, sha256: str, data: bytes) -> None:
        self._files[sha256] = data


class Write(View):
    """One write transaction. Its reads, `at` and `record_count` include the events that it has added."""

    _STORE = "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)"

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        super().__init__(connection, name)
        self._execute = self.connection.cursor().execute
        self._any_removed = bool(self._value("SELECT 1 FROM removed_messages"))
        self._recent_starts: dict[str, int] = {}
        """Holds `start_of` for the conversations that have just gained a message."""
        self._screen = None
        if (key := stored_key(connection)) and self._value(_HAS_DIGESTS):
            from archiver.corpus.screening.screen import Screen  # Only a corpus with takedowns loads this.

            self._screen = Screen(self, key)

    def screened(self, message: Message, files: Files | None = None) -> Message:
        """Return the message with any text blanked that was taken down in this corpus. This stores nothing."""
        if not self._screen:
            return message
        return self._screen.message(message, _FilesOrStored({} if files is None else files, self))

    def append(
        self,
        data: _Data,
        occurred_at: str | None = None,
        provenance: dict[str, Any] | None = None,
        files: Files | None = None,
    ) -> Record:
        """Append `data` at the next sequence. `occurred_at` is a canonical time, and defaults to now.

        Text that was taken down is blanked first, so the record may differ from `data`.
        `provenance` has the fields of an `ImportProvenance` that describe the source. The message supplies the rest.
        `files` has the bytes of the message's attachments, unless the corpus has them already.
        """
        sequence = max(self.at, self.sequence_floor) + 1
        files = {} if files is None else files
        data = self._admitted(data, files)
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
            raise _refusal(error) from None
        self._insert(record, canonical, files)
        return record

    def _admitted(self, data: _Data, files: Files) -> _Data:
        if not isinstance(data, Message):
            return self._screen.link(data) if self._screen else data
        if self._any_removed and self.was_removed(data.message_id):
            raise Refused(f"message {data.message_id} was taken down, and cannot come back")
        return self._screen.message(data, _FilesOrStored(files, self)) if self._screen else data

    def copy(self, record: Record, files: Files | None = None) -> None:
        """Add an event that has its sequence already, byte for byte."""
        if record.event.sequence <= self.at:
            raise Refused(f"sequence {record.event.sequence} is out of order: it must be above {self.at}")
        self._insert(record, record.canonical, {} if files is None else files)

    def _insert(self, record: Record, canonical: bytes, files: Files) -> None:
        self._register(record.event, files)
        provenance = encode(record.provenance) if record.provenance else None
        self._execute(self._STORE, self._next_row(record.event.sequence, canonical, record.frame[-4:], provenance))

    def _register(self, event: Event, files: Files) -> None:
        """Enforce the rules between events, and store the event's lookups and attachments."""
        attachments = attachments_of(event.data) if isinstance(event, MessageCreated) else ()
        absent = [one.sha256 for one in attachments if self._lacks(one, files)] if attachments else ()
        if not self._add_to_lookups(event):
            raise self._violation(event)
        for sha256_hex in absent:
            self.add_attachment(files[sha256_hex])

    def _violation(self, event: Event) -> Refused:
        return Refused(str(violation_in(event, self._introduced_at)))

    def _introduced_at(self, kind: IdKind, identifier: str) -> int | None:
        sequence: int | None = self._value(_INTRODUCED_AT[kind], identifier)
        return sequence

    def _next_row(self, sequence: int, canonical: bytes, crc: bytes, provenance: bytes | None) -> tuple[Any, ...]:
        """Move the corpus's end past an event, and return that event's row for `changes`."""
        # The event and the provenance are both JSON objects, so they need no separator.
        self._hash = sha256(b"".join((self._hash, canonical, provenance or b""))).digest()
        self.at, self.record_count = sequence, self.record_count + 1
        return sequence, self.record_count, self._hash, crc, provenance, canonical

    def _lacks(self, attachment: Attachment, files: Files) -> bool:
        """Whether the attachment has yet to be stored. It is refused if neither the corpus nor `files` has it."""
        stored = self.rows_of_version_2(_ATTACHMENT_SIZE, attachment.sha256)
        if stored == [(attachment.byte_count,)]:
            return False
        with suppress(KeyError):
            if len(data := files[attachment.sha256]) == attachment.byte_count and digest(data) == attachment.sha256:
                return True
        raise Refused(f"the {attachment.byte_count:,} bytes of the attachment {attachment.sha256} are missing")

    def add_attachment(self, data: bytes) -> str:
        """Store the bytes unless the corpus has them, and return their SHA-256. A message must go on to name them."""
        schema.upgrade(self.connection)
        self._execute("INSERT OR IGNORE INTO attachments VALUES (?, ?)", (name := digest(data), data))
        return name

    def borrow_attachment(self, attachment: Attachment) -> None:
        """Count a file as stored although its bytes stay in the archive. See borrowed_files.py."""
        self._execute("INSERT OR IGNORE INTO attachments VALUES (?, ?)", (attachment.sha256, attachment.byte_count))

    def bar_sender(self, author_key: str) -> None:
        """Keep this person's messages out of later imports."""
        schema.upgrade(self.connection)
        self._execute("INSERT OR IGNORE INTO barred_senders VALUES (?)", (author_key,))

    def lift_sender(self, author_key: str) -> bool:
        """Let this person's new messages in again, and stop blanking their name. Return whether they were barred."""
        was_barred = self.person_of(author_key) in self.barred_people()
        for key in self.keys_of_person(author_key) if was_barred else ():
            self._execute("DELETE FROM barred_senders WHERE author_key = ?", (key,))
            self._execute("DELETE FROM blanked_texts WHERE sender = ?", (key,))
            self._execute("INSERT INTO lifted_bars VALUES (?, randomblob(16))", (key,))
        if was_barred:  # The cursors have passed the messages that were left out.
            self._execute("DELETE FROM source_cursors")
        return was_barred

    def _add_to_lookups(self, event: Event) -> bool:
        """Return False, and change nothing, if the tables' constraints refuse the event."""
        match event:
            case MessageCreated():
                return self._add_message(event.sequence, event.data)
            case RelationshipAsserted():
                return self._execute(_ADD_RELATIONSHIP, _row_of_link(event)).rowcount == 1
            case RelationshipRetracted():
                update = "UPDATE relationships SET retracted = ? WHERE relationship_id = ? AND retracted IS NULL"
                return self._execute(update, (event.sequence, event.data.relationship_id)).rowcount == 1
            case _:
                assert_never(event)

    def _add_message(self, sequence: int, message: Message) -> bool:
        begun = self.start_of(message.conversation_id)
        row = (sequence, message.message_id, begun or sequence, message.author)
        if self._execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", row).rowcount != 1:
            return False
        if not begun:
            conversation = (sequence, message.conversation_id, message.title, message.channel)
            self._execute("INSERT INTO conversations VALUES (?, ?, ?, ?)", conversation)
        if len(self._recent_starts) >= _RECENT_CONVERSATIONS:
            self._recent_starts.clear()
        self._recent_starts[message.conversation_id] = begun or sequence
        return True

    def start_of(self, conversation_id: str) -> int | None:
        """Return the sequence of a conversation's first message, or None if there is no such conversation."""
        query = "SELECT sequence FROM conversations WHERE conversation_id = ?"
        sequence: int | None = self._recent_starts.get(conversation_id) or self._value(query, conversation_id)
        return sequence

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


@dataclass
class _Batch:
    events: dict[int, Event] = field(default_factory=dict)
    links: list[RelationshipAsserted] = field(default_factory=list)
    characters: int = 0
    """The total length of the bodies."""
    rows: list[tuple[object, ...]] = field(default_factory=list)
    """The events as rows for `changes`."""


class Appender:
    """Appends many events to a `Write`, and stores them in batches. After a refusal, the transaction must end.

    The tables of messages and conversations have each message at once. The other tables and `Write.at` are up to date
    only after `flush`, so read a message with `event`.
    """

    def __init__(self, write: Write, files: Files) -> None:
        self._write = write
        self._files = files
        self._last = max(write.at, write.sequence_floor)
        self._filling = _Batch()
        self._encoded = _Batch()
        """The batch before `_filling`. It has its rows, but is not stored yet."""

    def append(self, data: Message | Relationship, occurred_at: str) -> Any:
        """Return the event. As with `Write.append`, its data may differ from `data`."""
        if self._write._screen:  # Screening reads earlier messages from the corpus.
            self.flush()
        elif len(self._filling.events) >= _BATCH_EVENTS or self._filling.characters >= _BATCH_CHARACTERS:
            self._advance()
        admitted, batch = self._write._admitted(data, self._files), self._filling
        self._last += 1
        try:
            event = _EVENTS[type(data)](data=admitted, occurred_at=occurred_at, schema_version=1, sequence=self._last)
            if isinstance(admitted, Message):
                self._write._register(event, self._files)
                batch.characters += len(admitted.body)
            else:
                batch.links.append(event)
        except (Malformed, UnicodeError) as error:
            raise _refusal(error) from None
        batch.events[self._last] = event
        return event

    def event(self, sequence: int) -> MessageCreated:
        """Return the event of a sequence that the caller knows to be a message."""
        waiting = self._filling.events.get(sequence) or self._encoded.events.get(sequence)
        return cast(MessageCreated, waiting) or event_of(self._write.record(sequence))

    def flush(self) -> None:
        self._store(self._encoded)
        self._encode(self._filling)
        self._store(self._filling)
        self._encoded, self._filling = _Batch(), _Batch()

    def _advance(self) -> None:
        """Encode one batch while SQLite, which releases the GIL, stores the one before. The thread uses no SQL."""
        with ThreadPoolExecutor(1) as thread:
            encoding = thread.submit(self._encode, self._filling)
            self._store(self._encoded)
            encoding.result()
        self._encoded, self._filling = self._filling, _Batch()

    def _encode(self, batch: _Batch) -> None:
        """Check the form of the events, and make their rows. Each step runs over all of them before the next."""
        unchecked, events = list(batch.events.values()), list[Event]()
        try:
            for start in range(0, len(unchecked), _CHECKED_AT_ONCE):
                events += convert(to_builtins(unchecked[start : start + _CHECKED_AT_ONCE]), list[Event])
            encodings = list(map(encode_event, events))
        except (Malformed, UnicodeError) as error:
            raise _refusal(error) from None
        for event, canonical in zip(events, encodings, strict=True):
            crc = encode_frame(event, canonical)[-4:]
            sequence, count, running_hash, *_ = self._write._next_row(event.sequence, canonical, crc, None)
            # sqlite3 binds a bytearray at once, but first searches for an adapter for bytes or None.
            batch.rows.append((sequence, count, bytearray(running_hash), bytearray(crc), bytearray(canonical)))

    def _store(self, batch: _Batch) -> None:
        links = [_row_of_link(event) for event in batch.links]
        if self._insert(_ADD_RELATIONSHIPS, links) != len(links):
            query = "SELECT 1 FROM relationships WHERE sequence = ?"
            raise self._write._violation(next(e for e in batch.links if not self._write._value(query, e.sequence)))
        self._insert("INSERT INTO changes (sequence, record_count, running_hash, crc, event) VALUES {}", batch.rows)

    def _insert(self, statement: str, rows: Sequence[tuple[object, ...]]) -> int:
        """Return the number of rows added. `executemany` would have to win back the GIL after each of them."""
        added = 0
        while rows:
            # The connection caches each statement with its last values. Powers of two keep those statements few.
            count = 2 ** (len(rows).bit_length() - 1)
            places = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * count)
            added += self._write._execute(statement.format(places), list(chain.from_iterable(rows[:count]))).rowcount
            rows = rows[count:]
        return added


def _row_of_link(event: RelationshipAsserted) -> tuple[object, ...]:
    link = event.data
    return event.sequence, link.relationship_id, link.kind, link.source_message_id, link.target_message_id


def _refusal(error: Malformed | UnicodeError) -> Refused:
    return Refused(str(in_words(error) if isinstance(error, UnicodeError) else error))


def _token_digest(writer: str, token: str) -> bytes:
    return sha256(f"{len(writer)}:{writer}{token}".encode(errors="surrogatepass")).digest()
