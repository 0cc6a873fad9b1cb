"""Opens the corpus of a configuration, whose home is a file or else the archive itself, and publishes it."""

import os
import shlex
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Protocol, TypeVar

from archiver.backup.working import HeadMoved, working_corpus
from archiver.corpus.creation import writing
from archiver.corpus.database import Corpus
from archiver.errors import ArchiverError, CorpusIdentityMismatch, NotFound
from archiver.format.documents import Head
from archiver.history.sources.corpus_file import CorpusFile
from archiver.importers.cursors import cursors_of
from archiver.publish.append.job import PublishOptions, publish
from archiver.publish.destination.transaction import DestinationRun, RunResult
from archiver.runtime.progress import SILENT, Progress
from archiver.storage import open_store
from archiver.storage.store import Store
from archiver.sync import notes
from archiver.sync.config import Config
from archiver.sync.options import RunChoices, publish_options

Result = TypeVar("Result")

MAX_ATTEMPTS = 20
"""Each lost race is one that another run has won, so only a crowd of runs can exhaust this."""


class Home(Protocol):
    head: Head | None
    """The destination's head, or None if the destination is empty."""

    @property
    def cursors(self) -> dict[str, bytes]:
        """The cursors of the sources and the notes of `sync`, as they were when the run began."""

    def path(self) -> str:
        """Returns a corpus file to change, which may first have to be built. In a dry run it is thrown away."""

    def publish(self) -> RunResult: ...


def at_home(config: Config, run: RunChoices, progress: Progress, work: Callable[[Home], Result]) -> Result:
    """Calls `work`, and calls it again from the new head whenever another runner has published first."""
    store = open_store(config.destination, config.tables.single_writer)

    def attempt() -> Result:
        with _opened(config, store, publish_options(config, store, run, progress), progress) as home:
            _check_destination(config, home.head)
            return work(home)

    for _ in range(MAX_ATTEMPTS - 1):
        try:
            return attempt()
        except HeadMoved:
            progress.note(f"Another run has published to {store.location} first. This one starts again from there.")
    return attempt()


def change_and_publish(
    config: Config, run: RunChoices, progress: Progress, change: Callable[[str], Result]
) -> tuple[Result, RunResult | None]:
    """Passes a corpus file to `change`, such as a takedown, and then publishes it unless this is a dry run."""

    def work(home: Home) -> tuple[Result, RunResult | None]:
        if not home.head and not (config.corpus and os.path.lexists(config.corpus)):
            raise NotFound(f"There is no archive at {config.destination} yet. `archiver sync` makes it.")
        try:
            result = change(config.corpus or home.path())
        except NotFound:
            if home.head and not run.dry_run:
                home.publish()  # A killed run may have made this takedown already, and left its text in the pages.
            raise
        try:
            return result, None if run.dry_run else home.publish()
        except ArchiverError as error:
            again = "run `archiver sync`" if config.corpus else "run `archiver sync`, and then repeat this command"
            error.message += f" The old text may still be public: {again}."
            raise

    return at_home(config, run, progress, work)


@contextmanager
def _opened(config: Config, store: Store, options: PublishOptions, progress: Progress) -> Iterator[Home]:
    with ExitStack() as stack:
        if config.corpus:
            yield _InFile(config, config.corpus, store, options, progress, stack)
        else:
            yield stack.enter_context(working_corpus(store, options, progress))


def _check_destination(config: Config, head: Head | None) -> None:
    wanted, there = config.tables.corpus_id, config.destination
    if wanted and not head:
        raise _empty(config, wanted, "delete `corpus_id` there")
    if wanted and head and head.corpus_id != wanted:
        raise CorpusIdentityMismatch(
            f"{config.path} names corpus {wanted}, but {there} holds corpus {head.corpus_id}. Check `destination`."
        )


def _empty(config: Config, corpus: str, remedy: str) -> NotFound:
    return NotFound(
        f"{config.destination} holds no archive, although {config.path} names the corpus {corpus}. Nothing was "
        f"written: check `destination`, and in a new clone fetch the archive first. If you do want to start an "
        f"archive at that place, {remedy}."
    )


class _InFile:
    """The home of a configuration that has `corpus`. It refuses what `publish` would, before anything is imported."""

    def __init__(
        self, config: Config, corpus: str, store: Store, options: PublishOptions, progress: Progress, stack: ExitStack
    ) -> None:
        self._config = config
        self._corpus = corpus
        self._store = store
        self._options = options
        self._progress = progress
        self._stack = stack
        self._path: str | None = None
        destination = DestinationRun(store, options, progress).read_destination()
        options.keys.check(destination.pin, store.location)
        self.head = destination.head
        self.cursors: dict[str, bytes] = {}
        if os.path.lexists(corpus):
            self._read_file()
        elif self.head:
            raise NotFound(
                f"{store.location} holds an archive, but its corpus file {corpus} is missing. Check `corpus` in "
                f"{config.path}, or leave it out to continue from the archive itself."
            )

    def _read_file(self) -> None:
        config, head = self._config, self.head
        with Corpus(self._corpus, self._options.wait) as corpus, corpus.read() as view:
            self.cursors, corpus_id, has_events = cursors_of(view), view.identity.corpus_id, bool(view.at)
        if head and head.corpus_id != corpus_id:
            raise CorpusIdentityMismatch(
                f"{self._corpus} is corpus {corpus_id}, but {config.destination} holds corpus {head.corpus_id}. "
                f"Check `corpus` and `destination` in {config.path}."
            )
        is_first_run = config.tables.destination in notes.read(self.cursors, notes.FIRST_DESTINATION)
        if not head and (config.tables.corpus_id or (has_events and not is_first_run)):
            command = shlex.join(["archiver", "publish", self._corpus, config.destination])
            raise _empty(config, self._corpus, f"run `{command}` once")

    def path(self) -> str:
        if not self._path:
            self._path = self._copy() if self._options.dry_run else self._corpus
            if not self.head:
                with writing(self._path, self._options.wait):
                    pass
                note = {notes.FIRST_DESTINATION: [self._config.tables.destination]}
                notes.write(self._path, self._options.wait, note)
        return self._path

    def _copy(self) -> str:
        """A dry run changes a copy, so that each of its steps sees what the earlier ones have done."""
        path = os.path.join(self._stack.enter_context(tempfile.TemporaryDirectory()), "corpus.db")
        if os.path.lexists(self._corpus):
            with Corpus(self._corpus) as corpus, corpus.read() as view, closing(sqlite3.connect(path)) as copy:
                view.connection.backup(copy)
        return path

    def publish(self) -> RunResult:
        path = self._path or (self._corpus if self.head else self.path())
        options = replace(self._options, supersede=self._options.supersede or self._lineage_to_replace(path))
        return publish(lambda: CorpusFile(path), self._store, options, self._progress)

    def _lineage_to_replace(self, path: str) -> str | None:
        """A takedown or correction is published by itself. A restored backup that lacks published events is not."""
        if not self.head:
            return None
        published = self.head.history_lineage
        with Corpus(path, self._options.wait) as corpus, corpus.read() as view:
            query = "SELECT 1 FROM used_lineages WHERE history_lineage = ?"
            if view.identity.history_lineage == published or not view.connection.execute(query, [published]).fetchone():
                return None
        rehearsal = replace(self._options, dry_run=True, repair=False, supersede=published)
        difference = publish(lambda: CorpusFile(path), self._store, rehearsal, SILENT).difference
        is_lossless = difference and not any(difference.unaccounted[kind] for kind in ("removed", "changed", "added"))
        return published if is_lossless else None
