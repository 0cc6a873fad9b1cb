"""Builds the term files of search runs, in several processes and threads."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import msgspec

from archiver.reader.index.messages import event_in
from archiver.runtime.parallel import in_processes, in_threads
from archiver.search.listing import SearchRun
from archiver.search.postings import Searchable, postings_of
from archiver.search.runs import IndexRun, SegmentText
from archiver.search.shards import Sorter

_WORTH_A_PROCESS = 4 * 2**20
"""A run with this many bytes of segments is worth a process of its own."""
_MAX_PROCESSES = 8
_MAX_THREADS = 4
"""numpy releases the GIL for most of the work. Further threads would only wait for the part that holds it."""


class _Task(NamedTuple):
    run: SearchRun
    segments: list[SegmentText]
    folder: Path
    threads: int


def term_files(
    runs: list[IndexRun], texts_of: Callable[[IndexRun], Iterable[SegmentText]], jobs: int, scratch: Path
) -> Generator[tuple[IndexRun, list[Path]], None, None]:
    """Yield each run with its term files. They are temporary files, since together they may not fit in memory."""
    processes = min(jobs, sum(run.byte_count >= _WORTH_A_PROCESS for run in runs), _MAX_PROCESSES) or 1
    threads = min(jobs // processes, _MAX_THREADS)
    with TemporaryDirectory(dir=scratch) as folder:
        tasks = (_Task(run.search_entry(), list(texts_of(run)), Path(folder, run.name), threads) for run in runs)
        with closing(in_processes(_write_shards, tasks, processes)) as results:
            for run, paths in zip(runs, results, strict=True):
                yield run, paths
                for path in paths:
                    path.unlink()


def _write_shards(task: _Task) -> list[Path]:
    task.folder.mkdir()
    threads, paths = min(task.threads, len(task.segments)), []
    with TemporaryFile(dir=task.folder) as postings:
        sorter = Sorter(task.run, postings)
        for _ in in_threads(partial(_index_segment, sorter), task.segments, threads):
            pass
        for shards in in_threads(sorter.shards, range(sorter.groups), threads):
            for number, data in shards:
                paths.append(task.folder / f"terms-{number}.bin")
                paths[-1].write_bytes(data)
    return paths


def _index_segment(sorter: Sorter, segment: SegmentText) -> None:
    data, messages = memoryview(Path(segment.path).read_bytes()), []
    for offset, length, *channels in msgspec.json.decode(segment.frames):
        message = event_in(data[offset : offset + length]).data
        body = message.body
        if message.content_type == "text/markdown":  # Only these two Markdown escapes change a text's words.
            body = body.replace("\\_", "_").replace("\\.", ".")
        messages.append(Searchable(message.title, body, message.author, channels))
    for piece in postings_of(messages, segment.first):
        sorter.add(piece)
