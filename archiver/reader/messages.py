"""Reads messages, conversations and channels from an archive.

The site's tables say where to look, and each answer is then read from a segment that is checked up to the head. Where a
table is missing, damaged or wrong, the segments are searched instead, which is slower and gives the same answer.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec.structs import replace

from archiver.errors import InvalidInput, NotFound
from archiver.format.canonical import DECODING_ERRORS
from archiver.format.documents import Removal, Span
from archiver.format.events import (
    REPLIES_TO,
    Event,
    Message,
    MessageCreated,
    RelationshipAsserted,
    RelationshipRetracted,
)
from archiver.format.fields import Position
from archiver.format.segment import Record, event_of
from archiver.protocol import channels, pages
from archiver.protocol.channels import ChannelCounter, ChannelTotals, SiteTotals
from archiver.protocol.reading import Conversation, title_of
from archiver.protocol.state import message_item
from archiver.protocol.wire import Channel, MessageItem
from archiver.runtime.parallel import in_threads
from archiver.search import listing, lookup
from archiver.storage import is_http
from archiver.storage.store import Forbidden, ObjectTooLarge

if TYPE_CHECKING:
    from archiver.reader.archive import Archive

Hint = TypeVar("Hint")

_KEPT_SEGMENTS = 16
_MARKER = "archiver-state/marker.json"


class WrongHint(Exception):
    """A table of the site cannot be read, or says something that the archive contradicts."""


class _Site(msgspec.Struct):
    """The part of the search listing that all of its versions have, and the base URL."""

    history_lineage: str
    at: Position
    lookup: tuple[listing.LookupRun, ...]
    listing_version: int = 1
    base_url: str | None = None


class _Settings(msgspec.Struct):
    base_url: str | None = None


class _Marker(msgspec.Struct):
    settings: _Settings


def no_such_message(location: str, corpus_id: str, message_id: str, removals: Sequence[Removal] = ()) -> NotFound:
    for removal in reversed(removals):
        if message_id in removal.message_ids:
            return NotFound(f"{location} has no message {message_id}. It was taken down on {removal.removed_at[:10]}.")
    return NotFound(
        f"{location} has no message {message_id} in corpus {corpus_id}. It may be a conversation's id, another "
        "corpus's, not yet published, or taken down."
    )


class Messages:
    """Reads from one snapshot, and keeps the last few segments that it has checked. Threads may share it."""

    def __init__(self, archive: "Archive") -> None:
        self._archive = archive
        self._locks: dict[Span, Lock] = {}
        self._read_segment = lru_cache(_KEPT_SEGMENTS)(lambda span: archive.read(span)[1])
        self._threads = min(archive.store.concurrency, 8) if archive.store.is_remote else 1

    def _hint(self, path: str, limit: int, kind: type[Hint]) -> Hint | None:
        """Decode the first line of one of the site's files, if there is a sound one."""
        with suppress(Forbidden, ObjectTooLarge, *DECODING_ERRORS):
            return msgspec.json.decode((self._archive.store.get(path, limit) or b"").partition(b"\n")[0], type=kind)
        return None

    def _site(self) -> _Site | None:
        site = self._hint(listing.PATH, listing.LIMIT, _Site)
        return site if site and site.history_lineage == self._archive.identity.history_lineage else None

    @cached_property
    def base_url(self) -> str | None:
        """The site's `--base-url`, or else the URL that was opened. It is None if the archive has no site."""
        if not (site := self._site()):
            return None
        stated = site.base_url
        if site.listing_version == 1 and (marker := self._hint(_MARKER, listing.LIMIT, _Marker)):
            stated = marker.settings.base_url  # The first release kept it only there.
        with suppress(InvalidInput):
            return pages.base_url_in(stated or "")
        location = self._archive.store.location
        return location.rstrip("/") + "/" if is_http(location) else None

    def site_position(self) -> int:
        """Return the sequence up to which messages have pages."""
        return site.at if (site := self._site()) else 0

    def records_of(self, span: Span) -> list[Record]:
        with self._locks.setdefault(span, Lock()):
            return self._read_segment(span)

    def _record_at(self, sequence: int) -> Record | None:
        if span := next(self._archive.spans(after=sequence - 1), None):
            records = self.records_of(span)
            place = bisect_left(records, sequence, key=lambda record: record.event.sequence)
            return next((record for record in records[place : place + 1] if record.event.sequence == sequence), None)
        return None

    def at(self, sequence: int) -> Record:
        """Return the message that a table says is at this sequence."""
        if (record := self._record_at(sequence)) and isinstance(record.event, MessageCreated):
            return record
        raise WrongHint

    def item(self, record: Record, page: int | None) -> MessageItem:
        """`page` is None for a message that the site does not have."""
        item = message_item(self._archive.identity, event_of(record), record.provenance)
        if not page or not self.base_url:
            return item
        return replace(item, url=self.base_url + pages.message_path(item.conversation_id, page, item.message_id))

    def page_finder(self) -> Callable[[int], int | None]:
        """Return a function that gives the page of the message at a sequence. It is cheap for neighbouring messages."""
        from archiver.reader.search import PagesBySequence  # This imports numpy, which is slow to load.

        return PagesBySequence(self._archive).page if self.base_url else lambda _: None

    def _scan(self, field: str, value: str, after: int) -> Iterator[Record]:
        """Yield the messages above a sequence that have this id in this field. Only their segments are decoded."""
        archive, needle = self._archive, f'"{field}":"{value}"'.encode()

        def search(span: Span) -> list[Record]:
            manifest = archive.manifest(span)
            segment = archive.segment(manifest)
            return archive.unpack(manifest, segment, archive.provenance(manifest)) if needle in segment else []

        for records in in_threads(search, archive.spans(after), self._threads):
            yield from (one for one in records if one.event.sequence > after and _has(one, field, value))

    def message(self, message_id: str) -> MessageItem:
        archive, covered = self._archive, 0
        with suppress(WrongHint):
            entry = next((entry for entry in lookup.entries(archive.store, message_id) if entry.page), None)
            if entry and entry.sequence <= archive.snapshot.at:
                if not _has(record := self.at(entry.sequence), "message_id", message_id):
                    raise WrongHint
                return self.item(record, entry.page)
            covered = self._covered_by_lookup(message_id)
        for record in self._scan("message_id", message_id, covered):
            if record.event.sequence > self.site_position() or not self.base_url:
                return self.item(record, None)
            items = self._scan_conversation(event_of(record).data.conversation_id)
            return next(item for item in items if item.message_id == message_id)
        raise no_such_message(archive.store.location, archive.identity.corpus_id, message_id, archive.removals())

    def _covered_by_lookup(self, message_id: str) -> int:
        """Return the sequence up to which whole lookup files lack the id, so that a mistyped id costs no scan."""
        site = self._site()
        if not site or not all(lookup.has_whole_shard(self._archive.store, run, message_id) for run in site.lookup):
            raise WrongHint
        return site.at

    def conversation(self, conversation_id: str, part: slice) -> Conversation:
        from archiver.reader.search import Members  # This imports numpy, which is slow to load.

        with suppress(WrongHint):
            members = Members(self._archive, conversation_id)
            later = list(self._scan("conversation_id", conversation_id, members.covered))

            def read(place: int) -> MessageItem:
                if place >= members.count:
                    return self.item(later[place - members.count], None)
                sequence, page = members.entry(place)
                if not _has(record := self.at(sequence), "conversation_id", conversation_id):
                    raise WrongHint
                return self.item(record, page)

            places = range(members.count + len(later))
            if not places:
                raise self._no_conversation(conversation_id)
            items = list(in_threads(read, places[part], self._threads))
            sequences = [item.sequence for item in items]
            if sequences == sorted(set(sequences)):
                return self._conversation(items[0] if items and not part.start else read(0), len(places), items)

        if not (items := self._scan_conversation(conversation_id)):
            raise self._no_conversation(conversation_id)
        return self._conversation(items[0], len(items), items[part])

    def _scan_conversation(self, conversation_id: str) -> list[MessageItem]:
        counter, site_at, items = pages.PageCounter(), self.site_position(), []
        for record in self._scan("conversation_id", conversation_id, 0):
            page = counter.place(len(record.frame))
            items.append(self.item(record, page if record.event.sequence <= site_at else None))
        return items

    def _conversation(self, first: MessageItem, count: int, items: list[MessageItem]) -> Conversation:
        return Conversation(
            conversation_id=first.conversation_id,
            title=title_of(first),
            channel=channels.opening_channel(first) or None,
            url=first.url and first.url.partition("#")[0],
            message_count=count,
            messages=items,
            parents=self._parents(items) if items else {},
        )

    def _parents(self, items: list[MessageItem]) -> dict[str, str]:
        """Return the target of each message's first `replies-to` that still stands."""
        replies, standing = {item.message_id for item in items}, dict[str, tuple[str, str]]()
        for event in self._events_about_parents(items):
            if isinstance(event, RelationshipRetracted):
                standing.pop(event.data.relationship_id, None)
            elif isinstance(event, RelationshipAsserted) and event.data.kind == REPLIES_TO:
                reply, parent = event.data.source_message_id, event.data.target_message_id
                if reply in replies and reply != parent:
                    standing[event.data.relationship_id] = reply, parent
        return dict(reversed(standing.values()))

    def _events_about_parents(self, items: list[MessageItem]) -> Iterator[Event]:
        """Yield, in order and among others, every event that asserts or retracts a parent of these messages."""
        covered, sequences = items[0].sequence, {item.sequence for item in items}
        with suppress(WrongHint):
            if (totals := self._totals).replies is not None:
                wanted = {one + 1 for one in sequences} | {at for reply, at in totals.replies if reply in sequences}
                records = in_threads(self._record_at, sorted(at for at in wanted if at <= totals.at), self._threads)
                yield from (record.event for record in records if record)
                covered = max(covered, totals.at)
        yield from (record.event for record in self._archive.records(after=covered))

    def _no_conversation(self, conversation_id: str) -> NotFound:
        return NotFound(
            f"{self._archive.store.location} has no conversation {conversation_id} in corpus "
            f"{self._archive.identity.corpus_id}. Check that it is not a message's id. It may have been taken down."
        )

    def channels(self, part: slice) -> list[Channel]:
        archive = self._archive
        with suppress(WrongHint):
            totals = self._totals
            rows = [row for row in totals.channels if row.named_by <= archive.snapshot.at]
            known = {row.name_crc for row in rows} | {channels.name_crc("")}
            later = ChannelCounter().add(record.event for record in archive.records(after=totals.at)).channels()
            listed: list[ChannelTotals | Channel] = [*rows]
            listed += (channel for channel in later if channels.name_crc(channel.name) not in known)
            return list(in_threads(self._proven_channel, listed[part], self._threads))
        return ChannelCounter().add(record.event for record in archive.records()).channels()[part]

    def label_of(self, name: str) -> str:
        """Return a channel's present name, if a message proves that it has been renamed."""
        with suppress(WrongHint):
            for row in self._totals.channels:
                if row.name_crc == channels.name_crc(name):
                    return self._proven_label(row, name)
        return name

    @cached_property
    def _totals(self) -> SiteTotals:
        totals = self._hint(channels.TOTALS_PATH, channels.TOTALS_LIMIT, SiteTotals)
        if not totals or totals.history_lineage != self._archive.identity.history_lineage:
            raise WrongHint
        return totals

    def _proven_channel(self, row: ChannelTotals | Channel) -> Channel:
        if isinstance(row, Channel):
            return row
        for name in channels.own_channels(self._message_at(row.named_by)) or [""]:
            if channels.name_crc(name) == row.name_crc:
                return Channel(
                    name=name,
                    label=self._proven_label(row, name),
                    conversations=row.conversations,
                    messages=row.messages,
                    first_at=row.first_at,
                    last_at=row.last_at,
                )
        raise WrongHint

    def _proven_label(self, row: ChannelTotals, name: str) -> str:
        message = self._message_at(row.labelled_by if row.labelled_by <= self._archive.snapshot.at else row.named_by)
        return (message.channel == name and channels.stated_label(message)) or name

    def _message_at(self, sequence: int) -> Message:
        return event_of(self.at(sequence)).data


def _has(record: Record, field: str, value: str) -> bool:
    return isinstance(record.event, MessageCreated) and getattr(record.event.data, field) == value
