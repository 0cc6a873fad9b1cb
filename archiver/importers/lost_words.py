"""Applies an edit to a blanked message, by blanking more. Mirrors accept no other change to such a message."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import compress, groupby

from archiver.format.marks import MARK, MARKS
from archiver.format.prefixes import common_prefix_length

# ASCII punctuation is no word. It stays, unless it stands between two words that go.
_WORD = re.compile("|".join([*map(re.escape, MARKS), r"[^\W_]+|[^\s\x00-\x7f]"]))


def with_lost_words_blanked(old: str, new: str) -> str:
    """Put a mark in the place of the words that `new` lacks, whatever their case."""
    found = list(_WORD.finditer(old))
    edges = {edge for word in found if word[0] in MARKS for edge in word.span()}
    whole, cut = dict[int, str](), dict[int, str]()  # A takedown may have cut a word, which `new` then has whole.
    for word in found:
        if word[0] not in MARKS:
            (whole if edges.isdisjoint(word.span()) else cut)[word.start()] = word[0].casefold()
    wanted = [word.casefold() for word in _WORD.findall(new) if word not in MARKS]
    kept = set(compress(whole, _are_among(list(whole.values()), wanted)))
    kept.update(compress(cut, map(cache(new.casefold().__contains__), cut.values())))
    pieces, done = list[str](), 0
    for are_kept, group in groupby(found, lambda word: word.start() in kept):
        lost = [] if are_kept else list(group)
        if any(word[0] not in MARKS for word in lost):
            pieces += old[done : lost[0].start()], MARK
            done = lost[-1].end()
    return "".join(pieces) + old[done:]


def _are_among(words: list[str], wanted: list[str]) -> Iterator[bool]:
    """Say for each word whether `wanted` has it. Between their common ends, order is ignored to save time."""
    start = common_prefix_length(words, wanted)
    end = common_prefix_length(words[start:][::-1], wanted[start:][::-1])
    spare = Counter(wanted[start : len(wanted) - end])
    yield from [True] * start
    for word in words[start : len(words) - end]:
        spare[word] -= 1
        yield spare[word] >= 0
    yield from [True] * end
