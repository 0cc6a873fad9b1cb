"""Takes the opening words of messages, which lists show as previews and untitled conversations use as titles."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from archiver.reader.index.messages import MessageReader, StoredMessage
from archiver.reader.index.segments import LocalSegments
from archiver.render import labels
from archiver.render.tables import GROWN_MEMBERSHIPS

LENGTH = 160
OPEN_ENDED = "~"
"""This sorts after every time. It is the `preview_until` of a preview that has room for further messages."""
_MAX_MESSAGES = 5
_READ_CHARACTERS = 2000

_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)|<((?:https?|mailto):[^\s<>]*)>")
_MARKDOWN_MARKS = re.compile(r"\\([!-/:-@\[-`{-~])|^#{1,6} |\*\*|~~|`+", re.MULTILINE)
_GREETING = re.compile(r"\s*(?:hi|hello|hey|dear|greetings)\b[^\n.?]{0,40}[,!:]?\n(?=\s*\S)", re.IGNORECASE)
_NOT_OWN_WORDS = (">", "[[alternative HTML", "-----")

_MEMBERSHIPS = f"""
SELECT m.segment, m.offset, m.length, b.conversation, b.channel, p.at, p.sequence, c.source FROM {GROWN_MEMBERSHIPS} b
CROSS JOIN site_conversations c ON c.first_sequence = b.conversation
CROSS JOIN site_placement p ON p.sequence IN (
    SELECT b.earliest UNION ALL SELECT * FROM (
        SELECT q.sequence FROM site_placement q CROSS JOIN site_message_channels n USING (sequence)
        WHERE c.source IS NOT 'mail' AND q.conversation = b.conversation AND n.channel = b.channel
        ORDER BY q.at, q.sequence LIMIT {_MAX_MESSAGES}
    )
) CROSS JOIN messages m ON m.sequence = p.sequence
WHERE b.preview IS NULL ORDER BY b.conversation, b.channel, p.at, p.sequence
"""


def opening(message: StoredMessage, length: int = LENGTH) -> str:
    """Return the first words that the author wrote, leaving out a greeting, quotations and a signature."""
    text = message.body[:_READ_CHARACTERS]
    if message.content_type == "text/markdown":
        text = _MARKDOWN_MARKS.sub(lambda mark: mark[1] or "", _MARKDOWN_LINK.sub(r"\1\2", text))
    elif greeting := _GREETING.match(text):
        text = text[greeting.end() :]
    own, size = [], 0
    for line in text.partition("\n-- \n")[0].splitlines():
        if not (line.lstrip().startswith(_NOT_OWN_WORDS) or line.endswith((" wrote:", " writes:"))):
            own.append(line)
            if (size := size + len(line.strip())) > length:
                break
    return labels.clip(" ".join(own), length) or labels.clip(text, length)


def fill_in(database: sqlite3.Connection, segments: LocalSegments, done: int) -> None:
    """Write the memberships' previews that placing the messages after the sequence `done` has left NULL.

    The query has an ORDER BY that makes SQLite collect its rows first, so the updates do not disturb it.
    """

    def candidates() -> Iterator[tuple[MessageReader, Any]]:
        rows = database.execute(_MEMBERSHIPS, {"since": done})
        while batch := rows.fetchmany(2000):
            with closing(MessageReader(segments.paths(row[0] for row in batch))) as messages:
                yield from ((messages, row) for row in batch)

    for key, rows in groupby(candidates(), key=lambda candidate: candidate[1][3:5]):
        # Most previews are full after one message, and then the others are not read.
        earliest = ((messages.read(*row[:3]).data, row[5], row[6], row[7]) for messages, row in rows)
        database.execute(
            "UPDATE site_memberships SET preview = ?, preview_until = ?, previewed = ?"
            " WHERE conversation = ? AND channel = ?",
            (*_preview(earliest), *key),
        )


def _preview(earliest: Iterable[tuple[StoredMessage, str, int, str | None]]) -> tuple[str, str, int]:
    """Return a membership's `preview`, `preview_until` and `previewed`, from its earliest messages.

    A mail's preview is its own opening. A line of chat may say little, so the lines after it are added while they fit.
    """
    said: list[str] = []
    until, last_used = OPEN_ENDED, 0
    for message, time, sequence, source in earliest:
        said.append(opening(message))
        last_used = max(last_used, sequence)
        if source == "mail" or len(said) == _MAX_MESSAGES or sum(map(len, said)) >= LENGTH:
            until = time
            break
    return labels.clip(" · ".join(filter(None, said)), LENGTH), until, last_used
