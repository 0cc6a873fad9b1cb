"""Runs `sync`: it carries out the opt-outs, imports what each source has gained, and publishes."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

from archiver.backup.working import HeadMoved
from archiver.corpus.database import Corpus
from archiver.corpus.view import message_of
from archiver.errors import ArchiverError, Unavailable
from archiver.format.events import CHANNEL_NAME
from archiver.importers.fetching import fetching
from archiver.importers.formats import FORMATS
from archiver.importers.job import import_sources
from archiver.importers.reading import Sources
from archiver.importers.report import Report
from archiver.publish.destination.transaction import RunResult
from archiver.reader.archive import BadObject
from archiver.runtime.progress import SILENT, Progress
from archiver.sync import notes
from archiver.sync.config import Config, SourceTable, record_corpus_id
from archiver.sync.homes import Home, at_home
from archiver.sync.hosts import limit_warnings
from archiver.sync.options import NO_CHANNEL, RunChoices, bare, sources_of
from archiver.takedown.amend import amend
from archiver.takedown.remove import take_down
from archiver.takedown.request import TakedownRequest

_CHAT_FORMATS = {kind.name for kind in FORMATS if not kind.takes_channel_option}


class Failure(NamedTuple):
    source: SourceTable
    error: ArchiverError


@dataclass
class Synced:
    report: Report = field(default_factory=Report)
    """The sum of the sources' reports."""
    failures: list[Failure] = field(default_factory=list)
    unnamed_channels: list[tuple[str, str]] = field(default_factory=list)
    """Each chat channel that waits to be named in the configuration, after the name of its source."""
    amended: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """The ids of the messages that new opt-outs took down."""
    published: RunResult | None = None
    """This is None if a first run had nothing to publish because its sources failed."""
    previous_lineage: str | None = None
    warnings: list[str] = field(default_factory=list)


def sync(config: Config, run: RunChoices, progress: Progress = SILENT) -> Synced:
    opt_outs = config.opt_outs()
    done = at_home(config, run, progress, lambda home: _Attempt(config, run, home, progress).carry_out(opt_outs))
    if done.published and not run.dry_run and not config.tables.corpus_id:
        corpus_id = done.published.snapshot.corpus_id
        try:
            record_corpus_id(config.path, corpus_id)
        except (ArchiverError, OSError):
            done.warnings.append(
                f'Cannot change {config.path}. Add corpus_id = "{corpus_id}" at its top, so that a mistake in '
                "`destination` cannot start a second archive."
            )
    if done.published and (run.dry_run or done.published.tally.files_written):
        done.warnings += limit_warnings(config.destination, config.tables.host, config.tables.site.base_url)
    return done


def add_report(total: Report, more: Report) -> None:
    for key, gain in more.channels.items():
        if (sum_so_far := total.channels.setdefault(key, gain)) is not gain:
            sum_so_far.messages += gain.messages
            sum_so_far.first, sum_so_far.last = min(sum_so_far.first, gain.first), max(sum_so_far.last, gain.last)
    for name in (one.name for one in fields(Report)):
        ours, theirs = getattr(total, name), getattr(more, name)
        setattr(total, name, ours + theirs if isinstance(ours, int | list | Counter) else theirs | ours)


