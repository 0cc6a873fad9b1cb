"""A file of which a browser fetches one part, in two Range requests.

file = "ARSX"  offset:u32 * (slots + 1)  bytes          (little-endian; offsets count from the file's start)
"""

import struct
from collections.abc import Sequence
from itertools import accumulate

MAGIC = b"ARSX"


def slotted(sizes: Sequence[int], data: bytes) -> bytes:
    offsets = accumulate(sizes, initial=len(MAGIC) + 4 * (len(sizes) + 1))
    return MAGIC + struct.pack(f"<{len(sizes) + 1}I", *offsets) + data
