"""Finds the diffs in a text. Nothing may change within them, or the patch would no longer apply."""

import re

_HUNK = re.compile(r"^@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@[^\n]*+\n", re.MULTILINE)
_LINE = re.compile(r"([-+ \\]|(?=\r?\n))[^\n]*+\n?")


def diff_spans(text: str) -> list[tuple[int, int]]:
    """Gives the start and end of each stretch of whole lines that belongs to a diff, in order."""
    spans: list[tuple[int, int]] = []
    end = 0
    while "@@ -" in text and (hunk := _HUNK.search(text, end)):
        old, new, end = int(hunk[1] or 1), int(hunk[2] or 1), hunk.end()
        while (line := _LINE.match(text, end)) and (old > 0 or new > 0 or line[1] == "\\"):
            old -= line[1] in ("-", " ", "")
            new -= line[1] in ("+", " ", "")
            end = line.end()
        spans.append((hunk.start(), end))
    return spans


def trimmed(text: str) -> str:
    """Removes the white space at the end of a text, unless it belongs to a diff."""
    spans = diff_spans(text)
    return text[: max(len(text.rstrip()), spans[-1][1] if spans else 0)]
