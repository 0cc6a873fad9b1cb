"""Finds a blanked secret in new text, although the corpus has only a digest of it.

The digest is of the secret's skeleton: its bytes in lower case, without spaces and the marks that wrapping and
escaping add. A new text is reduced in the same way, and searched for a stretch with that digest. If there is one,
the text itself has supplied the secret, and `Secrets` blanks it in the shapes that `remove` does, except that
a short secret must be a word of its own: no operator reviews what is blanked in a new message.
"""

import html
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from hashlib import shake_256
from typing import NamedTuple
from urllib.parse import unquote

from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.key import Key
from archiver.corpus.screening.patterns import LOOSE_FROM, is_one_word, person, secret

_DROPPED = " \t\n\r\f\v\x1c\x1d\x1e\x1f>|=\\"
_PLACEHOLDER = "x"
_KEPT = re.compile(rf"[^\s{re.escape(_DROPPED)}]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|#x27|nbsp);")
# Only punctuation and UTF-8 are unescaped. In "5%4821abcd", the percent sign merely stands before a secret.
_PERCENT_ESCAPES = re.compile(r"%(?:2[0-9A-F]|[357][B-E]|3[AF]|40|5F|60|[C-F][0-9A-F](?:%[89AB][0-9A-F])++)", re.I)
_SHORTEST_SKELETON = 4
_HINT_BYTES = 8
_LOW_BITS = bytes(byte & 3 for byte in range(256))


class _Remembered(NamedTuple):
    digest: bytes
    length: int
    """This is the number of bytes that the digest covers."""
    hint: bytes
    """The hint has two bits of each of the first eight bytes. A digest is computed only where a text matches it."""
    layout: bytes | None
    """The layout says, encrypted, where the dropped characters stood. It is None if none were to be dropped."""
    sender: str | None
    """This is the author key of the erased person whose name or address this is. Lifting their bar deletes the row."""


def remember_text(connection: sqlite3.Connection, key: Key, text: str, sender: str | None = None) -> None:
    text = text.strip()
    skeleton = _skeleton(text)
    forms: dict[bytes, bytes | None]
    if (not is_one_word(text) if sender else len(text) >= LOOSE_FROM) and len(skeleton) >= _SHORTEST_SKELETON:
        forms = {skeleton: _masked(key, skeleton, _KEPT.sub(_PLACEHOLDER, _folded(text)).encode())}
    else:
        spellings = (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        forms = dict.fromkeys(map(str.encode, spellings))
    for data, layout in forms.items():
        hint = data[:_HINT_BYTES].translate(_LOW_BITS)
        row = _Remembered(key.digest(b"text:" + data), len(data), hint, layout, sender)
        connection.execute("INSERT INTO blanked_texts VALUES (?, ?, ?, ?, ?)", row)


class BlankedTexts:
    def __init__(self, connection: sqlite3.Connection, key: Key) -> None:
        self._key = key
        rows = [_Remembered(*row) for row in connection.execute("SELECT DISTINCT * FROM blanked_texts")]
        self._exact = [row for row in rows if row.layout is None]
        self._loose = [row for row in rows if row.layout is not None]

    def __bool__(self) -> bool:
        return bool(self._exact or self._loose)

    def found_in(self, *texts: str | None) -> Secrets | None:
        """Return the blanked secrets that the texts may contain, or None if they contain none of them."""
        text = "\n".join(filter(None, texts)) if self else ""
        exact = self._matches(self._exact, text.encode(errors="surrogatepass")) if self._exact else ()
        found = {(data.decode(), bool(row.sender)) for row, data in exact}
        for reading in _readings(text) if self._loose else ():
            for row, skeleton in self._matches(self._loose, _skeleton(reading)):
                layout = _masked(self._key, skeleton, row.layout or b"").decode()
                found.add((_filled(layout, skeleton.decode()), bool(row.sender)))
        return _secrets(frozenset(found)) if found else None

    def _matches(self, rows: list[_Remembered], data: bytes) -> Iterator[tuple[_Remembered, bytes]]:
        bits = data.translate(_LOW_BITS)
        packed = _packed(bits)
        for row in rows:
            searched, hint = (packed, _packed(row.hint)) if len(row.hint) >= 4 else (bits, row.hint)
            start, tried = -1, b""
            while 0 <= (start := searched.find(hint, start + 1)) <= len(data) - row.length:
                stretch = data[start : start + row.length]
                if stretch != tried and self._key.digest(b"text:" + stretch) == row.digest:
                    yield row, stretch
                    break
                tried = stretch


@lru_cache(16)
def _secrets(found: frozenset[tuple[str, bool]]) -> Secrets:
    return Secrets(person(text) if is_personal else secret(text, whole_words=True) for text, is_personal in found)


def _packed(bits: bytes) -> bytes:
    """Pack four consecutive 2-bit values into each byte, because a search is much faster in a larger alphabet."""
    return (int.from_bytes(bits, "little") * 0x40100401).to_bytes(len(bits) + 3, "little")[3 : len(bits)]


def _readings(text: str) -> set[str]:
    """Return the text with and without its escapes undone. A secret may itself contain what looks like an escape."""
    readings = {text, _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)}
    return readings | {_PERCENT_ESCAPES.sub(lambda run: unquote(run[0]), reading) for reading in readings}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFD", text.lower()).replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\u03c3")


def _skeleton(text: str) -> bytes:
    folded = text if text.isascii() else _NOT_ASCII.sub(lambda run: "".join(_folded(run[0]).split()), text)
    return folded.encode(errors="surrogatepass").lower().translate(None, _DROPPED.encode())


def _masked(key: Key, skeleton: bytes, layout: bytes) -> bytes:
    """Encrypt or decrypt a layout, so that nobody without the skeleton learns the lengths of a passphrase's words."""
    mask = shake_256(key.digest(b"layout:" + skeleton)).digest(len(layout))
    return bytes(a ^ b for a, b in zip(layout, mask, strict=True))


def _filled(layout: str, skeleton: str) -> str:
    characters = iter(skeleton)
    return "".join(next(characters) if mark == _PLACEHOLDER else mark for mark in layout)
