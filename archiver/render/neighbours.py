"""Finds the previous and next conversation of a channel, in the order in which they began."""

import sqlite3
from collections.abc import Iterator

from archiver.render import labels, paths
from archiver.render.tables import GROWN_MEMBERSHIPS, HEADING, RETITLED
from archiver.render.views import PageLink

# Without the plus signs SQLite would seek by time alone, and scan all conversations that began at the same time.
_NEIGHBOUR = """(
    SELECT conversation FROM site_memberships
    WHERE channel = b.channel AND (first_at, conversation) {side} (+b.first_at, +b.conversation)
    ORDER BY first_at {order}, conversation {order} LIMIT 1
)"""
EARLIER, LATER = _NEIGHBOUR.format(side="<", order="DESC"), _NEIGHBOUR.format(side=">", order="ASC")
"""SQL for the conversations on either side of the membership `b`."""
_BESIDE = f"SELECT {EARLIER}, {LATER} FROM (SELECT ? AS channel, ? AS first_at, ? AS conversation) b"
_NAMED = f"SELECT c.conversation_id, {HEADING} FROM site_conversations c WHERE first_sequence = ?"
_MOVED = f"""
SELECT b.channel, b.conversation, b.first_at, CASE WHEN b.first_sequence <= :since THEN (
    SELECT min(p.at) FROM site_placement p CROSS JOIN site_message_channels n USING (sequence)
    WHERE p.conversation = b.conversation AND n.channel = b.channel AND +p.sequence <= :since
) END FROM {GROWN_MEMBERSHIPS} b WHERE b.restarted > :since
UNION SELECT channel, conversation, first_at, NULL FROM site_memberships WHERE conversation IN {RETITLED}
"""


def link_to(database: sqlite3.Connection, conversation: int) -> PageLink:
    identifier, name = database.execute(_NAMED, (conversation,)).fetchone()
    return PageLink(labels.title(name), paths.conversation(identifier))


def changed(database: sqlite3.Connection, since: int) -> Iterator[int]:
    """Yield the conversations on either side of each place that another has reached, left or been retitled in."""
    for channel, conversation, *starts in database.execute(_MOVED, {"since": since}):
        for start in filter(None, starts):
            yield from filter(None, database.execute(_BESIDE, (channel, start, conversation)).fetchone())
