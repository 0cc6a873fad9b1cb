"""Formats names, titles, times and counts for display."""

import re
from functools import lru_cache
from zlib import crc32

from archiver.format.caching import cached_if_short
from archiver.render.body.text import visible

DEFAULT_TITLE = "Conversation archive"
TITLE_LENGTH = 240
NAME_LENGTH = 80
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_SHORT_MONTHS = {f"{number:02}": name[:3] for number, name in enumerate(MONTHS, 1)}
_REPLY_MARKS = re.compile(r"(?:(?:re|aw|sv|antw|fwd?)(?:\[\d{1,3}\])?:|\[[^\]]{1,40}\])*")
_REPLY = re.compile(r"\s*(?:\[[^\]]{1,40}\]\s*)*(?:re|aw|sv|antw)(?:\[\d{1,3}\])?\s*:", re.IGNORECASE)


def clip(text: str, length: int) -> str:
    """Return the text as one line of at most that length."""
    line = " ".join(text[: 4 * length].split())
    if not line.isprintable():
        line = visible(line)
    return line if len(line) <= length else f"{line[: length - 1].rstrip()}…"


def site_title(text: str | None) -> str:
    return clip(text or "", 2000) or DEFAULT_TITLE


def title(text: str) -> str:
    return clip(text, TITLE_LENGTH) or "Untitled"


@cached_if_short
def channel(name: str) -> str:
    return clip(name, NAME_LENGTH) or "Conversations"


def author(name: str) -> str:
    return byline(name)[1]


@cached_if_short
def byline(author: str) -> tuple[str, str, str, int]:
    """Return an author's name in full, as one line and as initials, and one of eight colours for it."""
    name = clip(author, NAME_LENGTH) or "Unnamed"
    words = re.findall(r"[^\W_]+", name.partition("@")[0]) or ["?"]
    initials = words[0][0] + (words[-1][0] if len(words) > 1 else "")
    return visible(author), name, initials.upper(), crc32(name.encode()) % 8


def same_subject(one: str, other: str) -> bool:
    """Tell whether two titles are the same apart from case, spaces and prefixes such as "Re:"."""
    return one == other or (len(one) <= 2 * TITLE_LENGTH and _subject(one) == _subject(other))


@cached_if_short
def _subject(title: str) -> str:
    return _REPLY_MARKS.sub("", "".join(title.lower().split()), count=1)


def opens_a_subject(title: str | None) -> bool:
    """Tell whether a mail has a title, and one that does not mark it as a reply."""
    return bool(title and clip(title, TITLE_LENGTH) and not _REPLY.match(title))


def minute(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def is_undated(time: str) -> bool:
    """The importers give a message without a date the time 0, which falls in January 1970."""
    return time.startswith("1970-01")


def day(time: str, known_year: str = "") -> str:
    """The year is left out if it is `known_year`."""
    text = _day(time[:10])
    return text[:-5] if known_year and time[:4] == known_year != "1970" else text


@lru_cache(16_384)
def _day(date: str) -> str:
    return "Undated" if is_undated(date) else f"{date[8:].lstrip('0')} {_SHORT_MONTHS[date[5:7]]} {date[:4]}"


def month(time: str) -> str:
    return "Undated" if is_undated(time) else f"{MONTHS[int(time[5:7]) - 1]} {time[:4]}"


@lru_cache(256)
def depth_classes(depth: int) -> str:
    """The policy forbids inline styles, so a class for each digit tells the stylesheet a depth in an outline."""
    return f"depth-{depth % 10} tens-{depth // 10 % 10} hundreds-{depth // 100}" if depth > 9 else f"depth-{depth}"


def count(value: int, noun: str, plural: str = "") -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def size(byte_count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return count(byte_count, "byte")
