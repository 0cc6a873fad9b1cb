"""Reads the postings, days and lists of an index's runs, as site/search/index.js does.

Messages are numbered from 0 across the runs, oldest run first.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Protocol, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from archiver.errors import IntegrityFailure
from archiver.runtime.parallel import in_threads
from archiver.search.keys import label_key, word_key
from archiver.search.listing import IMPACT_BITS, IN_TITLE, NAMES_SLOT, SLOT_BITS, SPELLED_LENGTHS, SearchRun, TableName
from archiver.search.probes import Probe
from archiver.search.rules import BUDGET, POINTS

Points = NDArray[np.uint8]
"""What each message scores for something. It is 0 for the messages that lack it."""
Item = TypeVar("Item")
Result = TypeVar("Result")
_Slot = tuple[str, int]
"""A file's path, and the number of a slot in it."""

_TYPED, _OTHER_FORM = (np.array(POINTS[name], np.uint8) for name in ("typed", "otherForm"))
_SLOT_LIMIT = 2**28


class SearchFiles(Protocol):
    concurrency: int
    has_ranges: bool
    """Without ranges, reading a part of a file costs as much as reading all of it."""

    def read(self, path: str, start: int, end: int) -> bytes:
        """Return exactly these bytes of a file, or raise an `ArchiverError`."""


def damaged(path: str) -> IntegrityFailure:
    return IntegrityFailure(f"The search index is damaged at {path}. `archiver publish --rebuild-site` writes it anew.")


def _varints(data: bytes) -> NDArray[np.int64]:
    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets < 128)
    if not len(ends):
        return np.empty(0, np.int64)
    starts = np.append(0, ends[:-1] + 1)
    shifts = 7 * (np.arange(ends[-1] + 1) - np.repeat(starts, ends - starts + 1))
    return np.add.reduceat((octets[: len(shifts)] & 127).astype(np.int64) << shifts, starts)


def _locate(run: SearchRun, name: TableName, key: int) -> tuple[_Slot, int]:
    """Return the slot that holds a key's postings, and the least value that one of them can have there."""
    table = run.tables[name]
    place, rest = divmod(key >> 40 - table.key_bits, 2 ** (table.key_bits - table.shard_bits - SLOT_BITS))
    slot = f"search/{run.name}/{name}-{place >> SLOT_BITS}.bin", place % 2**SLOT_BITS
    return slot, rest << run.message_bits + IMPACT_BITS


