"""The query parameters of reads: how each is checked, and how the OpenAPI document describes it."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from msgspec import to_builtins

from archiver.errors import InvalidInput
from archiver.format.fields import MAX_SEQUENCE
from archiver.protocol import wire
from archiver.protocol.reading import MAX_OFFSET
from archiver.search.rules import LIMITS

_POSITION = {"type": "integer", "minimum": 0, "maximum": MAX_SEQUENCE}
_SEARCH_TEXT = {"type": "string", "maxLength": LIMITS["characters"]}

PARAMETERS: dict[str, tuple[dict[str, Any], str]] = {
    "after": (_POSITION, "Only what comes after this sequence."),
    "at": (_POSITION, "The inclusive boundary. The corpus's end unless given."),
    "before": (_POSITION, "Only what comes before this sequence. It goes with `order=newest`."),
    "skip": (_POSITION, "Items to skip."),
    "limit": (
        {"type": "integer", "minimum": 1, "maximum": wire.MAX_LIMIT, "default": wire.USUAL_LIMIT},
        f"A page also ends once it passes {wire.PAGE_BYTES:,} bytes, so only a missing `next` marks the last.",
    ),
    "offset": ({"type": "integer", "minimum": 0, "maximum": MAX_OFFSET}, "Results to skip."),
    "q": (
        _SEARCH_TEXT,
        'Words, symbols, "phrases", OR, -word, title:, author:, channel:, has:attachment, since: and until:.',
    ),
    "order": ({"type": "string", "enum": ["best", "newest", "oldest"]}, "Only a search has `best`, its default."),
    "grouped": ({"type": "integer", "minimum": 0, "maximum": 1}, "With 1, only each conversation's best message."),
    "conversation_id": ({"type": "string", "format": "uuid"}, "Only this conversation."),
    "channel": ({"type": "string"}, "Only the conversations that began in this channel."),
    "author": (_SEARCH_TEXT, "Works as `author:` does in `q`."),
    "in_channel": (_SEARCH_TEXT, "Works as `channel:` does in `q`."),
    "since": (_SEARCH_TEXT, "Works as `since:` does in `q`."),
    "until": (_SEARCH_TEXT, "Works as `until:` does in `q`."),
}
SEARCH_FILTERS = ("author", "in_channel", "since", "until")
FILTERS = ("conversation_id", "channel")


class ReadParameters(NamedTuple):
    filters: wire.Filters
    after: int = 0
    at: int | None = None
    limit: int = wire.USUAL_LIMIT
    offset: int = 0
    q: str = ""
    order: str | None = None
    grouped: int = 0
    before: int | None = None
    skip: int = 0
    author: str | None = None
    in_channel: str | None = None
    since: str | None = None
    until: str | None = None
    base_url: str | None = None
    """The address of the corpus's site. It comes from the operator, not from the request."""

    @property
    def search_filters(self) -> dict[str, str | None]:
        return {"author": self.author, "channel": self.in_channel, "since": self.since, "until": self.until}

    def link(self, resource: str, **values: object) -> str:
        """Return a link that is relative to the request, so that it also works behind a proxy's path prefix."""
        values |= {name: value for name in SEARCH_FILTERS if (value := getattr(self, name))}
        return f"{resource}?{urlencode({**values, **to_builtins(self.filters)})}"


def parse_query(text: bytes, allowed: Collection[str]) -> ReadParameters:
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
    return ReadParameters(wire.Filters(**{name: values.pop(name, None) for name in FILTERS}), **values)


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
