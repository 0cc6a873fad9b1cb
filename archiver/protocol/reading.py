"""The reading methods that an archive and the service's client share, and the values that they take and return."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import msgspec

from archiver.errors import CorpusIdentityMismatch, InvalidInput
from archiver.format.canonical import DECODING_ERRORS
from archiver.format.documents import Identity, Observation, Reference
from archiver.format.events import Message
from archiver.protocol.wire import Channel, MessageItem, uuid_in

MAX_RESULTS = 1000
MAX_OFFSET = 10_000
SEARCH_FILTERS = ("author", "channel", "since", "until")
TITLE_LENGTH = 240
_OPENING_LENGTH = 80
_MAX_REFERENCE_LENGTH = 10_000

Citation = Reference | Observation | Mapping[str, Any] | str
"""A reference or an observation: the value itself, its JSON as a site shows it, or that JSON parsed."""


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """A conversation, with all or some of its messages in order of sequence. Iterating gives those messages."""

    conversation_id: str
    title: str
    channel: str | None
    url: str | None
    message_count: int
    """The number of messages in the whole conversation."""
    messages: list[MessageItem]

    def __iter__(self) -> Iterator[MessageItem]:
        return iter(self.messages)

    def __len__(self) -> int:
        return len(self.messages)


class SearchResult(msgspec.Struct, frozen=True, kw_only=True):
    """The best message of one conversation."""

    message_id: str
    conversation_id: str
    title: str
    """The conversation's title."""
    author: str
    occurred_at: str
    channels: tuple[str, ...]
    snippet: str
    url: str | None
    """The message's permalink. From an archive whose address is not known, it is relative to the site's top."""
    reference: Reference
    observation: Observation
    more: int
    """The number of further matches in the conversation. It is an upper bound if the count is one."""
    left_out: tuple[str, ...]
    """The parts of the query that the message lacks. This is empty unless it is a partial match."""
    message: MessageItem

    @classmethod
    def of(cls, message: MessageItem, **found: Any) -> "SearchResult":
        shared = ("message_id", "conversation_id", "author", "occurred_at", "reference", "observation")
        return cls(message=message, **{name: getattr(message, name) for name in shared}, **found)

    @property
    def conversation_title(self) -> str:
        return self.title

    @property
    def body(self) -> str:
        return self.message.body

    @property
    def sequence(self) -> int:
        return self.message.sequence


class AuthorLink(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    url: str
    messages: int


class SearchResults(list[SearchResult]):
    """The results, best first, with what else the search found out. `next` steps through them, as for an iterator."""

    total: int
    """The number of messages that meet the whole query."""
    is_exact: bool
    """If this is false, `total` is an upper bound."""
    is_cut_short: bool
    """Whether the search gave up after very many candidates that turned out not to match."""
    corrections: dict[str, str]
    """A likely spelling for each word that is in no message. Partial matches are found with these."""
    authors: list[AuthorLink]
    """The pages of the authors whose name the query is."""
    _taken = 0

    def __next__(self) -> SearchResult:
        if self._taken >= len(self):
            raise StopIteration
        self._taken += 1
        return self[self._taken - 1]


class Reader(Protocol):
    """Code that is written for this works with an `Archive` and with a `Client`."""

    @property
    def identity(self) -> Identity: ...
    def message(self, message_id: str) -> MessageItem: ...
    def resolve(self, reference: Citation) -> MessageItem: ...
    def conversation(self, conversation_id: str, offset: int = 0, limit: int | None = None) -> Conversation: ...
    def channels(self, offset: int = 0, limit: int | None = None) -> list[Channel]: ...
    def search(
        self, query: str, limit: int = 10, *, offset: int = 0, order: str | None = None, **filters: str | None
    ) -> SearchResults: ...


def reference_in(citation: Citation, corpus_id: str | None) -> Reference:
    """Return the reference that the caller means, unless it is to another corpus than the given one."""
    value: Any = citation
    if isinstance(value, Reference | Observation):
        value = msgspec.to_builtins(value)
    elif isinstance(value, str | bytes) and len(value) <= _MAX_REFERENCE_LENGTH:
        try:
            value = msgspec.json.decode(value.strip())
        except DECODING_ERRORS:
            value = None
    if isinstance(value, Mapping):
        value = value.get("reference", value)
    if not isinstance(value, Mapping) or not {"corpus_id", "message_id"} <= value.keys():
        raise InvalidInput(
            'A reference names a corpus and a message: {"corpus_id":"…","message_id":"…"}. Copy all of it, or give a '
            "bare id to `message`."
        )
    reference = Reference(**{name: uuid_in(value[name], name) for name in ("corpus_id", "message_id")})
    if corpus_id not in (None, reference.corpus_id):
        raise CorpusIdentityMismatch(
            f"The reference is to corpus {reference.corpus_id}, but this is corpus {corpus_id}. Resolve it at an "
            "archive or service of its own corpus."
        )
    return reference


def part_of(offset: int, limit: int | None) -> slice:
    """Check the arguments that choose a part of a list."""
    if not isinstance(offset, int) or offset < 0:
        raise InvalidInput(f"The offset is {offset!r:.60}. Give a whole number from 0.")
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise InvalidInput(f"The limit is {limit!r:.60}. Give a whole number from 1, or None for no limit.")
    return slice(offset, None if limit is None else offset + limit)


def check_search(query: str, limit: int, offset: int, order: str | None, filters: Mapping[str, object]) -> None:
    if not isinstance(limit, int) or not 1 <= limit <= MAX_RESULTS:
        raise InvalidInput(f"The limit is {limit!r:.60}. Give a number from 1 to {MAX_RESULTS:,}.")
    if not isinstance(offset, int) or not 0 <= offset <= MAX_OFFSET:
        raise InvalidInput(f"The offset is {offset!r:.60}. Give a number from 0 to {MAX_OFFSET:,}.")
    if order not in (None, "best", "newest", "oldest"):
        raise InvalidInput(f"The order is {order!r:.60}. Give best, newest or oldest.")
    if unknown := filters.keys() - set(SEARCH_FILTERS):
        raise InvalidInput(f"There is no filter {min(unknown)!r}. Give author, channel, since or until.")
    if not isinstance(query, str) or not all(isinstance(value, str | None) for value in filters.values()):
        raise InvalidInput("The query and the filters must be text. Write a date like '2021-06-30'.")


def title_of(first: Message) -> str:
    """Return the title of the conversation that this message begins. Its opening words stand in for a missing one."""
    is_titled = bool(first.title and first.title.strip())
    text, length = (first.title or "", TITLE_LENGTH) if is_titled else (first.body, _OPENING_LENGTH)
    line = re.sub(r"\s+", " ", text[: 4 * length]).strip()
    return (line if len(line) <= length else f"{line[: length - 1].rstrip()}…") or "Untitled"