class SearchIndex:
    def __init__(self, files: SearchFiles, runs: Sequence[SearchRun]) -> None:
        self.files = files
        self.runs = runs
        self._firsts = list(accumulate((run.messages for run in runs), initial=0))
        self.size = self._firsts[-1]
        self.is_visible = np.ones(self.size, np.bool_)
        """A caller may rule messages out here before it searches."""
        self._bounds = cache(self._read_bounds)
        self.slot = cache(self._read_slot)

    def at_once(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(in_threads(work, items, self.files.concurrency))

    def run_of(self, number: int) -> tuple[SearchRun, int]:
        """Return the run that has a message, and the message's number within it."""
        position = bisect_right(self._firsts, number) - 1
        return self.runs[position], number - self._firsts[position]

    def _read_bounds(self, slot: _Slot) -> tuple[int, int]:
        path, number = slot
        data = self.files.read(path, 4 + 4 * number, 12 + 4 * number)
        start, end = int.from_bytes(data[:4], "little"), int.from_bytes(data[4:], "little")
        if not 12 + 4 * number <= start <= end <= start + _SLOT_LIMIT:
            raise damaged(path)
        return start, end

    def _read_slot(self, slot: _Slot) -> bytes:
        start, end = self._bounds(slot)
        return self.files.read(slot[0], start, end) if end > start else b""

    def cost(self, probe: Probe) -> int:
        """Return the bytes that a probe takes to read. For whole files it is an estimate, which needs no request."""
        if not self.files.has_ranges:
            share = BUDGET["tableShares"][probe.table]
            return sum(int(share * run.byte_count) >> run.tables[probe.table].shard_bits for run in self.runs)
        slots = {_locate(run, probe.table, key)[0] for run in self.runs for key in probe.keys}
        return sum(BUDGET["headerBytes"] + end - start for start, end in map(self._bounds, slots))

    def points(self, probe: Probe, among: NDArray[np.bool_] | None = None) -> Points:
        """Score every message for a probe. Runs that have no message of `among` are not read."""
        points = np.zeros(self.size, np.uint8)
        postings = cache(lambda slot: np.cumsum(_varints(self.slot(slot))))
        for run, first in zip(self.runs, self._firsts, strict=False):
            if among is not None and not among[first : first + run.messages].any():
                continue
            for key in probe.keys:
                slot, floor = _locate(run, probe.table, key)
                start, end = np.searchsorted(postings(slot), (floor, floor + (run.messages << IMPACT_BITS)))
                if start < end:
                    numbers, impacts = np.divmod(postings(slot)[start:end] - floor, 2**IMPACT_BITS)
                    scored = (_TYPED if key == probe.keys[0] else _OTHER_FORM)[impacts]
                    np.maximum.at(points, first + numbers, scored * (impacts >= IN_TITLE * probe.in_title))
        return points

    def members(self, conversation_id: str, among: NDArray[np.bool_]) -> NDArray[np.intp]:
        probe = Probe("threads", (label_key("conversation", conversation_id),), False, 0)
        return np.flatnonzero(self.points(probe, among))

    def days(self, is_wanted: Callable[[SearchRun], bool]) -> NDArray[np.int32]:
        """Return each message's day. In a run that is not wanted, every message gets the run's first."""
        return np.concatenate([np.empty(0, np.int32), *self.at_once(partial(self._days, is_wanted), self.runs)])

    def _days(self, is_wanted: Callable[[SearchRun], bool], run: SearchRun) -> NDArray[np.int32]:
        if not is_wanted(run):
            return np.full(run.messages, run.first_day, np.int32)
        path = f"search/{run.name}/days.bin"
        values, steps, counts = iter(_varints(self.slot((path, 0))).tolist()), [], []
        for value in values:
            steps.append(-(value >> 2) - 1 if value & 2 else value >> 2)
            counts.append(next(values, 0) if value & 1 else 1)
        if sum(counts) != run.messages or min(counts) < 0:
            raise damaged(path)
        return np.repeat(np.cumsum(steps).astype(np.int32), counts)

    def _lists(self, runs: Sequence[SearchRun], word: str, numbers: Iterable[int]) -> list[_Slot]:
        paths = [_locate(run, "words", word_key(word))[0][0] for run in runs]
        return [(path, NAMES_SLOT + number) for number in numbers for path in paths]

    def authors(self, last_word: str) -> list[tuple[str, str, int]]:
        """Return, for each run, at least the authors whose names end in the word: name, page and message count."""
        slots, found = self._lists(self.runs, last_word, [0]), []
        for (path, _), data in zip(slots, self.at_once(self.slot, slots), strict=True):
            try:
                found += msgspec.json.decode(data, type=list[tuple[str, str, int]])
            except msgspec.DecodeError:
                raise damaged(path) from None
        return found

    def spellings(self, runs: Sequence[SearchRun], letters: str, length: int) -> list[tuple[str, int]]:
        """Return, for each run, at least the words of about this length with these two letters at either end.

        Each comes with roughly the number of times that the run has it.
        """
        lengths = [near for near in (length - 1, length, length + 1) if near in SPELLED_LENGTHS]
        slots = self._lists(runs, letters, [1 + SPELLED_LENGTHS.index(near) for near in lengths])
        text = b"".join(self.at_once(self.slot, slots)).decode(errors="replace")
        return [(word, 2 ** int(bits)) for word, bits in re.findall("([^0-9]+)([0-9])", text)]
