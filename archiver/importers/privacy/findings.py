"""What masking reports about a text."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One thing that was taken out. `start` and `end` say where its replacement stands in the result."""

    kind: str
    original: str
    start: int
    end: int


class Redacted(NamedTuple):
    text: str
    findings: list[Finding]
