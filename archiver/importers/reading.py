"""The first stage of `import` and `amend`: reads all sources into a spool, without touching the corpus."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from operator import attrgetter

from archiver.corpus.database import Corpus, translated
from archiver.corpus.write import Write
from archiver.errors import ArchiverError, InvalidInput, WrongUsage
from archiver.importers.cursors import Cursor
from archiver.importers.drafting import Drafted
from archiver.importers.drafts import Draft, RecordPlace
from archiver.importers.fetching import fetching
from archiver.importers.formats import FORMATS, Formats
from archiver.importers.report import HeldBack, Report
from archiver.importers.settings import remember, settings_of
from archiver.importers.skipping import Skipping
from archiver.importers.sources import STANDARD_INPUT, Fetched, UnreadableInput
from archiver.importers.sources import Sources as Sources
from archiver.importers.spans import Outcome
from archiver.importers.spool import SPOOL_NAME, Spool
from archiver.importers.workers import read_spans
from archiver.runtime.progress import Progress

_NAMED_IN_ERROR = 20
_FIRST_SPAN = attrgetter("first_span")


@dataclass
class Group:
    """Sources that share their options, and what reading them has shown."""

    sources: Sources
    formats: Formats
    first_span: int
    """The numbers of its spans run from this one to the next group's first."""
    held_back: HeldBack = field(default_factory=HeldBack)
    met: set[str] = field(default_factory=set)
    """The names of the formats that the sources have."""
    unconfirmed: set[str] = field(default_factory=set)
    """The lists that were found in a personal mailbox, and that --only does not name."""
    personal_list: str | None = None
    """The one of those that is taken, if any."""
    selected: set[tuple[str, str]] = field(default_factory=set)
    """See `Drafted.selected`."""

    def choose_personal_list(self) -> None:
        """A mailbox's only list is taken. It stays the one, whichever lists the mailbox gains or loses later."""
        earlier = {name for source in self.sources.fetched or () for name in source.cursor.personal_lists}
        lists = earlier if len(earlier) == 1 else self.unconfirmed
        self.personal_list = min(lists) if len(lists) == 1 else None
        self.held_back.has_several_lists = len(lists) > 1

    def cursor(self) -> Cursor:
        # A cursor names no list that was left out, so two placeholders record that there were several.
        lists = [self.personal_list] if self.personal_list else ["1", "2"] * self.held_back.has_several_lists
        return Cursor(formats=sorted(self.met), selected=sorted(self.selected), personal_lists=lists)


@dataclass
class Input:
    """Everything that was read from the sources."""

    spool: Spool
    report: Report
    skipping: Skipping
    groups: list[Group] = field(default_factory=list)

    @property
    def formats(self) -> Formats:
        """The rules for threading, which are the same in every group. Corrections need those of `group_of`."""
        return self.groups[0].formats

    @property
    def met(self) -> set[str]:
        return {name for group in self.groups for name in group.met}

    def group_of(self, draft: Draft) -> Group:
        return self.groups[bisect_right(self.groups, draft.part[0], key=_FIRST_SPAN) - 1]

    def next_cursors(self, write: Write) -> dict[str, bytes]:
        rows = (self.skipping.next_cursors(write, group.sources.fetched or (), group.cursor()) for group in self.groups)
        return {name: cursor for some in rows for name, cursor in some.items()}

    def remember_settings(self, write: Write) -> None:
        remember(write, self.report.settings, self.groups[0].sources.settings)


@dataclass
class _Seen:
    """What the files of one source have shown so far."""

    has_records: bool = False
    hint: str = ""
    """Why the first file that was not read was not."""


@contextmanager
def reading(sources: Sources, corpus: Corpus | None, progress: Progress) -> Iterator[Input]:
    """Read the sources under the settings of `corpus`, which is None if it does not exist yet.

    For an existing corpus, a path may hold nothing at all, as a mailbox does before its first mail.
    Sources that are not fetched yet are read whole, whatever cursors the corpus has.
    """
    with corpus.read() if corpus else nullcontext() as view:
        settings = {**settings_of(view), **sources.settings}
        lineage = view.identity.history_lineage if view else None
    with (
        ExitStack() as downloads,
        translated(SPOOL_NAME),
        closing(Spool()) as spool,
    ):
        fetched = [downloads.enter_context(fetching(one, {}, progress)) for one in (sources, *sources.beside)]
        report = Report(settings=settings)
        read = Input(spool, report, Skipping([path for one in fetched for path in one.fetched or ()], lineage, report))
        for one in fetched:
            choices = replace(one.choices, attachments=settings["attachments"], message_ids=settings["message_ids"])
            formats = {kind.name: kind(choices) for kind in FORMATS}
            read.groups.append(group := Group(replace(one, choices=choices), formats, read.skipping.span_count))
            try:
                _read(group, read, corpus is not None, progress)
            except (ArchiverError, OSError) as error:
                if one.on_failure:
                    one.on_failure(error)
                raise
        yield read


