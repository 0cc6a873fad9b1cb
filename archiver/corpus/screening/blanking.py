"""Blanks secrets, names and addresses in a text, and in every field of an event."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable

from msgspec.structs import replace

from archiver.corpus.screening.patterns import LOOSE_FROM, Sought, secret
from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES, attachments_of
from archiver.format.canonical import encode
from archiver.format.documents import ImportProvenance
from archiver.format.events import (
    AUTHOR_KEY,
    BLANKED,
    CHANNEL_ID,
    FURTHER_CHANNELS,
    MAIL_ID,
    MAIL_ID_HASH,
    MENTIONS,
    OLD_PATHS,
    REPLIES_TO,
    Message,
    Relationship,
    Retraction,
    string_array,
)
from archiver.format.marks import DELETED_BODY, MARKS, WITHHELD_BODY, with_attachments_replaced

PROVENANCE_TEXTS = ("importer", "claimed_source_author", "verification_detail")

_CONTEXT = 70
_OWN_TEXT = re.compile("|".join(map(re.escape, (*MARKS, DELETED_BODY, WITHHELD_BODY))))

# The product's own metadata holds ids and times. A short secret may occur in them by chance, and a mark in the middle
# of a public id would give that secret away.
_OWN_KEYS = re.compile(r"missing_parent|missing_ancestors|archiver\.(?:amended-at|edited-at|author|blanked|completed)")
_OWN_VALUES = re.compile(r"(?:[0-9a-f-]{36} ?)++|[0-9a-f]{32}|[0-9-]{10}T[0-9:.]++Z|true")


class Secrets:
    def __init__(self, sought: Iterable[Sought | str], spared: Iterable[str] = ()) -> None:
        """No name is blanked inside one of the `spared` texts, which are the longer names of other people."""
        self._sought = [secret(one) if isinstance(one, str) else one for one in sought]
        self._spared = sorted(spared, key=len, reverse=True)
        self._kept = re.compile("|".join([_OWN_TEXT.pattern, *map(re.escape, self._spared)]))
        self.seen: set[str] = set()
        """These are the sought texts that have been found so far."""
        self._mark = next((mark for mark in MARKS if not any(one.pattern.search(mark) for one in self._sought)), "")

    def found_in(self, text: str | None) -> bool:
        return bool(text and any(self._spans(one, text) for one in self._sought))

    def unmistakable_in(self, text: str) -> bool:
        """Whether the text has a long secret or an address. A short secret may occur in a binary file by chance."""
        long = (one for one in self._sought if len(one.text) >= LOOSE_FROM and not one.is_name)
        found = {one.text for one in long if self._spans(one, text)}
        self.seen |= found
        return bool(found)

    def lines_in(self, text: str) -> list[str]:
        """Return the words around each match, from its line. A match that was wrapped is joined into one line."""
        lines = []
        for start, end in sorted(span for one in self._sought for span in self._spans(one, text)):
            before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
            line = before.rpartition("\n")[2] + text[start:end] + after.partition("\n")[0]
            lines.append(" ".join(part.strip(" \t\r>|") for part in line.split("\n")))
        return lines

    def blank(self, text: str) -> str:
        spans = []
        for one in self._sought:
            if found := self._spans(one, text):
                spans += found
                self.seen.add(one.text)
        if not spans:
            return text
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:  # Secrets that overlap share one mark.
                pieces += [text[done:start], self._mark]
            done = max(done, end)
        blanked = "".join([*pieces, text[done:]])
        return self._mark if self.found_in(blanked) else blanked  # The mark may have formed a new match.

    def _spans(self, sought: Sought, text: str) -> list[tuple[int, int]]:
        """Find the matches, except those inside a spared text or a mark of ours, such as "move" in "[removed]"."""
        if (sought.clue and sought.clue not in text.lower()) or not sought.pattern.search(text):
            return []
        kept = [(0, 0), *(match.span() for match in (self._kept if sought.is_name else _OWN_TEXT).finditer(text))]
        spans = (match.span() for match in sought.pattern.finditer(text))
        return [(start, end) for start, end in spans if end > kept[bisect(kept, (start, len(text) + 1)) - 1][1]]

    def _optional(self, text: str | None) -> str | None:
        return text and self.blank(text)

    @property
    def has_names(self) -> bool:
        return any(one.is_name for one in self._sought)

    def sparing(self, authors: Iterable[str]) -> "Secrets":
        """Leave these authors their names. An erased person writes no more, so they are other people.

        A name that is equal to one of theirs is no longer sought, and a longer name of theirs stays whole.
        """
        names = [one for one in self._sought if one.is_name]
        alike = {author for author in authors if any(self._spans(one, f"@{author} wrote:") for one in names)}
        if not alike:
            return self
        folded = {_folded(author) for author in alike}
        others = [one for one in self._sought if not (one.is_name and _folded(one.text) in folded)]
        return Secrets(others, {*self._spared, *alike})

    def from_message(self, message: Message) -> Message:
        """Blank the message's fields and the names of its files. `files.without_secrets` blanks their contents."""
        names = ((old, self.blank(old.name)) for old in attachments_of(message))
        renamed = {old: replace(old, name=name) for old, name in names if name != old.name}
        named = with_attachments_replaced(message, renamed)
        author, has_files = self.blank(message.author), bool(attachments_of(named))
        metadata = {}
        for key, value in (named.metadata or {}).items():
            if key == AUTHOR_KEY and author != message.author:
                continue  # The key would tie the blanked name to the other names of its sender.
            if (_OWN_KEYS.fullmatch(key) and _OWN_VALUES.fullmatch(value)) or (
                has_files and key in (ATTACHMENTS, IMAGE_SIZES)
            ):
                metadata[key] = value
            elif (kept := self._from_metadata(key, value)) is not None:
                metadata[key] = kept
        blanked = replace(
            message,
            author=author,
            body=self.blank(named.body),
            title=self._optional(message.title),
            channel=self._optional(message.channel),
            metadata=metadata or (None if message.metadata else message.metadata),
        )
        # A dropped value leaves no mark, and a listed message that shows none would look like a removal never made.
        shows_no_mark = blanked != message == replace(blanked, metadata=message.metadata) and not any(
            mark in value for mark in MARKS for value in metadata.values()
        )
        return replace(blanked, metadata=metadata | {BLANKED: "true"}) if shows_no_mark else blanked

    def _from_metadata(self, key: str, value: str) -> str | None:
        """Return None to drop the key. An identifier goes as a whole, since the rest of it would name nothing."""
        if key in (MAIL_ID, MAIL_ID_HASH, CHANNEL_ID):
            return None if self._is_in_identifier(value) else value
        if key in (OLD_PATHS, MENTIONS, FURTHER_CHANNELS) and (items := string_array(value)):
            if key == FURTHER_CHANNELS:
                kept = list(map(self.blank, items))
            else:
                holds_secret = self._is_in_identifier if key == OLD_PATHS else self.found_in
                kept = [item for item in items if not holds_secret(item)]
            return encode(kept).decode() if kept else None
        return self.blank(value) if self.blank(key) == key else None

    def _is_in_identifier(self, identifier: str) -> bool:
        """A short secret counts only as a word of its own, since ids and paths are full of digits."""
        found = [one for one in self._sought if self._spans(one, identifier)]
        held = {one.text for one in found if one.is_name or secret(one.text, True).pattern.search(identifier)}
        self.seen |= held
        return bool(held)

    def from_provenance(self, provenance: ImportProvenance) -> ImportProvenance:
        return replace(provenance, **{name: self._optional(getattr(provenance, name)) for name in PROVENANCE_TEXTS})

    def from_link(self, link: Relationship | Retraction) -> Relationship | Retraction:
        if isinstance(link, Relationship) and link.kind != REPLIES_TO and self.blank(link.kind) != link.kind:
            link = replace(link, kind="removed")
        return replace(link, author=self._optional(link.author))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
