"""Divides a large source into portions that other processes can read, each with the events of one segment.

Dividing looks only at the lengths of the events, and so may guess wrong. That costs only time: after any doubt, the
caller reads the source in order, which also reports every fault at its proper place.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from archiver.format.packing import is_closed
from archiver.format.segment import FRAME_OVERHEAD, MAGIC, Record

Item = TypeVar("Item")

WORTH_DIVIDING = 2**25
"""A smaller source is read before worker processes would have started."""

Portion = Callable[[], list[Record]]
"""Reads and checks some consecutive events. It is picklable, and may be called more than once."""


class Undividable(Exception):
    """The source must be read in order after all."""


def by_segment(events: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    """Group items as `packing.cut` groups events. Each item comes with the length of its event's canonical form."""
    group, size = [], len(MAGIC)
    for item, length in events:
        group.append(item)
        size += length + FRAME_OVERHEAD
        if is_closed(len(group), size):
            yield group
            group, size = [], len(MAGIC)
    if group:
        yield group
