"""Finds or rebuilds each missing or damaged object.

`Transaction.restore` checks every candidate against the digest in its key, so a repair cannot change the history,
whatever its spares hold.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from archiver.errors import IntegrityFailure, InvalidInput, NotFound
from archiver.format import keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import decode, encode, encode_lines
from archiver.format.documents import Blob, Identified, Identity, Manifest, Removal, Span, span_of
from archiver.format.packing import Packed, catalogs_of, cut, pack
from archiver.format.segment import Record
from archiver.format.twin import decode_twin, encode_twin
from archiver.publish.destination.staging import has_attachment
from archiver.publish.destination.staging_folder import packed_objects
from archiver.publish.destination.transaction import DestinationRun, RunResult, Transaction
from archiver.publish.destination.transfer import existing
from archiver.publish.repair.salvage import StoredPieces, sound_copy
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache
from archiver.reader.objects import BadObject
from archiver.runtime.parallel import in_threads
from archiver.storage.store import Forbidden, ListableStore, ObjectTooLarge, ReadStore


class Extent(IntEnum):
    """How much a run checks and mends before it begins."""

    NOTHING = 0
    END = 1
    """The objects that every append needs: the snapshot, the removals, the last catalog and the open segment."""
    EVERYTHING = 2


class Spares(NamedTuple):
    """A place where good bytes may be found: a publisher's source, or a mirror's origin."""

    removals: Callable[[], Sequence[Removal]]
    records_after: Callable[[int], Iterator[Record]]
    attachment: Callable[[Attachment], bytes]
    store: ReadStore | None = None

    def copy_of(self, key: str) -> bytes | None:
        """An object that the store cannot supply counts as not found, because it may be possible to rebuild it."""
        with suppress(ObjectTooLarge, Forbidden):
            return self.store.get(key, keys.kind_of(key).max_bytes) if self.store else None
        return None


def with_repairs(
    attempt: Callable[[Extent], RunResult], store: ReadStore, repair: bool, may_retry: Callable[[], bool] = lambda: True
) -> RunResult:
    """Retries the run whenever it finds damage in `store`, and repairs more before each new attempt."""
    for extent in () if repair else (Extent.NOTHING, Extent.END):
        try:
            return attempt(extent)
        except BadObject as error:
            if error.store is not store:
                raise
            if not may_retry():
                error.message += " A run with --repair, and without --dry-run, mends what it can."
                raise
    return attempt(Extent.EVERYTHING)


def end_is_sound(store: ListableStore, archive: Archive) -> bool:
    is_sound = all(sound_copy(store, ref.key) for ref in _snapshot_objects(archive, Extent.END))
    return is_sound and (not archive.snapshot.open or _is_whole(store, archive.snapshot.open))


def repair(transaction: Transaction, cache: Cache, spares: Spares, extent: Extent) -> list[str]:
    """Mends what it can, and returns the keys beneath the head that it could not mend."""
    mender, destination = _Mender(transaction, cache, spares), transaction.destination
    if destination.head:
        mender.obtain(keys.snapshot(destination.head.snapshot.sha256))
    if not (archive := destination.archive(cache)):
        return []
    mender.mend_snapshot(archive, extent)
    lost, mender.lost = mender.lost, []
    if extent is Extent.EVERYTHING:
        mender.mend_past(archive)
    for key in mender.lost:
        transaction.run.progress.note(f"Could not mend {key}, which only an earlier snapshot or lineage needs.")
    return lost


def mend_from_itself(run: DestinationRun, identity: Identified) -> None:
    """Mends what the archive's own objects allow, such as a segment from its twin, for a run that has no source."""

    def no_attachment(attachment: Attachment) -> bytes:
        raise NotFound(f"There is no copy of {walk.key_of(attachment)}.")

    with run.open_cache(identity) as cache, run.transaction() as transaction:
        repair(transaction, cache, Spares(tuple, lambda _: iter(()), no_attachment), Extent.EVERYTHING)


