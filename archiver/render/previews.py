"""Writes the previews that lists show, from the opening words of each conversation's earliest messages."""

import sqlite3
from collections.abc import Iterable

from archiver.render import labels
from archiver.render.openings import LENGTH
from archiver.render.tables import GROWN_MEMBERSHIPS

OPEN_ENDED = "~"
"""This sorts after every time. It is the `preview_until` of a preview that has room for further messages."""
_MAX_MESSAGES = 5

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
