"""Checks a message's own text against terms, and chooses the snippet to show, as site/search/matching.js does."""

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from archiver.format.events import Message
from archiver.search.folding import folded, origins
from archiver.search.language import searched_text
from archiver.search.query import WORD, Term
from archiver.search.rules import LETTER, PATTERNS, RULES

_LENGTH, _LEAD_IN, _MARKS_PER_TERM = (RULES["snippet"][name] for name in ("length", "leadIn", "marksPerTerm"))
_BETWEEN_WORDS = f"(?![._]{LETTER}){PATTERNS['separator']}+"
_SPACE = re.compile("[ \t\r\n]")


class _Span(NamedTuple):
    start: int
    end: int
    term: int


@lru_cache(1024)
def _pattern(term: Term) -> re.Pattern[str]:
    """Between two words of a phrase there may be any punctuation, but not just the dot or underscore of a name."""
    source, before = "", ""
    for chunk in term.chunks:
        if before:
            source += _BETWEEN_WORDS if WORD.match(before[-1]) and WORD.match(chunk) else f"{PATTERNS['space']}+"
        source += f"(?:{'|'.join(term.forms)})" if term.forms else re.escape(chunk)
        before = chunk
    start = f"(?<!{LETTER})" if WORD.match(term.chunks[0]) else ""
    return re.compile(start + source + (f"(?!{LETTER})" if WORD.match(before[-1]) else ""))


class Reading:
    """The searched texts of one message."""

    def __init__(self, message: Message) -> None:
        self._message = message
        self._title = message.title or ""
        self._body, self._shown = searched_text(message.body, message.content_type)
        self._folded_title, self._folded_body = folded(self._title), folded(self._body)
        self._texts = {
            "text": [self._folded_title, self._folded_body],
            "title": [self._folded_title],
            "author": [folded(message.author)],
        }

    def has(self, term: Term) -> bool:
        return any(map(_pattern(term).search, self._texts[term.field]))

    def snippet(self, terms: list[Term]) -> str:
        """Return the passage with most of the terms as one line. It is from a link's target if nothing else has one."""
        spans = _spans(self._body, self._folded_body, [term for term in terms if term.field == "text"])
        shown = [span for span in spans if span.end <= self._shown]
        display, _ = searched_text(self._message.body, self._message.content_type, " ")
        if shown or not spans or any(_pattern(term).search(self._folded_title) for term in terms):
            return _passage(self._body[: self._shown], display, shown)
        return _passage(self._body, display, spans)


def _spans(text: str, folded_text: str, terms: list[Term]) -> list[_Span]:
    offsets = origins(text)
    return sorted(
        _Span(offsets[found.start()], offsets[found.end() - 1] + 1, number)
        for number, term in enumerate(terms)
        for found in islice(_pattern(term).finditer(folded_text), _MARKS_PER_TERM)
    )


def _passage(text: str, display: str, spans: list[_Span]) -> str:
    """Choose the passage with most of the terms, and prefer the author's own words to quotations.

    The passage is cut from `display`, which is the text with spaces for the marks of Markdown's quotations.
    """
    best, best_worth = 0, 0.0
    for number, (start, _, _) in enumerate(spans):
        near = {span.term for span in spans[number : number + 20] if span.end <= start + _LENGTH - _LEAD_IN}
        is_quoted = text[max(0, start - 1000) : start + 1].rpartition("\n")[2].startswith(">")
        if (worth := max(1, len(near)) + (0 if is_quoted else 1.5)) > best_worth:
            best, best_worth = start, worth
    start = max(0, best - _LEAD_IN)
    if start and (space := _SPACE.search(text, start, best)):
        start = space.end()
    end = min(len(text), start + _LENGTH)
    if end < len(text):
        end = max((space.start() for space in _SPACE.finditer(text, end - 25, end)), default=end)
    return " ".join(["…"] * (start > 0) + display[start:end].split() + ["…"] * (end < len(text)))
