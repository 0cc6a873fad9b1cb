"""Divides the building of search runs into tasks, which feed `archiver.search` from the segments and the index.

The largest run is a quarter to a half of an archive, so a large run is built in two steps. Tasks index its parts,
and leave one piece for each bucket of keys in an exchange. Further tasks merge each bucket's pieces into its files.
"""

import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from archiver.reader.index.segments import SegmentFiles, StoredSegment
from archiver.render import search_rows
from archiver.render.job import SiteFile, SiteJob
from archiver.render.search_rows import Block
from archiver.render.tasks import FileTask, TaskContext
from archiver.runtime.batches import batches
from archiver.runtime.exchange import Exchange, FolderExchange, Piece
from archiver.runtime.workers import PerWorker
from archiver.search import terms
from archiver.search.listing import SearchRun
from archiver.search.runs import IndexRun

PART_BYTES = 8 * 2**20
"""One task indexes this many bytes of segments, and up to eight times as many in a run of over `_MANY_PARTS` parts."""
_MANY_PARTS = 512

_Part = list[tuple[int, StoredSegment]]
"""Some segments, each with the number that its first message has in the run."""


class _Pieces(NamedTuple):
    """What one task has left in the exchange."""

    name: str
    offsets: "array[int]"

    def of(self, bucket: int) -> Piece:
        return Piece(self.name, self.offsets[bucket], self.offsets[bucket + 1])


class SearchBuild:
    """Builds runs in the workers. Without an exchange, as for workers that may write nowhere, each run is one task."""

    def __init__(self, job: SiteJob, exchange: Exchange | None) -> None:
        self._job, self._exchange = job, exchange
        self._begun: dict[tuple[int, int], list[Callable[[], _Pieces]]] = {}

    def index_texts(self, runs: Iterable[IndexRun]) -> None:
        """Start to index the texts of the large runs. That needs only segments, so the index may change meanwhile."""
        job, exchange = self._job, self._exchange
        for run in runs:
            if exchange and run.sequences not in self._begun and len(parts := self._parts(run)) > 1:
                work = partial(_leave_texts, exchange, job.segments.files, run.search_entry())
                self._begun[run.sequences] = [job.workers.start(work, part) for part in parts]

    def first_tasks(self, runs: list[IndexRun], context: PerWorker[TaskContext]) -> Iterator[FileTask]:
        """Yield the tasks that wait for no other, and start those that `last_tasks` waits for."""
        self.index_texts(runs)
        for run in runs:
            entry, blocks = run.search_entry(), search_rows.blocks_of(run)
            if self._exchange and run.sequences in self._begun:
                work = partial(_leave_labels, self._exchange, context, entry)
                self._begun[run.sequences] += (self._job.workers.start(work, block) for block in blocks)
            else:
                make = partial(_whole_run, run.folder, entry, self._parts(run), blocks)
                yield FileTask(_paths_of_postings(run), make, run.byte_count)
            yield from search_rows.file_tasks(run, blocks)

    def last_tasks(self, runs: list[IndexRun]) -> Iterator[FileTask]:
        for done, run in enumerate(runs, 1):
            if self._exchange and run.sequences in self._begun:
                entry, left = run.search_entry(), [wait() for wait in self._begun.pop(run.sequences)]
                for bucket in _buckets(entry):
                    pieces = [one.of(bucket) for one in left]
                    merge = partial(_merge, self._exchange, run.folder, entry, bucket, pieces)
                    size = sum(piece.end - piece.start for piece in pieces)
                    yield FileTask(_paths(run.folder, entry, bucket), merge, size)
            self._job.progress.step("indexing for search, runs", done, len(runs))

    def _parts(self, run: IndexRun) -> list[_Part]:
        segments = [segment for segment in run.segments if segment.messages]
        firsts = accumulate((segment.messages for segment in segments), initial=0)
        numbered = zip(firsts, self._job.segments.stored(segment.ordinal for segment in segments), strict=False)
        size = min(max(PART_BYTES, run.byte_count // _MANY_PARTS), 8 * PART_BYTES)
        return list(batches(numbered, lambda one: one[1].blob.byte_count, size))


def paths_of(run: IndexRun) -> list[str]:
    others = search_rows.file_tasks(run, search_rows.blocks_of(run))
    return [*_paths_of_postings(run), *(path for task in others for path in task.paths)]


def _paths_of_postings(run: IndexRun) -> list[str]:
    entry = run.search_entry()
    return [path for bucket in _buckets(entry) for path in _paths(run.folder, entry, bucket)]


def _buckets(run: SearchRun) -> range:
    return range(terms.bucket_count(run))


def _paths(folder: str, run: SearchRun, bucket: int) -> list[str]:
    return [folder + name for name in terms.bucket_files(run, bucket)]


# The functions below run in the workers.


def _leave(exchange: Exchange, pieces: list[bytes]) -> _Pieces:
    return _Pieces(exchange.put(pieces), array("Q", accumulate(map(len, pieces), initial=0)))


def _texts(files: SegmentFiles, run: SearchRun, part: _Part) -> list[bytes]:
    paths = files.paths([segment for _, segment in part])
    return terms.index_texts(run, ((first, Path(paths[segment.ordinal]).read_bytes()) for first, segment in part))


def _labels(database: sqlite3.Connection, run: SearchRun, block: Block) -> list[bytes]:
    return terms.index_labels(run, search_rows.channels(database, block), search_rows.authors(database, block))


def _leave_texts(exchange: Exchange, files: PerWorker[SegmentFiles], run: SearchRun, part: _Part) -> _Pieces:
    return _leave(exchange, _texts(files.get(), run, part))


def _leave_labels(exchange: Exchange, context: PerWorker[TaskContext], run: SearchRun, block: Block) -> _Pieces:
    return _leave(exchange, _labels(context.get().database, run, block))


def _merge(
    exchange: Exchange, folder: str, run: SearchRun, bucket: int, pieces: list[Piece], context: TaskContext
) -> Iterator[SiteFile]:
    filled = exchange.read([piece for piece in pieces if piece.end > piece.start])
    for name, data in terms.merge_bucket(run, bucket, filled, context.segments.scratch):
        yield SiteFile(folder + name, data)


def _whole_run(
    folder: str, run: SearchRun, parts: list[_Part], blocks: list[Block], context: TaskContext
) -> Iterator[SiteFile]:
    with TemporaryDirectory(dir=context.segments.scratch) as scratch:
        exchange = FolderExchange(Path(scratch))
        left = [_leave(exchange, _texts(context.segments, run, part)) for part in parts]
        left += (_leave(exchange, _labels(context.database, run, block)) for block in blocks)
        for bucket in _buckets(run):
            yield from _merge(exchange, folder, run, bucket, [one.of(bucket) for one in left], context)
