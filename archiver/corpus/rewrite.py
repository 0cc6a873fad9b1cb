"""Changes a corpus's past for a takedown or a correction, and starts a new lineage in the same transaction."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from archiver.corpus import schema
from archiver.corpus.creation import new_id
from archiver.corpus.write import Refused, Write
from archiver.errors import InvalidInput
from archiver.format.attachments import Files
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import MAX_OBJECT_BYTES, Removal
from archiver.format.events import Event, MessageCreated
from archiver.format.rules import check_use, id_uses
from archiver.format.segment import Record, attachments_in
from archiver.runtime.progress import Progress

Edits = Mapping[int, Record | None]
"""Maps a sequence to the record that replaces its event. None removes the event and leaves a gap."""

_BATCH_BYTES = 2**20


def rewrite(
    write: Write,
    edits: Edits,
    files: Files,
    removal: Removal | None,
    reason: str,
    blank: Callable[[str], str],
    progress: Progress,
) -> Write:
    """Return the transaction's new state. After the commit, old bytes stay in the file until `Corpus.scrub`.

    `files` has the attachments that the edits add. Those that no message names any more are deleted.
    Without a `removal`, no line is added to `removals`, so destinations keep their earlier lineages.
    `blank` is applied to the reasons, this one and earlier ones: people write the secret there too.
    """
    if removal and len(encode_lines([*write.removals(), removal])) > MAX_OBJECT_BYTES:
        raise InvalidInput(
            f"With {len(removal.message_ids):,} more ids, the removals of {write.name} would pass their limit of "
            f"{MAX_OBJECT_BYTES:,} bytes, and no archive could hold them. Select fewer messages."
        )
    connection, lineage = write.connection, new_id()
    with schema.unguarded(connection):
        schema.drop_derived(connection)
        if removal:
            write.add_removal(removal, reason)
        for number, given in connection.execute("SELECT number, reason FROM removals").fetchall():
            connection.execute("UPDATE removals SET reason = ? WHERE number = ?", (given and blank(given), number))
        lost = _Lookups(connection, write.name).follow(edits, files)
        _Chain(connection, write.name).store(edits, progress)
        _delete_unless_named(write, lost)
        connection.execute("INSERT INTO used_lineages VALUES (?)", (lineage,))
        connection.execute(
            "UPDATE corpus_identity SET history_lineage = ?, sequence_floor = max(sequence_floor, ?)",
            (lineage, write.at),
        )
    operations = connection.execute("SELECT token_sha256, sequence FROM operations")
    connection.executemany(
        "UPDATE operations SET request_sha256 = NULL WHERE token_sha256 = ?",
        [(token,) for token, sequence in operations if sequence in edits],
    )
    connection.execute("INSERT INTO unscrubbed VALUES (?)", (write.identity.history_lineage,))
    return Write(connection, write.name)


def _delete_unless_named(write: Write, attachments: set[str]) -> None:
    if attachments:
        unused = attachments.difference(one.sha256 for one in attachments_in(write.messages_with_attachments()))
        write.connection.executemany("DELETE FROM attachments WHERE sha256 = ?", zip(sorted(unused)))


class _Lookups(Write):
    """Brings the tables of conversations, messages, relationships and attachments in line with the edits.

    The rows that an edit may affect are deleted, and are added again by the code that appends events.
    """

    def follow(self, edits: Edits, files: Files) -> set[str]:
        """Return the hashes of the attachments that the edits take from their messages."""
        stale, starts, lost = set[int](), set[int](), set[str]()
        for sequence, edited in edits.items():
            if not (stored := self.record(sequence)):
                continue
            attachments = list(attachments_in([edited] if edited else []))
            lost.update(one.sha256 for one in attachments_in([stored]) if one not in attachments)
            if edited and _without_content(edited.event) == _without_content(stored.event):
                for attachment in attachments:
                    if self._lacks(attachment, files):
                        self.add_attachment(files[attachment.sha256])
                continue
            stale.add(sequence)
            stale.update(self._depending_on(stored.event))
            # A conversation takes its sequence, title and channel from its first message.
            for event in (stored.event, edited and edited.event):
                start = isinstance(event, MessageCreated) and self.start_of(event.data.conversation_id)
                if start and start >= sequence:
                    starts.add(start)
        for start in starts:
            members = self.connection.execute("SELECT sequence FROM messages WHERE conversation = ?", (start,))
            stale.update(sequence for (sequence,) in members)
        self._forget(stale)
        for sequence in sorted(stale):
            if record := edits[sequence] if sequence in edits else self.record(sequence):
                self._check_rules(record.event)
                self._register(record.event, files)
        return lost

    def _depending_on(self, event: Event) -> Iterator[int]:
        """Yield the relationships of a message and their retractions, or the retraction of a relationship."""
        query = "SELECT sequence, retracted FROM relationships WHERE sequence = ?1 OR source = ?1 OR target = ?1"
        for row in self.connection.execute(query, (event.sequence,)):
            yield from filter(None, row)

    def _forget(self, sequences: set[int]) -> None:
        for table in ("conversations", "messages", "relationships"):
            self.connection.executemany(f"DELETE FROM {table} WHERE sequence = ?", zip(sorted(sequences)))
        query = "SELECT sequence, retracted FROM relationships WHERE retracted"
        asserted = [(sequence,) for sequence, retracted in self.connection.execute(query) if retracted in sequences]
        self.connection.executemany("UPDATE relationships SET retracted = NULL WHERE sequence = ?", asserted)

    def _check_rules(self, event: Event) -> None:
        """The tables have later events too, so their constraints alone would let an event name a later id."""
        for sequence, kind, identifier, introduces in id_uses(event):
            other = self._introduced_at(kind, identifier)
            if introduces and other:  # Of two events that introduce one id, the later one breaks the rule.
                other, sequence = sorted((other, sequence))
            if violation := check_use(sequence, kind, identifier, introduces, other):
                raise Refused(str(violation))


def _without_content(event: Event) -> object:
    """Return an event's data without the fields that no lookup holds."""
    if isinstance(event, MessageCreated):
        return replace(event.data, body="", content_type="text/plain", metadata=None)
    return event.data


