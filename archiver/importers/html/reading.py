"""Reads HTML as a list of lines. The parser reports tags and text as it meets them, so no tree is built."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import unescape
from typing import Any

from lxml import etree

from archiver.format.events import MAX_EVENT_BYTES
from archiver.importers.drafts import Rejected
from archiver.importers.html.lines import Container, Line, Style, StyledText
from archiver.importers.html.tables import SourceCell, SourceTable, merge_into_grid

MAX_TAGS = 500_000
MAX_ELEMENT_DEPTH = 1000
MAX_CONTAINER_DEPTH = 24

_CHUNK_CHARACTERS = 2**14
_INVISIBLE = frozenset({"script", "style", "title", "template", "xml", "svg", "iframe", "noembed", "noframes"})
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_PARAGRAPHS = {"p", "blockquote", "pre", "ul", "ol", "dl", "table", "tr", "td", "th", "hr", "figure", *_HEADINGS}
_BLOCKS = _PARAGRAPHS | {
    "div", "li", "dt", "dd", "address", "article", "aside", "caption", "center", "details", "fieldset", "figcaption",
    "footer", "form", "header", "legend", "main", "nav", "option", "section", "summary",
}  # fmt: skip
_EMPHASIS = {
    "b": "bold", "strong": "bold", "i": "italic", "em": "italic", "s": "struck", "strike": "struck", "del": "struck",
    "code": "code", "tt": "code", "kbd": "code", "samp": "code",
}  # fmt: skip
_CSS_EMPHASIS = re.compile(
    r"(?:^|;)(?:(?P<bold>font-weight:(?:bold|[6-9]00))|(?P<italic>font-style:italic)"
    r"|(?P<struck>text-decoration(?:-line)?:line-through))"
)
_CSS_HIDDEN = re.compile(r"(?:^|;)display:none")
_CSS_NO_MARGIN = re.compile(r"(?:^|;)margin(?:-bottom)?:0(?![.\d])")
_SOURCE_LINE_END = re.compile(r"(?<![ \t])[ \t]*+[\r\n][ \t\r\n]*+|[\r\n][ \t\r\n]*+")
_READS_THE_SAME_LOWERED = re.compile(r"st|nd|rd|th|er|[®™©°ºª*†‡]+|\[.*\]")
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*+>|\Z)|<[/!?]?([a-z][a-z0-9]*+)[^<>]*+>", re.I | re.S
)
# Setting up a parser costs as much as reading a chat message, so one that finished its document is used again.
_idle_parsers: "list[tuple[_Reader, etree.HTMLParser]]" = []


class _TooDeep(Exception):
    """The parser's time for each end tag grows with the depth, so it is stopped."""


def read_lines(html: str, hidden: tuple[str, ...] = ()) -> list[Line]:
    if html.count("<") > MAX_TAGS:
        raise Rejected(f"its HTML has more than {MAX_TAGS:,} tags")
    html = html.replace("\0", "")
    reader, parser = _idle_parsers.pop() if _idle_parsers else _new_parser()
    lines = reader.begin(hidden)
    try:
        for start in range(0, len(html) + 1, _CHUNK_CHARACTERS):
            parser.feed(html[start : start + _CHUNK_CHARACTERS].encode(errors="replace") or b" ")
        parser.close()
    except _TooDeep:
        return _lines_without_markup(html)
    _idle_parsers.append((reader, parser))
    return lines


def _new_parser() -> "tuple[_Reader, etree.HTMLParser]":
    reader: Any = _Reader()
    return reader, etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)


def _lines_without_markup(html: str) -> list[Line]:
    def replacement(markup: re.Match[str]) -> str:
        tag = (markup[2] or "").lower()
        return "\0" if tag == "br" or tag in _BLOCKS else ""

    text = _MARKUP.sub(replacement, html)
    _check_length(len(text))
    shown = (" ".join(unescape(line).split()) for line in text.split("\0"))
    return [Line((), [StyledText(Style(), line)], False) for line in shown if line]


def _check_length(characters: int) -> None:
    if characters > MAX_EVENT_BYTES:
        raise Rejected(f"its HTML holds more than {MAX_EVENT_BYTES:,} characters of text")


@dataclass(slots=True)
class _List:
    next_number: int | None
    last_item: Container | None = None


