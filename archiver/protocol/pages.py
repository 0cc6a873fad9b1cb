"""Works out the address of a message's page, for code that links to a site without rendering it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from archiver.errors import InvalidInput

PAGE_MESSAGES = 200
PAGE_BYTES = 2**20
"""A conversation's page is full at that many messages, or that many bytes of events."""
_MAX_URL_LENGTH = 2000


@dataclass
class PageCounter:
    """Numbers the pages of one conversation. It must be given every message, in order of sequence."""

    page: int = 1
    messages: int = 0
    byte_count: int = 0

    def place(self, frame_length: int) -> int:
        """Return the page of the next message."""
        if self.messages >= PAGE_MESSAGES or self.byte_count >= PAGE_BYTES:
            self.page, self.messages, self.byte_count = self.page + 1, 0, 0
        self.messages += 1
        self.byte_count += frame_length
        return self.page


def conversation_path(conversation_id: str, page: int = 1) -> str:
    return f"c/{conversation_id[:2]}/{conversation_id}{f'-{page}' if page > 1 else ''}.html"


def message_path(conversation_id: str, page: int, message_id: str) -> str:
    return f"{conversation_path(conversation_id, page)}#m-{message_id}"


def base_url_in(text: str) -> str:
    """Check a site's address, and return it with a final slash."""
    try:
        parts = urlsplit(text)
        is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and "@" not in parts.netloc
    except ValueError:
        is_usable = False
    if not is_usable or len(text) > _MAX_URL_LENGTH or not text.isprintable() or set(text) & set(" ?#"):
        raise InvalidInput("The base URL must be the site's public address, such as https://example.org/talk/.")
    return text.rstrip("/") + "/"
