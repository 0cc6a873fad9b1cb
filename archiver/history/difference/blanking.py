"""Recognises the work of a takedown in an event: text is gone, a mark may stand in its place, and nothing is new."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from archiver.corpus.screening.files import text_of
from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES, Attachment, attachments_of, image_sizes
from archiver.format.events import (
    BLANKED,
    FURTHER_CHANNELS,
    MENTIONS,
    OLD_PATHS,
    REPLIES_TO,
    Message,
    MessageCreated,
    RelationshipAsserted,
    string_array,
)
from archiver.format.marks import (
    DELETED_BODY,
    MARKS,
    WITHHELD_BODY,
    is_amended,
    paired_attachments,
    with_attachments_replaced,
)
from archiver.format.segment import Record

_MARK = re.compile("|".join(map(re.escape, MARKS)))
_MARK_OR_MASK = re.compile(rf"\\?\[(?:[\w-]{{1,15}} ){{0,3}}removed\\?\]|{_MARK.pattern}|…@…")
"""`amend` may mask more in a blanked message, or withdraw it, without setting a time of amendment."""
_WITHDRAWN = (DELETED_BODY, WITHHELD_BODY)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN = re.compile(r"\w+|[^\w\s>|]")
"""A token is a word or a punctuation mark. `>` and `|` are left out, because a takedown may join quoted lines."""
_ANY_TOKEN = re.compile(r"\w+|\S")
_BLANKED = f"metadata.{BLANKED}"
_ARRAYS = frozenset(f"metadata.{key}" for key in (FURTHER_CHANNELS, MENTIONS, OLD_PATHS))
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
    return _fields_match(old, new, _is_remainder)


def was_only_blanked(old: Record, new: Record) -> bool:
    """Whether `new` only lost text, and has a mark wherever it did. An unmarked deletion can reverse a meaning."""
    before, after = fields_of(old), fields_of(new)
    needed = {"provenance.importer"} if after.get("body") in _WITHDRAWN else {"provenance.importer", "title", "channel"}
    return needed.isdisjoint(before.keys() - after.keys()) and _fields_match(old, new, _is_blanked_from)


def replaced_files(old: Record, new: Record) -> list[tuple[Attachment, Attachment]]:
    """Pair the files whose bytes have changed. Comparing the events alone says nothing about those bytes."""
    if not (isinstance(old.event, MessageCreated) and isinstance(new.event, MessageCreated)):
        return []
    pairs = paired_attachments(attachments_of(old.event.data), attachments_of(new.event.data))
    return [(before, after) for before, after in pairs if after and after.sha256 != before.sha256]


def is_blanked_file(attachment: Attachment, old: bytes, new: bytes) -> bool:
    """Whether `new` is the text file `old`, byte for byte, but for a mark in the place of each of some parts."""
    if not (file := text_of(attachment, old)):
        return False
    marks = b"|".join(re.escape(mark.encode(file.encoding, "replace")) for mark in MARKS)
    first, *pieces = re.split(marks, new)
    position = len(first)
    for number, piece in enumerate(pieces, 1):
        if (start := (old.rfind if number == len(pieces) else old.find)(piece, position + 1)) < 0:
            return False
        position = start + len(piece)
    return old.startswith(first) and position == len(old)


def _with_old_files(old: Message, new: Message, matches: Callable[[str, str], bool]) -> Message | None:
    """Undo the blanking of files and their names, so that the rest can be compared. Return None if a file is new."""
    files = attachments_of(new)
    pairs = [(after, before) for before, after in paired_attachments(attachments_of(old), files) if after]
    if len(pairs) < len(files) or not all(matches(after.name, before.name) for after, before in pairs):
        return None
    if any(image_sizes(old).get(sha256) != size for sha256, size in image_sizes(new).items()):
        return None
    return with_attachments_replaced(new, {after: before for after, before in pairs if after != before})


def _fields_match(old: Record, new: Record, matches: Callable[[str, str], bool]) -> bool:
    """Ids are not compared, since a takedown may replace any of them."""
    before, after, ignored = fields_of(old), fields_of(new), {_BLANKED}
    if (
        isinstance(old.event, MessageCreated)
        and isinstance(new.event, MessageCreated)
        and attachments_of(new.event.data)
    ):
        if not (restored := _with_old_files(old.event.data, new.event.data, matches)):
            return False
        after["body"] = restored.body
        ignored |= {f"metadata.{ATTACHMENTS}", f"metadata.{IMAGE_SIZES}"}
    harmless = {("kind", "removed")}
    if after.get("body") in _WITHDRAWN:
        harmless = {("body", after["body"]), ("author", "unknown"), ("content_type", "text/plain")}
    # A cross-posted mail whose channel is removed moves to the next of its channels.
    harmless |= {("channel", channel) for channel in string_array(before.get(f"metadata.{FURTHER_CHANNELS}"))}
    for name, text in after.items():
        if text == before.get(name) or name in ignored or (name, text) in harmless:
            continue
        if name in _ARRAYS and (items := string_array(text)):
            earlier = iter(string_array(before.get(name)))
            if not all(any(matches(item, other) for other in earlier) for item in items):
                return False
        elif name in _NEVER_BLANKED or not matches(_ID.sub("id", text), _ID.sub("id", before.get(name, ""))):
            return False
    return True


def _is_blanked_from(text: str, whole: str) -> bool:
    """Whether `text` is `whole` with a mark in the place of each of some parts."""
    whole = " ".join(_ANY_TOKEN.findall(whole))
    first, *pieces = (" ".join(_ANY_TOKEN.findall(piece)) for piece in _MARK_OR_MASK.split(text))
    if pieces:  # A takedown may join the quoted lines around a mark, but no other `>` may go: it shows who spoke.
        first, last = first.rstrip(" >|"), pieces.pop().lstrip(" >|")
        pieces = [*(piece.strip(" >|") for piece in pieces), last]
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
