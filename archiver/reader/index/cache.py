"""The cache folder of one lineage at one destination: the index, small documents, and a run's scratch files."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from archiver.errors import ArchiverError, Unavailable
from archiver.format.canonical import digest
from archiver.format.documents import Identified, Snapshot
from archiver.reader.index.tables import Index
from archiver.runtime.files import sync
from archiver.storage.flock import locked

INDEX_VERSION = 2
"""Raise this when the index's tables or rows change, including the site's. tests/site/test_versions.py checks."""

_KEEP_DOCUMENTS = 86_400


def cache_root() -> Path:
    if moved := os.environ.get("ARCHIVER_CACHE_DIR"):
        return Path(moved)
    import platformdirs

    return platformdirs.user_cache_path("archiver")


class Cache:
    def __init__(self, folder: Path) -> None:
        self.scratch = folder / "scratch"
        """This folder is empty when a run starts, and is removed when it ends."""
        self.folder = folder
        self._documents = folder / "documents"
        self._database = folder / "index.sqlite"
        self._seal = folder / "seal"
        self._index: Index | None = None

    def get(self, sha256: str) -> bytes | None:
        try:
            os.utime(self._documents / sha256)
            return (self._documents / sha256).read_bytes()
        except OSError:
            return None

    def keep(self, sha256: str, data: bytes) -> None:
        with suppress(OSError):
            self._documents.mkdir(exist_ok=True)
            (self._documents / sha256).write_bytes(data)

    def index(self) -> Index:
        """Open the index of the last run, or an empty one if that run died or anything has touched the file since."""
        if not self._index:
            sound = self._is_sealed()
            _remove(self._seal)
            if not sound:
                for path in self.folder.glob(f"{self._database.name}*"):
                    _remove(path)
            self._index = Index(self._database)
        return self._index

    @contextmanager
    def sealed_index_of(self, other: Identified) -> Iterator[Path | None]:
        """Lock this destination's cache of another lineage, and give the file of its index if that is sound."""
        cache = Cache(cache_root() / other.corpus_id / other.history_lineage / self.folder.name)
        with locked(cache.folder, 0, str(cache.folder)):
            yield cache._database if cache._is_sealed() else None

    def close(self, sound: bool) -> None:
        _remove(self.scratch)
        if not self._index:
            return
        self._index.close()
        with suppress(OSError):
            if sound:
                sync(self._database)
                self._seal.write_bytes(self._state())
            for path in self._documents.iterdir():
                if path.stat().st_mtime < time.time() - _KEEP_DOCUMENTS:
                    path.unlink()

    def _is_sealed(self) -> bool:
        with suppress(OSError):
            return self._seal.read_bytes() == self._state()
        return False

    def _state(self) -> bytes:
        """Describe the index file cheaply. Reading all of it to check it would cost more than a small run does."""
        status = self._database.stat()
        return f"index {INDEX_VERSION} {status.st_size} {status.st_mtime_ns}".encode()


@contextmanager
def open_cache(identity: Identified, address: str, wait: float, name: str) -> Iterator[Cache]:
    """Lock and open the cache. A temporary one is used if the user has no writable cache folder."""
    folder = cache_root() / identity.corpus_id / identity.history_lineage / digest(os.fsencode(address))[:32]
    with ExitStack() as stack:
        with suppress(OSError):
            cache_root().mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(folder) and os.access(folder, os.W_OK):
            stack.enter_context(locked(folder, wait, name))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="archiver-")))
        yield stack.enter_context(cache_in(folder))


@contextmanager
def cache_in(folder: Path) -> Iterator[Cache]:
    cache, sound = Cache(folder), False
    _remove(cache.scratch)
    cache.scratch.mkdir()
    try:
        yield cache
        sound = True
    except ArchiverError:
        sound = True  # Closing rolls back what a refused run added.
        raise
    except sqlite3.DatabaseError as error:
        raise Unavailable(
            f"The cache in {folder} failed: {error}. The next run rebuilds it; ARCHIVER_CACHE_DIR moves it."
        ) from error
    finally:
        cache.close(sound)


def forget_removed_text(snapshot: Snapshot) -> None:
    """Deletes the caches of other lineages after a takedown. Every run does so, as it may have been made elsewhere."""
    for lineage in (cache_root() / snapshot.corpus_id).glob("*") if snapshot.removals else ():
        if lineage.name != snapshot.history_lineage:
            for folder in lineage.glob("*"):
                with suppress(Unavailable, OSError), locked(folder, 0, str(folder)):  # One in use goes next time.
                    _remove(folder)
            with suppress(OSError):
                lineage.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
