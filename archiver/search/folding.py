"""Text without case and accents, as site/search/words.js makes it. In folded text, all that is not ASCII is letters."""

import codecs
import unicodedata
from bisect import bisect_right
from functools import cache, lru_cache
from pathlib import Path

import msgspec

_TABLE = Path(__file__).parents[1] / "site/search/letters.js"
_HANDLER = "archiver-fold"
_STEP = 2**15
"""Characters at a time: this bounds the stretches that are remembered."""
_ATTACH = "\uffff"
"""Takes away the space before it. Where the text itself has this character, it is a separator."""


class _Letters(msgspec.Struct):
    starts: list[int]
    kinds: str
    forms: dict[int, str]


@cache
def _letters() -> _Letters:
    letters = msgspec.json.decode(_TABLE.read_bytes().partition(b"export default")[2].rstrip(b";\r\n"), type=_Letters)
    letters.forms = {
        point: form for first, stretch in letters.forms.items() for point, form in enumerate(stretch.split("|"), first)
    }
    return letters


@lru_cache(2**14)
def _fold_character(character: str) -> str:
    letters = _letters()
    is_hangul = "\uac00" <= character <= "\ud7a3"
    form = unicodedata.normalize("NFD", character) if is_hangul else letters.forms.get(ord(character), character)
    folded = ""
    for part in form:
        kind = "l" if part.isascii() else letters.kinds[bisect_right(letters.starts, ord(part)) - 1]
        folded += {"l": part, "s": " ", "i": "", "u": f" {part} ", "m": f"{_ATTACH}{part} "}[kind]
    return folded


@lru_cache(2**12)
def _fold_stretch(stretch: str) -> bytes:
    return "".join(map(_fold_character, stretch)).encode()


def _beyond_ascii(error: UnicodeError) -> tuple[bytes, int]:
    """The ASCII codec finds such stretches several times faster than a regular expression does."""
    assert isinstance(error, UnicodeEncodeError)
    return _fold_stretch(error.object[error.start : error.end]), error.end


codecs.register_error(_HANDLER, _beyond_ascii)


def fold(text: str) -> bytes:
    """UTF-8. ASCII is left as it is, capitals too: the indexer lowers a whole batch in one pass."""
    if text.isascii():
        return text.encode()
    data = b"".join(text[start : start + _STEP].encode("ascii", _HANDLER) for start in range(0, len(text), _STEP))
    attach = _ATTACH.encode()
    return data.replace(b" " + attach, b"").replace(attach, b"") if attach in data else data
