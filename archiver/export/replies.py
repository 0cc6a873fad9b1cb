"""Keeps track of the parent of each message, in the temporary database of an export."""

import sqlite3

from archiver.format.events import REPLIES_TO, RelationshipAsserted, RelationshipRetracted


class Replies:
    """A parent is known only after the last event, since any later one may assert or retract it."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE replies (id TEXT UNIQUE, reply TEXT, parent TEXT)")
        scratch.execute("CREATE INDEX replies_by_reply ON replies (reply)")

    def add(self, event: RelationshipAsserted | RelationshipRetracted) -> None:
        if isinstance(event, RelationshipRetracted):
            self._scratch.execute("DELETE FROM replies WHERE id = ?", (event.data.relationship_id,))
        elif (link := event.data).kind == REPLIES_TO and link.source_message_id != link.target_message_id:
            row = link.relationship_id, link.source_message_id, link.target_message_id
            self._scratch.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", row)

    def parent_of(self, message_id: str) -> str | None:
        """Return the target of the message's first `replies-to` that still stands."""
        query = "SELECT parent FROM replies WHERE reply = ? ORDER BY rowid LIMIT 1"
        row = self._scratch.execute(query, (message_id,)).fetchone()
        return row[0] if row else None
