"""A directory as a store. Each write syncs a temporary file and renames it, so a crash leaves the old or new file."""

import os
import shutil
import stat
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from hashlib import sha256
from io import FileIO
from itertools import count, islice
from pathlib import Path

from archiver.errors import Unavailable
from archiver.runtime.files import sync
from archiver.runtime.parallel import in_threads
from archiver.storage.flock import locked
from archiver.storage.store import (
    STATE,
    UNFINISHED,
    Conflict,
    Denied,
    LocalDisk,
    ObjectTooLarge,
    Part,
    StoredObject,
    Versioned,
    log_call,
)

_BATCH = 1024
_SYNC_ONE_BY_ONE = 256
"""Past this many files, one sync of the whole file system is cheaper than a sync of each."""
_SYNCS_AT_ONCE = 8
"""Syncs that wait together share the disk's flushes."""

_INVALID_PARTS = frozenset(("", ".", ".."))
_serial = count()


class DirectoryStore:
    concurrency = 1
    is_remote = False
    can_list = True

    def __init__(self, root: Path) -> None:
        self.location = str(root)
        self.address = os.path.realpath(root)
        self.disk: LocalDisk | None = self

    def locator(self) -> str:
        return self.location

    def path(self, key: str) -> str:
        if not _INVALID_PARTS.isdisjoint(key.split("/")):
            raise ValueError(f"not a key: {key!r}")
        return f"{self.address}/{key}"

    def get(self, key: str, limit: int) -> bytes | None:
        def whole(file: FileIO, size: int) -> bytes:
            if size > limit:
                raise ObjectTooLarge
            return file.read(size)

        return self._read(key, whole)

    def get_range(self, key: str, start: int, end: int) -> Part | None:
        data = self._read(key, lambda file, _: os.pread(file.fileno(), end - start, start))
        return None if data is None else Part(data)

    def _read(self, key: str, read: Callable[[FileIO, int], bytes]) -> bytes | None:
        log_call("read", self.location, key)
        try:
            # Without O_NONBLOCK, a pipe in a stranger's archive would hang the reader.
            with open(os.open(self.path(key), os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                return read(file, status.st_size) if stat.S_ISREG(status.st_mode) else None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise self._failure("read", key, error) from error

    def get_versioned(self, key: str, limit: int) -> Versioned | None:
        data = self.get(key, limit)
        return None if data is None else Versioned(data, sha256(data).hexdigest())

    def put(self, objects: Iterable[tuple[str, bytes]]) -> None:
        self.adopt(self.stage(objects))

    def stage(self, objects: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, str]]:
        folder = None
        for key, data in objects:
            folder = folder or self.staging_folder()
            with self._reporting("write", key):
                write_public(temporary := f"{folder}/{os.getpid()}-{next(_serial)}", data)
            yield key, temporary

    def staging_folder(self) -> str:
        with self._reporting("write", UNFINISHED):
            if not os.path.isdir(folder := self.path(UNFINISHED)):
                self._sync(self._make_folder(os.path.dirname(folder), set()))
                os.makedirs(folder, 0o700, exist_ok=True)
        return folder

    def adopt(self, files: Iterable[tuple[str, str]]) -> None:
        folders: set[str] = set()
        denied: dict[str, str] = {}

        def move(batch: list[tuple[str, str]]) -> None:
            with self._reporting("write", ""):
                self._sync([temporary for _, temporary in batch])
            for key, temporary in batch:
                log_call("write", self.location, key)
                path = self.path(key)
                try:
                    self._make_folder(path.rpartition("/")[0], folders)
                    os.replace(temporary, path)
                except PermissionError as error:
                    denied[key] = self._failure("write", key, error).message
                except OSError as error:
                    raise self._failure("write", key, error) from error

        # Threads wait for the disk, so that whatever makes the files need not stop while a batch is synced.
        remaining = iter(files)
        batches = iter(lambda: list(islice(remaining, _BATCH)), [])
        move(next(batches, []))
        deque(in_threads(move, batches, 2), maxlen=0)
        with self._reporting("write", ""):
            self._sync(folders)
        if denied:
            raise Denied(denied)

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        with self._reporting("write", key), locked(Path(self.staging_folder()).parent, 60, self.location):
            current = self.get_versioned(key, sys.maxsize)
            if (current.version if current else None) != version:
                raise Conflict
            self.put([(key, data)])
        return sha256(data).hexdigest()

    def delete(self, keys: Iterable[str]) -> None:
        folders, denied = set(), {}
        for key in keys:
            log_call("delete", self.location, key)
            with self._reporting("delete", key), suppress(FileNotFoundError, NotADirectoryError):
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
        with self._reporting("delete", ""):
            self._sync(folders)
        if denied:
            raise Denied(denied)

    def list(self, prefix: str) -> Iterator[StoredObject]:
        for key in self.keys(prefix):
            with self._reporting("list", prefix), suppress(FileNotFoundError):
                status = os.lstat(f"{self.address}/{key}")
                yield StoredObject(key, status.st_size, status.st_mtime, None)

    def keys(self, prefix: str) -> Iterator[str]:
        log_call("list", self.location, prefix)
        with (
            self._reporting("list", prefix),
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(f"{self.address}/{prefix}") as children,
        ):
            for child in children:
                if child.is_dir(follow_symlinks=False):
                    yield from self.keys(f"{prefix}{child.name}/")
                else:
                    yield prefix + child.name

    @contextmanager
    def exclusive(self, wait: float) -> Iterator[None]:
        is_new = not os.path.isdir(self.address)
        with self._reporting("write", ""):
            self._sync(self._make_folder(self.address, set()))
        with locked(Path(self.address), wait, self.location):
            shutil.rmtree(self.path(UNFINISHED), ignore_errors=True)  # A killed run may have left files there.
            try:
                yield
            finally:
                shutil.rmtree(self.path(UNFINISHED), ignore_errors=True)
                with suppress(OSError):
                    os.rmdir(self.path(STATE.rstrip("/")))
                if is_new:
                    with suppress(OSError):  # A first run that is refused must leave nothing behind.
                        os.rmdir(self.address)

    def lock_holder(self) -> str | None:
        """Workers only stage their files, and the holder of the lock adopts them."""
        return None

    def on_behalf_of(self, holder: str | None) -> AbstractContextManager[None]:
        return nullcontext()

    def _make_folder(self, folder: str, changed: set[str]) -> set[str]:
        """Creates the folder. Returns `changed`, to which it adds the folders that the caller must sync."""
        if folder not in changed and not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder), changed)
            with suppress(FileExistsError):
                os.mkdir(folder)
                os.chmod(folder, os.stat(folder).st_mode | 0o055)  # A web server needs this under any umask.
        changed.add(folder)
        return changed

    def _sync(self, paths: Collection[str]) -> None:
        if len(paths) > _SYNC_ONE_BY_ONE and sys.platform == "linux":
            _sync_file_system(self.address)
            return
        deque(in_threads(sync, paths, min(len(paths), _SYNCS_AT_ONCE)), maxlen=0)

    @contextmanager
    def _reporting(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(verb, key, error) from error

    def _failure(self, verb: str, key: str, error: OSError) -> Unavailable:
        where = os.path.join(self.location, key)
        return Unavailable(f"Cannot {verb} {where}: {error.strerror or error}. Mend that and run again.")


def write_public(path: str, data: bytes) -> None:
    """Writes a file that a web server can read, whatever the umask."""
    with open(path, "wb") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(data)


def _sync_file_system(path: str) -> None:
    import ctypes

    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
