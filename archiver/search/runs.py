"""Decides which segments each run covers, now or at an earlier position.

A run is one immutable part of the index. The last segment is a run by itself, since it may still grow. Earlier
segments fall into aligned groups, largest first. So the runs depend on the archive alone, an append leaves all but
the smallest as they are, and their number grows with the logarithm of the archive's size. lookup_runs.py groups
the earlier segments for the lookup tables.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from archiver.format.canonical import digest
from archiver.format.documents import Snapshot
from archiver.search import SEARCH_VERSION
from archiver.search.listing import LookupRun, PostingsTable, RunListing, SearchRun, day_number
from archiver.search.lookup_runs import Cover, covers, lookup_run

_UNIT_BYTES = 2**20
"""In a large run, each file of words indexes half this many bytes of segments, and each file of pairs a quarter."""
_LARGE_RUN_BITS = 6
"""A run is large if it has at least `2**_LARGE_RUN_BITS` of those units."""
_SMALL_RUN_BITS = 7
_CHEAP_RUN = 16
"""A run of this many segments takes about a second to build, so it may hold more than half of an archive."""
_SPARE_KEY_BITS = 12
"""A pair's key has this many more bits than a run's size has, so it is mistaken for another once in 50,000 times."""


class SegmentSummary(NamedTuple):
    ordinal: int
    first_sequence: int
    last_sequence: int
    sha256: str
    byte_count: int
    messages: int
    first_at: str | None
    last_at: str | None
    search_digest: bytes = b""
    """This covers all that the segment gives to a search run, including what earlier events decide."""
    lookup_digest: bytes = b""


class IndexRun(NamedTuple):
    folder: str
    name: str
    segments: list[SegmentSummary]
    part: int | None = None
    """A lookup run may hold only this part of its segments' ids."""

    @property
    def sequences(self) -> tuple[int, int]:
        return self.segments[0].first_sequence, self.segments[-1].last_sequence

    @property
    def messages(self) -> int:
        return sum(segment.messages for segment in self.segments)

    @property
    def byte_count(self) -> int:
        return sum(segment.byte_count for segment in self.segments)

    def search_entry(self) -> SearchRun:
        first = min(segment.first_at for segment in self.segments if segment.first_at)
        last = max(segment.last_at for segment in self.segments if segment.last_at)
        return search_run(self.name, self.messages, self.byte_count, first, last)

    def lookup_entry(self) -> LookupRun:
        return lookup_run(self.name, self.messages, self.part)


def search_run(name: str, messages: int, byte_count: int, first_at: str, last_at: str) -> SearchRun:
    """Choose the shape of a run's tables.

    A host without Range sends one whole file of every run for a key. For a given number of files, that costs least
    when a run's share of them follows the square root of its size. So small runs have smaller files than large ones.
    """
    size_bits = (byte_count * 8 // _UNIT_BYTES).bit_length() - 4
    shard_bits = 0 if size_bits < -3 else max(size_bits + 1, (size_bits + _SMALL_RUN_BITS) // 2)
    widest = min(40, 66 - (messages - 1).bit_length())  # A posting must fit the 64 bits in which it is sorted.
    pair_bits = min(widest, max(28, byte_count.bit_length() - 1 + _SPARE_KEY_BITS))
    return SearchRun(
        name=name,
        messages=messages,
        byte_count=byte_count,
        first_day=day_number(first_at),
        last_day=day_number(last_at),
        tables={
            "words": PostingsTable(key_bits=widest, shard_bits=shard_bits),
            "pairs": PostingsTable(key_bits=pair_bits, shard_bits=shard_bits + (size_bits >= _LARGE_RUN_BITS)),
            "threads": PostingsTable(key_bits=widest, shard_bits=max(0, size_bits - 2)),
        },
    )


class RunSet(NamedTuple):
    search: list[IndexRun]
    lookup: list[IndexRun]

    def folders(self) -> set[str]:
        return {run.folder for run in self.search + self.lookup}

    def listing(self, snapshot: Snapshot) -> RunListing:
        search, lookup = tuple(map(IndexRun.search_entry, self.search)), tuple(map(IndexRun.lookup_entry, self.lookup))
        lineage = snapshot.history_lineage
        return RunListing(listing_version=2, history_lineage=lineage, at=snapshot.at, search=search, lookup=lookup)


class RunPlanner:
    """Names each run by what it holds, so a change to the history renames only the runs whose content it changes.

    `shorten` gives a segment as it was at an earlier position, when it was still open.
    """

    def __init__(
        self, segments: list[SegmentSummary], shorten: Callable[[SegmentSummary, int], SegmentSummary]
    ) -> None:
        self._segments = segments
        self._shorten = shorten

    def runs_at(self, at: int) -> RunSet:
        """Return the runs of the site at that position. For an earlier one, only names and sequences are reliable."""
        if not at:
            return RunSet([], [])
        count = bisect_left(self._segments, at, key=lambda segment: segment.last_sequence)
        last = self._segments[count]
        segments = [*self._segments[:count], last if last.last_sequence == at else self._shorten(last, at)]

        def runs(folder: str, closed: Iterator[Cover], digests: list[bytes]) -> Iterator[IndexRun]:
            for start, end, part in *closed, Cover(count, count + 1):
                if any(segment.messages for segment in segments[start:end]):
                    name = digest(b"".join([f"{folder} {SEARCH_VERSION} {part} ".encode(), *digests[start:end]]))[:32]
                    yield IndexRun(f"{folder}/{name}/", name, segments[start:end], part)

        search = runs("search", _groups(count), [segment.search_digest for segment in segments])
        lookup = runs("lookup", covers(count), [segment.lookup_digest for segment in segments])
        return RunSet(list(search), list(lookup))


def _groups(count: int) -> Iterator[Cover]:
    """Yield the segments of each search run. Its size is the largest power of two that fits in what is left.

    A correction builds again the whole run that has the message, so no run gets more than half of the segments.
    """
    start, largest = 0, max(_CHEAP_RUN, count // 2)
    while start < count:
        size = 2 ** (min(largest, count - start).bit_length() - 1)
        yield Cover(start, start + size)
        start += size
