"""Makes the index's rows for a segment's events. That needs no database, so a worker can do it."""

from typing import NamedTuple, get_args

from archiver.format.canonical import encode
from archiver.format.events import (
    AMENDED_AT,
    CHANNEL_DESCRIPTION,
    CHANNEL_ID,
    CHANNEL_NAME,
    FURTHER_CHANNELS,
    Event,
    Message,
    MessageCreated,
    RelationshipAsserted,
    author_key_of,
)
from archiver.format.marks import corrected_at
from archiver.format.segment import MAGIC, Record

Row = tuple[object, ...]


class EventRows(NamedTuple):
    events: dict[int, list[Row]]
    """These are by the code of the events' type."""
    provenance: list[Row]

    @classmethod
    def of(cls, records: list[Record], ordinal: int, known: int) -> "EventRows":
        """Take the events above the sequence `known` from all the records of the segment with this ordinal."""
        imported = (record for record in records if record.provenance and record.event.sequence > known)
        return cls(_rows(records, ordinal, known), [(one.event.sequence, encode(one.provenance)) for one in imported])


def _rows(records: list[Record], ordinal: int, known: int) -> dict[int, list[Row]]:
    rows: dict[int, list[Row]] = {kind.code: [] for kind in get_args(Event)}
    end = len(MAGIC)
    for record in records:
        event, length = record.event, len(record.frame)
        end += length
        sequence, time = event.sequence, event.occurred_at
        if sequence <= known:
            continue
        if isinstance(event, MessageCreated):
            message = event.data
            row: Row = (sequence, message.message_id, message.conversation_id, time, message.author,
                        message.title, message.channel, ordinal, end - length, length,
                        *_metadata_columns(message))  # fmt: skip
        elif isinstance(event, RelationshipAsserted):
            link = event.data
            row = (sequence, link.relationship_id, link.kind, link.author, time,
                   link.source_message_id, link.target_message_id)  # fmt: skip
        else:
            row = (sequence, event.data.relationship_id, event.data.author, time)
        rows[event.code].append(row)
    return rows


def _metadata_columns(message: Message) -> tuple[str | None, ...]:
    if not (metadata := message.metadata):
        return (None,) * 6
    return (
        corrected_at(metadata) if AMENDED_AT in metadata else None,
        metadata.get(FURTHER_CHANNELS),
        author_key_of(message),
        metadata.get("source"),
        metadata.get(CHANNEL_NAME, "") if CHANNEL_ID in metadata else None,
        metadata.get(CHANNEL_DESCRIPTION),
    )
