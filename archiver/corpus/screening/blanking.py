"""Finds a secret in an event, also where mail or chat has wrapped or escaped it, and blanks it."""

import html
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable
from urllib.parse import quote

from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.format.documents import ImportProvenance
from archiver.format.events import BLANKED, REPLIES_TO, Message, Relationship, Retraction
from archiver.format.marks import DELETED_BODY, MARKS, WITHHELD_BODY

LOOSE_FROM = 8
"""A text with fewer characters is found only as given, because its other spellings would match too much."""
MAX_TEXT = 16_384
PROVENANCE_TEXTS = ("importer", "claimed_source_author", "verification_detail")

# These patterns are possessive, so that no input makes them backtrack.
_NEXT_LINE = r"\n[ \t>|]*+"
_WRAP = rf"(?:[=\\]?[ \t\r]*+{_NEXT_LINE})?"
_SPACE = rf"(?:[^\S\n]|\\?{_NEXT_LINE}|%20|&nbsp;)++"
# A letter, digit or accent, except in the scripts from Thai to Han, Kana and Hangul, where no space need end a word.
_IN_WORD = r"(?:[^\W_\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uffdc]|[\u0300-\u036f])"
_OWN_TEXT = re.compile("|".join(map(re.escape, (*MARKS, DELETED_BODY, WITHHELD_BODY))))

# The product's own metadata holds ids and times. A short secret may occur in them by chance, and a mark in the middle
# of a public id would give that secret away.
_OWN_KEYS = re.compile(r"missing_parent|missing_ancestors|archiver\.(?:amended-at|blanked)")
_OWN_VALUES = re.compile(r"(?:[0-9a-f-]{36} ?)++|[0-9-]{10}T[0-9:.]++Z|true")


class Secrets:
    def __init__(self, texts: Iterable[str], whole_words: bool = False) -> None:
        """With `whole_words`, a short text is not found inside a longer word or number."""
        self._patterns = [_pattern(text.strip(), whole_words) for text in texts]
        self.unseen = set(range(len(self._patterns)))
        """These are the indexes of the texts that `blank` has not found yet."""
        self._mark = next((mark for mark in MARKS if not any(one.search(mark) for one in self._patterns)), "")

    def found_in(self, text: str | None) -> bool:
        return bool(text and any(_spans(pattern, text) for pattern in self._patterns))

    def blank(self, text: str) -> str:
        spans = []
        for number, pattern in enumerate(self._patterns):
            if found := _spans(pattern, text):
                spans += found
                self.unseen.discard(number)
        if not spans:
            return text
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:  # Secrets that overlap share one mark.
                pieces += [text[done:start], self._mark]
            done = max(done, end)
        blanked = "".join([*pieces, text[done:]])
        return self._mark if self.found_in(blanked) else blanked  # The mark may have formed a new match.

    def _optional(self, text: str | None) -> str | None:
        return text and self.blank(text)

    def from_message(self, message: Message) -> Message:
        metadata = {}
        for key, value in (message.metadata or {}).items():
            if _OWN_KEYS.fullmatch(key) and _OWN_VALUES.fullmatch(value):
                metadata[key] = value
            elif self.blank(key) == key:
                metadata[key] = self.blank(value)
        blanked = replace(
            message,
            author=self.blank(message.author),
            body=self.blank(message.body),
            title=self._optional(message.title),
            channel=self._optional(message.channel),
            metadata=metadata or (None if message.metadata else message.metadata),
        )
        # A dropped key leaves no mark, and a listed message that shows none would look like a removal never made.
        shows_no_mark = blanked != message == replace(blanked, metadata=message.metadata) and (
            metadata.items() <= (message.metadata or {}).items()
        )
        return replace(blanked, metadata=metadata | {BLANKED: "true"}) if shows_no_mark else blanked

    def from_provenance(self, provenance: ImportProvenance) -> ImportProvenance:
        return replace(provenance, **{name: self._optional(getattr(provenance, name)) for name in PROVENANCE_TEXTS})

    def from_link(self, link: Relationship | Retraction) -> Relationship | Retraction:
        if isinstance(link, Relationship) and link.kind != REPLIES_TO and self.blank(link.kind) != link.kind:
            link = replace(link, kind="removed")
        return replace(link, author=self._optional(link.author))


def _spans(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """Find the matches, except those inside a mark of ours, such as "move" in "[removed]"."""
    if not pattern.search(text):
        return []
    marks = [(0, 0), *(mark.span() for mark in _OWN_TEXT.finditer(text))]
    spans = (match.span() for match in pattern.finditer(text))
    return [(start, end) for start, end in spans if end > marks[bisect(marks, (start, len(text) + 1)) - 1][1]]


def _pattern(text: str, whole_words: bool) -> re.Pattern[str]:
    if not text or len(text) > MAX_TEXT:
        raise InvalidInput(f"A text to blank has 1 to {MAX_TEXT:,} characters besides spaces. Check the argument.")
    if not text.isascii() and any(unicodedata.category(character) == "Cs" for character in text):
        raise InvalidInput("A text to blank must be valid UTF-8. Check the argument.")
    forms = dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    shapes = [re.escape(form) for form in forms]
    if len(text) < LOOSE_FROM:
        return re.compile("|".join(map(_as_whole_word, forms) if whole_words else shapes))
    shapes += [_SPACE.join(_WRAP.join(map(_spellings, word)) for word in form.split()) for form in forms]
    return re.compile("|".join(shapes), re.IGNORECASE)


def _as_whole_word(text: str) -> str:
    """A decimal point continues a number. A URL's escape, such as %20, ends a word although it ends in a digit."""
    before = rf"(?:(?<!{_IN_WORD})|(?<=%[0-9A-Fa-f]{{2}}))" if re.match(_IN_WORD, text[0]) else ""
    after = rf"(?!{_IN_WORD})" if re.match(_IN_WORD, text[-1]) else ""
    if text.isdigit():
        before, after = rf"{before}(?<!\d\.)", rf"{after}(?!\.\d)"
    return before + re.escape(text) + after


def _spellings(character: str) -> str:
    """Return a pattern for the character as it is, and as Markdown, URLs and HTML escape it."""
    if character.isascii() and character.isalnum():
        return character
    spellings = dict.fromkeys([html.escape(character), quote(character, safe=""), f"\\{character}", character])
    return f"(?:{'|'.join(map(re.escape, spellings))})"
