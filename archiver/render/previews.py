"""Writes the previews that lists show, from the opening words of each conversation's earliest messages."""

import sqlite3
from collections.abc import Iterable

from archiver.render import labels
from archiver.render.openings import LENGTH
from archiver.render.rows import OPEN_ENDED, Membership

_MAX_MESSAGES = 5

_LACKING = "SELECT conversation, channel FROM site_memberships WHERE preview IS NULL LIMIT 2000"
_EARLIEST = f"""
SELECT words, at, sequence FROM (
    SELECT at, sequence FROM site_placement CROSS JOIN site_message_channels USING (sequence)
    WHERE conversation = ? AND channel = ? ORDER BY at, sequence LIMIT {_MAX_MESSAGES}
) CROSS JOIN site_openings USING (sequence) ORDER BY at, sequence
"""
_STORE = (
    "UPDATE site_memberships SET preview = ?, preview_until = ?, previewed = ? WHERE conversation = ? AND channel = ?"
)


def note_early_message(membership: Membership, sequence: int, words: str, is_mail: bool) -> None:
    """Take in a message that may change the preview. If the preview needs other messages too, leave it to `fill_in`.

    A mail's preview is its own opening. A line of chat may say little, so the lines after it are added while they fit.
    """
    is_enough = is_mail or len(words) >= LENGTH
    if membership.earliest == sequence and (is_enough or membership.messages == 1):
        membership.preview, membership.previewed = words, sequence
        membership.preview_until = membership.first_at if is_enough else OPEN_ENDED
    else:
        membership.preview = None


def fill_in(database: sqlite3.Connection) -> None:
    """Write the previews that are NULL. Every message must have been placed."""
    while keys := database.execute(_LACKING).fetchall():
        database.executemany(_STORE, [(*_joined(database.execute(_EARLIEST, key).fetchall()), *key) for key in keys])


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
