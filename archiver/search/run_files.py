"""The files of one search run: terms by shard, where each message lies, and each message's day."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import msgspec

from archiver.format.canonical import encode
from archiver.render import labels
from archiver.render.job import SiteFile, SiteJob
from archiver.runtime.parallel import in_processes, in_threads
from archiver.search.listing import SearchRun, day_number
from archiver.search.postings import Searchable, postings_of
from archiver.search.runs import Run
from archiver.search.shards import Sorter
from archiver.search.slots import slotted

PLACES_IN_SLOT = 4
SLOTS_OF_PLACES = 512
_WORTH_A_PROCESS = 4 * 2**20
"""Bytes of segments."""
_MOST_PROCESSES = 8
_MOST_THREADS = 4
"""numpy releases the GIL for most of the work; beyond this, threads would only wait for the rest."""

_CHANNEL_LENGTH = 200
_CHANNEL = labels.start_of("c.channel", _CHANNEL_LENGTH)
_PLACED = (
    "FROM messages m JOIN site_placement p USING (sequence)"
    " JOIN site_conversations c ON c.first_sequence = p.conversation WHERE m.sequence BETWEEN ? AND ?"
    " ORDER BY m.sequence"
)


class _Work(NamedTuple):
    path: str
    first: int
    """The number, within the run, of the segment's first message."""
    frames: bytes
    """Each message's offset, length and channels, as JSON: a whole run's are held at once."""


class _Said(msgspec.Struct, gc=False):
    author: str
    body: str
    content_type: str
    title: str = ""


class _Event(msgspec.Struct, gc=False):
    """The segment has been checked, and decoding only these fields takes less than half the time."""

    data: _Said


_decode = msgspec.json.Decoder(_Event).decode
_EVENT_IN_FRAME = slice(13, -4)


class _Task(NamedTuple):
    shape: SearchRun
    segments: list[_Work]
    folder: Path
    threads: int


def run_files(job: SiteJob, runs: list[tuple[Run, SearchRun]]) -> Iterator[SiteFile]:
    """A run is one task. Its shards come back as files, since together they may be larger than memory should be."""
    large = sum(sum(segment.byte_count for segment in run.segments) >= _WORTH_A_PROCESS for run, _ in runs)
    processes = min(job.jobs, large, _MOST_PROCESSES) or 1
    threads = min(job.jobs // processes, _MOST_THREADS)
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory(dir=job.segments.scratch))
        tasks = (_Task(shape, list(_segments(job, run)), Path(scratch, run.name), threads) for run, shape in runs)
        results = stack.enter_context(closing(in_processes(_write_shards, tasks, processes)))  # Workers end first.
        for done, ((run, _), shards) in enumerate(zip(runs, results, strict=True)):
            job.progress.step("indexing for search, runs", done + 1, len(runs))
            folder = f"search/{run.name}/"
            for shard in shards:
                yield SiteFile(folder + shard.name, shard.read_bytes())
                shard.unlink()
            for number, data in enumerate(_places(job, run)):
                yield SiteFile(f"{folder}places-{number}.bin", data)
            yield SiteFile(f"{folder}days.bin", _days(job, run))


def _write_shards(task: _Task) -> list[Path]:
    task.folder.mkdir()
    threads, paths = min(task.threads, len(task.segments)), []
    with TemporaryFile(dir=task.folder) as postings:
        sorter = Sorter(task.shape, postings)
        for _ in in_threads(partial(_index_segment, sorter), task.segments, threads):
            pass
        for shards in in_threads(sorter.shards, range(sorter.groups), threads):
            for number, data in shards:
                paths.append(task.folder / f"terms-{number}.bin")
                paths[-1].write_bytes(data)
    return paths


def _segments(job: SiteJob, run: Run) -> Iterator[_Work]:
    paths = job.segments.paths(segment.ordinal for segment in run.segments if segment.messages)
    first = 0
    for segment in run.segments:
        if segment.messages:
            span = segment.first_sequence, segment.last_sequence
            further = _further_channels(job, *span)
            rows = job.index.connection.execute(f"SELECT m.sequence, m.offset, m.length, {_CHANNEL} {_PLACED}", span)
            frames = [(*frame, *further.get(sequence, ())) for sequence, *frame in rows]
            yield _Work(paths[segment.ordinal], first, encode(frames))
            first += segment.messages


def _further_channels(job: SiteJob, first: int, last: int) -> dict[int, list[str]]:
    """By sequence, the channels that a message is in beside the one in which its conversation began."""
    rows = job.index.connection.execute(
        f"SELECT n.sequence, {labels.start_of('h.name', _CHANNEL_LENGTH)} FROM site_message_channels n"
        " CROSS JOIN site_placement p USING (sequence)"
        " CROSS JOIN site_conversations c ON c.first_sequence = p.conversation"
        " CROSS JOIN site_channels h ON h.number = n.channel"
        " WHERE n.sequence BETWEEN ? AND ? AND n.channel != c.channel_number ORDER BY n.sequence, n.channel",
        (first, last),
    )
    return {sequence: [name for _, name in group] for sequence, group in groupby(rows, key=lambda row: row[0])}


def _index_segment(sorter: Sorter, work: _Work) -> None:
    data, messages = memoryview(Path(work.path).read_bytes()), []
    for offset, length, *channels in msgspec.json.decode(work.frames):
        said = _decode(data[offset : offset + length][_EVENT_IN_FRAME]).data
        body = said.body
        if said.content_type == "text/markdown":  # Of all its escapes, only these two change a text's words.
            body = body.replace("\\_", "_").replace("\\.", ".")
        messages.append(Searchable(said.title, body, said.author, channels))
    for piece in postings_of(messages, work.first):
        sorter.add(piece)


def _places(job: SiteJob, run: Run) -> Iterator[bytes]:
    digests = {segment.ordinal: segment.sha256 for segment in run.segments}
    rows = job.index.connection.execute(
        f"SELECT m.segment, m.offset, m.length, m.sequence, p.page, {_CHANNEL}, {labels.TITLE} {_PLACED}",
        (run.segments[0].first_sequence, run.segments[-1].last_sequence),
    )
    while block := list(islice(rows, PLACES_IN_SLOT * SLOTS_OF_PLACES)):
        titles = {title: labels.title(title) for title in {row[6] for row in block}}
        further = _further_channels(job, block[0][3], block[-1][3])
        places = [(digests[row[0]], *row[1:6], titles[row[6]], *further.get(row[3], ())) for row in block]
        slots = [encode(places[start : start + PLACES_IN_SLOT]) for start in range(0, len(places), PLACES_IN_SLOT)]
        yield slotted([len(slot) for slot in slots], b"".join(slots))


def _days(job: SiteJob, run: Run) -> bytes:
    """For each stretch of messages on one day: how far that day is from the last stretch's, and how many they are."""
    rows = job.index.connection.execute(
        "SELECT substr(occurred_at, 1, 10) FROM messages WHERE sequence BETWEEN ? AND ? ORDER BY sequence",
        (run.segments[0].first_sequence, run.segments[-1].last_sequence),
    )
    data, before = bytearray(), 0
    for (text,), stretch in groupby(rows):
        day, count = day_number(text), sum(1 for _ in stretch)
        step = 2 * (day - before) if day >= before else 2 * (before - day) - 1
        data.extend(_varints([2 * step] if count == 1 else [2 * step + 1, count]))
        before = day
    return slotted([len(data)], bytes(data))


def _varints(values: Iterable[int]) -> Iterator[int]:
    for value in values:
        while value > 127:
            yield value & 127 | 128
            value >>= 7
        yield value
