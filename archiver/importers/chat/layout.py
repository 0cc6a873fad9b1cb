"""Writes the Markdown that chat needs: styled lines, quotations, code blocks, lists and tables."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from archiver.importers.markdown import LINE_BREAK, paragraphs, quoted

MARKS = {"strike": "~~", "bold": "**", "italic": "*"}
_MAX_PADDED_CELLS = 100_000
_ACCIDENTAL_MARKUP = re.compile(r"!\[|&#?\w+;")


class StyledMarkdown(NamedTuple):
    """A piece of one line, already in Markdown, with the keys of `MARKS` that apply to it."""

    markdown: str
    styles: frozenset[str] = frozenset()


class ListItem(NamedTuple):
    markdown: str
    depth: int
    number: int | None
    """None stands for a bullet."""


def styled(spans: Sequence[StyledMarkdown], styles: Sequence[str] = tuple(MARKS), *, is_retry: bool = False) -> str:
    """Joins spans. A style is dropped where Markdown would show its marks, as it does in `**this:**case`."""
    if not styles or not any(span.styles for span in spans):
        return _joined(span.markdown for span in spans)
    style, inner_styles = styles[0], styles[1:]
    runs = [list(run) for _, run in groupby(spans, lambda span: style in span.styles)]
    pieces = [styled(run, inner_styles) for run in runs]
    fits = True
    for index, run in enumerate(runs):
        if style in run[0].styles and (core := pieces[index].strip()):
            lead, _, trail = pieces[index].partition(core)
            before = lead or (pieces[index - 1] if index else "")
            after = trail or (pieces[index + 1] if index + 1 < len(pieces) else "")
            # Bold and italics share the asterisk, so italics that touch other bold text can close the wrong one.
            is_glued = style == "italic" and "bold" in run[0].styles and not before[-1:].isspace() and index > 0
            if not is_glued and _takes_mark(before[-1:], core[0]) and _takes_mark(after[:1], core[-1]):
                pieces[index] = lead + MARKS[style] + core + MARKS[style] + trail
            else:
                fits = False
                runs[index] = [StyledMarkdown(span.markdown, span.styles - {style}) for span in run]
    if fits:
        return _joined(pieces)
    # A run that lost this style has new neighbours, so its other styles must be fitted again.
    return styled([span for run in runs for span in run], inner_styles if is_retry else styles, is_retry=not is_retry)


def _takes_mark(outside: str, inside: str) -> bool:
    if outside in ("*", "~") or outside.isdigit():
        return False
    return not outside.strip() or unicodedata.category(outside)[0] in "PS" or inside.isalnum()


def _joined(pieces: Iterable[str]) -> str:
    done: list[str] = []
    for piece in filter(None, pieces):
        # Two pieces must not add up to an image or a character reference.
        if done and _ACCIDENTAL_MARKUP.match(done[-1][-1] + piece[:40]):
            done[-1] = done[-1][:-1] + "\\" + done[-1][-1]
        done.append(piece)
    return "".join(done)


def code_span(text: str) -> str:
    if not (code := text.strip()):
        return text
    lead, _, trail = text.partition(code)
    ticks = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    padding = " " if len(ticks) > 1 else ""
    return lead + ticks + padding + code + padding + ticks + trail


def indented(line: str) -> str:
    """Markdown drops a line's indentation or takes it for code, so it becomes no-break spaces."""
    text = line.lstrip(" \t")
    width = len(line[: len(line) - len(text)].expandtabs(4))
    return "\N{NO-BREAK SPACE}" * width + text if text and width > 1 else text


def joined_lines(lines: Iterable[str]) -> str:
    """In chat, a newline is a line break, and an empty line starts a paragraph."""
    runs = groupby((line.rstrip() for line in lines), bool)
    return "\n\n".join(LINE_BREAK.join(run) for has_text, run in runs if has_text)


class Dialect(NamedTuple):
    """How a chat's markup marks quotations, and how its prose and code become Markdown."""

    quote_line: re.Pattern[str]
    quote_rest: re.Pattern[str]
    prose: Callable[[list[str]], str]
    code: Callable[[str], str]


def from_markup(text: str, dialect: Dialect) -> str:
    """Reads the blocks that Slack and Discord share. In both, a fence may open in the middle of a line."""
    pieces = text.replace("\0", "").replace("\r\n", "\n").split("```")
    if len(pieces) % 2 == 0:
        pieces[-2:] = ["```".join(pieces[-2:])]
    own: list[str] = []
    rest: list[str] = []
    blocks = own
    for index, piece in enumerate(pieces):
        if index % 2:
            blocks.append(dialect.code(piece) if piece.strip() else "")
            continue
        if blocks is own and (mark := dialect.quote_rest.search(piece)):
            own += _prose(piece[: mark.start()], dialect)
            blocks, piece = rest, piece[mark.end() :]
        blocks += _prose(piece, dialect)
    return paragraphs(*own, quoted(paragraphs(*rest)))


def _prose(text: str, dialect: Dialect) -> list[str]:
    blocks = []
    for is_quoted, lines in groupby(text.strip().split("\n"), lambda line: bool(dialect.quote_line.match(line))):
        if is_quoted:
            blocks.append(quoted(dialect.prose([dialect.quote_line.sub("", line, count=1) for line in lines])))
        else:
            blocks.append(dialect.prose(list(lines)))
    return blocks


def nested_list(items: Iterable[ListItem]) -> str:
    lines = []
    open_items: list[tuple[int, int]] = []  # The depth of each, and the column where its text starts.
    for item in items:
        starts_list = bool(open_items) and open_items[-1][0] < item.depth
        while open_items and open_items[-1][0] >= item.depth:
            starts_list = open_items.pop()[0] > item.depth
        margin = open_items[-1][1] if open_items else 0
        marker = "- " if item.number is None else f"{item.number}. "
        if starts_list and item.number not in (None, 1):
            lines.append("")  # Only a list that starts at 1 may interrupt a paragraph.
        column = margin + len(marker)
        lines.append(" " * margin + marker + item.markdown.replace("\n", "\n" + " " * column))
        open_items.append((item.depth, column))
    return "\n".join(lines)


def table(rows: Sequence[Sequence[str]]) -> str:
    """The cells are Markdown, and the first row is the head."""
    width = max(map(len, rows), default=0)
    if not width:
        return ""
    padded = width if width * len(rows) <= _MAX_PADDED_CELLS else 0
    lines = []
    for row in (rows[0], ["---"] * width, *rows[1:]):
        cells = [re.sub(r"(?<!\\)\|", r"\\|", " ".join(cell.split())) for cell in row]
        lines.append("| " + " | ".join(cells + [""] * (padded - len(cells))) + " |")
    return "\n".join(lines)
