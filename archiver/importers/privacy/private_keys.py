"""Finds the contents of PEM, OpenSSH, PGP and OpenVPN keys, also where they are quoted, logged, cut off or encoded."""

import re
from base64 import b64decode
from collections.abc import Iterator
from itertools import pairwise

from archiver.importers.privacy.findings import REMOVED_BLOCK, Edit

# The last form is "-----BEGIN" in base64, as Kubernetes stores a whole file.
_HINTS = ("PRIVATE KEY", "N OpenVPN ", "Private-Lines: ", "LS0tLS1CRUdJTi")
_MARKER = re.compile(
    r"(BEGIN|END) (?:(?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?|OpenVPN [\w -]{1,30}? key(?: V1)?)"
    r"(?: ?(?:\\?-){0,10}+)|Private-Lines: \d++|(?=(LS0tLS1CRUdJTi[A-Za-z0-9+/]{42}))"
)
# Between two lines of a key stand a line break, which a string writes as \n, and the margin of a quotation or diff.
_GAP = r"(?:\n\+|\n-(?!----[A-Z])|\\[rn]|[\s>|\"',#*]|\\(?=\r?\n)| \+(?=\s)){0,200}+"
_CHARACTER = r"(?:[A-Za-z0-9/]|\\?[+=/])"
_ARMOR_HEADERS = re.compile(rf"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,200}}+){{0,6}}+")
_LONG_LINE = rf"{_CHARACTER}{{20,}}+"
# The last line is short. It is told from a word by its padding, by the marker after it, or by its mixed characters.
_SHORT_LINE = (
    rf"{_CHARACTER}{{1,19}}+(?!>)(?:(?<==)|(?={_GAP}(?:(?:\\?-){{3}}|=|{_LONG_LINE})))"
    rf"|(?=[A-Za-z]{{0,18}}?(?:[0-9+/]|[a-z][A-Z])){_CHARACTER}{{4,19}}+(?=\s*+\Z|\r?\n|\.\.\.)"
)
_NEXT_LINE = re.compile(rf"{_GAP}({_LONG_LINE}|{_SHORT_LINE})")
# A log or a console puts words of its own before each line. Then only a full line counts, or the last of the block.
_PREFIXED_LINE = re.compile(
    rf"(?s:(?!BEGIN |END |LS0t).){{1,500}}?(?<![A-Za-z0-9+/=])(?!LS0t)"
    rf"({_CHARACTER}{{60,}}+|[0-9a-f]{{32}}(?!\w)"
    rf"|{_CHARACTER}{{2,}}+(?=(?:\\n|[ \"',\r])*+\n.{{0,200}}?(?:-END |[ \"]=\S{{4}}\"?\n)))"
)
# The signing keys of archiver and of Go's checksum database take one line: PRIVATE+KEY+NAME+KEYID+BASE64.
_SIGNING_KEY = re.compile(rf"PRIVATE\\?\+KEY\\?\+[^\s+]{{1,300}}+\+[0-9a-f]{{8}}\\?\+({_CHARACTER}{{20,}}+)")
_ONLY_GAP = re.compile(_GAP)
_LINE_ABOVE = re.compile(rf"[-+]?[ \t>|]*+({_CHARACTER}++)[ \\\r]*+")


def key_blocks(text: str, in_diff: bool) -> Iterator[Edit]:
    """The markers stay, so that readers see what was there. A diff also keeps its number of lines."""
    for key in _SIGNING_KEY.finditer(text) if "PRIVATE" in text else ():
        yield Edit(*key.span(1), "private key")
    if not any(hint in text for hint in _HINTS):
        return
    done = 0
    for marker in _MARKER.finditer(text):
        if marker.start() < done or (marker[2] and b"PRIVATE" not in b64decode(marker[2])):
            continue
        lines = _lines_above(text, done, marker.start()) if marker[1] == "END" else _lines_below(text, marker.end())
        done = marker.end()
        if any(end - start >= 20 for start, end in lines):
            done = max(done, lines[-1][1])
            is_block = not in_diff and all(_ONLY_GAP.fullmatch(text, a[1], b[0]) for a, b in pairwise(lines))
            for start, end in [(lines[0][0], lines[-1][1])] if is_block else lines:
                yield Edit(start, end, "private key", REMOVED_BLOCK)


def _lines_below(text: str, start: int) -> list[tuple[int, int]]:
    lines = []
    end = headers.end() if (headers := _ARMOR_HEADERS.match(text, start)) else start
    while line := _NEXT_LINE.match(text, end) or _PREFIXED_LINE.match(text, end):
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
