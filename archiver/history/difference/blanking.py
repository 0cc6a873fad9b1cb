"""Recognises the work of a takedown in an event: text is gone, a mark may stand in its place, and nothing is new."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from archiver.format.events import BLANKED, REPLIES_TO, MessageCreated, RelationshipAsserted
from archiver.format.marks import DELETED_BODY, MARKS, WITHHELD_BODY, is_amended
from archiver.format.segment import Record

_MARK = re.compile("|".join(map(re.escape, MARKS)))
_MARK_OR_MASK = re.compile(rf"\\?\[(?:[\w-]{{1,15}} ){{0,3}}removed\\?\]|{_MARK.pattern}|…@…")
"""`amend` may mask more in a blanked message, or withdraw it, without setting a time of amendment."""
_WITHDRAWN = (DELETED_BODY, WITHHELD_BODY)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN = re.compile(r"\w+|[^\w\s>|]")
"""A token is a word or a punctuation mark. `>` and `|` are left out, because a takedown may join quoted lines."""
_BLANKED = f"metadata.{BLANKED}"
_NEVER_BLANKED = frozenset(("type", "occurred_at", "content_type"))

ID_FIELDS = frozenset((
    "message_id", "conversation_id", "provenance.message_id",
    "relationship_id", "source_message_id", "target_message_id",
))  # fmt: skip


def fields_of(record: Record | None) -> dict[str, str]:
    """Return every field of the event and its provenance, under names such as `body` and `metadata.source`."""
    if not record:
        return {}
    event = msgspec.to_builtins(record.event)
    nested = {**event["data"], "provenance": msgspec.to_builtins(record.provenance) or {}}
    return {**dict(_flattened(nested)), "occurred_at": event["occurred_at"], "type": event["type"]}


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value)


def shows_edit(record: Record) -> bool:
    """Whether the event, seen alone, bears a sign that a takedown or a correction changed it."""
    event, fields = record.event, fields_of(record)
    if any(map(_MARK.search, fields.values())):
        return True
    if isinstance(event, MessageCreated):
        return is_amended(record) or _BLANKED in fields or event.data.body in _WITHDRAWN
    # A takedown of an author leaves their relationships without one. Imported replies never had one.
    kind = event.data.kind if isinstance(event, RelationshipAsserted) else None
    return kind == "removed" or (event.data.author is None and kind != REPLIES_TO)


def ids_mentioned(record: Record) -> set[str]:
    return {found for text in fields_of(record).values() for found in _ID.findall(text)}


def only_lost_text(old: Record, new: Record) -> bool:
    """Whether `new` says nothing that `old` does not."""
    return _fields_match(fields_of(old), fields_of(new), _is_remainder)


def was_only_blanked(old: Record, new: Record) -> bool:
    """Whether `new` only lost text, and has a mark wherever it did. An unmarked deletion can reverse a meaning."""
    before, after = fields_of(old), fields_of(new)
    dropped = (before.keys() - after.keys()) & {"title", "channel"}
    return (not dropped or after.get("body") in _WITHDRAWN) and _fields_match(before, after, _is_blanked_from)


def _fields_match(before: dict[str, str], after: dict[str, str], matches: Callable[[str, str], bool]) -> bool:
    """Ids are not compared, since a takedown may replace any of them."""
    harmless = {("kind", "removed")}
    if after.get("body") in _WITHDRAWN:
        harmless = {("body", after["body"]), ("author", "unknown"), ("content_type", "text/plain")}
    for name, text in after.items():
        if text == before.get(name) or name == _BLANKED or (name, text) in harmless:
            continue
        if name in _NEVER_BLANKED or not matches(_ID.sub("id", text), _ID.sub("id", before.get(name, ""))):
            return False
    return True


def _is_blanked_from(text: str, whole: str) -> bool:
    """Whether `text` is `whole` with a mark in the place of each of some parts."""
    whole = " ".join(_TOKEN.findall(whole))
    first, *pieces = (" ".join(_TOKEN.findall(piece)) for piece in _MARK_OR_MASK.split(text))
    if not whole.startswith(first):
        return False
    position = len(first)
    for number, piece in enumerate(pieces, 1):
        position += 2 if whole.startswith(" ", position) else 1  # A mark stands for at least one character.
        start = (whole.rfind if number == len(pieces) else whole.find)(piece, position)
        if start < 0:
            return False
        position = start + len(piece)
    return position == len(whole)


def _is_remainder(text: str, whole: str) -> bool:
    """Whether `whole` has the words of `text`, in their order. A word beside a mark may be a part of one."""
    tokens, position = _TOKEN.findall(whole), 0
    pieces = _MARK_OR_MASK.split(text)
    for number, piece in enumerate(pieces):
        for match in _TOKEN.finditer(piece):
            follows_mark = number > 0 and match.start() == 0
            precedes_mark = number < len(pieces) - 1 and match.end() == len(piece)
            is_part = follows_mark or precedes_mark
            while position < len(tokens) and not (
                match[0] in tokens[position] if is_part else match[0] == tokens[position]
            ):
                position += 1
            if position == len(tokens):
                return False
            position += not precedes_mark
    return True
