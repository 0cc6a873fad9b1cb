"""A directory as a store. A file is written aside, synced and then renamed, so a crash leaves it old or new."""

import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count, islice
from pathlib import Path

from archiver.errors import Unavailable
from archiver.runtime.files import sync
from archiver.storage.flock import locked
from archiver.storage.store import STATE, Conflict, Denied, Entry, TooLarge, Versioned

UNFINISHED = f"{STATE}unfinished"
_BATCH = 1024
_SYNC_ONE_BY_ONE = 256
"""Past this many files, one sync of the whole file system is cheaper than a sync of each."""

_NO_NAMES = frozenset(("", ".", ".."))
_serial = count()


class DirectoryStore:
    requests = 1

    def __init__(self, root: Path) -> None:
        self.location = str(root)
        self.address = os.path.realpath(root)

    def path(self, key: str) -> str:
        if not _NO_NAMES.isdisjoint(key.split("/")):
            raise ValueError(f"not a key: {key!r}")
        return f"{self.address}/{key}"

    def get(self, key: str, limit: int) -> bytes | None:
        try:
            # Without O_NONBLOCK, a pipe in a stranger's archive would hang the reader.
            with open(os.open(self.path(key), os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return None
                if status.st_size > limit:
                    raise TooLarge
                return file.read(status.st_size)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise self._failure("read", key, error) from error

    def get_versioned(self, key: str, limit: int) -> Versioned | None:
        data = self.get(key, limit)
        return None if data is None else Versioned(data, sha256(data).hexdigest())

    def put(self, objects: Iterable[tuple[str, bytes]]) -> None:
        def written_aside() -> Iterator[tuple[str, str]]:
            folder = None
            for key, data in objects:
                try:
                    folder = folder or self.unfinished()
                    write_public(aside := f"{folder}/{os.getpid()}-{next(_serial)}", data)
                except OSError as error:
                    raise self._failure("write", key, error) from error
                yield key, aside

        self.adopt(written_aside())

    def unfinished(self) -> str:
        """A private folder on the store's own disk, for files on their way in. It lasts while the lock is held."""
        with self._doing("write", UNFINISHED):
            made: set[str] = set()
            if not os.path.isdir(folder := self.path(UNFINISHED)):
                self._make_folder(os.path.dirname(folder), made)
                os.makedirs(folder, 0o700, exist_ok=True)
                self._sync(made)
        return folder

    def adopt(self, files: Iterable[tuple[str, str]]) -> None:
        """As `put`, for files beneath `unfinished`, which are moved instead of copied."""
        folders: set[str] = set()
        remaining, denied = iter(files), {}
        while batch := list(islice(remaining, _BATCH)):
            with self._doing("write", ""):
                self._sync([aside for _, aside in batch])
            for key, aside in batch:
                path = self.path(key)
                try:
                    self._make_folder(path.rpartition("/")[0], folders)
                    os.replace(aside, path)
                except PermissionError as error:
                    denied[key] = self._failure("write", key, error).message
                except OSError as error:
                    raise self._failure("write", key, error) from error
        with self._doing("write", ""):
            self._sync(folders)
        if denied:
            raise Denied(denied)

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        with self._doing("write", key), locked(Path(self.unfinished()).parent, 60, self.location):
            current = self.get_versioned(key, sys.maxsize)
            if (current.version if current else None) != version:
                raise Conflict
            self.put([(key, data)])
        return sha256(data).hexdigest()

    def delete(self, keys: Iterable[str]) -> None:
        folders, denied = set(), {}
        for key in keys:
            with self._doing("delete", key), suppress(FileNotFoundError, NotADirectoryError):
                try:
                    os.unlink(self.path(key))
                except PermissionError as error:
                    denied[key] = self._failure("delete", key, error).message
                    continue
                folder = os.path.dirname(self.path(key))
                with suppress(OSError):  # A bucket has no empty folders either.
                    while folder != self.address:
                        os.rmdir(folder)
                        folders.discard(folder)
                        folder = os.path.dirname(folder)
                folders.add(folder)
        with self._doing("delete", ""):
            self._sync(folders)
        if denied:
            raise Denied(denied)

    def list(self, prefix: str) -> Iterator[Entry]:
        with (
            self._doing("list", prefix),
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(f"{self.address}/{prefix}") as children,
        ):
            for child in children:
                if child.is_dir(follow_symlinks=False):
                    yield from self.list(f"{prefix}{child.name}/")
                else:
                    with suppress(FileNotFoundError):
                        status = child.stat(follow_symlinks=False)
                        yield Entry(prefix + child.name, status.st_size, status.st_mtime, None)

    @contextmanager
    def exclusive(self, wait: float) -> Iterator[None]:
        with self._doing("write", ""):
            made: set[str] = set()
            is_new = not os.path.isdir(self.address)
            self._make_folder(self.address, made)
            self._sync(made)
        with locked(Path(self.address), wait, self.location):
            shutil.rmtree(self.path(UNFINISHED), ignore_errors=True)  # What a killed run left.
            try:
                yield
            finally:
                shutil.rmtree(self.path(UNFINISHED), ignore_errors=True)
                with suppress(OSError):
                    os.rmdir(self.path(STATE.rstrip("/")))
                if is_new:
                    with suppress(OSError):  # A refused first run leaves nothing.
                        os.rmdir(self.address)

    def _make_folder(self, folder: str, changed: set[str]) -> None:
        """Adds the folder, and each one above it that gains an entry, to `changed`."""
        if folder not in changed and not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder), changed)
            with suppress(FileExistsError):
                os.mkdir(folder)
                os.chmod(folder, os.stat(folder).st_mode | 0o055)  # For a web server, whatever the umask.
        changed.add(folder)

    def _sync(self, paths: Collection[str]) -> None:
        if len(paths) > _SYNC_ONE_BY_ONE and sys.platform == "linux":
            _sync_file_system(self.address)
            return
        for path in paths:
            sync(path)

    @contextmanager
    def _doing(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(verb, key, error) from error

    def _failure(self, verb: str, key: str, error: OSError) -> Unavailable:
        where = os.path.join(self.location, key)
        return Unavailable(f"Cannot {verb} {where}: {error.strerror or error}. Mend that and run again.")


def write_public(path: str, data: bytes) -> None:
    """A new file that a web server can read, whatever the umask."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    try:
        os.fchmod(descriptor, 0o644)
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _sync_file_system(path: str) -> None:
    import ctypes

    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
