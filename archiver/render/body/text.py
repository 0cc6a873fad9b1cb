"""Prepares text for a page: replaces characters that HTML cannot carry, escapes it, and links bare URLs."""

import re

MAX_LINKS = 1000
"""One piece of text gets this many links. Later URLs stay text, so that the markup cannot grow too large."""

REL = 'rel="nofollow ugc noreferrer"'

_CONTROLS = [chr(code) for code in range(32) if code not in b"\t\n"]
_OVERRIDES = "\u202d\u202e"

# The pattern starts at the colon because Python finds a literal prefix many times faster.
_URL = re.compile(
    r"://(?:(?<=(https)://)|(?<=(http)://)|(?<=(ftp)://))"
    r'[^\x00-\x20<>"`\x7f-\xa0\u2000-\u206f\u2400-\u241f\u3000-\u303f\uff00-\uffff]+'
)
_HUNK = re.compile(r"^@@ -[0-9][^\r\n]*+(?:\n(?!-- \n|--- |\+\+\+ )(?:[-+ \\].*+|(?=\n[-+ ])))++\n?", re.M)
_ENDS_IN_BARE_NEWLINE = re.compile(r"^[-+ ].*+(?<!\r)\n", re.M)
_OPENERS = {")": "(", "]": "[", "}": "{"}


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


def linked(text: str) -> str:
    """Escape the text, and make each bare URL a link to itself."""
    first = text.find("://")
    if first < 0:
        return escape(text)
    parts: list[str] = []
    done = 0
    for match in _URL.finditer(text, first):
        start = match.start() - len(match[1] or match[2] or match[3])
        url = _without_punctuation(text[start : match.end()])
        if not url.endswith("://"):
            escaped = escape(url)
            parts += escape(text[done:start]), f'<a href="{escaped}" {REL}>{escaped}</a>'
            done = start + len(url)
            if len(parts) == 2 * MAX_LINKS:
                break
    parts.append(escape(text[done:]))
    return "".join(parts)


def _without_punctuation(url: str) -> str:
    """Remove final punctuation from a URL, and any closing bracket that it did not open."""
    for _ in range(4):
        url = url.rstrip(".,;:!?'*")
        opener = _OPENERS.get(url[-1])
        if not opener or url.count(opener) >= url.count(url[-1]):
            break
        url = url[:-1]
    return url
