"""The marks that takedowns and corrections leave in a message, shared by the code that writes and that reads them."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from archiver.format.attachments import (
    ATTACHMENTS,
    IMAGE_SIZES,
    Attachment,
    attachment_line,
    attachments_of,
    image_sizes,
)
from archiver.format.canonical import convert, encode
from archiver.format.events import AMENDED_AT, MENTIONS, Message, MessageCreated, string_array
from archiver.format.fields import Malformed, Time, parse_time
from archiver.format.segment import Record

MARK = "[removed]"
"""This stands in the place of text that was taken down."""
MARKS = (MARK, "█████")
"""The second mark is used when the first would itself contain the secret."""
DELETED_BODY = "[This message was deleted at its source.]"
WITHHELD_BODY = "[This message was not public, and has been withheld.]"
COMPLETED = "archiver.completed"
"""This metadata key marks a message to which `amend` has only added metadata, such as its author key."""
_REMOVED_FILE = {"text/plain": f"[Attachment: {MARK}]", "text/markdown": rf"\[Attachment: {MARK}\]"}


def valid_time(value: str | None) -> str | None:
    """Return the value if it is a canonical time. Reserved metadata in any other form has no effect."""
    try:
        return value if value and parse_time(convert(value, Time)) else None
    except Malformed:
        return None


def corrected_at(metadata: Mapping[str, str]) -> str | None:
    """Return the time at which `amend` last changed a message, unless it has never changed what a reader sees."""
    return None if COMPLETED in metadata else valid_time(metadata.get(AMENDED_AT))


def is_amended(record: Record | None) -> bool:
    """Whether this is a message that `amend` has changed, and that no takedown has blanked since."""
    if not record or not isinstance(record.event, MessageCreated):
        return False
    return bool(valid_time((record.event.data.metadata or {}).get(AMENDED_AT)))


def with_attachments_replaced(message: Message, replacements: Mapping[Attachment, Attachment | None]) -> Message:
    """Replace attachments in the metadata and in the body's lines. None removes one, and leaves a mark."""
    if not replacements:
        return message
    body = message.body
    for old, new in replacements.items():
        line = attachment_line(new, message.content_type) if new else _REMOVED_FILE[message.content_type]
        body = body.replace(attachment_line(old, message.content_type), line)
    kept = [new for old in attachments_of(message) if (new := replacements.get(old, old))]
    sizes = {one.sha256: size for one in kept if (size := image_sizes(message).get(one.sha256))}
    return _with_json(replace(message, body=body), {ATTACHMENTS: kept, IMAGE_SIZES: sizes})


def without_lost_mentions(message: Message) -> Message:
    """Drop the mentions that the body no longer has, since the metadata would give that text away."""
    mentions = string_array((message.metadata or {}).get(MENTIONS))
    kept = [mention for mention in mentions if mention in message.body]
    return message if len(kept) == len(mentions) else _with_json(message, {MENTIONS: kept})


def _with_json(message: Message, values: Mapping[str, object]) -> Message:
    """Set metadata keys to canonical JSON. An empty value drops its key."""
    metadata = {key: text for key, text in (message.metadata or {}).items() if key not in values}
    metadata |= {key: encode(value).decode() for key, value in values.items() if value}
    return replace(message, metadata=metadata or None)


def paired_attachments(
    old: Sequence[Attachment], new: Sequence[Attachment]
) -> list[tuple[Attachment, Attachment | None]]:
    """Say what a takedown made of each old attachment. It keeps their order, and may blank a name or a text file."""
    pairs: list[tuple[Attachment, Attachment | None]] = []
    waiting, had, has = list(reversed(new)), {one.sha256 for one in old}, {one.sha256 for one in new}
    for before in old:
        after = waiting[-1] if waiting else None
        is_same = (
            after is not None
            and after.suffix == before.suffix
            and (after.name == before.name or any(mark in after.name for mark in MARKS))
            and (
                (after.sha256, after.byte_count) == (before.sha256, before.byte_count)
                or (after.sha256 not in had and before.sha256 not in has)
            )
        )
        pairs.append((before, waiting.pop() if is_same else None))
    return pairs
