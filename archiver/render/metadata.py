"""The reserved metadata that the site shows: corrections and cross-posts. A value in the wrong form has no effect."""

from archiver.format.canonical import decode
from archiver.format.events import AMENDED_AT, Message
from archiver.format.fields import Malformed
from archiver.format.marks import valid_time

MAX_FURTHER_CHANNELS = 100
"""Later names are ignored, so that one message cannot add thousands of pages."""


def amended_at(message: Message) -> str | None:
    """The time at which the message was last corrected, if it was."""
    return valid_time((message.metadata or {}).get(AMENDED_AT))


def further_channels(value: str | None) -> tuple[str, ...]:
    """The channel names in a value of `archiver.channels`."""
    if value is None:
        return ()
    try:
        return decode(value.encode(), tuple[str, ...])[:MAX_FURTHER_CHANNELS]
    except Malformed:
        return ()
