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


class Words(NamedTuple):
    """Some words of a text, each with its hash, its place in the text and a number of occurrences."""

    text: bytes
    hashes: Hashes
    starts: Offsets
    ends: Offsets
    counts: Amounts

    def distinct(self) -> tuple["Words", Offsets]:
        """Return the distinct words, in a text that has a space after each, and every word's number among them."""
        lengths = self.ends - self.starts
        # Longer words that share a hash may still differ, so each of them counts for itself.
        long, identities = np.flatnonzero(lengths > WHOLLY_HASHED), self.hashes.copy()
        identities[long] *= 2 * long.view(np.uint64) + 1
        kept, counts, chosen = totals(identities, self.counts)
        numbers = np.empty_like(chosen)
        numbers[kept] = np.arange(len(kept))

        lengths = lengths.take(kept)
        lengths[lengths > _LONGEST_SPELLING] = 0  # Such a word has no stem either, so its text is not needed.
        ends = np.cumsum(lengths + 1) - 1
        starts = ends - lengths
        sources = np.repeat(self.starts.take(kept) - starts, lengths + 1)
        text = np.frombuffer(self.text, np.uint8).take(sources + np.arange(len(sources)))
        text[ends] = ord(" ")
        return Words(text.tobytes(), self.hashes.take(kept), starts, ends, counts), numbers.take(chosen)


class Vocabulary:
    def __init__(self) -> None:
        self.size = 0
        """This counts the words that were added, and the bytes of text that are held for them."""
        self._words: list[Words] = []
        self._numbers: list[NDArray[np.int32]] = []

    def add(self, words: Words) -> None:
        distinct, numbers = words.distinct()
        self._words.append(distinct)
        self._numbers.append(numbers.astype(np.int32))
        self.size += len(numbers) + len(distinct.text)

    def finish(self) -> tuple[Iterable[Hashes], Spellings]:
        """Return the keys for each call of `add`, in the top bits, and the words that count as spellings."""
        text = b"".join(some.text for some in self._words)
        hashes = np.concatenate([some.hashes for some in self._words])
        counts = np.concatenate([some.counts for some in self._words])
        distinct, numbers = Words(text, hashes, *spans_of(text), counts).distinct()
        word_keys, spellings = _keys_and_spellings(distinct)
        cuts = np.cumsum([len(some.hashes) for some in self._words[:-1]], dtype=np.intp)
        return map(np.take, np.split(word_keys.take(numbers), cuts), self._numbers), spellings


def _keys_and_spellings(distinct: Words) -> tuple[Hashes, Spellings]:
    strings = distinct.text.decode().split(" ")[:-1]
    is_alphabetic = list(map(str.isalpha, strings))
    words, stemmed = list(compress(strings, is_alphabetic)), np.flatnonzero(is_alphabetic)
    stems = " ".join([*map(stem, words), ""]).encode() + bytes(8)
    word_keys = distinct.hashes * K2
    word_keys[stemmed] = hashes_of(stems, *spans_of(stems)) * K2 & _STEM | word_keys.take(stemmed) & ~_STEM
    is_spelled = list(map(SPELLED_LENGTHS.__contains__, map(len, words)))
    return word_keys, Spellings(list(compress(words, is_spelled)), distinct.counts.take(stemmed).compress(is_spelled))


def spans_of(text: bytes) -> tuple[Offsets, Offsets]:
    """Return the start and the end of each word, in a text that has a space after each."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(" "))
    return np.append(0, ends + 1)[:-1], ends
