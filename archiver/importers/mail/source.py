"""Mail as a source format: the records of an mbox, of a public-inbox, or of a file that holds one mail."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from archiver.format.events import MessageCreated
from archiver.importers.drafts import AttachedFile, Choices, SourceRecord, excluded, rejected, time_of
from archiver.importers.files import File
from archiver.importers.lookups import Lookups
from archiver.importers.mail import identity, mailboxes, mbox, public_inbox, relatives, scrubbed
from archiver.importers.mail.evidence import evidence_of
from archiver.importers.mail.locks import locked
from archiver.importers.mail.pipermail_pages import PipermailPages
from archiver.importers.mail.reader import STEPS, RawMail, draft_of
from archiver.importers.report import Report
from archiver.importers.saved_files import saved_file
from archiver.importers.source_format import Copies, SourceFormat

# Apple Mail puts the mail's length before it and a property list after it.
_EMLX = re.compile(rb"(\d{1,10}) *\n")
_SAVED_PATH = re.compile(scrubbed.PATH.encode())


class Mail(SourceFormat):
    name = "mail"
    description = "mbox, pipermail, Maildir, public-inbox, .eml"
    companions = mailboxes.SERVER_FILES | public_inbox.FILES
    reads_companions = False
    takes_channel_option = True
    has_edits = False
    threads_through_missing = True

    distinct = staticmethod(identity.distinct)
    pair = staticmethod(identity.pair)
    corrected = staticmethod(identity.corrected)
    find_relative = staticmethod(relatives.find_relative)
    may_join = staticmethod(relatives.may_join)

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._pages = PipermailPages()

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        if head.lstrip().startswith(b"{"):
            return None
        if file.path.name == "HEAD" and "objects" in file.tree.names_in(file.path.parent):
            return _of_repository(file, given)
        counted = _EMLX.match(head)
        if mbox.is_mail(head[counted.end() :] if counted else head):
            records = _single(file, mailboxes.place_of(file, head, given))
        elif mbox.is_mbox(head):
            records = self._of_mbox(file, mailboxes.place_of(file, head, given))
        else:
            return iter(()) if self._pages.is_page(file) else None
        if reason := mailboxes.excluded_by_place(file, given):
            return (excluded(record.file, record.position, reason) for record in records)
        return records

    def _of_mbox(self, file: File, place: mailboxes.MailPlace) -> Iterator[SourceRecord]:
        with locked(file), file.open() as stream:
            old_paths = self._pages.old_paths(file, place.folder_list)
            for entry in mbox.split_mbox(stream, file.start):
                record = self._of_entry(file, entry, place, old_paths.get(entry.line, ()))
                record.start = entry.start
                yield record

    def _of_entry(
        self, file: File, entry: mbox.MboxEntry, place: mailboxes.MailPlace, pages: tuple[str, ...]
    ) -> SourceRecord:
        position = f"line {entry.line}"
        if not entry.separator:
            return rejected(file.label, "line 1", "text before the first mail; the file may have lost its start")
        if entry.unfinished and not self.choices.include_unfinished:
            reason = f"left for the next run: the last mail of {file.label} {entry.unfinished}"
            return replace(excluded(file.label, position, f"{reason} (--include-unfinished takes it)"), is_cut=True)
        if entry.mail is None:
            return _record(file.label, position, None)
        saved = _saved_files(file, entry.mail) if self.choices.attachments else ()
        mail = RawMail(entry.mail, place, entry.separator, entry.has_own_time, saved, old_paths=pages)
        return _record(file.label, position, mail)

    def hand_over(self) -> Any:
        pages, self._pages = self._pages, PipermailPages()
        return pages

    def take_over(self, learned: Any) -> None:
        self._pages.update(learned)

    def finish(self, report: Report) -> None:
        report.old_pages += self._pages.matched()
        report.unmatched_pages += self._pages.unmatched()

    def complaint(self, file: File, head: bytes) -> str | None:
        if file.path.suffix.lower() in (".eml", ".emlx", ".mbox") or file.path.parent.name in ("cur", "new"):
            return "expected a mail, but it starts with no mail headers"
        return None

    def stored_elsewhere(self, messages: list[Copies], corpus: Lookups) -> Iterator[MessageCreated]:
        """Version 0.1 named a mail without a Message-ID by its bytes, which mail readers change."""
        senders = {(best.microseconds, best.author) for best, *_ in messages if not evidence_of(best).has_id}
        for microseconds, author in sorted(senders):
            for event in corpus.at_time(time_of(microseconds)):
                if (event.data.author, (event.data.metadata or {}).get("source")) == (author, self.name):
                    yield event


def _single(file: File, place: mailboxes.MailPlace) -> Iterator[SourceRecord]:
    with file.open() as stream:
        data = stream.read(mbox.MAX_MAIL_BYTES + 1)
    is_too_long = len(data) > mbox.MAX_MAIL_BYTES
    if counted := _EMLX.match(data):
        data = data[counted.end() : counted.end() + int(counted[1])]
    yield _record(file.label, "line 1", None if is_too_long else RawMail(data.lstrip(), place))


def _saved_files(mbox_file: File, mail: bytes) -> tuple[AttachedFile, ...]:
    """Reads the files of a pipermail tree that a mail names, up to the size that a whole mail may have."""
    if b"attachments/" not in mail:
        return ()
    saved, room = [], mbox.MAX_MAIL_BYTES
    for path in dict.fromkeys(map(bytes.decode, _SAVED_PATH.findall(mail))):
        if room > 0:
            saved.append(saved_file(mbox_file, mbox_file.path.parent, path, path))
            room -= len(saved[-1].data or b"")
    return tuple(saved)


def _of_repository(head: File, given: str) -> Iterator[SourceRecord]:
    """Gives nothing for a git repository that is no public-inbox."""
    label, place = os.path.dirname(head.label), mailboxes.MailPlace(False, public_inbox.inbox_name(head), "", 0)
    with public_inbox.on_disk(head) as git_directory:
        epoch = public_inbox.Epoch(git_directory, label)
        if not epoch.holds_mail():
            if git_directory.name == ".git":
                yield rejected(label, "whole folder", "no public-inbox; name the file m or d beside it if that is mail")
            return
        # A mail may be withdrawn in a later epoch, which counts even if the operator did not name it.
        later = [other for other in epoch.later_epochs() if not other.folder.is_relative_to(Path(given).resolve())]
        withdrawals = (other.mails([commit for commit in other.commits() if commit.withdraws]) for other in later)
        for commit, data in chain(epoch.mails(epoch.commits()), *withdrawals):
            yield _of_commit(label, commit, data, place)


def _of_commit(label: str, commit: public_inbox.Commit, data: bytes | None, place: mailboxes.MailPlace) -> SourceRecord:
    position = f"commit {commit.id[:12]}"
    if not commit.blob:
        return rejected(label, position, "the repository lacks its mail; clone it without --filter")
    mail = None if data is None else RawMail(data, place, turn=commit.turn, is_withdrawn=commit.withdraws)
    return _record(label, position, mail)


def _record(label: str, position: str, mail: RawMail | None) -> SourceRecord:
    if mail is None:
        return rejected(label, position, f"the mail is over the limit of {mbox.MAX_MAIL_BYTES:,} bytes")
    size = len(mail.data) + sum(len(file.data or b"") for file in mail.saved)
    return SourceRecord(label, position, draft_of, mail, size, sameness=mail, steps=STEPS)
