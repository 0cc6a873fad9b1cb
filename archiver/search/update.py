"""What to write and what to delete, to get from the runs of an earlier position to the present ones."""

from collections.abc import Iterator
from itertools import groupby

from archiver.format.canonical import encode
from archiver.render import lookup
from archiver.render.job import Obsolete, SiteFile, SiteJob
from archiver.search import listing
from archiver.search.listing import Listing, LookupRun, SearchRun, day_number
from archiver.search.runs import Plan, Planner, Run

_BYTES_PER_SHARD = 2**19
"""Of segments. A shard comes to about a third of that, which is what a host that ignores Range sends."""
_SPARE_KEY_BITS = 12
"""Beyond the bits that count a run's bytes. A key is then mistaken for another about once in 50,000 times."""
_IDS_PER_SHARD = 1024


def changes(job: SiteJob) -> Iterator[SiteFile | Obsolete]:
    planner, snapshot = Planner(job), job.archive.snapshot
    now = planner.plan(snapshot.at)
    whole = _folders(planner.plan(job.since or 0))
    begun = {folder for at in job.unfinished for folder in _folders(planner.plan(at))}
    searches, lookups = tuple(map(_search_shape, now.search)), tuple(map(_lookup_shape, now.lookup))
    if new := [pair for pair in zip(now.search, searches, strict=True) if f"search/{pair[0].name}/" not in whole]:
        from archiver.search.run_files import run_files  # Brings in numpy.

        yield from run_files(job, new)
    for run, table in zip(now.lookup, lookups, strict=True):
        if f"lookup/{run.name}/" not in whole:
            yield from _lookup_files(job, run, table)
    present = Listing(
        listing_version=1, history_lineage=snapshot.history_lineage, at=snapshot.at, search=searches, lookup=lookups
    )
    yield SiteFile(listing.PATH, encode(present) + b"\n")
    yield from map(Obsolete, sorted((whole | begun) - _folders(now)))


def _folders(plan: Plan) -> set[str]:
    return {f"search/{run.name}/" for run in plan.search} | {f"lookup/{run.name}/" for run in plan.lookup}


def _search_shape(run: Run) -> SearchRun:
    messages = sum(segment.messages for segment in run.segments)
    size = sum(segment.byte_count for segment in run.segments)
    return SearchRun(
        name=run.name,
        messages=messages,
        first_day=day_number(min(segment.first_at for segment in run.segments if segment.first_at)),
        last_day=day_number(max(segment.last_at for segment in run.segments if segment.last_at)),
        key_bits=min(40, max(28, size.bit_length() - 1 + _SPARE_KEY_BITS)),
        message_bits=(messages - 1).bit_length(),
        shard_bits=max(0, (size // _BYTES_PER_SHARD).bit_length() - 1),
    )


def _lookup_shape(run: Run) -> LookupRun:
    return LookupRun(name=run.name, shards=-(-sum(segment.messages for segment in run.segments) // _IDS_PER_SHARD))


def _lookup_files(job: SiteJob, run: Run, table: LookupRun) -> Iterator[SiteFile]:
    """SQLite sorts, through a file of its own when there is much."""
    database = job.index.connection
    database.create_function("lookup_shard", 2, lookup.shard_of, deterministic=True)
    rows = database.execute(
        "SELECT lookup_shard(message_id, ?), message_id, conversation_id, sequence, page"
        " FROM messages JOIN site_placement USING (sequence) WHERE sequence BETWEEN ? AND ? ORDER BY 1, sequence",
        (table.shards, run.segments[0].first_sequence, run.segments[-1].last_sequence),
    )
    empty = set(range(table.shards))
    for shard, entries in groupby(rows, key=lambda row: row[0]):
        empty.remove(shard)
        yield SiteFile(lookup.shard_path(table, shard), lookup.encode_shard(row[1:] for row in entries))
    yield from (SiteFile(lookup.shard_path(table, shard), lookup.encode_shard([])) for shard in sorted(empty))
