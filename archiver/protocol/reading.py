"""The reading methods that an archive and the service's client share, and the values that they take and return."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, overload

import msgspec

from archiver.errors import CorpusIdentityMismatch, InvalidInput
from archiver.format.canonical import DECODING_ERRORS
from archiver.format.documents import Identity, Observation, Reference
from archiver.format.events import Message
from archiver.protocol.wire import EVERYTHING, Channel, Filters, MessageItem, SearchItem, uuid_in

MAX_RESULTS = 1000
MAX_OFFSET = 10_000
SEARCH_FILTERS = ("author", "channel", "since", "until")
TITLE_LENGTH = 240
_OPENING_LENGTH = 80
_MAX_REFERENCE_LENGTH = 10_000

Citation = Reference | Observation | MessageItem | Mapping[str, Any] | str
"""A reference or an observation: the value, a message that has it, its JSON as a site shows it, or that parsed."""


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """A conversation, with all or some of its messages in order of sequence. Iterating gives those messages."""

    conversation_id: str
    title: str
    channel: str | None
    url: str | None
    message_count: int
    """The number of messages in the whole conversation."""
    messages: list[MessageItem]
    parents: dict[str, str]
    """For the id of each of those messages that is a reply, the id of the message that it replies to."""

    def __iter__(self) -> Iterator[MessageItem]:
        return iter(self.messages)

    def __len__(self) -> int:
        return len(self.messages)

    def __getitem__(self, place: int) -> MessageItem:
        return self.messages[place]


SearchResult = SearchItem


class AuthorLink(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    url: str
    messages: int


class SearchPart(msgspec.Struct, frozen=True, kw_only=True):
    """Some further results of a search, and what the search knows once it has found them."""

    results: list[SearchResult]
    is_last: bool
    total: int
    is_exact: bool
    is_cut_short: bool
    corrections: dict[str, str]
    authors: list[AuthorLink]


class SearchResults(Iterator[SearchResult]):
    """The results, best first. They are fetched `limit` at a time, and a grouped search ends after the first `limit`.

    An index, a slice and `len` count from the first result, however far `next` has come. `fetch` is told how many more
    results are wanted, and may give another number of them.
    """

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

    def __init__(self, fetch: Callable[[int], SearchPart], limit: int, is_grouped: bool) -> None:
        self._fetch, self._limit, self._is_grouped = fetch, limit, is_grouped
        self._found: list[SearchResult] = []
        self._taken, self._is_complete = 0, False
        self._fetch_up_to(limit if is_grouped else 1)  # A query that cannot be run fails here.
        if is_grouped:
            self._found, self._is_complete = self._found[:limit], True

    def _fetch_up_to(self, count: int) -> None:
        while len(self._found) < count and not self._is_complete:
            part = self._fetch(min(count - len(self._found), self._limit))
            self._found += part.results
            self._is_complete, self.is_cut_short = part.is_last, part.is_cut_short
            self.total, self.is_exact = part.total, part.is_exact
            self.corrections, self.authors = part.corrections, part.authors

    def __iter__(self) -> Iterator[SearchResult]:
        """One page can be gone through again, like a list. All matches are gone through once, like a generator."""
        return iter(self._found[self._taken :]) if self._is_grouped else self

    def __next__(self) -> SearchResult:
        if self._taken == len(self._found):  # The parts double in size, so that a loop that ends early reads little.
            self._fetch_up_to(self._taken + min(self._taken, self._limit))
        if self._taken == len(self._found):
            raise StopIteration
        self._taken += 1
        return self._found[self._taken - 1]

    @overload
    def __getitem__(self, place: int) -> SearchResult: ...
    @overload
    def __getitem__(self, place: slice) -> list[SearchResult]: ...
    def __getitem__(self, place: int | slice) -> SearchResult | list[SearchResult]:
        part = place if isinstance(place, slice) else slice(place, place + 1)
        needs_all = part.stop is None or min(part.start or 0, part.stop, part.step or 0) < 0
        self._fetch_up_to(sys.maxsize if needs_all else part.stop)
        return self._found[place]

    def __len__(self) -> int:
        return len(self[:])

    def __bool__(self) -> bool:
        return bool(self._found)

    def __eq__(self, other: object) -> bool:
        return self[:] == other[:] if isinstance(other, SearchResults | list) else NotImplemented

    def __repr__(self) -> str:
        return f"<SearchResults: {self.total:,} matching messages, {len(self._found):,} results fetched>"


class Reader(Protocol):
    """Code that is written for this works with an `Archive` and with a `Client`.

    By default an archive's search is grouped, as its site's is, and a client's lists every matching message.
    """

    @property
    def identity(self) -> Identity: ...
    def message(self, message_id: str) -> MessageItem: ...
    def resolve(self, reference: Citation) -> MessageItem: ...
    def conversation(self, conversation_id: str, offset: int = 0, limit: int | None = None) -> Conversation: ...
    def channels(self, offset: int = 0, limit: int | None = None) -> list[Channel]: ...
    def search(
        self,
        query: str,
        filters: Filters = EVERYTHING,
        limit: int = ...,
        *,
        offset: int = 0,
        order: str | None = None,
        grouped: bool = ...,
        **terms: str | None,
    ) -> SearchResults: ...


def reference_in(citation: Citation, corpus_id: str | None) -> Reference:
    """Return the reference that the caller means, unless it is to another corpus than the given one."""
    value: Any = citation.reference if isinstance(citation, MessageItem) else citation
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


def check_search(
    query: str, filters: Filters, limit: int, offset: int, order: str | None, terms: Mapping[str, object]
) -> None:
    if not isinstance(filters, Filters):
        raise InvalidInput(
            f"The second argument is {filters!r:.60}. Give `Filters` there. Give a limit by name: `limit=5`."
        )
    if not isinstance(limit, int) or not 1 <= limit <= MAX_RESULTS:
        raise InvalidInput(f"The limit is {limit!r:.60}. Give a number from 1 to {MAX_RESULTS:,}.")
    if not isinstance(offset, int) or not 0 <= offset <= MAX_OFFSET:
        raise InvalidInput(f"The offset is {offset!r:.60}. Give a number from 0 to {MAX_OFFSET:,}.")
    if order not in (None, "best", "newest", "oldest"):
        raise InvalidInput(f"The order is {order!r:.60}. Give best, newest or oldest.")
    if unknown := terms.keys() - set(SEARCH_FILTERS):
        raise InvalidInput(f"There is no filter {min(unknown)!r}. Give author, channel, since or until.")
    if not isinstance(query, str) or not all(isinstance(value, str | None) for value in terms.values()):
        raise InvalidInput("The query and the filters must be text. Write a date like '2021-06-30'.")


def title_of(first: Message) -> str:
    """Return the title of the conversation that this message begins. Its opening words stand in for a missing one."""
    is_titled = bool(first.title and first.title.strip())
    text, length = (first.title or "", TITLE_LENGTH) if is_titled else (first.body, _OPENING_LENGTH)
    line = re.sub(r"\s+", " ", text[: 4 * length]).strip()
    return (line if len(line) <= length else f"{line[: length - 1].rstrip()}…") or "Untitled"
