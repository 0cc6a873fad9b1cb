"""Mail as a source format: the records of an mbox, or of a file that holds one mail."""

import re
from collections.abc import Iterator

from archiver.format.events import MessageCreated
from archiver.importers.drafts import SourceRecord, excluded, rejected, time_of
from archiver.importers.files import File
from archiver.importers.lookups import Lookups
from archiver.importers.mail import identity, mailboxes, mbox, relatives
from archiver.importers.mail.evidence import evidence_of
from archiver.importers.mail.locks import locked
from archiver.importers.mail.reader import RawMail, draft_of
from archiver.importers.source_format import Copies, SourceFormat

# Apple Mail puts the mail's length before it and a property list after it.
_EMLX = re.compile(rb"(\d{1,10}) *\n")


class Mail(SourceFormat):
    name = "mail"
    description = "mbox, pipermail, Maildir, .eml"
    companions = mailboxes.SERVER_FILES
    takes_channel_option = True
    has_edits = False
    threads_through_missing = True

    distinct = staticmethod(identity.distinct)
    pair = staticmethod(identity.pair)
    corrected = staticmethod(identity.corrected)
    find_relative = staticmethod(relatives.find_relative)
    may_join = staticmethod(relatives.may_join)

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        if head.lstrip().startswith(b"{"):
            return None
        counted = _EMLX.match(head)
        if mbox.is_mail(head[counted.end() :] if counted else head):
            records = _single(file, mailboxes.place_of(file, head, given))
        elif mbox.is_mbox(head):
            records = self._of_mbox(file, mailboxes.place_of(file, head, given))
        else:
            return None
        if reason := mailboxes.excluded_by_place(file, given):
            return (excluded(record.file, record.position, reason) for record in records)
        return records

    def _of_mbox(self, file: File, place: mailboxes.MailPlace) -> Iterator[SourceRecord]:
        with locked(file), file.open() as stream:
            for entry in mbox.split_mbox(stream):
                if not entry.separator:
                    yield rejected(file.label, "line 1", "text before the first mail; the file may have lost its start")
                elif entry.unfinished and not self.choices.include_unfinished:
                    reason = f"left for the next run: the last mail of {file.label} {entry.unfinished}"
                    yield excluded(file.label, f"line {entry.line}", f"{reason} (--include-unfinished takes it)")
                elif entry.mail is None:
                    yield _record(file, entry.line, None)
                else:
                    yield _record(file, entry.line, RawMail(entry.mail, place, entry.separator, entry.has_own_time))

    def complaint(self, file: File, head: bytes) -> str | None:
        if head.startswith(b"From ") and b"\r" in head and b"\n" not in head:
            return "an mbox whose lines end in CR alone; convert them with tr '\\r' '\\n'"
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
    yield _record(file, 1, None if is_too_long else RawMail(data.lstrip(), place))


def _record(file: File, line: int, mail: RawMail | None) -> SourceRecord:
    if mail is None:
        return rejected(file.label, f"line {line}", f"the mail is over the limit of {mbox.MAX_MAIL_BYTES:,} bytes")
    return SourceRecord(file.label, f"line {line}", draft_of, mail, len(mail.data), sameness=mail)
