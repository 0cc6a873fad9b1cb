"""Divides what was found in some messages among the buckets of a table, and encodes each share as a piece.

A bucket is a range of a table's files. The top bits of a key choose it, and a piece does not store those bits, so a
key and its message's number may together pass 64 bits.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from archiver.search.listing import TableName
from archiver.search.name_lists import NameList

_SHARDS_AT_ONCE_BITS = 2
"""Four shards are sorted together in memory, which is about half a million postings."""
_MOST_BUCKET_BITS = 6


class Bucket(NamedTuple):
    """An aligned range of a table's shards, which may be the whole table."""

    table: TableName
    first_shard: int
    shard_bits: int
    key_bits: int
    """Keys have this many bits within the bucket."""
    low_bits: int
    """A posting has this many bits after its key."""

    @property
    def shards(self) -> range:
        return range(self.first_shard, self.first_shard + 2**self.shard_bits)

    def file_name(self, shard: int) -> str:
        return f"{self.table}-{shard}.bin"

    def parts(self) -> list["Bucket"]:
        """Return the smaller buckets that this one divides into, or only itself if it can be sorted in memory."""
        bits = min(_MOST_BUCKET_BITS, max(0, self.shard_bits - _SHARDS_AT_ONCE_BITS))
        part = self._replace(shard_bits=self.shard_bits - bits, key_bits=self.key_bits - bits)
        return [part._replace(first_shard=first) for first in self.shards[:: 2**part.shard_bits]]


class Piece(msgspec.Struct, array_like=True, gc=False):
    postings: bytes
    """Each is a 64-bit integer: what is left of the key, the message's number and the impact."""
    lists: list[NameList]


decode_piece = msgspec.msgpack.Decoder(Piece).decode


class Divider:
    """Collects postings and lists of names for one bucket, and gives a piece for each of its parts."""

    def __init__(self, bucket: Bucket) -> None:
        self._parts = bucket.parts()
        self._postings: list[list[memoryview]] = [[] for _ in self._parts]
        self._lists: list[list[NameList]] = [[] for _ in self._parts]

    def add(self, keys: NDArray[np.uint64], lows: NDArray[np.uint64]) -> None:
        key_bits, low_bits = self._parts[0].key_bits, self._parts[0].low_bits
        parts = (keys >> np.uint64(key_bits)).astype(np.uint8)
        order = parts.argsort(kind="stable")  # For bytes, this is a counting sort.
        values = ((keys & np.uint64(2**key_bits - 1)) << np.uint64(low_bits) | lows).take(order).data
        cuts = np.searchsorted(parts, np.arange(len(self._parts) + 1, dtype=np.uint8), sorter=order).tolist()
        for held, (start, end) in zip(self._postings, pairwise(cuts), strict=True):
            held.append(values[start:end])

    def add_lists(self, lists: Iterable[NameList]) -> None:
        first = self._parts[0]
        for names in lists:
            self._lists[names.shard - first.first_shard >> first.shard_bits].append(names)

    def pieces(self) -> list[bytes]:
        """Return a piece for each part. It is empty if the part has no share."""
        pieces = map(Piece, map(b"".join, self._postings), self._lists)
        return [msgspec.msgpack.encode(piece) if piece.postings or piece.lists else b"" for piece in pieces]
