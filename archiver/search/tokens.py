"""Finds the tokens of some texts, without making a Python object for each. A token is a word or one symbol."""

from string import punctuation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archiver.search import keys
from archiver.search.hashing import K3, Amounts, Hashes, Offsets, hashes_of
from archiver.search.rules import RULES

_TOUCHING = np.uint64(keys.JOINERS[""])
_JOINERS = np.array([keys.JOINERS.get(chr(byte), 0) for byte in range(256)], np.uint8)
_SYMBOL_BITS = 5
_SYMBOL_NUMBERS = np.array([max(0, punctuation.find(chr(byte))) for byte in range(256)], np.uint8)
"""ASCII has 32 symbols. The other bytes have no number."""
_PAIRED_AFTER_WORD, _PAIRED_BEFORE_WORD = (
    np.array([chr(byte) in punctuation and chr(byte) not in RULES["unpaired"][side] for byte in range(256)])
    for side in ("afterWord", "beforeWord")
)
_SYMBOL_HASHES = hashes_of(punctuation.encode() + bytes(8), np.arange(2**_SYMBOL_BITS), np.arange(2**_SYMBOL_BITS) + 1)


class Occurrences(NamedTuple):
    """The hashes of some tokens or series of tokens, and the section in which each begins."""

    hashes: Hashes
    sections: Offsets
    counts: Amounts | None = None
    """Without these, each entry stands for one occurrence."""


class Tokens:
    """The tokens of folded texts. The lines of text n that start with `>` are section 2n + 1, and the others 2n."""

    def __init__(self, texts: list[bytes], salt: int = 0) -> None:
        self.data = b"\n".join([b"\n", *texts, bytes(8)]).lower()
        self._bytes = data = np.frombuffer(self.data, np.uint8)
        self._symbol_hashes = _SYMBOL_HASHES + np.uint64(salt)
        self._text_starts = np.append(2, np.fromiter(map(len, texts[:-1]), np.intp) + 1).cumsum()

        lines = np.flatnonzero(data == ord("\n")) + 1
        is_quoted = data.take(lines) == ord(">")
        self._changes = np.sort(np.append(self._text_starts, lines[1:].compress(is_quoted[1:] != is_quoted[:-1])))
        """At each of these offsets the section changes."""
        numbers = self._text_starts.searchsorted(self._changes, "right") - 1
        self._sections: Offsets = 2 * numbers + (data.take(self._changes) == ord(">"))

        is_letter = _within(data, "a", "z") | _within(data, "0", "9") | (data > 127)
        self._is_symbol = _within(data, "!", "~") & ~is_letter
        edges = np.flatnonzero(is_letter[1:] != is_letter[:-1])
        self.starts, self.ends = edges[::2] + 1, edges[1::2] + 1
        """These are the offsets of the words in the data."""
        hashes = hashes_of(self.data, self.starts, self.ends)
        self.words = Occurrences(hashes + np.uint64(salt) if salt else hashes, self._sections_at(self.starts))
        self._after_words = data.take(self.ends)

    def word_pairs(self) -> Occurrences:
        """Pair each word with the next, whatever symbols lie between them. A pair across two texts has section -1."""
        hashes = self.words.hashes[:-1] * K3
        hashes += self.words.hashes[1:]
        hashes += _JOINERS.take(self._after_words[:-1]) * (self.starts[1:] - self.ends[:-1] == 1)
        sections = np.append(-1, self.words.sections)  # Each word's entry is the section of the word before it.
        sections[self.starts.searchsorted(self._text_starts)] = -1
        return Occurrences(hashes, sections[1:-1])

    def with_symbols(self) -> Occurrences:
        """Return the symbols, and the series of touching tokens for which `is_indexed` in probes.py is true."""
        places = np.flatnonzero(self._is_symbol)
        symbols, sections = _SYMBOL_NUMBERS.take(self._bytes.take(places)), self._sections_at(places)
        counts = np.bincount(sections << _SYMBOL_BITS | symbols)  # A section repeats its few symbols many times.
        cells = np.flatnonzero(counts != 0)
        single = Occurrences(self._symbol_hashes.take(cells & 2**_SYMBOL_BITS - 1), cells >> _SYMBOL_BITS)
        found = [single, *self._series_of_symbols(places, symbols, sections), *self._symbols_at_words()]
        hashes = np.concatenate([some.hashes for some in found])
        counts = np.append(counts.take(cells), np.ones(len(hashes) - len(cells), np.int64))
        return Occurrences(hashes, np.concatenate([some.sections for some in found]), counts)

    def _series_of_symbols(self, places: Offsets, symbols: NDArray[np.uint8], sections: Offsets) -> list[Occurrences]:
        touches, doubled = places[1:] - places[:-1] == 1, symbols[1:] == symbols[:-1]
        repeats = doubled[:-1] | doubled[1:] | (symbols[:-2] == symbols[2:])

        def series(wanted: NDArray[np.bool_], length: int) -> Occurrences:
            firsts = np.flatnonzero(wanted)
            tokens = [self._symbol_hashes.take(symbols[at:].take(firsts)) for at in range(length)]
            return Occurrences(_touching(tokens), sections.take(firsts))

        return [series(touches, 2), series(touches[:-1] & touches[1:] & repeats, 3)]

    def _symbols_at_words(self) -> list[Occurrences]:
        """Find the series of one word and one or two symbols. Where there are two, they are the same."""
        data, hashes = self._bytes, self._symbol_hashes.take(_SYMBOL_NUMBERS)
        before, after = data.take(self.starts - 1), self._after_words
        doubled = self._is_symbol[:-1] & (data[:-1] == data[1:])
        paired_after = _PAIRED_AFTER_WORD.take(after)

        def series(wanted: NDArray[np.bool_], symbols_before: int, symbols_after: int) -> Occurrences:
            words = np.flatnonzero(wanted)
            tokens = [self.words.hashes.take(words)]
            if symbols_before:
                tokens[:0] = [hashes.take(before.take(words))] * symbols_before
            if symbols_after:
                tokens += [hashes.take(after.take(words))] * symbols_after
            return Occurrences(_touching(tokens), self.words.sections.take(words))

        return [
            series(_PAIRED_BEFORE_WORD.take(before), 1, 0),
            series(paired_after, 0, 1),
            series(paired_after & (before == after), 1, 1),
            series(doubled.take(self.starts - 2), 2, 0),
            series(doubled.take(self.ends), 0, 2),
        ]

    def _sections_at(self, offsets: Offsets) -> Offsets:
        bounds = np.append(offsets.searchsorted(self._changes), len(offsets))
        return self._sections.repeat(bounds[1:] - bounds[:-1])


def _within(data: NDArray[np.uint8], first: str, last: str) -> NDArray[np.bool_]:
    return data - np.uint8(ord(first)) <= ord(last) - ord(first)


def _touching(tokens: list[Hashes]) -> Hashes:
    hashes = tokens[0]
    for following in tokens[1:]:
        hashes = hashes * K3 + following + _TOUCHING
    return hashes
