"""Merges the pieces of one bucket into its files, however large they are, by spreading them over scratch files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from archiver.runtime.batches import batches
from archiver.search.listing import SearchRun
from archiver.search.name_lists import ListSlots
from archiver.search.pieces import Bucket, Divider, decode_piece
from archiver.search.shards import encode_postings

_HELD_BYTES = 2**23
"""Pieces are divided further once this many bytes of them have been read."""


def bucket_contents(
    run: SearchRun, bucket: Bucket, pieces: Iterable[bytes], scratch: Path | None
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and bytes of each of the bucket's files. Without a scratch folder, everything stays in memory."""
    parts = bucket.parts()
    if len(parts) == 1:
        yield from _sorted_in_memory(run, bucket, pieces)
    elif scratch is None:
        for part, own in zip(parts, zip(*_divided(bucket, pieces), strict=True), strict=True):
            yield from bucket_contents(run, part, own, None)
    else:
        with TemporaryDirectory(dir=scratch) as folder:
            paths = [Path(folder, str(part.first_shard)) for part in parts]
            for divided in _divided(bucket, pieces):
                for path, piece in zip(paths, divided, strict=True):
                    with path.open("ab") as file:
                        file.writelines((len(piece).to_bytes(8), piece))
            for part, path in zip(parts, paths, strict=True):
                yield from bucket_contents(run, part, _read_back(path), scratch)


def _divided(bucket: Bucket, pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Yield, at least once, a piece for each of the bucket's parts."""
    yield [b""] * len(bucket.parts())
    for held in batches(filter(None, pieces), len, _HELD_BYTES):
        divider, decoded = Divider(bucket), list(map(decode_piece, held))
        values = np.frombuffer(b"".join(piece.postings for piece in decoded), np.uint64)
        divider.add(values >> np.uint64(bucket.low_bits), values & np.uint64(2**bucket.low_bits - 1))
        divider.add_lists(names for piece in decoded for names in piece.lists)
        yield divider.pieces()


def _read_back(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while size := file.read(8):
            yield file.read(int.from_bytes(size))
    path.unlink()


def _sorted_in_memory(run: SearchRun, bucket: Bucket, pieces: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    postings, lists = bytearray(), {shard: ListSlots() for shard in bucket.shards}
    for piece in map(decode_piece, filter(None, pieces)):
        postings += piece.postings
        for names in piece.lists:
            lists[names.shard].add(names)
    values = np.frombuffer(postings, np.uint64)
    values.sort()
    width = bucket.key_bits + bucket.low_bits - bucket.shard_bits
    floors = np.array([shard << width for shard in range(1, len(bucket.shards))], np.uint64)
    for shard, own in zip(bucket.shards, np.split(values, np.searchsorted(values, floors)), strict=True):
        further = lists[shard].encoded(run) if bucket.table == "words" else ()
        yield bucket.file_name(shard), encode_postings(own & np.uint64(2**width - 1), width, further)
