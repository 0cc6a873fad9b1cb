"""Turns the line ends of mails that have CR alone, as the programs of classic Mac OS wrote them, into LF.

Such an mbox may have been joined to others, so each separator line says how the lines of its own mail end. In all other
mails a CR is content, as in a patch, and stays.
"""

import re

FIELD = rb"[A-Za-z][\w.-]{0,70}[ \t]?:"
"""This matches the name of a header field, with its colon."""

_HEADER = rb"(?:%b|>From )" % FIELD
_SEPARATOR = rb"From (?:(?=[^\r\n]{0,500}?\d:\d\d)[^\r\n]{0,600}|-?[ \t]{0,8})"
_HEADERS_WITH_CR = rb"\r(?=%b[^\r\n]{0,2000}\r(?:[ \t]|%b))" % (_HEADER, _HEADER)
_START_WITH_CR = re.compile(rb"\s*+From [^\r\n]{0,600}\r%b|[^\n]*?\r%b%b" % (_HEADER, _SEPARATOR, _HEADERS_WITH_CR))
_CHANGE_TO_CR = re.compile(rb"\n%b%b" % (_SEPARATOR, _HEADERS_WITH_CR))
_CHANGE_TO_LF = re.compile(rb"[\r\n]%b\r?\n(?=%b)" % (_SEPARATOR, _HEADER))
_LONGEST_CHANGE = 3000
_HEAD = 32768


def starts_with_cr(head: bytes) -> bool:
    """Recognises an mbox with CR line ends, even one that starts in the middle of a mail."""
    return bool(_START_WITH_CR.match(head, 0, _HEAD))


class LineEnds:
    """Translates an mbox chunk by chunk. It holds back the end of each, since a separator may lie across two."""

    def __init__(self) -> None:
        self.has_translated = False
        self._in_cr: bool | None = None
        self._held = b""

    def translated(self, chunk: bytes) -> bytes:
        """An empty chunk ends the stream."""
        data, self._held = self._held + chunk, b""
        if self._in_cr is None:
            if chunk and len(data) < _HEAD:
                self._held = data
                return b""
            self._in_cr = starts_with_cr(data)
        pieces, done, may_change = [], 0, self._in_cr or b"\r" in data
        while may_change and (change := (_CHANGE_TO_LF if self._in_cr else _CHANGE_TO_CR).search(data, done)):
            pieces.append(self._as_needed(data[done : change.start() + 1]))
            done, self._in_cr = change.start() + 1, not self._in_cr
        end = max(done, len(data) - _LONGEST_CHANGE) if chunk else len(data)
        if end > done and data.startswith(b"\r\n", end - 1):  # The halves of a CRLF stay together.
            end += 1
        self._held = data[end:]
        return b"".join([*pieces, self._as_needed(data[done:end])])

    def _as_needed(self, data: bytes) -> bytes:
        if not self._in_cr:
            return data
        self.has_translated = True
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
