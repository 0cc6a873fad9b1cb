"""Redacts text files like the body of a message, and leaves every other byte as it was."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from archiver.importers.privacy import redact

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
_SAMPLE = 2**16
_READABLE_RUN = re.compile(rb"(?<![\t\n\r -~])[\t\n\r -~]{16,}+")
_CREDENTIALS = {"private key", "cloud key", "API key", "access token", "password"}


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
            text = data[len(mark) :].decode(encoding)
            break
    samples = (text[:_SAMPLE], text[-_SAMPLE:])
    if any(len(_CONTROL.findall(sample)) > len(sample) * _MAX_CONTROL_SHARE for sample in samples):
        return None
    return Text(text, encoding, mark)


def _wide_encoding(sample: bytes) -> list[str]:
    """Recognise UTF-16 without a byte order mark: in Latin script, every other byte of it is zero."""
    zeros = {"utf-16-be": sample[::2].count(0), "utf-16-le": sample[1::2].count(0)}
    return [encoding for encoding, count in zeros.items() if count > 0.45 * len(sample) > 10 * min(zeros.values())]


def redacted(file: Text, keep_addresses: bool) -> tuple[bytes, list[str]]:
    """Return the file's public bytes, and the kind of each thing that was taken out."""
    text = file.text
    # The rules expect LF. A file that has one other line end throughout gets it back afterwards.
    line_end = "\r" if "\n" not in text else "\r\n" if text.count("\r\n") == text.count("\n") else "\n"
    text, findings = redact(text.replace(line_end, "\n"), keep_addresses=keep_addresses)
    if file.encoding == "latin-1":
        text = text.replace("…", "...")
    data = file.byte_order_mark + text.replace("\n", line_end).encode(file.encoding, "replace")
    return data, [found.kind for found in findings]


def shows_credential(data: bytes) -> bool:
    """Whether the readable parts of a binary file hold a secret. It could not be removed without breaking the file."""
    readable = b"\n".join(run[0] for run in _READABLE_RUN.finditer(data)).decode()
    return any(found.kind in _CREDENTIALS for found in redact(readable, keep_addresses=True).findings)
