"""Decides which segments and which ids each lookup run covers, so that no publish rewrites much of the tables.

The newest segments are in runs of all ids. For older segments the ids are divided into parts, and each part has two
runs: its base, and the segments since. The parts take turns to merge those two, so the bases never change together.
"""

from collections.abc import Iterator
from typing import NamedTuple

from archiver.search.listing import LOOKUP_PARTS, LookupRun

_TURN = 256
"""One part merges its runs whenever this many more segments have closed."""
_GROUP = 16
_IDS_PER_SHARD = 1024


class Cover(NamedTuple):
    start: int
    end: int
    part: int | None = None


def covers(closed: int) -> Iterator[Cover]:
    """Yield what each run covers of this many closed segments. The runs that hold one id come oldest first."""
    parted, grouped = closed - closed % _TURN, closed - closed % _GROUP
    found: list[Cover] = []
    for part in range(LOOKUP_PARTS):
        base = max(0, parted - (parted - part * _TURN) % (LOOKUP_PARTS * _TURN))
        found += Cover(0, base, part), Cover(base, parted, part)
    found += Cover(parted, grouped), Cover(grouped, closed)
    return (cover for cover in found if cover.start < cover.end)


def lookup_run(name: str, messages: int, part: int | None) -> LookupRun:
    """Choose the shape of a run whose segments have this many messages."""
    if part is None:
        return LookupRun(name=name, shards=-(-messages // _IDS_PER_SHARD))
    # A part's ids agree modulo a power of two, so they would leave some of an even number of shards empty.
    return LookupRun(name=name, shards=-(-messages // (_IDS_PER_SHARD * LOOKUP_PARTS)) | 1, part=part)
