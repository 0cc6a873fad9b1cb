"""Holds a run's drafts on disk and gives them back in order of time, so that memory does not grow with the input."""

import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from archiver.errors import Unavailable
from archiver.importers.drafts import Draft

SPOOL_NAME = "The import's temporary file (TMPDIR moves it)"

_ORDER = "microseconds, rank, message_id"
_COLUMNS = f"{_ORDER}, needs_matching, sender, name, channel_id, channel, repeats, length, offset"
_PLACE = "INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? + {start})"
_DRAFTS = "SELECT rowid, length, offset FROM places"
_LARGE_TEMPORARY_FILES = "/var/tmp"
"""SQLite prefers this folder too. On many systems, /tmp is kept in memory."""
_BATCH_BYTES = 2**17
_MAX_SPREAD = 4
"""The drafts of a batch are read at once if they lie within this many times their size, as those of an mbox do."""
_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Draft).decode

Row = tuple[int, int, str, int, str, str, str, str | None, int, int, int]
"""The columns of `_ORDER`, whether the draft needs matching even in an empty corpus, its sender, the name that other
mail of that sender may borrow from it, the id and name of its channel, the number of its repeats, and the length and
offset of its encoding."""


def encoded_drafts(drafts: list[Draft]) -> tuple[list[Row], bytes]:
    """Return the arguments for `Spool.add`."""
    rows: list[Row] = []
    encodings, offset = list(map(_encode, drafts)), 0
    for draft, length in zip(drafts, map(len, encodings), strict=True):
        needs_matching = int(bool(draft.withdrawn or draft.unconfirmed or draft.former_ids))
        name = "" if draft.withdrawn or draft.unconfirmed else draft.author
        order, channel = (draft.microseconds, draft.rank, draft.message_id), (draft.channel_id, draft.channel)
        rows.append((*order, needs_matching, draft.author_id, name, *channel, len(draft.repeats), length, offset))
        offset += length
    return rows, b"".join(encodings)


