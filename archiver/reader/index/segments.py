"""Provides checked segments as local files, in the main process and in each worker."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, TypeVar

from archiver.format import keys
from archiver.format.documents import Blob, Span
from archiver.reader.archive import Archive
from archiver.reader.in_workers import archive_per_worker
from archiver.reader.index.tables import Index
from archiver.reader.objects import fetch_blob
from archiver.runtime.parallel import in_threads
from archiver.runtime.workers import IN_THIS_PROCESS, PerWorker, Workers

Item = TypeVar("Item")
Result = TypeVar("Result")

KEPT_SEGMENTS = 1024
"""A worker that has a disk of its own keeps this many downloaded segments there, which is about 1 GB."""


class StoredSegment(NamedTuple):
    ordinal: int
    blob: Blob
    manifest: Span


def stored_segments(database: sqlite3.Connection, ordinals: Iterable[int]) -> list[StoredSegment]:
    def stored(ordinal: int) -> StoredSegment:
        row = database.execute(
            "SELECT sha256, byte_count, manifest_sha256, manifest_byte_count, first_sequence, last_sequence,"
            " record_count FROM segments WHERE ordinal = ?",
            (ordinal,),
        ).fetchone()
        span = Span(sha256=row[2], byte_count=row[3], first_sequence=row[4], last_sequence=row[5], record_count=row[6])
        return StoredSegment(ordinal, Blob(sha256=row[0], byte_count=row[1]), span)

    return list(map(stored, sorted(set(ordinals))))


class SegmentFiles:
    """Finds a segment in the scratch folder or the archive's own directory, or fetches it into the former."""

    def __init__(self, archive: Archive, scratch: Path, is_private: bool = False) -> None:
        self._archive = archive
        self.scratch = scratch
        self._is_private = is_private
        """Whether nobody else reads the scratch folder, so that segments may be deleted from it."""
        self._paths: dict[int, str] = {}
        """The paths are in the order in which they were last used."""

    def paths(self, segments: list[StoredSegment]) -> dict[int, str]:
        """Return a path for each segment, valid at least until the next call. Missing ones are fetched in parallel."""
        lacking = [segment for segment in segments if segment.ordinal not in self._paths]
        threads = min(len(lacking), max(2, self._archive.store.concurrency // 2))
        self._paths.update(in_threads(self._obtain, lacking, threads))
        wanted = {segment.ordinal: self._paths.pop(segment.ordinal) for segment in segments}
        while self._is_private and len(self._paths) > KEPT_SEGMENTS:
            os.unlink(self._paths.pop(next(iter(self._paths))))
        self._paths.update(wanted)
        return wanted

    def _obtain(self, segment: StoredSegment) -> tuple[int, str]:
        archive, key = self._archive, keys.segment(segment.blob.sha256)
        if not (path := self.scratch / key).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if archive.store.disk and segment.manifest != archive.snapshot.open:
                fetch_blob(archive.store, key, segment.blob)  # This checks the file, which is then read where it lies.
                with suppress(OSError):  # The link tells the other workers that they need not check it again.
                    path.symlink_to(archive.store.disk.path(key))
                return segment.ordinal, archive.store.disk.path(key)
            data = archive.segment(archive.manifest(segment.manifest))
            with NamedTemporaryFile(dir=path.parent, delete=False) as file:  # Another worker must not see half of it.
                file.write(data)
            os.replace(file.name, path)
        return segment.ordinal, str(path)


def _open_files(archive: PerWorker[Archive], scratch: PerWorker[Path], is_private: bool) -> SegmentFiles:
    return SegmentFiles(archive.get(), scratch.get(), is_private)


class LocalSegments:
    """The segments of an indexed archive, by their ordinals. Only the main process has one of these."""

    def __init__(self, archive: Archive, index: Index, scratch: Path, workers: Workers = IN_THIS_PROCESS) -> None:
        self._index = index
        self.scratch = scratch
        self.workers = workers
        in_worker = archive_per_worker(archive, workers), workers.scratch_folder(scratch), not workers.shares_disk
        self.files = workers.per_worker(SegmentFiles(archive, scratch), partial(_open_files, *in_worker))

    def stored(self, ordinals: Iterable[int]) -> list[StoredSegment]:
        return stored_segments(self._index.connection, ordinals)

    def paths(self, ordinals: Iterable[int]) -> dict[int, str]:
        """Return a path for each segment, valid in this process until the run ends."""
        return self.files.get().paths(self.stored(ordinals))

    def map(
        self, work: Callable[[Mapping[int, str], Item], Result], batches: Iterable[tuple[Iterable[int], Item]]
    ) -> Iterator[Result]:
        """Call `work` in the workers, in order, with the paths of each batch's segments and with its item."""
        tasks = ((self.stored(ordinals), item) for ordinals, item in batches)
        return self.workers.map(partial(_with_paths, work, self.files), tasks)


def _with_paths(
    work: Callable[[Mapping[int, str], Item], Result],
    files: PerWorker[SegmentFiles],
    task: tuple[list[StoredSegment], Item],
) -> Result:
    return work(files.get().paths(task[0]), task[1])
