"""Renders plain text. Every character stays, in order, and elements only group or link them."""

import re
from itertools import islice

from archiver.render.body.prose import Prose
from archiver.render.body.text import escape
from archiver.render.body.trailers import trailers_in

FOLD_LINES = 10
"""A quote of this many lines is folded."""
CONTEXT_LINES = 3
"""This many last lines of a folded quote stay in view when an answer follows it."""
MAX_GROUPS = 1000
"""At most this many quotes and patches are marked in a body, and as many changes within the patches."""

_QUOTE = r" {0,8}+>.*+(?:\n {0,8}+>.*+)*+"
_HUNK = r"@@ -[0-9].*+(?:\n(?:[-+ \\].*+|@@ -[0-9].*+|(?=\n[-+ ])))*+"
_FILE = r"(?:(?:diff |[Ii]ndex:? |={20}|(?:new|deleted) file mode ).*+\n){0,3}--- .*+\n\+\+\+ .*+\n(?=@@ -[0-9])"
_GROUP = re.compile(rf"\n(?=[ >@dIi=n-])(?:({_QUOTE})|(?:{_FILE})?{_HUNK})")
_CHANGE = re.compile(
    rf"^(?:(?P<file>{_FILE})|(?P<added>(?:\+.*+\n?)++)|(?P<removed>(?:(?!{_FILE})-(?!- $).*+\n?)++)"
    r"|(?P<hunk>@@.*+\n?))",
    re.M,
)
_SIGNS_OF_LAYOUT = ("\n>", "   ", "\t", "<-", "{\n", "\n@@ -", "\n--", "\n$ ")


def render_plain(text: str, prose: Prose, is_mail: bool) -> str:
    fixed = any(map(text.__contains__, _SIGNS_OF_LAYOUT))
    parts = ['<div class="plain fixed">' if fixed else '<div class="plain">']
    done, changes_left = 0, MAX_GROUPS
    # With a newline put in front, a match starts at the offset of its first line in `text`.
    for match in islice(_GROUP.finditer("\n" + text), MAX_GROUPS):
        start, end = match.span()
        _add_own_text(parts, text, done, start, prose, is_mail)
        if match.lastindex:
            parts.append(_quote(text[start:end], prose, end < len(text)))
        else:
            patch, changes = marked_changes(text[start:end], changes_left)
            parts.append(f'<div class="patch">{patch}</div>')
            changes_left -= changes
        done = end
    _add_own_text(parts, text, done, len(text), prose, is_mail)
    parts.append("</div>")
    return "".join(parts)


def _add_own_text(parts: list[str], text: str, start: int, end: int, prose: Prose, is_mail: bool) -> None:
    for label, first, last in trailers_in(text, start, end) if is_mail and start < end else ():
        before, trailer = prose.html(text[start:first]), prose.html(text[first:last])
        parts += before, f'<details><summary>{label}</summary><div class="trailer">{trailer}</div></details>'
        start = last
    if start < end:
        parts.append(prose.html(text[start:end]))


def _quote(lines: str, prose: Prose, answered: bool) -> str:
    count = lines.count("\n") + (not answered)
    if count < FOLD_LINES:
        return f"<blockquote>{prose.html(lines)}</blockquote>"
    context = ""
    if answered:
        cut = len(lines.rsplit("\n", CONTEXT_LINES + 1)[0]) + 1
        context = f"<blockquote>{prose.html(lines[cut:])}</blockquote>"
        lines, count = lines[:cut], count - CONTEXT_LINES
    summary = f"<summary>{count} quoted lines</summary>"
    return f"<details>{summary}<blockquote>{prose.html(lines)}</blockquote></details>{context}"


def marked_changes(lines: str, most: int = MAX_GROUPS) -> tuple[str, int]:
    """Return a patch as HTML with up to `most` groups of lines marked, and the number that were marked."""
    parts: list[str] = []
    done = 0
    for change in islice(_CHANGE.finditer(lines), most):
        parts += escape(lines[done : change.start()]), f'<span class="{change.lastgroup}">{escape(change[0])}</span>'
        done = change.end()
    return "".join(parts) + escape(lines[done:]), len(parts) // 2
