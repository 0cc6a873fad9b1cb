"""Keeps a search index in the corpus file. Its runs are those of a site's index, with a row for each file."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from archiver.corpus.schema import DERIVED
from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.format.canonical import decode, encode
from archiver.format.events import CHANNEL_NAME, FURTHER_CHANNELS, Message, MessageCreated, string_array
from archiver.search.index import SearchIndex, damaged
from archiver.search.listing import SearchRun
from archiver.search.postings import Searchable
from archiver.search.rules import LIMITS
from archiver.search.runs import search_run
from archiver.search.shards import encode_days
from archiver.search.terms import index_labels, index_messages, merge_bucket

_RUNS, _FILES = f"{DERIVED}search_runs", f"{DERIVED}search_files"
_TABLES = (
    f"CREATE TABLE {_RUNS} (after INTEGER PRIMARY KEY, last INTEGER, byte_count INTEGER, entry BLOB, sequences BLOB)",
    f"CREATE TABLE {_FILES} (path TEXT UNIQUE, data BLOB)",
    f"DROP TABLE IF EXISTS {DERIVED}search",  # Earlier releases kept an FTS5 index there.
)
_RUN_BYTES = 2**22
"""One transaction indexes about this many bytes of events at most. Other writes can run between the transactions."""
_MAX_FURTHER_CHANNELS = 100


class CorpusIndex:
    """The index as one view of the corpus has it. It gives a search both its files and its messages."""

    concurrency = 1
    has_ranges = True

    def __init__(self, view: View) -> None:
        self._view = view
        query = f"SELECT entry, sequences FROM {_RUNS} ORDER BY after"
        rows = view.connection.execute(query).fetchall() if _exists(view) else []
        self.index = SearchIndex(self, [decode(entry, SearchRun) for entry, _ in rows])
        self.sequences: NDArray[np.int64] = np.frombuffer(b"".join(sequences for _, sequences in rows), "<i8")

    def read(self, path: str, start: int, end: int) -> bytes:
        connection = self._view.connection
        if not (row := connection.execute(f"SELECT rowid FROM {_FILES} WHERE path = ?", (path,)).fetchone()):
            raise damaged(path)
        with connection.blobopen(_FILES, "data", row[0], readonly=True) as blob:
            blob.seek(start)
            return blob.read(end - start)

    def conversation_id(self, number: int) -> str:
        return self.message(number).conversation_id

    def message(self, number: int) -> Message:
        record = self._view.record(int(self.sequences[number]))
        if not record or not isinstance(record.event, MessageCreated):
            raise self._view.damaged(f"the search index lists sequence {self.sequences[number]}, which is no message")
        return _with_author(record.event.data)


def _with_author(message: Message) -> Message:
    """The service, unlike a site, also looks for plain words in the author's name."""
    return replace(message, body=f"{message.body}\n\n{message.author}")


def _exists(view: View) -> bool:
    return bool(view.connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (_RUNS,)).fetchone())


def _indexed(view: View) -> int:
    """Return the sequence of the last message in the index."""
    query = f"SELECT last FROM {_RUNS} ORDER BY after DESC LIMIT 1"
    row = view.connection.execute(query).fetchone() if _exists(view) else None
    return row[0] if row else 0


def is_behind(view: View, at: int) -> bool:
    query = "SELECT 1 FROM messages WHERE sequence > ? AND sequence <= ?"
    return bool(view.connection.execute(query, (_indexed(view), at)).fetchone())


def index_more(write: Write, at: int) -> bool:
    """Index some more messages, and return whether any are left up to `at`.

    The new run takes in each of the last runs that is not much larger, so that single writes leave few runs.
    """
    execute = write.connection.execute
    for statement in () if _exists(write) else _TABLES:
        execute(statement)
    after = last = _indexed(write)
    size = 0
    for record in write.messages(after, at):
        last, size = record.event.sequence, size + len(record.frame)
        if size > _RUN_BYTES:
            break
    if not size:  # Another search has done the work meanwhile.
        return False
    for earlier, byte_count in execute(f"SELECT after, byte_count FROM {_RUNS} ORDER BY after DESC").fetchall():
        if byte_count > 2 * size or size + byte_count > _RUN_BYTES:
            break
        after, size = earlier, size + byte_count
    execute(f"DELETE FROM {_RUNS} WHERE after >= ?", (after,))
    execute(f"DELETE FROM {_FILES} WHERE path >= ?", (f"search/{after:032x}/",))
    _write_run(write, after, last, size)
    return is_behind(write, at)


def _write_run(write: Write, after: int, last: int, byte_count: int) -> None:
    events = [record.event for record in write.messages(after, last) if isinstance(record.event, MessageCreated)]
    times = [event.occurred_at for event in events]
    run = search_run(f"{after:032x}", len(events), byte_count, min(times), max(times))

    def put(name: str, data: bytes) -> None:
        write.connection.execute(f"INSERT INTO {_FILES} VALUES (?, ?)", (f"search/{run.name}/{name}", data))

    texts = index_messages(run, enumerate(Searchable.of(_with_author(event.data)) for event in events))
    labels = index_labels(run, enumerate(_channels(write, event.data) for event in events), ())
    for bucket, pieces in enumerate(zip(texts, labels, strict=True)):
        for name, data in merge_bucket(run, bucket, pieces, None):
            put(name, data)
    put("days.bin", encode_days(time[:10] for time in times))
    sequences = np.array([event.sequence for event in events], "<i8").tobytes()
    row = after, last, byte_count, encode(run), sequences
    write.connection.execute(f"INSERT INTO {_RUNS} VALUES (?, ?, ?, ?, ?)", row)


def _channels(view: View, message: Message) -> list[str]:
    """Return the channels that a site would list the message in, and the new name of a renamed one."""
    conversation = view.conversation(message.conversation_id)
    metadata = message.metadata or {}
    further = string_array(metadata.get(FURTHER_CHANNELS))[:_MAX_FURTHER_CHANNELS]
    names = conversation and conversation.channel, message.channel, metadata.get(CHANNEL_NAME), *further
    return [name[: LIMITS["channelLength"]] for name in names if name]
