"""Reads a corpus. A view sees the corpus as it was at one moment, whoever writes meanwhile."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, ClassVar, NamedTuple, cast
from weakref import WeakSet

import msgspec

from archiver.corpus import schema
from archiver.corpus.borrowed_files import fetch_borrowed
from archiver.corpus.screening.key import Key, stored_key
from archiver.errors import ForkPreparationIncomplete, IntegrityFailure, LineageUnavailable
from archiver.format.attachments import ATTACHMENTS, attachments_of
from archiver.format.canonical import DECODING_ERRORS, convert, decode, digest, encode
from archiver.format.documents import ForkAncestry, Identity, ImportProvenance, Removal, check_ancestry
from archiver.format.events import Event, Message, MessageCreated, parse_event
from archiver.format.fields import MAX_SEQUENCE, Malformed
from archiver.format.marks import is_amended
from archiver.format.segment import Record, encode_frame, event_of

PREFIX_LENGTH = 18
"""All mails with one Message-ID, and all imports of one message, share this many leading characters of their ids."""
COLUMNS = "changes.sequence, crc, provenance, event"
"""`View.decode` takes a row with these columns."""

_RANGE = "sequence > :after AND sequence <= :at"
_PREFIXED = "message_id >= :prefix AND message_id < :prefix || '~'"


class StoredConversation(NamedTuple):
    sequence: int
    """This is the sequence of the conversation's first message."""
    conversation_id: str
    title: str | None
    channel: str | None


class StoredRelationship(NamedTuple):
    """A relationship's assertion, and the sequence of its retraction, if there is one."""

    record: Record
    retracted: int | None


class CorpusPosition(NamedTuple):
    corpus_id: str
    history_lineage: str
    at: int
    record_count: int


class _Body(msgspec.Struct, gc=False):
    body: str


class _BodyEvent(msgspec.Struct, gc=False):
    """A message's event, with only its body and what its frame needs."""

    code: ClassVar[int] = MessageCreated.code
    sequence: int
    data: _Body


_decode_body = msgspec.json.Decoder(_BodyEvent).decode


class AncestryInconsistent(IntegrityFailure):
    """The fork ancestry contradicts the corpus's identity, or a fork was never completed."""


