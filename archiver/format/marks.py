"""The marks that takedowns and corrections leave in a message, shared by the code that writes and that reads them."""

from archiver.format.canonical import convert
from archiver.format.events import AMENDED_AT, MessageCreated
from archiver.format.fields import Malformed, Time, parse_time
from archiver.format.segment import Record

MARK = "[removed]"
"""This stands in the place of text that was taken down."""
MARKS = (MARK, "█████")
"""The second mark is used when the first would itself contain the secret."""
DELETED_BODY = "[This message was deleted at its source.]"
WITHHELD_BODY = "[This message was not public, and has been withheld.]"


def valid_time(value: str | None) -> str | None:
    """Return the value if it is a canonical time. Reserved metadata in any other form has no effect."""
    try:
        return value if value and parse_time(convert(value, Time)) else None
    except Malformed:
        return None


def is_amended(record: Record | None) -> bool:
    """Whether this is a message that `amend` has changed, and that no takedown has blanked since."""
    if not record or not isinstance(record.event, MessageCreated):
        return False
    return bool(valid_time((record.event.data.metadata or {}).get(AMENDED_AT)))
