"""Decides which drafts are copies of each other, which the corpus already has, and which are new."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from archiver.corpus.view import PREFIX_LENGTH
from archiver.corpus.write import Write
from archiver.format.events import MessageCreated
from archiver.format.segment import event_of
from archiver.importers.authors import BARRED, Authors
from archiver.importers.corrections import correction_of, differs_in_text
from archiver.importers.drafts import Draft
from archiver.importers.ids import colliding_id, conversation_begun_by
from archiver.importers.lookups import Lookups
from archiver.importers.reading import Input
from archiver.importers.source_format import Copies, SourceFormat
from archiver.runtime.progress import Progress

_Pairs = list[tuple[MessageCreated, Copies]]


class Stored(NamedTuple):
    """A message of the corpus that the sources still have."""

    event: MessageCreated
    copies: Copies
    corrected: MessageCreated | None
    """What `amend` would put in its place, if anything."""


class Match(NamedTuple):
    """The outcome for all drafts that have one id: the stored messages among them, and the new ones."""

    claimed_id: str
    stored: list[Stored]
    new_copies: list[Copies]


class Matcher:
    def __init__(self, read: Input, write: Write, lookups: Lookups) -> None:
        self._read = read
        self._report = read.report
        self._write = write
        self._lookups = lookups
        self._is_empty = not write.at and not write.was_removed("")
        formats = (source for group in read.groups for source in group.formats.values())
        user_addresses = (pair for source in formats for pair in source.user_addresses)
        keep_addresses = all(group.sources.choices.keep_addresses for group in read.groups)
        self.authors = Authors(write, read.spool, keep_addresses, user_addresses)

    def matches(self, progress: Progress) -> Iterator[Match]:
        """Match each id, and count duplicates and exclusions. A single draft with a new id needs no match."""
        for done, (message_id, is_lone, repeats) in enumerate(self._read.spool.claimed_ids()):
            if done % 500 == 0:
                progress.step("Comparing messages", done)
            prefix = message_id[:PREFIX_LENGTH]
            stored = [] if self._is_empty else list(map(event_of, self._write.messages_with_prefix(prefix)))
            taken_down = not self._is_empty and self._write.was_removed(prefix)
            if stored or taken_down or not is_lone:
                yield self._match(message_id, stored, taken_down)
            else:
                self._report.duplicate += repeats

    def _match(self, claimed_id: str, stored: list[MessageCreated], taken_down: bool) -> Match:
        drafts = []
        for draft in self._read.spool.claims(claimed_id):
            if (name := draft.unconfirmed) and name != self._read.group_of(draft).personal_list:
                self._read.skipping.excluded[draft.part] += 1
                self._report.exclusions[f"one of several lists in a personal mailbox (--only {name} takes it)"] += 1
            else:
                drafts.append(draft)
        if not drafts:
            return Match(claimed_id, [], [])
        rules = self._read.group_of(drafts[0]).formats[drafts[0].source]
        messages = rules.distinct(drafts)
        found = [] if self._is_empty else self._found_in_corpus(rules, stored, messages)
        paired = {id(copies) for _, copies in found}
        new = []
        for copies in messages:
            best = copies[0]
            is_removed = taken_down or any(self._write.was_removed(other) for other in _former_ids(copies))
            # A copy under another name may be a forgery, and decides nothing about the mail.
            own = [draft for draft in copies if draft.author == best.author]
            if not best.withdrawn and any(self.authors.is_barred(draft.author_id, draft.author) for draft in own):
                best.withdrawn = BARRED
            if len(copies) > 1:
                best.old_paths = sorted({path for draft in copies for path in draft.old_paths})
                best.mail_id = best.mail_id if all(draft.mail_id for draft in own) else None
            if reason := best.withdrawn or (is_removed and "taken down earlier"):
                self._report.exclusions[reason] += len(copies)
                for draft in copies:
                    self._read.skipping.excluded[draft.part] += 1
                continue
            if id(copies) not in paired:
                new.append(copies)
                self._note_edits(rules, claimed_id, copies[0].body, copies[1:])
            self._report.duplicate += len(copies) - (id(copies) not in paired)
        self._give_ids(claimed_id, [copies[0] for copies in new], {event.data.message_id for event in stored})
        return Match(claimed_id, [self._stored(rules, event, copies) for event, copies in found], new)

    def _found_in_corpus(self, rules: SourceFormat, stored: list[MessageCreated], messages: list[Copies]) -> _Pairs:
        found = _paired(rules, stored, messages)
        for copies in messages:
            records = filter(None, map(self._write.message, _former_ids(copies)))
            found += [(event_of(record), copies) for record in records]
        paired = {id(copies) for _, copies in found}
        unknown = [copies for copies in messages if id(copies) not in paired]
        return found + _paired(rules, list(rules.stored_elsewhere(unknown, self._lookups)), unknown)

    def _give_ids(self, claimed_id: str, drafts: list[Draft], taken: set[str]) -> None:
        attempts: dict[int, Iterator[int]] = {}
        for draft in drafts:
            while draft.message_id in taken:
                attempt = next(attempts.setdefault(draft.microseconds, count()))
                draft.message_id = colliding_id(claimed_id, draft.microseconds, attempt)
            taken.add(draft.message_id)
            if draft.message_id != claimed_id:
                self._report.collisions += not draft.former_ids
                if not draft.ancestors:
                    draft.conversation_id = conversation_begun_by(draft.message_id)

    def _stored(self, rules: SourceFormat, event: MessageCreated, copies: Copies) -> Stored:
        message_id, best = event.data.message_id, copies[0]
        for draft in copies:
            self.authors.identify(draft, event.data.author)
        corrected = correction_of(event, copies, rules, self._write, self._read.spool.files)
        # Where only the names in mentions differ, nothing is corrected.
        if not best.withdrawn and (corrected or not best.mentions) and not self._write.was_removed(message_id):
            self._note_edits(rules, message_id, event.data.body, [best])
        self._report.amendable += bool(corrected)
        for draft in copies if corrected else ():
            self._read.skipping.open.add(draft.part)
        return Stored(event, copies, corrected)

    def _note_edits(self, rules: SourceFormat, message_id: str, kept: str, others: list[Draft]) -> None:
        for draft in others if rules.has_edits else ():
            if differs_in_text(draft.body, kept):
                self._report.edits.append((draft.place, message_id))


def _former_ids(copies: Copies) -> set[str]:
    return {other for draft in copies for other in draft.former_ids}


def _paired(rules: SourceFormat, stored: list[MessageCreated], messages: list[Copies]) -> _Pairs:
    pairs = zip(stored, rules.pair(stored, messages), strict=True) if stored else ()
    return [(event, copies) for event, copies in pairs if copies]
