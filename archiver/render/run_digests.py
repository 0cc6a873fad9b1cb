"""Digests all that each segment gives to a search run and to a lookup run. A run is named by its segments' digests.

Browsers keep a run for ever, and a new lineage keeps the runs whose names stay. So whatever search_rows.py and
lookup_files.py take from the index, and a segment's own bytes do not decide, must be in a query here.
"""

import hashlib
import sqlite3

from archiver.format.canonical import encode

SCHEMA = """
CREATE TABLE IF NOT EXISTS site_run_digests (ordinal INTEGER PRIMARY KEY, sha256 TEXT, search BLOB, lookup BLOB);
"""
_NEW_SEGMENTS = """
SELECT ordinal, s.sha256, first_sequence, last_sequence FROM segments s LEFT JOIN site_run_digests d USING (ordinal)
WHERE d.sha256 IS NOT s.sha256
"""
_SEARCH = (
    # Earlier events decide the pages, title and channel of a conversation that began before the segment.
    """
    SELECT p.sequence, p.page, c.title, c.opening, c.channel FROM (
        SELECT min(sequence) AS sequence, conversation, page FROM site_placement NOT INDEXED
        WHERE sequence BETWEEN ?1 AND ?2 AND conversation < ?1 GROUP BY conversation, page
    ) p CROSS JOIN site_conversations c ON c.first_sequence = p.conversation ORDER BY p.sequence
    """,
    # A message's further channels are in the order in which the archive first had them.
    """
    SELECT n.sequence, h.name FROM (
        SELECT sequence FROM site_message_channels WHERE sequence BETWEEN ?1 AND ?2
        GROUP BY sequence HAVING count(*) > 2
    ) CROSS JOIN site_message_channels n USING (sequence) CROSS JOIN site_channels h ON h.number = n.channel
    ORDER BY n.sequence, n.channel
    """,
)
# These cover a lookup run in full, so correcting a text leaves it alone. Each gives one row, which is quicker to hash.
_LOOKUP = (
    """
    SELECT group_concat(entry) FROM (
        SELECT sequence || ' ' || message_id || conversation_id || page AS entry FROM messages
        CROSS JOIN site_placement USING (sequence) WHERE sequence BETWEEN ?1 AND ?2 ORDER BY sequence
    )
    """,
    """
    SELECT group_concat(entry) FROM (
        SELECT sequence || ' ' || alias_id AS entry FROM old_keys
        WHERE sequence BETWEEN ?1 AND ?2 ORDER BY sequence, key
    )
    """,
)


def update_table(database: sqlite3.Connection) -> None:
    """Record the digests of each new segment, and commit. Every message must have been placed."""
    database.executescript(SCHEMA)
    for ordinal, *segment in database.execute(_NEW_SEGMENTS).fetchall():
        row = ordinal, segment[0], *digests(database, *segment)
        database.execute("REPLACE INTO site_run_digests VALUES (?, ?, ?, ?)", row)
    database.commit()


def digests(database: sqlite3.Connection, sha256: str, first: int, last: int) -> tuple[bytes, bytes]:
    """Return the digests, for search and for lookup, of the segment that has this hash and these sequences."""

    def digest_of(start: str, queries: tuple[str, ...]) -> bytes:
        hashed = hashlib.sha256(start.encode())
        for query in queries:
            for row in database.execute(query, (first, last)):
                hashed.update(encode(row))
        return hashed.digest()

    return digest_of(sha256, _SEARCH), digest_of("", _LOOKUP)
