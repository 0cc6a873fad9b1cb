"""Reads an archive from its head down to its events, and checks each object against the one that refers to it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from itertools import chain, pairwise, takewhile
from os import PathLike, fspath
from typing import TYPE_CHECKING

from archiver.errors import HistoryDiscontinuity, NotFound
from archiver.format import checks, keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import decode_lines, encode
from archiver.format.documents import (
    Blob,
    Catalog,
    Head,
    Identified,
    Identity,
    Manifest,
    Removal,
    Snapshot,
    Span,
    blob_of,
    expect_identity,
    head_of,
    identity_of,
    span_of,
)
from archiver.format.fields import MAX_SEQUENCE, Malformed
from archiver.format.packing import catalogs_of, pack
from archiver.format.segment import Record
from archiver.format.signatures import SnapshotNote
from archiver.format.twin import encode_twin
from archiver.protocol.reading import Citation, Conversation, SearchResults, check_search, part_of, reference_in
from archiver.protocol.wire import EVERYTHING, Channel, Filters, MessageItem, uuid_in
from archiver.reader.objects import (
    BadObject,
    DocumentCache,
    blaming,
    fetch_blob,
    fetch_twin,
    read_head,
    read_note,
)
from archiver.runtime.parallel import in_threads
from archiver.storage import open_read_store
from archiver.storage.store import Forbidden, ReadStore

if TYPE_CHECKING:
    from archiver.reader.messages import Messages


def open_archive(location: str | PathLike[str], corpus_id: str | None = None, lineage: str | None = None) -> "Archive":
    """Opens the archive in a directory, at `s3://bucket/prefix` or at a URL, if it has the expected identity."""
    store = open_read_store(fspath(location))
    head = read_head(store)
    expect_identity(store.location, head, corpus_id, lineage)
    return Archive.under(store, head)


class Archive:
    """One snapshot of an archive. Whatever a method returns has been checked all the way up to that snapshot."""

    def __init__(self, store: ReadStore, snapshot: Snapshot, cache: DocumentCache | None = None) -> None:
        self.store = store
        self.snapshot = snapshot
        self.identity = identity_of(snapshot)
        self.blob = blob_of(encode(snapshot))
        self._cache = cache
        self._last_catalog: tuple[Span, Catalog] | None = None
        self._last_successor: tuple[Span, list[Record]] | None = None

    @classmethod
    def under(cls, store: ReadStore, head: Head, cache: DocumentCache | None = None) -> "Archive":
        archive = cls.named(store, head.snapshot, head, cache)
        if archive.snapshot.at != head.at:
            raise BadObject.at(store, keys.HEAD, f"at is {head.at}, but its snapshot's is {archive.snapshot.at}")
        return archive

    @classmethod
    def current(cls, store: ReadStore) -> "Archive":
        return cls.under(store, read_head(store))

    @classmethod
    def named(cls, store: ReadStore, blob: Blob, identity: Identified, cache: DocumentCache | None = None) -> "Archive":
        key = keys.snapshot(blob.sha256)
        with blaming(store, key):
            return cls(store, checks.check_document(fetch_blob(store, key, blob, cache), Snapshot, identity), cache)

    def beside(self, blob: Blob, identity: Identified) -> "Archive":
        """Opens another snapshot in the same store."""
        return Archive.named(self.store, blob, identity, self._cache)

    def previous(self) -> "Archive | None":
        """Returns the lineage's snapshot before this one."""
        blob = self.snapshot.previous
        return self.beside(blob, self.identity) if blob else None

    def predecessors(self) -> Iterator["Archive"]:
        """Yields the lineage's earlier snapshots, latest first."""
        earlier: Archive | None = self
        while earlier and (earlier := earlier.previous()):
            yield earlier

    def history(self) -> Iterator["Archive"]:
        """Works like `predecessors`, and proves that this snapshot contains each."""
        for later, earlier in pairwise(chain([self], self.predecessors())):
            if earlier.snapshot.at > later.snapshot.at or not self.contains(earlier.snapshot):
                raise HistoryDiscontinuity(
                    f"{self.store.location}: its own earlier snapshot, {keys.snapshot(earlier.blob.sha256)} at "
                    f"sequence {earlier.snapshot.at}, is not contained in the later ones: the history was rewritten "
                    "within its lineage. Tell its operator."
                )
            yield earlier

    def superseded(self) -> "Archive | None":
        """Returns the last snapshot of the lineage that this one replaced, unless a takedown purged it."""
        earlier = self.snapshot.supersedes
        if not earlier or not earlier.snapshot:
            return None
        identity = Identity(corpus_id=self.identity.corpus_id, history_lineage=earlier.history_lineage)
        archive = self.beside(earlier.snapshot, identity)
        if archive.snapshot.at != earlier.at:
            problem = f"supersedes a lineage at {earlier.at}, but that lineage ends at {archive.snapshot.at}"
            raise BadObject.at(self.store, keys.snapshot(self.blob.sha256), problem)
        return archive

    def lineages(self, stop_at_damage: bool = False) -> Iterator["Archive"]:
        """Yields this archive, then the last snapshot of each lineage before it, until one is missing."""
        current: Archive | None = self
        try:
            while current:
                yield current
                current = current.superseded()
        except BadObject as error:
            if not error.missing and not stop_at_damage:
                raise

    def note(self) -> SnapshotNote | None:
        """Returns the snapshot's checked note, or None if it is unsigned. Anyone could be its `signer`."""
        return read_note(self.store, head_of(self.snapshot))

    def removals(self) -> list[Removal]:
        if not (blob := self.snapshot.removals):
            return []
        key = keys.removals(blob.sha256)
        with blaming(self.store, key):
            return decode_lines(fetch_blob(self.store, key, blob, self._cache), Removal)

    def catalog(self, span: Span) -> Catalog:
        if (last := self._last_catalog) and last[0] == span:
            return last[1]
        key = keys.catalog(span.sha256)
        with blaming(self.store, key):
            data = fetch_blob(self.store, key, span, self._cache)
            catalog = checks.check_catalog(data, span, self.identity, last=span == self.snapshot.catalogs[-1])
        self._last_catalog = span, catalog
        return catalog

    def spans(self, after: int = 0, guard: Callable[[], AbstractContextManager[None]] = nullcontext) -> Iterator[Span]:
        """Yields the span of each manifest with an event above `after`. `guard` may pass over a bad catalog."""
        catalogs = self.snapshot.catalogs
        for catalog in catalogs[bisect_left(catalogs, after + 1, key=lambda span: span.last_sequence) :]:
            with guard():
                yield from (span for span in self.catalog(catalog).manifests if span.last_sequence > after)
        if self.snapshot.open and self.snapshot.at > after:
            yield self.snapshot.open

    def manifest(self, span: Span) -> Manifest:
        key = keys.manifest(span.sha256)
        with blaming(self.store, key):
            return checks.check_spanned(fetch_blob(self.store, key, span), Manifest, span, self.identity)

    def segment(self, manifest: Manifest) -> bytes:
        """Returns the segment's checked bytes. From a remote store it fetches the twin, which is smaller."""

        def read(manifest: Manifest) -> bytes:
            if self.store.is_remote:
                with suppress(BadObject, Forbidden):
                    return fetch_twin(self.store, manifest)[1]
            return fetch_blob(self.store, keys.segment(manifest.sha256), manifest.segment)

        return self._or_from_successor(read, manifest, manifest.segment)

    def twin(self, manifest: Manifest) -> tuple[bytes, bytes]:
        """Returns the twin and the segment that it decodes to, with the digest checked."""
        twins = {}

        def read(manifest: Manifest) -> bytes:
            twins[manifest.sha256], segment = fetch_twin(self.store, manifest)
            return segment

        segment = self._or_from_successor(read, manifest, manifest.segment)
        return twins.get(manifest.sha256) or encode_twin(segment), segment

    def provenance(self, manifest: Manifest) -> bytes:
        """Returns the segment's checked provenance object, or empty bytes if it has none."""

        def read(manifest: Manifest) -> bytes:
            blob = manifest.provenance
            return fetch_blob(self.store, keys.provenance(blob.sha256), blob) if blob else b""

        return self._or_from_successor(read, manifest, manifest.provenance) if manifest.provenance else b""

    def attachment(self, attachment: Attachment) -> bytes:
        """Returns the checked bytes of a file that one of the snapshot's messages names."""
        blob = Blob(sha256=attachment.sha256, byte_count=attachment.byte_count)
        return fetch_blob(self.store, keys.attachment(attachment.sha256, attachment.suffix), blob)

    def _or_from_successor(self, read: Callable[[Manifest], bytes], manifest: Manifest, blob: Blob) -> bytes:
        """An old open segment may have been deleted, but it is a prefix of the one that replaces it."""
        try:
            return read(manifest)
        except (BadObject, Forbidden):
            if manifest.sequences[-1] == self.snapshot.at and self.snapshot.open:
                tried = self.snapshot.at
                for _ in range(5):  # The successor may be superseded in turn while we look.
                    head = None
                    with suppress(NotFound):  # A receipt, for example, has no head.
                        head = read_head(self.store)
                    if not head or identity_of(head) != self.identity or head.at <= tried:
                        break
                    tried = head.at
                    with suppress(BadObject, Forbidden, Malformed):
                        later = Archive.under(self.store, head)
                        successor = later.manifest(next(later.spans(after=manifest.sequences[0] - 1)))
                        return checks.check_blob(read(successor)[: blob.byte_count], blob)
            raise

    def unpack(self, manifest: Manifest, segment: bytes, provenance: bytes) -> list[Record]:
        """Decodes the records from a segment and a provenance object whose digests have been checked."""
        with blaming(self.store, keys.segment(manifest.sha256)):
            records = checks.check_segment(segment, manifest)
        if manifest.provenance:
            with blaming(self.store, keys.provenance(manifest.provenance.sha256)):
                checks.attach_provenance(provenance, records)
        return records

    def read(self, span: Span) -> tuple[Manifest, list[Record]]:
        manifest = self.manifest(span)
        return manifest, self.unpack(manifest, self.segment(manifest), self.provenance(manifest))

    def segments(self, after: int = 0, at: int = MAX_SEQUENCE) -> Iterator[tuple[Manifest, list[Record]]]:
        """Yields each whole segment that may hold an event above `after` and up to `at`. It reads a few ahead."""
        spans = takewhile(lambda span: span.first_sequence <= at, self.spans(after))
        return in_threads(self.read, spans, min(self.store.concurrency, 4))

    def records(self, after: int = 0, at: int = MAX_SEQUENCE) -> Iterator[Record]:
        for _, records in self.segments(after, at):
            yield from (record for record in records if after < record.event.sequence <= at)

    @cached_property
    def finder(self) -> "Messages":
        from archiver.reader.messages import Messages  # A publisher does not load this.

        return Messages(self)

    @property
    def base_url(self) -> str | None:
        """The address of the archive's site, if it has one and that is known."""
        return self.finder.base_url

    def message(self, message_id: str) -> MessageItem:
        return self.finder.message(uuid_in(message_id, "message_id"))

    def resolve(self, reference: Citation) -> MessageItem:
        """Returns the message as this snapshot has it, whichever lineage the reference was copied from."""
        return self.message(reference_in(reference, self.identity.corpus_id).message_id)

    def conversation(self, conversation_id: str, offset: int = 0, limit: int | None = None) -> Conversation:
        """Reads only the segments that hold the conversation's first message and those that are asked for."""
        return self.finder.conversation(uuid_in(conversation_id, "conversation_id"), part_of(offset, limit))

    def channels(self, offset: int = 0, limit: int | None = None) -> list[Channel]:
        """Lists the channels in order of arrival. A message proves each name; the counts are the site's."""
        return self.finder.channels(part_of(offset, limit))

    def search(
        self,
        query: str,
        filters: Filters = EVERYTHING,
        limit: int = 10,
        *,
        offset: int = 0,
        order: str | None = None,
        grouped: bool = True,
        **terms: str | None,
    ) -> SearchResults:
        """Lists the best `limit` conversations as the site's search page does, or every match if not `grouped`.

        The terms are author, channel, since and until.
        """
        from archiver.reader.search import ArchiveSearch  # This imports numpy, which is slow to load.

        check_search(query, filters, limit, offset, order, terms)
        search = ArchiveSearch(self, query, filters, terms, order, grouped, offset, limit)
        return SearchResults(search.fetch, limit, grouped)

    def contains(self, earlier: Snapshot) -> bool:
        """Says whether this snapshot's history, cut at the earlier one's `at`, is exactly the earlier one's."""
        later = self.snapshot
        if _lineage_facts(later) != _lineage_facts(earlier) or later.at < earlier.at:
            return False
        closed_at = earlier.closed_at
        if earlier.catalogs:
            *full, last = earlier.catalogs
            if list(later.catalogs[: len(full)]) != full or len(later.catalogs) == len(full):
                return False
            if later.catalogs[len(full)] != last:
                listed = self.catalog(later.catalogs[len(full)]).manifests
                rebuilt = catalogs_of(self.identity, [span for span in listed if span.last_sequence <= closed_at])
                if [span_of(catalog) for catalog in rebuilt] != [last]:
                    return False
        if not earlier.open:
            return True
        successor = next(self.spans(after=closed_at))
        if successor == earlier.open:
            return True
        if not self._last_successor or self._last_successor[0] != successor:
            self._last_successor = successor, self.read(successor)[1]
        records = [record for record in self._last_successor[1] if record.event.sequence <= earlier.at]
        return bool(records) and span_of(pack(self.identity, records).manifest) == earlier.open


def _lineage_facts(snapshot: Snapshot) -> tuple[object, ...]:
    return identity_of(snapshot), snapshot.supersedes, snapshot.fork_ancestry, snapshot.removals
