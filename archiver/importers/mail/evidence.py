"""What a mail tells about its identity and its thread, beyond the message that is published."""

import msgspec

from archiver.importers.drafts import Draft

THREAD_INDEX = "archiver.thread-index"
"""The metadata key for the id that is derived from an Outlook mail's Thread-Index."""


class Evidence(msgspec.Struct, array_like=True, gc=False):
    stated: int = 0
    """The time of its Date header in seconds since 1970, or 0."""
    arrived: int = 0
    """The time at which it arrived, if anything but its own Date says so, or 0."""
    has_id: bool = True
    is_recoded: bool = False
    """Whether it has a charset other than UTF-8, which another converter may have read differently."""
    unused: str = ""
    """The text that it holds and its body does not show."""
    thread_indexes: list[str] = []
    """The values of `THREAD_INDEX` that its ancestors have, the parent's first."""
    file_sizes: list[str] = []
    """The sizes of its attachments before they were cleaned, as a note in a body spells them."""
    lacks_files: bool = False
    """Whether Mailman took parts out of it that its tree does not have."""
    is_exported: bool = False
    """Whether it comes from `archiver export --mbox`, which states its conversation."""
    turn: tuple[int, int] = (0, 0)
    """The epoch of a public-inbox and the place in it, at which the mail arrived or was withdrawn."""


def evidence_of(draft: Draft) -> Evidence:
    # A chat message shares its id with its own export as mail.
    return msgspec.msgpack.decode(draft.evidence, type=Evidence) if draft.source == "mail" else Evidence()
