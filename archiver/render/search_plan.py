"""Plans which search and lookup runs a site gains and loses, and makes the listing that names them."""

import sqlite3
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from archiver.format.canonical import digest, encode
from archiver.format.segment import FRAME_OVERHEAD, MAGIC, frames_of
from archiver.render import labels, run_digests, tables
from archiver.render.job import Obsolete, SiteFile, SiteJob
from archiver.render.search_rows import CHANNEL_LENGTH
from archiver.search import listing
from archiver.search.runs import IndexRun, RunPlanner, SegmentSummary

_SEGMENTS = """
WITH unplaced AS (
    SELECT segment, count(*) AS messages, min(occurred_at) AS first_at, max(occurred_at) AS last_at FROM messages
    WHERE sequence >= (
        SELECT min(first_sequence) FROM segments WHERE last_sequence > (SELECT coalesce(max(at), 0) FROM site_position)
    ) GROUP BY segment
)
SELECT ordinal, first_sequence, last_sequence, segments.sha256, byte_count,
    coalesce(u.messages, s.messages, 0), coalesce(u.first_at, s.first_at), coalesce(u.last_at, s.last_at),
    coalesce(d.search, x''), coalesce(d.lookup, x'')
FROM segments LEFT JOIN site_segments s USING (ordinal) LEFT JOIN site_run_digests d USING (ordinal)
LEFT JOIN unplaced u ON u.segment = ordinal ORDER BY ordinal
"""
_RENAMED_CHANNELS = f"""
SELECT {tables.start_of("h.name", CHANNEL_LENGTH)}, {tables.start_of("later.name", CHANNEL_LENGTH)} FROM (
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


class SearchPlan(NamedTuple):
    search: list[IndexRun]
    """The search runs that the site lacked at `job.since`."""
    lookup: list[IndexRun]
    """The lookup runs that it lacked."""
    listing: SiteFile
    """The file that names every run. It must be written after them."""
    obsolete: list[Obsolete]


def unnamed_search_runs(job: SiteJob) -> list[IndexRun]:
    """Return the search runs that are sure to need building. Only their names have to wait until messages are placed.

    Those are all of `SearchPlan.search`, except the runs whose segments an earlier site had too.
    """
    job.index.connection.executescript(tables.SCHEMA + run_digests.SCHEMA)
    planner = RunPlanner(_segments(job.index.connection), lambda segment, at: segment._replace(last_sequence=at))
    published = {run.sequences for run in planner.runs_at(job.since or 0).search}
    runs = planner.runs_at(job.archive.snapshot.at).search
    had = (
        {sha256 for (sha256,) in job.earlier.database.execute("SELECT sha256 FROM segments")} if job.earlier else set()
    )
    return [
        IndexRun("", "", run.segments)
        for run in runs
        if run.sequences not in published and not had.issuperset(segment.sha256 for segment in run.segments)
    ]


def plan(job: SiteJob, database: sqlite3.Connection) -> SearchPlan:
    """Plan the runs from an index whose placements and run digests are up to date."""
    planner, snapshot = RunPlanner(_segments(database), partial(_shortened, job, database)), job.archive.snapshot
    runs = planner.runs_at(snapshot.at)
    published = planner.runs_at(job.since or 0).folders()
    interrupted = {folder for at in job.unfinished for folder in planner.runs_at(at).folders()}
    entries = replace(
        runs.listing(snapshot),
        base_url=job.settings.base_url,
        author_pages=job.settings.author_pages,
        channel_labels=tuple(reversed(database.execute(_RENAMED_CHANNELS).fetchall())),
        titles=tuple((*source, labels.title(title)) for *source, title in database.execute(_RETITLED)),
    )
    return SearchPlan(
        search=[run for run in runs.search if run.folder not in published],
        lookup=[run for run in runs.lookup if run.folder not in published],
        listing=SiteFile(listing.PATH, encode(entries) + b"\n"),
        obsolete=list(map(Obsolete, sorted((published | interrupted) - runs.folders()))),
    )


def _segments(database: sqlite3.Connection) -> list[SegmentSummary]:
    return list(map(SegmentSummary._make, database.execute(_SEGMENTS)))


def _shortened(job: SiteJob, database: sqlite3.Connection, segment: SegmentSummary, at: int) -> SegmentSummary:
    """Return the segment as it was at that position. An old open segment is a prefix of the one that replaces it."""
    data = Path(job.segments.paths([segment.ordinal])[segment.ordinal]).read_bytes()
    end = len(MAGIC) + sum(len(event) + FRAME_OVERHEAD for _, sequence, event in frames_of(data) if sequence <= at)
    search, lookup = run_digests.digests(database, digest(data[:end]), segment.first_sequence, at)
    return segment._replace(last_sequence=at, search_digest=search, lookup_digest=lookup)
