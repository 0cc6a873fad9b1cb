"""Defines which characters of a Markdown source a page may leave out, as site/verify/body/syntax.js does.

The renderer holds itself to these rules, so whatever it writes passes the browser's comparison.
"""

import re
from html.entities import html5

from archiver.render.body.text import visible

_LEAD = r"[ \t\n>]*+"
_FENCE = r"(?:`{3,}+|~{3,}+)"
_OPENERS = {
    "bullet": re.compile(_LEAD + r"[-+*](?=[ \t\n])"),
    "number": re.compile(_LEAD + r"([0-9]{1,9})[.)](?=[ \t\n])"),
    "heading": re.compile(_LEAD + r"#{1,6}(?=[ \t\n])"),
    "fence": re.compile(_LEAD + _FENCE + r"[ \t]*+([^\n>`]*+)(?=\n)"),
    "rule": re.compile(_LEAD + r"[-*_][-*_ \t]{2,}+(?=\n)"),
    "row": re.compile(_LEAD + r"\|?"),
    "/underlined": re.compile(_LEAD + r"(?:=++|-++)"),
    "/head": re.compile(_LEAD + r"[-|: \t]++(?=\n)"),
}
"""Markers that begin a line."""
_MARKERS = _OPENERS | {
    "/heading": re.compile(r"(?:[ \t]++#++)?"),
    "/fence": re.compile(rf"(?:{_LEAD}{_FENCE})?"),
    "/cell": re.compile(r"[ \t]*+(\|?)"),
    "break": re.compile(rf"(?:{_LEAD}\\(?=\n))?"),
}

_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|([A-Za-z0-9]{2,31}));")
SAFE_TARGET = re.compile(r"(?:https?://|ftp://|mailto:).", re.I | re.A)
ZULIP_TARGET = "#narrow/"
"""An address that begins so led to another message on the Zulip server, and may now lead to that message here."""
_IN_TARGET = r"(?:[^ \t\n()\\]|\\[^ \t\n])"
_INLINE_TARGET = re.compile(
    rf"\]\([ \t\n]*+(?:<([^<>\n]*+)>|((?:{_IN_TARGET}|\({_IN_TARGET}*+\))++))"
    r"""(?:[ \t\n]++("(?:[^"\\]|\\[^\n])*+"|'[^']*+'|\([^()]*+\)))?[ \t\n]*+\)"""
)
_REFERENCE = re.compile(r"\](?:\[([^\[\]]*+)\])?")
_DEFINITION = re.compile(r"(?:^|\n) {0,3}\[([^\[\]\n]++)\]:[ \t\n]*+<?([^ \t\n<>]++)")


def markers_in(gap: str, edges: list[str], depth: int) -> list[str] | None:
    """Return each edge's number or language, or None unless `gap` consists of the markers of those edges.

    A gap is the source between two pieces of content, and `depth` is the number of quotes open before it.
    """
    first_line, *lines = gap.split("\n")
    markers = []
    position, deepest, padded = 0, depth, False
    for edge in edges:
        depth += (edge == "quote") - (edge == "/quote")
        deepest = max(deepest, depth)
        marker = ""
        if pattern := _MARKERS.get(edge):
            match = pattern.match(gap, position)
            if not match or (edge in _OPENERS and match.end() <= len(first_line)):
                return None
            position, marker = match.end(), match[1] if pattern.groups else ""
        padded = edge != "/row" and (padded or (edge == "/cell" and not marker))
        markers.append(marker)
    if padded or gap[position:].strip(" \t\n>") or ">" in first_line:
        return None
    if not lines:
        return markers if {*edges} == {"/cell", "cell"} else None
    # Only a paragraph's later lines may leave out their quote marks.
    quoted = lines[-1].count(">") == depth or edges == ["break"]
    return markers if quoted and all(line.count(">") <= deepest for line in lines) else None


def unescaped(text: str) -> str:
    """Resolve backslash escapes and character references."""
    return _ESCAPE.sub(_resolve, text) if "\\" in text or "&" in text else text


def _resolve(match: re.Match[str]) -> str:
    character, decimal, hexadecimal, name = match.groups()
    if character or name:
        return character or html5.get(f"{name};", match[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else visible(chr(code))


def code_in(span: str, depth: int, in_table: bool) -> str:
    """Return the text inside a code span, which is given with its backticks."""
    ticks = len(span) - len(span.lstrip("`"))
    code = re.sub(rf"\n[ \t]*+(?:>[ \t]*+){{0,{depth}}}", " ", span[ticks:-ticks])
    if in_table:
        code = code.replace("\\|", "|")
    return code[1:-1] if code[0] == code[-1] == " " and code.strip(" ") else code


def may_emphasise(before: bytes, span: bytes, after: bytes, width: int) -> bool:
    """Refuse emphasis in `snake_case_name`, and in `2*3*4`, where dropping the marks would make another number."""
    mark = span[:width]
    glued = bytes.isalnum if mark.startswith(b"_") else bytes.isdigit
    if not span.endswith(mark) or glued(before) or glued(after):
        return False
    return span[width] not in b" \t\n" and span[-width - 1] not in b" \t\n"


def definitions_in(source: str) -> dict[str, str]:
    return {match[1].lower(): match[2] for match in reversed([*_DEFINITION.finditer(source)])}


def target_of(label: str, closing: str, after: str, definitions: dict[str, str]) -> tuple[str, str] | None:
    """Return the address and title of the link `[label` + `closing`, or None if it must stay text."""
    if "](" in label or "][" in label:
        return None
    if match := _INLINE_TARGET.fullmatch(closing):
        target, title = match[1] or match[2] or "", (match[3] or "")[1:-1]
    elif (match := _REFERENCE.fullmatch(closing)) and not (closing == "]" and after in ("(", "[")):
        target, title = definitions.get((match[1] or label).lower(), ""), ""
    else:
        return None
    target = unescaped(target)
    return (target, unescaped(title)) if SAFE_TARGET.match(target) or target.startswith(ZULIP_TARGET) else None
