"""Writes the state of a corpus at one sequence: conversations, messages, and unretracted relationships."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import json, to_builtins

from archiver.corpus.database import translated
from archiver.export.events import ExportRange
from archiver.export.replies import Replies
from archiver.format.canonical import encode
from archiver.format.events import MessageCreated, author_key_of
from archiver.format.segment import Record, event_of
from archiver.history.sources.archive import ArchiveSource
from archiver.protocol import pages, state
from archiver.runtime.files import whole_folder

_UrlOf = Callable[[int, str], str | None]
"""Gives the URL of the page at a path, if the site has the message at a sequence."""

_TABLES = (
    *state.TABLES,
    "counts (id TEXT PRIMARY KEY, message_count, last_sequence, page, page_messages, page_bytes) WITHOUT ROWID",
    "messages (id TEXT, line BLOB)",
)


def write_state(selection: ExportRange, directory: Path, base_url: str | None = None) -> dict[str, Any]:
    """Write the files, and return the document that describes them. An archive may know its own `base_url`."""
    source, last_with_page = selection.source, selection.at
    if base_url is not None:
        base_url = pages.base_url_in(base_url)
    elif isinstance(source, ArchiveSource):
        base_url, last_with_page = source.archive.base_url, source.archive.finder.site_position()

    def url_of(sequence: int, path: str) -> str | None:
        return base_url + path if base_url and sequence <= last_with_page else None

    # An unnamed database spills to a temporary file, so memory does not grow with the corpus.
    errors = translated("The export's temporary file (TMPDIR moves it)")
    with errors, whole_folder(directory) as folder, closing(sqlite3.connect("")) as scratch:
        scratch.executescript("".join(f"CREATE TABLE {table};" for table in _TABLES))
        replies = Replies(scratch)
        for record in selection.saving_attachments(folder):
            if isinstance(record.event, MessageCreated):
                _add_message(scratch, record, url_of)
            else:
                with suppress(sqlite3.IntegrityError):  # An archive that repeats a relationship's id is exported too.
                    state.apply_event(scratch, record.event)
                    replies.add(record.event)
        files = {"messages.jsonl": _write_lines(folder / "messages.jsonl", _messages(scratch, replies))}
        standing = (line for (line,) in scratch.execute("SELECT item FROM relationships ORDER BY sequence"))
        for name, lines in (
            ("conversations.jsonl", _conversations(scratch, url_of)),
            ("relationships.jsonl", standing),
        ):
            files[name] = _write_lines(folder / name, lines)
        identity = to_builtins(selection.identity)
        checkpoint = {**identity, "sequence": selection.at}
        descriptor = {"state_version": 1, **identity, "at": selection.at, "files": files, "checkpoint": checkpoint}
        (folder / "state.json").write_bytes(encode(descriptor))
    return descriptor


def _add_message(scratch: sqlite3.Connection, record: Record, url_of: _UrlOf) -> None:
    event = event_of(record)
    message = event.data
    query = "SELECT message_count, page, page_messages, page_bytes FROM counts WHERE id = ?"
    count, *filled = scratch.execute(query, (message.conversation_id,)).fetchone() or (0,)
    if not count:
        state.apply_event(scratch, event)
    counter = pages.PageCounter(*filled)
    page = counter.place(len(record.frame))
    row = message.conversation_id, count + 1, event.sequence, page, counter.messages, counter.byte_count
    scratch.execute("REPLACE INTO counts VALUES (?, ?, ?, ?, ?, ?)", row)
    fields = {
        **to_builtins(message),
        "sequence": event.sequence,
        "occurred_at": event.occurred_at,
        "author_key": author_key_of(message),
        "url": url_of(event.sequence, pages.message_path(message.conversation_id, page, message.message_id)),
        **({"import_provenance": record.provenance} if record.provenance else {}),
    }
    scratch.execute("INSERT INTO messages VALUES (?, ?)", (message.message_id, encode(fields)))


def _messages(scratch: sqlite3.Connection, replies: Replies) -> Iterator[bytes]:
    for message_id, line in scratch.execute("SELECT id, line FROM messages ORDER BY rowid"):
        yield encode(json.decode(line) | {"parent_id": replies.parent_of(message_id)})


def _conversations(scratch: sqlite3.Connection, url_of: _UrlOf) -> Iterator[bytes]:
    query = "SELECT item, message_count, last_sequence FROM conversations JOIN counts USING (id) ORDER BY sequence"
    for item, message_count, last_sequence in scratch.execute(query):
        fields = json.decode(item) | {"message_count": message_count, "last_sequence": last_sequence}
        fields["url"] = url_of(fields["sequence"], pages.conversation_path(fields["conversation_id"]))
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
