"""Finds where two texts, or two lists of words or lines, begin to differ."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq


def common_prefix_length(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
