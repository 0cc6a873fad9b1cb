"""Search files are divided into slots, and a browser fetches one slot in two Range requests.

file = "ARSX"  offset:u32 * (slots + 1)  bytes          (little-endian; offsets count from the file's start)
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from archiver.format.canonical import encode
from archiver.search.listing import day_number

MAGIC = b"ARSX"
PLACES_IN_SLOT = 4
PLACES_IN_FILE = 512 * PLACES_IN_SLOT


def slotted(sizes: Sequence[int], data: bytes) -> bytes:
    offsets = accumulate(sizes, initial=len(MAGIC) + 4 * (len(sizes) + 1))
    return MAGIC + struct.pack(f"<{len(sizes) + 1}I", *offsets) + data


def encode_places(places: Sequence[object]) -> bytes:
    """Encode a file that says where each message lies, in the archive and in the site."""
    slots = [encode(places[start : start + PLACES_IN_SLOT]) for start in range(0, len(places), PLACES_IN_SLOT)]
    return slotted([len(slot) for slot in slots], b"".join(slots))


def encode_days(days: Iterable[str]) -> bytes:
    """Encode each message's day. A series of messages on one day becomes the step from the last day, and a count."""
    data, before = bytearray(), 0
    for text, series in groupby(days):
        day, count = day_number(text), sum(1 for _ in series)
        step = 2 * (day - before) if day >= before else 2 * (before - day) - 1
        data.extend(_varints([2 * step] if count == 1 else [2 * step + 1, count]))
        before = day
    return slotted([len(data)], bytes(data))


def _varints(values: Iterable[int]) -> Iterator[int]:
    for value in values:
        while value > 127:
            yield value & 127 | 128
            value >>= 7
        yield value
