"""Gives each request a reader of the history that an archive or a service has now.

A server may run for weeks, so it keeps nothing across a change of lineage: what was taken down is gone from the next
answer. It moves on to a new lineage unless its user has pinned one, and never moves back.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Protocol

from msgspec.structs import replace

from archiver.client import Client
from archiver.errors import ArchiverError, HistoryDiscontinuity, HistoryLineageMismatch, InvalidInput, NotFound
from archiver.format.documents import Identity, ImportProvenance, expect_identity, identity_of
from archiver.format.events import Event, MessageCreated
from archiver.format.segment import Record
from archiver.format.signatures import Pin
from archiver.history.sources.locate import kind_of
from archiver.protocol import wire
from archiver.protocol.reading import Reader
from archiver.reader.archive import Archive
from archiver.reader.objects import read_head
from archiver.reader.trust import read_signed_head
from archiver.storage import is_http, open_read_store
from archiver.storage.store import Forbidden

Changes = Iterator[tuple[Event, ImportProvenance | None]]

_POLL_SECONDS = 1.0
_REMOTE_POLL_SECONDS = 5.0


@dataclass(frozen=True)
class Present:
    """The history as a request found it."""

    reader: Reader
    at: int
    changes: Callable[[int, int], Changes]
    """Yields the events above a sequence. The second argument says about how many are wanted."""
    item_of: Callable[[MessageCreated, ImportProvenance | None], wire.MessageItem]
    """Adds the reference and the URL to a message that `changes` gave."""
    is_verified: bool = False
    signer: str | None = None
    is_signer_trusted: bool = False


class Served(Protocol):
    poll_seconds: float
    """A subscription looks for changes this often."""

    def present(self) -> Present: ...


class _Lineages:
    """Remembers the identity that was last answered from, and refuses one that must not follow it."""

    def __init__(self, corpus_id: str | None, lineage: str | None) -> None:
        self.corpus_id, self.pinned = corpus_id, lineage
        self.last: Identity | None = None
        self._retired: set[str] = set()

    def check(self, where: str, identity: Identity) -> None:
        expect_identity(where, identity, self.corpus_id, self.pinned)
        if identity.history_lineage in self._retired:
            raise HistoryLineageMismatch(
                f"{where} has gone back to lineage {identity.history_lineage}, which a later one replaced. It may be "
                "a stale copy, with messages that were taken down. Try again later, or tell its operator."
            )

    def move_to(self, identity: Identity) -> None:
        if self.last and self.last != identity:
            self._retired.add(self.last.history_lineage)
        self.last, self.corpus_id = identity, identity.corpus_id


class ServedArchive:
    """Reads the head again for every request. The first signer that it sees is demanded from then on."""

    def __init__(
        self, location: str, corpus_id: str | None = None, lineage: str | None = None, trust: str | None = None
    ) -> None:
        self._store = open_read_store(location)
        self._lineages = _Lineages(corpus_id, lineage)
        self._pin = Pin(verifier_key=trust) if trust else None
        self._is_trusted = bool(trust)
        self._archive: Archive | None = None
        self._lock = Lock()
        self.poll_seconds = _REMOTE_POLL_SECONDS if self._store.is_remote else _POLL_SECONDS

    def present(self) -> Present:
        with self._lock:
            archive, pin = self._current(), self._pin

        def changes(after: int, _: int) -> Changes:
            records = (record for span in archive.spans(after) for record in archive.finder.records_of(span))
            return ((record.event, record.provenance) for record in records if record.event.sequence > after)

        page_finder = cache(archive.finder.page_finder)

        def item_of(event: MessageCreated, provenance: ImportProvenance | None) -> wire.MessageItem:
            return archive.finder.item(Record(event, b"", provenance), page_finder()(event.sequence))

        signer = pin.verifier_key if pin else None
        return Present(archive, archive.snapshot.at, changes, item_of, True, signer, self._is_trusted)

    def _current(self) -> Archive:
        store, known, head = self._store, self._archive, read_head(self._store)
        if known and head.snapshot == known.blob:
            return known
        self._lineages.check(store.location, identity_of(head))
        head, signed = read_signed_head(store, head, self._pin)
        archive = Archive.under(store, head)
        self._lineages.check(store.location, archive.identity)
        if known and known.identity == archive.identity and not archive.contains(known.snapshot):
            raise HistoryDiscontinuity(
                f"{store.location} now has a history that does not continue the one that it had at sequence "
                f"{known.snapshot.at}. It may be a stale copy. Try again later, or run `archiver verify`."
            )
        self._lineages.move_to(archive.identity)
        self._archive, self._pin = archive, signed.pin if signed else None
        return archive


class ServedService:
    """`connect` makes a client that expects the given corpus and lineage, of which either may be None."""

    poll_seconds = _POLL_SECONDS

    def __init__(
        self,
        connect: Callable[[str | None, str | None], Client],
        corpus_id: str | None = None,
        lineage: str | None = None,
    ) -> None:
        self._connect = connect
        self._lineages = _Lineages(corpus_id, lineage)
        self._lock = Lock()
        self.client = connect(corpus_id, lineage)
        """It expects the identity of the last read. So a write never lands in a lineage that nobody has looked at."""

    def present(self) -> Present:
        with self._lock:
            client = self.client
            try:
                snapshot = client.snapshot()
            except HistoryLineageMismatch:
                client = self._connect(self._lineages.corpus_id, self._lineages.pinned)
                snapshot = client.snapshot()
            self._lineages.check(client.url, client.identity)
            self._lineages.move_to(client.identity)
            self.client = client

        def changes(after: int, wanted: int) -> Changes:
            checkpoint, more = replace(client.beginning(boundary=snapshot), sequence=after), True
            while more:
                page = client.changes(checkpoint, boundary=snapshot, limit=min(wanted, wire.MAX_LIMIT))
                yield from ((change.event, change.import_provenance) for change in page.items)
                checkpoint, more = page.checkpoint, page.more

        return Present(client, snapshot.at, changes, lambda event, _: client.message(event.data.message_id))


def open_source(
    location: str, token: str | None, corpus_id: str | None, lineage: str | None, trust: str | None
) -> ServedArchive | ServedService:
    """Open the archive or the service at a location, and check that it can be read."""
    if kind_of(location) == "corpus":
        raise InvalidInput(
            f"{location} is a corpus file. Give the URL that `archiver serve` prints for it, or a published archive."
        )
    source: ServedArchive | ServedService = ServedArchive(location, corpus_id, lineage, trust)
    try:
        source.present()
    except (NotFound, Forbidden):
        if not is_http(location) or not _is_service(location):
            raise
        if trust:
            raise InvalidInput("A service signs nothing, so --trust cannot be met. Give its archive.") from None
        source = ServedService(
            lambda *ids: Client(location, token, corpus_id=ids[0], lineage=ids[1]), corpus_id, lineage
        )
        source.present()
    return source


def _is_service(url: str) -> bool:
    """This asks without the token, which must not reach a host that only has a missing archive."""
    with suppress(ArchiverError), Client(url) as client:
        with suppress(wire.Unauthorized):
            client.snapshot()
        return True
    return False
