"""Recognises the private notices that a list server sends to one subscriber, in whatever language."""

import re
from email.message import Message
from functools import lru_cache

from archiver.corpus.screening.words import lines_of
from archiver.importers.privacy import redact

# Whoever replies to such an address confirms a request, so the address carries the code.
_CONFIRMING_ADDRESS = re.compile(
    r"[-+](?:confirm|subconfirm|confsub|confunsub|[su]c)[-+.](?=[\w.-]*?\d)[\w.-]{12}", re.I
)
_SERVER_ADDRESS = re.compile(
    r"(?:[-+](?:request|bounces|owner|admin|confirm)|\b(?:mailman|majordomo|listserv|sympa))"
    r"(?:@|\(a\)| \S{1,12} |[^ -~])",
    re.IGNORECASE,
)
_CREDENTIALS = ("list password", "confirmation code", "personal link")
_LONGEST_NOTICE = 10_000


def is_private_notice(mail: Message, text: str) -> str | None:
    """Gives the reason for leaving the mail out, or None if the mail is no such notice."""
    # Mailman marks each mail that it writes itself, and no post or digest.
    if mail.get("x-list-administrivia", "").strip().lower() == "yes":
        return "a list server's private notice"
    sender = mail.get("from", "")
    is_confirming, is_server = _kind_of_address(sender, mail.get("reply-to", ""))
    if is_confirming:
        return "a list server's confirmation request"
    # Archives drop the mark. A digest also comes from the server's address, but it holds the headers of posts.
    if is_server and "list-post" not in mail and "\nSubject: " not in text:
        own_lines = (line.text for line in lines_of(text[:_LONGEST_NOTICE]) if not line.marked)
        own_text = "\n".join([mail.get("subject", ""), *own_lines])
        if any(finding.kind in _CREDENTIALS for finding in redact(own_text, keep_addresses=True).findings):
            return "a list server's notice with a password or a confirmation code"
    return None


@lru_cache(4096)
def _kind_of_address(sender: str, reply_to: str) -> tuple[bool, bool]:
    """Says whether a reply would confirm a request, and whether the sender is a list server."""
    return bool(_CONFIRMING_ADDRESS.search(f"{sender} {reply_to}")), bool(_SERVER_ADDRESS.search(sender))
