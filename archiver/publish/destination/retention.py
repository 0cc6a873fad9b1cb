"""Which archive objects are still needed, and the two deletions that follow a commit."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from archiver.format import keys
from archiver.format.canonical import decode
from archiver.format.documents import MAX_OBJECT_BYTES, Identity, Manifest, Snapshot, Span
from archiver.format.fields import Malformed
from archiver.publish.destination.marker import FormerHead
from archiver.reader.archive import Archive, BadObject, fetch
from archiver.runtime.parallel import in_threads
from archiver.storage.store import Store

KEPT_HEADS = 3
"""The open segments of this many heads before the current one stay, for readers that are on their way."""


def data_keys(manifest: Manifest) -> set[str]:
    found = {keys.segment(manifest.sha256), keys.twin(manifest.sha256)}
    return found | {keys.provenance(manifest.provenance.sha256)} if manifest.provenance else found


def with_superseded(archive: Archive, past_damage: bool = False) -> Iterator[Archive]:
    """The archive, then the last snapshot of each lineage before it, as far as they are here.

    With `past_damage`, a damaged one ends the series as a missing one does, and does not stop the caller.
    """
    current: Archive | None = archive
    while current:
        yield current
        try:
            current = current.superseded()
        except BadObject as error:
            if not error.missing and not past_damage:
                raise
            return


def former_archives(archive: Archive, heads: Iterable[FormerHead]) -> Iterator[Archive]:
    for head in heads:
        identity = Identity(corpus_id=archive.identity.corpus_id, history_lineage=head.history_lineage)
        with suppress(BadObject):  # A takedown may have purged it.
            yield archive.beside(head.snapshot, identity)


def superseded_open_objects(archive: Archive, former: Sequence[FormerHead]) -> list[str]:
    """The open segments and provenance of heads older than the last few, unless something kept also reaches them."""
    expired = [old for old in former_archives(archive, former[:-KEPT_HEADS]) if old.snapshot.open]
    if not expired:
        return []
    kept = [*with_superseded(archive, past_damage=True), *former_archives(archive, former[-KEPT_HEADS:])]
    doomed: set[str] = set()
    for old in expired:
        span = old.snapshot.open
        assert span
        if not any(holder.identity == old.identity and holder.snapshot.at > old.snapshot.at for holder in kept):
            continue  # It ends its lineage, so nothing succeeds its bytes.
        with suppress(BadObject):  # When in doubt it stays, for `prune` to judge.
            unneeded = data_keys(old.manifest(span))
            for holder in kept:
                # Equal bytes hold equal sequences, so only manifests that overlap this one can share an object.
                for other in holder.spans(after=span.first_sequence - 1):
                    if other.first_sequence > span.last_sequence:
                        break
                    unneeded -= data_keys(holder.manifest(other))
            doomed |= unneeded
    return sorted(doomed)


class Reached:
    """The keys that a number of snapshots lead to."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._read: set[str] = set()

    def add(self, archive: Archive, open_data: bool) -> None:
        """Without `open_data`, the open segment's manifest counts, but not the segment or its provenance."""
        snapshot = archive.snapshot
        self.keys.add(keys.snapshot(archive.blob.sha256))
        if snapshot.removals:
            self.keys.add(keys.removals(snapshot.removals.sha256))
        spans: list[Span] = []
        for catalog in snapshot.catalogs:
            if (key := keys.catalog(catalog.sha256)) not in self.keys:
                self.keys.add(key)
                spans += archive.catalog(catalog).manifests
        if snapshot.open:
            self.keys.add(keys.manifest(snapshot.open.sha256))
            spans += [snapshot.open] if open_data else []
        spans = [span for span in spans if span.sha256 not in self._read]
        self._read.update(span.sha256 for span in spans)
        self.keys.update(keys.manifest(span.sha256) for span in spans)
        for manifest in in_threads(archive.manifest, spans, min(len(spans), archive.store.concurrency)):
            self.keys |= data_keys(manifest)


def stored_snapshots(store: Store, listed: Iterable[str]) -> Iterator[Archive]:
    """Every readable snapshot among the keys, whether or not the head leads to it."""

    def read(key: str) -> Archive | None:
        with suppress(BadObject, Malformed):
            archive = Archive(store, decode(fetch(store, key, MAX_OBJECT_BYTES), Snapshot))
            return archive if key == keys.snapshot(archive.blob.sha256) else None
        return None

    snapshots = (key for key in listed if key.startswith(f"{keys.ROOT}snapshots/"))
    return filter(None, in_threads(read, snapshots, store.concurrency))


def unpurged_objects(store: Store, archive: Archive) -> list[str]:
    """What a purge has still to delete. It deletes snapshots last, so one with fewer removals shows that it has not."""
    if removals := archive.snapshot.removals:
        for other in stored_snapshots(store, (entry.key for entry in store.list(f"{keys.ROOT}snapshots/"))):
            if not other.snapshot.removals or other.snapshot.removals.byte_count < removals.byte_count:
                return objects_from_before_takedown(store, archive)
    return []


def objects_from_before_takedown(store: Store, archive: Archive) -> list[str]:
    """Everything that no snapshot with today's removals reaches. Even an old digest would let anyone test guesses."""
    listed = [entry.key for entry in store.list(keys.ROOT) if keys.OBJECT_KEY.fullmatch(entry.key)]
    reached = Reached()
    reached.add(archive, open_data=True)
    for other in stored_snapshots(store, listed):
        if other.snapshot.removals == archive.snapshot.removals:
            with suppress(BadObject):
                reached.add(other, open_data=True)
    return sorted(set(listed) - reached.keys)
