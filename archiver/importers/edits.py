"""Applies an edit at the source to a stored chat message. Renaming a user or channel does not count as an edit."""

import re

from msgspec.structs import replace

from archiver.format.events import Message, MessageCreated
from archiver.importers.drafts import Draft, time_of

EDITED_AT = "archiver.edited-at"
"""The metadata key for the time of the last edit at the source that the message's text includes."""

_MAX_NAME = 100
# An importer writes these placeholders when it cannot find a name, so a real name in their place is a correction.
_NO_NAME = re.compile(r"[@#](?:[A-Z]+\d[A-Z\d]*|[A-Z]{9,}|subteam|user|role|channel)")


def applied(stored: MessageCreated, draft: Draft) -> MessageCreated:
    message, metadata = stored.data, stored.data.metadata or {}
    if message.author == draft.author_id:
        message = replace(message, author=draft.author)
    known = {EDITED_AT: time_of(draft.revision or draft.exported)} if draft.revision or draft.exported else {}
    stored_edit, source_edit = (times.get(EDITED_AT, "").rstrip("Z") for times in (metadata, known))
    differs = source_edit >= stored_edit and message.body != draft.body
    if differs and (is_later_edit(draft, message) or not _differs_in_names_only(message.body, draft)):
        message = replace(message, body=draft.body, metadata=metadata | known)
    return replace(stored, data=message)


def is_later_edit(draft: Draft, stored: Message) -> bool:
    """Whether the source records an edit that the stored text does not include."""
    included = (stored.metadata or {}).get(EDITED_AT, "")
    return bool(draft.revision) and time_of(draft.revision).rstrip("Z") > included.rstrip("Z")


def _differs_in_names_only(stored: str, draft: Draft) -> bool:
    if not draft.mentions:
        return False
    names = "|".join(map(re.escape, sorted(set(draft.mentions), key=len, reverse=True)))
    first, *rest = re.split(names, draft.body)
    if not stored.startswith(first):
        return False
    position = len(first)
    for number, text in enumerate(rest, 1):
        if number == len(rest):
            end = len(stored) - len(text)
        else:
            # A name may hold a space, so the text between two mentions is sought with the sign that follows it.
            ends = (stored.find(text + sign, position + 1) for sign in "@#")
            end = min((end for end in ends if end >= 0), default=-1) if len(text) < 3 else stored.find(text, position)
        name = stored[position:end]
        if end <= position or len(name) > _MAX_NAME or "\n" in name or not stored.startswith(text, end):
            return False
        if _NO_NAME.fullmatch(name) and name not in draft.mentions:
            return False
        position = end + len(text)
    return True
