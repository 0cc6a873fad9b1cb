"""Prepares text for a page: replaces characters that HTML cannot carry, and escapes it."""

import re

REL = 'rel="nofollow ugc noreferrer"'

_CONTROLS = [chr(code) for code in range(32) if code not in b"\t\n"]
_OVERRIDES = "\u202d\u202e"

_HUNK = re.compile(r"^@@ -[0-9][^\r\n]*+(?:\n(?!-- \n|--- |\+\+\+ )(?:[-+ \\].*+|(?=\n[-+ ])))++\n?", re.M)
_ENDS_IN_BARE_NEWLINE = re.compile(r"^[-+ ].*+(?<!\r)\n", re.M)


def visible(text: str) -> str:
    """Control characters become their pictures, such as ␀, and direction overrides become U+FFFD.

    An HTML parser would drop or change the former, and the latter make text read as something that it is not.
    """
    if text.isprintable():
        return text
    for control in _CONTROLS:
        if control in text:
            text = text.replace(control, chr(0x2400 + ord(control)))
    for override in _OVERRIDES:
        text = text.replace(override, "\ufffd")
    return text


def _with_returns_shown(hunk: re.Match[str]) -> str:
    """In a hunk of a diff, a carriage return is content. It is shown as ␍, unless it merely ends every line."""
    text = hunk[0] if _ENDS_IN_BARE_NEWLINE.search(hunk[0]) else hunk[0].replace("\r\n", "\n").removesuffix("\r")
    return text.replace("\r", "\u240d")


def displayable(body: str) -> str:
    """Return the text that a page shows for a body, and that the verifier expects there."""
    if "\r" in body:
        body = _HUNK.sub(_with_returns_shown, body).replace("\r\n", "\n").replace("\r", "\n")
    return visible(body).rstrip(" \t\n").lstrip("\n")


def escape(text: str) -> str:
    """Escape an element's content. `>` is harmless there and common in mail, so it stays."""
    if "&" in text:  # Testing for a character is several times faster than a `replace` that finds none.
        text = text.replace("&", "&amp;")
    return text.replace("<", "&lt;") if "<" in text else text


def attribute(text: str) -> str:
    return escape(text).replace('"', "&quot;")
