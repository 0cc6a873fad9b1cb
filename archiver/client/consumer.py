"""The base of followers and replicas: it keeps a checkpoint in a SQLite file that is bound to one URL."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import ClassVar, Self

from archiver.client.checkpoint import Checkpoint
from archiver.client.client import Client, Page, bare_number
from archiver.client.stream import ChangeStream
from archiver.errors import ArchiverError, InvalidInput, LineageUnavailable, Unavailable
from archiver.format.canonical import decode, encode
from archiver.format.fields import Malformed
from archiver.protocol.wire import EVERYTHING, Change, Filters, Unauthorized
from archiver.storage import retry
from archiver.storage.deadline import Overdue

_BARE_NUMBER = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"\w+"\s*:\s*)?"?\d+"?[\s}]*')
"""An older consumer's file may hold `42` or `{"last_sequence": 42}`."""


class Consumer:
    _role: ClassVar[str]
    _application_id: ClassVar[int]
    _tables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, client: Client, path: str | os.PathLike[str], filters: Filters = EVERYTHING) -> None:
        self.client = client
        self.path = Path(path)
        self.filters = filters
        self.checkpoint: Checkpoint | None = None
        """This is the saved checkpoint. It is None until the service has first answered."""
        self.outage: ArchiverError | None = None
        """While `follow` waits to reconnect, this is the reason."""
        self._url = client.url
        self._stream = ChangeStream(client)
        self._stopping = threading.Event()
        if self.path.is_file() and self.path.stat().st_size < 200 and _BARE_NUMBER.fullmatch(self.path.read_bytes()):
            raise bare_number(f"What {self.path} holds")
        with suppress(OSError):  # The file is as private as a corpus. SQLite reports any failure below.
            self.path.touch(0o600, exist_ok=False)
        with self._translating_errors():
            self._db = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            with self._translating_errors():
                self._load()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def rebind(self, url: str) -> None:
        """Continue at `url`, if it has the same identity and the same history so far."""
        self.client.rebind(url, self.checkpoint)
        with self._translating_errors():
            self._db.execute("UPDATE checkpoint SET url = ?", (self.client.url,))
        self._url = self.client.url

    def stop(self) -> None:
        """Make `catch_up` or `follow` return soon. Any thread may call it, and so may a handler."""
        self._stopping.set()
        self._stream.interrupt()

    def _load(self) -> None:
        db = self._db
        # The lock is held until the file is closed, so that overlapping runs cannot both apply an event.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA synchronous = FULL")
        with self._transaction():
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.execute(f"PRAGMA application_id = {self._application_id}")
                for table in ("checkpoint (one INTEGER PRIMARY KEY, url TEXT, document BLOB)", *self._tables):
                    db.execute(f"CREATE TABLE {table}")
            elif db.execute("PRAGMA application_id").fetchone()[0] != self._application_id:
                raise self._wrong_file()
        db.execute("PRAGMA journal_mode = WAL")
        if row := db.execute("SELECT url, document FROM checkpoint").fetchone():
            self._url, self.checkpoint = row[0], decode(row[1], Checkpoint)
            saved = self.checkpoint.context.filters
            if saved != self.filters:
                raise InvalidInput(
                    f"{self.path} was made with the filters {encode(saved).decode()}, not "
                    f"{encode(self.filters).decode()}. Its sequence would skip events under others. Name a new file."
                )
            self.client.expect(self.checkpoint, str(self.path))

    def _wrong_file(self) -> InvalidInput:
        return InvalidInput(f"{self.path} is not a {self._role}'s file, or is damaged. Name a new file.")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Malformed:
            raise self._wrong_file() from None
        except sqlite3.ProgrammingError:
            raise InvalidInput(f"The {self._role} of {self.path} is closed. Use it inside its `with` block.") from None
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise Unavailable(f"Another run holds {self.path}. Try again when it has ended.") from None
            if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise self._wrong_file() from None
            raise Unavailable(f"Cannot use {self.path}: {error}. Mend that and run again.") from error

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._translating_errors(), self._db:
            self._db.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def _advancing(self, checkpoint: Checkpoint) -> Iterator[None]:
        """Open a transaction that commits the block's writes together with the checkpoint."""
        with self._transaction():
            yield
            self._db.execute("REPLACE INTO checkpoint VALUES (1, ?, ?)", (self._url, encode(checkpoint)))
        self.checkpoint = checkpoint

    def _save(self, checkpoint: Checkpoint) -> None:
        with self._advancing(checkpoint):
            pass

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            if self.client.url != self._url:
                raise InvalidInput(
                    f"{self.path} follows {self._url}, not {self.client.url}. If the corpus has moved there, call "
                    "`rebind` with the new URL."
                )
            yield
        finally:
            self._stopping.clear()

    def _pages(self) -> Iterator[Page[Change]]:
        """Read the feed up to its present end. The caller saves each page's checkpoint."""
        while not self._stopping.is_set():
            page = self.client.changes(self.checkpoint, self.filters)
            yield page
            if not page.more:
                return

    def _live_pages(self, prepare: Callable[[], None]) -> Generator[Page[Change], None, None]:
        """Read the stream, and reconnect after any outage. A refusal by the service is raised."""
        failures = 0
        while not self._stopping.is_set():
            try:
                prepare()
                if self._stopping.is_set():
                    return
                checkpoint = self.client.checked_checkpoint(self.checkpoint, "changes", self.filters)
                with closing(self._stream.pages(checkpoint, self._stopping.is_set)) as pages:
                    for page in pages:
                        failures, self.outage = 0, None
                        yield page
                        if self._stopping.is_set():
                            return
            except Unauthorized:
                raise
            except (Unavailable, LineageUnavailable) as error:
                self.outage = error
            except (retry.TransientError, Overdue) as error:
                self.outage = Unavailable(f"Cannot use the corpus service at {self.client.url}: {error}.")
            self._stopping.wait(retry.PAUSES[min(failures, len(retry.PAUSES) - 1)])
            failures += 1
