"""Search files are divided into slots, and a browser fetches one slot in two Range requests.

file = "ARSX"  offset:u32 * (slots + 1)  bytes          (little-endian; offsets count from the file's start)
"""

import struct
from collections.abc import Sequence
from itertools import accumulate

from archiver.format.canonical import encode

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
