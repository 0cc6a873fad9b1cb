"""Turns records into drafts that are fit to publish. This is the work that runs on every core."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from archiver.format.events import MAIL_ID_HASH, MAX_EVENT_BYTES, is_mail_id
from archiver.importers.attachments.naming import take_files, write_lines
from archiver.importers.diffs import trimmed
from archiver.importers.drafts import Choices, Draft, Excluded, Part, RecordPlace, Rejected, SourceRecord, time_of
from archiver.importers.edits import EDITED_AT
from archiver.importers.formats import FORMATS
from archiver.importers.privacy import AS_WRITTEN, Redacted, Spelling, redact
from archiver.importers.spool import Row, encoded_drafts

_BATCH_BYTES = 3 * 2**19
_BATCH_RECORDS = 1000
_BATCH_FILE_BYTES = 8 * 2**20
_STEP_BYTES = 2**18
_ENVELOPE_BYTES = 4096
"""An event needs less than this for everything other than its texts."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]+")
_FINAL = (Draft, Exception)
_FORMATS = {kind.name: kind for kind in FORMATS}


class Drafted(NamedTuple):
    rows: list[Row]
    encoded: bytes
    """The drafts to which `rows` point."""
    records: int
    """The number of records that the drafts stand for."""
    ancestry: set[tuple[str, str]]
    """Pairs of an ancestor that a draft names, but that is not in the batch, and that ancestor's parent."""
    exclusions: list[tuple[Part, str]]
    """Each exclusion and rejection begins with its record's part."""
    rejections: list[tuple[Part, RecordPlace, str]]
    withholding: set[Part]
    """The parts that have a withdrawn draft."""
    unnamed: list[tuple[Part, str]]
    """The part and the channel of each chat message that is left out only because nobody named its channel."""
    channels: set[str]
    """The names of all channels that were met, whether --only selects them or not."""
    selected: set[tuple[str, str]]
    """Each value of --only that selected something, with the unconfirmed channel that it selected, if any."""
    unconfirmed: set[str]
    files: dict[str, bytes]
    """The attachments of the drafts, by their SHA-256."""
    rest: list[SourceRecord]
    """The records that were not read, because the files of those before them already take much memory."""


def record_batches(records: Iterable[SourceRecord]) -> Iterator[list[SourceRecord]]:
    """Group the records, ending a batch with a file where possible: exact copies in one batch are read only once."""
    batch, size = list[SourceRecord](), 0
    for record in records:
        limit = _BATCH_BYTES if batch and record.file == batch[-1].file else _BATCH_BYTES // 3
        if size >= limit or len(batch) >= _BATCH_RECORDS:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += record.size
    if batch:
        yield batch


def draft_batch(choices: Choices, batch: list[SourceRecord]) -> Drafted:
    """Each stage runs over many records before the next begins, which keeps its code in the processor's caches."""
    drafted = Drafted([], b"", 0, set(), [], [], set(), [], set(), set(), set(), {}, [])
    refusals: list[tuple[SourceRecord, Exception]] = []
    drafts = []
    for draft, copies in _read(batch, choices, drafted, refusals):
        try:
            drafted.files.update(_make_public(draft, choices))
        except Exception as error:
            refusals += [(record, _refusal_for(error)) for record in copies]
        else:
            places = [(_without_surrogates(one.file), one.position, one.part, one.turn) for one in copies]
            (draft.file, draft.position, draft.part, draft.turn), *draft.repeats = places
            drafts.append(draft)
    for record, refusal in sorted(refusals, key=lambda refused: (refused[0].part, refused[0].turn)):
        if isinstance(refusal, Excluded):
            drafted.exclusions.append((record.part, str(refusal)))
        else:
            place = RecordPlace(_without_surrogates(record.file), record.position)
            drafted.rejections.append((record.part, place, str(refusal)))
    return _with_drafts(drafted, drafts)


def _read(
    batch: list[SourceRecord], choices: Choices, drafted: Drafted, refusals: list[tuple[SourceRecord, Exception]]
) -> list[tuple[Draft, list[SourceRecord]]]:
    """Return each draft with the records that it stands for, which are exact copies of each other."""
    by_content: dict[Hashable, list[SourceRecord]] = {}
    for record in batch:
        by_content.setdefault(id(record) if record.sameness is None else record.sameness, []).append(record)
    different, found, file_bytes = list(by_content.values()), [], 0
    contents = _after_steps([copies[0] for copies in different], choices)
    for number, (copies, content) in enumerate(zip(different, contents, strict=True)):
        if file_bytes > _BATCH_FILE_BYTES and choices.attachments:
            drafted.rest.extend(chain.from_iterable(different[number:]))
            break
        try:
            if isinstance(content, Excluded | Rejected):
                raise content
            draft = content if isinstance(content, Draft) else copies[0].read(content, choices)
            draft.part = copies[0].part
            _select(draft, choices, drafted)
        except Exception as error:
            refusals += [(record, _refusal_for(error)) for record in copies]
        else:
            found.append((draft, copies))
            for file in draft.files:
                file_bytes += len(file.data or b"")
    return found


def _after_steps(records: list[SourceRecord], choices: Choices) -> Iterator[object]:
    """Yield what the `steps` of each record make of its content. A draft or a refusal ends them early."""
    for some in _runs_of(records):
        contents = [record.content for record in some]
        for steps in zip_longest(*(record.steps for record in some)):
            for number, step in enumerate(steps):
                if step and not isinstance(contents[number], _FINAL):
                    try:
                        contents[number] = step(contents[number], choices)
                    except Exception as error:
                        contents[number] = _refusal_for(error)
        yield from contents


