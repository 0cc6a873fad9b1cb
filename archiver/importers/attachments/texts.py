"""Redacts text files like the body of a message, and leaves every other byte as it was."""

import re

from archiver.format.text_files import Text
from archiver.importers.privacy import redact

_READABLE_RUN = re.compile(rb"(?<![\t\n\r -~])[\t\n\r -~]{16,}+")
_CREDENTIALS = {"private key", "cloud key", "API key", "access token", "password"}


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
