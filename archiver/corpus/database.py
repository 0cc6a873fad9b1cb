"""Opens a corpus file, and runs read and write transactions on it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from archiver.corpus import schema
from archiver.corpus.view import View, damaged
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, LineageUnavailable, NotFound, Unavailable
from archiver.format.documents import expect_identity

AnyView = TypeVar("AnyView", bound=View)

DEFAULT_WAIT = 300.0
"""A writer waits this many seconds for another writer, such as a long import."""
CACHE_KIB = 32_768

_WAIT_SLICE = 0.25  # SQLite's wait for a lock cannot be interrupted, so we make many short waits.
_ENVIRONMENT_ERRORS = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_READONLY,
}  # fmt: skip


@contextmanager
def translated(name: str) -> Iterator[None]:
    """Turn SQLite's errors into the product's. An error in one of our own statements is raised unchanged."""
    try:
        yield
    except sqlite3.Error as error:
        code = _code(error)
        if code == sqlite3.SQLITE_NOTADB:
            raise _not_a_corpus(name) from None
        if code == sqlite3.SQLITE_CORRUPT:
            raise damaged(name, str(error)) from None
        if code in _ENVIRONMENT_ERRORS:
            raise Unavailable(f"{name}: {error}. Check the disk and the permissions, and run again.") from None
        raise


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _not_a_corpus(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is not a corpus file. Give one that `archiver import`, `restore` or `fork` made.")


class Corpus(AbstractContextManager["Corpus"]):
    """One connection to a corpus file. Any thread may use it, but only for one transaction at a time."""

    def __init__(self, path: str | os.PathLike[str], wait: float = DEFAULT_WAIT) -> None:
        self.name = os.fspath(path)
        self.path = Path(os.path.realpath(path))
        self._wait = wait
        if not self.path.exists():
            raise NotFound(f"There is no corpus at {self.name}. Check the path; `archiver import` makes a new one.")
        if not self.path.is_file():
            raise _not_a_corpus(self.name)
        self._opened = self.path.stat()
        self._writable = os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)
        # Even a reader creates a log beside the file. Where it cannot, and there is none, the file is immutable.
        self._frozen = not self._writable and not os.path.exists(f"{self.path}-wal")
        mode = "mode=rw" if self._writable else "immutable=1" if self._frozen else "mode=ro"
        with translated(self.name):
            self._connection = sqlite3.connect(
                f"{self.path.as_uri()}?{mode}", timeout=min(wait, _WAIT_SLICE), uri=True, isolation_level=None,
                check_same_thread=False,
            )  # fmt: skip
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        if self._execute("PRAGMA application_id") != [(schema.APPLICATION_ID,)]:
            raise _not_a_corpus(self.name)
        [(version,)] = self._execute("PRAGMA user_version")
        if not 1 <= version <= schema.VERSION:
            raise InvalidInput(
                f"{self.name} has schema version {version}, but this archiver knows only versions up to "
                f"{schema.VERSION}. It was written by a later version: upgrade this one."
            )
        for setting in ("synchronous = FULL", "fullfsync = ON", "trusted_schema = OFF", f"cache_size = -{CACHE_KIB}"):
            self._execute(f"PRAGMA {setting}")
        self._execute("PRAGMA secure_delete = ON")  # Only some builds of SQLite overwrite deleted rows by default.
        self._execute(f"PRAGMA journal_size_limit = {64 * 2**20}")

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def read(self, corpus_id: str | None = None, lineage: str | None = None) -> Iterator[View]:
        """Read the corpus as it is now, if it has the expected identity. A reader never blocks a writer."""
        with self._transaction("BEGIN", View) as view:
            expect_identity(self.name, view.identity, corpus_id, lineage)
            yield view

    def check_undisturbed(self) -> None:
        """Check that the file has not changed. A reader without write access holds no lock that would prevent it."""
        if self._frozen and self.path.stat().st_mtime_ns != self._opened.st_mtime_ns:
            raise Unavailable(f"{self.name} changed while it was read without write access. Run again.")

    @contextmanager
    def write(self, corpus_id: str | None = None, lineage: str | None = None) -> Iterator[Write]:
        """Write atomically and durably. The identity cannot change between its check and the commit."""
        with self._transaction("BEGIN IMMEDIATE" if self._writable else "BEGIN", Write) as write:
            expect_identity(self.name, write.identity, corpus_id, lineage)
            write.check_not_preparing()
            if write.backed_up_at:
                raise InvalidInput(
                    f"{self.name} is a backup, taken {write.backed_up_at}, and takes no writes: one lineage never has "
                    "two writers. Make a corpus of it with `archiver restore` or `archiver fork`."
                )
            if not self._writable:
                raise Unavailable(f"{self.name} or its folder is read-only. Check the permissions, and run again.")
            yield write
            self._check_in_place()
            self._execute("COMMIT")

    @contextmanager
    def _transaction(self, begin: str, kind: type[AnyView]) -> Iterator[AnyView]:
        self._check_in_place()
        with translated(self.name):
            self._execute(begin)
            try:
                self._execute("PRAGMA schema_version")  # SQLite takes the transaction's snapshot at its first read.
                with closing(kind(self._connection, self.name)) as view:
                    yield view
            finally:
                self._connection.rollback()

    def _check_in_place(self) -> None:
        """SQLite would go on using a file that has been deleted or replaced, and those writes would be lost."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self.path.stat(), self._opened):
                return
        raise LineageUnavailable(f"{self.name} was moved, deleted or replaced while it was open. Start again.")

    def _execute(self, statement: str, *values: object) -> list[Any]:
        """Return the statement's rows. While another run holds the file, the statement is tried again."""
        deadline = time.monotonic() + self._wait
        while True:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise
            if time.monotonic() >= deadline:
                raise Unavailable(f"Another run holds {self.name}, and did not finish within {self._wait:g} s.")
            time.sleep(0.001)

    def empty_log(self) -> None:
        """Try to move the write-ahead log into the file that was opened, wherever that file is now."""
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def scrub(self) -> None:
        """Erase the text that a takedown left in free pages and in the log. It is safe to kill and repeat this."""
        with translated(self.name):
            due = self._execute("SELECT history_lineage FROM unscrubbed")
            if not due or not self._writable:
                return
            self._execute("VACUUM")
            deadline = time.monotonic() + self._wait
            while self._execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() >= deadline:
                    raise Unavailable(
                        f"The takedown is recorded, but another run is still reading the old text in {self.name}. "
                        "When it has finished, run this again to clear the file."
                    )
                time.sleep(0.01)
            for (lineage,) in due:
                self._execute("DELETE FROM unscrubbed WHERE history_lineage = ?", lineage)
