"""Selects the events for one page of a response."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from msgspec import to_builtins

from archiver.corpus import log
from archiver.corpus.view import View
from archiver.protocol import wire

_CHANGE = f"{log.COLUMNS}, running_hash"
_MESSAGE_OF_A_CHANGE = """coalesce(
    (SELECT sequence FROM messages WHERE sequence = changes.sequence),
    (SELECT source FROM relationships WHERE sequence = changes.sequence),
    (SELECT source FROM relationships
        WHERE relationship_id = json_extract(CAST(changes.event AS TEXT), '$.data.relationship_id')))"""


def filter_condition(filters: wire.Filters, message: str) -> str:
    """Return SQL that tests the message at this sequence against the filters, which are bound under their names."""
    if filters == wire.EVERYTHING:
        return "1"
    conditions = " AND ".join(f"c.{name} = :{name}" for name in to_builtins(filters))
    return (
        "EXISTS (SELECT 1 FROM messages m JOIN conversations c ON c.sequence = m.conversation"
        f" WHERE m.sequence = {message} AND {conditions})"
    )


def page_of(view: View, resource: str, start: wire.Start, limit: int) -> tuple[list[wire.Change], bool]:
    """Return the changes that the page's items come from, and whether more follow."""
    filters = start.filters
    message = {"changes": _MESSAGE_OF_A_CHANGE, "relationships": "source"}.get(resource, f"{resource}.sequence")
    where = [f"{resource}.sequence > :after", f"{resource}.sequence <= :at", filter_condition(filters, message)]
    if resource == "relationships":
        where.append("(retracted IS NULL OR retracted > :at)")
    elif filters.conversation_id and resource != "changes":  # This repeats the filter so that an index is used.
        column = "conversation" if resource == "messages" else "conversations.sequence"
        where.append(f"{column} = (SELECT sequence FROM conversations WHERE conversation_id = :conversation_id)")
    tables = resource if resource == "changes" else f"{resource} CROSS JOIN changes USING (sequence)"
    query = f"SELECT {_CHANGE} FROM {tables} WHERE {' AND '.join(where)} ORDER BY {resource}.sequence"
    values = {"after": start.after, "at": start.at, **to_builtins(filters)}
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
