"""Finds the tokens of some texts, without making a Python object for each. A token is a word or one symbol."""

from string import punctuation

import numpy as np
from numpy.typing import NDArray

from archiver.search import keys
from archiver.search.hashing import K3, Hashes, Offsets, hashes_of
from archiver.search.rules import RULES

_SPACE, _SYMBOL, _LETTER = range(3)
_KINDS = bytes(
    _LETTER if byte > 127 or chr(byte).isalnum() else _SYMBOL if chr(byte) in punctuation else _SPACE
    for byte in range(256)
)
_TOUCHING = np.uint64(keys.JOINERS[""])
_JOINERS = np.array([keys.JOINERS.get(chr(byte), 0) for byte in range(256)], np.uint8)
_UNPAIRED_AFTER_WORD, _UNPAIRED_BEFORE_WORD = (
    np.array([chr(byte) in RULES["unpaired"][side] for byte in range(256)]) for side in ("afterWord", "beforeWord")
)

Series = tuple[Hashes, Offsets]
"""The hashes of some series of tokens, and the number of the token with which each begins."""


class Tokens:
    """The tokens of folded texts, in order."""

    def __init__(self, texts: list[bytes], salt: int = 0) -> None:
        self.data = b"\n".join([b"", *texts, bytes(8)]).lower()
        self._bytes = np.frombuffer(self.data, np.uint8)
        kinds = np.frombuffer(self.data.translate(_KINDS), np.uint8)
        is_edge = (kinds[1:] != kinds[:-1]) | (kinds[1:] == _SYMBOL)
        self.starts = np.flatnonzero(is_edge & (kinds[1:] != _SPACE)) + 1
        self.ends = np.flatnonzero(is_edge & (kinds[:-1] != _SPACE)) + 1
        self.hashes = hashes_of(self.data, self.starts, self.ends)
        self.hashes += np.uint64(salt)
        self.is_symbol = kinds.take(self.starts) == _SYMBOL

        bounds = np.searchsorted(self.starts, np.cumsum([1, *[len(text) + 1 for text in texts]]))
        self.in_each_text = np.diff(bounds)
        self._text_starts = bounds[:-1]

    def are_quoted(self) -> NDArray[np.bool_]:
        """Return whether each token is in a line that starts with `>`."""
        lines = np.flatnonzero(self._bytes == ord("\n")) + 1
        changes = lines.compress(np.diff(self._bytes.take(lines) == ord(">"), prepend=False))
        stretches = np.diff(np.searchsorted(self.starts, changes), prepend=0, append=len(self.starts))
        return np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)

    def series(self) -> Series:
        """Return every series of two or three tokens that is indexed."""
        hashes, firsts = zip(self._word_pairs(), *self._touching(), strict=True)
        return np.concatenate(hashes), np.concatenate(firsts)

    def _word_pairs(self) -> Series:
        """Pair each word with the next of its text, whatever symbols lie between them."""
        words = np.flatnonzero(~self.is_symbol)
        hashes, gaps = self.hashes.take(words), self.ends.take(words[:-1])
        joiners = _JOINERS.take(self._bytes.take(gaps)) * (self.starts.take(words[1:]) - gaps == 1)
        continues = np.ones(len(words) + 1, np.bool_)
        continues[np.searchsorted(words, self._text_starts)] = False
        kept = np.flatnonzero(continues[1:-1])
        return (hashes[:-1] * K3 + hashes[1:] + joiners).take(kept), words.take(kept)

    def _touching(self) -> list[Series]:
        """Find the series of touching tokens for which `is_indexed` in probes.py is true."""
        hashes, is_symbol, first_bytes = self.hashes, self.is_symbol, self._bytes.take(self.starts)
        after_word = ~is_symbol[:-1] & _UNPAIRED_AFTER_WORD.take(first_bytes[1:])
        before_word = ~is_symbol[1:] & _UNPAIRED_BEFORE_WORD.take(first_bytes[:-1])
        touches = self.starts[1:] == self.ends[:-1]
        doubled = is_symbol[:-1] & (first_bytes[:-1] == first_bytes[1:])
        apart = is_symbol[:-2] & (first_bytes[:-2] == first_bytes[2:]) & ~after_word[1:]
        twos = np.flatnonzero(touches & ~after_word & ~before_word)
        threes = np.flatnonzero(touches[:-1] & touches[1:] & (doubled[:-1] | doubled[1:] | apart))

        def extended(start: Hashes, following: Offsets) -> Hashes:
            return start * K3 + hashes.take(following) + _TOUCHING

        return [
            (extended(hashes.take(twos), twos + 1), twos),
            (extended(extended(hashes.take(threes), threes + 1), threes + 2), threes),
        ]
