"""The rules between events: no id is used twice, and an event names only what comes before it.

`publish` and `mirror` check the same rules as they index events. A check alone needs no index, and is much faster:
each rule concerns one id, so the ids are spread over temporary files that each fit in memory.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO
from zlib import crc32

from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.format.segment import Record

_EVENTS_IN_A_PART = 50_000
_MAX_PARTS = 128

_Claim = tuple[int, str, bool]
"""An event's sequence; a letter for the kind of id, followed by the id; and whether the event brings that id in."""
_NOUNS = {"m": "message", "r": "relationship", "x": "the retraction of relationship"}
Claims = list[bytes]
"""What the events of one segment claim about ids, pickled for each part."""


def parts_for(event_count: int) -> int:
    return min(_MAX_PARTS, event_count // _EVENTS_IN_A_PART + 1)


def claims_of(key: str, records: Iterable[Record], part_count: int) -> Claims:
    parts: list[list[_Claim]] = [[] for _ in range(part_count)]
    for claim in _claims(records):
        parts[crc32(claim[1].encode()) % part_count].append(claim)
    return [pickle.dumps((key, part)) for part in parts]


def _claims(records: Iterable[Record]) -> Iterator[_Claim]:
    for record in records:
        event = record.event
        sequence = event.sequence
        if isinstance(event, MessageCreated):
            yield sequence, f"m{event.data.message_id}", True
        elif isinstance(event, RelationshipAsserted):
            yield sequence, f"r{event.data.relationship_id}", True
            yield sequence, f"m{event.data.source_message_id}", False
            yield sequence, f"m{event.data.target_message_id}", False
        else:
            yield sequence, f"r{event.data.relationship_id}", False
            yield sequence, f"x{event.data.relationship_id}", True


class RuleCheck(ExitStack):
    """Takes the claims of segments in sequence order."""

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
        """The first broken rule of each segment. Unless every event was seen, an unknown id proves nothing."""
        first: dict[str, tuple[int, str]] = {}
        for file in self._files:
            file.seek(0)
            known: dict[str, int] = {}
            for _ in range(self._segments):
                key, claims = pickle.load(file)
                for sequence, name, is_new in claims:
                    if is_new and known.setdefault(name, sequence) != sequence:
                        problem = f"repeats {_NOUNS[name[0]]} {name[1:]} of sequence {known[name]}"
                    elif not is_new and name not in known and saw_every_event:
                        problem = f"names {_NOUNS[name[0]]} {name[1:]}, which no earlier event has"
                    else:
                        continue
                    first[key] = min((sequence, problem), first.get(key, (sequence, problem)))
        return {key: f"sequence {sequence} {problem}" for key, (sequence, problem) in first.items()}
