"""Writes the spans of one line as Markdown. Emphasis is left out wherever its marks would show or split a word."""

import re
import unicodedata
from itertools import groupby

from archiver.importers import markdown
from archiver.importers.html.lines import Style, StyledText

_PLAIN = Style()
_MARKS = {"bold": "**", "italic": "*", "struck": "~~"}
_SPACES = re.compile(r"[ \t\n\r\f]{2,}|[\t\n\r\f]")
_SCHEME = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
_LONG_LINK = 200


class InlineWriter:
    """Serves one document, and remembers its long links: one around many lines would be repeated on each."""

    def __init__(self) -> None:
        self._long_links: set[int] = set()

    def line(self, spans: list[StyledText]) -> str:
        if all(span.style == _PLAIN for span in spans):
            text = _escaped("".join([span.text for span in spans]))
        else:
            text = self._with_links(spans)
        text = text.lstrip(" \t\n\r\f").rstrip()
        # No-break spaces indent a line. Further on they would only hide addresses from masking.
        words = text.lstrip()
        return "\xa0" * (len(text) - len(words)) + words.replace("\xa0", " ")

    def plain(self, spans: list[StyledText]) -> str:
        """Gives the line without Markdown, with each link's address after its words."""
        pieces = []
        for url, group in groupby(spans, _web_link):
            label = "".join(span.text for span in group)
            pieces.append(f"{label} <{url}>" if self._shows(url) and url != label.strip() else label)
        return "".join(pieces).replace("\xa0", " ")

    def _shows(self, url: str) -> bool:
        if len(url) <= _LONG_LINK:
            return bool(url)
        # Each `a` element has a string of its own, so the same address in a second element still shows.
        is_first = id(url) not in self._long_links
        self._long_links.add(id(url))
        return is_first

    def _with_links(self, spans: list[StyledText]) -> str:
        pieces: list[str] = []
        for url, grouped in groupby(spans, _web_link):
            group = list(grouped)
            label = "".join(span.text for span in group)
            if not label.strip() or not self._shows(url):
                pieces.append(_emphasised(group))
                continue
            if pieces and pieces[-1].endswith("!"):
                pieces[-1] = pieces[-1][:-1] + "\\!"  # Otherwise the link would become an image.
            before, _, after = _split_off_spaces(label)
            written = markdown.link(label.strip(), url)
            if written.startswith("[") and not _SCHEME.search(label):
                target = written[written.rindex("](") :]
                words = _emphasised(group).strip()
                written = ("![" if all(span.style.image == url for span in group) else "[") + words + target
            pieces += _escaped(before), written, _escaped(after)
        return "".join(pieces)


def _web_link(span: StyledText) -> str:
    return span.style.link if _SCHEME.match(span.style.link) else span.style.image


def _emphasised(spans: list[StyledText], kinds: tuple[str, ...] = tuple(_MARKS)) -> str:
    """Marks the first of `kinds` here, and the others within and between its stretches."""
    kinds = tuple(kind for kind in kinds if any(getattr(span.style, kind) for span in spans))
    if not kinds:
        return _with_code(spans)
    groups = [(is_on, list(group)) for is_on, group in groupby(spans, lambda span: getattr(span.style, kinds[0]))]
    written = ["", *(_emphasised(group, kinds[1:]) if is_on else _with_code(group) for is_on, group in groups), ""]
    pieces: list[str] = []
    unmarked: list[StyledText] = []
    for index, (is_on, group) in enumerate(groups):
        # Two marks side by side would be read as a third kind, so this one gives way.
        touches = (index > 0 and _has_mark_between(groups[index - 1][1][-1], group[0], is_after=False)) or (
            index + 1 < len(groups) and _has_mark_between(groups[index + 1][1][0], group[-1], is_after=True)
        )
        if is_on and not touches and _can_be_marked(*written[index : index + 3]):
            before, words, after = _split_off_spaces(written[index + 1])
            pieces += _emphasised(unmarked, kinds[1:]), before, _MARKS[kinds[0]], words, _MARKS[kinds[0]], after
            unmarked = []
        else:
            unmarked += group
    return "".join([*pieces, _emphasised(unmarked, kinds[1:])])


def _has_mark_between(neighbour: StyledText, own: StyledText, is_after: bool) -> bool:
    edge = own.text[-1:] + neighbour.text[:1] if is_after else neighbour.text[-1:] + own.text[:1]
    return (neighbour.style.italic or neighbour.style.struck) and not any(map(str.isspace, edge))


def _can_be_marked(before: str, text: str, after: str) -> bool:
    # Marks within an address would hide it from masking.
    if not text.strip() or _splits_address(before, text) or _splits_address(text, after):
        return False
    edges = (before[-1:], text[0]), (after[:1], text[-1])
    # Chat reads 2*3*4 as emphasis. Without the marks it would be another number, and pages show them as typed.
    joins_numbers = any(outside.isdigit() and inside.isdigit() for outside, inside in edges)
    return joins_numbers or all(_hides_mark(outside, inside) for outside, inside in edges)


def _hides_mark(outside: str, inside: str) -> bool:
    """Whether a mark between these two characters is read as markup."""
    if not outside or outside.isspace() or inside.isspace():
        return True
    if outside.isalpha():
        return inside.isalnum()
    return unicodedata.category(outside).startswith("P") and outside not in "*_\\"


def _splits_address(left: str, right: str) -> bool:
    head, tail = (re.split(r"[\s<>(),;:]", text, maxsplit=1)[0] for text in (left[:-100:-1], right[:100]))
    return bool(head and tail.rstrip(".")) and ("@" in head + tail or "/" in head + tail)


def _with_code(spans: list[StyledText]) -> str:
    pieces: list[str] = []
    for is_code, group in groupby(spans, lambda span: span.style.code):
        text = "".join([span.text for span in group])
        before, code, after = _split_off_spaces(text)
        if is_code and code:
            ticks = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
            padding = " " if "`" in (code[0], code[-1]) else ""
            pieces += _escaped(before), ticks, padding, code.replace("\r", " "), padding, ticks, _escaped(after)
        else:
            pieces.append(_escaped(text))
    return "".join(pieces)


def _escaped(text: str) -> str:
    return markdown.escaped(_SPACES.sub(" ", text))


def _split_off_spaces(text: str) -> tuple[str, str, str]:
    rest = text.lstrip()
    words = rest.rstrip()
    return text[: len(text) - len(rest)], words, rest[len(words) :]
