"""Reads the body and the files in Outlook's `winmail.dat`, whose format is TNEF ([MS-OXTNEF])."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO

from archiver.importers.mail import rtf
from archiver.importers.mail.charsets import decode

SIGNATURE = b"\x78\x9f\x3e\x22"
MAX_RTF_BYTES = 2**22
MAX_FIELDS = 100_000

# The ids of TNEF attributes.
_BODY, _FILE_DATA, _FILE_TITLE, _FILE_START = 0x800C, 0x800F, 0x8010, 0x9002
_MAIL_PROPERTIES, _FILE_PROPERTIES, _CODE_PAGE = 0x9003, 0x9005, 0x9007
# The ids and types of MAPI properties.
_PLAIN, _RTF, _HTML, _HTML_CODE_PAGE, _LONG_NAME, _CONTENT = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3707, 0x3701
_UNICODE, _MULTIPLE = 0x1F, 0x1000
_VARIABLE_TYPES = {0x0D, 0x1E, _UNICODE, 0x102}
_FIXED_SIZES = {0x02: 4, 0x03: 4, 0x04: 4, 0x0A: 4, 0x0B: 4, 0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}
# Compressed RTF spells at most 17 bytes with two, and a bit.
_MAX_RTF_EXPANSION = 8


class Unreadable(Exception):
    """The file is damaged, or past a limit."""


@dataclass
class Contents:
    plain: str = ""
    html: str = ""
    files: list[tuple[str, bytes]] = field(default_factory=list)


class _Cursor(BytesIO):
    """Reads fields, and refuses a field that is cut short or one too many."""

    _fields = 0

    def take(self, size: int, padded: bool = False) -> bytes:
        self._fields += 1
        if len(value := self.read(size)) < size or self._fields > MAX_FIELDS:
            raise Unreadable
        self.read(-size % 4 if padded else 0)
        return value

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")


def read(data: bytes, guesses: list[str]) -> Contents:
    contents, charset = Contents(), "cp1252"
    properties: dict[int, tuple[int, bytes]] = {}

    def string(kind: int, value: bytes) -> str:
        return decode(value, "utf-16-le" if kind == _UNICODE else charset, guesses).rstrip("\0")

    for attribute, value in _attributes(data):
        if attribute == _CODE_PAGE:
            charset = _charset(value)
        elif attribute == _BODY:
            contents.plain = string(0, value)
        elif attribute == _MAIL_PROPERTIES:
            properties = _properties(value)
        elif attribute == _FILE_START:
            contents.files.append(("", b""))
        elif attribute == _FILE_TITLE and contents.files:
            contents.files[-1] = string(0, value), contents.files[-1][1]
        elif attribute == _FILE_DATA and contents.files:
            contents.files[-1] = contents.files[-1][0], value
        elif attribute == _FILE_PROPERTIES and contents.files:
            (name, content), found = contents.files[-1], _properties(value)
            name = string(*found[_LONG_NAME]) if _LONG_NAME in found else name
            contents.files[-1] = name, content or found.get(_CONTENT, (0, b""))[1]
    if _PLAIN in properties:
        contents.plain = string(*properties[_PLAIN])
    if contents.plain.strip():
        return contents
    if _HTML in properties:
        charset = _charset(properties[_HTML_CODE_PAGE][1]) if _HTML_CODE_PAGE in properties else charset
        contents.html = string(*properties[_HTML])
    elif _RTF in properties:
        contents.plain = rtf.text_of(_decompressed(properties[_RTF][1]), guesses)
    return contents


def _charset(code_page: bytes) -> str:
    return f"cp{int.from_bytes(code_page[:4], 'little')}"


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    cursor = _Cursor(data)
    cursor.take(len(SIGNATURE) + 2)
    # An attribute has a level, an id, a type, a length, its value and a checksum. Fewer bytes are only padding.
    while len(data) - cursor.tell() >= 11:
        _, attribute, _, length = struct.unpack("<BHHI", cursor.take(9))
        yield attribute, cursor.take(length + 2)[:-2]


def _properties(data: bytes) -> dict[int, tuple[int, bytes]]:
    """Gives the type and the last value of each property, by its id."""
    cursor, found = _Cursor(data), {}
    for _ in range(cursor.number()):
        kind, identifier = cursor.number(2), cursor.number(2)
        if identifier >= 0x8000:  # A named property has a GUID, and then a string or a number.
            cursor.take(16)
            cursor.take(cursor.number() if cursor.number() else 4, padded=True)
        is_multiple, kind = kind & _MULTIPLE, kind & ~_MULTIPLE
        if kind not in _VARIABLE_TYPES and kind not in _FIXED_SIZES:
            raise Unreadable
        for _ in range(cursor.number() if is_multiple or kind in _VARIABLE_TYPES else 1):
            found[identifier] = kind, cursor.take(_FIXED_SIZES.get(kind) or cursor.number(), padded=True)
    return found


def _decompressed(data: bytes) -> bytes:
    from compressed_rtf import decompress

    is_compressed = data[8:12] == b"LZFu"
    if len(data) * (_MAX_RTF_EXPANSION if is_compressed else 1) > MAX_RTF_BYTES:
        raise Unreadable
    try:
        return bytes(decompress(data))
    except Exception:  # The library raises nothing more specific.
        raise Unreadable from None
