"""Which pages the events above a position touch, as temporary tables.

No append takes a page away, so what a run that died may have written is always among these.
"""

import sqlite3

PAGES = "temp.changed_pages"
"""(conversation, page)"""
LISTS = "temp.changed_lists"
"""(number), of site_lists"""
CHANNELS = "temp.changed_channels"
"""(number), of site_channels"""

_TABLES = f"""
DROP TABLE IF EXISTS {PAGES};
DROP TABLE IF EXISTS {LISTS};
DROP TABLE IF EXISTS {CHANNELS};
CREATE TABLE {PAGES} (conversation INTEGER, page INTEGER, PRIMARY KEY (conversation, page)) WITHOUT ROWID;
CREATE TABLE {LISTS} (number INTEGER PRIMARY KEY);
CREATE TABLE {CHANNELS} (number INTEGER PRIMARY KEY);
"""

_EVERYTHING = (
    f"{PAGES} SELECT conversation, page FROM site_pages",
    f"{LISTS} SELECT number FROM site_lists",
    f"{CHANNELS} SELECT number FROM site_channels",
)

_NEW = "(SELECT * FROM site_placement NOT INDEXED WHERE sequence > :since) p"
_NEW_IN_CHANNELS = "(SELECT * FROM site_message_channels WHERE sequence > :since) n"
_RELATIONSHIPS = """(
    SELECT sequence, source, target FROM relationships WHERE sequence > :since UNION ALL
    SELECT r.sequence, source, target FROM retractions x CROSS JOIN relationships r ON r.sequence = x.relationship
    WHERE x.sequence > :since
) r"""
_NEW_LISTS = f"(SELECT l.* FROM {LISTS} CROSS JOIN site_lists l USING (number) WHERE first_sequence > :since) n"
_NEIGHBOUR = "SELECT number FROM site_lists WHERE channel = n.channel AND page = 1 AND month"

_SINCE = (
    f"{PAGES} SELECT conversation, page FROM {_NEW}",
    # The page before a new one gains a link to it, and the first shows the totals.
    f"{PAGES} SELECT conversation, page - 1 FROM {PAGES} CROSS JOIN site_pages USING (conversation, page)"
    " WHERE page > 1 AND first_sequence > :since",
    f"{PAGES} SELECT conversation, 1 FROM {PAGES}",
    f"{PAGES} SELECT conversation, page FROM {_RELATIONSHIPS} CROSS JOIN site_placement p ON p.sequence = r.source",
    f"{PAGES} SELECT conversation, page FROM {_RELATIONSHIPS}"
    " CROSS JOIN site_backlinks b ON b.target = r.target AND b.relationship = r.sequence"
    " CROSS JOIN site_placement p ON p.sequence = r.target",
    f"{CHANNELS} SELECT channel FROM {_NEW_IN_CHANNELS}",
    # A channel lists a conversation under the month of each message, and with its totals under the month of its first.
    f"{LISTS} SELECT list FROM {_NEW_IN_CHANNELS} CROSS JOIN site_placement p ON p.sequence = n.sequence"
    " CROSS JOIN site_memberships b ON b.conversation = p.conversation AND b.channel = n.channel"
    " CROSS JOIN messages m ON m.sequence IN (n.sequence, b.first_sequence) CROSS JOIN site_listings e"
    " ON e.conversation = p.conversation AND e.channel = n.channel AND e.month = substr(m.occurred_at, 1, 7)",
    f"{LISTS} SELECT l.number FROM {_NEW_LISTS} CROSS JOIN site_lists l"
    " ON l.channel = n.channel AND l.month = n.month AND l.page IN (1, n.page - 1)",
    f"{LISTS} SELECT l.number FROM {_NEW_LISTS} CROSS JOIN site_lists l ON n.page = 1 AND l.number IN ("
    f"({_NEIGHBOUR} < n.month ORDER BY month DESC LIMIT 1), ({_NEIGHBOUR} > n.month ORDER BY month LIMIT 1))",
)


def find(database: sqlite3.Connection, since: int | None) -> None:
    """Fill the tables; with every page if `since` is None."""
    database.executescript(_TABLES)
    for rows in _EVERYTHING if since is None else _SINCE:
        database.execute(f"INSERT OR IGNORE INTO {rows}", {"since": since})
    database.commit()


def count(database: sqlite3.Connection, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])
