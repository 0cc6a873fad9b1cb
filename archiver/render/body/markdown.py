"""Renders CommonMark with tables and strikethrough. The parser gives the structure, and the source all the text.

Raw HTML, link definitions and links to anything but the web or mail are shown as written. An image becomes a link.
"""

import re
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import pyromark

from archiver.render.body import syntax
from archiver.render.body.ledger import Ledger, Unfaithful
from archiver.render.body.plain import FOLD_LINES, marked_changes
from archiver.render.body.prose import Prose
from archiver.render.body.text import REL, attribute, escape
from archiver.render.body.trailers import trailers_in

MAX_CHARACTERS = 2**18
MAX_STEPS = 100_000
MAX_DEPTH = 32
MAX_GROWTH = 10

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
_ANY_SYNTAX = re.compile(r"[\\`*_\[<&~|\t]|^(?:[-+=#> ]|[0-9]+[.)])", re.M)
_EMPHASIS = {"Emphasis": ("em", 1), "Strong": ("strong", 2), "Strikethrough": ("del", 2)}
_ALIGNMENT = {"Center": ' class="center"', "Right": ' class="right"'}
_LINE_BREAK = re.compile(r"(?:\\| {2,}+)\n")
_LINE = re.compile(rb"[^ \t\n][^\n]*")


class Node(NamedTuple):
    kind: str
    detail: Any
    start: int
    end: int
    children: list["Node"]


def render_markdown(text: str, prose: Prose, is_mail: bool) -> str | None:
    """Return None if the text is better shown as it is, because it has no syntax or exceeds a limit."""
    if len(text) > MAX_CHARACTERS or not _ANY_SYNTAX.search(text):
        return None
    try:
        html = _Writer(text, prose).document(_parse(text), is_mail)
    except Unfaithful:
        return None
    return html if len(html) <= MAX_GROWTH * len(text) + 2000 else None


def _parse(text: str) -> list[Node]:
    try:
        steps: list[Any] = list(islice(pyromark.events_with_range(text, options=_OPTIONS), MAX_STEPS))
    except BaseException as error:
        # A panic in the compiled parser is no `Exception`, and one message must not stop a site.
        if type(error).__name__ == "PanicException":
            raise Unfaithful from None
        raise
    if len(steps) == MAX_STEPS:
        raise Unfaithful
    levels: list[list[Node]] = [[]]
    for step, place in steps:
        kind, detail = _named(step)
        if kind == "End":
            levels.pop()
            continue
        node = Node(*(_named(detail) if kind == "Start" else (kind, detail)), place["start"], place["end"], [])
        levels[-1].append(node)
        if kind == "Start":
            levels.append(node.children)
            if len(levels) > MAX_DEPTH:
                raise Unfaithful
    return levels[0]


def _named(step: Any) -> tuple[str, Any]:
    return (step, None) if isinstance(step, str) else next(iter(step.items()))


