"""What every reader turns a record into: a draft of a public message, or the reason why there is none."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from archiver.format.events import ContentType

Source = Literal["mail", "slack", "zulip", "discord"]


@dataclass(frozen=True)
class Choices:
    """The operator's departures from the private defaults, and a name for mail that has none."""

    keep_addresses: bool = False
    include_no_archive: bool = False
    include_private: frozenset[str] = frozenset()
    channel: str | None = None

    def names(self, *names: str) -> bool:
        """Whether --include-private names a channel that goes by any of these."""
        return not self.include_private.isdisjoint(names)


class Draft(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    source: Source
    message_id: str
    microseconds: int
    """Since 1970, in UTC."""
    rank: int = 0
    """Orders messages of the same time."""
    author: str
    body: str
    content_type: ContentType = "text/markdown"
    title: str | None = None
    channel: str | None = None
    conversation_id: str
    """The conversation that it takes unless one of `ancestors` has one."""
    ancestors: list[str] = []
    """Messages whose conversation it joins, the nearest last. They need not exist."""
    parent: str | None = None
    """The message that it replies to."""
    revision: int = 0
    """Of several copies in one run, the highest is taken. For chat it is the time of the last edit, or 0."""
    author_id: str = ""
    """The sender's id at the source. It is never published."""
    channel_names: list[str] = []
    """Other names and ids by which --only selects its channel. They are never published."""
    mentions: list[str] = []
    """The names of users and public channels, such as `@Mira Voss`, exactly as the body spells them."""
    topic: str | None = None
    """A private key that all messages of one conversation share, where the source names conversations by text."""
    withdrawn: str | None = None
    """Why the message must not be public. `import` leaves it out, and `amend` clears a copy that the corpus has."""
    attachments: int = 0
    guesses: list[str] = []
    file: str = ""
    position: str = ""


DELETED = "deleted at its source"
"""The value of `Draft.withdrawn` for a chat message that the export marks as deleted."""


class Excluded(Exception):
    """The record is left out on purpose. The argument is the reason, the same for all of its kind."""


class Rejected(Exception):
    """The record cannot be read. The argument says why."""


class Record(msgspec.Struct, gc=False):
    """One message as its file holds it. It travels to a worker process, which calls `read(content, choices)`."""

    file: str
    position: str
    read: Callable[[Any, Choices], Draft]
    content: Any
    size: int = 2000
    sameness: Hashable = None
    """If given, records where it is equal give equal drafts. Archives that were rebuilt hold whole months twice."""


def excluded(file: str, position: str, reason: str) -> Record:
    return Record(file, position, _refuse, Excluded(reason))


def rejected(file: str, position: str, reason: str) -> Record:
    return Record(file, position, _refuse, Rejected(reason))


def _refuse(refusal: Exception, choices: Choices) -> Draft:
    raise refusal


def attachment_note(name: str, size: int | None) -> str:
    shown = " ".join(name.split())[:200] or "unnamed"
    return f"[Attachment not archived: {shown}" + (f", {size:,} bytes]" if size is not None else "]")
