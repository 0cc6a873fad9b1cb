"""Removes case and accents, as site/search/folding.js does. In folded text, every non-ASCII character is a letter."""

import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import msgspec

_TABLE = Path(__file__).with_name("letters.json")
"""The same table as site/search/letters.js, which explains it. tests/search/make_tables.py writes both."""
_NOT_ASCII = re.compile(r"([^\0-\x7f][^\0-\x7f]*)")  # Python scans for this twice as fast as for the form with `+`.
_PIECE = 2**15
"""Text is folded this many characters at a time, which bounds the size of what is cached."""
_ATTACH = "\uffff"
"""This mark removes the space before it. Where the text itself has the character, it is a separator."""


class _Letters(msgspec.Struct):
    starts: list[int]
    kinds: str
    forms: dict[int, str]


@cache
def _letters() -> _Letters:
    letters = msgspec.json.decode(_TABLE.read_bytes(), type=_Letters)
    letters.forms = {
        point: form for first, stretch in letters.forms.items() for point, form in enumerate(stretch.split("|"), first)
    }
    return letters


@lru_cache(2**14)
def _fold_character(character: str) -> str:
    letters = _letters()
    is_hangul = "\uac00" <= character <= "\ud7a3"
    form = unicodedata.normalize("NFD", character) if is_hangul else letters.forms.get(ord(character), character)
    result = ""
    for part in form:
        kind = "l" if part.isascii() else letters.kinds[bisect_right(letters.starts, ord(part)) - 1]
        result += {"l": part, "s": " ", "i": "", "u": f" {part} ", "m": f"{_ATTACH}{part} "}[kind]
    return result.replace(f" {_ATTACH}", "")


@lru_cache(2**12)
def _fold_characters(text: str) -> str:
    return "".join(map(_fold_character, text))


def _fold_piece(text: str) -> bytes:
    parts = _NOT_ASCII.split(text)
    parts[1::2] = map(_fold_characters, parts[1::2])
    return "".join(parts).encode()


def fold(text: str) -> bytes:
    """Return folded UTF-8. ASCII capitals stay, because the indexer lowers a whole batch in one pass."""
    if text.isascii():
        return text.encode()
    data = b"".join(_fold_piece(text[start : start + _PIECE]) for start in range(0, len(text), _PIECE))
    attach = _ATTACH.encode()
    return data.replace(b" " + attach, b"").replace(attach, b"") if attach in data else data


def folded(text: str) -> str:
    return fold(text).lower().decode()


def origins(text: str) -> Sequence[int]:
    """Return the offset in the text that each character of `folded(text)` comes from, and then the text's length."""
    if text.isascii():
        return range(len(text) + 1)
    offsets, start, last = array("I"), 0, ""
    for number, part in enumerate(_NOT_ASCII.split(text)):
        if number % 2 == 0:
            offsets.extend(range(start, start + len(part)))
            last = part[-1:] or last
        else:
            for offset, character in enumerate(part, start):
                form = _fold_character(character)
                if form.startswith(_ATTACH) and last == " ":
                    offsets.pop()
                offsets.extend([offset] * len(form.removeprefix(_ATTACH)))
                last = form[-1:] or last
        start += len(part)
    offsets.append(len(text))
    return offsets
