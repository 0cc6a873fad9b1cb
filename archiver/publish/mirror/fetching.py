"""Fetches the objects that a mirror lacks from its origin, and checks each one before it is staged."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from operator import attrgetter

from archiver.errors import ArchiverError, IntegrityFailure
from archiver.format import keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import encode
from archiver.format.documents import Blob, Manifest, Span
from archiver.format.segment import Record, attachments_in
from archiver.format.signatures import Pin
from archiver.history.difference.accounting import ids_in
from archiver.publish.destination.staging import Staging
from archiver.publish.listed import UneditedMessages
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.index.tables import broken_rule_as_damage
from archiver.reader.objects import BadObject
from archiver.runtime.batches import BATCH_BYTES, batches
from archiver.runtime.parallel import in_threads
from archiver.storage.store import Forbidden, ObjectTooLarge, ReadStore

_SEGMENTS_PER_UPLOAD = 16
"""A run uploads as it goes, because the next run does not fetch again what a killed one has stored."""


class MirrorFirstStore(ReadStore):
    """Reads an object from the mirror if that has a good copy, and otherwise from the origin."""

    concurrency = 6

    def __init__(self, origin: ReadStore, mirror: ReadStore) -> None:
        self.location = origin.location
        self._origin = origin
        self._mirror = mirror
        self._first: dict[str, bytes] = {}

    def get(self, key: str, limit: int) -> bytes | None:
        if not keys.find_kind(key) or key.startswith(keys.ATTACHMENTS):  # An attachment is asked for only if lacking.
            return self._origin.get(key, limit)
        if key in self._first:
            return self._first[key]
        with suppress(ObjectTooLarge):
            if (data := self._mirror.get(key, limit)) and keys.matches(key, data):
                return data
        data = self._origin.get(key, limit)
        # The proof of continuity reads the first few objects, and the copy then needs them again.
        if data and len(self._first) < 8 and keys.matches(key, data):
            self._first[key] = data
        return data


_Fetched = tuple[Manifest, list[Record], list[tuple[str, bytes]]]
"""A manifest, its events, and the key and bytes of each object to store for it."""


def copy_snapshot(staging: Staging, archive: Archive, after: int, is_head: bool) -> None:
    """Stages the snapshot and all beneath it above `after`. The events of the new head are also indexed."""

    def fetch(span: Span) -> _Fetched:
        manifest = archive.manifest(span)
        (twin, segment), provenance = archive.twin(manifest), archive.provenance(manifest)
        at_hand = {keys.twin: twin, keys.segment: segment, keys.provenance: provenance}
        refs = walk.segment_objects(manifest)
        objects = [(ref.key, at_hand.get(ref.kind) or walk.read(archive, ref)) for ref in refs]
        objects.append((keys.manifest(span.sha256), encode(manifest)))
        return manifest, archive.unpack(manifest, segment, provenance), objects

    def fetch_all() -> Iterator[_Fetched]:
        """If the origin becomes unavailable, this stores what has passed so far. If it is damaged, it does not."""
        try:
            yield from in_threads(fetch, archive.spans(after), archive.store.concurrency)
        except ArchiverError as error:
            if not isinstance(error, IntegrityFailure):
                with suppress(ArchiverError):
                    staging.upload()
            raise

    held = staging.at if is_head else 0
    unedited = UneditedMessages(ids_in(archive.removals()) if is_head and not staging.at else set())
    for number, (manifest, records, objects) in enumerate(fetch_all(), 1):
        if is_head:
            with broken_rule_as_damage(archive):
                staging.add_segment(manifest, records, closed=manifest.at <= archive.snapshot.closed_at)
            unedited.see(records)
        copy_attachments(staging, archive, attachments_in(one for one in records if one.event.sequence > held))
        for key, data in objects:
            staging.add_object(key, data)
        if number % _SEGMENTS_PER_UPLOAD == 0:
            staging.upload()
        staging.progress.step("copying, at sequence", manifest.at, archive.snapshot.at)
    unedited.warn(archive.store.location, staging.progress)
    for ref in walk.snapshot_objects(archive):
        if not isinstance(ref.declared, Span) or ref.declared.last_sequence > after:
            staging.add_object(ref.key, walk.read(archive, ref))


def copy_attachments(staging: Staging, archive: Archive, attachments: Iterable[Attachment]) -> None:
    """Stages those of the attachments that the mirror lacks, and stores them whenever enough are waiting."""

    def copy(attachment: Attachment) -> None:
        staging.add_object(walk.key_of(attachment), archive.attachment(attachment))

    for batch in batches(staging.lacking(attachments), attrgetter("byte_count")):
        deque(in_threads(copy, batch, archive.store.concurrency), maxlen=0)
        if sum(staging.waiting.values()) >= BATCH_BYTES:
            staging.upload()


def copy_earlier_attachments(staging: Staging, ours: Archive, theirs: Archive) -> None:
    """Reads the mirror's own segments, and fetches the attachments that an earlier release did not copy."""
    for lineage in ours.lineages(stop_at_damage=True):
        for span in lineage.spans():
            # As on a first run, a superseded lineage is copied only as far as it can be.
            with nullcontext() if lineage is ours else suppress(BadObject, Forbidden):
                copy_attachments(staging, theirs, walk.attachments_beneath(lineage, lineage.manifest(span)))
            staging.progress.step("looking for attachments, at sequence", span.last_sequence, lineage.snapshot.at)


def copy_note(staging: Staging, archive: Archive, pin: Pin | None) -> None:
    """Stages the note of an earlier snapshot, if it has one by a key of the publisher's."""
    if pin and (note := archive.note()) and note.signer in (pin.verifier_key, *pin.retired_keys):
        staging.add_object(keys.signature(archive.blob.sha256), note.data)


def copy_history(staging: Staging, archive: Archive, held: Blob | None, pin: Pin | None) -> None:
    """Stages the documents of the earlier snapshots, back to `held`, which the mirror has with all before it."""
    seen = {ref.key for ref in walk.snapshot_objects(archive)}
    for number, earlier in enumerate(archive.history() if archive.blob != held else (), 1):
        if earlier.blob == held:
            break
        for ref in walk.lasting_objects(earlier, seen):
            staging.add_object(ref.key, walk.read(earlier, ref))
        copy_note(staging, earlier, pin)
        staging.progress.step("copying snapshots", number)