class _Writer:
    """Walks the parsed tree and records it in a ledger. Its recursion is bounded by MAX_DEPTH."""

    def __init__(self, text: str, prose: Prose) -> None:
        self._prose = prose
        self._text = text
        self._source = text.encode()
        self._ledger = Ledger(self._source, prose)
        self._dir = "" if text.isascii() else ' dir="auto"'
        self._in_table = False

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return syntax.definitions_in(self._text)

    def document(self, blocks: list[Node], is_mail: bool) -> str:
        done = 0
        for block in blocks:
            self._definition_lines(done, block.start)
            if label := self._fold_label(block, may_be_trailer=is_mail and block is not blocks[0]):
                self._ledger.edge("", f"<details><summary>{label}</summary>")
                self._node(block, self._dir)
                self._ledger.edge("", "</details>")
            else:
                self._node(block, self._dir)
            done = block.end
        self._definition_lines(done, len(self._source))
        return self._ledger.finish()

    def _fold_label(self, block: Node, may_be_trailer: bool) -> str | None:
        """Return the label under which a block is folded, if it is a long quotation, a signature or a list's footer."""
        if block.kind == "BlockQuote":
            return "Long quotation" if self._source.count(b"\n", block.start, block.end) >= FOLD_LINES else None
        if block.kind != "Paragraph" or not may_be_trailer:
            return None
        text = "\n" + syntax.unescaped(_LINE_BREAK.sub("\n", self._slice(block.start, block.end).rstrip()))
        whole = (1, len(text))
        return next((label for label, first, last in trailers_in(text, *whole) if (first, last) == whole), None)

    def _definition_lines(self, start: int, end: int) -> None:
        """Show the link definitions between two blocks. The parser skips them, which would hide their words."""
        if lines := [line.span() for line in _LINE.finditer(self._source, start, end)]:
            self._lines('<p class="definitions">', lines)

    def _lines(self, tag: str, lines: list[tuple[int, int]]) -> None:
        for number, (start, end) in enumerate(lines):
            self._ledger.edge(*(("break", "<br>") if number else ("", tag)))
            self._ledger.text(start, end)
        self._ledger.edge("", "</p>")

    def _nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._node(node)

    def _block(self, edge: str, tag: str, attributes: str, children: list[Node]) -> None:
        self._ledger.edge(edge, f"<{tag}{attributes}>")
        self._nodes(children)
        self._ledger.edge(f"/{edge}", f"</{tag}>")

    def _node(self, node: Node, direction: str = "") -> None:
        ledger = self._ledger
        match node.kind:
            case "Text" | "InlineHtml":
                ledger.text(node.start, node.end)
            case "SoftBreak" | "HardBreak":
                ledger.edge("break", "<br>")
            case "Paragraph":
                self._block("", "p", direction, node.children)
            case "Code":
                ledger.text(node.start, node.start)  # This brings the quote depth up to date.
                code = syntax.code_in(self._slice(node.start, node.end), ledger.quote_depth, self._in_table)
                ledger.piece(node.start, node.end, f"<code>{escape(code)}</code>")
            case "Emphasis" | "Strong" | "Strikethrough":
                self._emphasis(node)
            case "Link" | "Image":
                self._link(node)
            case "BlockQuote":
                self._block("quote", "blockquote", direction, node.children)
            case "Heading":
                # A heading becomes a paragraph, so that no author can add to the page's own outline of headings.
                underlined = b"\n" in self._source[node.start : node.end].strip()
                classes = f' class="{node.detail["level"].lower()}{" underlined" if underlined else ""}"'
                self._block("underlined" if underlined else "heading", "p", classes + direction, node.children)
            case "List":
                edge, tag = ("bullet", "ul") if node.detail is None else ("number", "ol")
                ledger.edge(f"{edge}s", f"<{tag}{direction}>")
                for item in node.children:
                    self._block(edge, "li", "", item.children)
                ledger.edge(f"/{edge}s", f"</{tag}>")
            case "CodeBlock":
                self._code_block(node)
            case "Table":
                self._table(node, direction)
            case "HtmlBlock":
                found = (_LINE.search(self._source, line.start, line.end) for line in node.children)
                self._lines("<p>", [line.span() for line in found if line])
            case "Rule":
                ledger.edge("rule", "<hr>")
            case _:
                raise Unfaithful

    def _slice(self, start: int, end: int) -> str:
        return self._source[start:end].decode()

    def _as_written(self, node: Node, end: int) -> None:
        self._ledger.text(node.start, node.start + 1)
        self._nodes(node.children)
        self._ledger.text(end - 1, end)

    def _emphasis(self, node: Node) -> None:
        tag, width = _EMPHASIS[node.kind]
        source, start, end = self._source, node.start, node.end
        before, after = source[max(start - 1, 0) : start], source[end : end + 1]
        # Single tildes are far more often part of a formula or a path than a strikethrough.
        doubled = source[start] == source[start + width - 1]
        if not doubled or not syntax.may_emphasise(before, source[start:end], after, width):
            self._as_written(node, end)
            return
        self._ledger.piece(start, start + width, f"<{tag}>")
        self._nodes(node.children)
        self._ledger.piece(end - width, end, f"</{tag}>")

    def _link(self, node: Node) -> None:
        ledger, form, address = self._ledger, node.detail["link_type"], node.detail["dest_url"]
        end = node.end + 2 * (form == "Collapsed")
        if ledger.in_link:
            self._as_written(node, end)
        elif form in ("Autolink", "Email"):
            label = self._slice(node.start + 1, end - 1)
            address = f"mailto:{label}" if form == "Email" else label
            if syntax.SAFE_TARGET.match(address):
                html = f'<a class="auto" href="{attribute(address)}" {REL}>{escape(label)}</a>'
                ledger.piece(node.start, end, html + self._prose.link_here(address))
            else:
                ledger.text(node.start, end)
        else:
            image = node.kind == "Image"
            label_start = node.start + 1 + image
            label_end = self._source.find(b"]", node.children[-1].end if node.children else label_start, end)
            if label_end < 0:
                raise Unfaithful
            label, after = self._slice(label_start, label_end), self._source[end : end + 1].decode("latin-1")
            target = syntax.target_of(label, self._slice(label_end, end), after, self._definitions)
            if not target or target[0] != address or not (image or label.strip()):
                self._as_written(node, end)
                return
            title = f' title="{attribute(target[1])}"' if target[1] else ""
            if address.startswith(syntax.ZULIP_TARGET):  # Only the old server could follow it, so we lead elsewhere.
                href, link_here = self._prose.href_of(address), ""
                destination = f' href="{attribute(href)}"' if href else ""
            else:
                destination, link_here = f' href="{attribute(address)}"', self._prose.link_here(address)
            tag = f'<a class="{node.kind.lower()}"{destination}{title} {REL}>'
            ledger.piece(node.start, label_start, tag)
            ledger.in_link = True
            self._nodes(node.children)
            ledger.piece(label_end, end, f"</a>{link_here}")
            ledger.in_link = False

    def _code_block(self, node: Node) -> None:
        edge = "" if node.detail == "Indented" else "fence"
        self._ledger.edge(edge, "<pre><code>")
        lines = [line for line in node.children if line.end > line.start]
        if code := "".join(self._slice(line.start, line.end) for line in lines).removesuffix("\n"):
            end = lines[-1].end - (self._source[lines[-1].end - 1] == ord("\n"))
            is_patch = edge and node.detail["Fenced"] in ("diff", "patch")
            self._ledger.piece(lines[0].start, end, marked_changes(code)[0] if is_patch else escape(code))
        self._ledger.edge(f"/{edge}", "</code></pre>")

    def _table(self, node: Node, direction: str) -> None:
        ledger = self._ledger
        self._in_table = True
        ledger.edge("", f'<table tabindex="0"{direction}><thead>')  # The keyboard can scroll a wide table.
        for row in node.children:
            head = row.kind == "TableHead"
            ledger.edge("row", "<tr>")
            for cell, alignment in zip(row.children, node.detail, strict=False):
                self._block("cell", "th" if head else "td", _ALIGNMENT.get(alignment, ""), cell.children)
            ledger.edge("/row", "</tr>")
            if head:
                ledger.edge("/head", "</thead><tbody>")
        ledger.edge("", "</tbody></table>")
        self._in_table = False
