"""Renders running text: escapes it, links its URLs, and marks its mentions."""

import re
from collections.abc import Collection, Mapping
from itertools import islice

from archiver.format.caching import cached_if_short
from archiver.format.old_links import parse_link
from archiver.render.body.text import REL, attribute, escape

MAX_LINKS = 1000
"""One piece of text gets this many links, and as many of its @ and # signs may begin a mention."""
HERE = "in this archive"
"""The label of the link that follows an old URL, if the archive has the message that the URL led to."""

# Japanese, Chinese, Korean and Thai need no space after a URL. Their letters belong to it only where they begin a part
# of it, as in /wiki/東京. Hiragana spell the grammar of the sentence, so they end it, except in a name
# such as 千と千尋.
_UNSPACED = r"\u0e00-\u0e7f\u30a0-\u30ff\u3400-\u9fff\uac00-\ud7af"
_ENDS_URL = r'\x00-\x20<>"`\x7f-\xa0\u2000-\u206f\u2400-\u241f\u3000-\u309f\uff00-\uffff'
# The pattern starts at the colon because Python finds a literal prefix many times faster.
_SCHEME = r"://(?:(?<=(https)://)|(?<=(http)://)|(?<=(ftp)://))"
_ASCII_URL = re.compile(rf"{_SCHEME}[!#-;=?-_a-~]*+")
_ANY_URL = rf"{_SCHEME}(?:[^{_ENDS_URL}{_UNSPACED}]++|(?<=[/=#_])[{_UNSPACED}]++(?:[のと][{_UNSPACED}]++)*+)*+"
"""This is slow to compile, so it is used only where a character outside ASCII follows a match of `_ASCII_URL`."""
_OPENERS = {")": "(", "]": "[", "}": "{"}
_ONE_WORD_MENTION = re.compile(r"(?<![\w@/.…])@\w(?:[\w.-]*\w)?(?![\w@(])")
_MENTION_SIGN = re.compile(r"(?<![A-Za-z0-9])[@#]")
_MAX_NAMES = 100
_MAX_NAME_LENGTH = 400


class Prose:
    def __init__(self, hrefs: Mapping[str, str], mentions: Collection[str] = (), guess_mentions: bool = False) -> None:
        """`hrefs` says where old links lead within the site, by their targets as `parse_link` gives them."""
        self._hrefs = hrefs
        self._mention = _ONE_WORD_MENTION if guess_mentions else None
        # A pattern for each message would be slow to compile, so the names are compared at each @ and #.
        self._names = _longest_first(mentions) if mentions else []

    def href_of(self, url: str) -> str | None:
        link = parse_link(url) if self._hrefs else None
        return self._hrefs.get(link.target) if link else None

    def link_here(self, url: str) -> str:
        """Return the link to put after one that leads to an old address of a message of this archive."""
        href = self.href_of(url)
        return f'<a class="here" href="{attribute(href)}">{HERE}</a>' if href else ""

    def html(self, text: str) -> str:
        words = self._with_mentions if self._names or self._mention else escape
        position = text.find("://")
        if position < 0:
            return words(text)
        parts: list[str] = []
        done = 0
        while len(parts) < 2 * MAX_LINKS and (match := _ASCII_URL.search(text, position)):
            if not text[match.end() : match.end() + 1].isascii():
                match = re.compile(_ANY_URL).match(text, match.start()) or match
            start, position = match.start() - len(match[1] or match[2] or match[3]), match.end()
            url, link = _cached_link(text[start:position])
            if link:
                parts += words(text[done:start]), link + self.link_here(url) if self._hrefs else link
                done = start + len(url)
        parts.append(words(text[done:]))
        return "".join(parts)

    def _with_mentions(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for sign in islice(_MENTION_SIGN.finditer(text), MAX_LINKS):
            start = sign.start()
            if start >= done and (name := self._mention_at(text, start)):
                parts += escape(text[done:start]), f'<span class="mention">{escape(name)}</span>'
                done = start + len(name)
        return "".join(parts) + escape(text[done:])

    def _mention_at(self, text: str, start: int) -> str | None:
        for name in self._names:
            after = text[start + len(name) : start + len(name) + 1]
            if text.startswith(name, start) and not (after.isascii() and after.isalnum()):
                return name
        guess = self._mention and self._mention.match(text, start)
        return guess[0] if guess else None


def _longest_first(mentions: Collection[str]) -> list[str]:
    names = (name for name in mentions if 1 < len(name) <= _MAX_NAME_LENGTH and name[0] in "@#")
    return sorted(names, key=len, reverse=True)[:_MAX_NAMES]


def _link(text: str) -> tuple[str, str]:
    """Return the URL with which the text begins, and its markup. A scheme alone gets none."""
    url = _without_punctuation(text)
    escaped = escape(url)
    return url, "" if url.endswith("://") else f'<a href="{escaped}" {REL}>{escaped}</a>'


_cached_link = cached_if_short(_link, entries=1024, longest=200)
"""The URLs in footers, signatures and quotations recur."""


def _without_punctuation(url: str) -> str:
    """Remove final punctuation from a URL, and any closing bracket that it did not open."""
    for _ in range(4):
        url = url.rstrip(".,;:!?'*")
        opener = _OPENERS.get(url[-1])
        if not opener or url.count(opener) >= url.count(url[-1]):
            break
        url = url[:-1]
    return url
