"""Keeps a local copy of a corpus's conversations, messages and unretracted relationships."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from archiver.client.checkpoint import Checkpoint, Context
from archiver.client.client import Page
from archiver.client.consumer import Consumer
from archiver.format.canonical import encode
from archiver.format.events import MessageCreated
from archiver.protocol import state, wire
from archiver.protocol.wire import CATEGORIES, Change, ConversationItem, MessageItem, RelationshipItem

Item = TypeVar("Item")

# The UNIQUE constraint exists only to create an index on its columns.
_MESSAGES = f"messages ({state.COLUMNS}, conversation_id TEXT NOT NULL, UNIQUE (conversation_id, sequence))"


class Replica(Consumer):
    """Reads a snapshot, then the feed. Records and checkpoint commit together, so each change is applied once."""

    _role = "replica"
    _application_id = int.from_bytes(b"ArRe")
    _tables = (*state.TABLES, _MESSAGES)

    @property
    def complete(self) -> bool:
        """Whether every category of the snapshot has been read. Until then the records are only a part."""
        return self.checkpoint is not None and self.checkpoint.context.kind == "changes"

    def catch_up(self) -> None:
        """Apply what is new, and return."""
        with self._running():
            self._read_snapshot()
            for page in self._pages():
                self._apply(page)

    def follow(self, applied: Callable[[list[Change]], object] | None = None) -> None:
        """Apply changes until `stop`. `applied` is called with those after the snapshot, once they are committed."""
        with self._running(), closing(self._live_pages(self._read_snapshot)) as pages:
            for page in pages:
                self._apply(page)
                if applied and page.items:
                    applied(page.items)

    def conversations(self) -> Iterator[ConversationItem]:
        return self._select(ConversationItem, "conversations")

    def messages(self, conversation_id: str | None = None) -> Iterator[MessageItem]:
        if conversation_id is None:
            return self._select(MessageItem, "messages")
        conversation_id = wire.uuid_in(conversation_id, "conversation_id")
        return self._select(MessageItem, "messages WHERE conversation_id = ?", conversation_id)

    def message(self, message_id: str) -> MessageItem | None:
        return next(self._select(MessageItem, "messages WHERE id = ?", wire.uuid_in(message_id, "message_id")), None)

    def relationships(self) -> Iterator[RelationshipItem]:
        return self._select(RelationshipItem, "relationships")

    def _select(self, kind: type[Item], rows: str, *values: str) -> Iterator[Item]:
        with self._translating_errors():
            for (item,) in self._db.execute(f"SELECT item FROM {rows} ORDER BY sequence", values):
                yield msgspec.json.decode(item, type=kind)

    def _read_snapshot(self) -> None:
        checkpoint = self.checkpoint or self.client.beginning(CATEGORIES[0], self.filters, self.client.snapshot())
        while (category := checkpoint.context.kind) != "changes" and not self._stopping.is_set():
            page = self.client.items(category, _boundary(checkpoint), checkpoint, self.filters)
            checkpoint = page.checkpoint if page.more else _after_category(page.checkpoint, category)
            with self._advancing(checkpoint):
                for item in page.items:
                    self._keep(item)

    def _apply(self, page: Page[Change]) -> None:
        if page.checkpoint == self.checkpoint:
            return
        with self._advancing(page.checkpoint):
            for change in page.items:
                state.apply_event(self._db, change.event)
                if isinstance(change.event, MessageCreated):
                    self._keep(state.message_item(page.checkpoint, change.event, change.import_provenance))

    def _keep(self, item: ConversationItem | MessageItem | RelationshipItem) -> None:
        if isinstance(item, MessageItem):  # The feed has no URLs, so those of a snapshot are not kept either.
            row = item.sequence, item.message_id, encode(replace(item, url=None)), item.conversation_id
            self._db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
        else:
            state.add_item(self._db, item)


def _boundary(checkpoint: Checkpoint) -> wire.Boundary:
    context = checkpoint.context
    assert context.at is not None and context.at_fingerprint is not None
    return wire.Boundary(
        corpus_id=checkpoint.corpus_id,
        history_lineage=checkpoint.history_lineage,
        at=context.at,
        at_fingerprint=context.at_fingerprint,
    )


def _after_category(checkpoint: Checkpoint, category: wire.Category) -> Checkpoint:
    """Return the start of the next category or, after the last category, of the feed beyond the boundary."""
    context = checkpoint.context
    if category != CATEGORIES[-1]:
        following = CATEGORIES[CATEGORIES.index(category) + 1]
        return replace(checkpoint, sequence=0, context=replace(context, kind=following))
    feed = Context(kind="changes", filters=context.filters)
    return replace(checkpoint, sequence=context.at, fingerprint=context.at_fingerprint, context=feed)
