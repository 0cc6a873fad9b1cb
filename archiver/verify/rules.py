"""Checks the rules between events (format/rules.py) without building an index, which is much faster.

Each rule concerns one id, so the ids are spread over temporary files that each fit in memory.
"""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO
from zlib import crc32

from archiver.format.rules import IdKind, IdUse, Violation, check_use, id_uses
from archiver.format.segment import Record

_EVENTS_IN_A_PART = 50_000
_MAX_PARTS = 128

Claims = list[bytes]
"""The uses of ids in one segment, pickled separately for each part."""


def parts_for(event_count: int) -> int:
    return min(_MAX_PARTS, event_count // _EVENTS_IN_A_PART + 1)


def claims_of(key: str, records: Iterable[Record], part_count: int) -> Claims:
    parts: list[list[IdUse]] = [[] for _ in range(part_count)]
    for record in records:
        for use in id_uses(record.event):
            parts[crc32(use[2].encode()) % part_count].append(use)
    return [pickle.dumps((key, part)) for part in parts]


class RuleCheck(ExitStack):
    """The claims of the segments must be added in sequence order."""

    def __init__(self, part_count: int) -> None:
        super().__init__()
        self._files: list[IO[bytes]] = [
            self.enter_context(tempfile.SpooledTemporaryFile(2**16))  # noqa: SIM115
            for _ in range(part_count)
        ]
        self._segments = 0

    def add(self, claims: Claims) -> None:
        self._segments += 1
        for file, part in zip(self._files, claims, strict=True):
            file.write(part)

    def broken(self, saw_every_event: bool) -> dict[str, str]:
        """Describe the first broken rule of each segment. Unless every event was seen, an unknown id is no fault."""
        found: dict[str, Violation] = {}
        for file in self._files:
            file.seek(0)
            known: dict[IdKind, dict[str, int]] = defaultdict(dict)
            for _ in range(self._segments):
                key, claims = pickle.load(file)
                for sequence, kind, identifier, introduces in claims:
                    first = known[kind].setdefault(identifier, sequence) if introduces else known[kind].get(identifier)
                    violation = first != sequence and check_use(sequence, kind, identifier, introduces, first)
                    if violation and (introduces or saw_every_event):
                        found[key] = min(violation, found.get(key, violation), key=lambda one: one[:3])
        return {key: _describe(*violation) for key, violation in found.items()}


def _describe(sequence: int, kind: IdKind, identifier: str, first_used_at: int | None) -> str:
    noun = "the retraction of relationship" if kind == "retraction" else kind
    if first_used_at:
        return f"sequence {sequence} repeats {noun} {identifier} of sequence {first_used_at}"
    return f"sequence {sequence} names {noun} {identifier}, which no earlier event has"
