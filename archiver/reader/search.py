"""Searches a published archive through its site's static index, and proves each result against the archive."""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from threading import Lock
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

import msgspec
import numpy as np

from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.documents import Observation, Reference, Span
from archiver.format.events import Message, MessageCreated
from archiver.format.fields import Digest, Malformed
from archiver.format.segment import MAGIC, decode_segment
from archiver.search import listing, lookup
from archiver.search.index import Index, damaged
from archiver.search.listing import PAGE_ENTRY, PAGES_IN_FILE, PLACES_IN_FILE, PLACES_IN_SLOT, RunListing
from archiver.search.query import Query, mail_named_by, parse_query, with_renamed_channels
from archiver.search.results import Match, Search
from archiver.search.suggestions import author_pages
from archiver.storage import is_http
from archiver.storage.store import Forbidden, ObjectTooLarge, ReadStore

if TYPE_CHECKING:
    from archiver.reader.archive import Archive

MAX_RESULTS = 1000
_TRIES = 4


class SearchResult(msgspec.Struct, frozen=True, kw_only=True):
    """The best message of one conversation."""

    message_id: str
    conversation_id: str
    title: str
    """The conversation's title, as its page has it."""
    author: str
    occurred_at: str
    channels: tuple[str, ...]
    snippet: str
    url: str
    """The message's permalink. It is relative to the site's top if the site's address is not known."""
    reference: Reference
    observation: Observation
    more: int
    """The number of further matches in the conversation. It is an upper bound if the count is one."""
    left_out: tuple[str, ...]
    """The parts of the query that the message lacks. This is empty unless it is a partial match."""


class AuthorLink(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    url: str
    messages: int


class SearchResults(list[SearchResult]):
    """The results, best first, with what else the search found out."""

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


class _Place(msgspec.Struct, array_like=True):
    segment: Digest
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**40)]
    length: Annotated[int, msgspec.Meta(ge=1, le=2**24)]
    title: str
    channels: tuple[str, ...]


class _Gone(Unavailable):
    """A file of the index is missing. A newer listing may do without it."""


class _StoreFiles:
    """Reads parts of files, and keeps each file that a host sends whole."""

    def __init__(self, store: ReadStore) -> None:
        self._store = store
        self._whole: dict[str, bytes] = {}
        self._locks: dict[str, Lock] = {}
        self.concurrency = store.concurrency if store.is_remote else 1
        self.has_ranges = True

    def read(self, path: str, start: int, end: int) -> bytes:
        with Lock() if self.has_ranges else self._locks.setdefault(path, Lock()):
            try:
                part = (self._whole[path], True) if path in self._whole else self._store.get_range(path, start, end)
            except Forbidden:
                part = None
            if part is None:
                raise _Gone(f"{self._store.location}: {path} is missing. `archiver publish --rebuild-site` writes it.")
            data, is_whole = part
            if is_whole:
                self._whole[path], self.has_ranges = data, False
                data = data[start:end]
        if len(data) != end - start:
            raise damaged(path)
        return data


