"""Tells which of the objects at a destination are sound, and finds those that no document leads to any more."""

from collections.abc import Iterator
from functools import cached_property

from archiver.format import keys
from archiver.format.canonical import decode, decode_lines
from archiver.format.checks import describes
from archiver.format.documents import Identity, ImportProvenance, Manifest, Span, identity_of, span_of
from archiver.format.segment import Record, decode_segment
from archiver.format.twin import decode_twin
from archiver.publish.destination.transfer import existing
from archiver.runtime.parallel import in_threads
from archiver.storage.store import ListableStore


def sound_copy(store: ListableStore, key: str) -> bytes | None:
    data = existing(store, key)
    return data if data and keys.matches(key, data) else None


class StoredPieces:
    """Finds sound objects by their content, when the document that names them is lost."""

    def __init__(self, store: ListableStore) -> None:
        self._store = store
        self._first_sequences: dict[str, int] = {}

    def segments_from(self, first_sequence: int) -> Iterator[list[Record]]:
        """Yields the records of each segment that begins at this sequence, with their provenance."""
        for sha256 in self._segment_names:
            if self._first_sequences.get(sha256, first_sequence) != first_sequence:
                continue
            twin = sound_copy(self._store, keys.twin(sha256))
            segment = decode_twin(twin) if twin else sound_copy(self._store, keys.segment(sha256))
            records = decode_segment(segment) if segment else []
            self._first_sequences[sha256] = records[0].event.sequence if records else 0
            if self._first_sequences[sha256] == first_sequence:
                for record in records:
                    lines = self._provenance.get(record.event.sequence, ())
                    record.provenance = next((line for line in lines if describes(line, record)), None)
                yield records

    def manifests_within(self, identity: Identity, catalog: Span) -> list[Span]:
        """Of several manifests that begin at the same sequence, the longest is the closed one."""
        spans = (
            span
            for owner, span in self._manifests
            if owner == identity and catalog.first_sequence <= span.first_sequence <= catalog.last_sequence
        )
        longest = {span.first_sequence: span for span in sorted(spans, key=lambda span: span.last_sequence)}
        chained: list[Span] = []
        for _, span in sorted(longest.items()):
            if not chained or span.first_sequence > chained[-1].last_sequence:
                chained.append(span)
        return chained

    @cached_property
    def _segment_names(self) -> list[str]:
        return list(dict.fromkeys(map(keys.digest_in, self._latest_first(keys.segment))))

    @cached_property
    def _manifests(self) -> list[tuple[Identity, Span]]:
        manifests = (decode(data, Manifest) for data in self._contents(keys.manifest))
        return [(identity_of(manifest), span_of(manifest)) for manifest in manifests]

    @cached_property
    def _provenance(self) -> dict[int, list[ImportProvenance]]:
        lines: dict[int, list[ImportProvenance]] = {}
        for data in self._contents(keys.provenance):
            for line in decode_lines(data, ImportProvenance):
                lines.setdefault(line.sequence, []).append(line)
        return lines

    def _contents(self, kind: keys.ObjectKind) -> Iterator[bytes]:
        store = self._store
        return filter(None, in_threads(lambda key: sound_copy(store, key), self._latest_first(kind), store.concurrency))

    def _latest_first(self, kind: keys.ObjectKind) -> list[str]:
        entries = sorted(self._store.list(kind.prefix), key=lambda entry: -entry.modified)
        return [entry.key for entry in entries if keys.find_kind(entry.key)]
