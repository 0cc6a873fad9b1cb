"""Divides what was found in some messages among the buckets of a table, and encodes each share as a piece.

A bucket is a range of a table's files. The top bits of a key choose it, and a piece does not store those bits, so a
key and its message's number may together pass 64 bits.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from archiver.search.listing import TableName
from archiver.search.name_lists import Author, author_key, spelling_keys
from archiver.search.postings import Postings

_SHARDS_AT_ONCE_BITS = 2
"""Four shards are sorted together in memory, which is about half a million postings."""
_MOST_BUCKET_BITS = 6


class Bucket(NamedTuple):
    """An aligned range of a table's shards, which may be the whole table."""

    table: TableName
    table_bits: int
    """The whole table has 2**table_bits shards."""
    first_shard: int
    shard_bits: int
    key_bits: int
    """Keys have this many bits within the bucket."""
    low_bits: int
    """A posting has this many bits after its key."""

    @property
    def shards(self) -> range:
        return range(self.first_shard, self.first_shard + 2**self.shard_bits)

    def shard_of(self, key: int) -> int:
        return key >> 40 - self.table_bits

    def file_name(self, shard: int) -> str:
        return f"{self.table}-{shard}.bin"

    def parts(self) -> list["Bucket"]:
        """Return the smaller buckets that this one divides into, or only itself if it can be sorted in memory."""
        bits = min(_MOST_BUCKET_BITS, max(0, self.shard_bits - _SHARDS_AT_ONCE_BITS))
        part = self._replace(shard_bits=self.shard_bits - bits, key_bits=self.key_bits - bits)
        return [part._replace(first_shard=first) for first in self.shards[:: 2**part.shard_bits]]


class Piece(msgspec.Struct, array_like=True, gc=False):
    postings: bytes
    spellings: dict[str, int]
    authors: list[Author]


decode_piece = msgspec.msgpack.Decoder(Piece).decode


class Divider:
    """Collects postings, counts of words and authors for one bucket, and gives a piece for each of its parts."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._parts = bucket.parts()
        self._postings: list[list[Postings]] = [[] for _ in self._parts]
        self.spellings: Counter[str] = Counter()
        self.authors: list[Author] = []

    def add(self, keys: Postings, lows: Postings) -> None:
        """Add postings whose keys are sorted."""
        key_bits = self._parts[0].key_bits
        cuts = np.searchsorted(keys, np.arange(1, len(self._parts), dtype=np.uint64) << np.uint64(key_bits)).tolist()
        values = (keys & np.uint64(2**key_bits - 1)) << np.uint64(self._bucket.low_bits) | lows
        for held, start, end in zip(self._postings, [0, *cuts], [*cuts, len(keys)], strict=True):
            held.append(values[start:end])

    def pieces(self) -> list[bytes]:
        """Return a piece for each part. It is empty if the part has no share."""
        pieces = [Piece(b"".join(part.data for part in held), {}, []) for held in self._postings]
        shards, bits = self._bucket.shards, self._parts[0].shard_bits
        for word, count in self.spellings.items():
            for end in spelling_keys(word):
                if (shard := self._bucket.shard_of(end)) in shards:
                    pieces[shard - shards.start >> bits].spellings[word] = count
        for author in self.authors:
            if (key := author_key(author[0])) is not None:
                pieces[self._bucket.shard_of(key) - shards.start >> bits].authors.append(author)
        return [msgspec.msgpack.encode(piece) if any(msgspec.structs.astuple(piece)) else b"" for piece in pieces]
