"""Changes a corpus's past for a takedown or a correction, and starts a new lineage in the same transaction."""

from collections.abc import Callable, Mapping

from archiver.corpus import schema
from archiver.corpus.creation import new_id
from archiver.corpus.view import message_of
from archiver.corpus.write import Write
from archiver.errors import InvalidInput
from archiver.format.attachments import Files, attachments_of
from archiver.format.canonical import encode_lines
from archiver.format.documents import MAX_OBJECT_BYTES, Removal
from archiver.format.segment import Record
from archiver.runtime.progress import Progress

Edits = Mapping[int, Record | None]
"""Maps a sequence to the record that replaces its event. None removes the event and leaves a gap."""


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
        _Replay(connection, write.name).run(edits, files, progress)
        _delete_unused_attachments(write)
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


def _delete_unused_attachments(write: Write) -> None:
    used = {one.sha256 for record in write.messages_with_attachments() for one in attachments_of(message_of(record))}
    unused = [row for row in write.rows_of_version_2("SELECT sha256 FROM attachments") if row[0] not in used]
    for row in unused:
        write.connection.execute("DELETE FROM attachments WHERE sha256 = ?", row)


class _Replay(Write):
    """Appends the events again from the first edit on, so that the usual code rebuilds lookups and hashes."""

    _STORE = "REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?)"

    def run(self, edits: Edits, files: Files, progress: Progress) -> None:
        kept, last = min(edits) - 1, self.at
        self.at, self.record_count, self._hash = self._end(kept)
        for table in ("conversations", "messages", "relationships"):
            self._execute(f"DELETE FROM {table} WHERE sequence > ?", (kept,))
        self._execute("UPDATE relationships SET retracted = NULL WHERE retracted > ?", (kept,))
        self.connection.executemany(
            "DELETE FROM changes WHERE sequence = ?", [(sequence,) for sequence in edits if not edits[sequence]]
        )
        # SQLite does not say what a cursor sees of rows that change beneath it, so read a few, then write them.
        while records := list(self.records(self.at, limit=16)):
            for record in records:
                self.copy(edits.get(record.event.sequence) or record, files)
            progress.step("rewriting, at sequence", self.at, last)
