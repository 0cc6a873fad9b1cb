"""Runs `sync`: it carries out the opt-outs, imports what each source has gained, and publishes."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from archiver.corpus.database import Corpus
from archiver.corpus.view import message_of
from archiver.errors import ArchiverError, InvalidInput, Unavailable
from archiver.format.events import CHANNEL_NAME
from archiver.importers.fetching import fetching
from archiver.importers.formats import FORMATS
from archiver.importers.job import import_sources
from archiver.importers.reading import Sources
from archiver.importers.report import HeldBack, Report
from archiver.publish.destination.transaction import RunResult
from archiver.runtime.progress import SILENT, Progress
from archiver.sync import notes
from archiver.sync.config import Config, SourceSettings, record_corpus_id
from archiver.sync.homes import Home, at_home
from archiver.sync.hosts import limit_warnings
from archiver.sync.options import NO_CHANNEL, RunChoices, bare, in_terms_of_the_file, sources_of
from archiver.takedown.amend import amend
from archiver.takedown.people import is_address_or_id
from archiver.takedown.plan import TakedownPlan
from archiver.takedown.remove import take_down
from archiver.takedown.request import TakedownRequest

_CHAT_FORMATS = {kind.name for kind in FORMATS if not kind.takes_channel_option}

_WAITING_MAIL = {
    "has_cut_mail": (
        "The last mail of an mbox in {source} seems to be cut, and is not published. If nothing is still writing it, "
        "set include_unfinished = true for that source."
    ),
    "has_several_lists": (
        "{source} is a personal mailbox with several lists, so none is published. Name the public ones under `only`."
    ),
}
"""The warning for each field of `HeldBack`. Every run repeats it, since nobody reads every log of a scheduled job."""


class SourceFailure(NamedTuple):
    source: SourceSettings
    error: ArchiverError


@dataclass
class Synced:
    report: Report = field(default_factory=Report)
    failures: list[SourceFailure] = field(default_factory=list)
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
        tally, tables = done.published.tally, config.tables
        written = (0, 0) if run.dry_run else (tally.files_written, tally.bytes_written)
        done.warnings += limit_warnings(config.destination, tables.host, tables.site.base_url, *written)
    return done


class _Fetched(NamedTuple):
    source: SourceSettings
    sources: Sources
    applies_edits: bool


class _Attempt:
    """One pass from one head. A run that loses a race throws its attempt away."""

    def __init__(self, config: Config, run: RunChoices, home: Home, progress: Progress) -> None:
        self._config = config
        self._run = run
        self._home = home
        self._progress = progress
        self._done = Synced()
        self._notes: dict[str, set[str]] = {}
        """The notes that this attempt has changed."""

    def carry_out(self, opt_outs: list[str]) -> Synced:
        done, head = self._done, self._home.head
        # Opt-outs normally come before the import, which then leaves those people's messages out. A first run erases
        # after the import instead: nothing is public yet, and an erasure needs the messages to find their quotations.
        # A dry run always erases first, so that its samples show none of those messages.
        erases_last = not head and not self._run.dry_run
        if not erases_last:
            self._erase(opt_outs)
        with ExitStack() as downloads:
            fetched = [one for source in self._config.tables.sources if (one := self._fetch(source, downloads))]
            self._import_all_that_can_be_read(fetched)
        if erases_last:
            self._erase(opt_outs)
        for source in self._config.tables.sources:
            self._say_what_waits(source)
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
            check = partial(self._refuse_doubtful, new)
            plan = take_down(path, request, "An opt-out in the configuration", check, wait, self._progress).plan
            self._done.removed = [message.message_id for message in plan.removed]
            if plan.without_key:
                self._done.warnings.append(
                    f"No opt-out can find the {plan.without_key:,} messages that have no author key. `archiver amend` "
                    "adds the keys from the sources, and withholds the messages of those who have opted out."
                )
            if plan.unknown_senders and (self._home.head or self._done.report.imported):
                self._done.warnings.append(
                    f"The archive has no message for {len(plan.unknown_senders):,} of the {len(new):,} new opt-outs. "
                    "If it should have, check their spelling: each is an address, a chat user id or an author key."
                )
            notes.write(path, wait, {notes.OPT_OUTS: earlier.union(map(notes.short_digest, new))})

    def _refuse_doubtful(self, senders: tuple[str, ...], plan: TakedownPlan) -> bool:
        """An opt-out that bars nobody would let that person's messages out. The error may end up in a public log."""
        doubtful = [number for number in plan.unknown_senders if not is_address_or_id(senders[number])]
        if doubtful and (self._home.head or not self._run.dry_run):  # A first dry run has no messages to find yet.
            raise InvalidInput(
                f"{len(doubtful):,} of the {len(senders):,} new opt-outs match no message, and are no address, chat "
                "user id or author key. Nothing was published: correct them, without names or quotation marks. For "
                "an id of another form, delete the entry, sync, and run `archiver remove CONFIG --from ID --bar`."
            )
        return True

    def _note_of(self, source: SourceSettings) -> str:
        return notes.of_source(source.name, source.channel, source.only, self._config.setting(source, "apply_edits"))

    def _read_note(self, name: str) -> set[str]:
        return self._notes[name] if name in self._notes else notes.read(self._home.cursors, name)

    def _fetch(self, source: SourceSettings, downloads: ExitStack) -> _Fetched | None:
        applies_edits, cursors = self._config.setting(source, "apply_edits"), self._home.cursors
        # Without a note, earlier runs have read the source without applying its edits.
        reread = self._run.reread or (applies_edits and self._note_of(source) not in cursors)
        sources = sources_of(self._config, source, self._run.jobs)
        sources = replace(sources, reread=reread, on_failure=partial(self._fail, source))
        try:
            return _Fetched(source, downloads.enter_context(fetching(sources, cursors, self._progress)), applies_edits)
        except (ArchiverError, OSError) as error:
            self._fail(source, error)
            return None

    def _import_all_that_can_be_read(self, fetched: list[_Fetched]) -> None:
        """An import reads everything before it changes the corpus, so it can start again without a source."""
        failures = self._done.failures
        while any(one.sources.has_news for one in fetched):
            known_failures = len(failures)
            try:
                self._import(fetched)
                return
            except (ArchiverError, OSError):
                if len(failures) == known_failures:
                    raise
                fetched = [one for one in fetched if one.source is not failures[-1].source]

    def _import(self, fetched: list[_Fetched]) -> None:
        """Sources without news take part too, since they may mark a new message as private."""
        path, known_chat = self._home.path(), self._known_chat()
        fetched = [one._replace(sources=self._limited_to(known_chat, one)) for one in fetched]
        # The import moves the cursors past the edits, so they come first and a killed run cannot lose them.
        edited = [one.sources for one in fetched if one.applies_edits]
        if any(sources.has_news for sources in edited):
            plan = amend(path, Sources.together(edited), lambda plan: True, 0, False, self._progress, edits_only=True)
            self._done.amended += plan.message_ids
        report = import_sources(path, Sources.together([one.sources for one in fetched]), False, self._progress).report
        for one, held_back in zip(fetched, report.held_back, strict=True):
            if one.sources.has_news:
                self._note_what_waits(one.source, held_back)
        notes.write(path, self._run.wait, self._notes)
        self._done.report = report

    def _limited_to(self, known_chat: frozenset[str], one: _Fetched) -> Sources:
        """Without `only`, an archive's first chat is taken whole, as `import` would take it. Later channels wait."""
        is_first_chat = not known_chat and self._note_of(one.source) not in self._home.cursors
        if one.source.only is not None or is_first_chat:
            return one.sources
        return replace(one.sources, choices=replace(one.sources.choices, known_chat=known_chat))

    def _note_what_waits(self, source: SourceSettings, held_back: HeldBack) -> None:
        note = self._note_of(source)
        self._notes[note] = self._read_note(note).union(held_back.channels)
        self._notes[notes.of_waiting_mail(note)] = {reason for reason in _WAITING_MAIL if getattr(held_back, reason)}

    def _say_what_waits(self, source: SourceSettings) -> None:
        note, skipped = self._note_of(source), {bare(name).casefold() for name in source.skip}
        unnamed = sorted(channel for channel in self._read_note(note) if channel.casefold() not in skipped)
        self._done.unnamed_channels += [(source.name, channel) for channel in unnamed]
        reasons = sorted(self._read_note(notes.of_waiting_mail(note)) & _WAITING_MAIL.keys())
        self._done.warnings += [_WAITING_MAIL[reason].format(source=source.name) for reason in reasons]

    def _fail(self, source: SourceSettings, error: ArchiverError | OSError) -> None:
        if isinstance(error, OSError):
            error = Unavailable(f"{error.filename or source.name}: {error.strerror or error}.")
        error.message = in_terms_of_the_file(error.message)
        self._done.failures.append(SourceFailure(source, error))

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
