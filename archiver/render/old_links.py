"""Finds the pages that old addresses lead to."""

import sqlite3
from urllib.parse import quote

from archiver.format.canonical import Document
from archiver.format.old_links import month_of
from archiver.render import paths

LISTS = "redirects/lists.txt"
"""The first line of this file is an `OldLists`. The lookup page and `archiver show` read it."""
LISTS_LIMIT = 2**24

LINKING_PAGES = """
SELECT p.conversation, p.page FROM (
    SELECT key AS target FROM old_keys WHERE sequence > :since
    UNION ALL SELECT message_id FROM messages WHERE sequence > :since
    UNION ALL SELECT conversation_id FROM site_conversations WHERE first_sequence > :since
) CROSS JOIN body_links l USING (target) CROSS JOIN site_placement p ON p.sequence = l.sequence
"""
"""SQL for the conversation pages that have a link to something that has arrived after the sequence `:since`."""

_PLACE = "SELECT m.conversation_id, p.page, m.message_id FROM {} CROSS JOIN site_placement p ON p.sequence = m.sequence"
_BY_KEY = _PLACE.format("old_keys k CROSS JOIN messages m USING (sequence)") + " WHERE k.key = ? LIMIT 2"
_BY_ID = _PLACE.format("messages m") + " WHERE m.message_id = ?"


class OldList(Document, frozen=True, kw_only=True):
    channel: str
    folder: str
    months: list[str]
    """The months for which the channel has a page, in order."""

    def path_of(self, volume: str) -> str:
        """Return the page of the volume's first month, or the channel's own page if there is none."""
        month = month_of(volume, self.months)
        return paths.month(self.channel, month) if month else paths.channel(self.channel)


class OldLists(Document, frozen=True, kw_only=True):
    forwarding_folders: list[str]
    """The folders that hold forwarding pages, so that a later run can delete those that become obsolete."""
    lists: dict[str, OldList]


def old_list(channel: str, months: list[str]) -> OldList:
    return OldList(channel=channel, folder=paths.channel_folder(channel), months=sorted(months))


def read_lists(database: sqlite3.Connection) -> dict[str, OldList]:
    rows = database.execute(
        "SELECT o.name, o.channel, group_concat(l.month) FROM old_lists o CROSS JOIN site_channels h"
        " ON h.name = o.channel CROSS JOIN site_lists l ON l.channel = h.number AND l.page = 1 GROUP BY o.name"
    )
    return {name: old_list(channel, months.split(",")) for name, channel, months in rows}


def changed_lists(database: sqlite3.Connection, since: int) -> set[str]:
    """Return the lists that are new after that sequence, or have gained a month."""
    rows = database.execute(
        "SELECT o.name FROM old_lists o WHERE o.sequence > ?1 OR EXISTS (SELECT 1 FROM site_channels h CROSS JOIN"
        " site_lists l ON l.channel = h.number WHERE h.name = o.channel AND l.page = 1 AND l.first_sequence > ?1)",
        (since,),
    )
    return {name for (name,) in rows}


def path_of_key(database: sqlite3.Connection, key: str) -> str | None:
    """Return the permalink of the message with this key. If several have it, the lookup page lists them."""
    found = database.execute(_BY_KEY, (key,)).fetchall()
    if len(found) > 1:
        return f"lookup.html?old=/{quote(key)}"
    return paths.message(*found[0]) if found else None


def hrefs_on_page(database: sqlite3.Connection, conversation: int, page: int) -> dict[str, str]:
    """Return where the links on one page of a conversation lead within the site, by their targets."""
    targets = database.execute(
        "SELECT DISTINCT target FROM site_placement CROSS JOIN body_links USING (sequence)"
        " WHERE conversation = ? AND page = ?",
        (conversation, page),
    )
    return {target: f"../../{path}" for (target,) in targets.fetchall() if (path := _path_of(database, target))}


def _path_of(database: sqlite3.Connection, target: str) -> str | None:
    if "/" in target:
        return path_of_key(database, target)
    if found := database.execute(_BY_ID, (target,)).fetchone():
        return paths.message(*found)
    is_conversation = database.execute("SELECT 1 FROM site_conversations WHERE conversation_id = ?", (target,))
    return paths.conversation(target) if is_conversation.fetchone() else None
