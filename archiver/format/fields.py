"""Defines the value types that events and documents share."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta

MAX_SEQUENCE = 2**53 - 1

UUID_PATTERN = r"\A[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}\Z"
DIGEST_PATTERN = r"\A[0-9a-f]{64}\Z"
TIME_PATTERN = r"\A[0-9]{4}-[0-9]{2}-[0-9]{2}T(?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:\.(?!0{6})[0-9]{6})?Z\Z"
KIND_PATTERN = r"\A[a-z][a-z0-9-]{0,63}\Z"
METADATA_KEY_PATTERN = r"\A[a-z0-9_.-]{1,64}\Z"

PATTERNS_IN_WORDS = {
    UUID_PATTERN: "a UUID such as 11111111-1111-4111-8111-111111111111",
    DIGEST_PATTERN: "a SHA-256 in 64 lower-case hex digits",
    TIME_PATTERN: "a UTC time such as 2026-10-21T09:30:00Z",
    KIND_PATTERN: "a kind such as replies-to (a-z, then up to 63 of a-z, 0-9 and -)",
    METADATA_KEY_PATTERN: "1 to 64 of a-z, 0-9, _, . and -",
}

Uuid = Annotated[str, Meta(pattern=UUID_PATTERN)]
Digest = Annotated[str, Meta(pattern=DIGEST_PATTERN)]
Time = Annotated[str, Meta(pattern=TIME_PATTERN)]
Kind = Annotated[str, Meta(pattern=KIND_PATTERN)]
MetadataKey = Annotated[str, Meta(pattern=METADATA_KEY_PATTERN)]
SequenceNumber = Annotated[int, Meta(ge=1, le=MAX_SEQUENCE)]
Position = Annotated[int, Meta(ge=0, le=MAX_SEQUENCE)]
"""A sequence, or 0 for the point before the first event."""


class Malformed(ValueError):
    """Bytes or values that break the format. The caller knows where they came from, and adds that."""


def format_time(moment: datetime) -> str:
    """Return the canonical form of a datetime that has a zone."""
    return moment.astimezone(UTC).isoformat().removesuffix("+00:00") + "Z"


def parse_time(text: str) -> datetime:
    """Invert `format_time`."""
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise Malformed(f"the time {text!r} does not exist ({error})") from None


_ISO_TIME = re.compile(
    r"(?:(?P<year>\d{4})-?(?P<day_of_year>\d{3})|(?P<date>[-\dW]{7,10}))[T ]"
    r"(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?(?:[.,](?P<fraction>\d{1,30}))?"
    r" ?(?P<zone>Z|[-+]\d\d(?::?[0-5]\d)?)?",
    re.ASCII,
)


def normalise_time(text: str) -> str:
    """Return the canonical form of any ISO 8601 time with a zone. Digits past the microsecond are dropped."""
    match = _ISO_TIME.fullmatch(text.strip().upper())
    if not match:
        raise Malformed(f"the time {text[:60]!r} is not ISO 8601; write it like 2026-10-21T09:30:00Z")
    if not match["zone"]:
        raise Malformed(f"the time {text!r} has no zone; add Z for UTC, or an offset such as +02:00")
    # `fromisoformat` lacks ordinal dates and 24:00, and takes a fraction of an hour or minute for one of a second.
    digits = match["fraction"] or "0"
    unit = 1 if match["second"] else 60 if match["minute"] else 3600
    offset = timedelta(microseconds=int(digits) * unit * 10**6 // 10 ** len(digits))
    clock = f"{match['hour']}:{match['minute'] or '00'}:{match['second'] or '00'}"
    if clock == "24:00:00" and not offset:
        clock, offset = "00:00:00", timedelta(days=1)
    try:
        moment = datetime.fromisoformat(f"{match['date'] or match['year'] + '-01-01'}T{clock}{match['zone']}")
        if match["day_of_year"]:
            moment += timedelta(days=int(match["day_of_year"]) - 1)
            if moment.year != int(match["year"]):
                raise ValueError("the year has no such day")
        return format_time(moment + offset)
    except (ValueError, OverflowError) as error:
        raise Malformed(f"the time {text!r} does not exist ({error})") from None
