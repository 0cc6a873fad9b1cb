"""Builds the files of a run's words, pairs and threads, in several processes and threads."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from archiver.format.canonical import encode
from archiver.format.events import Message
from archiver.format.segment import FRAME_OVERHEAD
from archiver.runtime.parallel import in_processes, in_threads
from archiver.search.folding import folded
from archiver.search.keys import word_key
from archiver.search.listing import IMPACT_BITS, SPELLED_LENGTHS, SearchRun, TableName
from archiver.search.postings import LOW_BITS, Searchable, Vocabulary, postings_of
from archiver.search.rules import LETTER
from archiver.search.runs import IndexRun, SegmentText
from archiver.search.shards import encode_postings
from archiver.search.sorting import Sorter

_WORTH_A_PROCESS = 4 * 2**20
"""A run with this many bytes of segments is worth a process of its own."""
_MAX_PROCESSES = 8
_MAX_THREADS = 4
"""numpy releases the GIL for most of the work. Further threads would only wait for the part that holds it."""
_RARE_SPELLING_BYTES = 2**24
"""A run lists a word as a spelling if it has it more than once, and a run smaller than this lists every word."""

Author = tuple[str, str, int]
"""An author's name, the path of their page, and their number of messages in the run."""


class RunBuilder:
    """Takes a run's messages in any order and from any thread, and then gives its files."""

    def __init__(self, run: SearchRun, scratch: Path | None = None) -> None:
        self._run = run
        self._low_bits = run.message_bits + IMPACT_BITS
        self._vocabulary = Vocabulary()
        self._sorters = {
            name: Sorter(table.key_bits, self._low_bits, table.shard_bits, scratch and scratch / name)
            for name, table in run.tables.items()
        }

    def add(self, messages: list[Searchable], first: int) -> None:
        """Index messages whose numbers in the run begin at `first`."""
        for name, postings in postings_of(messages, self._vocabulary):
            keys = postings >> np.uint64(64 - self._run.tables[name].key_bits)
            self._sorters[name].add(keys, (postings & np.uint64(2**LOW_BITS - 1)) + np.uint64(first << IMPACT_BITS))

    def write(self, put: Callable[[str, bytes], object], authors: Iterable[Author] = (), threads: int = 1) -> None:
        """Call `put` with each file's name and bytes."""
        lists = self._lists(authors)

        def write_bucket(task: tuple[TableName, int]) -> None:
            name, bucket = task
            table = self._run.tables[name]
            width = table.key_bits + self._low_bits - table.shard_bits
            for shard, postings in self._sorters[name].shards(bucket):
                put(f"{name}-{shard}.bin", encode_postings(postings, width, lists[shard] if name == "words" else ()))

        tasks = [(name, bucket) for name, sorter in self._sorters.items() for bucket in sorter.buckets]
        for _ in in_threads(write_bucket, tasks, threads):
            pass

    def _lists(self, authors: Iterable[Author]) -> list[list[bytes]]:
        """Return the slots of authors and spellings for each file of words.

        An author is listed in the file of their name's last word. A spelling is listed in the files of its first two
        and its last two letters, since one slip leaves one of those as it is.
        """
        shard_bits = self._run.tables["words"].shard_bits
        names: defaultdict[int, list[Author]] = defaultdict(list)
        for author in sorted(authors):
            if words := re.findall(f"{LETTER}+", folded(author[0])):
                names[word_key(words[-1]) >> 40 - shard_bits].append(author)
        by_letters: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        least = 1 if self._run.byte_count < _RARE_SPELLING_BYTES else 2
        for word, count in self._vocabulary.counts.items():
            if count >= least:
                entry = f"{word}{min(9, count.bit_length() - 1)}"
                by_letters[word[:2], len(word)].append(entry)
                by_letters[word[-2:], len(word)].append(entry)
        spellings: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
        for (letters, length), entries in by_letters.items():
            spellings[word_key(letters) >> 40 - shard_bits, length].update(entries)
        return [
            [encode(names[shard]), *("".join(sorted(spellings[shard, size])).encode() for size in SPELLED_LENGTHS)]
            for shard in range(2**shard_bits)
        ]


class RunContent(NamedTuple):
    segments: list[SegmentText]
    authors: list[Author]


class _Task(NamedTuple):
    run: SearchRun
    content: RunContent
    folder: Path
    threads: int


def term_files(
    runs: list[IndexRun], content_of: Callable[[IndexRun], RunContent], jobs: int, scratch: Path
) -> Generator[tuple[IndexRun, list[Path]], None, None]:
    """Yield each run with its files. They are temporary files, since together they may not fit in memory."""
    processes = min(jobs, sum(run.byte_count >= _WORTH_A_PROCESS for run in runs), _MAX_PROCESSES) or 1
    threads = min(jobs, _MAX_THREADS)  # The largest run is at least half of the work, and so ends alone.
    with TemporaryDirectory(dir=scratch) as folder:
        tasks = (_Task(run.search_entry(), content_of(run), Path(folder, run.name), threads) for run in runs)
        with closing(in_processes(_write_run, tasks, processes)) as results:
            for run, paths in zip(runs, results, strict=True):
                yield run, paths
                for path in paths:
                    path.unlink()


def _write_run(task: _Task) -> list[Path]:
    task.folder.mkdir()
    builder, threads = RunBuilder(task.run, task.folder), min(task.threads, len(task.content.segments))
    for _ in in_threads(partial(_index_segment, builder), task.content.segments, threads):
        pass
    builder.write(lambda name, data: (task.folder / name).write_bytes(data), task.content.authors, threads)
    return sorted(task.folder.glob("*.bin"))


class _MessageEvent(msgspec.Struct, gc=False):
    data: Message


def _index_segment(builder: RunBuilder, segment: SegmentText) -> None:
    builder.add(list(_messages_in(segment)), segment.first)


def _messages_in(segment: SegmentText) -> Iterator[Searchable]:
    data, decode = memoryview(Path(segment.path).read_bytes()), msgspec.json.Decoder(_MessageEvent).decode
    for offset, length, *channels in msgspec.json.decode(segment.frames):
        yield Searchable.of(decode(data[offset + FRAME_OVERHEAD - 4 : offset + length - 4]).data, channels)
