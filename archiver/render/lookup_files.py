"""Writes runs of the lookup tables from the index."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter

from archiver.render.job import SiteFile
from archiver.render.tasks import FileTask, TaskContext
from archiver.search import lookup
from archiver.search.listing import LOOKUP_PARTS, LookupRun
from archiver.search.runs import IndexRun

_BYTES_PER_FILE = 45_000

# SQLite sorts the entries by file, and spills to disk when there are many.
_ENTRIES = """
SELECT lookup_file(message_id, sequence) AS file, message_id, conversation_id, sequence, page
    FROM messages CROSS JOIN site_placement USING (sequence) WHERE sequence BETWEEN ?1 AND ?2 AND file NOT NULL
UNION ALL SELECT lookup_file(alias_id, sequence) AS file, alias_id, message_id, sequence, 0
    FROM old_keys CROSS JOIN messages USING (sequence) WHERE sequence BETWEEN ?1 AND ?2 AND file NOT NULL
ORDER BY 1, 4, 2
"""


def paths_of(run: IndexRun) -> list[str]:
    table = run.lookup_entry()
    return [lookup.shard_path(table, shard) for shard in range(table.shards)]


def tasks(runs: list[IndexRun]) -> Iterator[FileTask]:
    """One task serves all the runs with one scan, since the runs of different parts share their rows."""
    if paths := [path for run in runs for path in paths_of(run)]:
        covered = [(run.lookup_entry(), run.sequences) for run in runs]
        yield FileTask(paths, partial(_files, paths, covered), _BYTES_PER_FILE * len(paths))


def _files(paths: list[str], runs: list[tuple[LookupRun, tuple[int, int]]], context: TaskContext) -> Iterator[SiteFile]:
    database, first_file = context.database, 0
    by_part: list[list[tuple[int, int, int, int]]] = [[] for _ in range(LOOKUP_PARTS)]
    for table, sequences in runs:
        for part in range(LOOKUP_PARTS) if table.part is None else [table.part]:
            by_part[part].append((*sequences, first_file, table.shards))
        first_file += table.shards

    @lru_cache(1)  # SQLite asks twice for each row: to choose it, and for its value.
    def file_of(own_id: str, sequence: int) -> int | None:
        spread = lookup.spread_of(own_id)
        for first, last, offset, shards in by_part[spread % LOOKUP_PARTS]:
            if first <= sequence <= last:
                return offset + spread % shards
        return None

    database.create_function("lookup_file", 2, file_of, deterministic=True)
    span = min(first for _, (first, _) in runs), max(last for _, (_, last) in runs)
    empty = set(range(len(paths)))
    for file, entries in groupby(database.execute(_ENTRIES, span), key=itemgetter(0)):
        empty.remove(file)
        yield SiteFile(paths[file], lookup.encode_shard(row[1:] for row in entries))
    yield from (SiteFile(paths[file], lookup.encode_shard([])) for file in sorted(empty))
