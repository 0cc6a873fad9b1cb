"""The first stage of `import` and `amend`: reads all sources into a spool, without touching the corpus."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from archiver.corpus.database import Corpus, translated
from archiver.corpus.write import Write
from archiver.errors import InvalidInput, WrongUsage
from archiver.importers.cursors import Cursor
from archiver.importers.drafting import Drafted, batches, draft_batch
from archiver.importers.drafts import Choices, SourceRecord, rejected
from archiver.importers.fetching import fetching
from archiver.importers.files import DAMAGE, HEAD_BYTES, File, Start, Unread, files_within, on_disk
from archiver.importers.formats import FORMATS, Formats
from archiver.importers.report import Report
from archiver.importers.settings import remember, settings_of
from archiver.importers.skipping import Skipping
from archiver.importers.sources import STANDARD_INPUT, Fetched, Found, UnreadableInput
from archiver.importers.sources import Sources as Sources
from archiver.importers.spool import Spool
from archiver.runtime.parallel import in_processes
from archiver.runtime.progress import Progress

_BATCHES_WORTH_WORKERS = 6
_NAMED_IN_ERROR = 20


@dataclass
class Input:
    """Everything that was read from the sources."""

    sources: Sources
    formats: Formats
    spool: Spool
    report: Report
    skipping: Skipping
    met: set[str] = field(default_factory=set)
    """The names of the formats that the sources have."""
    unconfirmed: set[str] = field(default_factory=set)
    """The lists that were found in a personal mailbox, and that --only does not name."""
    selected: set[tuple[str, str]] = field(default_factory=set)
    """See `Drafted.selected`."""

    def next_cursors(self, write: Write) -> dict[str, bytes]:
        lists = sorted(self.unconfirmed) if len(self.unconfirmed) < 2 else ["1", "2"]
        shared = Cursor(formats=sorted(self.met), selected=sorted(self.selected), personal_lists=lists)
        return self.skipping.next_cursors(write, shared)

    def remember_settings(self, write: Write) -> None:
        remember(write, self.report.settings, self.sources.settings)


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
        fetching(sources, {}, progress) as sources,
        translated("The import's temporary file (TMPDIR moves it)"),
        closing(Spool()) as spool,
    ):
        choices = replace(sources.choices, attachments=settings["attachments"], message_ids=settings["message_ids"])
        sources, report = replace(sources, choices=choices), Report(settings=settings)
        skipping = Skipping(sources.fetched or (), lineage, report)
        read = Input(sources, {kind.name: kind(choices) for kind in FORMATS}, spool, report, skipping)
        _read(sources, read, corpus is not None, progress)
        if sources.strict and report.rejections:
            raise _strict_refusal(report)
        # A mail server takes success for delivery, and would drop the only copy of the mail.
        if STANDARD_INPUT in sources.paths and report.read == len(report.rejections) == 1:
            raise UnreadableInput(f"Standard input was rejected: {report.rejections[0][1]}. Nothing was changed.")
        yield read


def _read(sources: Sources, read: Input, may_be_empty: bool, progress: Progress) -> None:
    choices, report = sources.choices, read.report
    work = batches(record for source in sources.fetched or () for record in _records_of(source, read, may_be_empty))
    channels, selected = set[str](), read.selected
    for drafted in _drafted(work, choices, sources.jobs):
        read.spool.add(drafted.rows, drafted.ancestry)
        for sha256, data in drafted.files.items():
            read.spool.files[sha256] = data
        read.unconfirmed |= drafted.unconfirmed
        channels |= drafted.channels
        selected |= drafted.selected
        _count(drafted, read)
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


def _count(drafted: Drafted, read: Input) -> None:
    report, parts = read.report, read.skipping.parts
    report.read += len(drafted.rows) + len(drafted.exclusions) + len(drafted.rejections)
    for part, reason in drafted.exclusions:
        report.exclusions[reason] += 1
        parts[part].excluded += 1
    for part, place, reason in drafted.rejections:
        report.rejections.append((place, reason))
        read.skipping.rejected.add(part)
    for part in drafted.withholding:
        parts[part].withholds = True
    for part, channel in drafted.unnamed:
        report.unnamed_channels[channel] += 1
        # Unlike --only, the known channels may change while the cursor stays.
        parts[part].is_open |= not read.sources.choices.only


def _drafted(work: Iterator[list[SourceRecord]], choices: Choices, jobs: int) -> Iterator[Drafted]:
    """Draft the batches in order. Workers start only for a large input, and leave the rest of a heavy batch to us."""
    first = deque(islice(work, _BATCHES_WORTH_WORKERS))
    jobs = jobs if len(first) == _BATCHES_WORTH_WORKERS else 1
    work = chain((first.popleft() for _ in range(len(first))), work)
    for drafted in in_processes(partial(draft_batch, choices), work, jobs):
        yield drafted
        while drafted.rest:
            yield (drafted := draft_batch(choices, drafted.rest))


def _records_of(source: Fetched, read: Input, may_be_empty: bool) -> Iterator[SourceRecord]:
    """Gives the records of a source that have to be read, and refuses a source that has nothing of a known format."""
    seen = _Seen()
    for found in source.files:
        entry = Found(found.label, "") if isinstance(found, Unread) else found
        yield from read.skipping.records(source, entry, partial(_records_in, found, source.label, read, seen))
    if read.skipping.is_partly_read(source):
        read.met.update(source.cursor.formats)
        read.selected.update(source.cursor.selected)
        read.unconfirmed.update(source.cursor.personal_lists)
    elif not seen.has_records and (seen.hint or not may_be_empty):
        hint = seen.hint or " It is empty, or holds only an export's lists."
        *others, last = (kind.description for kind in reversed(FORMATS))
        wanted = f"{', '.join(others)} or {last}"
        raise UnreadableInput(
            f"Found nothing to import in {source.label}.{hint} Give {wanted}, as a file, folder or zip."
        )


def _records_in(
    entry: Found | Unread, given: str, read: Input, seen: _Seen, start: Start | None
) -> Generator[SourceRecord, None, None]:
    """Offers a file, or each file in it, to the source formats, and gives the records of the one that knows it."""
    if isinstance(entry, Found) and not os.path.exists(entry.path):
        return  # A mail reader has moved it within its Maildir since it was found.
    for found in [entry] if isinstance(entry, Unread) else files_within(on_disk(entry.label, entry.path, start)):
        if not isinstance(found, Unread):
            file, head = found
            offers = ((name, source.records(file, head, given)) for name, source in read.formats.items())
            name, records = next((offer for offer in offers if offer[1] is not None), ("", None))
            if records is not None:
                seen.has_records = True
                read.met.add(name)
                can_seek = len(head) == HEAD_BYTES and file.is_plain(head)
                for record in _until_damage(file, records):
                    record.start = record.start if can_seek else None
                    yield record
                continue
            if any(file.path.name in kind.companions for kind in FORMATS) or head.strip() in (b"", b"[]"):
                continue
            found = _unrecognised(file, head, read.formats)
        seen.hint = seen.hint or f" {found.label}: {found.reason}."
        if found.damaged:
            yield rejected(found.label, "whole file", found.reason)
        else:
            read.report.skip(found.label, found.reason)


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
    return UnreadableInput(
        f"{len(report.rejections):,} of {report.read:,} records were rejected, so --strict changed nothing. "
        f"Mend them, or run without --strict.{''.join(lines)}",
        rejections=[{**place._asdict(), "reason": reason} for place, reason in report.rejections],
    )
