"""Encodes the slots of authors and of spellings, which follow the postings in a file of words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import msgspec
import numpy as np

from archiver.format.canonical import encode
from archiver.search.folding import folded
from archiver.search.hashing import K2, Hashes, hashes_of
from archiver.search.keys import word_key
from archiver.search.listing import SPELLED_LENGTHS, SearchRun
from archiver.search.rules import LETTER
from archiver.search.vocabulary import Spellings

_RARE_SPELLING_BYTES = 2**24
"""A run lists a word as a spelling if it has it more than once, and a run smaller than this lists every word."""
_LOGARITHMS = "0012345678".ljust(65, "9")
"""The digit that follows a spelling, by the bit length of its count."""

Author = tuple[str, str, int]
"""An author's name, the path of their page, and a number of their messages."""


class NameList(msgspec.Struct, array_like=True, gc=False):
    """Some of the spellings and authors of one file of words."""

    shard: int
    words: str = ""
    """Spaces separate the words."""
    counts: list[int] = []
    authors: list[Author] = []


def author_lists(authors: Iterable[Author], shard_bits: int) -> Iterable[NameList]:
    """An author is listed in the file of their name's last word."""
    by_shard: defaultdict[int, list[Author]] = defaultdict(list)
    for author in authors:
        if words := re.findall(f"{LETTER}+", folded(author[0])):
            by_shard[word_key(words[-1]) >> 40 - shard_bits].append(author)
    return (NameList(shard, authors=own) for shard, own in by_shard.items())


def spelling_lists(spellings: Spellings, shard_bits: int) -> Iterator[NameList]:
    """A spelling is listed in the files of its first two and its last two letters, since one slip spares one pair."""
    first, last = ((key >> np.uint64(64 - shard_bits)).astype(np.uint32) for key in _keys_of_ends(spellings.words))
    twice = np.flatnonzero(first != last)
    shards = np.append(first, last.take(twice))
    order = shards.argsort()
    listed = np.append(np.arange(len(first)), twice).take(order)
    words, counts = np.array(spellings.words, object).take(listed).tolist(), spellings.counts.take(listed).tolist()
    shards = shards.take(order)
    for start, end in pairwise([*np.flatnonzero(np.diff(shards, prepend=-1)).tolist(), len(words)]):
        yield NameList(int(shards[start]), " ".join(words[start:end]), counts[start:end])


def _keys_of_ends(words: list[str]) -> list[Hashes]:
    """Return the keys of each word's first and last two letters, in the top bits. Two letters are their own stem."""
    text = " ".join([*words, ""]).encode() + bytes(8)
    data = np.frombuffer(text, np.uint8)
    characters = np.flatnonzero(data & 0xC0 != 0x80)  # The other bytes continue a character of UTF-8.
    spaces = np.flatnonzero(data.take(characters) == ord(" "))
    firsts = np.append(0, spaces + 1)[:-1]
    return [hashes_of(text, characters.take(at), characters.take(at + 2)) * K2 for at in (firsts, spaces - 2)]


class ListSlots:
    """Adds up the lists of one file of words."""

    def __init__(self) -> None:
        self._words: dict[str, int] = {}
        self._authors: Counter[tuple[str, str]] = Counter()

    def add(self, names: NameList) -> None:
        known = self._words
        for word, count in zip(names.words.split(), names.counts, strict=True):
            known[word] = known.get(word, 0) + count
        for name, page, count in names.authors:
            self._authors[name, page] += count

    def encoded(self, run: SearchRun) -> list[bytes]:
        least = 1 if run.byte_count < _RARE_SPELLING_BYTES else 2
        by_length: dict[int, list[str]] = {length: [] for length in SPELLED_LENGTHS}
        for word, count in self._words.items():
            if count >= least:
                by_length[len(word)].append(word + _LOGARITHMS[count.bit_length()])
        authors = [(*author, count) for author, count in sorted(self._authors.items())]
        return [encode(authors), *("".join(sorted(entries)).encode() for entries in by_length.values())]
