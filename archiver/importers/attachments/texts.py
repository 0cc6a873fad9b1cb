"""Redacts text files like the body of a message, and leaves every other byte as it was."""

from collections.abc import Iterator

from archiver.format.text_files import Text
from archiver.importers.privacy import redact

_IS_READABLE = bytes(byte in b"\t\n\r" or 32 <= byte < 127 for byte in range(256))
_SHORTEST_RUN = 16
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
    readable = b"\n".join(_readable_runs(data)).decode()
    return any(found.kind in _CREDENTIALS for found in redact(readable, keep_addresses=True).findings)


def _readable_runs(data: bytes) -> Iterator[bytes]:
    """Searching a copy that has 1 for each readable byte is several times faster than a regular expression."""
    flags, end = data.translate(_IS_READABLE) + b"\0", 0
    while (start := flags.find(b"\1" * _SHORTEST_RUN, end)) >= 0:
        end = flags.find(0, start)
        yield data[start:end]
