"""Finds when a mail was sent and when it arrived, from a Date that may be in any state and from other evidence."""

import calendar
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_tz
from typing import NamedTuple

from archiver.importers.mail import headers

# `parsedate_tz` knows only the zones of RFC 5322. Mailers also write these.
_ZONES = {
    "CET": "+0100", "MET": "+0100", "MEZ": "+0100", "BST": "+0100", "WEST": "+0100", "WET": "+0000",
    "CEST": "+0200", "MEST": "+0200", "MESZ": "+0200", "MET DST": "+0200", "METDST": "+0200", "EET": "+0200",
    "EEST": "+0300", "JST": "+0900", "KST": "+0900", "AEST": "+1000", "AEDT": "+1100", "NZST": "+1200", "NZDT": "+1300",
}  # fmt: skip
_MONTHS = {
    "jan": "jan|ene|gen|jän", "feb": "feb|f[eé]v", "mar": "mar|mär|mrz|mrt", "apr": "apr|avr|abr", "may": "ma[yigj]",
    "jun": "jun|juin|giu", "jul": "jul|juil|lug", "aug": "aug|ao[uû]|ago", "sep": "se[pt]", "oct": "o[cktu]t",
    "nov": "nov", "dec": "d[eéi][cz]",
}  # fmt: skip
_MONTH = re.compile(
    r"(?<=\d)[ .-]+(?:" + "|".join(f"(?P<{month}>{names})" for month, names in _MONTHS.items()) + r")[^\W\d]*[ .-]+",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(?P<hour>\d\d?)(?P<rest>:\d\d?(?::\d\d?)?)(?:\.\d+)?(?: ?(?P<half>[AaPp])[Mm]\b)?")
_ZONE = re.compile(
    r"(?:GMT|UTC)?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?(?!\d)|"
    rf"\b(?P<name>{'|'.join(sorted(_ZONES, reverse=True))}|GMT|UTC?|Z|[ECMPA][SD]T)\b"
)
_MONTH_NUMBERS = {month.title(): f"{number:02}" for number, month in enumerate(_MONTHS, 1)}
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_DAY_OF_MONTH, _MONTH_NAME = r"(?P<day>\d\d?)", f"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_YEAR, _TIME = r"(?P<year>(?:19|20)\d\d)", r"(?P<time>\d\d:\d\d:\d\d)"
# Nearly all dates have one of these two forms, which need no repair.
_AS_IN_RFC_5322 = re.compile(
    rf"(?:{_WEEKDAY}, +)?{_DAY_OF_MONTH} {_MONTH_NAME} {_YEAR} {_TIME} (?P<zone>[-+][01]\d[0-5]\d)(?: |$)"
)
_AS_IN_SEPARATOR = re.compile(rf"{_WEEKDAY} {_MONTH_NAME} +{_DAY_OF_MONTH} {_TIME} {_YEAR}(?P<zone>)$")
_NO_ZONE = "date: no zone, UTC assumed"
_EARLIEST = calendar.timegm((1971, 1, 1, 0, 0, 0))
_DAY = 86400
_ZONE_STEP = 900
_SEPARATOR_DATE = re.compile(rf"{_WEEKDAY},? +\w+ +\w+ .*")
# Git and other programs write one of these fixed dates into a separator, in place of a true one.
_PLACEHOLDER = re.compile(rb" (?:Sep 17|Jan +0?1) 00:00:00 ")
_WITNESSES = ("a Received header", "the mbox separator", "the Maildir file's name")


class Times(NamedTuple):
    """Each is in seconds since 1970, and is 0 where it is unknown."""

    sent: int
    """The time that is published."""
    stated: int
    """The time of the Date header, which the sender chooses."""
    arrived: int
    """The latest time of arrival that is more than a copy of the Date."""


def times_of(mail: Message, separator: bytes, is_stamped: bool, delivered: int, guesses: list[str]) -> Times:
    """`delivered` is the time in a Maildir file's name, and `is_stamped` says that the separator's may be true."""
    stated, repairs = _read(headers.raw_field(mail, "date", []))
    # The last server's header is on top, and is the only one that the sender cannot forge.
    relays = mail.get_all("received", []) if "received" in mail else []
    received = _first_time(relays) if relays else 0
    filed = _separator_time(separator)
    stamped = filed if is_stamped and not _PLACEHOLDER.search(separator) else 0
    delivered = delivered if delivered >= _EARLIEST else 0
    # Pipermail and HyperKitty write the Date into the separator, in their own zone.
    is_copied = stated is not None and abs(stamped - stated) < _DAY and (stamped - stated) % _ZONE_STEP == 0
    arrived = max(received, delivered, 0 if is_copied else stamped)

    if stated is None or "day" in repairs:
        others = zip(_WITNESSES, (_first_time(reversed(relays)), filed, delivered), strict=True)
        if witness := next(((name, seconds) for name, seconds in others if seconds), None):
            guesses.append(f"date: taken from {witness[0]}")
            return Times(witness[1], 0, arrived)
    if stated is None:
        guesses.append("date: none usable, 1970-01-01 given")
        return Times(0, 0, arrived)
    if (arrival := received or stamped or delivered) and stated > arrival + _DAY:
        guesses.append("date: over a day after the mail arrived, so the time of arrival is given")
        return Times(arrival, stated, arrived)
    guesses += repairs.values()
    return Times(stated, stated, arrived)


def _first_time(relays: Iterable[str]) -> int:
    return next(filter(None, (_read(" ".join(relay.rpartition(";")[2].split()))[0] for relay in relays)), 0)


def _separator_time(separator: bytes) -> int:
    found = _SEPARATOR_DATE.search(separator.decode("latin-1"))
    return (_read(found[0])[0] or 0) if found else 0


def _read(text: str) -> tuple[int | None, dict[str, str]]:
    """Gives the time that a date means, if any, and a line for the report on each part that had to be repaired."""
    text = text.strip()[:200]
    seconds, repairs = _read_usual(text) or _read_unusual(text)
    # A mail from the future would lead every list of the site until then.
    return (seconds if _EARLIEST <= seconds <= time.time() + 366 * _DAY else None), repairs


def _read_usual(text: str) -> tuple[int, dict[str, str]] | None:
    if not (usual := _AS_IN_RFC_5322.match(text) or _AS_IN_SEPARATOR.match(text)):
        return None
    year, month, day, clock, zone = usual.group("year", "month", "day", "time", "zone")
    try:
        moment = datetime.fromisoformat(f"{year}-{_MONTH_NUMBERS[month]}-{day.zfill(2)}T{clock}{zone or 'Z'}")
    except ValueError:
        return None
    return int(moment.timestamp()), {} if zone else {"zone": _NO_ZONE}


def _read_unusual(text: str) -> tuple[int, dict[str, str]]:
    """The time is 0 if the text is no date."""
    tidy, has_zone = _tidied(text)
    repairs = {} if has_zone else {"zone": _NO_ZONE}
    try:
        fields = parsedate_tz(tidy)
    except (ValueError, IndexError):
        fields = None
    if not fields:
        return 0, repairs
    year, month, day, hour, minute, second = fields[:6]
    if 100 <= year < 200:
        year += 1900
        repairs["year"] = "date: year counted from 1900"
    if not (1970 <= year <= 9000 and 1 <= day <= 31 and 0 <= hour <= 24 and 0 <= minute < 60 and 0 <= second <= 61):
        return 0, repairs
    if day > 28 and day > calendar.monthrange(year, month)[1]:
        repairs["day"] = "date: no such day, counted on into the next month"
    return calendar.timegm((year, month, day, hour, minute, second)) - (fields[-1] or 0), repairs


def _tidied(text: str) -> tuple[str, bool]:
    """Rewrites a date in the form of RFC 5322, and says whether it named a zone."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        utc = moment.astimezone(UTC) if moment.tzinfo else moment
        return f"{utc.day} {list(_MONTHS)[utc.month - 1]} {utc.year} {utc:%H:%M:%S} +0000", bool(moment.tzinfo)
    clock = _CLOCK.search(text)
    before, after = (text[: clock.start()], text[clock.end() :]) if clock else (text + " ", "")
    hour = int(clock["hour"]) if clock else 0
    if clock and clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] in "Pp")
    zone = _ZONE.search(after)
    offset = "+0000"
    if zone:
        name = zone["name"]
        offset = _ZONES.get(name, name) if name else f"{zone['sign']}{zone['hours']:0>2}{zone['minutes'] or '00'}"
    if month := _MONTH.search(before):
        day = re.findall(r"\d+", before[: month.start()])[-1]
        before = f"{day} {month.lastgroup} {before[month.end() :]}"
    elif year := re.search(r"(?<![-+\d])\d{4}\b", after):
        before = f"{before} {year[0]}"
    return f"{before} {hour:02}{clock['rest'] if clock else ':00'} {offset}", bool(zone)