def beyond_repair(store: ReadStore, lost: list[str], advice: str) -> IntegrityFailure:
    problem = "is missing or damaged, and no good copy was found"
    lines = "".join(f"\n  {key}: {problem}" for key in lost)
    return IntegrityFailure(
        f"{store.location} could not be mended completely.{lines}\n{advice}",
        objects=[{"object": key, "problem": problem} for key in lost],
    )


def _snapshot_objects(archive: Archive, extent: Extent) -> Iterator[walk.ObjectRef]:
    skipped = () if extent is Extent.EVERYTHING else archive.snapshot.catalogs[:-1]
    return (ref for ref in walk.snapshot_objects(archive) if ref.declared not in skipped)


def _is_whole(store: ListableStore, span: Span) -> bool:
    if not (document := sound_copy(store, keys.manifest(span.sha256))):
        return False
    return all(sound_copy(store, ref.key) for ref in walk.segment_objects(decode(document, Manifest)))


class _Mender:
    def __init__(self, transaction: Transaction, cache: Cache, spares: Spares) -> None:
        self._transaction = transaction
        self._store = transaction.run.store
        self._progress = transaction.run.progress
        self._cache = cache
        self._spares = spares
        self._spare_records = _Cursor(spares)
        self._stored = StoredPieces(self._store)
        self._attachments_seen: set[bytes] = set()
        self.lost: list[str] = []

    def mend_snapshot(self, archive: Archive, extent: Extent) -> None:
        for ref in _snapshot_objects(archive, extent):
            self._mend(ref.key, self._rebuild(archive, ref))
        after = 0 if extent is Extent.EVERYTHING else archive.snapshot.closed_at
        spans = archive.spans(after, guard=lambda: suppress(BadObject))  # A lost catalog has been noted above.
        threads = min(self._store.concurrency, 8)
        for span, is_whole in in_threads(lambda span: (span, _is_whole(self._store, span)), spans, threads):
            self._progress.step("checking objects, at sequence", span.last_sequence, archive.snapshot.at)
            if not is_whole:
                self._mend_segment(archive, span)
            if extent is Extent.EVERYTHING:
                self._mend_attachments(archive, span)

    def mend_past(self, archive: Archive) -> None:
        """Mends the earlier snapshots that are here, with their documents, and the lineages that this one replaced."""
        lineage: Archive | None = archive
        while lineage:
            self._mend_history(lineage)
            replaced = lineage.snapshot.supersedes
            blob = replaced.snapshot if replaced else None
            lineage = lineage.superseded() if blob and self._mend(keys.snapshot(blob.sha256), ()) else None
            if lineage:
                self.mend_snapshot(lineage, Extent.EVERYTHING)

    def _mend_history(self, archive: Archive) -> None:
        seen = {ref.key for ref in walk.snapshot_objects(archive)}
        while blob := archive.snapshot.previous:
            seen.add(key := keys.snapshot(blob.sha256))
            if existing(self._store, key) is None and not self._cache.get(blob.sha256):
                return  # A mirror need not have earlier snapshots.
            if not self._mend(key, ()):
                return
            archive = archive.beside(blob, archive.identity)
            if existing(self._store, note := keys.signature(blob.sha256)) is not None:
                self._mend(note, ())
            for ref in walk.lasting_objects(archive, seen):
                self._mend(ref.key, self._rebuild(archive, ref))

    def _mend_segment(self, archive: Archive, span: Span) -> None:
        lacking = self._mend_from_copies(span)
        if lacking and (rebuilt := next(self._repacked(archive.identity, span), None)):
            for key, data in packed_objects(rebuilt):
                self._ensure(key, data)
            lacking = self._mend_from_copies(span)
        self.lost += lacking

    def _mend_attachments(self, archive: Archive, span: Span) -> None:
        named = []
        with suppress(BadObject):  # A segment that is beyond repair has been noted already.
            named = walk.distinct(walk.attachments_beneath(archive, archive.manifest(span)), self._attachments_seen)
        lacking = [one for one in named if not has_attachment(self._store, one) and not self._restore_attachment(one)]
        if lacking:  # An event export has an attachment only once it has been read as far as the message.
            deque(self._spare_records.within(span), maxlen=0)
        self.lost += [walk.key_of(one) for one in lacking if not self._restore_attachment(one)]

    def _restore_attachment(self, attachment: Attachment) -> bool:
        with suppress(InvalidInput, IntegrityFailure, NotFound, Forbidden):
            return self._transaction.restore(walk.key_of(attachment), self._spares.attachment(attachment))
        return False

    def _mend_from_copies(self, span: Span) -> list[str]:
        """Mends a manifest and the objects beneath it, and returns the keys of which no good copy was found."""
        if not (document := self.obtain(keys.manifest(span.sha256))):
            return [keys.manifest(span.sha256)]
        manifest = decode(document, Manifest)
        segment_key, twin_key = keys.segment(manifest.sha256), keys.twin(manifest.sha256)
        segment = sound_copy(self._store, segment_key)
        if not segment and (twin := self.obtain(twin_key)):
            self._transaction.restore(segment_key, decode_twin(twin))
        elif segment := segment or self.obtain(segment_key):
            self._ensure(twin_key, encode_twin(segment))
        return [ref.key for ref in walk.segment_objects(manifest) if not self.obtain(ref.key)]

    def _rebuild(self, archive: Archive, ref: walk.ObjectRef) -> Iterator[bytes]:
        """Yields candidates for a document of which there is no copy. Each is computed only if it is needed."""
        identity = archive.identity
        match ref.kind, ref.declared:
            case keys.snapshot, _:
                yield encode(archive.snapshot)
            case keys.removals, Blob() as blob:  # Lines are only ever added, so this list is a prefix of the spares'.
                yield encode_lines(self._spares.removals())[: blob.byte_count]
            case keys.manifest, Span() as span:
                yield from (encode(packed.manifest) for packed in self._repacked(identity, span))
            case keys.catalog, Span() as span:
                yield from map(encode, catalogs_of(identity, self._stored.manifests_within(identity, span)))
                pieces = cut(self._spare_records.within(span))
                spans = [span_of(pack(identity, piece.records).manifest) for piece in pieces]
                yield from map(encode, catalogs_of(identity, spans))

    def _repacked(self, identity: Identity, span: Span) -> Iterator[Packed]:
        """Packs the span's events from the spares, or takes the first ones from a stored segment that has them."""
        spare = list(self._spare_records.within(span))
        for stored in chain([[]], self._stored.segments_from(span.first_sequence)):
            records = [record for record in stored if record.event.sequence <= span.last_sequence]
            end = records[-1].event.sequence if records else 0
            records += [record for record in spare if record.event.sequence > end]
            if len(records) == span.record_count and span_of((packed := pack(identity, records)).manifest) == span:
                yield packed

    def obtain(self, key: str) -> bytes | None:
        """Returns the object's bytes, and puts them back if only the cache or the spares have them."""
        here = sound_copy(self._store, key) or self._restore_first(key, [self._cache.get(keys.digest_in(key))])
        return here or self._restore_first(key, [self._spares.copy_of(key)])

    def _mend(self, key: str, candidates: Iterable[bytes]) -> bytes | None:
        data = self.obtain(key) or self._restore_first(key, candidates)
        if not data:
            self.lost.append(key)
        return data

    def _ensure(self, key: str, data: bytes) -> None:
        if not sound_copy(self._store, key):
            self._transaction.restore(key, data)

    def _restore_first(self, key: str, candidates: Iterable[bytes | None]) -> bytes | None:
        return next((data for data in candidates if data and self._transaction.restore(key, data)), None)


class _Cursor:
    """Reads the spares' records in one pass, as long as it is asked for rising sequences."""

    def __init__(self, spares: Spares) -> None:
        self._spares = spares
        self._records: Iterator[Record] | None = None
        self._next: Record | None = None
        self._position = 0

    def within(self, span: Span) -> Iterator[Record]:
        try:
            if self._records is None or span.first_sequence <= self._position:
                self._records = self._spares.records_after(span.first_sequence - 1)
                self._next = next(self._records, None)
            self._position = span.last_sequence
            while self._next and self._next.event.sequence <= span.last_sequence:
                if self._next.event.sequence >= span.first_sequence:
                    yield self._next
                self._next = next(self._records, None)
        except (BadObject, Forbidden):  # The spares are damaged here too.
            self._records = None
