"""Collects what a check finds. A check goes on past a bad object, so that it can name them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from archiver.errors import IntegrityFailure, Unavailable
from archiver.reader.objects import BadObject
from archiver.storage.store import Forbidden


@dataclass
class Findings:
    segments: int = 0
    events: int = 0
    byte_count: int = 0
    snapshots: int = 0
    attachments: int = 0
    attachment_bytes: int = 0
    bad: dict[str, str] = field(default_factory=dict)
    """Maps the key of each bad object to its problem."""
    forbidden: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A bad object ends the block, but not the check."""
        try:
            yield
        except BadObject as error:
            self.bad.setdefault(error.key, error.problem)
        except Forbidden as error:
            self.forbidden.append(error.key)

    def include(self, other: "Findings") -> None:
        self.segments += other.segments
        self.events += other.events
        self.byte_count += other.byte_count
        self.attachments += other.attachments
        self.attachment_bytes += other.attachment_bytes
        self.bad |= other.bad
        self.forbidden += other.forbidden

    def raise_if_any(self, location: str, advice: str) -> None:
        refused = dict.fromkeys(self.forbidden, "could not be fetched: 403, so it is missing or not public")
        problems = self.bad | refused
        if problems:
            lines = "".join(f"\n  {key}: {problem}" for key, problem in problems.items())
            what = "1 object fails" if len(problems) == 1 else f"{len(problems):,} objects fail"
            raise (IntegrityFailure if self.bad else Unavailable)(
                f"{location}: {what} the check.{lines}\n{advice}",
                objects=[{"object": key, "problem": problem} for key, problem in problems.items()],
            )
