"""Tells a text file from a binary one, and reads it so that it can be written again with the same bytes."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Tabs, line ends, form feeds and the escapes of coloured logs are part of text.
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")
_MAX_CONTROL_SHARE = 0.01
"""Compressed data has about 8% of control characters. A log may have a stray one."""
_HOLE = re.compile(r"\0\0\0\0++")
"""A crash, or the rotation of a log that is still open, leaves one run of zeros in it."""
_SAMPLE = 2**16


class Text(NamedTuple):
    text: str
    encoding: str
    byte_order_mark: bytes


def decoded(data: bytes) -> Text | None:
    """Return None for a binary file. Text in an unknown character set is read as Latin-1, which keeps its bytes."""
    mark = next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")
    guesses = [_BYTE_ORDER_MARKS[mark]] if mark else _wide_encoding(data[:_SAMPLE])
    for encoding in (*guesses, "utf-8", "latin-1"):
        with suppress(UnicodeDecodeError):
            # UTF-16 may have been cut within a character, or a mail program may have added one byte to end its line.
            text = data[len(mark) : len(data) - len(data) % 2 * encoding.startswith("utf-16")].decode(encoding)
            break
    whole = _HOLE.sub("", text, count=1) if "\n" in text and "\0" in text else text
    samples = (whole[:_SAMPLE], whole[-_SAMPLE:])
    if any(len(_CONTROL.findall(sample)) > len(sample) * _MAX_CONTROL_SHARE for sample in samples):
        return None
    return Text(text, encoding, mark)


def _wide_encoding(sample: bytes) -> list[str]:
    """Recognise UTF-16 without a byte order mark: in Latin script, every other byte of it is zero."""
    zeros = {"utf-16-be": sample[::2].count(0), "utf-16-le": sample[1::2].count(0)}
    return [encoding for encoding, count in zeros.items() if count > 0.45 * len(sample) > 10 * min(zeros.values())]
