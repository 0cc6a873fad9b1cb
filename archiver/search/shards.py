"""Encodes a run's files. The postings wait in a scratch file, and become shards a few at a time.

Each file is divided into slots, and a browser fetches one slot in two Range requests.

file = "ARSX"  offset:u32 * (slots + 1)  bytes          (little-endian; offsets count from the file's start)
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedRandom
from itertools import accumulate, groupby
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from archiver.format.canonical import encode
from archiver.search.listing import SearchRun, day_number
from archiver.search.postings import LOW_BITS, Postings

MAGIC = b"ARSX"
PLACES_IN_SLOT = 4
PLACES_IN_FILE = 512 * PLACES_IN_SLOT
SLOT_BITS = 8
IMPACT_BITS = 3
_GROUP_BITS = 2
"""Four shards are sorted together, which is about half a million postings."""


class Sorter:
    """Merges sorted arrays of postings. It keeps in memory only where each group of shards begins in each array."""

    def __init__(self, run: SearchRun, file: BufferedRandom) -> None:
        self._run = run
        self._file = file
        self._lock = Lock()
        self._bits = max(0, run.shard_bits - _GROUP_BITS)
        self.groups: int = 2**self._bits
        self._fences = np.array([group << 64 - self._bits for group in range(self.groups)], np.uint64)
        self._pieces: list[NDArray[np.intp]] = []

    def add(self, piece: Postings) -> None:
        """Several threads may call this at once, and may call `shards` once every piece has been added."""
        bounds = 8 * np.append(np.searchsorted(piece, self._fences), len(piece))
        with self._lock:
            self._pieces.append(self._file.tell() + bounds)
            self._file.write(piece.data)

    def shards(self, group: int) -> list[tuple[int, bytes]]:
        spans = [bounds[group : group + 2].tolist() for bounds in self._pieces]
        data, filled = memoryview(bytearray(sum(end - start for start, end in spans))), 0
        with self._lock:
            for start, end in spans:
                self._file.seek(start)
                filled += self._file.readinto(data[filled : filled + end - start])
        count = 2 ** (self._run.shard_bits - self._bits)
        return list(_encode(self._run, np.frombuffer(data, np.uint64), range(group * count, (group + 1) * count)))


def _encode(run: SearchRun, postings: Postings, shards: range) -> Iterator[tuple[int, bytes]]:
    """Yield shards. Keys and message numbers are cut to the run's bit widths, and each slot holds varint deltas."""
    low_bits = run.message_bits + IMPACT_BITS
    values = postings >> np.uint64(64 - run.key_bits)
    values <<= np.uint64(low_bits)
    low = postings.astype(np.uint32)
    values |= (low & 2**LOW_BITS - 16) >> 4 - IMPACT_BITS | low & 2**IMPACT_BITS - 1
    values.sort()
    slot_width = np.uint64(run.key_bits + low_bits - run.shard_bits - SLOT_BITS)
    for shard in shards:
        floors = np.arange(shard << SLOT_BITS, (shard + 1 << SLOT_BITS) + 1, dtype=np.uint64) << slot_width
        bounds = np.searchsorted(values, floors)
        own = values[bounds[0] : bounds[-1]]
        bounds -= bounds[0]
        gaps = np.diff(own, prepend=np.uint64(0))
        filled = np.flatnonzero(np.diff(bounds))
        gaps[bounds[filled]] = own[bounds[filled]] - floors[filled]
        offsets, data = _varints(gaps)
        yield shard, _slotted(np.diff(offsets[bounds]).tolist(), data)


def _varints(values: Postings) -> tuple[NDArray[np.intp], bytes]:
    """Encode the values as LEB128. Return the offset at which each begins, and the bytes."""
    sizes = np.ones(len(values), np.uint8)
    for bits in range(7, int(values.max(initial=0)).bit_length(), 7):
        sizes += values >= 2**bits
    offsets = np.zeros(len(values) + 1, np.intp)
    np.cumsum(sizes, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    places = offsets[:-1]
    while len(values):
        data[places] = values.astype(np.uint8) | 128
        more = np.flatnonzero(values > 127)
        values, places = values.take(more) >> np.uint64(7), places.take(more) + 1
    data[offsets[1:] - 1] &= 127
    return offsets, data.tobytes()


def encode_days(days: Iterable[str]) -> bytes:
    """Encode each message's day. A series of messages on one day becomes the step from the last day, and a count."""
    values, before = [], 0
    for text, series in groupby(days):
        day, count = day_number(text), sum(1 for _ in series)
        step = 2 * (day - before) if day >= before else 2 * (before - day) - 1
        values += [2 * step] if count == 1 else [2 * step + 1, count]
        before = day
    _, data = _varints(np.array(values, np.uint64))
    return _slotted([len(data)], data)


def encode_places(places: Sequence[object]) -> bytes:
    """Encode a file that says where each message lies, in the archive and in the site."""
    slots = [encode(places[start : start + PLACES_IN_SLOT]) for start in range(0, len(places), PLACES_IN_SLOT)]
    return _slotted([len(slot) for slot in slots], b"".join(slots))


def _slotted(sizes: Sequence[int], data: bytes) -> bytes:
    offsets = accumulate(sizes, initial=len(MAGIC) + 4 * (len(sizes) + 1))
    return MAGIC + struct.pack(f"<{len(sizes) + 1}I", *offsets) + data
