"""Defines the draft of a public message, which every source format makes of its records, and the refusals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES, Attachment
from archiver.format.canonical import encode
from archiver.format.events import (
    AUTHOR_KEY,
    FURTHER_CHANNELS,
    MAIL_ID,
    MENTIONS,
    OLD_PATHS,
    ContentType,
    Message,
    MessageCreated,
    string_array,
)
from archiver.format.fields import parse_time
from archiver.importers.files import RecordStart
from archiver.importers.privacy import Finding, Spelling

DELETED = "deleted at its source"
"""The value of `Draft.withdrawn` for a chat message that the export marks as deleted."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)

Part = tuple[int, int]
"""Names a part of the input by the number of its span and its place in that span."""


@dataclass(frozen=True)
class Choices:
    """The options of an import that affect how a single record is read."""

    keep_addresses: bool = False
    include_no_archive: bool = False
    include_private: frozenset[str] = frozenset()
    channel: str | None = None
    only: frozenset[str] = frozenset()
    """The names given with --only, case-folded."""
    include_unfinished: bool = False
    attachments: bool = True
    """Whether files are archived. If not, they are only named, and a format need not load their bytes."""
    message_ids: bool = True
    known_chat: frozenset[str] | None = None
    """If this is set and `only` is empty, chat is taken only from these channels. The names are case-folded."""

    def selects(self, *names: str) -> frozenset[str]:
        """Return the values of --only that match any of these names of a channel."""
        return self.only.intersection(map(str.casefold, names))

    def names(self, *names: str) -> bool:
        """Whether --include-private lists any of these names of a channel."""
        return not self.include_private.isdisjoint(names)


class AttachedFile(NamedTuple):
    """A file as a source format hands it over. `importers.attachments` decides what becomes of it."""

    name: str
    data: bytes | None
    """This is None if the source names the file but lacks it."""
    size: int | None = None
    """The size that the source states. It is needed only where `data` is absent, or was cut past the limit."""
    declared_type: str = ""
    withheld: str = ""
    """If the format knows that the file must never be published, this says why. The report groups files by it."""


class LeftOut(NamedTuple):
    """A file that a message names but the archive does not hold."""

    name: str
    """The name that it would have as an attachment."""
    note: str
    """The text by which the body names it."""
    reason: str


class RecordPlace(NamedTuple):
    file: str
    position: str

    def __str__(self) -> str:
        return f"{self.file}, {self.position}"


