"""Hashes many tokens at once, as keys.py does for one, and finds the hashes that are equal."""

import numpy as np
from numpy.typing import NDArray

from archiver.search import keys

Hashes = NDArray[np.uint64]
Offsets = NDArray[np.intp]
Amounts = NDArray[np.int64]

K1, K2, K3 = map(np.uint64, (keys.K1, keys.K2, keys.K3))
WHOLLY_HASHED = 24
"""A token of up to this many bytes has all of them in its hash."""
_MOST_TABLE_BITS = 17
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def hashes_of(data: bytes, starts: Offsets, ends: Offsets) -> Hashes:
    """Hash each token's first 16 bytes, last 8 bytes and length. The data must end with eight spare bytes."""
    eight_at: Hashes = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    lengths = ends - starts
    hashes = _mixed(eight_at[starts] & _FIRST_BYTES.take(lengths, mode="clip"))
    long = np.flatnonzero(lengths > 8)
    last = ends[long] - 8
    middle = eight_at[np.minimum(starts[long] + 8, last)]
    hashes[long] = _mixed(_mixed(hashes[long] ^ middle) ^ eight_at[last]) + lengths[long].astype(np.uint64) * K3
    return hashes


def _mixed(values: Hashes) -> Hashes:
    values *= K1
    values ^= values >> np.uint64(32)
    return values


def representatives(values: Hashes) -> Offsets:
    """Return, for each hash, the position of one that equals it. Equal hashes get the same position.

    Each value writes its position into a hash table, and reads back the position that stayed in its cell. Those that
    find another value there try again among themselves. That is quicker than a sort.
    """
    chosen = _winners(values)
    left = np.flatnonzero(values.take(chosen) != values)
    own = values.take(left)
    while len(left):
        winners = _winners(_mixed(own))  # Mixing sends values that shared a cell to different cells.
        chosen[left] = left.take(winners)
        lost = np.flatnonzero(own.take(winners) != own)
        left, own = left.take(lost), own.take(lost)
    return chosen


def _winners(values: Hashes) -> Offsets:
    """The table is kept small enough for the processor's cache."""
    bits, kind = min(len(values).bit_length() + 8, _MOST_TABLE_BITS), np.min_scalar_type(len(values))
    cells = (values >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(2**bits, kind)
    table[cells] = np.arange(len(values), dtype=kind)
    return table.take(cells).astype(np.intp)


def totals(values: Hashes, amounts: Amounts) -> tuple[Offsets, Amounts, Offsets]:
    """Add up the positive amounts of equal values.

    Return the position of each distinct value's representative, its total, and each value's representative.
    """
    chosen, sums = representatives(values), np.zeros(len(values), np.int64)
    np.add.at(sums, chosen, amounts)
    distinct = np.flatnonzero(sums != 0)
    return distinct, sums.take(distinct), chosen
