"""Makes the `mailto:` links with which readers answer a mail on its list (RFC 6068)."""

import re
from urllib.parse import quote

from archiver.render import labels

_IS_REPLY = re.compile(r"(?:\[[^\]]*\] ?)*re:", re.IGNORECASE)


def reply_link(address: str, subject: str, thread: list[str]) -> str:
    """`thread` holds the Message-IDs of some of the mail's ancestors, oldest first, and lastly its own."""
    subject = labels.clip(subject, 2 * labels.TITLE_LENGTH)
    fields = {
        "subject": subject if _IS_REPLY.match(subject) else f"Re: {subject}",
        "In-Reply-To": f"<{thread[-1]}>",
        "References": " ".join(f"<{one}>" for one in thread),
    }
    query = "&".join(f"{name}={quote(value, safe='@')}" for name, value in fields.items())
    return f"mailto:{quote(address, safe='@')}?{query}"
