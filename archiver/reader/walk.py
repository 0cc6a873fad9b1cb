"""The one description of which objects a snapshot reaches. Mirror, repair, retention, prune and verify all follow it.

    snapshot ─┬─ removals                                  `snapshot_objects`
              └─ catalogs ── manifests                     `Archive.spans`, which adds the open manifest
                             └─ segment, twin, provenance  `segment_objects`
                                └─ attachments             `attachments_beneath`

A snapshot may also have a note, which is named after it. No document refers to that.

To add a kind of object, give it a row in `format.keys.KINDS`, and yield it from the step that refers to it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archiver.format import checks, keys
from archiver.format.attachments import ATTACHMENTS, Attachment
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import Blob, Manifest, Span
from archiver.format.segment import attachments_in
from archiver.reader.archive import Archive
from archiver.reader.objects import blaming, fetch_blob
from archiver.runtime.parallel import in_threads


class ObjectRef(NamedTuple):
    kind: keys.ObjectKind
    declared: Blob
    """The digest and size that the document above declares. For a twin, they are those of its segment."""

    @property
    def key(self) -> str:
        return self.kind(self.declared.sha256)


def snapshot_objects(archive: Archive) -> Iterator[ObjectRef]:
    """Yields the snapshot and the objects that belong to it as a whole."""
    yield ObjectRef(keys.snapshot, archive.blob)
    if archive.snapshot.removals:
        yield ObjectRef(keys.removals, archive.snapshot.removals)
    for span in archive.snapshot.catalogs:
        yield ObjectRef(keys.catalog, span)


def segment_objects(manifest: Manifest) -> Iterator[ObjectRef]:
    """Yields the objects that a manifest names."""
    yield ObjectRef(keys.segment, manifest.segment)
    yield ObjectRef(keys.twin, manifest.segment)
    if manifest.provenance:
        yield ObjectRef(keys.provenance, manifest.provenance)


def attachments_beneath(archive: Archive, manifest: Manifest) -> list[Attachment]:
    """Returns the attachments that a segment's messages name. Unlike the other steps, this reads the segment."""
    segment = archive.segment(manifest)
    if ATTACHMENTS.encode() not in segment:
        return []
    with blaming(archive.store, keys.segment(manifest.sha256)):
        return list(attachments_in(checks.check_segment(segment, manifest)))


def key_of(attachment: Attachment) -> str:
    return keys.attachment(attachment.sha256, attachment.suffix)


def distinct(attachments: Iterable[Attachment], seen: set[bytes]) -> list[Attachment]:
    """Leaves out the attachments that differ only in name from one in `seen`, to which it adds the others."""
    new = {identity: one for one in attachments if (identity := _identity(one)) not in seen}
    seen.update(new)
    return list(new.values())


def _identity(attachment: Attachment) -> bytes:
    """This is short, because a job keeps one for every attachment of the archive."""
    return bytes.fromhex(attachment.sha256) + f"{attachment.suffix}{attachment.byte_count}".encode()


def lasting_objects(archive: Archive, seen: set[str]) -> Iterator[ObjectRef]:
    """Yields the objects that stay when a later snapshot replaces this one, and adds their keys to `seen`.

    It passes over keys that are in `seen` already, because successive snapshots share most of their objects.
    """
    open_manifest = [ObjectRef(keys.manifest, archive.snapshot.open)] if archive.snapshot.open else []
    for ref in (*snapshot_objects(archive), *open_manifest):
        if ref.key not in seen:
            seen.add(ref.key)
            yield ref


def keys_beneath(archive: Archive, span: Span) -> set[str]:
    return {ref.key for ref in segment_objects(archive.manifest(span))}


def read(archive: Archive, ref: ObjectRef) -> bytes:
    """Returns the bytes of any object that the walk yields, except a twin, after checking them."""
    match ref.kind, ref.declared:
        case keys.snapshot, _:
            return encode(archive.snapshot)
        case keys.removals, _:
            return encode_lines(archive.removals())
        case keys.catalog, Span() as span:
            return encode(archive.catalog(span))
        case keys.manifest, Span() as span:
            return encode(archive.manifest(span))
        case _:
            return fetch_blob(archive.store, ref.key, ref.declared)


class Reached:
    """Collects the keys that several snapshots reach, and reads each catalog and manifest only once."""

    def __init__(self, listed: Iterable[str] = ()) -> None:
        """Finding attachments means reading every segment, which is done only if the `listed` keys include one."""
        self.keys: set[str] = set()
        self._manifests_read: set[str] = set()
        self._finds_attachments = any(key.startswith(keys.ATTACHMENTS) for key in listed)

    def add(self, archive: Archive, open_data: bool) -> None:
        """Without `open_data`, the open manifest counts, but the objects beneath it do not."""
        self.keys.add(keys.signature(archive.blob.sha256))
        spans = [archive.snapshot.open] if archive.snapshot.open and open_data else []
        for ref in lasting_objects(archive, self.keys):
            if ref.kind is keys.catalog and isinstance(ref.declared, Span):
                spans += archive.catalog(ref.declared).manifests
        spans = [span for span in spans if span.sha256 not in self._manifests_read]
        self._manifests_read.update(span.sha256 for span in spans)
        self.keys.update(keys.manifest(span.sha256) for span in spans)
        threads = min(len(spans), archive.store.concurrency)
        manifests = in_threads(archive.manifest, spans, threads)

        def beneath(manifest: Manifest) -> list[Attachment]:
            self.keys.update([ref.key for ref in segment_objects(manifest)])
            return attachments_beneath(archive, manifest) if self._finds_attachments else []

        for attachments in in_threads(beneath, manifests, min(len(spans), 4) if self._finds_attachments else 1):
            self.keys.update(map(key_of, attachments))
