"""The SQLite index of one snapshot. Its constraints refuse any event that breaks the rules in format/rules.py."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from archiver.errors import IntegrityFailure
from archiver.format.canonical import decode, encode
from archiver.format.documents import Manifest, Snapshot, span_of
from archiver.format.events import (
    MessageCreated,
    RelationshipAsserted,
    RelationshipRetracted,
)
from archiver.format.rules import IdKind, violation_in
from archiver.format.segment import Record
from archiver.reader.archive import Archive
from archiver.reader.index.bulk import write_rows
from archiver.reader.index.event_rows import EventRows
from archiver.runtime.progress import SILENT, Progress

_SCHEMA = """
CREATE TABLE IF NOT EXISTS bound (snapshot BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS segments (
    ordinal INTEGER PRIMARY KEY,        -- 0, 1, 2 and so on; an open segment's successor takes its place
    closed INTEGER NOT NULL,
    first_sequence INTEGER NOT NULL UNIQUE,
    last_sequence INTEGER NOT NULL,
    record_count INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    byte_count INTEGER NOT NULL,
    manifest_sha256 TEXT NOT NULL,
    manifest_byte_count INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS messages (
    sequence INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL,
    occurred_at TEXT NOT NULL,
    author TEXT NOT NULL,
    title TEXT,
    channel TEXT,
    segment INTEGER NOT NULL,           -- segments.ordinal
    offset INTEGER NOT NULL,            -- of the frame
    length INTEGER NOT NULL,
    amended_at TEXT,                    -- when a correction last changed what a reader sees
    further_channels TEXT,
    author_key TEXT,
    source TEXT,                        -- the importer's format, such as mail or slack
    channel_label TEXT,                 -- a chat channel's present name: empty if unchanged, NULL if not stated
    channel_description TEXT
);
CREATE INDEX IF NOT EXISTS amended ON messages (amended_at) WHERE amended_at IS NOT NULL;
CREATE TABLE IF NOT EXISTS provenance (sequence INTEGER PRIMARY KEY, line BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS relationships (
    sequence INTEGER PRIMARY KEY,
    relationship_id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    author TEXT,
    occurred_at TEXT NOT NULL,
    source INTEGER NOT NULL CHECK (source < sequence),      -- messages.sequence
    target INTEGER NOT NULL CHECK (target < sequence)
);
CREATE TABLE IF NOT EXISTS retractions (
    sequence INTEGER PRIMARY KEY,
    relationship INTEGER NOT NULL UNIQUE CHECK (relationship < sequence),       -- relationships.sequence
    author TEXT,
    occurred_at TEXT NOT NULL
);
"""

_MESSAGE = "(SELECT sequence FROM messages WHERE message_id = {})".format
_RELATIONSHIP = "(SELECT sequence FROM relationships WHERE relationship_id = {})".format
_INTRODUCED_AT = {
    "message": _MESSAGE("?"),
    "relationship": _RELATIONSHIP("?"),
    "retraction": f"(SELECT sequence FROM retractions WHERE relationship = {_RELATIONSHIP('?')})",
}
# OR FAIL keeps the rows before one that is refused, so their number tells which one that was.
_INSERTS = {
    MessageCreated.code: "INSERT OR FAIL INTO messages {}",
    RelationshipAsserted.code: "INSERT OR FAIL INTO relationships SELECT column1, column2, column3, column4, column5,"
    f" {_MESSAGE('column6')}, {_MESSAGE('column7')} FROM ({{}})",
    RelationshipRetracted.code: "INSERT OR FAIL INTO retractions"
    f" SELECT column1, {_RELATIONSHIP('column2')}, column3, column4 FROM ({{}})",
}


class BrokenRule(Exception):
    """An event repeats an id, or names something that does not come before it."""

    def __init__(self, record: Record, cause: str) -> None:
        super().__init__(cause)
        self.record = record


@contextmanager
def broken_rule_as_damage(archive: Archive) -> Iterator[None]:
    """In a published archive, unlike in a source, an event that breaks a rule is an integrity failure."""
    try:
        yield
    except BrokenRule as error:
        where = f"{archive.store.location}: sequence {error.record.event.sequence}"
        raise IntegrityFailure(f"{where}: {error}. Its publisher should have refused it.") from None


class Index:
    """All changes to the index belong to one transaction, which `bind` commits.

    The site keeps tables and indexes of its own in the same database; they go when the index is rebuilt.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connect()

    def _connect(self) -> None:
        self.connection = sqlite3.connect(self.path)
        # Commits need not be durable, because the next run discards the index of a run that died.
        self.connection.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -16384;" + _SCHEMA)

    def close(self) -> None:
        self.connection.close()

    def bind(self, snapshot: Snapshot) -> None:
        self.connection.execute("DELETE FROM bound")
        self.connection.execute("INSERT INTO bound VALUES (?)", (encode(snapshot),))
        self.connection.commit()

    def follow(self, archive: Archive | None, progress: Progress = SILENT) -> None:
        """Bring the index up to date with the archive, if any. Rebuild it unless the archive contains its events."""
        row = self.connection.execute("SELECT snapshot FROM bound").fetchone()
        indexed = decode(row[0], Snapshot) if row else None
        if indexed and not (archive and archive.contains(indexed)):
            self.close()
            self.path.unlink()
            self._connect()
            indexed = None
        if not archive or indexed == archive.snapshot:
            return
        done, known = (indexed.record_count, indexed.at) if indexed else (0, 0)
        for manifest, records in archive.segments(indexed.closed_at if indexed else 0):
            rows = EventRows.of(records, self.next_ordinal(), known)
            with broken_rule_as_damage(archive):
                done += self.add(manifest, rows, manifest.at <= archive.snapshot.closed_at, records.copy)
            progress.step("indexing events", done, archive.snapshot.record_count)
        self.bind(archive.snapshot)

    def messages_after(self, sequence: int) -> Iterator[tuple[int, str]]:
        """List the sequence and id of each message above that sequence."""
        return self.connection.execute("SELECT sequence, message_id FROM messages WHERE sequence > ?", (sequence,))

    def next_ordinal(self) -> int:
        """Return the ordinal of the next segment, which is that of the open segment if there is one."""
        last = self.connection.execute("SELECT ordinal + closed FROM segments ORDER BY ordinal DESC LIMIT 1").fetchone()
        return int(last[0]) if last else 0

    def add(self, manifest: Manifest, rows: EventRows, closed: bool, read: Callable[[], list[Record]]) -> int:
        """Index the next segment, and return the number of new events. `read` gives its records if one is refused."""
        span = span_of(manifest)
        self.connection.execute(
            "INSERT OR REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self.next_ordinal(), closed, span.first_sequence, span.last_sequence, span.record_count,
             manifest.sha256, manifest.byte_count, span.sha256, span.byte_count),
        )  # fmt: skip
        for code, insert in _INSERTS.items():
            before = self.connection.total_changes
            try:
                write_rows(self.connection, insert, rows.events[code])
            except sqlite3.IntegrityError:
                sequence = rows.events[code][self.connection.total_changes - before][0]
                record = next(record for record in read() if record.event.sequence == sequence)
                raise BrokenRule(record, str(violation_in(record.event, self._introduced_at))) from None
        write_rows(self.connection, "INSERT OR FAIL INTO provenance {}", rows.provenance)
        return sum(map(len, rows.events.values()))

    def _introduced_at(self, kind: IdKind, identifier: str) -> int | None:
        sequence: int | None = self.connection.execute(f"SELECT {_INTRODUCED_AT[kind]}", (identifier,)).fetchone()[0]
        return sequence
