"""Writes HTML that accounts for every byte of its Markdown source.

The page is a series of pieces: text, a code span or block, an inline element's start or end, or a gap, which is
a run of block edges. `data-cuts` gives the number of source bytes behind each piece, so the browser can check the
page against the source without a Markdown parser:

    source  # Use **R** now          page  <p class="h1">Use <strong>R</strong> now</p>
    pieces  "# " "Use " "**" "R" "**" " now" ""          data-cuts="2 4 2 1 2 4 0"
"""

from archiver.render.body.prose import Prose
from archiver.render.body.syntax import markers_in, unescaped
from archiver.render.body.text import attribute, escape


class Unfaithful(Exception):
    """The markup would leave out part of the source, or be out of proportion to it."""


class Ledger:
    def __init__(self, source: bytes, prose: Prose) -> None:
        self.source = source
        self._prose = prose
        self.quote_depth = 0
        self.in_link = False
        self._html: list[str] = []
        self._cuts: list[int] = []
        self._done = 0
        self._text_end = 0
        self._edges: list[str] = []
        self._tags: list[str] = []
        self._numbering: list[tuple[int, int | None]] = []
        """For each open ordered list, its last item's number as shown and as written."""

    def edge(self, name: str, tag: str) -> None:
        """Record a block's start or end, or a line break. `name` says which marker the source must have for it."""
        self._write_text(self._text_end)
        self._edges.append(name)
        self._tags.append(tag)

    def text(self, start: int, end: int) -> None:
        """Record text. It extends to the next piece, so any syntax that has no piece of its own is shown as written."""
        if self._edges:
            escaped = start > self._done and self.source[start - 1] == ord("\\")
            self._write_gap(start - escaped)
        self._text_end = end

    def piece(self, start: int, end: int, html: str) -> None:
        if self._edges:
            self._write_gap(start)
        self._write_text(start)
        if start != self._done:
            raise Unfaithful
        self._write(end, html)

    def finish(self) -> str:
        self._write_gap(len(self.source))
        return f'<div class="markdown" data-cuts="{" ".join(map(str, self._cuts))}">{"".join(self._html)}</div>'

    def _write(self, end: int, html: str) -> None:
        self._cuts.append(end - self._done)
        self._html.append(html)
        self._done = end

    def _write_text(self, end: int) -> None:
        if end > self._done:
            text = unescaped(self.source[self._done : end].decode())
            self._write(end, escape(text) if self.in_link else self._prose.html(text))

    def _write_gap(self, end: int) -> None:
        gap = self.source[self._done : end].decode()
        gap = ("" if self._cuts else "\n") + gap + ("\n" if end == len(self.source) else "")
        markers = markers_in(gap, self._edges, self.quote_depth)
        if markers is None or end < self._done:
            raise Unfaithful
        self._write(end, "".join(map(self._tag, self._edges, self._tags, markers)))
        self.quote_depth += self._edges.count("quote") - self._edges.count("/quote")
        self._edges, self._tags = [], []

    def _tag(self, edge: str, tag: str, marker: str) -> str:
        if edge == "fence":
            return f'<pre data-language="{attribute(marker)}"><code>'
        if edge == "numbers":
            self._numbering.append((0, None))
        elif edge == "/numbers":
            self._numbering.pop()
        elif edge == "number":
            # An item shows the number that its author wrote, except that "1. 1. 1." counts up.
            last_shown, last_written = self._numbering[-1]
            written = int(marker)
            shown = last_shown + 1 if written == last_written else written
            self._numbering[-1] = shown, written
            if shown != last_shown + 1:
                return f'<li value="{shown}">'
        return tag