class View:
    """In all methods `after` is exclusive, `at` is inclusive, -1 means no `limit`, and lists are in sequence order."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self.connection = connection
        self.name = name
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._read_witness()
        self.at, self.record_count, self._hash = self._end(MAX_SEQUENCE)

    def _read_witness(self) -> None:
        try:
            [(corpus_id, lineage, floor, backed_up_at)] = self.connection.execute(
                "SELECT corpus_id, history_lineage, sequence_floor, backed_up_at FROM corpus_identity"
            )
            self.identity = convert({"corpus_id": corpus_id, "history_lineage": lineage}, Identity)
        except (ValueError, sqlite3.OperationalError) as error:
            if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            raise LineageUnavailable(
                f"{self.name} has no sound identity witness, so nobody can tell whose history it holds. "
                "Restore the corpus from a backup or from its archive with `archiver restore`."
            ) from None
        self.sequence_floor: int = floor
        self.backed_up_at: str | None = backed_up_at
        """This is None unless the file is a backup."""

    def _end(self, at: int) -> tuple[int, int, bytes]:
        row: tuple[int, int, bytes] | None = self.connection.execute(
            "SELECT sequence, record_count, running_hash FROM changes WHERE sequence <= ?"
            " ORDER BY sequence DESC LIMIT 1",
            (at,),
        ).fetchone()
        return row or (0, 0, bytes(32))

    def _value(self, query: str, *values: object) -> Any:
        row = self.connection.execute(query, values).fetchone()
        return row[0] if row else None

    def _rows(self, query: str, values: dict[str, object]) -> sqlite3.Cursor:
        cursor = self.connection.execute(query, values)
        self._cursors.add(cursor)
        return cursor

    def close(self) -> None:
        """Close all cursors. One that was only partly read would keep the connection at this view's snapshot."""
        for cursor in list(self._cursors):
            cursor.close()

    def file_revision(self) -> int:
        """Return a number that changes with the schema. Nobody can edit past events without dropping a trigger."""
        return int(self._value("PRAGMA schema_version"))

    def last_sequence(self, at: int) -> int:
        """Return the sequence of the last event up to `at`, or 0."""
        return self._end(at)[0]

    def count_at(self, at: int) -> int:
        """Return the number of events up to `at`."""
        return self._end(at)[1]

    def running_hash(self, at: int) -> str:
        """Return a digest of all events and provenance up to `at`."""
        return self._end(at)[2].hex()

    def records(self, after: int = 0, at: int = MAX_SEQUENCE, limit: int = -1) -> Iterator[Record]:
        query = f"SELECT {COLUMNS} FROM changes WHERE {_RANGE} ORDER BY sequence LIMIT :limit"
        return self._records(query, after=after, at=at, limit=limit)

    def lengths(self) -> Iterator[tuple[int, int]]:
        """List the sequence and the length in bytes of every event."""
        return self._rows("SELECT sequence, coalesce(length(event), 0) FROM changes ORDER BY sequence", {})

    def record(self, sequence: int) -> Record | None:
        row = self.connection.execute(f"SELECT {COLUMNS} FROM changes WHERE sequence = ?", (sequence,)).fetchone()
        return self.decode(row) if row else None

    def _records(self, query: str, **values: object) -> Iterator[Record]:
        for row in self._rows(query, values):
            yield self.decode(row)

    def decode(self, row: tuple[Any, ...]) -> Record:
        """Decode a row that has `COLUMNS`. Its bytes were canonical when written, and the CRC shows they are intact."""
        sequence, crc, provenance, canonical = row
        try:
            if not isinstance(canonical, bytes):
                raise Malformed("the event is not stored as bytes")
            event = parse_event(canonical)
            frame = encode_frame(event, canonical)
            if event.sequence != sequence or frame[-4:] != crc:
                raise Malformed("its CRC does not match")
            return Record(event, frame, decode(provenance, ImportProvenance) if provenance else None)
        except Malformed as error:
            raise self.damaged(f"sequence {sequence}: {error}") from None

    def damaged(self, problem: str) -> IntegrityFailure:
        return damaged(self.name, problem)

    def sequence_of(self, message_id: str) -> int | None:
        sequence: int | None = self._value("SELECT sequence FROM messages WHERE message_id = ?", message_id)
        return sequence

    def message(self, message_id: str) -> Record | None:
        sequence = self.sequence_of(message_id)
        return self.record(sequence) if sequence else None

    def was_removed(self, prefix: str) -> bool:
        """Whether a takedown ever removed or blanked a message with this id, or with an id that starts so.

        `removals` also lists messages that `amend` only corrected. Those do not count.
        """
        query = f"SELECT message_id FROM removed_messages WHERE {_PREFIXED}"
        with closing(self.connection.execute(query, {"prefix": prefix})) as listed:
            return any(not is_amended(self.message(message_id)) for (message_id,) in listed)

    def messages_with_prefix(self, prefix: str) -> Iterator[Record]:
        found = self.connection.execute(f"SELECT sequence FROM messages WHERE {_PREFIXED}", {"prefix": prefix})
        return filter(None, (self.record(sequence) for (sequence,) in sorted(found)))

    def messages(self, after: int = 0, at: int = MAX_SEQUENCE, conversation_id: str | None = None) -> Iterator[Record]:
        where = _RANGE
        if conversation_id is not None:
            where += " AND conversation = (SELECT sequence FROM conversations WHERE conversation_id = :id)"
        query = f"SELECT {COLUMNS} FROM messages CROSS JOIN changes USING (sequence) WHERE {where}"
        return self._records(f"{query} ORDER BY messages.sequence", after=after, at=at, id=conversation_id)

    def bodies(self) -> Iterator[tuple[int, str]]:
        """Yield the sequence and body of each message. This takes half the time of `messages`."""
        query = "SELECT messages.sequence, crc, event FROM messages CROSS JOIN changes USING (sequence) ORDER BY 1"
        for sequence, crc, canonical in self._rows(query, {}):
            try:
                event = _decode_body(canonical)
                is_intact = encode_frame(cast(Event, event), canonical)[-4:] == crc and event.sequence == sequence
            except (*DECODING_ERRORS, TypeError):
                is_intact = False
            # Decoding the whole record names the damage.
            yield sequence, event.data.body if is_intact else message_of(self.record(sequence)).body

    def messages_with_attachments(self) -> Iterator[Record]:
        query = f"SELECT {COLUMNS} FROM messages CROSS JOIN changes USING (sequence) WHERE instr(event, :key)"
        records = self._records(f"{query} ORDER BY messages.sequence", key=encode(ATTACHMENTS))
        return (record for record in records if attachments_of(message_of(record)))

    def attachment(self, sha256: str) -> bytes | None:
        """Return the bytes of an attachment, which are checked against their hash, or None if there are none."""
        rows = self.rows_of_version_2("SELECT data FROM attachments WHERE sha256 = ?", sha256)
        if not rows:
            return None
        data = fetch_borrowed(self.name, sha256) if isinstance(rows[0][0], int) else rows[0][0]
        if not (isinstance(data, bytes) and digest(data) == sha256):
            raise self.damaged(f"the attachment {sha256} does not match its hash")
        return data

    def rows_of_version_2(self, query: str, *values: object) -> list[Any]:
        """Query the tables that schema version 2 adds. In a file of version 1 they count as empty."""
        return self.connection.execute(query, values).fetchall() if schema.version(self.connection) > 1 else []

    def author_key(self, sender: str) -> str | None:
        """Return the key that new messages from this address or chat user id get, or None if no message has a key."""
        key = stored_key(self.connection)
        return self.person_of(own_author_key(key, sender)) if key else None

    def person_of(self, author_key: str) -> str:
        """Return the key that stands for this one, which differs if the operator has merged it with others."""
        rows = self.rows_of_version_2("SELECT person FROM same_authors WHERE author_key = ?", author_key)
        return rows[0][0] if rows else author_key

    def keys_of_person(self, author_key: str) -> list[str]:
        """Return all keys that were merged with this one. Messages from before the merge may have any of them."""
        person = self.person_of(author_key)
        merged = self.rows_of_version_2("SELECT author_key FROM same_authors WHERE person = ?", person)
        return [person, *(key for (key,) in merged)]

    def barred_people(self) -> set[str]:
        """Return the keys, as `author_key` gives them, of the people whose messages stay out of imports."""
        return {self.person_of(key) for (key,) in self.rows_of_version_2("SELECT author_key FROM barred_senders")}

    def conversation(self, conversation_id: str) -> StoredConversation | None:
        query = "SELECT * FROM conversations WHERE conversation_id = ?"
        row = self.connection.execute(query, (conversation_id,)).fetchone()
        return StoredConversation(*row) if row else None

    def conversation_of(self, message_id: str) -> str | None:
        """Return the id of the conversation that a message is in."""
        conversation_id: str | None = self._value(
            "SELECT conversation_id FROM messages JOIN conversations ON conversations.sequence = conversation"
            " WHERE message_id = ?",
            message_id,
        )
        return conversation_id

    def relationship(self, relationship_id: str) -> StoredRelationship | None:
        return next(self._relationships("relationship_id = :id", id=relationship_id), None)

    def relationships(self, message_id: str) -> Iterator[StoredRelationship]:
        """List the relationships from or to a message, including retracted ones."""
        touching = "sequence IN (SELECT sequence FROM relationships WHERE source = :message OR target = :message)"
        return self._relationships(touching, message=self.sequence_of(message_id))

    def _relationships(self, where: str, **values: object) -> Iterator[StoredRelationship]:
        query = (
            f"SELECT {COLUMNS}, retracted FROM relationships CROSS JOIN changes USING (sequence)"
            f" WHERE {where} ORDER BY relationships.sequence"
        )
        for row in self._rows(query, values):
            yield StoredRelationship(self.decode(row[:-1]), row[-1])

    def check_not_preparing(self) -> None:
        if self._value("SELECT 1 FROM fork_preparation"):
            raise ForkPreparationIncomplete(
                f"{self.name} is a fork whose identity and ancestry do not agree yet. Delete it, and run "
                "`archiver fork` again."
            )

    def ancestry(self) -> ForkAncestry | None:
        row = self.connection.execute("SELECT corpus_id, ancestry FROM fork_ancestry").fetchone()
        try:
            if self._value("SELECT 1 FROM fork_preparation"):
                raise Malformed("the fork was never completed")
            if not row:
                return None
            if row[0] != self.identity.corpus_id:
                raise Malformed(f"it is that of corpus {row[0]}")
            ancestry = decode(row[1].encode(), ForkAncestry)
            check_ancestry(ancestry, self.identity.corpus_id)
        except Malformed as error:
            raise AncestryInconsistent(self.damaged(f"its fork ancestry is inconsistent: {error}").message) from None
        return ancestry

    def removals(self) -> list[Removal]:
        lines = self.connection.execute("SELECT line FROM removals ORDER BY number").fetchall()
        try:
            return [decode(line, Removal) for (line,) in lines]
        except Malformed as error:
            raise self.damaged(f"its removals: {error}") from None


def own_author_key(key: Key, sender: str) -> str:
    """Return the key of one address or chat user id. Addresses ignore case, and user ids do not."""
    sender = sender.strip().lower() if "@" in sender else sender.strip()
    return key.digest(sender.encode(errors="surrogatepass"))[:16].hex()


def position_of(view: View) -> CorpusPosition:
    return CorpusPosition(view.identity.corpus_id, view.identity.history_lineage, view.at, view.record_count)


def message_of(record: Record | None) -> Message:
    return event_of(record).data


def damaged(name: str, problem: str) -> IntegrityFailure:
    return IntegrityFailure(
        f"{name} is damaged: {problem}. Restore the corpus from a backup or from its archive with `archiver restore`."
    )
