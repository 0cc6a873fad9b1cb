"""Finds the previous and next conversation of a channel, in the order in which they began."""

import sqlite3
from collections.abc import Iterator

from archiver.render import labels, paths
from archiver.render.tables import GROWN_MEMBERSHIPS, HEADING, RETITLED
from archiver.render.views import PageLink

_NEIGHBOUR = f"""
SELECT c.first_sequence, c.conversation_id, {HEADING} FROM (
    SELECT conversation FROM site_memberships WHERE channel = ? AND (first_at, conversation) {{side}} (?, ?)
    ORDER BY first_at {{order}}, conversation {{order}} LIMIT 1
) CROSS JOIN site_conversations c ON c.first_sequence = conversation
"""
_BOTH_SIDES = _NEIGHBOUR.format(side="<", order="DESC"), _NEIGHBOUR.format(side=">", order="ASC")
_MOVED = f"""
SELECT b.channel, b.conversation, b.first_at, CASE WHEN b.first_sequence <= :since THEN (
    SELECT min(p.at) FROM site_placement p CROSS JOIN site_message_channels n USING (sequence)
    WHERE p.conversation = b.conversation AND n.channel = b.channel AND +p.sequence <= :since
) END FROM {GROWN_MEMBERSHIPS} b WHERE b.restarted > :since
UNION SELECT channel, conversation, first_at, NULL FROM site_memberships WHERE conversation IN {RETITLED}
"""


def links(database: sqlite3.Connection, channel: int, started_at: str, conversation: int) -> list[PageLink | None]:
    """Return the links to the previous and the next conversation."""
    rows = (database.execute(query, (channel, started_at, conversation)).fetchone() for query in _BOTH_SIDES)
    return [row and PageLink(labels.title(row[2]), paths.conversation(row[1])) for row in rows]


def changed(database: sqlite3.Connection, since: int) -> Iterator[int]:
    """Yield the conversations on either side of each place that another has reached, left or been retitled in."""
    for channel, conversation, *starts in database.execute(_MOVED, {"since": since}):
        for start in filter(None, starts):
            for query in _BOTH_SIDES:
                yield from (row[0] for row in database.execute(query, (channel, start, conversation)))
