"""Parses the bytes of a mail into its tree of MIME parts, within limits on what that may cost."""

import binascii
import re
from email.errors import InvalidBase64LengthDefect
from email.message import Message
from email.parser import Parser
from email.policy import Compat32
from functools import cached_property
from itertools import count
from typing import Any

from archiver.format.mbox import ENVELOPE_HEADER
from archiver.importers.drafts import Rejected

MAX_MIME_DEPTH = 50
MAX_PARTS = 10_000
MAX_LINES = 2_500_000
MAX_HEADER_LINES = 100_000
MAX_FIELD_CHARACTERS = 4096
MAX_REFERENCES_CHARACTERS = 65536

_ENCODING = "content-transfer-encoding"
_KNOWN_FIELD = re.compile(
    r"^(?:from|to|b?cc|date|subject|message-id|in-reply-to|references|received|(?:x|mime|content|list)-[\w-]++) ?:",
    re.IGNORECASE | re.MULTILINE,
)
_SPACED_COLON = re.compile(r"^([\w-]++) :", re.MULTILINE)
_FIELD = re.compile(r"([!-9;-~]++):[ \t]*+([^\n]*+(?:\n[ \t][^\n]*+)*+)")
_STRAY_LINE = re.compile(r"\n(?![!-9;-~]++:|[ \t])")


class _Raw(Compat32):
    """Fields come back as they stand, cut to a length that the library's parsers handle quickly."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if len(value) <= MAX_FIELD_CHARACTERS or name == ENVELOPE_HEADER:
            return value
        return value[-MAX_REFERENCES_CHARACTERS:] if name.lower() == "references" else value[:MAX_FIELD_CHARACTERS]


class _Part(Message):
    """Finds a field quickly, and stops the parser as soon as a mail has too many parts or nests them too deeply."""

    def __init__(self, policy: Any = None) -> None:
        super().__init__(_POLICY)
        self.depth = 0
        self.numbers = count(1)

    @cached_property
    def _fields(self) -> dict[str, str]:
        """The library would go through all fields for each lookup. None is looked up before all have been parsed."""
        fields = {name.lower(): value for name, value in reversed(self.items())}
        # The library decodes nothing if a space, a quotation mark or a comment stands beside the encoding's name.
        if _ENCODING in fields and (encoding := re.search(r"[\w-]+", fields[_ENCODING])):
            fields[_ENCODING] = encoding[0]
        return fields

    def get(self, name: str, failobj: Any = None) -> Any:
        return self._fields.get(name.lower(), failobj)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._fields

    def attach(self, payload: Any) -> None:
        payload.depth, payload.numbers = self.depth + 1, self.numbers
        check_depth(payload.depth)
        check_part_count(next(self.numbers))
        super().attach(payload)


_POLICY = _Raw(max_line_length=0)
_PARSER = Parser(_Part, policy=_POLICY)


def parse(data: bytes) -> Message:
    """The header lines of `data` end in LF."""
    if len(data) > MAX_LINES and data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n") > MAX_LINES:
        raise Rejected(f"it has more than {MAX_LINES:,} lines")
    head, blank, body = data.decode("ascii", "surrogateescape").partition("\n\n")
    if head.count("\n") > MAX_HEADER_LINES:
        raise Rejected(f"it has more than {MAX_HEADER_LINES:,} header lines")
    if "\r" in head or head.startswith((" ", "\t")) or _STRAY_LINE.search("\n" + head):
        return _PARSER.parsestr(_with_sound_headers(head) + blank + body)
    # The library's parser walks a mail line by line, so it is spared one that has sound headers and no parts.
    mail = _Part()
    for name, value in _FIELD.findall(head):
        mail.set_raw(name, value)
    if mail.get_content_maintype() in ("multipart", "message"):
        return _PARSER.parsestr(head + blank + body)
    mail.set_payload(body)
    return mail


def content_of(part: Message) -> bytes:
    """Undoes the transfer encoding. The library leaves base64 as it is if it was cut one character into a group."""
    data = payload if isinstance(payload := part.get_payload(decode=True), bytes) else b""
    is_cut = any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects)
    return binascii.a2b_base64(data[:-1]) if is_cut and re.fullmatch(rb"(?:[A-Za-z0-9+/]{4})++.", data) else data


def _with_sound_headers(head: str) -> str:
    """To the parser one badly folded line ends the headers, and it would publish the rest of them as the text.

    So a stray line continues the field above it, where known fields follow. Otherwise it does begin the text.
    """
    end = max((field.end() for field in _KNOWN_FIELD.finditer(head)), default=0)
    return _STRAY_LINE.sub("\n ", _SPACED_COLON.sub(r"\1:", head[:end])).replace("\r", " ") + head[end:]


def check_depth(depth: int) -> None:
    if depth > MAX_MIME_DEPTH:
        raise Rejected(f"its MIME parts nest more than {MAX_MIME_DEPTH} deep")


def check_part_count(parts: int) -> None:
    if parts > MAX_PARTS:
        raise Rejected(f"it has more than {MAX_PARTS:,} parts")
