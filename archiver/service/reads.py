"""Builds the response to each read request from one view of the corpus."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from archiver.corpus.view import COLUMNS, AncestryInconsistent, View, message_of
from archiver.errors import HistoryDiscontinuity, InvalidInput, NotFound
from archiver.format.events import REPLIES_TO, MessageCreated, RelationshipAsserted
from archiver.protocol import wire
from archiver.protocol.channels import opening_channel, own_channels
from archiver.protocol.pages import conversation_path
from archiver.protocol.reading import title_of
from archiver.protocol.state import conversation_item, message_item, relationship_item
from archiver.service.parameters import ReadParameters
from archiver.service.urls import with_urls

_CHANGE = f"{COLUMNS}, running_hash"
_MESSAGE_OF_A_CHANGE = """coalesce(
    (SELECT sequence FROM messages WHERE sequence = changes.sequence),
    (SELECT source FROM relationships WHERE sequence = changes.sequence),
    (SELECT source FROM relationships
        WHERE relationship_id = json_extract(CAST(changes.event AS TEXT), '$.data.relationship_id')))"""
_PARENT = """
SELECT message_id FROM relationships r CROSS JOIN messages m ON m.sequence = r.target
WHERE source = :reply AND kind = :kind AND target != source AND r.sequence <= :at
    AND (retracted IS NULL OR retracted > :at)
ORDER BY r.sequence LIMIT 1"""


def start_of(view: View, query: ReadParameters) -> wire.Start:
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


def snapshot(view: View, query: ReadParameters) -> wire.CorpusSnapshot:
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


def changes(view: View, query: ReadParameters) -> wire.ChangePage:
    start = start_of(view, query)
    found, more = _page_of(view, "changes", start, query.limit)
    boundary = {} if query.at is None else {"at": query.at}
    link = query.link("changes.json", after=found[-1].event.sequence, **boundary, limit=query.limit) if more else None
    return wire.ChangePage(**asdict(start), changes=found, next=link)


def items(category: wire.Category, view: View, query: ReadParameters) -> wire.ItemPage:
    is_newest_first = query.order == "newest"
    if query.order == "best" or (query.before is not None and not is_newest_first):
        raise InvalidInput("A list's `order` is `oldest` or `newest`, and `before` goes only with `newest`.")
    if (query.after and query.at is None and not is_newest_first) or (query.before is not None and query.at is None):
        raise InvalidInput("A later page needs the first page's `at`, or the two would not agree. Follow `next`.")
    start = start_of(view, query)
    before = (start.at + 1 if query.before is None else query.before) if is_newest_first else None
    found, more = _page_of(view, category, start, query.limit, before)
    link = None
    if more:
        last = found[-1].event.sequence
        position = {"order": "newest", "after": start.after, "before": last} if is_newest_first else {"after": last}
        link = query.link(f"{category}.json", **position, at=start.at, limit=query.limit)
    listed = [item_of(category, view, one) for one in found]
    if category == "messages":
        listed = with_urls(view, query.base_url, listed)
    return wire.PAGES[category](**asdict(start), items=listed, next=link)


def conversation(view: View, query: ReadParameters, conversation_id: str) -> wire.ConversationAnswer:
    start, stored = start_of(view, query), view.conversation(conversation_id)
    if not stored or stored.sequence > start.at:
        raise NotFound(
            f"Corpus {view.identity.corpus_id} has no conversation {conversation_id}. Check that it is not a message's "
            "id. It may have been taken down."
        )
    members, execute = "FROM messages WHERE conversation = ? AND sequence <= ?", view.connection.execute
    (count,) = execute(f"SELECT count(*) {members}", (stored.sequence, start.at)).fetchone()
    values = stored.sequence, start.at, query.limit, query.skip
    sequences = [row[0] for row in execute(f"SELECT sequence {members} ORDER BY sequence LIMIT ? OFFSET ?", values)]
    found, _ = page_at(view, sequences, query.limit)
    first, end = message_of(view.record(stored.sequence)), query.skip + len(found)
    messages = with_urls(view, query.base_url, [item_of("messages", view, one) for one in found])
    parents = {
        item.message_id: parent
        for item in messages
        for (parent,) in execute(_PARENT, {"reply": item.sequence, "kind": REPLIES_TO, "at": start.at})
    }
    return wire.ConversationAnswer(
        **asdict(view.identity),
        at=start.at,
        at_fingerprint=start.at_fingerprint,
        conversation_id=conversation_id,
        title=title_of(first),
        channel=opening_channel(first) or None,
        url=query.base_url and query.base_url + conversation_path(conversation_id),
        message_count=count,
        items=messages,
        parents=parents,
        next=query.link(f"{conversation_id}.json", skip=end, at=start.at, limit=query.limit) if end < count else None,
    )


def with_headings(view: View, query: ReadParameters, page: wire.SearchPage) -> wire.SearchPage:
    """Give each result of a search its URL, its channels and its conversation's title."""

    def with_heading(item: wire.SearchItem) -> wire.SearchItem:
        stored = view.conversation(item.conversation_id)
        first = message_of(view.record(stored.sequence)) if stored else item
        names = tuple(dict.fromkeys(filter(None, (opening_channel(first), *own_channels(item)))))
        return replace(item, conversation_title=title_of(first), channels=names)

    return replace(page, items=with_urls(view, query.base_url, list(map(with_heading, page.items))))


