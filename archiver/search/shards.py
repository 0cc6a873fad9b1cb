"""Encodes a run's files. Most are divided into slots, and a reader fetches one slot in two Range requests.

file = "ARSX"  offset:u32 * (slots + 1)  bytes          (little-endian; offsets count from the file's start)
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

from archiver.format.canonical import encode
from archiver.search.listing import MAGIC, PAGE_ENTRY, PLACES_IN_SLOT, SLOT_BITS, day_number


def encode_postings(postings: NDArray[np.uint64], width: int, further_slots: Sequence[bytes] = ()) -> bytes:
    """Encode a shard's sorted postings, of `width` bits each. The top bits choose a slot, which holds varint deltas."""
    floors = np.arange(2**SLOT_BITS, dtype=np.uint64) << np.uint64(width - SLOT_BITS)
    bounds = np.append(np.searchsorted(postings, floors), len(postings))
    gaps = np.diff(postings, prepend=np.uint64(0))
    filled = np.flatnonzero(np.diff(bounds))
    gaps[bounds[filled]] = postings[bounds[filled]] - floors[filled]
    offsets, data = _varints(gaps)
    return _slotted([*np.diff(offsets[bounds]).tolist(), *map(len, further_slots)], b"".join([data, *further_slots]))


def _varints(values: NDArray[np.uint64]) -> tuple[NDArray[np.intp], bytes]:
    """Encode the values as LEB128. Return the offset at which each begins, and the bytes."""
    sizes = np.ones(len(values), np.uint8)
    for bits in range(7, int(values.max(initial=0)).bit_length(), 7):
        sizes += (values >= 2**bits).view(np.uint8)
    offsets = np.zeros(len(values) + 1, np.intp)
    np.cumsum(sizes, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    places = offsets[:-1]
    while len(values):
        continues = values > 127
        data[places] = values.astype(np.uint8) | continues.view(np.uint8) * np.uint8(128)
        more = np.flatnonzero(continues)
        values, places = values.take(more) >> np.uint64(7), places.take(more) + 1
    return offsets, data.tobytes()


def encode_days(days: Iterable[str]) -> bytes:
    """Encode each message's day. A series of messages on one day becomes the step from the last day, and a count."""
    values, before = [], 0
    for text, series in groupby(days):
        day, count = day_number(text), len(list(series))
        step = 2 * (day - before) if day >= before else 2 * (before - day) - 1
        values += [2 * step] if count == 1 else [2 * step + 1, count]
        before = day
    _, data = _varints(np.array(values, np.uint64))
    return _slotted([len(data)], data)


def encode_places(places: Sequence[object]) -> bytes:
    """Encode a file that says where each message lies, in the archive and in the site."""
    slots = [encode(places[start : start + PLACES_IN_SLOT]) for start in range(0, len(places), PLACES_IN_SLOT)]
    return _slotted([len(slot) for slot in slots], b"".join(slots))


def encode_pages(pages: Iterable[tuple[str, int, int]]) -> bytes:
    """Encode each message's conversation id, sequence and page. The file is small enough to be fetched whole."""
    entries = (PAGE_ENTRY.pack(bytes.fromhex(own.replace("-", "")), sequence, page) for own, sequence, page in pages)
    return MAGIC + b"".join(entries)


def _slotted(sizes: Sequence[int], data: bytes) -> bytes:
    offsets = accumulate(sizes, initial=len(MAGIC) + 4 * (len(sizes) + 1))
    return MAGIC + struct.pack(f"<{len(sizes) + 1}I", *offsets) + data
