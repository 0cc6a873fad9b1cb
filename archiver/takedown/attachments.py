"""Finds the attachments that a takedown names, and holds the blanked copies of files until its commit."""

import re
from collections.abc import Iterable
from typing import BinaryIO

from archiver.corpus.view import View
from archiver.errors import InvalidInput, NotFound
from archiver.format.attachments import attachments_of
from archiver.format.events import Message

_HASH = re.compile(r"(?:.*/)?([0-9a-f]{12,64})(?:\.[a-z]{3,4})?(?:[?#].*)?", re.IGNORECASE)
_SHOWN_FILES = 20


def files_named(view: View, wanted: Iterable[str], messages: Iterable[Message]) -> set[str]:
    """Return the hashes of these messages' files that are meant by names, links, hashes or the starts of hashes."""
    held = [(attachment, message.message_id) for message in messages for attachment in attachments_of(message)]
    found: set[str] = set()
    for given in wanted:
        matching = {one.sha256: (one, holder) for one, holder in held if one.name == given}
        if not matching and (link := _HASH.fullmatch(given.strip())):
            matching = {one.sha256: (one, holder) for one, holder in held if one.sha256.startswith(link[1].lower())}
        if not matching:
            raise NotFound(
                f"The selected messages of {view.name} have no attachment {given!r}. Nothing was changed. Give its "
                "exact name, its link or its SHA-256. If this repeats a takedown, publish that with --supersede."
            )
        if len(matching) > 1:
            lines = [f"  {one.sha256}  {one.byte_count:,} bytes, in {holder}" for one, holder in matching.values()]
            raise InvalidInput(
                f"{given!r} names {len(matching):,} different files. Nothing was changed. Add the message that has the "
                "right one, or give its link or its SHA-256:\n" + "\n".join(lines[:_SHOWN_FILES])
            )
        found.update(matching)
    return found


class PendingFiles:
    """The corpus's files, and new ones that wait in a temporary file, because making a plan must change nothing."""

    def __init__(self, view: View, temporary: BinaryIO) -> None:
        self._view = view
        self._temporary = temporary
        self._places: dict[str, tuple[int, int]] = {}

    def __getitem__(self, sha256: str) -> bytes:
        if sha256 in self._places:
            start, length = self._places[sha256]
            self._temporary.seek(start)
            return self._temporary.read(length)
        if (data := self._view.attachment(sha256)) is None:
            raise self._view.damaged(f"it lacks the attachment {sha256}")
        return data

    def __setitem__(self, sha256: str, data: bytes) -> None:
        if sha256 not in self._places:
            self._places[sha256] = self._temporary.seek(0, 2), len(data)
            self._temporary.write(data)
