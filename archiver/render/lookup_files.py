"""Writes one run of the lookup tables from the index."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from archiver.render.job import SiteFile
from archiver.search import lookup
from archiver.search.runs import IndexRun

# SQLite sorts the entries by shard, and spills to a file when there are many.
_ENTRIES = """
SELECT lookup_shard(message_id, ?1), message_id, conversation_id, sequence, page
    FROM messages JOIN site_placement USING (sequence) WHERE sequence BETWEEN ?2 AND ?3
UNION ALL SELECT lookup_shard(alias_id, ?1), alias_id, message_id, sequence, 0
    FROM old_keys CROSS JOIN messages USING (sequence) WHERE sequence BETWEEN ?2 AND ?3
ORDER BY 1, 4, 2
"""


def lookup_files(database: sqlite3.Connection, run: IndexRun) -> Iterator[SiteFile]:
    table = run.lookup_entry()
    empty = set(range(table.shards))
    for shard, entries in groupby(database.execute(_ENTRIES, (table.shards, *run.sequences)), key=itemgetter(0)):
        empty.remove(shard)
        yield SiteFile(lookup.shard_path(table, shard), lookup.encode_shard(row[1:] for row in entries))
    yield from (SiteFile(lookup.shard_path(table, shard), lookup.encode_shard([])) for shard in sorted(empty))