class SpooledFiles:
    """The bytes of a run's attachments by their SHA-256."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def __getitem__(self, sha256: str) -> bytes:
        if not (row := self._execute("SELECT data FROM files WHERE sha256 = ?", (sha256,)).fetchone()):
            raise KeyError(sha256)
        return bytes(row[0])

    def __setitem__(self, sha256: str, data: bytes) -> None:
        self._execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (sha256, data))


class Spool:
    """Call its methods in this order: `add`, `count_names`, `claimed_ids` with `claims` and `keep`, `sort`, others."""

    def __init__(self) -> None:
        # With no name, SQLite makes a file that only its owner can read and unlinks it at once: a kill leaves nothing.
        self.connection = sqlite3.connect("", isolation_level=None)
        self.connection.executescript(
            f"""PRAGMA page_size = 32768; PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384;
            PRAGMA temp_store = FILE; PRAGMA secure_delete = OFF; BEGIN;
            CREATE TABLE places ({_COLUMNS});
            CREATE TABLE files (sha256 TEXT PRIMARY KEY, data BLOB);
            CREATE TABLE ancestry (message_id, above);
            CREATE TABLE absent (message_id TEXT PRIMARY KEY, above TEXT) WITHOUT ROWID;"""
        )
        self._execute = self.connection.execute
        self.files = SpooledFiles(self.connection)
        is_free_to_choose = "TMPDIR" not in os.environ and os.access(_LARGE_TEMPORARY_FILES, os.W_OK)
        folder = _LARGE_TEMPORARY_FILES if is_free_to_choose else None
        self._drafts = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115  This too has no name.
        self._is_given = bytearray()  # By its number, whether `in_order` or `take_early` has given each draft.
        self._first_claim = (0, b"")  # The number and the bytes of the first draft that `claims` last gave.

    def close(self) -> None:
        self.connection.close()
        self._drafts.close()

    def add(self, rows: list[Row], encoded: bytes, ancestry: Iterable[tuple[str, str]] = ()) -> None:
        start, unwritten = self._drafts.tell(), memoryview(encoded)
        try:
            while unwritten:
                unwritten = unwritten[self._drafts.write(unwritten) :]
        except OSError as error:
            raise Unavailable(f"{SPOOL_NAME}: {error.strerror}. Check the disk, and run again.") from None
        self.connection.executemany(_PLACE.format(start=start), rows)
        self.connection.executemany("INSERT INTO ancestry VALUES (?, ?)", ancestry)

    def _encoding(self, length: int, offset: int) -> bytes:
        return os.pread(self._drafts.fileno(), length, offset)

    def require_matching(self, is_barred: Callable[[str, str], bool]) -> None:
        """Have `claimed_ids` pass on the drafts of barred senders, also where nothing else is special about them."""
        self.connection.create_function("is_barred", 2, is_barred)
        self._execute("UPDATE places SET needs_matching = 1 WHERE is_barred(sender, name)")

    def count_names(self, key_of: Callable[[str], str], is_public: Callable[[str], bool] | None) -> None:
        """Count each sender's names for `names`. `is_public` takes a message's id, and None means that all are."""
        self.connection.create_function("key_of", 1, key_of)
        if is_public:
            self.connection.create_function("is_public", 1, is_public)
        self._execute(
            "CREATE TABLE names AS SELECT key_of(sender) AS author_key, name, count(DISTINCT message_id) FROM places"
            f" WHERE sender != '' AND name != '' {'AND is_public(message_id)' if is_public else ''} GROUP BY sender, 2"
        )
        self._execute("CREATE INDEX by_author ON names (author_key)")

    def names(self, author_key: str) -> list[tuple[str, int]]:
        return [row[1:] for row in self._execute("SELECT * FROM names WHERE author_key = ?", (author_key,))]

    def claimed_ids(self) -> Iterator[tuple[str, bool, int]]:
        """Yield each id, whether it has one draft that needs no matching in an empty corpus, and that one's repeats."""
        # Ids come in random order, so the index has all that is read by id. Each row would cost a page of the table.
        self._execute("CREATE INDEX by_id ON places (message_id, needs_matching, repeats, length, offset)")
        self._execute(
            "CREATE TABLE claimed AS SELECT message_id, count(*) = 1 AND NOT max(needs_matching), max(repeats)"
            " FROM places GROUP BY 1"
        )
        self._execute(
            "INSERT INTO absent SELECT message_id, min(above) FROM ancestry GROUP BY message_id"
            " HAVING NOT EXISTS (SELECT 1 FROM places WHERE places.message_id = ancestry.message_id)"
        )
        return self._execute("SELECT * FROM claimed")

    def claims(self, message_id: str) -> list[Draft]:
        """Return a draft for each record with this id, in the order of the input."""
        rows = self._execute(f"{_DRAFTS} WHERE message_id = ? ORDER BY rowid", (message_id,))
        encodings = [(number, self._encoding(length, offset)) for number, length, offset in rows]
        self._first_claim = encodings[0]
        drafts = []
        for _, encoding in encodings:
            drafts.append(draft := _decode(encoding))
            for file, position, part, turn in draft.repeats:
                drafts.append(
                    replace(_decode(encoding), file=file, position=position, part=part, turn=turn, repeats=[])
                )
        return sorted(drafts, key=lambda draft: (draft.part, draft.turn))

    def keep(self, message_id: str, drafts: list[Draft]) -> None:
        """Replace all drafts that have this id with `drafts`. If the first is unchanged, it is not written again."""
        number, first = self._first_claim
        stays = bool(drafts) and _encode(drafts[0]) == first
        self._execute("DELETE FROM places WHERE message_id = ? AND rowid != ?", (message_id, number if stays else 0))
        if added := drafts[1:] if stays else drafts:
            self.add(*encoded_drafts(added))

    def sort(self) -> int:
        """Order the drafts by time and return their number. By now each has an id of its own."""
        self._execute(f"CREATE INDEX by_time ON places ({_ORDER})")
        total, highest = self._execute("SELECT count(*), coalesce(max(rowid), 0) FROM places").fetchone()
        self._is_given = bytearray(highest + 1)
        return int(total)

    def latest_channels(self) -> Iterator[tuple[str, int, str]]:
        """Yield each channel id, with the time of its latest draft and the name that the channel has there."""
        return self._execute(
            "SELECT channel_id, max(microseconds), channel FROM places WHERE channel_id != '' GROUP BY 1"
        )

    def in_order(self) -> Iterator[tuple[int, Draft]]:
        """Yield the number and the draft of each message in order of time, skipping those that `take_early` gave."""
        rows = self._execute(f"{_DRAFTS} ORDER BY {_ORDER}")
        while batch := self._next_drafts(rows):
            for number, draft in batch:
                if not self._is_given[number]:
                    self._is_given[number] = True
                    yield number, draft

    def _next_drafts(self, rows: Iterator[tuple[int, int, int]]) -> list[tuple[int, Draft]]:
        places, size = [], 0
        for number, length, offset in rows:
            places.append((number, offset, offset + length))
            if (size := size + length) >= _BATCH_BYTES:
                break
        first = min((start for _, start, _ in places), default=0)
        extent = max((end for _, _, end in places), default=0) - first
        if extent > _MAX_SPREAD * size:
            return [(number, _decode(self._encoding(end - start, start))) for number, start, end in places]
        data = memoryview(self._encoding(extent, first))
        return [(number, _decode(data[start - first : end - first])) for number, start, end in places]

    def take_early(self, message_id: str) -> int | None:
        """Take the draft with this id out of its turn and return its number, unless it came before or was taken."""
        row = self._execute("SELECT rowid FROM places WHERE message_id = ?", (message_id,)).fetchone()
        if not row or self._is_given[row[0]]:
            return None
        self._is_given[row[0]] = True
        return int(row[0])

    def draft(self, number: int) -> Draft:
        return _decode(self._encoding(*self._execute(f"{_DRAFTS} WHERE rowid = ?", (number,)).fetchone()[1:]))

    def above(self, message_id: str) -> str | None:
        """Return the parent of a message that the input lacks, as the ancestors of other drafts name it."""
        row = self._execute("SELECT above FROM absent WHERE message_id = ?", (message_id,)).fetchone()
        return row[0] if row else None
