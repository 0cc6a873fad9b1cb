"""The one description of which objects a snapshot reaches. Mirror, repair, retention, prune and verify all follow it.

    snapshot ─┬─ removals                                  `snapshot_objects`
              └─ catalogs ── manifests                     `Archive.spans`, which adds the open manifest
                             └─ segment, twin, provenance  `segment_objects`

To add a kind of object, give it a row in `format.keys.KINDS`, and yield it from the step that refers to it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from archiver.format import keys
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import Blob, Manifest, Span
from archiver.format.fields import Malformed
from archiver.reader.archive import Archive, fetch_blob, fetch_checked
from archiver.runtime.parallel import in_threads


class ObjectRef(NamedTuple):
    kind: keys.ObjectKind
    sha256: str
    declared: Blob | None = None
    """The object's digest and size, if the document above it declares them. None is for a twin, for example."""

    @property
    def key(self) -> str:
        return self.kind(self.sha256)


def ref_to(kind: keys.ObjectKind, declared: Blob) -> ObjectRef:
    return ObjectRef(kind, declared.sha256, declared)


def snapshot_objects(archive: Archive) -> Iterator[ObjectRef]:
    """Yields the snapshot and the objects that belong to it as a whole."""
    yield ref_to(keys.snapshot, archive.blob)
    if archive.snapshot.removals:
        yield ref_to(keys.removals, archive.snapshot.removals)
    for span in archive.snapshot.catalogs:
        yield ref_to(keys.catalog, span)


def segment_objects(archive: Archive, manifest: Manifest) -> Iterator[ObjectRef]:
    """Yields the objects beneath a manifest. A step for objects that events name reads the segment from `archive`."""
    yield ref_to(keys.segment, manifest.segment)
    yield ObjectRef(keys.twin, manifest.sha256)
    if manifest.provenance:
        yield ref_to(keys.provenance, manifest.provenance)


def lasting_objects(archive: Archive, seen: set[str]) -> Iterator[ObjectRef]:
    """Yields the objects that stay when a later snapshot replaces this one, and adds their keys to `seen`.

    It passes over keys that are in `seen` already, because successive snapshots share most of their objects.
    """
    open_manifest = [ref_to(keys.manifest, archive.snapshot.open)] if archive.snapshot.open else []
    for ref in (*snapshot_objects(archive), *open_manifest):
        if ref.key not in seen:
            seen.add(ref.key)
            yield ref


def keys_beneath(archive: Archive, span: Span) -> set[str]:
    return {ref.key for ref in segment_objects(archive, archive.manifest(span))}


def read(archive: Archive, ref: ObjectRef) -> bytes:
    """Returns the bytes of any object that the walk yields, after checking them."""
    match ref.kind, ref.declared:
        case keys.snapshot, _:
            return encode(archive.snapshot)
        case keys.removals, _:
            return encode_lines(archive.removals())
        case keys.catalog, Span() as span:
            return encode(archive.catalog(span))
        case keys.manifest, Span() as span:
            return encode(archive.manifest(span))
        case _, Blob() as blob:
            return fetch_blob(archive.store, ref.key, blob)

    def check(data: bytes) -> bytes:
        if not keys.matches(ref.key, data):
            raise Malformed("does not match the digest in its name")
        return data

    return fetch_checked(archive.store, ref.key, ref.kind.max_bytes, check)


class Reached:
    """Collects the keys that several snapshots reach, and reads each catalog and manifest only once."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._manifests_read: set[str] = set()

    def add(self, archive: Archive, open_data: bool) -> None:
        """Without `open_data`, the open manifest counts, but the objects beneath it do not."""
        spans = [archive.snapshot.open] if archive.snapshot.open and open_data else []
        for ref in lasting_objects(archive, self.keys):
            if ref.kind is keys.catalog and isinstance(ref.declared, Span):
                spans += archive.catalog(ref.declared).manifests
        spans = [span for span in spans if span.sha256 not in self._manifests_read]
        self._manifests_read.update(span.sha256 for span in spans)
        self.keys.update(keys.manifest(span.sha256) for span in spans)
        threads = min(len(spans), archive.store.concurrency)
        for found in in_threads(lambda span: keys_beneath(archive, span), spans, threads):
            self.keys |= found
