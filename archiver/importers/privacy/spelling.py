"""What a source has shown about the way in which it spells addresses."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a source rewrote the addresses in its texts. `Spelling()` means that it rewrote nothing."""

    signs: tuple[str, ...] = ()
    """What the source wrote in place of the at sign, with its spaces, such as " at ", " en " or "(a)".

    U+FFFD stands for a byte outside ASCII whose character set is unknown.
    """
