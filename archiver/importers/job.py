"""An import reads everything first, and then changes the corpus in one transaction."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from archiver.corpus.creation import writing
from archiver.corpus.database import Corpus
from archiver.corpus.write import Write
from archiver.format.documents import Identity
from archiver.importers.appending import append_drafts
from archiver.importers.lookups import Lookups
from archiver.importers.matching import Matcher
from archiver.importers.reading import Input, Sources, reading
from archiver.importers.report import Report
from archiver.importers.threads import Threads
from archiver.runtime.progress import SILENT, Progress


@dataclass(frozen=True)
class ImportResult:
    report: Report
    identity: Identity | None
    """None after a dry run for a corpus that does not exist."""
    at: int
    record_count: int


def import_sources(corpus: str, sources: Sources, dry_run: bool = False, progress: Progress = SILENT) -> ImportResult:
    exists = os.path.lexists(corpus)
    if exists:
        Corpus(corpus).close()  # A mistake in the arguments shows before the long read.
    with reading(sources, exists, progress) as read, _rehearsing(corpus) if dry_run else writing(corpus) as write:
        before = write.at, write.record_count
        _add_new_messages(read, write, progress)
        position = before if dry_run else (write.at, write.record_count)
    return ImportResult(read.report, write.identity if exists or not dry_run else None, *position)


def _add_new_messages(read: Input, write: Write, progress: Progress) -> None:
    lookups = Lookups(write)
    threads = Threads(write, lookups, read.formats)
    for match in Matcher(read, write, lookups).matches(progress):
        read.spool.keep(match.claimed_id, match.new)
        for stored in match.stored:
            threads.topics.note_stored(stored.event, stored.copies)
        for copies in match.new_copies:
            threads.topics.note_new(copies)
    append_drafts(read, write, threads, progress)


class _Rehearsed(Exception):
    pass


@contextmanager
def _rehearsing(corpus: str) -> Iterator[Write]:
    """Gives a transaction that is always rolled back, so a dry run counts just what a real one would."""
    with (
        tempfile.TemporaryDirectory() as folder,
        suppress(_Rehearsed),
        writing(corpus if os.path.lexists(corpus) else Path(folder, "corpus")) as write,
    ):
        yield write
        raise _Rehearsed
