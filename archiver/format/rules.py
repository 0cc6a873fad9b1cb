"""The rules between events: no id is introduced twice, and an event names only ids that earlier events introduced.

A retraction introduces the id of its relationship a second time, as an id of its own kind. That is why a relationship
can be retracted only once.
"""

from collections.abc import Callable, Container
from typing import Literal, NamedTuple, assert_never

from archiver.format.events import Event, MessageCreated, RelationshipAsserted, RelationshipRetracted

IdKind = Literal["message", "relationship", "retraction"]
IdUse = tuple[int, IdKind, str, bool]
"""An event's sequence, the kind of an id, the id, and whether the event introduces that id or only names it."""


def id_uses(event: Event) -> tuple[IdUse, ...]:
    sequence = event.sequence
    match event:
        case MessageCreated():
            return ((sequence, "message", event.data.message_id, True),)
        case RelationshipAsserted():
            return (
                (sequence, "relationship", event.data.relationship_id, True),
                (sequence, "message", event.data.source_message_id, False),
                (sequence, "message", event.data.target_message_id, False),
            )
        case RelationshipRetracted():
            retracted = event.data.relationship_id
            return (sequence, "relationship", retracted, False), (sequence, "retraction", retracted, True)
        case _:
            assert_never(event)


def concerns(event: Event, message_ids: Container[str]) -> bool:
    """Say whether an event is one of the messages or a relationship of one, or may retract such a relationship."""
    return any(kind == "retraction" or name in message_ids for _, kind, name, _ in id_uses(event))


class Violation(NamedTuple):
    sequence: int
    kind: IdKind
    identifier: str
    first_used_at: int | None
    """This is the sequence that introduced a repeated id, or None if the id is unknown."""

    def __str__(self) -> str:
        if self.kind == "retraction":
            return f"relationship {self.identifier} is already retracted"
        if self.first_used_at:
            return f"duplicate {self.kind}_id {self.identifier}, first used at sequence {self.first_used_at}"
        if self.kind == "message":
            return f"the relationship names the unknown message {self.identifier}: no earlier event creates it"
        return f"relationship {self.identifier} is unknown: no earlier event has it"


def check_use(sequence: int, kind: IdKind, identifier: str, introduces: bool, first: int | None) -> Violation | None:
    """Check one use of an id. `first` is the sequence that introduced the id, if any did."""
    earlier = first if first and first < sequence else None
    return Violation(sequence, kind, identifier, earlier) if introduces == bool(earlier) else None


def violation_in(event: Event, introduced_at: Callable[[IdKind, str], int | None]) -> Violation:
    """Return the first rule broken by an event that a database's constraints have refused."""
    for sequence, kind, identifier, introduces in id_uses(event):
        if violation := check_use(sequence, kind, identifier, introduces, introduced_at(kind, identifier)):
            return violation
    raise AssertionError(f"the constraints refused sequence {event.sequence}, which breaks no rule")
