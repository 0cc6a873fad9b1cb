"""Turns terms into the keys to look up, as site/search/probes.js does."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from archiver.search.keys import AUTHOR_SALT, label_key, series_key, word_key
from archiver.search.listing import TableName
from archiver.search.query import IDENTIFIER, LABELS, WORD, Term
from archiver.search.rules import LETTER, RULES

_TOKEN = re.compile(f"{LETTER}+|.")


class Probe(NamedTuple):
    """A message passes a probe if it has any of its keys. The first is that of the form that was typed."""

    table: TableName
    keys: tuple[int, ...]
    in_title: bool
    length: int
    """The number of characters that the key stands for. Longer keys tend to be rarer."""


@lru_cache(4096)
def probes_of(term: Term) -> list[Probe]:
    """Return the probes that every message with the term passes."""
    if term.field in LABELS:
        table: TableName = "threads" if term.field == "conversation" else "words"
        return [Probe(table, (label_key(term.field, term.chunks[0]),), False, 0)]
    in_title, in_author = term.field == "title", term.field == "author"

    def probe(tokens: list[str], joiner: str = "") -> Probe:
        length = sum(map(len, tokens))
        if in_author:
            return Probe("words", (series_key(tokens, joiner, AUTHOR_SALT),), False, length)
        if len(tokens) == 1 and WORD.match(tokens[0]):
            return Probe("words", tuple(map(word_key, term.forms or tokens)), in_title, length)
        return Probe("pairs", (series_key(tokens, joiner),), in_title, length)

    text = " ".join(term.chunks)
    words = list(WORD.finditer(text))
    gaps = [(left[0], text[left.end() : right.start()], right[0]) for left, right in pairwise(words)]
    probes = [probe([left, right], gap if gap in (".", "_") else " ") for left, gap, right in gaps]
    series = [part for chunk in term.chunks for part in _series_in(chunk)]
    if len(words) == 1 and not any(words[0][0] in part for part in series):
        series.append([words[0][0]])
    return list(dict.fromkeys([*probes, *map(probe, series)]))


def _is_indexed(series: list[str]) -> bool:
    """Whether the index has keys for symbols in such a series of touching tokens.

    It has single symbols, pairs, and triples in which a symbol repeats. To save space, it lacks a word together with
    the punctuation that prose commonly has beside one.
    """
    is_word = [bool(WORD.match(token)) for token in series]
    ends_in_prose = is_word[-2:] == [True, False] and series[-1] in RULES["unpaired"]["afterWord"]
    if len(series) == 3:
        symbols = [token for token, word in zip(series, is_word, strict=True) if not word]
        return len(set(symbols)) < len(symbols) and not ends_in_prose
    begins_in_prose = is_word == [False, True] and series[0] in RULES["unpaired"]["beforeWord"]
    return not (all(is_word) or ends_in_prose or begins_in_prose)


def _series_in(chunk: str) -> list[list[str]]:
    """Cover the symbols of a chunk with the longest series that the index has. The pairs of a name's words suffice."""
    tokens = [] if IDENTIFIER.fullmatch(chunk) else _TOKEN.findall(chunk)
    found, covered = [], 0
    for start in range(len(tokens)):
        for end in range(min(start + 3, len(tokens)), max(start, covered), -1):
            if _is_indexed(tokens[start:end]) and (end - start > 1 or len(tokens) == 1):
                found.append(tokens[start:end])
                covered = end
                break
    return found


@lru_cache(4096)
def is_decided_by_index(term: Term) -> bool:
    """Whether one key stands for the whole term, so that the index alone can tell which messages have it."""
    if term.field in LABELS:
        return True
    text = " ".join(term.chunks)
    is_one_or_two_words = re.fullmatch(f"{LETTER}+(?:[ ._]{LETTER}+)?", text)
    return bool(is_one_or_two_words) or (len(term.chunks) == 1 and _series_in(text) == [_TOKEN.findall(text)])