class _Chain(Write):
    """Stores the edited events, and carries the count and the running hash forward from the first of them."""

    def store(self, edits: Edits, progress: Progress) -> None:
        edited, last = set(edits), self.at
        former = _Chain(self.connection, self.name)  # A new hash must not vouch for an event that was damaged.
        for chain in (self, former):
            chain.at, chain.record_count, chain._hash = self._end(min(edited) - 1)
        while rows := former._next_batch():
            moved = []
            for sequence, running_hash, provenance, canonical in rows:
                if former._next_row(sequence, canonical, b"", provenance)[2] != running_hash:
                    raise self.damaged(f"sequence {sequence}: its running hash does not match")
                if sequence in edited:
                    self._replace(sequence, edits[sequence])
                else:
                    moved.append(self._next_row(sequence, canonical, b"", provenance)[:3])
            update = "UPDATE changes SET record_count = ?2, running_hash = ?3 WHERE sequence = ?1"
            self.connection.executemany(update, moved)
            progress.step("rewriting, at sequence", former.at, last)

    def _next_batch(self) -> list[Any]:
        """SQLite does not say what a cursor sees of rows that change beneath it, so some are read, and then written."""
        columns = "sequence, running_hash, CAST(provenance AS BLOB), CAST(event AS BLOB)"
        rows, size = [], 0
        query = f"SELECT {columns} FROM changes WHERE sequence > ? ORDER BY sequence"
        with closing(self.connection.execute(query, (self.at,))) as cursor:
            for row in cursor:
                rows.append(row)
                if (size := size + len(row[-1])) >= _BATCH_BYTES:
                    break
        return rows

    def _replace(self, sequence: int, record: Record | None) -> None:
        self._execute("DELETE FROM changes WHERE sequence = ?", (sequence,))
        if record:
            provenance = encode(record.provenance) if record.provenance else None
            row = self._next_row(sequence, record.canonical, record.frame[-4:], provenance)
            self._execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", row)
