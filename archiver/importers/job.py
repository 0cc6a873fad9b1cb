"""An import reads everything first, and then changes the corpus in one transaction."""

import os
from contextlib import nullcontext
from typing import NamedTuple

from archiver.corpus.creation import rolled_back, writing
from archiver.corpus.database import Corpus
from archiver.corpus.write import Appender, Write
from archiver.format.documents import Identity
from archiver.importers.authors import Authors
from archiver.importers.cursors import cursors_of, store_cursors
from archiver.importers.drafts import Draft, time_of
from archiver.importers.fetching import fetching
from archiver.importers.lookups import Lookups
from archiver.importers.matching import Matcher
from archiver.importers.reading import Input, Sources, reading
from archiver.importers.renames import Renames
from archiver.importers.report import Report
from archiver.importers.spool import Spool
from archiver.importers.threads import Threads
from archiver.runtime.progress import SILENT, Progress

_MAX_ANCESTORS = 64


class ImportResult(NamedTuple):
    report: Report
    identity: Identity | None
    """None after a dry run for a corpus that does not exist."""
    at: int
    record_count: int
    cursors: dict[str, bytes]
    """The next cursors of the sources."""


def import_sources(corpus: str, sources: Sources, dry_run: bool = False, progress: Progress = SILENT) -> ImportResult:
    exists = os.path.lexists(corpus)
    with (
        Corpus(corpus) if exists else nullcontext() as opened,
        fetching(sources, _cursors(opened), progress) as fetched,
        reading(fetched, opened, progress) as read,
        rolled_back(corpus) if dry_run else writing(corpus) as write,
    ):
        before = write.at, write.record_count
        read.remember_settings(write)
        _add_new_messages(read, write, progress)
        cursors = read.next_cursors(write)
        store_cursors(write, cursors)
        position = before if dry_run else (write.at, write.record_count)
    return ImportResult(read.report, write.identity if exists or not dry_run else None, *position, cursors)


def _cursors(corpus: Corpus | None) -> dict[str, bytes]:
    if not corpus:
        return {}
    with corpus.read() as view:
        return cursors_of(view)


def _add_new_messages(read: Input, write: Write, progress: Progress) -> None:
    appender = Appender(write, read.spool.files)
    lookups = Lookups(write, appender)
    threads = Threads(write, appender, lookups, read.formats)
    renames = Renames(write, appender, read)
    matcher = Matcher(read, write, lookups)
    for match in matcher.matches(progress):
        read.spool.keep(match.claimed_id, [copies[0] for copies in match.new_copies])
        threads.topics.note(match)
        renames.note(match)
    _append_drafts(read, appender, threads, renames, matcher.authors, progress)
    appender.flush()
    threads.finish()


def _append_drafts(
    read: Input, appender: Appender, threads: Threads, renames: Renames, authors: Authors, progress: Progress
) -> None:
    """Append the drafts in order of time, but a parent before its replies whatever their dates."""
    spool, report = read.spool, read.report
    total = spool.sort()
    for done, (current, draft) in enumerate(spool.in_order()):
        if done % 500 == 0:
            progress.step("Adding messages", done, total)
        waiting = [current]
        while waiting:
            named = len(draft.ancestors)
            if earlier := _ancestor_to_come(draft, spool, threads):
                waiting.append(earlier)
            else:
                waiting.pop()
                renames.file(draft)
                threads.join(draft, named)
                renames.label(draft)
                authors.identify(draft)
                event = appender.append(draft.message(), time_of(draft.microseconds))
                report.replies += threads.link(draft, event)
                report.added(draft, event)
            if waiting:
                draft = spool.draft(waiting[-1])


def _ancestor_to_come(draft: Draft, spool: Spool, threads: Threads) -> int | None:
    """Finds a draft that must be appended before this one. The spool gives each draft only once, so a cycle ends.

    This also extends `draft.ancestors` with the parents that other drafts name for the missing ones.
    """
    for ancestor in reversed(draft.ancestors or ([draft.parent] if draft.parent else [])):
        if threads.conversation_of(ancestor):
            return None
        if number := spool.take_early(ancestor):
            return number
    while 0 < len(draft.ancestors) < _MAX_ANCESTORS:
        above = spool.above(draft.ancestors[0])
        if not above or above == draft.message_id or above in draft.ancestors:
            break
        draft.ancestors.insert(0, above)
        if threads.conversation_of(above):
            break
        if number := spool.take_early(above):
            return number
    return None
