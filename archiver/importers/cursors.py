"""A cursor records how far a source has been imported, so that the next run can pass over the rest.

Cursors are private rows of the corpus, and are written in the transaction of the import that they describe. Deleting
one is always safe: the source is then read again, and its messages are found to be duplicates. A cursor holds no text
of a message, no file's name, and no name of anything that was left out.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256

import msgspec

from archiver import __version__
from archiver.corpus import schema
from archiver.corpus.view import View
from archiver.corpus.write import Write
from archiver.importers.drafts import Choices
from archiver.importers.files import RecordStart
from archiver.importers.settings import Settings

_VERSION = f"{__version__}/1"
"""Another release may read what this one could not, so it ignores these cursors."""


class Stretch(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A run of records that is read or passed over as a whole. Only a file that can grow at its end has several."""

    records: int = 0
    excluded: int = 0
    skipped_files: int = 0
    is_open: bool = False
    """Whether every import reads it again, because it has a record that was rejected, is cut or can be amended."""
    withholds: bool = False
    """Whether it marks a message as private or deleted. It is read beside anything new, which may hold a copy."""
    start: RecordStart | None = None


class FileMark(msgspec.Struct, array_like=True, gc=False):
    key: bytes
    """The digest of the file's path within its source."""
    size: int
    digest: bytes
    parts: list[Stretch] = []
    stamp: bytes = b""
    """A digest of the file's inode and times, if it had settled. While they stay the same, so does its content."""


class Cursor(msgspec.Struct):
    version: str = _VERSION
    lineage: str = ""
    """A takedown or correction changes what the records count as, so local files are read again after one."""
    lists: bytes = b""
    files: list[FileMark] = []
    position: bytes = b""
    """The place in a mailbox or web archive, in the encoding of the module that fetches from it."""
    formats: list[str] = []
    selected: list[tuple[str, str]] = []
    """The values of --only that selected something, as in `Drafted.selected`."""
    personal_lists: list[str] = []
    """The one list that is taken from a personal mailbox, or else numbers that stand for its several lists."""


def cursor_name(place: str, choices: Choices, settings: Settings) -> str:
    """Other options take other messages, so each set of options has a cursor of its own."""
    options = {name: value for name, value in asdict(choices).items() if name != "known_chat"}
    spelled = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in options.items()}
    return sha256(ascii((place, spelled, sorted(settings.items()))).encode()).hexdigest()[:32]


def decoded(stored: bytes | None, reread: bool) -> Cursor:
    """Return the stored cursor, or a fresh one that remembers only which list is taken from a personal mailbox."""
    with suppress(msgspec.DecodeError):
        cursor = msgspec.msgpack.decode(stored or b"", type=Cursor)
        if cursor.version == _VERSION and not reread:
            return cursor
        if len(cursor.personal_lists) == 1:
            return Cursor(personal_lists=cursor.personal_lists)
    return Cursor()


def cursors_of(view: View) -> dict[str, bytes]:
    return dict(view.rows_of_version_2("SELECT source, cursor FROM source_cursors"))


def store_cursors(write: Write, cursors: Mapping[str, bytes]) -> None:
    """Store the rows that differ. A caller may keep small values of its own here, under names that have a colon."""
    schema.upgrade(write.connection)
    write.connection.executemany(
        """INSERT INTO source_cursors VALUES (?, ?)
        ON CONFLICT (source) DO UPDATE SET cursor = excluded.cursor WHERE cursor != excluded.cursor""",
        cursors.items(),
    )