class _Attempt:
    """One pass from one head. A run that loses a race throws its attempt away."""

    def __init__(self, config: Config, run: RunChoices, home: Home, progress: Progress) -> None:
        self._config = config
        self._run = run
        self._home = home
        self._progress = progress
        self._done = Synced()

    def carry_out(self, opt_outs: list[str]) -> Synced:
        done, head = self._done, self._home.head
        self._erase(opt_outs)
        for source in self._config.tables.sources:
            self._take(source)
        done.report.unmatched_names = [name for name in done.report.unmatched_names if name != NO_CHANNEL]
        if head or not done.failures or len(done.failures) < len(self._config.tables.sources):
            done.published = self._home.publish()
            if head and head.history_lineage != done.published.snapshot.history_lineage:
                done.previous_lineage = head.history_lineage
        return done

    def _erase(self, opt_outs: list[str]) -> None:
        earlier = notes.read(self._home.cursors, notes.OPT_OUTS)
        if new := tuple(sender for sender in opt_outs if notes.short_digest(sender) not in earlier):
            path, wait, request = self._home.path(), self._run.wait, TakedownRequest(senders=new, bar=True)
            plan = take_down(path, request, "An opt-out in the configuration", None, wait, self._progress).plan
            self._done.removed = [message.message_id for message in plan.removed]
            if plan.without_key:
                self._done.warnings.append(
                    f"No opt-out can find the {plan.without_key:,} messages that have no author key. `archiver amend` "
                    "adds the keys from the sources, and withholds the messages of those who have opted out."
                )
            notes.write(path, wait, notes.OPT_OUTS, earlier.union(map(notes.short_digest, new)))

    def _take(self, source: SourceTable) -> None:
        applies_edits, cursors = self._config.setting(source, "apply_edits"), self._home.cursors
        note = notes.of_source(source.name, source.channel, source.only, applies_edits)
        unnamed = notes.read(cursors, note)
        if applies_edits and note not in cursors:
            cursors = {}  # Earlier runs have read the source without applying its edits.
        with ExitStack() as stack:
            try:
                sources = sources_of(self._config, source, self._run.jobs)
                fetched = stack.enter_context(fetching(sources, cursors, self._progress))
            except (ArchiverError, OSError) as error:
                self._fail(source, error)
            else:
                if fetched.has_news:
                    path = self._home.path()
                    if report := self._import(source, path, fetched, applies_edits, note not in self._home.cursors):
                        unnamed.update(report.unnamed_channels)
                        notes.write(path, self._run.wait, note, unnamed)
        skipped = {bare(name).casefold() for name in source.skip}
        self._done.unnamed_channels += [(source.name, one) for one in sorted(unnamed) if one.casefold() not in skipped]

    def _import(
        self, source: SourceTable, path: str, fetched: Sources, applies_edits: bool, is_new: bool
    ) -> Report | None:
        # Without `only`, an archive's first chat is taken whole, as `import` would take it. Later channels wait.
        if source.only is None and (self._known_chat or not is_new):
            fetched = replace(fetched, choices=replace(fetched.choices, known_chat=self._known_chat))
        try:
            # The import moves the cursor past the edits, so they come first and a killed run cannot lose them.
            if applies_edits:
                plan = amend(path, fetched, lambda plan: True, 0, False, self._progress, edits_only=True)
                self._done.amended += plan.message_ids
            report = import_sources(path, fetched, False, self._progress).report
        except (HeadMoved, BadObject):
            raise
        except (ArchiverError, OSError) as error:
            self._fail(source, error)
            return None
        add_report(self._done.report, report)
        return report

    def _fail(self, source: SourceTable, error: ArchiverError | OSError) -> None:
        if isinstance(error, OSError):
            error = Unavailable(f"{error.filename or source.name}: {error.strerror or error}.")
        self._done.failures.append(Failure(source, error))

    @cached_property
    def _known_chat(self) -> frozenset[str]:
        """The names of the chat channels that the corpus has."""
        query = "SELECT min(sequence), max(sequence) FROM conversations GROUP BY channel"
        with Corpus(self._home.path(), self._run.wait) as corpus, corpus.read() as view:
            ends = view.connection.execute(query).fetchall()
            messages = [message_of(view.record(sequence)) for pair in ends for sequence in pair]
        names = {
            (name or "").casefold()
            for message in messages
            if (metadata := message.metadata or {}).get("source") in _CHAT_FORMATS
            for name in (message.channel, metadata.get(CHANNEL_NAME, message.channel))
        }
        return frozenset(names)
