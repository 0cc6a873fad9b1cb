"""Learns from a mail how the archive that it came from spells addresses.

Pipermail replaces the at sign in the sender and in the body with the word for "at" in the list's language, and leaves
the subject alone. So a mail's own sender shows the word. HyperKitty writes "(a)" in the body only, and is known by the
few headers that it exports.
"""

import re
from email.message import Message

from archiver.importers.privacy import Spelling
from archiver.importers.privacy.address_forms import MANGLED

# The word may be several words, may lack its spaces if it is not ASCII, and in Portuguese is nothing but a space.
_REWRITTEN_SENDER = re.compile(
    rb"[!#-'*-;=?A-~]++(?P<sign> (?:[^\s@<>()\".,]{1,16}+ ){0,3}?|[\x80-\xff]{1,16}+ ?| [\x80-\xff]{1,16}+)"
    rb"(?:[\w-]++(?:\.[\w-]++)++|(?<= at )[\w-]++)(?: \(| ++(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) |\s*+\Z)"
)
_PIPERMAIL_HEADERS = {"from", "date", "subject", "in-reply-to", "references", "message-id"}
_HYPERKITTY_HEADERS = _PIPERMAIL_HEADERS | {"to", "mime-version", "content-type", "content-transfer-encoding"}
# These are Mailman's translations, for a mail whose sender has no address to show which of them is in use.
_SPACED_WORDS = ("at", "a", "a bildua", "em", "en", "la", "na", "op", "w", "tại", "на", "στο", "عند", "ב")
_MAILMAN_SIGNS = (*(f" {word} " for word in _SPACED_WORDS), "在", "於", "در")


def spelling_of(separator: bytes, mail: Message) -> Spelling:
    """`separator` is the mail's `From ` line in its mbox, and is empty for a mail in a file of its own."""
    names = set(map(str.lower, mail.keys()))
    sender = str(mail.get("from", ""))
    signs: tuple[str, ...] = ()
    shown = _REWRITTEN_SENDER.match(separator.removeprefix(b"From "))
    if not shown and "received" not in names and sender.endswith(")"):
        shown = _REWRITTEN_SENDER.match(sender.encode("utf-8", "surrogateescape"))
    if shown:
        signs = (_decoded(shown["sign"]),)
    elif MANGLED.search(sender):
        signs = (" at ",)
    elif separator and names <= _PIPERMAIL_HEADERS and "@" not in sender and sender.endswith(")"):
        signs = _MAILMAN_SIGNS
    if separator and {"to", "content-type"} <= names <= _HYPERKITTY_HEADERS:
        signs += ("(a)",)
    return Spelling(signs)


def _decoded(sign: bytes) -> str:
    try:
        return sign.decode()
    except UnicodeDecodeError:
        return sign.decode("ascii", "replace")
