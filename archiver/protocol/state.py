"""The state that a history of events adds up to, in SQLite tables. A replica and a state export both keep it so."""

import sqlite3
from typing import assert_never

from archiver.format.canonical import encode
from archiver.format.events import Event, MessageCreated, RelationshipAsserted, RelationshipRetracted
from archiver.protocol.items import conversation_item, relationship_item
from archiver.protocol.wire import ConversationItem, RelationshipItem

COLUMNS = "sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, item BLOB NOT NULL"
TABLES = (f"conversations ({COLUMNS})", f"relationships ({COLUMNS})")
"""No later event changes a message, so each user of these tables stores messages in the way that suits it."""


def apply_event(database: sqlite3.Connection, event: Event) -> None:
    match event:
        case MessageCreated():
            known = "SELECT 1 FROM conversations WHERE id = ?"  # Only the first message describes a conversation.
            if not database.execute(known, (event.data.conversation_id,)).fetchone():
                add_item(database, conversation_item(event))
        case RelationshipAsserted():
            add_item(database, relationship_item(event))
        case RelationshipRetracted():
            database.execute("DELETE FROM relationships WHERE id = ?", (event.data.relationship_id,))
        case _:
            assert_never(event)


def add_item(database: sqlite3.Connection, item: ConversationItem | RelationshipItem) -> None:
    if isinstance(item, ConversationItem):
        statement, identifier = "INSERT OR IGNORE INTO conversations VALUES (?, ?, ?)", item.conversation_id
    else:
        statement, identifier = "INSERT INTO relationships VALUES (?, ?, ?)", item.relationship_id
    database.execute(statement, (item.sequence, identifier, encode(item)))
