"""Takes the opening words of messages, which lists show as previews and untitled conversations use as titles."""

import re
import sqlite3
from collections.abc import Iterable

from archiver.reader.index.messages import StoredMessage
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

_LACKING = f"""
SELECT b.conversation, b.channel, c.source = 'mail', o.words, b.first_at, b.earliest, b.messages
FROM {GROWN_MEMBERSHIPS} b CROSS JOIN site_conversations c ON c.first_sequence = b.conversation
CROSS JOIN site_openings o ON o.sequence = b.earliest WHERE b.preview IS NULL
"""
_EARLIEST = f"""
SELECT words, at, sequence FROM (
    SELECT at, sequence FROM site_placement CROSS JOIN site_message_channels USING (sequence)
    WHERE conversation = ? AND channel = ? ORDER BY at, sequence LIMIT {_MAX_MESSAGES}
) CROSS JOIN site_openings USING (sequence) ORDER BY at, sequence
"""
_STORE = (
    "UPDATE site_memberships SET preview = ?, preview_until = ?, previewed = ? WHERE conversation = ? AND channel = ?"
)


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


def fill_in(database: sqlite3.Connection, done: int) -> None:
    """Write the memberships' previews that placing the messages after the sequence `done` has left NULL.

    A mail's preview is its own opening. A line of chat may say little, so the lines after it are added while they fit.
    """
    lacking = database.execute(_LACKING, {"since": done})
    while memberships := lacking.fetchmany(2000):
        rows = []
        for conversation, channel, is_mail, words, time, sequence, messages in memberships:
            if is_mail or len(words) >= LENGTH:
                preview = words, time, sequence
            elif messages == 1:
                preview = words, OPEN_ENDED, sequence
            else:
                preview = _joined(database.execute(_EARLIEST, (conversation, channel)).fetchall())
            rows.append((*preview, conversation, channel))
        database.executemany(_STORE, rows)


def _joined(earliest: Iterable[tuple[str, str, int]]) -> tuple[str, str, int]:
    """Return a membership's `preview`, `preview_until` and `previewed`, from the openings of its earliest messages."""
    said: list[str] = []
    until, last_used = OPEN_ENDED, 0
    for words, time, sequence in earliest:
        said.append(words)
        last_used = max(last_used, sequence)
        if len(said) == _MAX_MESSAGES or sum(map(len, said)) >= LENGTH:
            until = time
            break
    return labels.clip(" · ".join(filter(None, said)), LENGTH), until, last_used
