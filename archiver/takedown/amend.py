"""One run of `amend`: reads the sources, plans the corrections, asks, and commits them under one new lineage."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from archiver.corpus.database import Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.view import CorpusPosition, event_of, position_of
from archiver.corpus.write import Write
from archiver.format.documents import Removal
from archiver.format.events import AMENDED_AT, MessageCreated, parse_event
from archiver.format.segment import Record, record_of
from archiver.importers.corrections import loses_text
from archiver.importers.lookups import Lookups
from archiver.importers.matching import Matcher
from archiver.importers.reading import Input, Sources, reading
from archiver.importers.report import Report
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress

NOT_IMPORTED = "not in the corpus (`archiver import` adds it)"


class Amendment(NamedTuple):
    old: MessageCreated
    new: MessageCreated


class Amendments(Mapping[int, Record]):
    """The corrected records by sequence. They wait on disk, since a new converter may correct every message."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute("CREATE TABLE amendments (sequence INTEGER PRIMARY KEY, old BLOB, new BLOB)")
        self.message_ids: list[str] = []
        self.losing_text: list[str] = []

    def add(self, old: MessageCreated, new: MessageCreated) -> None:
        row = (old.sequence, record_of(old).canonical, record_of(new).canonical)
        if self._execute("INSERT OR IGNORE INTO amendments VALUES (?, ?, ?)", row).rowcount:
            self.message_ids.append(old.data.message_id)
            self.losing_text += [old.data.message_id] * loses_text(old.data, new.data)

    def __getitem__(self, sequence: int) -> Record:
        if not (row := self._execute("SELECT new FROM amendments WHERE sequence = ?", (sequence,)).fetchone()):
            raise KeyError(sequence)
        return record_of(parse_event(row[0]))

    def __iter__(self) -> Iterator[int]:
        return (sequence for (sequence,) in self._execute("SELECT sequence FROM amendments"))

    def __len__(self) -> int:
        return len(self.message_ids)

    def first(self, limit: int | None) -> list[Amendment]:
        rows = islice(self._execute("SELECT old, new FROM amendments"), limit)
        return [Amendment(*(event_of(record_of(parse_event(data))) for data in row)) for row in rows]


@dataclass
class AmendPlan:
    report: Report
    message_ids: list[str]
    """The messages that are corrected."""
    losing_text: list[str]
    """Those of them whose old text has to be purged."""
    shown: list[Amendment]
    absent: list[str]
    """The messages of the same channels that the sources no longer have. They stay as they are."""
    other_channels: Counter[str]
    """The number of messages in each channel of the same formats, of which the sources gave nothing public."""


@dataclass(frozen=True)
class Amended:
    plan: AmendPlan
    position: CorpusPosition
    previous_lineage: str | None
    """None if nothing was changed."""


def amend(
    path: str, sources: Sources, confirm: Callable[[AmendPlan], bool], shown: int | None, progress: Progress = SILENT
) -> Amended:
    """The plan holds the first `shown` amendments in full, or all. No lock is held while `confirm` runs."""
    with Corpus(path) as corpus:
        with corpus.write():  # This refuses a backup before the long read.
            pass
        corpus.scrub()
        with reading(sources, True, progress) as read:
            amendments = Amendments(read.spool.connection)
            with corpus.write() as write:
                left, position = _plan(read, write, amendments, progress), position_of(write)
            losing_text = sorted(amendments.losing_text)
            plan = AmendPlan(read.report, sorted(amendments.message_ids), losing_text, amendments.first(shown), *left)
            if not amendments or not confirm(plan):
                return Amended(plan, position, None)
            # Events may have been appended meanwhile, but a message changes only with the lineage.
            with corpus.write(position.corpus_id, position.history_lineage) as write:
                removal = Removal(message_ids=tuple(losing_text), removed_at=clock.now()) if losing_text else None
                amended = position_of(rewrite(write, amendments, removal, "amend", str, progress))
        corpus.scrub()
    return Amended(plan, amended, position.history_lineage)


def _plan(read: Input, write: Write, amendments: Amendments, progress: Progress) -> tuple[list[str], Counter[str]]:
    """Fills `amendments`, and gives the absent messages and the other channels."""
    report, now = read.report, clock.now()
    present, channels = set[int](), set[tuple[str, str | None]]()
    for match in Matcher(read, write, Lookups(write)).matches(progress):
        for stored in match.stored:
            present.add(stored.event.sequence)
            channels.add((stored.copies[0].source, stored.event.data.channel))
            if stored.corrected:
                amendments.add(stored.event, _stamped(stored.corrected, write, now))
    if unknown := report.read - report.duplicate - report.exclusions.total() - len(report.rejections):
        report.exclusions[NOT_IMPORTED] = unknown
    report.collisions = 0
    absent, other_channels = [], Counter[str]()
    for event in map(event_of, write.messages()):
        source, channel = (event.data.metadata or {}).get("source"), event.data.channel
        if event.sequence not in present and source in read.met:
            if (source, channel) in channels:
                absent.append(event.data.message_id)
            else:
                other_channels[channel or ""] += 1
    return absent, other_channels


def _stamped(corrected: MessageCreated, write: Write, now: str) -> MessageCreated:
    """A message that was taken down gets no time of amendment, since that would mark it as merely corrected."""
    message = corrected.data
    if write.was_removed(message.message_id):
        return corrected
    return replace(corrected, data=replace(message, metadata=(message.metadata or {}) | {AMENDED_AT: now}))
