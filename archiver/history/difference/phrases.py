"""Finds text that a takedown removed in other text, however it is wrapped or punctuated there."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from archiver.history.difference.blanking import ID_FIELDS, fields_of
from archiver.history.difference.changes import ChangedEvent, message_id_of

Phrase = tuple[str, ...]
"""A phrase is one to `_LENGTH` words in a row, in lower case."""

WITHHELD = "[withheld]"

_LENGTH = 5
_WORD = re.compile(r"\w+")
_DISTINCTIVE_WORD = re.compile(r".{16,}|(?=.*\d).{4,}")
"""A long word, or one with a digit, may be a secret by itself."""


def phrases_in(text: str) -> Iterator[Phrase]:
    words = _words(text)
    for length in range(1, _LENGTH + 1):
        yield from _runs(words, length)


def lost_phrases(changes: Iterable[ChangedEvent], listed: Container[str | None]) -> Iterator[Phrase]:
    """List the phrases that would identify the text that the listed messages lost."""
    for change in changes:
        if message_id_of(change.old) not in listed and message_id_of(change.new) not in listed:
            continue
        remaining = fields_of(change.new)
        for name, text in fields_of(change.old).items():
            if not change.new and name in ("title", "body"):
                yield from _distinctive(_words(text))
            elif change.new and name not in ID_FIELDS and text != remaining.get(name):
                before, after = _words(text), _words(remaining.get(name, ""))
                yield from set(_distinctive(before)).difference(phrases_in(remaining.get(name, "")))
                if len(blanked := set(before) - set(after)) <= 3:
                    yield from zip(blanked)


def _distinctive(words: list[str]) -> Iterator[Phrase]:
    if len(words) > 1 or len("".join(words)) >= 8:
        yield from _runs(words, min(len(words), _LENGTH))
    yield from zip(filter(_DISTINCTIVE_WORD.fullmatch, words))


class Excerpt(NamedTuple):
    """A piece of a text, with enough of its surroundings to recognise a phrase that crosses its ends."""

    context: str
    start: int
    end: int

    def without(self, phrases: Container[Phrase]) -> str:
        """Return the piece, with `WITHHELD` in the place of each run of words that belongs to one of the phrases."""
        matches = list(_WORD.finditer(self.context))
        words = [match[0].casefold() for match in matches]
        hidden: set[int] = set()
        for length in range(1, _LENGTH + 1):
            for first, phrase in enumerate(_runs(words, length)):
                if phrase in phrases:
                    hidden.update(range(matches[first].start(), matches[first + length - 1].end()))
        return "".join(
            self.context[place] if place not in hidden else WITHHELD * (place == self.start or place - 1 not in hidden)
            for place in range(self.start, self.end)
        )


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _runs(words: list[str], length: int) -> Iterator[Phrase]:
    return zip(*(words[offset:] for offset in range(length)), strict=False)
