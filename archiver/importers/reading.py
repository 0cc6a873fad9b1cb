"""The first stage of `import` and `amend`: reads all sources into a spool, without touching the corpus."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from archiver.corpus.database import Corpus, translated
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, WrongUsage
from archiver.importers.drafting import Drafted, batches, draft_batch
from archiver.importers.drafts import Choices, SourceRecord, rejected
from archiver.importers.files import DAMAGE, File, Unread, files_under
from archiver.importers.formats import FORMATS, Formats
from archiver.importers.report import Report
from archiver.importers.settings import Settings, remember, settings_of
from archiver.importers.spool import Spool
from archiver.runtime.parallel import in_processes
from archiver.runtime.progress import Progress

_BATCHES_WORTH_WORKERS = 6
_NAMED_IN_ERROR = 20


@dataclass(frozen=True)
class Sources:
    """The paths that the operator asks to read, and the options for reading them."""

    paths: Sequence[str]
    choices: Choices
    strict: bool = False
    jobs: int = 1
    settings: Settings = field(default_factory=dict)
    """The settings that this run changes. They override the same fields of `choices`, as those of the corpus do."""


@dataclass
class Input:
    """Everything that was read from the sources."""

    sources: Sources
    formats: Formats
    spool: Spool
    report: Report
    met: set[str] = field(default_factory=set)
    """The names of the formats that the sources have."""
    unconfirmed: set[str] = field(default_factory=set)
    """The lists that were found in a personal mailbox, and that --only does not name."""

    def remember_settings(self, write: Write) -> None:
        remember(write, self.report.settings, self.sources.settings)


@contextmanager
def reading(sources: Sources, corpus: Corpus | None, progress: Progress) -> Iterator[Input]:
    """Read the sources under the settings of `corpus`, which is None if it does not exist yet.

    For an existing corpus, a path may hold nothing at all, as a mailbox does before its first mail.
    """
    with corpus.read() if corpus else nullcontext() as view:
        settings = {**settings_of(view), **sources.settings}
    choices = replace(sources.choices, attachments=settings["attachments"], message_ids=settings["message_ids"])
    sources = replace(sources, choices=choices)
    with translated("The import's temporary file (TMPDIR moves it)"), closing(Spool()) as spool:
        read = Input(sources, {kind.name: kind(choices) for kind in FORMATS}, spool, Report(settings=settings))
        _read(sources, read, corpus is not None, progress)
        if sources.strict and read.report.rejections:
            raise _strict_refusal(read.report)
        yield read


def _read(sources: Sources, read: Input, may_be_empty: bool, progress: Progress) -> None:
    choices, report = sources.choices, read.report
    work = batches(record for path in sources.paths for record in _records_under(path, read, may_be_empty))
    channels, selected = set[str](), set[tuple[str, str]]()
    for drafted in _drafted(work, choices, sources.jobs):
        read.spool.add(drafted.rows, drafted.ancestry)
        for sha256, data in drafted.files.items():
            read.spool.files[sha256] = data
        read.unconfirmed |= drafted.unconfirmed
        channels |= drafted.channels
        selected |= drafted.selected
        report.read += len(drafted.rows) + len(drafted.exclusions) + len(drafted.rejections)
        report.exclusions.update(drafted.exclusions)
        report.rejections += drafted.rejections
        progress.step("Reading messages", report.read)
    for source in read.formats.values():
        source.finish(report)
    report.rejections.sort(key=lambda rejection: rejection[0].file)
    has_mail = any(read.formats[name].takes_channel_option for name in read.met)
    if choices.channel is not None and read.met and not has_mail:
        raise WrongUsage(
            "--channel names the channel of imported mail, and the input holds no mail. Nothing was changed. "
            "To take only some channels of a chat export, use --only NAME."
        )
    report.unmatched_names = sorted(choices.only - {name for name, _ in selected})
    for name in sorted(choices.only):
        if len(lists := sorted(full for given, full in selected if full and given == name)) > 1:
            raise InvalidInput(f"--only {name} fits several lists: {', '.join(lists)}. Give a whole name.")
    if choices.only and channels and not selected and not may_be_empty:
        found = ", ".join(sorted(channels)[:_NAMED_IN_ERROR]) + ", and more" * (len(channels) > _NAMED_IN_ERROR)
        raise InvalidInput(f"--only selects nothing in the input, which has: {found}. Check the names.")


def _drafted(work: Iterator[list[SourceRecord]], choices: Choices, jobs: int) -> Iterator[Drafted]:
    """Draft the batches in order. Workers start only for a large input, and leave the rest of a heavy batch to us."""
    first = deque(islice(work, _BATCHES_WORTH_WORKERS))
    jobs = jobs if len(first) == _BATCHES_WORTH_WORKERS else 1
    work = chain((first.popleft() for _ in range(len(first))), work)
    for drafted in in_processes(partial(draft_batch, choices), work, jobs):
        yield drafted
        while drafted.rest:
            yield (drafted := draft_batch(choices, drafted.rest))


def _records_under(path: str, read: Input, may_be_empty: bool) -> Iterator[SourceRecord]:
    """Offers each file beneath a path to the source formats, and gives the records of the one that knows it."""
    recognised, hint = False, ""
    for found in files_under(path):
        if not isinstance(found, Unread):
            file, head = found
            offers = ((name, source.records(file, head, path)) for name, source in read.formats.items())
            name, records = next((offer for offer in offers if offer[1] is not None), ("", None))
            if records is not None:
                recognised = True
                read.met.add(name)
                yield from _until_damage(file, records)
                continue
            if any(file.path.name in kind.companions for kind in FORMATS) or head.strip() in (b"", b"[]"):
                continue
            found = _unrecognised(file, head, read.formats)
        hint = hint or f" {found.label}: {found.reason}."
        if found.damaged:
            yield rejected(found.label, "whole file", found.reason)
        else:
            read.report.skip(found.label, found.reason)
    if not recognised and (hint or not may_be_empty):
        hint = hint or " It is empty, or holds only an export's lists."
        *others, last = (kind.description for kind in reversed(FORMATS))
        wanted = f"{', '.join(others)} or {last}"
        raise InvalidInput(f"Found nothing to import in {path}.{hint} Give {wanted}, as a file, folder or zip.")


def _unrecognised(file: File, head: bytes, formats: Formats) -> Unread:
    """Say why a file is not read. It counts as rejected if its name or folder suggests that it holds messages."""
    for source in formats.values():
        if complaint := source.complaint(file, head):
            return Unread(file.label, complaint, damaged=True)
    if b'"history_lineage"' in head.partition(b"\n")[0]:
        return Unread(file.label, "an event export, which `archiver publish` and `archiver restore` take as it is")
    return Unread(file.label, "not a known format")


def _until_damage(file: File, records: Iterator[SourceRecord]) -> Iterator[SourceRecord]:
    position = "the start"
    try:
        for record in records:
            position = record.position
            yield record
    except DAMAGE as error:
        yield rejected(file.label, f"after {position}", f"the file is damaged or cut short ({error})")


def _strict_refusal(report: Report) -> InvalidInput:
    shown = (f"{place}: {reason}" for place, reason in report.rejections[:_NAMED_IN_ERROR])
    lines = ["\n  " + line.replace("\n", "\\n") for line in shown]
    return InvalidInput(
        f"{len(report.rejections):,} of {report.read:,} records were rejected, so --strict changed nothing. "
        f"Mend them, or run without --strict.{''.join(lines)}",
        rejections=[{**place._asdict(), "reason": reason} for place, reason in report.rejections],
    )