class _ArchiveMessages:
    """Gives a search its candidates, and then reads each result from a segment that is checked up to the head."""

    def __init__(self, archive: "Archive", index: Index) -> None:
        self._archive, self._index = archive, index
        self._locks: dict[Span, Lock] = {}
        self._records = lru_cache(16)(lambda span: archive.read(span)[1])
        self.page = cache(self._read_page)
        self.message = cache(self._read_candidate)

    def _read_page(self, number: int) -> tuple[str, int, int]:
        """Return the message's conversation id, sequence and page."""
        run, number = self._index.run_of(number)
        start = len(listing.MAGIC) + number % PAGES_IN_FILE * PAGE_ENTRY.size
        path = f"search/{run.name}/pages-{number // PAGES_IN_FILE}.bin"
        conversation, sequence, page = PAGE_ENTRY.unpack(self._index.files.read(path, start, start + PAGE_ENTRY.size))
        return str(UUID(bytes=conversation)), sequence, page

    def proven_event(self, number: int) -> MessageCreated:
        conversation_id, sequence, _ = self.page(number)
        if span := next(self._archive.spans(after=sequence - 1), None):
            with self._locks.setdefault(span, Lock()):
                records = self._records(span)
            for event in (record.event for record in records if record.event.sequence == sequence):
                if isinstance(event, MessageCreated) and event.data.conversation_id == conversation_id:
                    return event
        raise damaged(f"its entry for sequence {sequence}")

    def count_up_to(self, sequence: int) -> int:
        return bisect_right(range(self._index.size), sequence, key=lambda number: self.page(number)[1])

    def conversation_id(self, number: int) -> str:
        return self.page(number)[0]

    def _read_candidate(self, number: int) -> Message:
        """Read only the message's frame if that can be done, since most candidates that are read may be no results."""
        if self._index.files.has_ranges:
            place = self.place(number)
            with suppress(_Gone, Malformed):
                frame = self._index.files.read(keys.segment(place.segment), place.offset, place.offset + place.length)
                if isinstance(event := decode_segment(MAGIC + frame)[0].event, MessageCreated):
                    return event.data
        return self.proven_event(number).data

    def place(self, number: int) -> _Place:
        run, number = self._index.run_of(number)
        path = f"search/{run.name}/places-{number // PLACES_IN_FILE}.bin"
        try:
            slot = self._index.slot((path, number % PLACES_IN_FILE // PLACES_IN_SLOT))
            return msgspec.json.decode(slot, type=list[_Place])[number % PLACES_IN_SLOT]
        except (msgspec.DecodeError, IndexError):
            raise damaged(path) from None


def search_archive(
    archive: "Archive", text: str, limit: int, filters: Mapping[str, str | None], order: str | None
) -> SearchResults:
    """Search with the present listing, and again with a newer one if a publish deletes runs meanwhile."""
    if not 1 <= limit <= MAX_RESULTS:
        raise InvalidInput(f"The limit is {limit:,}. Give a number from 1 to {MAX_RESULTS:,}.")
    if order not in (None, "best", "newest", "oldest"):
        raise InvalidInput(f"The order is {order!r}. Give best, newest or oldest.")
    if unknown := filters.keys() - {"author", "channel", "since", "until"}:
        raise InvalidInput(f"There is no filter {min(unknown)!r}. Give author, channel, since or until.")
    query, runs = parse_query(text, filters, order), _read_listing(archive)
    for _ in range(_TRIES - 1):
        try:
            return _search(archive, runs, text, query, limit)
        except _Gone:
            if (newer := _read_listing(archive)) == runs:
                raise
            runs = newer
    return _search(archive, runs, text, query, limit)


def _read_listing(archive: "Archive") -> RunListing:
    where, advice = archive.store.location, "`archiver publish` or `archiver mirror` writes one with the site."
    try:
        data = archive.store.get(listing.PATH, listing.LIMIT)
        runs = decode(data.partition(b"\n")[0], RunListing) if data else None
    except Forbidden:
        runs = None
    except (Malformed, ObjectTooLarge):
        raise Unavailable(f"{where} has a search index that this version cannot read. {advice}") from None
    if not runs:
        raise NotFound(f"{where} has no search index. {advice}")
    if runs.history_lineage != archive.identity.history_lineage:
        raise Unavailable(f"{where} has a search index of another lineage. Open the archive again, or publish again.")
    return runs


def _search(archive: "Archive", runs: RunListing, text: str, query: Query, limit: int) -> SearchResults:
    files = _StoreFiles(archive.store)
    if runs.search:  # This shows whether the host sends ranges.
        files.read(f"search/{runs.search[-1].name}/days.bin", 0, len(listing.MAGIC))
    index = Index(files, runs.search)
    messages = _ArchiveMessages(archive, index)
    # The archive may have grown since it was opened, and its later messages cannot be proven against this snapshot.
    if runs.at > archive.snapshot.at:
        index.is_visible[messages.count_up_to(archive.snapshot.at) :] = False
    mail = mail_named_by(text)
    if mail and (sequence := lookup.locate(archive.store, mail)):
        index.is_visible &= np.arange(index.size) == messages.count_up_to(sequence) - 1
        query = Query()
    search = Search(index, messages, with_renamed_channels(query, runs.channel_labels))
    matches = list(islice(search.matches(min(limit, 10)), limit))
    location, identity = archive.store.location, archive.identity
    labels = dict(runs.channel_labels)
    base_url = runs.base_url or (location if is_http(location) else "")

    def result_of(match: Match) -> SearchResult:
        event, page = messages.proven_event(match.number), messages.page(match.number)[2]
        message, place = event.data, messages.place(match.number)
        reference = Reference(corpus_id=identity.corpus_id, message_id=message.message_id)
        name = message.conversation_id + (f"-{page}" if page > 1 else "")
        return SearchResult(
            message_id=message.message_id,
            conversation_id=message.conversation_id,
            title=place.title,
            author=message.author,
            occurred_at=event.occurred_at,
            channels=tuple(labels.get(name, name) for name in place.channels),
            snippet=match.snippet(message),
            url=f"{base_url}c/{name[:2]}/{name}.html#m-{message.message_id}",
            reference=reference,
            observation=Observation(
                reference=reference, history_lineage=identity.history_lineage, sequence=event.sequence
            ),
            more=match.more,
            left_out=match.left_out,
        )

    results = SearchResults(index.at_once(result_of, matches))
    results.total, results.is_exact, results.corrections = search.count, search.is_exact, search.corrections
    results.is_cut_short = search.is_cut_short
    pages = author_pages(index, query) if runs.author_pages else []
    results.authors = [AuthorLink(name=name, url=base_url + path, messages=count) for name, path, count in pages]
    return results
