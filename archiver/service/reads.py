"""Builds the response to each read request from one view of the corpus."""

from typing import Any

from msgspec.structs import asdict

from archiver.corpus.view import AncestryInconsistent, View
from archiver.errors import HistoryDiscontinuity, InvalidInput, NotFound
from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.protocol import wire
from archiver.protocol.state import conversation_item, message_item, relationship_item
from archiver.service.parameters import Query
from archiver.service.selection import page_of


def start_of(view: View, query: Query) -> wire.Start:
    at = view.at if query.at is None else query.at
    if (furthest := max(at, query.after)) > view.at:
        raise HistoryDiscontinuity(
            f"The corpus ends at sequence {view.at}, before {furthest}. That position is another history's, or this "
            "is an old copy of the corpus. Ask its operator what happened."
        )
    if query.after > at:
        raise InvalidInput(f"`after` is {query.after}, beyond the boundary {at}. Give at most that.")
    return wire.Start(
        **asdict(view.identity),
        at=at,
        at_fingerprint=view.running_hash(at),
        after=query.after,
        after_fingerprint=view.running_hash(query.after),
        filters=query.filters,
    )


def snapshot(view: View, query: Query) -> wire.CorpusSnapshot:
    start = start_of(view, query)
    links: dict[str, str] = {category: query.link(f"{category}.json", at=start.at) for category in wire.CATEGORIES}
    return wire.CorpusSnapshot(
        **asdict(view.identity),
        at=start.at,
        at_fingerprint=start.at_fingerprint,
        record_count=view.count_at(start.at),
        file_revision=view.file_revision(),
        links=wire.Links(**links, changes=query.link("changes.json", after=start.at)),
    )


def changes(view: View, query: Query) -> wire.ChangePage:
    start = start_of(view, query)
    found, more = page_of(view, "changes", start, query.limit)
    boundary = {} if query.at is None else {"at": query.at}
    link = query.link("changes.json", after=found[-1].event.sequence, **boundary, limit=query.limit) if more else None
    return wire.ChangePage(**asdict(start), changes=found, next=link)


def items(category: wire.Category, view: View, query: Query) -> wire.ItemPage:
    if query.after and query.at is None:
        raise InvalidInput("A later page needs the first page's `at`, or the two would not agree. Follow `next`.")
    start = start_of(view, query)
    found, more = page_of(view, category, start, query.limit)
    last = found[-1].event.sequence if more else None
    link = query.link(f"{category}.json", after=last, at=start.at, limit=query.limit) if more else None
    return wire.PAGES[category](**asdict(start), items=[item_of(category, view, one) for one in found], next=link)


def item_of(category: wire.Category, view: View, change: wire.Change) -> Any:
    event = change.event
    if category == "relationships" and isinstance(event, RelationshipAsserted):
        return relationship_item(event)
    if category == "relationships" or not isinstance(event, MessageCreated):
        raise view.damaged(f"sequence {event.sequence} is listed among the {category}, but is another kind of event")
    if category == "conversations":
        return conversation_item(event)
    return message_item(view.identity, event, change.import_provenance)


def message(view: View, _: Query, message_id: str) -> wire.MessageItem:
    record = view.message(message_id)
    if not record or not isinstance(record.event, MessageCreated):
        why = "It was taken down." if view.was_removed(message_id) else "Check the id, and whose it is."
        raise NotFound(f"Corpus {view.identity.corpus_id} has no message {message_id}. {why}")
    return message_item(view.identity, record.event, record.provenance)


def fork_ancestry(view: View, _: Query) -> wire.AncestryAnswer:
    try:
        ancestry = view.ancestry()
    except AncestryInconsistent as error:
        raise wire.ForkAncestryInconsistent(error.message) from None
    if not ancestry:
        raise wire.ForkAncestryNotFound(f"Corpus {view.identity.corpus_id} is not a fork.")
    return wire.AncestryAnswer(**asdict(view.identity), **asdict(ancestry))


def removals(view: View, _: Query) -> wire.RemovalsAnswer:
    return wire.RemovalsAnswer(**asdict(view.identity), removals=tuple(view.removals()))
