"""Sorts the postings of one table, however many there are, by spreading them over scratch files."""

from collections.abc import Iterator
from pathlib import Path
from threading import Lock

import numpy as np

from archiver.search.postings import Postings

_SHARDS_AT_ONCE_BITS = 2
"""Four shards are sorted together in memory, which is about half a million postings."""
_BUCKET_BITS = 6
_HELD_POSTINGS = 2**19


class Sorter:
    """Sorts postings by key and then by their low bits.

    The top bits of a key choose a bucket and are not stored, so a key and its low bits may together pass 64 bits.
    Without a path for scratch files, everything stays in memory.
    """

    def __init__(self, key_bits: int, low_bits: int, shard_bits: int, scratch: Path | None) -> None:
        bits = min(_BUCKET_BITS, max(0, shard_bits - _SHARDS_AT_ONCE_BITS))
        self.buckets = range(2**bits)
        self._key_bits, self._low_bits, self._shard_bits = key_bits - bits, low_bits, shard_bits - bits
        """These describe what is left of a posting within its bucket."""
        self._scratch = scratch
        self._held: list[list[Postings]] = [[] for _ in self.buckets]
        self._held_count = 0
        self._has_spilled = False
        self._lock = Lock()

    def add(self, keys: Postings, lows: Postings) -> None:
        """The keys must be sorted. Several threads may call this at once, and `shards` once all has been added."""
        cuts = np.searchsorted(keys, np.array(self.buckets[1:], np.uint64) << np.uint64(self._key_bits))
        values = (keys & np.uint64(2**self._key_bits - 1)) << np.uint64(self._low_bits) | lows
        with self._lock:
            for held, start, end in zip(self._held, [0, *cuts.tolist()], [*cuts.tolist(), len(keys)], strict=True):
                held.append(values[start:end])
            self._held_count += len(values)
            if self._scratch and self._held_count > _HELD_POSTINGS:
                for bucket, held in enumerate(self._held):
                    with open(f"{self._scratch}-{bucket}", "ab") as file:
                        file.write(np.concatenate(held).data)
                    held.clear()
                self._held_count, self._has_spilled = 0, True

    def _pieces(self, bucket: int) -> Iterator[Postings]:
        yield from self._held[bucket]
        if self._has_spilled:
            path = Path(f"{self._scratch}-{bucket}")
            with path.open("rb") as file:
                while data := file.read(8 * _HELD_POSTINGS):
                    yield np.frombuffer(data, np.uint64)
            path.unlink()

    def shards(self, bucket: int) -> Iterator[tuple[int, Postings]]:
        """Yield each shard's number and sorted postings, without the bits of the key that chose the shard."""
        first = bucket << self._shard_bits
        if self._shard_bits > _SHARDS_AT_ONCE_BITS:
            scratch = self._scratch and Path(f"{self._scratch}-{bucket}")
            inner = Sorter(self._key_bits, self._low_bits, self._shard_bits, scratch)
            for piece in map(np.sort, self._pieces(bucket)):
                inner.add(piece >> np.uint64(self._low_bits), piece & np.uint64(2**self._low_bits - 1))
            yield from ((first + shard, own) for part in inner.buckets for shard, own in inner.shards(part))
            return
        values = np.concatenate([np.empty(0, np.uint64), *self._pieces(bucket)])
        values.sort()
        width = self._key_bits + self._low_bits - self._shard_bits
        floors = np.array([shard << width for shard in range(1, 2**self._shard_bits)], np.uint64)
        for shard, own in enumerate(np.split(values, np.searchsorted(values, floors)), first):
            yield shard, own & np.uint64(2**width - 1)
