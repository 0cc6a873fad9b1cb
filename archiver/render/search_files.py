"""Plans which search and lookup runs to write and delete, and feeds `archiver.search` their rows from the index."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from archiver.format.canonical import encode
from archiver.render import labels, tables
from archiver.render.job import Obsolete, SiteFile, SiteJob
from archiver.search import listing, lookup
from archiver.search.runs import IndexRun, RunPlanner, SegmentSummary, SegmentText

_CHANNEL_LENGTH = 200
_CHANNEL = tables.start_of("c.channel", _CHANNEL_LENGTH)
_PLACED = """
FROM messages m JOIN site_placement p USING (sequence) JOIN site_conversations c ON c.first_sequence = p.conversation
WHERE m.sequence BETWEEN ? AND ? ORDER BY m.sequence
"""
_FURTHER_CHANNELS = f"""
SELECT n.sequence, {tables.start_of("h.name", _CHANNEL_LENGTH)} FROM site_message_channels n
CROSS JOIN site_placement p USING (sequence) CROSS JOIN site_conversations c ON c.first_sequence = p.conversation
CROSS JOIN site_channels h ON h.number = n.channel
WHERE n.sequence BETWEEN ? AND ? AND n.channel != c.channel_number ORDER BY n.sequence, n.channel
"""


def build(job: SiteJob, database: sqlite3.Connection) -> Iterator[SiteFile | Obsolete]:
    """Yield the runs that the site lacked at `job.since`, then the listing, then the folders of obsolete runs."""
    rows = database.execute(
        "SELECT ordinal, first_sequence, last_sequence, sha256, byte_count, coalesce(messages, 0), first_at, last_at"
        " FROM segments LEFT JOIN site_segments USING (ordinal) ORDER BY ordinal"
    )
    segments, snapshot = list(map(SegmentSummary._make, rows)), job.archive.snapshot
    planner = RunPlanner(segments, lambda ordinal: Path(job.segments.paths([ordinal])[ordinal]).read_bytes())
    runs = planner.runs_at(snapshot.at)
    published = planner.runs_at(job.since or 0).folders()
    interrupted = {folder for at in job.unfinished for folder in planner.runs_at(at).folders()}

    yield from _search_files(job, database, [run for run in runs.search if run.folder not in published])
    for run in runs.lookup:
        if run.folder not in published:
            yield from _lookup_files(database, run)
    yield SiteFile(listing.PATH, encode(runs.listing(snapshot)) + b"\n")
    yield from map(Obsolete, sorted((published | interrupted) - runs.folders()))


def _search_files(job: SiteJob, database: sqlite3.Connection, runs: list[IndexRun]) -> Iterator[SiteFile]:
    from archiver.search.shards import (  # These import numpy, which is slow to load.
        PLACES_IN_FILE,
        encode_days,
        encode_places,
    )
    from archiver.search.terms import term_files

    with closing(term_files(runs, lambda run: _texts(job, database, run), job.jobs, job.segments.scratch)) as built:
        for done, (run, shards) in enumerate(built, 1):
            job.progress.step("indexing for search, runs", done, len(runs))
            yield from (SiteFile(run.folder + shard.name, shard.read_bytes()) for shard in shards)
            for number, places in enumerate(_places(database, run, PLACES_IN_FILE)):
                yield SiteFile(f"{run.folder}places-{number}.bin", encode_places(places))
            query = "SELECT substr(occurred_at, 1, 10) FROM messages WHERE sequence BETWEEN ? AND ? ORDER BY sequence"
            days = map(itemgetter(0), database.execute(query, run.sequences))
            yield SiteFile(f"{run.folder}days.bin", encode_days(days))


def _texts(job: SiteJob, database: sqlite3.Connection, run: IndexRun) -> Iterator[SegmentText]:
    segments = [segment for segment in run.segments if segment.messages]
    paths, first = job.segments.paths(segment.ordinal for segment in segments), 0
    for segment in segments:
        span = segment.first_sequence, segment.last_sequence
        further = _further_channels(database, *span)
        rows = database.execute(f"SELECT m.sequence, m.offset, m.length, {_CHANNEL} {_PLACED}", span)
        frames = [(*frame, *further.get(sequence, ())) for sequence, *frame in rows]
        yield SegmentText(paths[segment.ordinal], first, encode(frames))
        first += segment.messages


def _further_channels(database: sqlite3.Connection, first: int, last: int) -> dict[int, list[str]]:
    """Return, by sequence, the channels that a message is in besides the one in which its conversation began."""
    rows = database.execute(_FURTHER_CHANNELS, (first, last))
    return {sequence: [name for _, name in group] for sequence, group in groupby(rows, key=itemgetter(0))}


def _places(database: sqlite3.Connection, run: IndexRun, block_size: int) -> Iterator[list[object]]:
    digests = {segment.ordinal: segment.sha256 for segment in run.segments}
    query = f"SELECT m.segment, m.offset, m.length, m.sequence, p.page, {_CHANNEL}, {tables.TITLE} {_PLACED}"
    rows = database.execute(query, run.sequences)
    while block := list(islice(rows, block_size)):
        titles = {title: labels.title(title) for title in {row[6] for row in block}}
        further = _further_channels(database, block[0][3], block[-1][3])
        yield [(digests[row[0]], *row[1:6], titles[row[6]], *further.get(row[3], ())) for row in block]


def _lookup_files(database: sqlite3.Connection, run: IndexRun) -> Iterator[SiteFile]:
    """SQLite sorts the ids by shard, and spills to a file when there are many."""
    table = run.lookup_entry()
    rows = database.execute(
        "SELECT lookup_shard(message_id, ?), message_id, conversation_id, sequence, page"
        " FROM messages JOIN site_placement USING (sequence) WHERE sequence BETWEEN ? AND ? ORDER BY 1, sequence",
        (table.shards, *run.sequences),
    )
    empty = set(range(table.shards))
    for shard, entries in groupby(rows, key=itemgetter(0)):
        empty.remove(shard)
        yield SiteFile(lookup.shard_path(table, shard), lookup.encode_shard(row[1:] for row in entries))
    yield from (SiteFile(lookup.shard_path(table, shard), lookup.encode_shard([])) for shard in sorted(empty))
