"""Puts back the objects of an archive that are missing or damaged.

Every object is named by its digest, so whatever is found or rebuilt is checked against that name before it is written.
A repair therefore cannot change the history, whatever its spares hold. The caller holds the destination's lock.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import Protocol, TypeVar

from archiver.errors import IntegrityFailure
from archiver.format import keys
from archiver.format.canonical import decode, digest, encode, encode_lines
from archiver.format.documents import Catalog, Identity, Manifest, Removal, Span, span_of
from archiver.format.packing import Packed, catalogs_of, cut, pack
from archiver.format.segment import Record
from archiver.format.twin import decode_twin, encode_twin
from archiver.publish.destination.retention import data_keys
from archiver.publish.destination.run import Destination
from archiver.publish.destination.salvage import StoredPieces, has_its_name, sound_copy
from archiver.publish.destination.transfer import existing
from archiver.reader.archive import Archive, BadObject
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.storage.store import Forbidden, Store

Result = TypeVar("Result")


class Extent(IntEnum):
    """How much a run checks and mends before it begins."""

    NOTHING = 0
    END = 1
    """What every append needs: the snapshot, the removals, the last catalog and the open segment."""
    EVERYTHING = 2


class Spares(Protocol):
    """Where good bytes may be found: a publisher's source, or a mirror's origin."""

    def copy_of(self, key: str) -> bytes | None: ...
    def removals(self) -> Sequence[Removal]: ...
    def records(self, after: int) -> Iterator[Record]: ...


def with_repairs(
    attempt: Callable[[Extent], Result], store: Store, repair: bool, may_retry: Callable[[], bool] = lambda: True
) -> Result:
    """Whenever an attempt meets damage in `store`, the next one mends more before it begins."""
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


def end_is_sound(store: Store, archive: Archive) -> bool:
    snapshot = archive.snapshot
    wanted = [keys.snapshot(archive.blob.sha256), *(keys.catalog(span.sha256) for span in snapshot.catalogs[-1:])]
    wanted += [keys.removals(snapshot.removals.sha256)] if snapshot.removals else []
    return all(sound_copy(store, key) for key in wanted) and (not snapshot.open or _is_whole(store, snapshot.open))


def repair(destination: Destination, spares: Spares, extent: Extent, progress: Progress) -> list[str]:
    """Mends what it can, and gives the keys beneath the head that it could not mend."""
    destination.lock()
    mender = _Mender(destination, spares, progress)
    if not (head := destination.head):
        return []
    mender.obtain(keys.snapshot(head.snapshot.sha256))
    archive = destination.archive()
    assert archive
    mender.mend_snapshot(archive, extent)
    lost, mender.lost = mender.lost, []
    if extent is Extent.EVERYTHING:
        mender.mend_past(archive)
    for key in mender.lost:
        progress.note(f"Could not mend {key}, which only an earlier snapshot or lineage needs.")
    return lost


def beyond_repair(store: Store, lost: list[str], advice: str) -> IntegrityFailure:
    problem = "is missing or damaged, and no good copy was found"
    lines = "".join(f"\n  {key}: {problem}" for key in lost)
    return IntegrityFailure(
        f"{store.location} could not be mended completely.{lines}\n{advice}",
        objects=[{"object": key, "problem": problem} for key in lost],
    )


def _is_whole(store: Store, span: Span) -> bool:
    document = sound_copy(store, keys.manifest(span.sha256))
    return bool(document) and all(sound_copy(store, key) for key in data_keys(decode(document or b"", Manifest)))


class _Mender:
    def __init__(self, destination: Destination, spares: Spares, progress: Progress) -> None:
        self._destination = destination
        self._store = destination.store
        self._spares = spares
        self._progress = progress
        self._spare_records = _Cursor(spares)
        self._stored = StoredPieces(self._store)
        self.lost: list[str] = []

    def mend_snapshot(self, archive: Archive, extent: Extent) -> None:
        snapshot, store = archive.snapshot, self._store
        self._ensure(keys.snapshot(archive.blob.sha256), encode(snapshot))
        if blob := snapshot.removals:
            # Lines are only ever added, so the spare's list begins with this one.
            self._mend(keys.removals(blob.sha256), [encode_lines(list(self._spares.removals()))[: blob.byte_count]])
        for catalog in snapshot.catalogs if extent is Extent.EVERYTHING else snapshot.catalogs[-1:]:
            document = self._mend(keys.catalog(catalog.sha256), self._rebuilt_catalogs(archive.identity, catalog))
            spans = decode(document, Catalog).manifests if document and extent is Extent.EVERYTHING else ()
            checked = in_threads(lambda span: _is_whole(store, span), spans, min(store.concurrency, 8))
            for span, is_whole in zip(spans, checked, strict=True):
                self._progress.step("checking objects, at sequence", span.last_sequence, snapshot.at)
                if not is_whole:
                    self._mend_segment(archive.identity, span)
        if snapshot.open:
            self._mend_segment(archive.identity, snapshot.open)

    def mend_past(self, archive: Archive) -> None:
        """The earlier snapshots that are here, with their documents, and the lineages that this one replaced."""
        lineage: Archive | None = archive
        while lineage:
            self._mend_history(lineage)
            replaced = lineage.snapshot.supersedes
            blob = replaced.snapshot if replaced else None
            lineage = lineage.superseded() if blob and self._mend(keys.snapshot(blob.sha256), ()) else None
            if lineage:
                self.mend_snapshot(lineage, Extent.EVERYTHING)

    def _mend_history(self, archive: Archive) -> None:
        seen, snapshot = set(archive.snapshot.catalogs), archive.snapshot
        while blob := snapshot.previous:
            key = keys.snapshot(blob.sha256)
            if existing(self._store, key) is None and not self._destination.cache.get(blob.sha256):
                return  # A mirror need not have earlier snapshots.
            if not self._mend(key, ()):
                return
            snapshot = archive.beside(blob, archive.identity).snapshot
            for span in set(snapshot.catalogs) - seen:
                self._mend(keys.catalog(span.sha256), self._rebuilt_catalogs(archive.identity, span))
            seen.update(snapshot.catalogs)
            if snapshot.open:
                manifests = (encode(packed.manifest) for packed in self._repacked(archive.identity, snapshot.open))
                self._mend(keys.manifest(snapshot.open.sha256), manifests)

    def _mend_segment(self, identity: Identity, span: Span) -> None:
        """The segment, its twin, its provenance and its manifest."""
        lacking = [keys.manifest(span.sha256)]
        if document := self.obtain(lacking[0]):
            manifest = decode(document, Manifest)
            plain, packed = keys.segment(manifest.sha256), keys.twin(manifest.sha256)
            segment = sound_copy(self._store, plain)
            if not segment and (twin := self.obtain(packed)):
                segment = decode_twin(twin)
            if segment := segment or self.obtain(plain):
                self._ensure_segment(segment)
            lacking = [] if segment else [plain, packed]
            if manifest.provenance and not self.obtain(key := keys.provenance(manifest.provenance.sha256)):
                lacking.append(key)
        if not lacking:
            return
        if not (rebuilt := next(self._repacked(identity, span), None)):
            self.lost += lacking
            return
        self._ensure_segment(rebuilt.segment)
        if rebuilt.provenance:
            self._ensure(keys.provenance(digest(rebuilt.provenance)), rebuilt.provenance)
        self._ensure(keys.manifest(span.sha256), encode(rebuilt.manifest))

    def _repacked(self, identity: Identity, span: Span) -> Iterator[Packed]:
        """Packs the span's events from the spares, or from a stored segment that begins alike and the spares' rest."""
        spare = list(self._spare_records.within(span))
        for stored in chain([[]], self._stored.segments_from(span.first_sequence)):
            records = [record for record in stored if record.event.sequence <= span.last_sequence]
            end = records[-1].event.sequence if records else 0
            records += [record for record in spare if record.event.sequence > end]
            if len(records) == span.record_count and span_of((packed := pack(identity, records)).manifest) == span:
                yield packed

    def _rebuilt_catalogs(self, identity: Identity, span: Span) -> Iterator[bytes]:
        yield from map(encode, catalogs_of(identity, self._stored.manifests_within(identity, span)))
        spans = [span_of(pack(identity, piece.records).manifest) for piece in cut(self._spare_records.within(span))]
        yield from map(encode, catalogs_of(identity, spans))

    def obtain(self, key: str) -> bytes | None:
        """The object's bytes, which are put back if only the cache or the spares have them."""
        if data := sound_copy(self._store, key):
            return data
        cached = None if key.endswith(".zst") else self._destination.cache.get(keys.digest_in(key))
        return self._put_first_match(key, [cached]) or self._put_first_match(key, [self._spares.copy_of(key)])

    def _mend(self, key: str, guesses: Iterable[bytes]) -> bytes | None:
        data = self.obtain(key) or self._put_first_match(key, guesses)
        if not data:
            self.lost.append(key)
        return data

    def _ensure_segment(self, segment: bytes) -> None:
        sha256 = digest(segment)
        self._ensure(keys.segment(sha256), segment)
        if not sound_copy(self._store, keys.twin(sha256)):
            self._put_first_match(keys.twin(sha256), [encode_twin(segment)])

    def _ensure(self, key: str, data: bytes) -> None:
        if not sound_copy(self._store, key):
            self._put_first_match(key, [data])

    def _put_first_match(self, key: str, guesses: Iterable[bytes | None]) -> bytes | None:
        for data in guesses:
            if data and has_its_name(key, data):
                self._store.put([(key, data)])
                self._destination.tally.files_written += 1
                self._destination.tally.bytes_written += len(data)
                self._destination.note_mended(key)
                return data
        return None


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
                self._records = self._spares.records(span.first_sequence - 1)
                self._next = next(self._records, None)
            self._position = span.last_sequence
            while self._next and self._next.event.sequence <= span.last_sequence:
                if self._next.event.sequence >= span.first_sequence:
                    yield self._next
                self._next = next(self._records, None)
        except (BadObject, Forbidden):  # The spares are damaged here too.
            self._records = None
