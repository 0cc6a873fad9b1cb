"""Tells each file's format from its content, and gives the records beneath a path."""

from collections.abc import Iterator

from archiver.errors import InvalidInput
from archiver.importers.chat.discord import Discord
from archiver.importers.chat.slack import Slack
from archiver.importers.chat.zulip import Zulip
from archiver.importers.drafts import Choices, Record, rejected
from archiver.importers.files import DAMAGE, File, Unread, files_under
from archiver.importers.mail.reader import mail_records, should_be_mail
from archiver.importers.report import Report

_FORMATS = "mbox, pipermail, Maildir, .eml, a Slack export, zulip-archive JSON or DiscordChatExporter JSON"
_COMPANIONS = Slack.companions | Zulip.companions


class Recogniser:
    def __init__(self, choices: Choices, report: Report) -> None:
        self._choices = choices
        self._report = report
        self._chats = [Discord(choices), Zulip(choices), Slack(choices)]

    def records_under(self, path: str) -> Iterator[Record]:
        recognised, hint = False, ""
        for found in files_under(path):
            if not isinstance(found, Unread):
                file, head = found
                records = self._records(file, head, path)
                if records is not None:
                    recognised = True
                    yield from _until_damage(file, records)
                    continue
                if file.path.name in _COMPANIONS or head.strip() in (b"", b"[]"):
                    continue
                found = self._complaint(file, head) or _unrecognised(file, head)
            hint = hint or f" {found.label}: {found.reason}."
            if found.damaged:
                yield rejected(found.label, "whole file", found.reason)
            else:
                self._report.skip(found.label, found.reason)
        if not recognised:
            hint = hint or " It is empty, or holds only an export's lists."
            raise InvalidInput(f"Found nothing to import in {path}.{hint} Give {_FORMATS}, as a file, folder or zip.")

    def _records(self, file: File, head: bytes, given: str) -> Iterator[Record] | None:
        for chat in self._chats:
            if (records := chat.records(file, head, given)) is not None:
                return records
        return None if head.lstrip().startswith(b"{") else mail_records(file, head, given)

    def _complaint(self, file: File, head: bytes) -> Unread | None:
        reasons = (chat.complaint(file, head) for chat in self._chats)
        return next((Unread(file.label, reason, damaged=True) for reason in reasons if reason), None)


def _unrecognised(file: File, head: bytes) -> Unread:
    """Where its name or place says that it should hold messages, it counts as a rejection."""
    if head.startswith(b"From ") and b"\r" in head and b"\n" not in head:
        return Unread(file.label, "an mbox whose lines end in CR alone; convert them with tr '\\r' '\\n'", damaged=True)
    if should_be_mail(file):
        return Unread(file.label, "expected a mail, but it starts with no mail headers", damaged=True)
    if b'"history_lineage"' in head.partition(b"\n")[0]:
        return Unread(file.label, "an event export, which `archiver publish` and `archiver restore` take as it is")
    return Unread(file.label, "not a known format")


def _until_damage(file: File, records: Iterator[Record]) -> Iterator[Record]:
    position = "the start"
    try:
        for record in records:
            position = record.position
            yield record
    except DAMAGE as error:
        yield rejected(file.label, f"after {position}", f"the file is damaged or cut short ({error})")
