"""The result of comparing two lineages, for a person and for a program."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from archiver.format.prefixes import common_prefix_length
from archiver.history.difference.changes import ChangedEvent, describe
from archiver.history.difference.phrases import Excerpt, Phrase, phrases_in

SHOWN = 20
"""This many changes of each kind are shown. All are counted."""
MAX_SEQUENCES = 1_000_000
_LINES = 12
_LINE_LENGTH = 400
_SURROUNDINGS = 400

_ACCOUNTED = {
    "removed": "removed",
    "blanked": "blanked",
    "corrected": "corrected",
    "moved": "moved with their conversation to a fresh id",
    "relationships": "removed or changed with them",
}
_UNACCOUNTED = {
    "removed": "was removed",
    "changed": "was changed",
    "corrected": "was corrected",
    "added": "was added in a gap",
    "rewritten": "is listed, but was neither blanked nor corrected",
    "reappeared": "is listed, but was added again here",
    "kept": "is listed, but is still there unchanged",
    "returned": "was taken down before, and is back",
}


@dataclass
class Lines:
    """The lines of one field that only one of the two lineages has."""

    excerpts: list[Excerpt]
    more: int
    """This many further lines are not shown."""

    @classmethod
    def only_in(cls, text: str, other: str) -> "Lines":
        first_difference = common_prefix_length(text, other)
        lines, shared = text.split("\n") if text else [], set(other.split("\n"))
        spans, start, is_reordered = [], 0, shared.issuperset(lines) and len(lines) >= other.count("\n") + 1
        for line in lines:
            end = start + len(line)
            # Where lines were only moved or repeated, the first one that is out of place shows it.
            if line not in shared or (is_reordered and start <= first_difference < end):
                spans.append((start, end))
            start = end + 1
        excerpts = []
        for start, end in spans[:_LINES]:
            if end - start > _LINE_LENGTH and first_difference <= end:
                start = max(start, first_difference - _LINE_LENGTH // 4)
            end, offset = min(end, start + _LINE_LENGTH), max(0, start - _SURROUNDINGS)
            excerpts.append(Excerpt(text[offset : end + _SURROUNDINGS], start - offset, end - offset))
        return cls(excerpts, len(spans) - len(excerpts))

    def without(self, phrases: Container[Phrase]) -> list[str]:
        more = [f"(and {self.more:,} more lines)"] if self.more else []
        return [*(excerpt.without(phrases) for excerpt in self.excerpts), *more]


@dataclass
class ShownChange:
    kind: str
    sequence: int
    subject: dict[str, str] = field(default_factory=dict)
    """This holds the event's `message_id` or `relationship_id`, unless that is withheld."""
    text: dict[str, dict[str, Lines]] = field(default_factory=dict)
    """This maps each field that differs to its "old" and its "new" lines."""
    withheld: bool = False
    """Whether the old text is left out because a takedown may have removed it."""

    def phrases(self) -> Iterator[Phrase]:
        for sides in self.text.values():
            for lines in sides.values():
                for excerpt in lines.excerpts:
                    yield from phrases_in(excerpt.context)

    def __str__(self) -> str:
        return describe(self.sequence, self.subject)