def item_of(category: wire.Category, view: View, change: wire.Change) -> Any:
    event = change.event
    if category == "relationships" and isinstance(event, RelationshipAsserted):
        return relationship_item(event)
    if category == "relationships" or not isinstance(event, MessageCreated):
        raise view.damaged(f"sequence {event.sequence} is listed among the {category}, but is another kind of event")
    if category == "conversations":
        return conversation_item(event)
    return message_item(view.identity, event, change.import_provenance)


def message(view: View, query: ReadParameters, message_id: str) -> wire.MessageItem:
    record = view.message(message_id)
    if not record or not isinstance(record.event, MessageCreated):
        why = "It was taken down." if view.was_removed(message_id) else "Check the id, and whose it is."
        raise NotFound(f"Corpus {view.identity.corpus_id} has no message {message_id}. {why}")
    return with_urls(view, query.base_url, [message_item(view.identity, record.event, record.provenance)])[0]


def attachment(view: View, _: ReadParameters, sha256: str) -> wire.AttachmentAnswer:
    if (data := view.attachment(sha256)) is None:
        raise NotFound(f"Corpus {view.identity.corpus_id} has no attachment {sha256}. It may have been taken down.")
    return wire.AttachmentAnswer(**asdict(view.identity), base64=data)


def fork_ancestry(view: View, _: ReadParameters) -> wire.AncestryAnswer:
    try:
        ancestry = view.ancestry()
    except AncestryInconsistent as error:
        raise wire.ForkAncestryInconsistent(error.message) from None
    if not ancestry:
        raise wire.ForkAncestryNotFound(f"Corpus {view.identity.corpus_id} is not a fork.")
    return wire.AncestryAnswer(**asdict(view.identity), **asdict(ancestry))


def removals(view: View, _: ReadParameters) -> wire.RemovalsAnswer:
    return wire.RemovalsAnswer(**asdict(view.identity), removals=tuple(view.removals()))


def filter_condition(filters: wire.Filters, message: str) -> str:
    """Return SQL that tests the message at this sequence against the filters, which are bound under their names."""
    if filters == wire.EVERYTHING:
        return "1"
    conditions = " AND ".join(f"c.{name} = :{name}" for name in to_builtins(filters))
    return (
        "EXISTS (SELECT 1 FROM messages m JOIN conversations c ON c.sequence = m.conversation"
        f" WHERE m.sequence = {message} AND {conditions})"
    )


def _page_of(
    view: View, resource: str, start: wire.Start, limit: int, before: int | None = None
) -> tuple[list[wire.Change], bool]:
    """Return the changes that the page's items come from, and whether more follow. `before` lists them backwards."""
    filters = start.filters
    message = {"changes": _MESSAGE_OF_A_CHANGE, "relationships": "source"}.get(resource, f"{resource}.sequence")
    where = [f"{resource}.sequence > :after", f"{resource}.sequence <= :at", filter_condition(filters, message)]
    if resource == "relationships":
        where.append("(retracted IS NULL OR retracted > :at)")
    elif filters.conversation_id and resource != "changes":  # This repeats the filter so that an index is used.
        column = "conversation" if resource == "messages" else "conversations.sequence"
        where.append(f"{column} = (SELECT sequence FROM conversations WHERE conversation_id = :conversation_id)")
    if before is not None:
        where[1] = f"{resource}.sequence <= min(:at, :before - 1)"
    order = f"{resource}.sequence {'ASC' if before is None else 'DESC'}"
    tables = resource if resource == "changes" else f"{resource} CROSS JOIN changes USING (sequence)"
    query = f"SELECT {_CHANGE} FROM {tables} WHERE {' AND '.join(where)} ORDER BY {order}"
    values = {"after": start.after, "at": start.at, "before": before, **to_builtins(filters)}
    with closing(view.connection.execute(query, values)) as rows:
        return _fill(view, rows, limit)


def page_at(view: View, sequences: list[int], limit: int) -> tuple[list[wire.Change], bool]:
    query = f"SELECT {_CHANGE} FROM changes WHERE sequence = ?"
    return _fill(view, (view.connection.execute(query, (sequence,)).fetchone() for sequence in sequences), limit)


def _fill(view: View, rows: Iterator[Any], limit: int) -> tuple[list[wire.Change], bool]:
    changes: list[wire.Change] = []
    size = 0
    for row in rows:
        if len(changes) == limit or size > wire.PAGE_BYTES:
            return changes, True
        record = view.decode(row[:-1])
        changes.append(wire.Change(event=record.event, fingerprint=row[-1].hex(), import_provenance=record.provenance))
        size += len(record.frame)
    return changes, False
