"""Compares two texts, either of which may have gaps where something was masked or left out."""

import re
from collections.abc import Iterator

SHORT_GAP = "\x01"
"""Stands for an address or a secret."""
LONG_GAP = "\x02"
"""Stands for text of any length, such as an attachment."""

_SHORT = 300
_GAP = re.compile(f"[{SHORT_GAP}{LONG_GAP}]")
_GAPS = re.compile(f"[{SHORT_GAP}{LONG_GAP}]{{2,}}")
_CHUNK = 256
_ANCHOR = {SHORT_GAP: 3, LONG_GAP: 12}
_PLACES_TRIED = 4


def agree(one: str, other: str) -> bool:
    """Whether some filling of the gaps makes the texts equal. The search is bounded, so it may miss a far-fetched one.

    A gap ends only where the text after it is found in the other, so two gaps cannot hide a difference between them.
    """
    one, other = (_GAPS.sub(lambda gaps: max(gaps[0]), text) for text in (one, other))
    budget = 20 * (1 + len(_GAP.findall(one + other)))
    open_ends, seen = [(0, 0)], set[tuple[int, int]]()
    while open_ends and len(seen) < budget:
        if (state := open_ends.pop()) in seen:
            continue
        seen.add(state)
        if not (reached := _past_equal_text(one, other, *state)):
            continue
        here, there = reached
        if (here, there) == (len(one), len(other)):
            return True
        onward = [(here + 1, end) for end in _ends_of_gap(one, here, other, there)]
        onward += [(end, there + 1) for end in _ends_of_gap(other, there, one, here)]
        open_ends += sorted(onward, key=sum, reverse=True)
    return False


def _past_equal_text(one: str, other: str, here: int, there: int) -> tuple[int, int] | None:
    """Goes on to the next gap or end in either text. Gives None if they differ before it."""
    while True:
        ours, theirs = _literal(one, here, _CHUNK), _literal(other, there, _CHUNK)
        length = min(len(ours), len(theirs))
        if ours[:length] != theirs[:length]:
            return None
        here, there = here + length, there + length
        if length < _CHUNK:
            return here, there


def _literal(text: str, start: int, most: int) -> str:
    gap = _GAP.search(text, start, start + most)
    return text[start : gap.start() if gap else start + most]


def _ends_of_gap(text: str, gap: int, other: str, start: int) -> Iterator[int]:
    """Gives the places in `other` at which the text after the gap may go on, if there is a gap at `gap`."""
    if not (length := _ANCHOR.get(text[gap : gap + 1])):
        return
    last = start + _SHORT if text[gap] == SHORT_GAP else len(other)
    anchor = _literal(text, gap + 1, length)
    if not anchor:
        yield from [len(other)] if len(other) <= last else []
        return
    for _ in range(_PLACES_TRIED):
        if (found := other.find(anchor, start, last + length)) < 0:
            return
        yield found
        start = found + 1
