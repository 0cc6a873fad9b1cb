"""Decides which segments each run covers, now or at an earlier position.

A run is one immutable part of the index. The last segment is a run by itself, since it may still grow. Earlier
segments fall into aligned groups, largest first. So the runs depend on the archive alone, and an append leaves all
but the smallest as they are.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from archiver.format.canonical import digest
from archiver.format.documents import Snapshot
from archiver.format.segment import FRAME_OVERHEAD, MAGIC
from archiver.search import SEARCH_VERSION
from archiver.search.listing import LookupRun, RunListing, SearchRun, day_number

SEARCH_TIERS = (256, 64, 16, 4, 1)
LOOKUP_TIERS = (4096, 256, 16, 1)

_BYTES_PER_SHARD = 2**19
"""A shard indexes this many bytes of segments, and is about a third as large. Hosts without Range send it whole."""
_SPARE_KEY_BITS = 12
"""A key has this many more bits than a run's size has. It is then mistaken for another about once in 50,000 times."""
_IDS_PER_SHARD = 1024


class SegmentSummary(NamedTuple):
    ordinal: int
    first_sequence: int
    last_sequence: int
    sha256: str
    byte_count: int
    messages: int
    first_at: str | None
    last_at: str | None


class SegmentText(NamedTuple):
    """Where the indexer finds the messages of one segment."""

    path: str
    first: int
    """The number, within the run, of the segment's first message."""
    frames: bytes
    """Each message's offset, length and channels. JSON saves memory, since a whole run's are held at once."""


class IndexRun(NamedTuple):
    folder: str
    name: str
    segments: list[SegmentSummary]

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
        return SearchRun(
            name=self.name,
            messages=self.messages,
            first_day=day_number(min(segment.first_at for segment in self.segments if segment.first_at)),
            last_day=day_number(max(segment.last_at for segment in self.segments if segment.last_at)),
            key_bits=min(40, max(28, self.byte_count.bit_length() - 1 + _SPARE_KEY_BITS)),
            message_bits=(self.messages - 1).bit_length(),
            shard_bits=max(0, (self.byte_count // _BYTES_PER_SHARD).bit_length() - 1),
        )

    def lookup_entry(self) -> LookupRun:
        return LookupRun(name=self.name, shards=-(-self.messages // _IDS_PER_SHARD))


class RunSet(NamedTuple):
    search: list[IndexRun]
    lookup: list[IndexRun]

    def folders(self) -> set[str]:
        return {run.folder for run in self.search + self.lookup}

    def listing(self, snapshot: Snapshot) -> RunListing:
        search, lookup = tuple(map(IndexRun.search_entry, self.search)), tuple(map(IndexRun.lookup_entry, self.lookup))
        lineage = snapshot.history_lineage
        return RunListing(listing_version=1, history_lineage=lineage, at=snapshot.at, search=search, lookup=lookup)


class RunPlanner:
    def __init__(self, segments: list[SegmentSummary], read_segment: Callable[[int], bytes]) -> None:
        self._segments = segments
        self._read_segment = read_segment
        # A run holds titles and page numbers, which earlier events decide, so its name covers every segment up to it.
        seed = digest(f"search {SEARCH_VERSION}".encode())
        self._chain = list(accumulate((segment.sha256 for segment in segments), _link, initial=seed))

    def runs_at(self, at: int) -> RunSet:
        """Return the runs of the site at that position. For an earlier position, only their names are reliable."""
        if not at:
            return RunSet([], [])
        count = bisect_left(self._segments, at, key=lambda segment: segment.last_sequence)
        chain = [*self._chain[: count + 1], _link(self._chain[count], self._digest_at(self._segments[count], at))]

        def runs(folder: str, groups: Iterator[tuple[int, int]]) -> Iterator[IndexRun]:
            for start, end in *groups, (count, count + 1):
                name = _link(chain[end], str(start))[:32]
                if (run := IndexRun(f"{folder}/{name}/", name, self._segments[start:end])).messages:
                    yield run

        search, lookup = _groups(count, SEARCH_TIERS, joined=False), _groups(count, LOOKUP_TIERS, joined=True)
        return RunSet(list(runs("search", search)), list(runs("lookup", lookup)))

    def _digest_at(self, segment: SegmentSummary, at: int) -> str:
        """Return the digest that the segment had then. An old open segment is a prefix of the one that replaces it."""
        if segment.last_sequence == at:
            return segment.sha256
        data, end = self._read_segment(segment.ordinal), len(MAGIC)
        while int.from_bytes(data[end + 5 : end + 13]) <= at:
            end += int.from_bytes(data[end : end + 4]) + FRAME_OVERHEAD
        return digest(data[:end])


def _link(chain: str, addition: str) -> str:
    return digest(f"{chain} {addition}".encode())


def _groups(count: int, tiers: tuple[int, ...], joined: bool) -> Iterator[tuple[int, int]]:
    """Yield each run's segment range. `joined` merges a tier's groups: readers query fewer runs, which change more."""
    start = 0
    for size in tiers:
        end = count - count % size
        step = end - start if joined else size
        yield from ((first, first + step) for first in range(start, end, step or 1))
        start = end
