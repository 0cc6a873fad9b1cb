"""The paths of pages. Untrusted text becomes a path here and nowhere else."""

import re
import unicodedata
from hashlib import sha256
from urllib.parse import quote

from archiver.format.caching import cached_if_short

ABOUT = "about.html"
SITE_FEED = "feed.atom"

_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])\Z)[a-z0-9][a-z0-9-]{0,39}")
"""A channel name that is safe as a folder name, on Windows too."""


def conversation(conversation_id: str, page: int = 1) -> str:
    return f"c/{conversation_id[:2]}/{conversation_id}{'' if page == 1 else f'-{page}'}.html"


def conversation_file(conversation_id: str, page: int = 1) -> str:
    return conversation(conversation_id, page).rpartition("/")[2]


def message(conversation_id: str, page: int, message_id: str) -> str:
    return f"{conversation(conversation_id, page)}#m-{message_id}"


@cached_if_short
def channel_folder(name: str) -> str:
    """`r-devel` keeps its name. `R Devel` becomes `r-devel_` and a digest, and no plain name has an underscore."""
    if not name:
        return "channels/no_channel/"
    if _PLAIN_NAME.fullmatch(name):
        return f"channels/{name}/"
    letters = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall("[a-z0-9]+", letters))[:24].rstrip("-") or "channel"
    return f"channels/{slug}_{sha256(name.encode()).hexdigest()[:16]}/"


def channel(name: str) -> str:
    return f"{channel_folder(name)}index.html"


def channel_feed(name: str) -> str:
    return f"{channel_folder(name)}feed.atom"


def channel_search(name: str) -> str | None:
    return f"search.html?channel={quote(name, safe='')}" if 0 < len(name) <= 200 else None


def month(name: str, year_and_month: str, page: int = 1) -> str:
    return f"{channel_folder(name)}{year_and_month}{'' if page == 1 else f'-page-{page}'}.html"


def site_month(year_and_month: str) -> str:
    return f"channels/{year_and_month}.html"


def author_identity(key: str | None, name: str) -> str:
    """Return the 32 hex digits that stand for a person: their `archiver.author`, or else a digest of their name."""
    return key or _name_digest(name)


@cached_if_short
def _name_digest(name: str) -> str:
    return sha256(f"name:{name}".encode()).hexdigest()[:32]


def author(identity: str, page: int = 0) -> str:
    """An author's own page is number 0. Only an author of very many conversations also has numbered pages."""
    return f"authors/{identity}{f'-{page}' if page else ''}.html"


def channel_directory(page: int = 1) -> str:
    return "channels/index.html" if page == 1 else f"channels/page-{page}.html"
