"""Plans which search and lookup runs to write and delete, and feeds `archiver.search` their rows from the index."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from archiver.format.canonical import encode
from archiver.render import labels, paths, tables
from archiver.render.job import Obsolete, SiteFile, SiteJob
from archiver.render.lookup_files import lookup_files
from archiver.search import listing
from archiver.search.rules import LIMITS
from archiver.search.runs import IndexRun, RunPlanner, SegmentSummary, SegmentText

_CHANNEL_LENGTH = LIMITS["channelLength"]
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
_RENAMED_CHANNELS = f"""
SELECT {tables.start_of("h.name", _CHANNEL_LENGTH)}, {tables.start_of("later.name", _CHANNEL_LENGTH)} FROM (
    SELECT channel, name FROM site_aliases
    UNION SELECT number, label FROM site_channels WHERE number IN (SELECT channel FROM site_aliases)
) later CROSS JOIN site_channels h ON h.number = later.channel
ORDER BY later.name != h.label, h.number, later.name LIMIT 1000
"""
"""SQL for the later names of renamed channels. The present names come first, so that the limit spares them."""
_RETITLED = f"""
SELECT c.conversation_id, t.sequence, {tables.HEADING} AS heading FROM site_headings t
CROSS JOIN site_conversations c ON c.first_sequence = t.conversation
WHERE heading != {tables.TITLE} ORDER BY t.sequence DESC LIMIT 250
"""
"""SQL for the conversations that were last renamed. Every search downloads them, so their number is limited."""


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
            yield from lookup_files(database, run)
    entries = replace(
        runs.listing(snapshot),
        base_url=job.settings.base_url,
        author_pages=job.settings.author_pages,
        channel_labels=tuple(reversed(database.execute(_RENAMED_CHANNELS).fetchall())),
        titles=tuple((*source, labels.title(title)) for *source, title in database.execute(_RETITLED)),
    )
    yield SiteFile(listing.PATH, encode(entries) + b"\n")
    yield from map(Obsolete, sorted((published | interrupted) - runs.folders()))


def _search_files(job: SiteJob, database: sqlite3.Connection, runs: list[IndexRun]) -> Iterator[SiteFile]:
    from archiver.search.shards import encode_days, encode_pages, encode_places  # These import numpy, which is slow.
    from archiver.search.terms import RunContent, term_files

    def content_of(run: IndexRun) -> RunContent:
        return RunContent(list(_texts(job, database, run)), _authors(database, run))

    with closing(term_files(runs, content_of, job.jobs, job.segments.scratch)) as built:
        for done, (run, shards) in enumerate(built, 1):
            job.progress.step("indexing for search, runs", done, len(runs))
            yield from (SiteFile(run.folder + shard.name, shard.read_bytes()) for shard in shards)
            for number, places in enumerate(_places(database, run)):
                yield SiteFile(f"{run.folder}places-{number}.bin", encode_places(places))
            rows = database.execute(f"SELECT m.conversation_id, m.sequence, p.page {_PLACED}", run.sequences)
            for number, pages in enumerate(_blocks(rows, listing.PAGES_IN_FILE)):
                yield SiteFile(f"{run.folder}pages-{number}.bin", encode_pages(pages))
            query = "SELECT substr(occurred_at, 1, 10) FROM messages WHERE sequence BETWEEN ? AND ? ORDER BY sequence"
            days = map(itemgetter(0), database.execute(query, run.sequences))
            yield SiteFile(f"{run.folder}days.bin", encode_days(days))


def _texts(job: SiteJob, database: sqlite3.Connection, run: IndexRun) -> Iterator[SegmentText]:
    segments = [segment for segment in run.segments if segment.messages]
    files, first = job.segments.paths(segment.ordinal for segment in segments), 0
    for segment in segments:
        span = segment.first_sequence, segment.last_sequence
        further = _further_channels(database, *span)
        rows = database.execute(f"SELECT m.sequence, m.offset, m.length, {_CHANNEL} {_PLACED}", span)
        frames = [(*frame, *further.get(sequence, ())) for sequence, *frame in rows]
        yield SegmentText(files[segment.ordinal], first, encode(frames))
        first += segment.messages


def _further_channels(database: sqlite3.Connection, first: int, last: int) -> dict[int, list[str]]:
    """Return, by sequence, the channels that a message is in besides the one in which its conversation began."""
    rows = database.execute(_FURTHER_CHANNELS, (first, last))
    return {sequence: [name for _, name in group] for sequence, group in groupby(rows, key=itemgetter(0))}


def _authors(database: sqlite3.Connection, run: IndexRun) -> list[tuple[str, str, int]]:
    """Return the name, page and number of messages of each author, once for each name that they used."""
    rows = database.execute(
        f"SELECT {tables.start_of('m.author')}, a.identity, count(*) FROM messages m"
        " CROSS JOIN site_placement p USING (sequence) CROSS JOIN site_authors a ON a.number = p.author"
        " WHERE m.sequence BETWEEN ? AND ? GROUP BY 1, 2",
        run.sequences,
    )
    return [(labels.author(name), paths.author(identity), count) for name, identity, count in rows]


def _blocks(rows: sqlite3.Cursor, size: int) -> Iterator[list[Any]]:
    return iter(lambda: rows.fetchmany(size), [])


def _places(database: sqlite3.Connection, run: IndexRun) -> Iterator[list[object]]:
    digests = {segment.ordinal: segment.sha256 for segment in run.segments}
    query = f"SELECT m.segment, m.offset, m.length, m.sequence, {tables.TITLE}, {_CHANNEL} {_PLACED}"
    for block in _blocks(database.execute(query, run.sequences), listing.PLACES_IN_FILE):
        titles = {title: labels.title(title) for title in {row[4] for row in block}}
        further = _further_channels(database, block[0][3], block[-1][3])
        yield [
            (digests[segment], offset, length, titles[title], [*filter(None, [channel]), *further.get(sequence, ())])
            for segment, offset, length, sequence, title, channel in block
        ]
