"""Learns from a mail how the archive that it came from spells addresses."""

from email.message import Message

from archiver.importers.privacy import Spelling


def spelling_of(separator: bytes, mail: Message) -> Spelling:
    """`separator` is the mail's `From ` line in its mbox, and is empty for a mail in a file of its own."""
    return Spelling(" at ") if b" at " in separator else Spelling()
