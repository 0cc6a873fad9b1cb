"""What a source has shown about the way in which it spells addresses."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a source rewrote the addresses in its texts. `Spelling()` means that it rewrote nothing."""

    at: str = ""
    """What the source wrote in place of the at sign, with its spaces: " at ", " en " or "(a)"."""
