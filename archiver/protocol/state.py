"""Turns events into the items of a snapshot, and keeps those in SQLite tables for a replica or a state export."""

import sqlite3
from typing import assert_never

from msgspec.structs import asdict

from archiver.format.canonical import encode
from archiver.format.documents import Identified, ImportProvenance, Reference
from archiver.format.events import Event, MessageCreated, RelationshipAsserted, RelationshipRetracted
from archiver.protocol.wire import ConversationItem, MessageItem, RelationshipItem

COLUMNS = "sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, item BLOB NOT NULL"
TABLES = (f"conversations ({COLUMNS})", f"relationships ({COLUMNS})")
"""No later event changes a message, so each user of these tables stores messages in the way that suits it."""


def conversation_item(first: MessageCreated) -> ConversationItem:
    return ConversationItem(
        conversation_id=first.data.conversation_id,
        first_message_id=first.data.message_id,
        sequence=first.sequence,
        occurred_at=first.occurred_at,
        title=first.data.title,
        channel=first.data.channel,
    )


def message_item(identity: Identified, event: MessageCreated, provenance: ImportProvenance | None) -> MessageItem:
    return MessageItem(
        **asdict(event.data),
        reference=Reference(corpus_id=identity.corpus_id, message_id=event.data.message_id),
        history_lineage=identity.history_lineage,
        sequence=event.sequence,
        occurred_at=event.occurred_at,
        import_provenance=provenance,
    )


def relationship_item(event: RelationshipAsserted) -> RelationshipItem:
    return RelationshipItem(**asdict(event.data), sequence=event.sequence, occurred_at=event.occurred_at)


def apply_event(database: sqlite3.Connection, event: Event) -> None:
    match event:
        case MessageCreated():
            add_item(database, conversation_item(event))
        case RelationshipAsserted():
            add_item(database, relationship_item(event))
        case RelationshipRetracted():
            database.execute("DELETE FROM relationships WHERE id = ?", (event.data.relationship_id,))
        case _:
            assert_never(event)


def add_item(database: sqlite3.Connection, item: ConversationItem | RelationshipItem) -> None:
    if isinstance(item, ConversationItem):  # Only the first message of a conversation describes it.
        statement, identifier = "INSERT OR IGNORE INTO conversations VALUES (?, ?, ?)", item.conversation_id
    else:
        statement, identifier = "INSERT INTO relationships VALUES (?, ?, ?)", item.relationship_id
    database.execute(statement, (item.sequence, identifier, encode(item)))
