"""Checks and formats the times in chat exports. In Slack and Discord, a conversation is a channel's day in UTC."""

from datetime import date, timedelta

from archiver.format.fields import Malformed, normalise_time, parse_time
from archiver.importers.drafts import EPOCH, Rejected
from archiver.importers.ids import derived_id

_LAST = 253_402_300_799 * 10**6

FINAL_REVISION = _LAST + 1
"""The revision of a deleted message. It is later than any edit, so no copy that still has the text wins."""


def checked_time(microseconds: int) -> int:
    if not 0 <= microseconds <= _LAST:
        raise Rejected("its time is not between the years 1970 and 9999")
    return microseconds


def microseconds_of(iso_time: str) -> int:
    try:
        moment = parse_time(normalise_time(iso_time))
    except Malformed as error:
        raise Rejected(str(error)) from None
    return checked_time((moment - EPOCH) // timedelta(microseconds=1))


def shown_time(seconds: int) -> str:
    """Spells a time that the chat would show in each reader's own zone."""
    moment = EPOCH + timedelta(seconds=seconds)
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC" if moment.second else "%Y-%m-%d %H:%M UTC")


def day_conversation(channel_identity: str, channel_name: str, microseconds: int) -> tuple[str, str]:
    """Gives the id and the title of the conversation."""
    day = date(1970, 1, 1) + timedelta(microseconds=checked_time(microseconds))
    return derived_id(f"conversation:{channel_identity}:{day}"), f"#{channel_name}, {day}"
