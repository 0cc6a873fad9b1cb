"""Attachments: how a message names the files that the archive stores beside it.

metadata:  "archiver.attachments": '[{"byte_count":1234,"name":"plan.png","sha256":"…","suffix":"png"}]'
           "archiver.image-sizes": '{"…":[640,480]}'
body:      [Attachment: plan.png, 1,234 bytes]
"""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Protocol, get_args

from msgspec import Meta

from archiver.format.canonical import Document
from archiver.format.events import ContentType, Message, json_value
from archiver.format.fields import Digest

ATTACHMENTS = "archiver.attachments"
IMAGE_SIZES = "archiver.image-sizes"
MAX_ATTACHMENT_BYTES = 25 * 2**20

Suffix = Literal["png", "jpg", "gif", "webp", "pdf", "txt", "bin"]
"""Static hosts choose a Content-Type by the suffix, and none of these lets a file run a script."""
SUFFIXES: tuple[Suffix, ...] = get_args(Suffix)
IMAGE_SUFFIXES = ("png", "jpg", "gif", "webp")

_Pixels = Annotated[int, Meta(ge=1, lt=2**31)]
_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]<>~|&]")


class Attachment(Document, frozen=True, kw_only=True):
    byte_count: Annotated[int, Meta(ge=0, le=MAX_ATTACHMENT_BYTES)]
    name: str
    """The sender's name for the file. It is only ever shown as text, and never used as a path."""
    sha256: Digest
    suffix: Suffix


class Files(Protocol):
    """Holds the bytes of attachments by their SHA-256, as a dict does. An absent one raises `KeyError`."""

    def __getitem__(self, sha256: str, /) -> bytes: ...

    def __setitem__(self, sha256: str, data: bytes, /) -> None: ...


def attachments_of(message: Message) -> tuple[Attachment, ...]:
    value = message.metadata and message.metadata.get(ATTACHMENTS)
    return (json_value(value, tuple[Attachment, ...]) or ()) if value else ()


def image_sizes(message: Message) -> dict[str, tuple[int, int]]:
    """Return the width and height of each image by its SHA-256, as it is displayed after any rotation."""
    return json_value((message.metadata or {}).get(IMAGE_SIZES), dict[Digest, tuple[_Pixels, _Pixels]]) or {}


def attachment_line(attachment: Attachment, content_type: ContentType = "text/plain") -> str:
    """Return the text by which a body of this type names the attachment."""
    line = f"[Attachment: {attachment.name}, {attachment.byte_count:,} bytes]"
    return _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", line) if content_type == "text/markdown" else line


def split_at_attachments(message: Message) -> Iterable[str | Attachment]:
    """Yield the text of the body and, in place of each attachment's line, that attachment.

    The lines are in the order of the attachments. An attachment whose line is missing comes at the end.
    """
    rest, unplaced = message.body, []
    for attachment in attachments_of(message):
        before, line, after = rest.partition(attachment_line(attachment, message.content_type))
        if line:
            yield before
            yield attachment
            rest = after
        else:
            unplaced.append(attachment)
    yield rest
    yield from unplaced
