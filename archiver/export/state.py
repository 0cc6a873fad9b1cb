"""The state of a corpus at one boundary: conversations, messages, and the relationships that still stand."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from archiver.errors import Unavailable
from archiver.export.selection import ExportRange
from archiver.format.canonical import encode
from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.runtime.files import whole_folder

DESCRIPTOR = "state.json"

_SCHEMA = """
CREATE TABLE conversations (
    sequence INTEGER PRIMARY KEY, conversation_id TEXT UNIQUE, occurred_at TEXT, title TEXT, channel TEXT,
    message_count INTEGER, last_sequence INTEGER
);
CREATE TABLE relationships (sequence INTEGER PRIMARY KEY, relationship_id TEXT UNIQUE, line BLOB);
"""
_COUNT_MESSAGE = """
INSERT INTO conversations VALUES (?, ?, ?, ?, ?, 1, ?)
ON CONFLICT (conversation_id) DO UPDATE SET message_count = message_count + 1, last_sequence = excluded.sequence
"""


def write_state(selection: ExportRange, directory: Path) -> dict[str, Any]:
    """Gives the descriptor."""
    # An unnamed database spills to a temporary file, so memory does not grow with the corpus.
    with whole_folder(directory) as folder, closing(sqlite3.connect("")) as scratch:
        try:
            scratch.executescript(_SCHEMA)
            files = {"messages.jsonl": _write_lines(folder / "messages.jsonl", _messages(selection, scratch))}
            standing = (line for (line,) in scratch.execute("SELECT line FROM relationships ORDER BY sequence"))
            for name, lines in (("conversations.jsonl", _conversations(scratch)), ("relationships.jsonl", standing)):
                files[name] = _write_lines(folder / name, lines)
        except sqlite3.OperationalError as error:
            raise Unavailable(f"Cannot use a temporary file: {error}. TMPDIR says where it goes.") from error
        identity = to_builtins(selection.identity)
        descriptor = {
            "state_version": 1,
            **identity,
            "at": selection.at,
            "files": files,
            "checkpoint": {**identity, "sequence": selection.at},
        }
        (folder / DESCRIPTOR).write_bytes(encode(descriptor))
    return descriptor


def _messages(selection: ExportRange, scratch: sqlite3.Connection) -> Iterator[bytes]:
    """Notes conversations and relationships on the way."""
    for record in selection:
        event = record.event
        item = {**to_builtins(event.data), "sequence": event.sequence, "occurred_at": event.occurred_at}
        if isinstance(event, MessageCreated):
            said = event.data
            row = event.sequence, said.conversation_id, event.occurred_at, said.title, said.channel, event.sequence
            scratch.execute(_COUNT_MESSAGE, row)
            yield encode(item | {"import_provenance": record.provenance} if record.provenance else item)
        elif isinstance(event, RelationshipAsserted):
            link = event.sequence, event.data.relationship_id, encode(item)
            scratch.execute("INSERT OR IGNORE INTO relationships VALUES (?, ?, ?)", link)
        else:
            scratch.execute("DELETE FROM relationships WHERE relationship_id = ?", (event.data.relationship_id,))


def _conversations(scratch: sqlite3.Connection) -> Iterator[bytes]:
    rows = scratch.execute("SELECT * FROM conversations ORDER BY sequence")
    names = [column[0] for column in rows.description]
    for row in rows:
        yield encode({name: value for name, value in zip(names, row, strict=True) if value is not None})


def _write_lines(path: Path, lines: Iterable[bytes]) -> dict[str, Any]:
    digest, count = sha256(), 0
    with path.open("wb") as file:
        for line in lines:
            file.write(line + b"\n")
            digest.update(line + b"\n")
            count += 1
        return {"sha256": digest.hexdigest(), "byte_count": file.tell(), "record_count": count}
