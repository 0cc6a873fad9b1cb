"""Writes the state of a corpus at one sequence: conversations, messages, and unretracted relationships."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import json, to_builtins

from archiver.corpus.database import translated
from archiver.export.events import ExportRange
from archiver.format.canonical import encode
from archiver.format.events import MessageCreated
from archiver.format.segment import Record
from archiver.protocol import state
from archiver.runtime.files import whole_folder

_TABLES = (*state.TABLES, "counts (id TEXT PRIMARY KEY, message_count INTEGER, last_sequence INTEGER) WITHOUT ROWID")
_COUNT_MESSAGE = "UPDATE counts SET message_count = message_count + 1, last_sequence = ? WHERE id = ?"


def write_state(selection: ExportRange, directory: Path) -> dict[str, Any]:
    """Write the files, and return the document that describes them."""
    # An unnamed database spills to a temporary file, so memory does not grow with the corpus.
    errors = translated("The export's temporary file (TMPDIR moves it)")
    with errors, whole_folder(directory) as folder, closing(sqlite3.connect("")) as scratch:
        scratch.executescript("".join(f"CREATE TABLE {table};" for table in _TABLES))
        messages = _messages(selection.saving_attachments(folder), scratch)
        files = {"messages.jsonl": _write_lines(folder / "messages.jsonl", messages)}
        standing = (line for (line,) in scratch.execute("SELECT item FROM relationships ORDER BY sequence"))
        for name, lines in (("conversations.jsonl", _conversations(scratch)), ("relationships.jsonl", standing)):
            files[name] = _write_lines(folder / name, lines)
        identity = to_builtins(selection.identity)
        checkpoint = {**identity, "sequence": selection.at}
        descriptor = {"state_version": 1, **identity, "at": selection.at, "files": files, "checkpoint": checkpoint}
        (folder / "state.json").write_bytes(encode(descriptor))
    return descriptor


def _messages(records: Iterable[Record], scratch: sqlite3.Connection) -> Iterator[bytes]:
    """Yield each message's line, and fill the scratch tables on the way."""
    for record in records:
        event = record.event
        if not isinstance(event, MessageCreated):
            with suppress(sqlite3.IntegrityError):  # An archive that repeats a relationship's id can still be exported.
                state.apply_event(scratch, event)
            continue
        if not scratch.execute(_COUNT_MESSAGE, (event.sequence, event.data.conversation_id)).rowcount:
            scratch.execute("INSERT INTO counts VALUES (?, 1, ?)", (event.data.conversation_id, event.sequence))
            state.apply_event(scratch, event)
        item = {**to_builtins(event.data), "sequence": event.sequence, "occurred_at": event.occurred_at}
        yield encode(item | {"import_provenance": record.provenance} if record.provenance else item)


def _conversations(scratch: sqlite3.Connection) -> Iterator[bytes]:
    query = "SELECT item, message_count, last_sequence FROM conversations JOIN counts USING (id) ORDER BY sequence"
    for item, message_count, last_sequence in scratch.execute(query):
        fields = json.decode(item) | {"message_count": message_count, "last_sequence": last_sequence}
        del fields["first_message_id"]
        yield encode(fields)


def _write_lines(path: Path, lines: Iterable[bytes]) -> dict[str, Any]:
    digest, count = sha256(), 0
    with path.open("wb") as file:
        for line in lines:
            file.write(line + b"\n")
            digest.update(line + b"\n")
            count += 1
        return {"sha256": digest.hexdigest(), "byte_count": file.tell(), "record_count": count}
