"""Getting an origin's objects: only those that the mirror lacks, and each checked before it is staged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from archiver.errors import ArchiverError, IntegrityFailure
from archiver.format import keys
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import MAX_OBJECT_BYTES, Blob, Manifest, Removal, Span
from archiver.format.segment import Record
from archiver.publish.destination.run import Destination
from archiver.publish.destination.salvage import has_its_name
from archiver.reader.archive import Archive
from archiver.reader.index.tables import Index
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress
from archiver.storage.store import Forbidden, LocalDisk, ObjectTooLarge, ReadStore

_STORE_EVERY = 16
"""Segments. What a killed run has stored is not fetched again."""


class Nearest:
    """The origin, except that an object is read from the mirror where that has a good copy."""

    concurrency = 6
    is_remote = True
    can_list = False
    disk: LocalDisk | None = None

    def __init__(self, origin: ReadStore, mirror: ReadStore) -> None:
        self.location = origin.location
        self._origin = origin
        self._mirror = mirror
        self._first: dict[str, bytes] = {}

    def get(self, key: str, limit: int) -> bytes | None:
        if not keys.OBJECT_KEY.fullmatch(key):
            return self._origin.get(key, limit)
        if key in self._first:
            return self._first[key]
        with suppress(ObjectTooLarge):
            if (data := self._mirror.get(key, limit)) and has_its_name(key, data):
                return data
        data = self._origin.get(key, limit)
        # Proving continuity reads the first few before they are copied.
        if data and len(self._first) < 8 and has_its_name(key, data):
            self._first[key] = data
        return data


class OriginAsSpares:
    """What the origin lacks or has spoiled counts as not found, since the mirror may be able to rebuild it."""

    def __init__(self, origin: Nearest, archive: Archive) -> None:
        self._origin = origin
        self._archive = archive

    def copy_of(self, key: str) -> bytes | None:
        with suppress(ObjectTooLarge, Forbidden):
            return self._origin.get(key, MAX_OBJECT_BYTES)
        return None

    def removals(self) -> list[Removal]:
        return self._archive.removals()

    def records(self, after: int) -> Iterator[Record]:
        return self._archive.records(after)


class _Unit(NamedTuple):
    span: Span
    manifest: Manifest
    records: list[Record]
    objects: list[tuple[str, bytes]]


class Copier:
    def __init__(self, destination: Destination, progress: Progress) -> None:
        self._destination = destination
        self._progress = progress

    def copy(self, archive: Archive, after: int = 0, index: Index | None = None) -> None:
        """The snapshot and all beneath it above `after`. The index, if given, takes and checks the events."""
        destination, snapshot = self._destination, archive.snapshot

        def fetch(span: Span) -> _Unit:
            manifest = archive.manifest(span)
            (twin, segment), provenance = archive.twin(manifest), archive.provenance(manifest)
            objects = [(keys.segment(manifest.sha256), segment), (keys.twin(manifest.sha256), twin)]
            if manifest.provenance:
                objects.append((keys.provenance(manifest.provenance.sha256), provenance))
            objects.append((keys.manifest(span.sha256), encode(manifest)))
            return _Unit(span, manifest, archive.unpack(manifest, segment, provenance), objects)

        for number, unit in enumerate(
            self._saving(in_threads(fetch, archive.spans(after), archive.store.concurrency)), 1
        ):
            if index:
                index.add_published(archive, unit.manifest, unit.records)
            for key, data in unit.objects:
                destination.staging.add(key, data)
            if number % _STORE_EVERY == 0:
                destination.upload()
            self._progress.step("copying, at sequence", unit.span.last_sequence, snapshot.at)
        if snapshot.removals:
            destination.staging.add(keys.removals(snapshot.removals.sha256), encode_lines(archive.removals()))
        self._stage_documents(archive, (span for span in snapshot.catalogs if span.last_sequence > after))

    def copy_history(self, archive: Archive, held: Blob | None) -> None:
        """The earlier snapshots' documents, back to one that the mirror holds with all before it."""
        if archive.blob == held:
            return
        staged = set(archive.snapshot.catalogs)
        for number, earlier in enumerate(archive.history(), 1):
            if earlier.blob == held:
                break
            if span := earlier.snapshot.open:
                self._destination.staging.add(keys.manifest(span.sha256), encode(earlier.manifest(span)))
            self._stage_documents(earlier, set(earlier.snapshot.catalogs) - staged)
            staged.update(earlier.snapshot.catalogs)
            self._progress.step("copying snapshots", number)

    def _stage_documents(self, archive: Archive, catalogs: Iterable[Span]) -> None:
        for span in catalogs:
            self._destination.staging.add(keys.catalog(span.sha256), encode(archive.catalog(span)))
        self._destination.staging.add(keys.snapshot(archive.blob.sha256), encode(archive.snapshot))

    def _saving(self, units: Iterator[_Unit]) -> Iterator[_Unit]:
        """When the origin goes away, keep what has passed for the next run. When it lies, keep no more."""
        try:
            yield from units
        except ArchiverError as error:
            if not isinstance(error, IntegrityFailure):
                with suppress(ArchiverError):
                    self._destination.upload()
            raise
