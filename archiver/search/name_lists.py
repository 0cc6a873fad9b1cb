"""Encodes the slots of authors and of spellings, which follow the postings in a file of words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from archiver.format.canonical import encode
from archiver.search.folding import folded
from archiver.search.keys import word_key
from archiver.search.listing import SPELLED_LENGTHS, SearchRun
from archiver.search.rules import LETTER

_RARE_SPELLING_BYTES = 2**24
"""A run lists a word as a spelling if it has it more than once, and a run smaller than this lists every word."""

Author = tuple[str, str, int]
"""An author's name, the path of their page, and a number of their messages."""


def author_key(name: str) -> int | None:
    """An author is listed in the file of their name's last word."""
    words = re.findall(f"{LETTER}+", folded(name))
    return word_key(words[-1]) if words else None


def spelling_keys(word: str) -> tuple[int, int]:
    """A spelling is listed in the files of its first two and its last two letters, since one slip spares one pair."""
    return word_key(word[:2]), word_key(word[-2:])


def list_slots(
    run: SearchRun, shards: range, shard_of: Callable[[int], int], authors: Iterable[Author], counts: Mapping[str, int]
) -> list[list[bytes]]:
    """Return the slots for each of these shards."""
    totals: Counter[tuple[str, str]] = Counter()
    for name, page, count in authors:
        totals[name, page] += count
    names: defaultdict[int, list[Author]] = defaultdict(list)
    for (name, page), count in sorted(totals.items()):
        names[shard_of(author_key(name) or 0)].append((name, page, count))
    spellings: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
    least = 1 if run.byte_count < _RARE_SPELLING_BYTES else 2
    for word, count in counts.items():
        if count >= least:
            for key in spelling_keys(word):
                spellings[shard_of(key), len(word)].add(f"{word}{min(9, count.bit_length() - 1)}")
    return [
        [encode(names[shard]), *("".join(sorted(spellings[shard, size])).encode() for size in SPELLED_LENGTHS)]
        for shard in shards
    ]
