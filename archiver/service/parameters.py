"""The query parameters of reads: how each is checked, and how the OpenAPI document describes it."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from msgspec import to_builtins

from archiver.errors import InvalidInput
from archiver.format.fields import MAX_SEQUENCE
from archiver.protocol import wire
from archiver.search.rules import LIMITS

MAX_OFFSET = 10_000

_POSITION = {"type": "integer", "minimum": 0, "maximum": MAX_SEQUENCE}

PARAMETERS: dict[str, tuple[dict[str, Any], str]] = {
    "after": (_POSITION, "Only what comes after this sequence."),
    "at": (_POSITION, "The inclusive boundary. The corpus's end unless given."),
    "limit": (
        {"type": "integer", "minimum": 1, "maximum": wire.MAX_LIMIT, "default": wire.USUAL_LIMIT},
        f"A page also ends once it passes {wire.PAGE_BYTES:,} bytes, so only a missing `next` marks the last.",
    ),
    "offset": ({"type": "integer", "minimum": 0, "maximum": MAX_OFFSET}, "Results to skip."),
    "q": (
        {"type": "string", "maxLength": LIMITS["characters"]},
        'Words, symbols, "phrases", OR, -word, title:, author:, channel:, has:attachment, since: and until:.',
    ),
    "order": ({"type": "string", "enum": ["best", "newest", "oldest"]}, "The order of a search's results."),
    "grouped": ({"type": "integer", "minimum": 0, "maximum": 1}, "With 1, only each conversation's best message."),
    "conversation_id": ({"type": "string", "format": "uuid"}, "Only this conversation."),
    "channel": ({"type": "string"}, "Only the conversations that began in this channel."),
}
FILTERS = ("conversation_id", "channel")


class Query(NamedTuple):
    filters: wire.Filters
    after: int = 0
    at: int | None = None
    limit: int = wire.USUAL_LIMIT
    offset: int = 0
    q: str = ""
    order: str | None = None
    grouped: int = 0

    def link(self, resource: str, **values: object) -> str:
        """Return a link that is relative to the request, so that it also works behind a proxy's path prefix."""
        return f"{resource}?{urlencode({**values, **to_builtins(self.filters)})}"


def parse_query(text: bytes, allowed: Collection[str]) -> Query:
    """Refuse unknown parameters. A blank one counts as absent, except a filter, which would then select everything."""
    try:
        pairs = parse_qsl(text.decode(), keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise InvalidInput("The query is not UTF-8. Encode it as that, and then with percent signs.") from None
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name not in allowed:
            raise InvalidInput(f"There is no parameter {name[:40]!r} here. It takes: {', '.join(allowed) or 'none'}.")
        if name in values:
            raise InvalidInput(f"The parameter `{name}` is given twice. Give it once.")
        if value or name in FILTERS:
            values[name] = parse_value(name, value, f"`{name}`")
    return Query(wire.Filters(**{name: values.pop(name, None) for name in FILTERS}), **values)


def parse_value(name: str, text: str, what: str) -> Any:
    schema = PARAMETERS[name][0]
    if schema["type"] == "integer":
        lowest, highest = schema["minimum"], schema["maximum"]
        if not re.fullmatch(r"[0-9]{1,20}", text) or not lowest <= int(text) <= highest:
            raise InvalidInput(f"{what} is {text[:40]!r}. Give a whole number from {lowest} to {highest}.")
        return int(text)
    if text not in schema.get("enum", [text]):
        raise InvalidInput(f"{what} is {text[:40]!r}. Give one of: {', '.join(schema['enum'])}.")
    if len(text) > schema.get("maxLength", len(text)):
        raise InvalidInput(f"{what} has {len(text):,} characters. Give at most {schema['maxLength']}.")
    return wire.uuid_in(text, what) if "format" in schema else text
