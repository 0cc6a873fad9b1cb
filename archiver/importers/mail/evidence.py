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


def evidence_of(draft: Draft) -> Evidence:
    return msgspec.msgpack.decode(draft.evidence, type=Evidence)
