"""Suggests spellings and authors, as site/search/suggestions.js does."""

from collections import Counter
from itertools import product
from typing import NamedTuple

from archiver.search.folding import folded
from archiver.search.index import SearchIndex
from archiver.search.language import slip
from archiver.search.query import WORD, Query
from archiver.search.rules import LIMITS

_SWAP_ODDS = 16
"""Swapped letters are taken to be this many times as likely as any one other slip."""


class AuthorPage(NamedTuple):
    name: str
    path: str
    messages: int


def spelling(index: SearchIndex, word: str) -> str | None:
    """Return the archive's likeliest word that is one slip away."""
    if len(word) < 4 or any(character in "0123456789" for character in word):
        return None
    # A swap in the middle of four letters changes both ends.
    ends = dict.fromkeys([word[:2], word[-2:], *([word[0] + word[2]] if len(word) == 4 else [])])
    best, best_odds = None, 0
    # Whole files are dear, so the first run, which is the largest, is then tried alone.
    stages = [index.runs] if index.files.has_ranges else [index.runs[:1], index.runs]
    for runs, letters in product(stages, ends):
        odds: Counter[str] = Counter()
        for meant, count in index.spellings(runs, letters, len(word)):
            if letters in (meant[:2], meant[-2:]) and (kind := slip(word, meant)):
                odds[meant] += count * (_SWAP_ODDS if kind == 2 else 1)
        for meant, value in odds.items():
            if value > best_odds:
                best, best_odds = meant, value
        if best_odds >= _SWAP_ODDS:  # That is likely enough to spare the further requests.
            break
    return best


def author_pages(index: SearchIndex, query: Query) -> list[AuthorPage]:
    """Return the authors whose names have all of the query's words, and end in its last. One message makes no page."""
    terms = [term for clause in query.clauses for term in clause]
    words = [word for term in terms for chunk in term.chunks for word in WORD.findall(chunk)]
    if not 1 <= len(words) <= 5 or any(term.field not in ("text", "author") for term in terms):
        return []
    # Without ranges, only a word that was looked up by itself, or a name given as one, is worth its files.
    if not index.files.has_ranges and terms[-1].field == "text" and not terms[-1].forms:
        return []
    names, counts = {}, Counter[str]()
    for name, path, count in index.authors(words[-1]):
        own = WORD.findall(folded(name))
        if own[-1:] == words[-1:] and set(words) <= set(own):
            names[path] = name
            counts[path] += count
    return [AuthorPage(names[path], path, count) for path, count in counts.most_common(LIMITS["names"]) if count > 1]
