"""Reads a site's static index: searches it, proving each result against the archive, and finds conversations in it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from itertools import islice
from threading import Lock
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from archiver.errors import IntegrityFailure, InvalidInput, NotFound, Unavailable
from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.events import Message, MessageCreated
from archiver.format.fields import Digest, Malformed
from archiver.format.segment import MAGIC, Record, decode_segment, event_of
from archiver.protocol import channels, pages
from archiver.protocol.reading import AuthorLink, SearchPart, SearchResult, title_of
from archiver.protocol.wire import Filters
from archiver.reader.messages import WrongHint
from archiver.search import listing, lookup
from archiver.search.index import SearchIndex, damaged
from archiver.search.listing import PAGE_ENTRY, PAGES_IN_FILE, PLACES_IN_FILE, PLACES_IN_SLOT, RunListing
from archiver.search.query import Query, mail_named_by, parse_query, with_renamed_channels
from archiver.search.results import MatchedMessage, Search
from archiver.search.rules import BUDGET, LIMITS
from archiver.search.suggestions import author_pages
from archiver.storage.store import Forbidden, ObjectTooLarge, ReadStore

if TYPE_CHECKING:
    from archiver.reader.archive import Archive

__all__ = ["ArchiveSearch", "Members", "PagesBySequence"]

_TRIES = 4


class _Place(msgspec.Struct, array_like=True):
    segment: Digest
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**40)]
    length: Annotated[int, msgspec.Meta(ge=1, le=2**24)]
    title: str
    channels: tuple[str, ...]


class _Gone(Unavailable):
    """A file of the index is missing or out of date. A newer listing may do without it."""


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

    def __init__(self, archive: "Archive", index: SearchIndex) -> None:
        self._archive, self._index = archive, index
        self.page = cache(self._read_page)
        self.message = cache(self._read_candidate)

    def _read_page(self, number: int) -> tuple[str, int, int]:
        """Return the message's conversation id, sequence and page."""
        run, number = self._index.run_of(number)
        start = len(listing.MAGIC) + number % PAGES_IN_FILE * PAGE_ENTRY.size
        path = f"search/{run.name}/pages-{number // PAGES_IN_FILE}.bin"
        conversation, sequence, page = PAGE_ENTRY.unpack(self._index.files.read(path, start, start + PAGE_ENTRY.size))
        return str(UUID(bytes=conversation)), sequence, page

    def proven(self, number: int) -> Record:
        conversation_id, sequence, _ = self.page(number)
        with suppress(WrongHint):
            if event_of(record := self._archive.finder.at(sequence)).data.conversation_id == conversation_id:
                return record
        raise damaged(f"its entry for sequence {sequence}")

    def heading(self, number: int, message: Message) -> tuple[str, list[str]]:
        """Return the title and channels that the index gives a result, as far as proven messages bear them out.

        A reply usually repeats both. If it does not, the first message of its conversation is read too.
        """
        if not self._index.files.has_ranges:  # A whole file of places is larger than the first message's segment.
            first = self._first_of(number, message)
            names = filter(None, (channels.opening_channel(first), *channels.own_channels(message)))
            return title_of(first), list(dict.fromkeys(names))
        place, witnesses = self.place(number), [message]

        def is_title_proven() -> bool:
            return any(_has_words(one.title or one.body, place.title) for one in witnesses)

        def proven_channels() -> list[str]:
            names = [name for one in witnesses for name in channels.own_channels(one)]
            whole_names = {name[: LIMITS["channelLength"]]: name for name in names}
            return [whole_names[name] for name in place.channels if name in whole_names]

        if not is_title_proven() or len(proven_channels()) < len(place.channels):
            witnesses.append(self._first_of(number, message))
        return place.title if is_title_proven() else title_of(witnesses[-1]), proven_channels()

    def _first_of(self, number: int, message: Message) -> Message:
        """Return the proven first message of this message's conversation."""
        members = self._index.members(message.conversation_id, np.ones(self._index.size, np.bool_))
        first = next((int(one) for one in members if self.conversation_id(one) == message.conversation_id), number)
        return event_of(self.proven(first)).data

    def title_given_at(self, sequence: int, conversation_id: str) -> str | None:
        """Return the title of the mail that has renamed a conversation, if the archive's snapshot has that mail."""
        with suppress(WrongHint):
            if (mail := event_of(self._archive.finder.at(sequence)).data).conversation_id == conversation_id:
                return title_of(mail)
        return None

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
        return event_of(self.proven(number)).data

    def place(self, number: int) -> _Place:
        run, number = self._index.run_of(number)
        path = f"search/{run.name}/places-{number // PLACES_IN_FILE}.bin"
        try:
            slot = self._index.slot((path, number % PLACES_IN_FILE // PLACES_IN_SLOT))
            return msgspec.json.decode(slot, type=list[_Place])[number % PLACES_IN_SLOT]
        except (msgspec.DecodeError, IndexError):
            raise damaged(path) from None


def _has_words(text: str, title: str) -> bool:
    """Whether the text has all of a title's words. A page's title may have been shortened in the middle of the last."""
    return all(word in text for word in re.findall(r"\w+", title))


class Members:
    """The messages of one conversation that the index lists, as far as the archive's snapshot goes."""

    def __init__(self, archive: "Archive", conversation_id: str) -> None:
        with _as_wrong_hint():
            runs = _read_listing(archive)
            index = SearchIndex(_StoreFiles(archive.store), runs.search)
            self._messages = _ArchiveMessages(archive, index)
            self._numbers = index.members(conversation_id, index.is_visible).tolist()
            if runs.at > archive.snapshot.at:
                end = bisect_right(self._numbers, archive.snapshot.at, key=lambda one: self._messages.page(one)[1])
                del self._numbers[end:]
        self.count = len(self._numbers)
        self.covered = runs.at
        """The index knows nothing of the events above this sequence."""

    def entry(self, place: int) -> tuple[int, int]:
        """Return the sequence and page of the message at this place in the conversation."""
        with _as_wrong_hint():
            return self._messages.page(self._numbers[place])[1:]


class PagesBySequence:
    """Finds pages by bisection, whose steps are remembered, so that a nearby sequence takes few further requests."""

    def __init__(self, archive: "Archive") -> None:
        self._archive = archive

    @cached_property
    def _messages(self) -> _ArchiveMessages:
        return _ArchiveMessages(
            self._archive, SearchIndex(_StoreFiles(self._archive.store), _read_listing(self._archive).search)
        )

    def page(self, sequence: int) -> int | None:
        with suppress(WrongHint), _as_wrong_hint():
            if count := self._messages.count_up_to(sequence):
                _, found, page = self._messages.page(count - 1)
                return page if found == sequence else None
        return None


@contextmanager
def _as_wrong_hint() -> Iterator[None]:
    """Report a missing or damaged index as a wrong hint. A network's failure remains what it is."""
    try:
        yield
    except (_Gone, NotFound, IntegrityFailure, IndexError):
        raise WrongHint from None


class ArchiveSearch:
    """One search, which proves its results only as they are asked for."""

    def __init__(
        self,
        archive: "Archive",
        text: str,
        filters: Filters,
        terms: Mapping[str, str | None],
        order: str | None,
        is_grouped: bool,
        offset: int,
        limit: int,
    ) -> None:
        if filters.channel is not None:
            if terms.get("channel") not in (None, filters.channel):
                raise InvalidInput("Two different channels are given. Give one, as `channel` or in `Filters`.")
            terms = {**terms, "channel": filters.channel}
        query = parse_query(text, terms, order)
        self._begin = partial(_search, archive, text, query, filters.conversation_id, is_grouped, limit)
        self._archive, self._runs, self._offset = archive, _read_listing(archive), offset
        self._take: Callable[[int], SearchPart] | None = None

    def fetch(self, count: int) -> SearchPart:
        """Go on with the present listing, or with a newer one if a publish has deleted runs meanwhile."""
        for _ in range(_TRIES - 1):
            try:
                return self._fetch(count)
            except _Gone:
                if (newer := _read_listing(self._archive)) == self._runs:
                    raise
                self._runs = newer
        return self._fetch(count)

    def _fetch(self, count: int) -> SearchPart:
        # A search that fails has lost its place, so it is kept only after a success.
        take, self._take = self._take or self._begin(self._runs, self._offset), None
        part = take(count)
        self._take, self._offset = take, self._offset + len(part.results)
        return part


def _read_listing(archive: "Archive") -> RunListing:
    where, advice = archive.store.location, "`archiver publish` or `archiver mirror` writes one with the site."
    try:
        data = archive.store.get(listing.PATH, listing.LIMIT)
        runs = decode(data.partition(b"\n")[0], RunListing) if data else None
    except Forbidden:
        runs = None
    except (Malformed, ObjectTooLarge):
        raise _Gone(f"{where} has a search index that this version cannot read. {advice}") from None
    if not runs:
        raise NotFound(f"{where} has no search index. {advice}")
    if runs.history_lineage != archive.identity.history_lineage:
        raise _Gone(f"{where} has a search index of another lineage. Open the archive again, or publish again.")
    return runs


def _search(
    archive: "Archive",
    text: str,
    query: Query,
    conversation_id: str | None,
    is_grouped: bool,
    limit: int,
    runs: RunListing,
    offset: int,
) -> Callable[[int], SearchPart]:
    """Rank the messages, and return a function that gives the next so many results."""
    files = _StoreFiles(archive.store)
    if runs.search:  # This shows whether the host sends ranges.
        files.read(f"search/{runs.search[-1].name}/days.bin", 0, len(listing.MAGIC))
    index = SearchIndex(files, runs.search)
    messages = _ArchiveMessages(archive, index)
    # The archive may have grown since it was opened, and its later messages cannot be proven against this snapshot.
    if runs.at > archive.snapshot.at:
        index.is_visible[messages.count_up_to(archive.snapshot.at) :] = False
    if conversation_id:
        members = index.members(conversation_id, index.is_visible)
        index.is_visible &= np.isin(np.arange(index.size), members)
    mail = mail_named_by(text)
    if mail and (sequence := lookup.locate(archive.store, mail)):
        index.is_visible &= np.arange(index.size) == messages.count_up_to(sequence) - 1
        query = Query()
    search = Search(index, messages, with_renamed_channels(query, runs.channel_labels), is_grouped)
    # As in the service, a list of all matching messages has partial matches only if it would otherwise be empty.
    matches = islice(search.matches(min(offset + limit, 10), BUDGET["fewResults"] if is_grouped else 1), offset, None)
    base_url, renamed = archive.base_url or "", dict(runs.channel_labels)

    def label_of(name: str) -> str:
        return archive.finder.label_of(name) if name[: LIMITS["channelLength"]] in renamed else name

    retitled = {conversation_id: sequence for conversation_id, sequence, _ in runs.titles}

    def result_of(match: MatchedMessage) -> SearchResult:
        page = messages.page(match.number)[2]
        message = archive.finder.item(messages.proven(match.number), page)
        title, names = messages.heading(match.number, message)
        if sequence := retitled.get(message.conversation_id):
            title = messages.title_given_at(sequence, message.conversation_id) or title
        url = base_url + pages.message_path(message.conversation_id, page, message.message_id)
        return SearchResult(
            **asdict(replace(message, url=url)),
            conversation_title=title,
            channels=tuple(map(label_of, names)),
            snippet=match.snippet(message),
            more=match.more,
            left_out=match.left_out,
        )

    named = author_pages(index, query) if runs.author_pages else []
    authors = [AuthorLink(name=name, url=base_url + path, messages=count) for name, path, count in named]

    def take(count: int) -> SearchPart:
        results = index.at_once(result_of, list(islice(matches, count)))
        return SearchPart(
            results=results,
            is_last=len(results) < count,
            total=search.count,
            is_exact=search.is_exact,
            is_cut_short=search.is_cut_short,
            corrections=search.corrections,
            authors=authors,
        )

    return take
