"""How names, times and counts are put into words."""

import re
import sqlite3
from functools import lru_cache
from zlib import crc32

from archiver.reader.index.segments import LocalSegments
from archiver.render.body.text import visible
from archiver.render.frames import Frames

DEFAULT_TITLE = "Conversation archive"
TITLE_LENGTH = 240
NAME_LENGTH = 80
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_REPLY_MARKS = re.compile(r"(?:(?:re|aw|sv|antw|fwd?)(?:\[\d{1,3}\])?:|\[[^\]]{1,40}\])*")
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
_MARKDOWN_MARKS = re.compile(r"\\([!-/:-@\[-`{-~])|^#{1,6} |\*\*|`+", re.MULTILINE)


def start_of(text: str, length: int = 4 * NAME_LENGTH) -> str:
    """SQL for the first characters of a stranger's text. SQLite's own `substr` and `length` end it at a NUL."""
    return f"CASE WHEN instr({text}, char(0)) THEN start_of({text}, {length}) ELSE substr({text}, 1, {length}) END"


def define_start_of(database: sqlite3.Connection) -> None:
    """Once for a connection, before it runs SQL from `start_of`."""
    database.create_function("start_of", 2, lambda text, length: text[:length], deterministic=True)


TITLE = start_of("CASE c.opening WHEN '' THEN c.title ELSE c.opening END", 4 * TITLE_LENGTH)
"""SQL for what to call the conversation `c`."""


def clip(text: str, length: int) -> str:
    """One line of at most that length."""
    line = " ".join(text[: 4 * length].split())
    if not line.isprintable():
        line = visible(line)
    return line if len(line) <= length else f"{line[: length - 1].rstrip()}…"


def title(text: str) -> str:
    return clip(text, TITLE_LENGTH) or "Untitled"


def channel(name: str) -> str:
    return clip(name, NAME_LENGTH) or "Conversations"


def author(name: str) -> str:
    return byline(name)[1]


def byline(author: str) -> tuple[str, str, str, int]:
    """An author in full, as one line, as initials, and as one of eight colours."""
    return _remembered_byline(author) if len(author) < 256 else _byline(author)


def _byline(author: str) -> tuple[str, str, str, int]:
    name = clip(author, NAME_LENGTH) or "Unnamed"
    words = re.findall(r"[^\W_]+", name.partition("@")[0]) or ["?"]
    initials = words[0][0] + (words[-1][0] if len(words) > 1 else "")
    return visible(author), name, initials.upper(), crc32(name.encode()) % 8


_remembered_byline = lru_cache(4096)(_byline)


def same_subject(one: str, other: str) -> bool:
    """Whether two titles differ only as a reply's does from what it answers."""

    def subject(text: str) -> str:
        return _REPLY_MARKS.sub("", "".join(text.lower().split()), count=1)

    return one == other or (len(one) <= 2 * TITLE_LENGTH and subject(one) == subject(other))


def minute(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def day(time: str) -> str:
    return _day(time[:10])


@lru_cache(1024)
def _day(time: str) -> str:
    return f"{int(time[8:10])} {MONTHS[int(time[5:7]) - 1][:3]} {time[:4]}"


def month(time: str) -> str:
    return f"{MONTHS[int(time[5:7]) - 1]} {time[:4]}"


def number(value: int) -> str:
    return f"{value:,}"


def count(value: int, noun: str, plural: str = "") -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def size(byte_count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return count(byte_count, "byte")


def opening(body: str, content_type: str) -> str:
    """The first words that are the author's own."""
    text = body[:2000]
    if content_type == "text/markdown":
        text = _MARKDOWN_MARKS.sub(lambda mark: mark[1] or "", _MARKDOWN_LINK.sub(r"\1", text))
    own = " ".join(line for line in text.splitlines() if not line.startswith(">"))
    return clip(own, 90) or clip(text, 90) or "Untitled"


def name_untitled(database: sqlite3.Connection, segments: LocalSegments) -> None:
    """Let each conversation that has no title go by its opening words, and commit."""
    while rows := database.execute(
        "SELECT sequence, segment, offset, length FROM site_conversations JOIN messages ON sequence = first_sequence"
        " WHERE opening IS NULL ORDER BY first_sequence LIMIT 2000"
    ).fetchall():
        with Frames(segments.paths(row[1] for row in rows)) as frames:
            for sequence, *place in rows:
                message = frames.read(*place).data
                words = opening(message.body, message.content_type)
                database.execute(
                    "UPDATE site_conversations SET opening = ? WHERE first_sequence = ?", (words, sequence)
                )
    database.commit()
