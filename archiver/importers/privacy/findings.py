"""The changes that masking makes to a text, and what it reports about them."""

from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

import msgspec

# A secret within a line or a link becomes the bare word, and a whole field or block becomes the word in brackets.
REMOVED = "removed"
REMOVED_BLOCK = "[removed]"


class Finding(msgspec.Struct, array_like=True, gc=False):
    """One thing that was taken out. `start` and `end` say where its replacement stands in the result."""

    kind: str
    start: int
    end: int
    field: str = "body"
    """The field of the message that it was taken out of."""


class Redacted(NamedTuple):
    text: str
    findings: list[Finding]


class Edit(NamedTuple):
    """A rule's proposal to replace a span of the text that it was shown."""

    start: int
    end: int
    kind: str
    replacement: str = REMOVED


def edited(before: Redacted, edits: list[Edit]) -> Redacted:
    """Apply the edits. Where edits overlap, the first one's replacement takes the place of all that they cover."""
    if not edits:
        return before
    merged: list[Edit] = []
    for edit in sorted(edits):
        if not merged or edit.start >= merged[-1].end:
            merged.append(edit)
        elif edit.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=edit.end)
    text = before.text
    pieces: list[str] = []
    findings: list[Finding] = []
    old_ends, shifts = [0], [0]
    for start, end, kind, replacement in merged:
        pieces += text[old_ends[-1] : start], replacement
        new_start = start + shifts[-1]
        if replacement != text[start:end]:
            findings.append(Finding(kind, new_start, new_start + len(replacement)))
        old_ends.append(end)
        shifts.append(new_start + len(replacement) - end)
    pieces.append(text[old_ends[-1] :])
    for found in before.findings:
        start = found.start + shifts[bisect_right(old_ends, found.start) - 1]
        findings.append(Finding(found.kind, start, found.end + shifts[bisect_right(old_ends, found.end) - 1]))
    return Redacted("".join(pieces), sorted(findings, key=attrgetter("start")))