def _read(group: Group, read: Input, may_be_empty: bool, progress: Progress) -> None:
    sources, report = group.sources, read.report
    read_before, rejected_before, channels = report.read, len(report.rejections), set[str]()
    seen = {source.label: _Seen() for source in sources.fetched or ()}
    spans = (span for source in sources.fetched or () for span in read.skipping.due_spans(source))
    for result in read_spans(spans, group.formats, sources.choices, sources.jobs):
        if isinstance(result, Outcome):
            _note(result, seen[result.span.given], group, read)
            continue
        read.spool.add(result.rows, result.encoded, result.ancestry)
        for sha256, data in result.files.items():
            read.spool.files[sha256] = data
        channels |= result.channels
        _count(result, group, read)
        progress.step("Reading messages", report.read)
    for fetched in sources.fetched or ():
        _finish_source(fetched, seen[fetched.label], group, read, may_be_empty)
    for source in group.formats.values():
        source.finish(report)
    group.choose_personal_list()
    report.held_back.append(group.held_back)
    report.unmatched_names += sorted(sources.choices.only - {name for name, _ in group.selected})
    _check_options(group, channels, may_be_empty)
    rejections = sorted(report.rejections[rejected_before:], key=lambda rejection: rejection[0].file)
    report.rejections[rejected_before:] = rejections
    if sources.strict and rejections:
        raise _strict_refusal(rejections, report.read - read_before)
    # A mail server takes success for delivery, and would drop the only copy of the mail.
    if STANDARD_INPUT in sources.paths and report.read - read_before == len(rejections) == 1:
        raise UnreadableInput(f"Standard input was rejected: {rejections[0][1]}. Nothing was changed.")


def _check_options(group: Group, channels: set[str], may_be_empty: bool) -> None:
    choices, selected = group.sources.choices, group.selected
    has_mail = any(group.formats[name].takes_channel_option for name in group.met)
    if choices.channel is not None and group.met and not has_mail:
        raise WrongUsage(
            "--channel names the channel of imported mail, and the input holds no mail. Nothing was changed. "
            "To take only some channels of a chat export, use --only NAME."
        )
    for name in sorted(choices.only):
        if len(lists := sorted(full for given, full in selected if full and given == name)) > 1:
            raise InvalidInput(f"--only {name} fits several lists: {', '.join(lists)}. Give a whole name.")
    if choices.only and channels and not selected and not may_be_empty:
        found = ", ".join(sorted(channels)[:_NAMED_IN_ERROR]) + ", and more" * (len(channels) > _NAMED_IN_ERROR)
        raise InvalidInput(f"--only selects nothing in the input, which has: {found}. Check the names.")


def _count(drafted: Drafted, group: Group, read: Input) -> None:
    report, skipping = read.report, read.skipping
    group.unconfirmed |= drafted.unconfirmed
    group.selected |= drafted.selected
    report.read += drafted.records + len(drafted.exclusions) + len(drafted.rejections)
    for part, reason in drafted.exclusions:
        report.exclusions[reason] += 1
        skipping.excluded[part] += 1
    for part, place, reason in drafted.rejections:
        report.rejections.append((place, reason))
        skipping.rejected.add(part)
    skipping.withholding |= drafted.withholding
    for part, channel in drafted.unnamed:
        group.held_back.channels[channel] += 1
        # Unlike --only, the known channels may change while the cursor stays.
        if not group.sources.choices.only:
            skipping.open.add(part)


def _note(outcome: Outcome, seen: _Seen, group: Group, read: Input) -> None:
    seen.has_records |= bool(outcome.formats)
    seen.hint = seen.hint or outcome.hint
    group.met |= outcome.formats
    group.held_back.has_cut_mail |= bool(outcome.cut_parts)
    read.report.skip(outcome.skipped_files, outcome.skipped_examples)
    read.skipping.note(outcome)


def _finish_source(source: Fetched, seen: _Seen, group: Group, read: Input, may_be_empty: bool) -> None:
    """Add what an earlier run found in the rest of a source, and refuse a source that has nothing of a known format."""
    if read.skipping.is_partly_read(source):
        group.met.update(source.cursor.formats)
        group.selected.update(source.cursor.selected)
        group.unconfirmed.update(source.cursor.personal_lists)
    elif not seen.has_records and (seen.hint or not may_be_empty):
        hint = seen.hint or " It is empty, or holds only an export's lists."
        *others, last = (kind.description for kind in reversed(FORMATS))
        wanted = f"{', '.join(others)} or {last}"
        raise UnreadableInput(
            f"Found nothing to import in {source.label}.{hint} Give {wanted}, as a file, folder or zip."
        )


def _strict_refusal(rejections: list[tuple[RecordPlace, str]], read: int) -> InvalidInput:
    shown = (f"{place}: {reason}" for place, reason in rejections[:_NAMED_IN_ERROR])
    lines = ["\n  " + line.replace("\n", "\\n") for line in shown]
    return UnreadableInput(
        f"{len(rejections):,} of {read:,} records were rejected, so --strict changed nothing. "
        f"Mend them, or run without --strict.{''.join(lines)}",
        rejections=[{**place._asdict(), "reason": reason} for place, reason in rejections],
    )
