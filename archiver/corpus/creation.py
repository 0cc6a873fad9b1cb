"""Creates a corpus file. It is built in a private folder beside its path, and appears there whole or not at all."""

import fcntl
import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from archiver.corpus import schema
from archiver.corpus.database import CACHE_KIB, DEFAULT_WAIT, Corpus, translated
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, Unavailable
from archiver.format.canonical import encode
from archiver.format.documents import ForkAncestry, Identity
from archiver.runtime.files import sync


def new_id() -> str:
    return str(uuid.uuid4())


class NewCorpus(Write):
    """A corpus that is being built. Its identity is written last, so a stray copy of the file accepts no writes."""

    def __init__(self, connection: sqlite3.Connection, name: str, identity: Identity | None) -> None:
        self.identity = identity or Identity(corpus_id=new_id(), history_lineage=new_id())
        self.fork_ancestry: ForkAncestry | None = None
        super().__init__(connection, name)

    def _read_witness(self) -> None:
        self.sequence_floor, self.backed_up_at = 0, None

    def finish(self) -> None:
        """Write the fork's marker, the identity and then the ancestry. A trigger clears the marker if all agree."""
        execute, identity = self.connection.execute, (self.identity.corpus_id, self.identity.history_lineage)
        ancestry = self.fork_ancestry
        fork = (*identity, encode(ancestry).decode())
        floor = max(self.sequence_floor, ancestry.through_sequence if ancestry else 0)
        schema.create_triggers(self.connection)
        if ancestry and ancestry.through_sequence >= self.at:  # Skip this once the fork has its own events.
            execute("INSERT INTO fork_preparation VALUES (1, ?, ?, ?)", fork)
        execute("INSERT INTO corpus_identity VALUES (1, ?, ?, ?, ?)", (*identity, floor, self.backed_up_at))
        execute("INSERT OR IGNORE INTO used_lineages VALUES (?)", (self.identity.history_lineage,))
        if ancestry:
            execute("INSERT INTO fork_ancestry VALUES (1, ?, ?, ?)", fork)
        self.check_not_preparing()
        execute("COMMIT")
        if not self.backed_up_at:  # A backup uses no WAL, so it stays one file that any medium can hold.
            execute("PRAGMA journal_mode = WAL").fetchall()


@contextmanager
def creating(path: str | os.PathLike[str], identity: Identity | None = None) -> Iterator[NewCorpus]:
    """Build a corpus, which exists once the block has ended without an exception. It never replaces a file."""
    _refuse_existing(path)
    with _locked_build_folder(path, DEFAULT_WAIT) as folder:
        _refuse_existing(path)
        with _building(path, folder, identity) as new_corpus:
            yield new_corpus


@contextmanager
def writing(path: str | os.PathLike[str], wait: float = DEFAULT_WAIT) -> Iterator[Write]:
    """Open a write transaction, creating the corpus if needed. An exception leaves it as it was, or absent."""
    if not os.path.lexists(path):
        with _locked_build_folder(path, wait) as folder:
            if not os.path.lexists(path):
                with _building(path, folder) as new_corpus:
                    yield new_corpus
                return
    with Corpus(path, wait) as corpus, corpus.write() as write:
        yield write


class _RollBack(Exception):
    pass


@contextmanager
def rolled_back(path: str | os.PathLike[str]) -> Iterator[Write]:
    """Like `writing`, but the transaction is always rolled back. So a dry run counts just what a real one would."""
    with (
        tempfile.TemporaryDirectory() as folder,
        suppress(_RollBack),
        writing(path if os.path.lexists(path) else Path(folder, "corpus")) as write,
    ):
        yield write
        raise _RollBack


def clear_workshop(path: Path) -> None:
    """Remove the build folder of a run that was killed while it created this file."""
    if _build_folder_of(path).exists():
        with suppress(Unavailable), _locked_build_folder(path, 0):
            pass


def orphaned_logs(path: Path) -> list[Path]:
    return sorted(other for other in path.parent.iterdir() if other.name.startswith(f"{path.name}-wal.orphaned-"))


def _refuse_existing(path: str | os.PathLike[str]) -> None:
    if os.path.lexists(path):
        raise InvalidInput(f"{os.fspath(path)} already exists, and is never overwritten. Give a path that is free.")


def _build_folder_of(path: str | os.PathLike[str]) -> Path:
    return Path(path).absolute().with_name(f".{Path(path).name}.unfinished")


@contextmanager
def _locked_build_folder(path: str | os.PathLike[str], wait: float) -> Iterator[Path]:
    """The folder's lock makes two creators take turns, and shows whether a run is still using the folder."""
    folder, deadline = _build_folder_of(path), time.monotonic() + wait
    if not os.path.basename(path):
        raise InvalidInput(f"Cannot make {os.fspath(path)!r}: a corpus is one file. Give a file's name.")
    if not folder.parent.is_dir():
        raise InvalidInput(f"Cannot make {os.fspath(path)}: there is no folder {folder.parent}. Make that first.")
    while (descriptor := _try_to_lock(folder)) is None:
        if time.monotonic() >= deadline:
            raise Unavailable(f"Another run is making {os.fspath(path)}, and did not finish within {wait:g} s.")
        time.sleep(0.05)
    try:
        for stale in folder.iterdir():
            stale.unlink()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def _try_to_lock(folder: Path) -> int | None:
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            return descriptor
    os.close(descriptor)
    return None


@contextmanager
def _building(path: str | os.PathLike[str], folder: Path, identity: Identity | None = None) -> Iterator[NewCorpus]:
    name, file = os.fspath(path), folder / "draft"
    file.touch(0o600, exist_ok=False)
    with translated(name), closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as connection:
        # One fsync at the end makes the file durable. The journal is small, as it restores only an empty schema.
        connection.executescript(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
            f"PRAGMA secure_delete = ON; PRAGMA cache_size = -{CACHE_KIB}"
        )
        schema.create_tables(connection)
        connection.execute("BEGIN")
        new_corpus = NewCorpus(connection, name, identity)
        yield new_corpus
        new_corpus.finish()
    sync(file)
    _refuse_existing(path)
    _set_logs_aside(name)
    try:
        os.link(file, path)
    except OSError:  # Another process has just created the path, or the file system has no hard links.
        _refuse_existing(path)
        file.rename(path)
    file.unlink(missing_ok=True)
    sync(folder.parent)


def _set_logs_aside(name: str) -> None:
    """Rename an earlier file's log, which SQLite would apply to the new file. It may hold writes, so it is kept."""
    Path(f"{name}-shm").unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        log = Path(f"{name}-wal")
        if log.stat().st_size:
            log.rename(f"{log}.orphaned-{new_id()[:8]}")
        else:
            log.unlink()