class Draft(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """A message on its way into a corpus. Only the fields that `message` uses are ever published."""

    source: str
    """The name of its source format."""
    message_id: str
    microseconds: int
    """The time at which it was sent, counted from 1970 in UTC."""
    rank: int = 0
    """This orders messages that have the same time."""
    author: str
    body: str
    content_type: ContentType = "text/markdown"
    title: str | None = None
    channel: str | None = None
    metadata: dict[str, str] = {}

    conversation_id: str
    """The message goes into this conversation unless one of `ancestors` is in the corpus."""
    ancestors: list[str] = []
    """The ids of the messages above it in its thread, with the nearest last. They need not exist."""
    parent: str | None = None
    """The message that it replies to."""
    topic: str | None = None
    """A private key that all messages of one conversation share, where the source names conversations by text."""

    revision: int = 0
    """Among copies of one message, the highest revision wins. For chat it is the time of the last edit, or 0."""
    exported: int = 0
    """The time of its export, for a source that records no times of edits."""
    former_ids: list[str] = []
    """Other ids under which a corpus may hold it, or have taken it down."""
    author_id: str = ""
    """The sender's address in lower case, or their chat user id. Only a keyed digest of it is stored."""
    author_key: str | None = None
    """The digest of `author_id`, which is set once the corpus and its secret are open."""
    mail_id: str | None = None
    """Its Message-ID without angle brackets, unless that would give away the sender's address."""
    old_paths: list[str] = []
    """The ends of the URL paths that it had in the archive that it comes from."""
    files: list[AttachedFile] = []
    """The body may show their places with `attachment_mark`. Drafting turns them into `archived` and `left_out`."""
    mentions: list[str] = []
    """The names of users and public channels, such as `@Mira Voss`, exactly as the body spells them."""
    evidence: bytes = b""
    """Whatever else its source format needs to apply its own rules, in that format's encoding."""

    spelling: Spelling = Spelling()
    channel_id: str = ""
    """The public id of its channel, if that can be renamed. A part after a slash may change with the name."""
    channel_names: list[str] = []
    """Other names and ids by which --only selects its channel."""
    unconfirmed: str | None = None
    """The name of its list, if it came from a personal mailbox. If there are several, the operator must choose."""
    withdrawn: str | None = None
    """Why the message must not be public. `import` leaves it out, and `amend` clears a copy that the corpus has."""

    archived: list[Attachment] = []
    image_sizes: dict[str, tuple[int, int]] = {}
    left_out: list[LeftOut] = []
    masked_in_files: dict[str, int] = {}
    attachments: int = 0
    """The number of further files that the source itself has replaced by notes in the body."""
    guesses: list[str] = []
    redactions: list[Finding] = []
    file: str = ""
    position: str = ""
    part: Part = (0, 0)
    turn: int = 0
    repeats: list[tuple[str, str, Part, int]] = []
    """The four fields above for each later record that is an exact copy. `Spool.claims` makes drafts of them."""

    @property
    def place(self) -> RecordPlace:
        return RecordPlace(self.file, self.position)

    def message(self) -> Message:
        metadata = {"source": self.source, **self.metadata}
        if self.author_key:
            metadata[AUTHOR_KEY] = self.author_key
        if self.mail_id:
            metadata[MAIL_ID] = self.mail_id
        for key, value in (
            (ATTACHMENTS, self.archived),
            (IMAGE_SIZES, self.image_sizes),
            (MENTIONS, self.mentions),
            (OLD_PATHS, self.old_paths),
        ):
            if value:
                metadata[key] = encode(value).decode()
        return Message(
            author=self.author,
            body=self.body,
            channel=self.channel,
            content_type=self.content_type,
            conversation_id=self.conversation_id,
            message_id=self.message_id,
            metadata=metadata,
            title=self.title,
        )


def time_of(microseconds: int) -> str:
    """Return the canonical form of a time that is counted from 1970."""
    return (_NAIVE_EPOCH + microseconds * _MICROSECOND).isoformat() + "Z"


def microseconds_of(event: MessageCreated) -> int:
    return (parse_time(event.occurred_at) - EPOCH) // _MICROSECOND


def channels_of(message: Message) -> list[str | None]:
    """Return an imported message's channel, and the further ones to which it was sent."""
    return [message.channel, *string_array((message.metadata or {}).get(FURTHER_CHANNELS))]


class Excluded(Exception):
    """The record is left out on purpose. The argument is the reason, by which the report groups such records."""


class Rejected(Exception):
    """The record cannot be read. The argument says why."""


class SourceRecord(msgspec.Struct, gc=False):
    """One message as its file holds it. It may travel to a worker process, which calls `read(content, choices)`."""

    file: str
    position: str
    read: Callable[[Any, Choices], Draft]
    content: Any
    size: int = 2000
    sameness: Hashable = None
    """If given, records with an equal value are read only once. A rebuilt archive may hold whole months twice."""
    start: RecordStart | None = None
    """A format that can begin to read in the middle of a file sets this, so that only the file's new end is read."""
    is_cut: bool = False
    """Whether its writer has not finished it."""
    steps: tuple[Callable[[Any, Choices], Any], ...] = ()
    """These are applied to the content before `read`, unless one returns the draft. Each runs on many records in a row,
    which is faster than one long function, since its code stays in the processor's caches."""
    part: Part = (0, 0)
    turn: int = 0
    """Its place within its part. `spans.records_in` sets both."""


def excluded(file: str, position: str, reason: str) -> SourceRecord:
    return SourceRecord(file, position, _refuse, Excluded(reason))


def rejected(file: str, position: str, reason: str) -> SourceRecord:
    return SourceRecord(file, position, _refuse, Rejected(reason))


def _refuse(refusal: Exception, choices: Choices) -> Draft:
    raise refusal


def attachment_mark(number: int) -> str:
    """Return what a format puts into a body where `Draft.files[number]` is to be named.

    Its brackets are Unicode noncharacters, which no text needs and no Markdown escaping touches.
    """
    return f"\ufdd0{number}\ufdd1"


def attachment_note(name: str, size: int | None) -> str:
    shown = " ".join(name.split())[:200] or "unnamed"
    return f"[Attachment not archived: {shown}" + (f", {size:,} bytes]" if size is not None else "]")
