"""Caches the results of a function of untrusted text, in a bounded amount of memory."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Result = TypeVar("Result")


def cached_if_short(
    function: Callable[[str], Result], entries: int = 4096, longest: int = 255
) -> Callable[[str], Result]:
    """A text of more than `longest` characters is not cached, since such texts would fill memory."""
    cached = lru_cache(entries)(function)
    return lambda text: cached(text) if len(text) <= longest else function(text)
