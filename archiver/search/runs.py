"""Which segments each run covers, now or at an earlier position.

The last segment is a run by itself, since it may still grow. Those before it fall into aligned groups, as the digits
of their number say. So the runs depend on the archive alone, and an append leaves all but the smallest as they are.
"""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from archiver.format.canonical import digest
from archiver.format.segment import FRAME_OVERHEAD, MAGIC
from archiver.render.job import SiteJob
from archiver.search import SEARCH_VERSION

SEARCH_TIERS = (256, 64, 16, 4, 1)
LOOKUP_TIERS = (4096, 256, 16, 1)

_SCHEMA = """
CREATE TABLE IF NOT EXISTS site_search_segments (
    ordinal INTEGER PRIMARY KEY, messages INTEGER, first_at TEXT, last_at TEXT
)
"""


class Segment(NamedTuple):
    ordinal: int
    first_sequence: int
    last_sequence: int
    sha256: str
    byte_count: int
    messages: int
    first_at: str | None
    last_at: str | None


class Run(NamedTuple):
    name: str
    segments: list[Segment]


class Plan(NamedTuple):
    search: list[Run]
    lookup: list[Run]


class Planner:
    def __init__(self, job: SiteJob) -> None:
        self._job = job
        database = job.index.connection
        database.execute(_SCHEMA)
        database.execute(
            "INSERT OR REPLACE INTO site_search_segments"
            " SELECT segment, count(*), min(occurred_at), max(occurred_at) FROM messages WHERE sequence >= coalesce("
            "  (SELECT first_sequence FROM segments WHERE ordinal = (SELECT max(ordinal) FROM site_search_segments)), 0"
            " ) GROUP BY segment"
        )
        database.commit()
        rows = database.execute(
            "SELECT ordinal, first_sequence, last_sequence, sha256, byte_count, coalesce(messages, 0),"
            " first_at, last_at FROM segments LEFT JOIN site_search_segments USING (ordinal) ORDER BY ordinal"
        )
        self._segments = list(map(Segment._make, rows))
        # A run holds titles and page numbers, which earlier events decide: so its name covers every segment up to it.
        self._chain = [digest(f"search {SEARCH_VERSION}".encode())]
        for segment in self._segments:
            self._chain.append(_link(self._chain[-1], segment.sha256))

    def plan(self, at: int) -> Plan:
        """For an earlier `at`, only the names are as they were then."""
        if not at:
            return Plan([], [])
        count = bisect_left(self._segments, at, key=lambda segment: segment.last_sequence)
        last = self._segments[count]
        tail = self._run(count, count + 1, _link(self._chain[count], self._digest_at(last, at)))
        search = [self._run(start, end, self._chain[end]) for start, end in _groups(count, SEARCH_TIERS, False)]
        lookup = [self._run(start, end, self._chain[end]) for start, end in _groups(count, LOOKUP_TIERS, True)]
        return Plan(_with_messages([*search, tail]), _with_messages([*lookup, tail]))

    def _run(self, start: int, end: int, chain: str) -> Run:
        return Run(_link(chain, str(start))[:32], self._segments[start:end])

    def _digest_at(self, segment: Segment, at: int) -> str:
        """An open segment's bytes begin its successor's."""
        if segment.last_sequence == at:
            return segment.sha256
        data = Path(self._job.segments.paths([segment.ordinal])[segment.ordinal]).read_bytes()
        end = len(MAGIC)
        while int.from_bytes(data[end + 5 : end + 13]) <= at:
            end += int.from_bytes(data[end : end + 4]) + FRAME_OVERHEAD
        return digest(data[:end])


def _link(chain: str, addition: str) -> str:
    return digest(f"{chain} {addition}".encode())


def _groups(count: int, tiers: tuple[int, ...], joined: bool) -> Iterator[tuple[int, int]]:
    """`joined` makes one run of all the groups in a tier: fewer for a reader to ask, and rewritten more often."""
    start = 0
    for size in tiers:
        end = count - count % size
        step = end - start if joined else size
        yield from ((first, first + step) for first in range(start, end, step or 1))
        start = end


def _with_messages(runs: list[Run]) -> list[Run]:
    return [run for run in runs if any(segment.messages for segment in run.segments)]