@dataclass
class Difference:
    counts: dict[str, int] = field(default_factory=lambda: {"removed": 0, "changed": 0, "added": 0})
    """These counts include all events that differ, whatever the reason."""
    sequences: list[int] | None = field(default_factory=list)
    """These are the sequences of those events, or None if there are more than `MAX_SEQUENCES`."""
    accounted: Counter[str] = field(default_factory=Counter)
    unaccounted: Counter[str] = field(default_factory=Counter)
    appended: int = 0
    """This counts the events after the old lineage's end, which change nothing that was published."""
    examples: list[ShownChange] = field(default_factory=list)
    corrections: list[ShownChange] = field(default_factory=list)
    """A correction can say anything, so its new text is shown although the removals account for it."""
    taken_down: set[Phrase] = field(default_factory=set)
    """A takedown removed these phrases, so they are hidden in the examples."""
    listed: set[str] = field(default_factory=set)
    """These are the ids that `removals` gained, and the old ids of removed messages that it lists under fresh ones."""
    removed_ids: set[str] = field(default_factory=set)
    """These listed messages are gone altogether."""
    takedowns: int = 0
    """This counts the lines that `removals` gained. It is 0 unless all earlier lines are still there."""
    has_same_ancestry: bool = True

    def count(self, change: ChangedEvent) -> None:
        self.counts[change.kind] += 1
        if self.sequences is not None and len(self.sequences) < MAX_SEQUENCES:
            self.sequences.append(change.sequence)
        else:
            self.sequences = None

    def why_not_a_takedown(self) -> str | None:
        """Return None if `removals` explains the new lineage in full, so that a mirror may follow it by itself."""
        if not self.takedowns:
            return "It records no new takedown."
        if not self.has_same_ancestry:
            return "It has another fork ancestry."
        if total := self.unaccounted.total():
            return f"Its removals do not account for {_counted(total, 'change')}."
        return None

    def first(self, kind: str) -> ShownChange | None:
        return next((example for example in self.examples if example.kind == kind), None)

    def as_json(self) -> dict[str, Any]:
        return {
            "difference": self.counts,
            "accounted": {kind: self.accounted[kind] for kind in _ACCOUNTED},
            "unaccounted_count": self.unaccounted.total(),
            "unaccounted": list(map(self._as_json, self.examples)),
            "corrections": list(map(self._as_json, self.corrections)),
        }

    def _as_json(self, example: ShownChange) -> dict[str, Any]:
        place = {"kind": example.kind, "sequence": example.sequence, **example.subject}
        return {**place, "text": self._text(example), "withheld": example.withheld}

    def _text_lines(self, example: ShownChange) -> Iterator[str]:
        for name, sides in self._text(example).items():
            yield f"      {name}:"
            yield from (f"        {'-' if side == 'old' else '+'} {line}" for side in sides for line in sides[side])

    def _text(self, example: ShownChange) -> dict[str, dict[str, list[str]]]:
        return {
            name: {side: lines.without(self.taken_down) for side, lines in sides.items()}
            for name, sides in example.text.items()
        }

    def __str__(self) -> str:
        """Every line of archived text gets a `+` or `-`, so that it cannot pass for a line of the report."""
        lines = ["  " + ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items())]
        if self.accounted:
            lines.append("  The removals account for:")
        for kind, words in _ACCOUNTED.items():
            if count := self.accounted[kind]:
                lines.append(f"    {_counted(count, 'relationship' if kind == 'relationships' else 'message')} {words}")
        for example in self.corrections:
            lines += [f"    The correction at sequence {example.sequence} now says:", *self._text_lines(example)]
        if unshown := self.accounted["corrected"] - len(self.corrections):
            lines.append(f"    Not shown: {_counted(unshown, 'more correction')}.")
        if self.appended:
            lines.append(f"  Appended after the old lineage's end: {_counted(self.appended, 'event')}.")
        if not (total := self.unaccounted.total()):
            return "\n".join([*lines, "  Nothing else has changed."])
        lines.append(f"  The removals do NOT account for {_counted(total, 'change')}:")
        if completed := self.unaccounted["completed"]:
            lines.append(f"    {_counted(completed, 'message')} only gained an author key, a Message-ID or old paths.")
        examples = [example for example in self.examples if example.kind != "completed"]
        for example in examples:
            withheld = " Its old text is not shown, because a takedown may have removed it." * example.withheld
            lines.append(f"    {str(example).capitalize()} {_UNACCOUNTED[example.kind]}.{withheld}")
            lines += self._text_lines(example)
        if unshown := total - completed - len(examples):
            lines.append(f"    Not shown: {_counted(unshown, 'more change')}.")
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
