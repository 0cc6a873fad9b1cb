"""Blanks secrets in attachments, removes them from a message, and recognises a file that a takedown has purged."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from sqlite3 import Connection

from msgspec.structs import replace

from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.key import Key
from archiver.format.attachments import (
    IMAGE_SUFFIXES,
    MAX_ATTACHMENT_BYTES,
    Attachment,
    Files,
    attachment_line,
    attachments_of,
)
from archiver.format.canonical import digest
from archiver.format.events import Message
from archiver.format.marks import MARK, with_attachments_replaced
from archiver.format.text_files import Text, decoded

_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{8,}+")
_WRITTEN_LINE = re.compile(r"^(?!`{3,}\w*$)[^\n!-~]*+[!-~][^\n]*+", re.MULTILINE)
"""This matches a line that is neither blank nor the fence of a block of code."""
_NOT_ASCII_WORD = re.compile(r"\W+", re.ASCII)


SecretsIn = Callable[[str], Secrets | None]
"""This returns the secrets to look for in a file's text."""


def text_of(attachment: Attachment, data: bytes) -> Text | None:
    """Return None unless the file is text, in which a mark can replace a secret without breaking it."""
    return decoded(data) if attachment.suffix in ("txt", "bin") else None


def without_secrets(message: Message, files: Files, secrets_in: SecretsIn) -> Message:
    """Give the message a blanked copy, in `files`, of each text file with a secret. Drop other files that show one."""
    replacements: dict[Attachment, Attachment | None] = {}
    for old in attachments_of(message):
        if old.suffix in IMAGE_SUFFIXES:  # An image has lost its metadata on import, and has no other text.
            continue
        text = text_of(old, data := files[old.sha256])
        blanked = _blanked(text, secrets_in) if text else data
        is_binary = not text or "\0" in text.text
        # A mark may be longer than the secret.
        if len(blanked) > MAX_ATTACHMENT_BYTES or (is_binary and _shows_secret(blanked, secrets_in)):
            replacements[old] = None
        elif blanked != data:
            replacements[old] = new = replace(old, sha256=digest(blanked), byte_count=len(blanked))
            files[new.sha256] = blanked
    return with_attachments_replaced(message, replacements)


def _blanked(file: Text, secrets_in: SecretsIn) -> bytes:
    def blank(text: str) -> str:
        return secrets.blank(text) if (secrets := secrets_in(text)) else text

    data = blank(file.text).encode(file.encoding, "replace")
    if file.encoding == "latin-1":  # The file may be UTF-8 with a few stray bytes.
        data = blank(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    return file.byte_order_mark + data


def _shows_secret(data: bytes, secrets_in: SecretsIn) -> bool:
    """Search the readable stretches of a binary file. Without its zero bytes, Latin text in UTF-16 is readable too."""
    text = "\0".join(_READABLE.findall(data.replace(b"\0", b"").decode(errors="replace")))
    return bool((secrets := secrets_in(text)) and secrets.unmistakable_in(text))


def without_files(message: Message, gone: list[Attachment], files: Files) -> Message:
    """Remove attachments. A body shows an attached patch below the line that names it, and that copy goes too."""
    body = message.body
    for attachment in gone:
        line, data = attachment_line(attachment, message.content_type), files[attachment.sha256]
        if attachment.suffix == "txt":
            above, *parts = body.split(line)
            body = line.join([above, *(_without_leading_copy(part, data.decode("latin-1")) for part in parts)])
    return with_attachments_replaced(replace(message, body=body), dict.fromkeys(gone))


def _without_leading_copy(text: str, content: str) -> str:
    """The copy may differ from the file in its charset and its masks, so it is enough that most lines agree."""
    wanted = _WRITTEN_LINE.findall(content)
    shown = list(islice(_WRITTEN_LINE.finditer(text), len(wanted)))
    pairs = zip(wanted, shown, strict=False)
    agreeing = sum(_NOT_ASCII_WORD.sub("", own) == _NOT_ASCII_WORD.sub("", found[0]) for own, found in pairs)
    return text[: shown[0].start()] + MARK + text[shown[-1].end() :] if 2 * agreeing > len(wanted) else text


def remember_files(connection: Connection, key: Key, hashes: Iterable[str]) -> None:
    rows = ((_file_digest(key, sha256),) for sha256 in hashes)
    connection.executemany("INSERT OR IGNORE INTO removed_files VALUES (?)", rows)


def without_purged_files(connection: Connection, key: Key, message: Message, files: Files) -> Message:
    query = "SELECT 1 FROM removed_files WHERE digest = ?"
    purged = [
        one for one in attachments_of(message) if connection.execute(query, (_file_digest(key, one.sha256),)).fetchone()
    ]
    return without_files(message, purged, files) if purged else message


def _file_digest(key: Key, sha256: str) -> bytes:
    return key.digest(f"file:{sha256}".encode())
