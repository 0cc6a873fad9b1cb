"""Gathers the words of many batches, so that each distinct word becomes a string and is stemmed only once."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archiver.search import keys
from archiver.search.hashing import K2, WHOLLY_HASHED, Amounts, Hashes, Offsets, hashes_of, totals
from archiver.search.language import stem
from archiver.search.listing import SPELLED_LENGTHS

_STEM = np.uint64(2**64 - 2 ** (64 - 40 + keys.FORM_BITS))
_LONGEST_SPELLING = 4 * SPELLED_LENGTHS[-1]
"""A spelling has at most this many bytes."""


class Spellings(NamedTuple):
    """Words with a number of occurrences each. The numbers of a word that is listed twice add up."""

    words: list[str]
    counts: Amounts


class Vocabulary:
    def __init__(self) -> None:
        self.size = 0
        """The number of bytes of text that are held."""
        self._texts: list[bytes] = []
        self._words: list[tuple[Hashes, Offsets, Offsets, Amounts]] = []

    def add(self, text: bytes, hashes: Hashes, starts: Offsets, ends: Offsets, counts: Amounts) -> None:
        """Add words, each with its hash, its place in the text and a number of occurrences."""
        self._words.append((hashes, starts + self.size, ends - starts, counts))
        self._texts.append(text)
        self.size += len(text)

    def finish(self) -> tuple[Hashes, Spellings]:
        """Return the key of each word that was added, in the top bits, and the words that count as spellings."""
        text = np.frombuffer(b"".join(self._texts), np.uint8)
        hashes, starts, lengths, counts = map(np.concatenate, zip(*self._words, strict=True))
        self._texts, self._words = [], []
        # Longer words that share a hash may still differ, so each of them counts for itself.
        long, identities = np.flatnonzero(lengths > WHOLLY_HASHED), hashes.copy()
        identities[long] *= 2 * long.view(np.uint64) + 1
        distinct, counts, chosen = totals(identities, counts)
        lengths = lengths.take(distinct)
        lengths[lengths > _LONGEST_SPELLING] = 0  # Such a word has no stem either, so its text is not needed.
        strings = _strings(text, starts.take(distinct), lengths)
        is_alphabetic = np.fromiter(map(str.isalpha, strings), np.bool_)
        words, stemmed = list(filter(str.isalpha, strings)), distinct.compress(is_alphabetic)

        hashes *= K2
        stems = _hashes_of_words(map(stem, words))
        hashes[stemmed] = stems * K2 & _STEM | hashes.take(stemmed) & ~_STEM
        is_spelled = list(map(SPELLED_LENGTHS.__contains__, map(len, words)))
        spellings = Spellings(list(compress(words, is_spelled)), counts.compress(is_alphabetic).compress(is_spelled))
        return hashes.take(chosen), spellings


def _strings(text: NDArray[np.uint8], starts: Offsets, lengths: Offsets) -> list[str]:
    """Copy the words out of the text, each with a space in place of the byte that follows it."""
    ends = np.cumsum(lengths + 1)
    copied = text.take(np.repeat(starts + lengths + 1 - ends, lengths + 1) + np.arange(ends.max(initial=0)))
    copied[ends - 1] = ord(" ")
    return copied.tobytes().decode().split(" ")[:-1]


def _hashes_of_words(words: Iterable[str]) -> Hashes:
    data = " ".join([*words, ""]).encode() + bytes(8)
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(" "))
    return hashes_of(data, np.append(0, ends + 1)[:-1], ends)
