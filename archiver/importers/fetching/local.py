"""Compares the files beneath a path with its cursor. Content decides, since a fresh checkout has new times."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from archiver.importers.cursors import Cursor, FileMark
from archiver.importers.files import Unread, is_attachment, paths_under, status_of
from archiver.importers.formats import FORMATS
from archiver.importers.sources import Fetched, SourceFile
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress

_DIGEST_BYTES = 16
_CHUNK = 2**18
_SAMPLE = 16
_SETTLED_SECONDS = 3
"""Some file systems round times to two seconds, so a file that changed just now could change again unnoticed."""
_LISTS = sorted({name for kind in FORMATS if kind.reads_companions for name in kind.companions})
_NEVER_READ = {name for kind in FORMATS if not kind.reads_companions for name in kind.companions}
_FOLDERS_ABOVE = 8
"""A chat format looks this far above a file for the lists of its export."""


def fetch(given: str, cursor: Cursor, jobs: int, progress: Progress) -> Fetched:
    entries = list(paths_under(given))
    paths = [entry for entry in entries if not isinstance(entry, Unread)]
    lists = _digest_of_lists(given, [path for _, path in paths])
    # The lists say which channels are public, so a change in them may bring out messages of any file.
    marks = {mark.key: mark for mark in cursor.files} if lists == cursor.lists else {}
    files: list[SourceFile | Unread] = [entry for entry in entries if isinstance(entry, Unread)]
    has_news = not cursor.lineage
    keyed = ((label, path, _key(label.removeprefix(given).lstrip("/"), path)) for label, path in paths)
    marked = ((label, path, key, marks.pop(key, None)) for label, path, key in keyed)
    threads = jobs if _are_large([path for _, path in paths]) else 1
    for done, found in enumerate(in_threads(lambda file: _compared_if_present(*file), marked, threads)):
        if done % 500 == 0:
            progress.step("Looking for changes", done, len(paths))
        if found:
            files.append(found)
            is_same = found.earlier and found.now and found.earlier.size == found.now.size
            has_news |= not is_same and os.path.basename(found.path) not in _NEVER_READ
    # Without a file, a personal mailbox that had several lists may have only one, which is then taken.
    has_news |= bool(marks) and len(cursor.personal_lists) > 1
    return Fetched(given, files, has_news, lists=lists)


def _key(name: str, path: str) -> bytes:
    """A pipermail volume is read together with the pages in the folder of its name, so those are part of its key."""
    pages: list[str] = []
    if name.endswith((".txt", ".txt.gz")) and os.path.isdir(folder := path.rpartition(".txt")[0]):
        pages = sorted(os.listdir(folder))
    return sha256(os.fsencode("\0".join([name, *pages]))).digest()[:8]


def _are_large(paths: list[str]) -> bool:
    """Threads hash large files side by side, but would only hinder each other on small ones. A sample decides."""
    sample = paths[:: len(paths) // _SAMPLE + 1]
    with suppress(FileNotFoundError):
        return len(sample) > 1 and sum(map(os.path.getsize, sample)) >= _CHUNK // 2 * len(sample)
    return False


def _compared_if_present(label: str, path: str, key: bytes, mark: FileMark | None) -> SourceFile | None:
    """A mail reader may move a file of a Maildir at any time. The next run finds it under its new name."""
    with suppress(FileNotFoundError):
        return _compared(label, path, key, mark)
    return None


def _compared(label: str, path: str, key: bytes, mark: FileMark | None) -> SourceFile:
    status, stamp = status_of(path), _stamp_of(path)
    if mark and stamp and stamp == mark.stamp:
        return SourceFile(label, path, replace(mark, parts=[]), mark, status)
    digest, size = sha256(), 0
    if path.endswith("/HEAD"):
        digest.update(_tips_of_repository(Path(path).parent))
    begins_the_same = mark is not None and mark.size == 0 and mark.digest == digest.digest()[:_DIGEST_BYTES]
    if not is_attachment(path):
        with open(path, "rb", buffering=0) as stream:
            while chunk := stream.read(min(_CHUNK, mark.size - size) if mark and size < mark.size else _CHUNK):
                digest.update(chunk)
                size += len(chunk)
                if mark and size == mark.size:
                    begins_the_same = mark.digest == digest.digest()[:_DIGEST_BYTES]
    now = FileMark(key, size, digest.digest()[:_DIGEST_BYTES], stamp=stamp)
    return SourceFile(label, path, now, mark if begins_the_same else None, status)


def _stamp_of(path: str) -> bytes:
    """Writing to a file sets its inode's time of change, which no program can set back."""
    if path.endswith("/HEAD") or is_attachment(path):
        return b""
    status = os.stat(path)
    if time.time() - status.st_ctime < _SETTLED_SECONDS:
        return b""
    return sha256(b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).digest()[:8]


def _tips_of_repository(folder: Path) -> bytes:
    """The file HEAD stands for a whole git repository, whose content follows from its branches."""
    files = [folder / "packed-refs", folder / "shallow", *folder.glob("refs/heads/**/*"), *folder.glob("reftable/*")]
    return b"\0".join(file.read_bytes() for file in sorted(files) if file.is_file())


def _digest_of_lists(given: str, paths: list[str]) -> bytes:
    root = Path(given).resolve()
    above = [str(folder / name) for folder in root.parents[:_FOLDERS_ABOVE] for name in _LISTS]
    within = [path for path in paths if os.path.basename(path) in _LISTS]
    digest = sha256()
    for path in filter(os.path.isfile, sorted({*above, *within}) if any(".json" in path for path in paths) else ()):
        # A list that belongs to the export but cannot be opened ends the run when the export is read.
        with suppress(PermissionError):
            digest.update(os.fsencode(os.path.relpath(path, root)) + sha256(Path(path).read_bytes()).digest())
    return digest.digest()[:_DIGEST_BYTES]
