"""Finds the contents of PEM, OpenSSH and PGP private keys, also where they are quoted, cut off or within a string."""

import re
from collections.abc import Iterator

from archiver.importers.privacy.findings import REMOVED_BLOCK, Edit

_MARKER = re.compile(
    r"(BEGIN|END) (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?(?: ?(?:\\?-){0,10}+)|Private-Lines: \d++"
)
# Between two lines of a key stand a line break, which a string writes as \n, and the margin of a quotation or diff.
_GAP = r"(?:\n\+|\n-(?!----[A-Z])|\\[rn]|[\s>|\"',#*]|\\(?=\r?\n)| \+(?=\s)){0,200}+"
_CHARACTER = r"(?:[A-Za-z0-9/]|\\?[+=/])"
_ARMOR_HEADERS = re.compile(rf"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,200}}+){{0,6}}+")
_LONG_LINE = rf"{_CHARACTER}{{20,}}+"
# The last line is short. It is told from a word by its padding, by the marker after it, or by its mixed characters.
_SHORT_LINE = (
    rf"{_CHARACTER}{{1,19}}+(?:(?<==)|(?={_GAP}(?:(?:\\?-){{3}}|=|{_LONG_LINE})))"
    rf"|(?=[A-Za-z]{{0,18}}?(?:[0-9+/]|[a-z][A-Z])){_CHARACTER}{{4,19}}+(?=\s*+\Z|\r?\n|\.\.\.)"
)
_NEXT_LINE = re.compile(rf"{_GAP}({_LONG_LINE}|{_SHORT_LINE})")
_LINE_ABOVE = re.compile(rf"[-+]?[ \t>|]*+({_CHARACTER}++)[ \\\r]*+")


def key_blocks(text: str, in_diff: bool) -> Iterator[Edit]:
    """The markers stay, so that readers see what was there. A diff also keeps its number of lines."""
    if "PRIVATE KEY" not in text and "Private-Lines: " not in text:
        return
    done = 0
    for marker in _MARKER.finditer(text):
        lines = _lines_above(text, done, marker.start()) if marker[1] == "END" else _lines_below(text, marker.end())
        done = marker.end()
        if any(end - start >= 20 for start, end in lines):
            done = max(done, lines[-1][1])
            for start, end in lines if in_diff else [(lines[0][0], lines[-1][1])]:
                yield Edit(start, end, "private key", REMOVED_BLOCK)


def _lines_below(text: str, start: int) -> list[tuple[int, int]]:
    lines = []
    end = headers.end() if (headers := _ARMOR_HEADERS.match(text, start)) else start
    while line := _NEXT_LINE.match(text, end):
        lines.append(line.span(1))
        end = line.end()
    return lines


def _lines_above(text: str, limit: int, marker: int) -> list[tuple[int, int]]:
    """Finds the rest of a key whose start or middle was cut out."""
    lines: list[tuple[int, int]] = []
    end = text.rfind("\n", limit, marker)
    while end > limit:
        start = text.rfind("\n", limit, end) + 1
        line = _LINE_ABOVE.fullmatch(text, max(start, limit), end)
        if not line or (len(lines) > 1 and len(line[1]) < 20):
            break
        lines.append(line.span(1))
        end = start - 1
    return lines[::-1]