class _Reader:
    """The parser calls `start`, `data`, `end` and `close`. It ends every element that it starts."""

    def begin(self, hidden: tuple[str, ...]) -> list[Line]:
        """Starts a document, and gives the list that its lines will be added to."""
        self.lines: list[Line] = []
        self._hidden_tags = _INVISIBLE.union(hidden)
        self._hidden_classes = {selector[1:] for selector in hidden if selector.startswith(".")}
        # Each open element has the steps that undo its start. They are taken last to first.
        self._open: list[list[Callable[[], object]]] = []
        self._characters = 0
        self._spans: list[StyledText] = []
        self._starts_paragraph = False
        self._language = ""
        # The open elements decide the rest.
        self._hidden = False
        self._style = Style()
        self._containers: tuple[Container, ...] = ()
        self._heading = ""
        self._in_code_block = False
        self._keeps_line_ends = False
        self._list: _List | None = None
        self._table: SourceTable | None = None
        return self.lines

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._open.append([])
        if len(self._open) > MAX_ELEMENT_DEPTH:
            raise _TooDeep
        if self._hidden:
            return
        css = "".join(attributes["style"].lower().split()) if "style" in attributes else ""
        classes = attributes["class"].split() if "class" in attributes else []
        if tag in self._hidden_tags or not self._hidden_classes.isdisjoint(classes) or _CSS_HIDDEN.search(css):
            self._set("_hidden", True)
        elif tag == "br":
            self._break_line()
        elif tag in _BLOCKS:
            self._start_block(tag, attributes, css, classes)
        elif tag == "code" and self._in_code_block:
            languages = [name.removeprefix("language-") for name in classes if re.fullmatch(r"language-[\w+#-]+", name)]
            self._language = languages[0] if languages else ""
        elif not self._in_code_block:
            self._start_inline(tag, attributes)
        if css and not self._in_code_block:
            if "white-space:pre" in css:
                self._set("_keeps_line_ends", True)
            for emphasis in {found.lastgroup or "" for found in _CSS_EMPHASIS.finditer(css)}:
                self._set_style(**{emphasis: True})

    def data(self, text: str) -> None:
        if self._hidden:
            return
        self._characters += len(text)
        _check_length(self._characters)
        if self._in_code_block or not ("\n" in text or "\r" in text):
            self._spans.append(StyledText(self._style, text))
        elif self._keeps_line_ends:
            *whole, rest = text.split("\n")
            for line in whole:
                self._spans.append(StyledText(self._style, line))
                self._break_line()
            self._spans.append(StyledText(self._style, rest))
        else:
            # A newline stands for white space that counts between words, and not at either end of a line.
            self._spans.append(StyledText(self._style, _SOURCE_LINE_END.sub("\n", text)))

    def end(self, tag: str) -> None:
        for step in reversed(self._open.pop() if self._open else ()):
            step()

    def close(self) -> None:
        self._end_line()

    def _at_end(self, step: Callable[[], object]) -> None:
        self._open[-1].append(step)

    def _set(self, name: str, value: object) -> None:
        """Sets an attribute of the reader until the current element ends."""
        previous = getattr(self, name)
        setattr(self, name, value)
        self._at_end(lambda: setattr(self, name, previous))

    def _set_style(self, **changes: Any) -> None:
        self._set("_style", self._style._replace(**changes))

    def _start_inline(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag in _EMPHASIS:
            self._set_style(**{_EMPHASIS[tag]: True})
        elif tag == "a":
            self._set_style(link=attributes.get("href", "").strip())
        elif tag == "img":
            self._image(attributes)
        elif tag in ("sup", "sub"):
            spans, start = self._spans, len(self._spans)
            self._at_end(lambda: _mark_script(spans, start, "^" if tag == "sup" else "_"))
        elif tag == "q":
            self.data("“")
            self._at_end(lambda: self.data("”"))

    def _image(self, attributes: Mapping[str, str]) -> None:
        """An image of one pixel only reports who opened the mail. Of an embedded image, the description stays."""
        if {attributes.get("width"), attributes.get("height")} & {"0", "1", "0px", "1px"}:
            return
        source, description = attributes.get("src", "").strip(), " ".join(attributes.get("alt", "").split())
        if source.lower().startswith(("http://", "https://")):
            self._set_style(image=source)
            self.data(description or "image")
        elif not description.startswith("cid:"):
            self.data(description)

    def _start_block(self, tag: str, attributes: Mapping[str, str], css: str, classes: list[str]) -> None:
        if self._in_code_block and tag != "blockquote":
            self._end_line_of_code()
            self._at_end(self._end_line_of_code)
            return
        is_paragraph = tag in _PARAGRAPHS
        if tag == "p" and ("MsoNormal" in classes or "MsoPlainText" in classes or _CSS_NO_MARGIN.search(css)):
            is_paragraph = False  # Outlook makes a `p` of each line.
        elif tag in ("ul", "ol") and self._list:
            is_paragraph = False
        self._end_line(is_paragraph)
        if tag == "blockquote":
            self._enter(Container("> "))
            self._set("_list", None)
        elif tag in ("ul", "ol"):
            self._start_list(_number(attributes.get("start"), 1) if tag == "ol" else None)
        elif tag == "li":
            self._start_item(attributes)
        elif tag in _HEADINGS:
            self._set("_heading", _HEADINGS[tag])
        elif tag == "pre":
            self._set("_in_code_block", True)
            self._language = ""
        elif tag == "hr":
            self.lines.append(Line(self._containers, [], True, "rule"))
        elif tag == "table":
            self._start_table(attributes)
        elif tag in ("tr", "td", "th") and self._table:
            self._start_table_part(self._table, tag, attributes, css)
        self._at_end(lambda: self._end_line(is_paragraph))

    def _enter(self, container: Container) -> None:
        if len(self._containers) < MAX_CONTAINER_DEPTH:
            self._set("_containers", (*self._containers, container))

    def _start_list(self, first_number: int | None) -> None:
        # Mail programs put a nested list after its item, and not inside it.
        if self._list and self._list.last_item and self._list.last_item not in self._containers:
            self._enter(self._list.last_item)
        self._set("_list", _List(first_number))

    def _start_item(self, attributes: Mapping[str, str]) -> None:
        listing = self._list or _List(None)
        if listing.next_number is None:
            listing.last_item = Container("- ")
        else:
            number = _number(attributes.get("value"), listing.next_number)
            listing.last_item, listing.next_number = Container(f"{number}. "), number + 1
        self._enter(listing.last_item)

    def _start_table(self, attributes: Mapping[str, str]) -> None:
        if self._table:
            self._table.is_layout = True
        table = SourceTable(self._containers, is_layout=attributes.get("role") in ("presentation", "none"))
        self._set("_table", table)
        self._at_end(lambda: merge_into_grid(table, self.lines))

    def _start_table_part(self, table: SourceTable, tag: str, attributes: Mapping[str, str], css: str) -> None:
        if tag == "tr" or not table.rows:
            table.rows.append([])
        if tag == "tr":
            return
        table.has_header |= tag == "th"
        columns, rows = (max(_number(attributes.get(name), 1), 1) for name in ("colspan", "rowspan"))
        alignment = css.partition("text-align:")[2].partition(";")[0] or attributes.get("align", "")
        cell = SourceCell(len(self.lines), len(self.lines), columns, rows, alignment)
        table.rows[-1].append(cell)
        self._at_end(lambda: setattr(cell, "end", len(self.lines)))

    def _break_line(self) -> None:
        if self._in_code_block:
            self._spans.append(StyledText(self._style, "\n"))
        else:
            self._add_line(_without_source_line_ends(self._spans))

    def _end_line_of_code(self) -> None:
        if self._spans and not self._spans[-1].text.endswith("\n"):
            self._break_line()

    def _end_line(self, ends_paragraph: bool = False) -> None:
        """Ends the line at the edge of a block, where white space alone makes no line."""
        if any(span.text.strip(" \t\r\n") for span in self._spans):
            self._add_line(self._spans if self._in_code_block else _without_source_line_ends(self._spans))
        elif self._spans:
            self._spans = []
        self._starts_paragraph |= ends_paragraph

    def _add_line(self, spans: list[StyledText]) -> None:
        if len(self.lines) >= MAX_TAGS:
            raise Rejected(f"its HTML shows more than {MAX_TAGS:,} lines")
        line = Line(self._containers, spans, self._starts_paragraph)
        if self._in_code_block:
            line.kind, line.detail = "code", self._language
        elif self._heading:
            line.kind, line.detail = "heading", self._heading
        self.lines.append(line)
        self._spans, self._starts_paragraph = [], False


def _number(value: str | None, default: int) -> int:
    return int(value) if value and re.fullmatch(r"[0-9]{1,8}", value) else default


def _without_source_line_ends(spans: list[StyledText]) -> list[StyledText]:
    shown = [index for index, span in enumerate(spans) if span.text.strip("\n")]
    kept = []
    for index in range(shown[0], shown[-1] + 1) if shown else ():
        span = spans[index]
        if "\n" in span.text:
            text = span.text.lstrip("\n") if index == shown[0] else span.text
            text = text.rstrip("\n") if index == shown[-1] else text
            span = StyledText(span.style, text.replace("\n", " "))
        kept.append(span)
    return kept


def _mark_script(spans: list[StyledText], start: int, mark: str) -> None:
    """Writes the raised or lowered text from `start` on as `10^3` or `x_(n+1)`, so that it cannot join a number."""
    pieces = spans[start : start + 32]
    text = "".join(span.text[:200] for span in pieces).strip()
    if not text or (mark == "^" and _READS_THE_SAME_LOWERED.fullmatch(text)):
        return
    grouped = not re.fullmatch(r"[-+−]?\w+", text)
    spans[start] = StyledText(spans[start].style, mark + "(" * grouped + spans[start].text)
    if grouped:
        spans.append(StyledText(spans[-1].style, ")"))