def _runs_of(records: list[SourceRecord]) -> Iterator[list[SourceRecord]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += record.size
        if size >= _STEP_BYTES or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _refusal_for(error: Exception) -> Exception:
    """A parser may fail on odd input, and one message must not end the run. The result holds no traceback."""
    if isinstance(error, MemoryError):
        raise error
    if isinstance(error, Excluded | Rejected):
        return type(error)(str(error))
    return Rejected(f"it cannot be read ({type(error).__name__}: {str(error)[:200]})")


def _with_drafts(drafted: Drafted, drafts: list[Draft]) -> Drafted:
    present, ancestry = {draft.message_id for draft in drafts}, set[tuple[str, str]]()
    for draft in drafts:
        if draft.unconfirmed:
            drafted.unconfirmed.add(draft.unconfirmed)
        if draft.withdrawn:
            drafted.withholding.update([draft.part], (part for _, _, part, _ in draft.repeats))
        elif _FORMATS[draft.source].threads_through_missing:
            ancestry.update(pairwise(reversed(draft.ancestors)))
    rows, encoded = encoded_drafts(drafts)
    records = sum(1 + len(draft.repeats) for draft in drafts)
    absent = {pair for pair in ancestry if pair[0] not in present}
    return drafted._replace(rows=rows, encoded=encoded, records=records, ancestry=absent)


def _select(draft: Draft, choices: Choices, drafted: Drafted) -> None:
    """Raises `Excluded` for a draft whose channel --only does not name."""
    channel, is_chat = _without_surrogates(draft.channel or ""), not _FORMATS[draft.source].takes_channel_option
    if not choices.only:
        is_unknown = choices.known_chat is not None and channel.casefold() not in choices.known_chat
        if is_chat and is_unknown and not draft.withdrawn:
            drafted.unnamed.append((draft.part, channel))
            raise Excluded(f"in {channel}, a new channel that is not named yet")
        return
    drafted.channels.add(channel)
    named = choices.selects(channel, *draft.channel_names)
    drafted.selected.update((name, draft.unconfirmed or "") for name in named)
    # `amend` has to learn of private mail that an earlier run published, whichever lists are chosen.
    if not named and (is_chat or not draft.withdrawn):
        if is_chat and not draft.withdrawn:
            drafted.unnamed.append((draft.part, channel))
        raise Excluded(f"in {draft.unconfirmed or channel}, which --only does not name")
    draft.unconfirmed = None


def _make_public(draft: Draft, choices: Choices) -> dict[str, bytes]:
    """Redact the draft and check its size, and return its attachments. All that is imported passes through here."""
    spelling, keep = draft.spelling, choices.keep_addresses
    # Archives rewrite the addresses in senders and bodies, but not those in subjects.
    for name, line_spelling in (("author", spelling), ("title", AS_WRITTEN), ("channel", AS_WRITTEN)):
        if line := getattr(draft, name):
            line, findings = _redacted_line(line, name, line_spelling, keep)
            setattr(draft, name, line)
            draft.redactions += findings
    attachments, files = take_files(draft, choices) if draft.files else ({}, {})
    if len(draft.body) <= MAX_EVENT_BYTES:
        body = _without_surrogates(draft.body)
        draft.body, findings = redact(body.replace("\0", "") if "\0" in body else body, spelling, keep)
        draft.redactions += findings
    if attachments:
        write_lines(draft, attachments)
    draft.body, draft.author = trimmed(draft.body), draft.author or "unknown"
    _limit_metadata(draft, choices)
    texts = [draft.body, draft.author, draft.title or "", draft.channel or ""]
    if draft.archived or draft.mentions or draft.old_paths:
        texts += (draft.message().metadata or {}).values()
    # JSON spells a character in at most six bytes.
    if sum(map(len, texts)) * 6 > MAX_EVENT_BYTES - _ENVELOPE_BYTES:
        size = len(draft.body) if len(draft.body) > MAX_EVENT_BYTES else len(msgspec.json.encode(texts))
        if size > MAX_EVENT_BYTES - _ENVELOPE_BYTES:
            raise Rejected(f"its text has {size:,} bytes; the limit is {MAX_EVENT_BYTES - _ENVELOPE_BYTES:,}")
    if "\ufffd" in draft.body and not any(guess.startswith("charset") for guess in draft.guesses):
        draft.guesses.append("charset: some characters are unreadable")
    # With the time of the last edit on record, `amend` never goes back to the text of an older export.
    if draft.revision and _FORMATS[draft.source].has_edits:
        draft.metadata[EDITED_AT] = time_of(draft.revision)
    return files


def _limit_metadata(draft: Draft, choices: Choices) -> None:
    """Drop the identifiers that the settings withhold or that have a wrong form, and the mentions that were masked."""
    if not choices.message_ids:
        draft.metadata.pop(MAIL_ID_HASH, None)
    if draft.mail_id and not (choices.message_ids and is_mail_id(draft.mail_id)):
        draft.mail_id = None
    if draft.mentions:
        draft.mentions = sorted({mention for mention in draft.mentions if mention in draft.body})
    if draft.old_paths:
        draft.old_paths = sorted(set(map(_without_surrogates, draft.old_paths)))
    draft.author_id = _without_surrogates(draft.author_id)


@lru_cache(4096)
def _redacted_line(text: str, field: str, spelling: Spelling, keep_addresses: bool) -> Redacted:
    text, findings = redact(_CONTROL.sub(" ", _without_surrogates(text)).strip(), spelling, keep_addresses)
    return Redacted(text, [replace(found, field=field) for found in findings])


def _without_surrogates(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
