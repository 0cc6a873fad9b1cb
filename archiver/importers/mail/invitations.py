"""Describes the events of an iCalendar file (RFC 5545) in plain text, without the people who were invited."""

import re

_FOLD = re.compile(r"\r?\n[ \t]")
_PROPERTY = re.compile(r'^([A-Za-z-]++)((?:[^:"\n]|"[^"\n]*+")*+):([^\r\n]*+)', re.MULTILINE)
_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T(\d\d)(\d\d)\d\d(Z?))?")
_ZONE = re.compile(r';TZID=("[^"]*+"|[^;]*+)', re.IGNORECASE)
_COMPONENTS = {"VEVENT": "Event", "VTODO": "Task", "VJOURNAL": "Note"}
_LABELS = {
    "DTSTART": "Starts", "DTEND": "Ends", "DUE": "Due", "DURATION": "Duration", "RRULE": "Repeats", "LOCATION": "Place",
}  # fmt: skip


def describe(calendar: str) -> str:
    """Gives an empty text where the file has no events."""
    events: list[str] = []
    components: list[str] = []
    values: dict[str, str] = {}
    is_cancellation = False
    for found in _PROPERTY.finditer(_FOLD.sub("", calendar)):
        name, parameters, value = found[1].upper(), found[2], found[3].strip()
        if name == "BEGIN":
            components.append(value.upper())
        elif name == "METHOD":
            is_cancellation = value.upper() == "CANCEL"
        elif name == "END" and components:
            if label := _COMPONENTS.get(components.pop()):
                events.append(_event(label, values, is_cancellation))
                values = {}
        elif components and components[-1] in _COMPONENTS:
            values[name] = _time(value, parameters) if name in ("DTSTART", "DTEND", "DUE") else _unescaped(value)
    return "\n\n".join(events)


def _event(label: str, values: dict[str, str], is_cancellation: bool) -> str:
    if is_cancellation or values.get("STATUS", "").upper() == "CANCELLED":
        label = f"Cancelled {label.lower()}"
    lines = [f"{label}: {values.get('SUMMARY') or '(no title)'}"]
    lines += [f"{shown}: {values[name]}" for name, shown in _LABELS.items() if values.get(name)]
    return "\n".join([*lines, "", values.get("DESCRIPTION", "")]).strip()


def _time(value: str, parameters: str) -> str:
    if not (time := _TIME.fullmatch(value)):
        return value
    year, month, day, hour, minute, utc = time.groups()
    if hour is None:
        return f"{year}-{month}-{day}"
    named = _ZONE.search(parameters)
    zone = "UTC" if utc else named[1].strip('"') if named else ""
    return f"{year}-{month}-{day} {hour}:{minute} {zone}".rstrip()


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] in "nN" else escape[1], value)
