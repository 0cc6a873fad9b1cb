"""Runs `amend`: it reads the sources, plans the corrections, asks, and commits them under one new lineage."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from archiver.corpus.creation import rolled_back
from archiver.corpus.database import Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.view import CorpusPosition, position_of
from archiver.corpus.write import Write
from archiver.format.attachments import attachments_of
from archiver.format.documents import Removal
from archiver.format.events import AMENDED_AT, MessageCreated, encode_event, parse_event
from archiver.format.marks import COMPLETED, corrected_at
from archiver.format.segment import Record, event_of, record_of
from archiver.importers.corrections import differs_in_text, loses_text
from archiver.importers.drafts import DELETED, channels_of
from archiver.importers.lookups import Lookups
from archiver.importers.matching import Matcher, Stored
from archiver.importers.reading import Input, Sources, reading
from archiver.importers.report import Report
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress

NOT_IMPORTED = "not in the corpus (`archiver import` adds it)"


class Amendment(NamedTuple):
    old: MessageCreated
    new: MessageCreated


class _CorrectedRecords(Mapping[int, Record]):
    """The corrected records by sequence. They are kept on disk, since a new converter may correct every message."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute("CREATE TABLE amendments (sequence INTEGER PRIMARY KEY, new BLOB)")

    def add(self, event: MessageCreated) -> bool:
        """Return False if this message already has a correction, which then stays."""
        row = (event.sequence, encode_event(event))
        return bool(self._execute("INSERT OR IGNORE INTO amendments VALUES (?, ?)", row).rowcount)

    def __getitem__(self, sequence: int) -> Record:
        if not (row := self._execute("SELECT new FROM amendments WHERE sequence = ?", (sequence,)).fetchone()):
            raise KeyError(sequence)
        return record_of(parse_event(row[0]))

    def __iter__(self) -> Iterator[int]:
        return (sequence for (sequence,) in self._execute("SELECT sequence FROM amendments"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass
class AmendPlan:
    report: Report
    position: CorpusPosition
    message_ids: list[str] = field(default_factory=list)
    """These messages are corrected."""
    losing_text: list[str] = field(default_factory=list)
    """These corrected messages lose words, so their old text has to be purged."""
    completed: int = 0
    """This many of the messages only gain metadata, such as an author key, and read as before."""
    shown: list[Amendment] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """These messages are missing from the sources although their channels are there. They stay as they are."""
    other_channels: Counter[str] = field(default_factory=Counter)
    """This counts the messages in each channel of the same formats, of which the sources gave nothing public."""
    previous_lineage: str | None = None
    """This is set when the plan has been carried out. `position` is then in the new lineage."""


def amend(
    path: str,
    sources: Sources,
    confirm: Callable[[AmendPlan], bool],
    shown: int | None,
    dry_run: bool,
    progress: Progress = SILENT,
    edits_only: bool = False,
) -> AmendPlan:
    """The plan holds the first `shown` amendments in full, or all. No lock is held while `confirm` runs.

    With `edits_only`, only the chat messages whose text was edited or deleted at the source are corrected.
    """
    with Corpus(path) as corpus:
        with corpus.write():  # This refuses a backup before the long read.
            pass
        corpus.scrub()
        with reading(sources, corpus, progress) as read:
            edits = _CorrectedRecords(read.spool.connection)
            # Planning may give the corpus its secret, which a dry run must not keep.
            with rolled_back(path) if dry_run else corpus.write() as write:
                plan = _plan(read, write, edits, edits_only, progress)
                amendments = (Amendment(event_of(write.record(at)), event_of(edits[at])) for at in edits)
                plan.shown = list(islice((one for one in amendments if not _reads_the_same(*one)), shown))
            if dry_run or (plan.message_ids and not confirm(plan)):
                return plan
            # Events may have been appended meanwhile, but a message changes only with the lineage.
            with corpus.write(plan.position.corpus_id, plan.position.history_lineage) as write:
                read.remember_settings(write)
                if not plan.message_ids:
                    return plan
                # A mirror follows a lineage by itself only if `removals` lists each message that has changed.
                listed = tuple(plan.message_ids if edits_only else plan.losing_text)
                removal = Removal(message_ids=listed, removed_at=clock.now()) if listed else None
                plan.previous_lineage = plan.position.history_lineage
                plan.position = position_of(rewrite(write, edits, read.spool.files, removal, "amend", str, progress))
        corpus.scrub()
    return plan


def _plan(read: Input, write: Write, edits: _CorrectedRecords, edits_only: bool, progress: Progress) -> AmendPlan:
    """Add the corrections to `edits`, and describe them."""
    plan, report, now = AmendPlan(read.report, position_of(write)), read.report, clock.now()
    channels, execute = set[tuple[str, str | None]](), read.spool.connection.execute
    execute("CREATE TABLE present (sequence)")  # The messages that the sources still have, in no order.
    for match in Matcher(read, write, Lookups(write)).matches(progress):
        for stored in match.stored:
            execute("INSERT INTO present VALUES (?)", (stored.event.sequence,))
            channels.add((stored.copies[0].source, stored.event.data.channel))
            if edits_only and not _is_edit(stored, read):
                continue
            if stored.corrected and edits.add(stamped(stored.event, stored.corrected, write, now)):
                plan.message_ids.append(stored.event.data.message_id)
                plan.completed += _reads_the_same(stored.event, stored.corrected)
                if loses_text(stored.event.data, stored.corrected.data):
                    plan.losing_text.append(stored.event.data.message_id)
    plan.message_ids.sort()
    plan.losing_text.sort()
    if unknown := report.read - report.duplicate - report.exclusions.total() - len(report.rejections):
        report.exclusions[NOT_IMPORTED] = unknown
    report.collisions, met = 0, read.met
    present = execute("SELECT sequence FROM present GROUP BY sequence ORDER BY sequence")
    next_present = present.fetchone()
    for (sequence,) in write.connection.execute("SELECT sequence FROM messages ORDER BY sequence"):
        if (sequence,) == next_present:
            next_present = present.fetchone()
            continue
        message = event_of(write.record(sequence)).data
        if (source := (message.metadata or {}).get("source")) in met:
            if (source, message.channel) in channels:
                plan.absent.append(message.message_id)
            else:
                plan.other_channels[message.channel or ""] += 1
    return plan


def _is_edit(stored: Stored, read: Input) -> bool:
    best, corrected = stored.copies[0], stored.corrected or stored.event
    is_authors_change = read.formats[best.source].has_edits and best.withdrawn in (None, DELETED)
    return is_authors_change and differs_in_text(stored.event.data.body, corrected.data.body)


def _reads_the_same(old: MessageCreated, new: MessageCreated) -> bool:
    """Whether the two differ only in metadata that says nothing about what was written, or where."""
    before, after = (
        (event.occurred_at, replace(event.data, metadata=None), channels_of(event.data), attachments_of(event.data))
        for event in (old, new)
    )
    return before == after


def stamped(stored: MessageCreated, corrected: MessageCreated, write: Write, now: str) -> MessageCreated:
    """A message that was taken down gets no time of amendment, since that would mark it as merely corrected."""
    message = corrected.data
    if write.was_removed(message.message_id):
        return corrected
    metadata = {key: value for key, value in (message.metadata or {}).items() if key != COMPLETED} | {AMENDED_AT: now}
    if _reads_the_same(stored, corrected) and not corrected_at(stored.data.metadata or {}):
        metadata[COMPLETED] = "true"
    return replace(corrected, data=replace(message, metadata=metadata))
