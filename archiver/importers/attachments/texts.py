"""Redacts text files like the body of a message, and leaves every other byte as it was."""

import re
from itertools import chain

from archiver.format.text_files import Text
from archiver.importers.mail import embedded
from archiver.importers.privacy import redact

# A copy of a file has `r` for each readable byte and `0` for each zero. A pattern that starts with a long literal
# searches that copy several times faster than a class of characters searches the file.
_KIND_OF_BYTE = b"0" + bytes(b"-r"[byte in b"\t\n\r" or 32 <= byte < 127] for byte in range(1, 256))
_NARROW_RUN = re.compile(b"r" * 16 + b"r*+")
_WIDE_RUN = re.compile(b"r0" * 15 + b"(?:r0)*+r?")
"""This matches Latin text in UTF-16 of either byte order."""
_CREDENTIALS = {"private key", "cloud key", "API key", "access token", "password", "list password"}


def redacted(file: Text, keep_addresses: bool) -> tuple[bytes, list[str]]:
    """Return the file's public bytes, and the kind of each thing that was taken out."""
    text = file.text
    # The rules expect LF. A file that has one other line end throughout gets it back afterwards.
    line_end = "\r" if "\n" not in text else "\r\n" if text.count("\r\n") == text.count("\n") else "\n"
    pieces, kinds = list[str](), list[str]()
    for piece in embedded.split_at_files(text.replace(line_end, "\n").encode()):
        if isinstance(piece, bytes) or not piece.is_decoded:
            result = redact(
                (piece if isinstance(piece, bytes) else piece.source).decode(), keep_addresses=keep_addresses
            )
            pieces.append(result.text)
            kinds += (found.kind for found in result.findings)
        else:  # Uuencoded data looks like an address here and there, and a mask would break it.
            pieces.append(piece.source.decode())
    text = "".join(pieces)
    if file.encoding == "latin-1" or "\x1b$" in text:  # That escape shows ISO 2022, which has seven bits.
        text = text.replace("…", "...")
    data = file.byte_order_mark + text.replace("\n", line_end).encode(file.encoding, "replace")
    return data, kinds


def shows_credential(data: bytes) -> bool:
    """Whether the readable parts of a binary file hold a secret. It could not be removed without breaking the file."""
    flags = data.translate(_KIND_OF_BYTE)
    narrow = (data[run.start() : run.end()] for run in _NARROW_RUN.finditer(flags))
    wide = (data[run.start() : run.end() : 2] for run in _WIDE_RUN.finditer(flags))
    readable = b"\n".join(chain(narrow, wide)).decode()
    return any(found.kind in _CREDENTIALS for found in redact(readable, keep_addresses=True).findings)
