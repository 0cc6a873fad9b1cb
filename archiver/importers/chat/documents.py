"""Reads the JSON of chat exports as a stream, since one file may hold a channel's whole history."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import ijson  # type: ignore[import-untyped]
import msgspec

from archiver.errors import InvalidInput
from archiver.format.canonical import convert, in_words
from archiver.format.fields import Malformed
from archiver.importers.drafts import Choices, Draft, Excluded, Rejected, SourceRecord, excluded, rejected
from archiver.importers.files import DAMAGE, File

MAX_JSON_DEPTH = 100

Shape = TypeVar("Shape")

_BROKEN = (ijson.JSONError, Malformed, UnicodeError, OverflowError)
_OPENING = ("start_map", "start_array")


class Loose(msgspec.Struct, gc=False, omit_defaults=True):
    """Declares only the fields that we use. An export's other fields, some of them private, are never read."""


def shaped(plain: Any, shape: type[Shape]) -> Shape:
    """Converts parsed JSON to `shape`. Tools that rewrite exports may spell 7 as `7.0` or `"7"`, so those pass too."""
    try:
        return msgspec.convert(plain, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Rejected(str(in_words(error))) from None


def _events(file: File) -> Iterator[tuple[str, Any]]:
    with file.open() as stream:
        yield from ijson.basic_parse(codecs.EncodedFile(stream, "utf-8", errors="replace"), use_float=True)


def _value(event: str, value: Any, events: Iterator[tuple[str, Any]]) -> Any:
    """Builds the value that starts with this event, without null fields. Returns `Malformed` if it nests too deep."""
    if event not in _OPENING:
        return value
    root: Any = {} if event == "start_map" else []
    stack, key, too_deep = [root], None, False
    for event, value in events:
        if event == "map_key":
            key = value
        elif event in ("end_map", "end_array"):
            stack.pop()
            if not stack:
                break
        elif event != "null":
            item = ({} if event == "start_map" else []) if event in _OPENING else value
            if len(stack) > MAX_JSON_DEPTH:
                too_deep = True
            elif isinstance(stack[-1], dict):
                stack[-1][key] = item
            else:
                stack[-1].append(item)
            if event in _OPENING:
                stack.append(item)
        elif len(stack) > 1 and isinstance(stack[-1], list) and isinstance(stack[-2], list):
            stack[-1].append({})  # An empty cell in the row of a table must keep its place.
    return Malformed(f"its JSON nests more than {MAX_JSON_DEPTH} deep") if too_deep else root


def _items(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    for event, value in events:
        if event == "end_array":
            return
        yield _value(event, value, events)


def _members(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Iterator[Any]]]:
    """Yields each key of an object with an iterator over its one value, or over its items if the value is an array."""
    for event, key in events:
        if event != "map_key":
            return
        event, value = next(events)
        values = _items(events) if event == "start_array" else iter([_value(event, value, events)])
        yield key, values
        for _ in values:
            pass


def items(file: File, key: str | None = None) -> Iterator[Any]:
    """Yields the items of the file's array, or of the array under `key` in the file's object."""
    events = _events(file)
    event, _ = next(events)
    if event != ("start_map" if key else "start_array"):
        raise Malformed(f"expected a JSON {'object' if key else 'array'}")
    if key is None:
        yield from _items(events)
    else:
        for name, values in _members(events):
            if name == key:
                yield from values
    # Anything after the end is a fault that the parser reports.
    next(events, None)


def readable_items(file: File, key: str | None = None, limit: int | None = None) -> Iterator[dict[str, Any]]:
    """Gives the objects among the first `limit` items, up to any damage. `records` is what reports the damage."""
    with suppress(*_BROKEN, *DAMAGE):
        yield from (item for item in islice(items(file, key), limit) if isinstance(item, dict))


def first_items(file: File, head: bytes) -> list[dict[str, Any]]:
    """Gives enough objects of the file's array to tell what it is. There are none if the file is no array."""
    return list(readable_items(file, limit=10)) if head.lstrip().startswith(b"[") else []


def members(file: File, *keys: str) -> dict[str, Any]:
    """Reads these keys of the file's object, up to any damage. For an array it gives only the first item."""
    found = {}
    with suppress(*_BROKEN, *DAMAGE):
        events = _events(file)
        if next(events)[0] == "start_map":
            for name, values in _members(events):
                if name in keys:
                    found[name] = next(values, None)
                if len(found) == len(keys):
                    break
    return found


def listing(file: File | None, shape: type[Shape], key: str | None = None) -> Iterator[Shape]:
    """Reads a list of channels or users. Privacy and names depend on it, so a fault in it ends the run."""
    try:
        for item in items(file, key) if file else ():
            yield convert(item, shape)
    except (*_BROKEN, *DAMAGE) as error:
        assert file
        raise InvalidInput(f"{file.label} cannot be read: {_in_words(error)}. Export it again.") from None


def records(
    file: File, key: str | None, prepare: Callable[[Any], tuple[Shape, int]], draft: Callable[[Shape, Choices], Draft]
) -> Iterator[SourceRecord]:
    """Yields a record for each item. A malformed item, or the rest of a broken file, is rejected.

    `prepare` gives what `draft` needs of an item in a worker process, and its size, or raises `Excluded` or `Rejected`.
    """
    number = 0
    try:
        for number, item in enumerate(items(file, key), 1):
            position = f"record {number}"
            try:
                if isinstance(item, Malformed):
                    raise Rejected(str(item))
                yield SourceRecord(file.label, position, draft, *prepare(item))
            except Excluded as reason:
                yield excluded(file.label, position, str(reason))
            except Rejected as error:
                yield rejected(file.label, position, str(error))
    except _BROKEN as error:
        yield rejected(file.label, f"record {number + 1}", f"the file is unreadable from here: {_in_words(error)}")


def _in_words(error: Exception) -> str:
    """Gives only the first line of the parser's error, because the others quote the file, which may be private."""
    text = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else str(error)
    return text.partition("\n")[0].strip(" .")
