"""Writes the lines of an HTML document as Markdown or as plain text."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from archiver.format.events import MAX_EVENT_BYTES
from archiver.importers import markdown
from archiver.importers.diffs import trimmed
from archiver.importers.drafts import Rejected
from archiver.importers.html.inline import InlineWriter
from archiver.importers.html.lines import Container, Line, Style, StyledText, Table

_FREE_MARKER_CHARACTERS = 2**16
_MAX_MARKERS_PER_CHARACTER = 2
_RULES = {"center": ":---:", "right": "---:", "left": ":---"}


class _Block(NamedTuple):
    containers: tuple[Container, ...]
    text: str
    starts_paragraph: bool


def as_markdown(lines: list[Line]) -> str:
    return _joined(_blocks(lines, is_markdown=True), markdown.LINE_BREAK).strip("\n ")


def as_plain_text(lines: list[Line]) -> str:
    return trimmed(_joined(_blocks(lines, is_markdown=False), "\n") + "\n")


def _blocks(lines: list[Line], is_markdown: bool) -> list[_Block]:
    inline = InlineWriter()
    blocks: list[_Block] = []
    size, after_gap = 0, False
    for line in _with_diffs_as_code(lines):
        text = _markdown(line, inline) if is_markdown else _plain(line, inline)
        size += len(text)
        if size > MAX_EVENT_BYTES:
            raise Rejected(f"its HTML gives more than {MAX_EVENT_BYTES:,} characters of text")
        stands_apart = not text or line.kind != "text"
        if text:
            blocks.append(_Block(line.containers, text, line.starts_paragraph or after_gap or stands_apart))
        after_gap = stands_apart
    return blocks


def _with_diffs_as_code(lines: list[Line]) -> Iterator[Line]:
    """A patch pasted into an HTML mail arrives as ordinary lines, which Markdown would escape."""
    for (containers, kind), grouped in groupby(lines, lambda line: (line.containers, line.kind)):
        group = list(grouped)
        if kind != "text" or len(group) == 1:
            yield from group
            continue
        done = 0
        whole = "".join(line.text.replace("\xa0", " ") + "\n" for line in group)
        for stretch, is_diff in markdown.split_at_diffs(whole):
            count = stretch.count("\n")
            if is_diff:
                yield Line(containers, [StyledText(Style(), stretch)], True, "code", "diff")
            else:
                yield from group[done : done + count]
            done += count


def _markdown(line: Line, inline: InlineWriter) -> str:
    if line.table:
        return _markdown_table(line.table, inline)
    if line.kind == "code":
        return markdown.fenced(_code(line), line.detail)
    if line.kind == "rule":
        return "---"
    text = inline.line(line.spans)
    if line.kind == "heading" and text:
        return f"{line.detail} " + re.sub(r"(?<!\S)#(?=#*+$)", r"\\#", text)
    return markdown.without_block_markup(text)


def _markdown_table(table: Table, inline: InlineWriter) -> str:
    def cell(spans: list[StyledText]) -> str:
        return re.sub(r"\\.|\|", lambda match: "\\|" if match[0] == "|" else match[0], inline.line(spans).strip())

    rows = [[cell(spans) if spans else "" for spans in row] for row in table.rows]
    rows.insert(1, [_RULES.get(alignment, "---") for alignment in table.alignments])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _plain(line: Line, inline: InlineWriter) -> str:
    if line.table:
        return "\n".join(" | ".join(inline.plain(spans).strip() for spans in row) for row in line.table.rows)
    if line.kind == "code":
        return _code(line).lstrip("\n").removesuffix("\n")
    return "---" if line.kind == "rule" else inline.plain(line.spans).rstrip()


def _code(line: Line) -> str:
    """A no-break space that starts a line shows that an editor wrote them in place of spaces."""
    text = line.text
    return text.replace("\xa0", " ") if "\n\xa0" in text else text


def _joined(blocks: list[_Block], line_break: str) -> str:
    """Puts the markers of quotations and list items before each line."""
    depth = _affordable_depth(blocks)
    pieces: list[str] = []
    previous: tuple[Container, ...] = ()
    started: set[Container] = set()
    for block in blocks:
        containers = block.containers[:depth]
        if pieces:
            pieces.append(_separator(previous, containers, block.starts_paragraph, line_break))
        pieces += [
            _continuation((container,)) if container in started else container.marker for container in containers
        ]
        pieces.append(block.text.replace("\n", "\n" + _continuation(containers)) if containers else block.text)
        started.update(containers)
        previous = containers
    return "".join(pieces)


def _affordable_depth(blocks: list[_Block]) -> int | None:
    """Markers repeat on every line. Where they would dwarf the text, only the outermost container is shown."""
    if all(len(block.containers) <= 1 for block in blocks):
        return None
    markers = sum(len(_continuation(block.containers)) * (1 + block.text.count("\n")) for block in blocks)
    characters = sum(len(block.text) + 1 for block in blocks)
    return None if markers <= _FREE_MARKER_CHARACTERS + _MAX_MARKERS_PER_CHARACTER * characters else 1


def _continuation(containers: tuple[Container, ...]) -> str:
    return "".join(["> " if container.is_quotation else " " * len(container.marker) for container in containers])


def _separator(
    previous: tuple[Container, ...], current: tuple[Container, ...], starts_paragraph: bool, line_break: str
) -> str:
    if previous == current:
        return f"\n{_continuation(current).rstrip()}\n" if starts_paragraph else line_break
    shared = sum(one is other for one, other in zip(previous, current, strict=False))
    if shared == len(previous) and current[shared].is_quotation:
        return "\n"
    if not starts_paragraph and shared < len(current) and not current[shared].is_quotation:
        # An item may directly follow another. Below text, only a bullet or the number 1 starts a list.
        follows_item = shared < len(previous) and not previous[shared].is_quotation
        if follows_item or current[shared].marker in ("- ", "1. "):
            return "\n"
    return f"\n{_continuation(current[:shared]).rstrip()}\n"
