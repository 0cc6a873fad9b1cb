"""Takes the text out of RTF, in which Outlook stores the body of a `winmail.dat`."""

import re
from typing import NamedTuple

from archiver.importers.mail.charsets import decode

_TOKEN = re.compile(rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]++)", re.DOTALL)
# These groups hold no text that a reader sees. So do all that start with an asterisk.
_NOT_TEXT = {b"*", b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"object", b"fldinst", b"v", b"deleted"}
_CHARACTERS = {
    b"par": "\n", b"line": "\n", b"row": "\n", b"\n": "\n", b"\r": "\n", b"tab": "\t", b"cell": "\t", b"~": " ",
    b"_": "-", b"emdash": "—", b"endash": "–", b"bullet": "•", b"lquote": "‘", b"rquote": "’", b"ldblquote": "“",
    b"rdblquote": "”",
}  # fmt: skip
_CODE_PAGES = {
    128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256, 186: 1257,
    204: 1251, 222: 874, 238: 1250,
}  # fmt: skip


class _Group(NamedTuple):
    is_text: bool = True
    font: int = 0
    substitute_length: int = 1
    """The number of bytes that follow a Unicode character for the sake of older programs."""


def text_of(rtf: bytes, guesses: list[str]) -> str:
    pieces: list[str] = []
    undecoded = bytearray()
    group, outer = _Group(), list[_Group]()
    code_page, font_code_pages = 1252, dict[int, int]()
    to_skip = position = 0
    while token := _TOKEN.search(rtf, position):
        position = token.end()
        word, digits, hexadecimal, symbol, brace, literal = token.groups()
        if hexadecimal or literal or symbol in (b"\\", b"{", b"}"):
            data = bytes([int(hexadecimal, 16)]) if hexadecimal else literal or symbol
            undecoded += data[to_skip:] if group.is_text else b""
            to_skip = max(to_skip - len(data), 0)
            continue
        if undecoded:
            pieces.append(decode(bytes(undecoded), f"cp{font_code_pages.get(group.font, code_page)}", guesses))
            undecoded.clear()
        control, number, to_skip = word or symbol, int(digits or 0), 0
        if brace == b"{":
            outer.append(group)
        elif brace and outer:
            group = outer.pop()
            if not outer:
                break
        elif control in _NOT_TEXT:
            group = group._replace(is_text=digits == b"0")
        elif control == b"bin":
            position += max(number, 0)
        elif control == b"ansicpg":
            code_page = number
        elif control == b"f":
            group = group._replace(font=number)
        elif control == b"fcharset" and number in _CODE_PAGES:
            font_code_pages[group.font] = _CODE_PAGES[number]
        elif control == b"uc":
            group = group._replace(substitute_length=max(number, 0))
        elif control == b"u" and group.is_text:
            pieces.append(chr(number % 2**16))
            to_skip = group.substitute_length
        elif control in _CHARACTERS and group.is_text:
            pieces.append(_CHARACTERS[control])
    # RTF spells a character outside the basic plane as its two UTF-16 halves.
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
