"""Converts events to the items of a snapshot. The service and a replica must convert them alike."""

from msgspec.structs import asdict

from archiver.format.documents import Identified, ImportProvenance, Reference
from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.protocol.wire import ConversationItem, MessageItem, RelationshipItem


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
