"""The headers, limits and documents of the service's protocol. The OpenAPI schemas come from these types."""

import re
from typing import Literal

from msgspec.structs import force_setattr

from archiver import errors
from archiver.format.canonical import Document
from archiver.format.documents import (
    ForkAncestry,
    Identity,
    ImportClaim,
    ImportProvenance,
    Observation,
    Reference,
    Removal,
)
from archiver.format.events import ContentType, Event, Message, Relationship
from archiver.format.fields import (
    DIGEST_PATTERN,
    UUID_PATTERN,
    Digest,
    Kind,
    MetadataKey,
    Position,
    SequenceNumber,
    Time,
    Uuid,
)

CORPUS_ID = "X-Corpus-Id"
LINEAGE = "X-Corpus-Lineage"
EXPECTED_CORPUS_ID = "X-Expected-Corpus-Id"
EXPECTED_LINEAGE = "X-Expected-Corpus-Lineage"
OPERATION_TOKEN = "Operation-Token"
LAST_EVENT_ID = "Last-Event-ID"

MAX_REQUEST_BYTES = 32 * 2**20
"""This leaves room for the largest event from an encoder that escapes every character outside ASCII."""
MAX_REQUEST_VALUES = 10_000
"""A request of many small values takes thirty times its size in memory once it is parsed."""
MAX_STREAMS = 200
MAX_ANSWER_BYTES = 34 * 2**20
"""This leaves room for the largest attachment in Base64."""
PAGE_BYTES = 4 * 2**20
"""A page ends with the item that takes it past this size."""
USUAL_LIMIT = 100
MAX_LIMIT = 1000
OPERATION_TOKEN_PATTERN = r"[!-~]{1,200}"
KEEP_ALIVE_SECONDS = 10

Category = Literal["conversations", "messages", "relationships"]
CATEGORIES: tuple[Category, ...] = ("conversations", "messages", "relationships")


class Unauthorized(errors.Unavailable):
    """The request has no token, or one that is unknown or revoked."""

    code = "unauthorized"


class ReadOnlyToken(Unauthorized):
    code = "read_only_token"


class ForkAncestryNotFound(errors.NotFound):
    code = "fork_ancestry_not_found"


class ForkAncestryInconsistent(errors.IntegrityFailure):
    code = "fork_ancestry_inconsistent"


STATUSES: dict[type[errors.ArchiverError], int] = {
    errors.InvalidInput: 400,
    Unauthorized: 401,
    ReadOnlyToken: 403,
    errors.NotFound: 404,
    ForkAncestryNotFound: 404,
    errors.IdempotencyConflict: 409,
    errors.ForkPreparationIncomplete: 409,
    errors.HistoryDiscontinuity: 409,
    ForkAncestryInconsistent: 409,
    errors.CorpusIdentityMismatch: 412,
    errors.HistoryLineageMismatch: 412,
    errors.IntegrityFailure: 500,
    errors.Unavailable: 503,
    errors.LineageUnavailable: 503,
}
ERRORS = {kind.code: kind for kind in STATUSES}


def uuid_in(text: object, what: str) -> str:
    """Check a UUID that a caller wrote, and return it in lower case."""
    if not re.match(UUID_PATTERN, uuid := str(text).strip().lower()):
        raise errors.InvalidInput(f"{what} is {uuid[:60]!r}, not a UUID such as 11111111-1111-4111-8111-111111111111.")
    return uuid


def id_in(text: str, name: str) -> str:
    """Check the part of a path that has this name, which is a digest for `sha256` and otherwise a UUID."""
    if name != "sha256":
        return uuid_in(text, f"The {name} in the path")
    if not re.match(DIGEST_PATTERN, sha256 := str(text).lower()):
        raise errors.InvalidInput(f"The sha256 in the path is {sha256[:80]!r}. Give 64 hexadecimal digits.")
    return sha256


def operation_token_in(token: object) -> str:
    if not re.fullmatch(OPERATION_TOKEN_PATTERN, text := str(token)):
        raise errors.InvalidInput(f"An {OPERATION_TOKEN} is 1 to 200 ASCII characters, with no spaces. A UUID will do.")
    return text


class NewMessage(Document, frozen=True, kw_only=True):
    """The author is the name of the bearer token. The content type is text/plain unless given.

    Metadata keys that begin with `archiver.` are reserved, and refused. With `reply_to`, the message joins the
    conversation of that message, and a `replies-to` relationship is committed with it.
    """

    body: str
    title: str | None = None
    channel: str | None = None
    content_type: ContentType | None = None
    metadata: dict[MetadataKey, str] | None = None
    import_provenance: ImportClaim | None = None
    reply_to: Uuid | None = None


class NewRelationship(Document, frozen=True, kw_only=True):
    """Between two messages of this corpus. In `replies-to` the source is the reply."""

    source_message_id: Uuid
    target_message_id: Uuid
    kind: Kind


class MessageWritten(Document, frozen=True, kw_only=True):
    """`relationship_id` is that of a reply's `replies-to`. The message's `url` works once it has been published."""

    message_id: Uuid
    conversation_id: Uuid
    sequence: SequenceNumber
    reference: Reference
    import_provenance: ImportProvenance | None = None
    relationship_id: Uuid | None = None
    url: str | None = None


class RelationshipWritten(Document, frozen=True, kw_only=True):
    """The sequence is that of the assertion or retraction just made."""

    relationship_id: Uuid
    sequence: SequenceNumber


class Filters(Document, frozen=True, kw_only=True):
    """Chooses whole conversations: their messages, and the relationships whose source is one of those."""

    conversation_id: Uuid | None = None
    channel: str | None = None

    def __post_init__(self) -> None:
        if self.conversation_id is not None:
            force_setattr(self, "conversation_id", uuid_in(self.conversation_id, "conversation_id"))
        if not isinstance(self.channel, str | None):
            raise errors.InvalidInput(f"channel is a {type(self.channel).__name__}. Give one channel's name, as text.")


EVERYTHING = Filters()


class Boundary(Identity, frozen=True, kw_only=True):
    """An inclusive position, with the digest of the whole history up to it."""

    at: Position
    at_fingerprint: Digest


class Change(Document, frozen=True, kw_only=True):
    """An event, with the digest of the whole history up to and including it."""

    event: Event
    fingerprint: Digest
    import_provenance: ImportProvenance | None = None


class Start(Boundary, frozen=True, kw_only=True):
    """Where a page or a stream begins, and under which filters."""

    after: Position
    after_fingerprint: Digest
    filters: Filters


class ChangePage(Start, frozen=True, kw_only=True):
    """Without `next`, the page holds every change up to `at`."""

    changes: list[Change]
    next: str | None = None


class ConversationItem(Document, frozen=True, kw_only=True):
    """Sequence, time, title and channel are those of the first message."""

    conversation_id: Uuid
    first_message_id: Uuid
    sequence: SequenceNumber
    occurred_at: Time
    title: str | None = None
    channel: str | None = None


class MessageItem(Message, frozen=True, kw_only=True):
    """A message, as one lineage has it. It has the `url` of its page if the site's address is known."""

    reference: Reference
    history_lineage: Uuid
    sequence: SequenceNumber
    occurred_at: Time
    import_provenance: ImportProvenance | None = None
    url: str | None = None

    @property
    def observation(self) -> Observation:
        return Observation(reference=self.reference, history_lineage=self.history_lineage, sequence=self.sequence)


class RelationshipItem(Relationship, frozen=True, kw_only=True):
    """A relationship that stands at the boundary."""

    sequence: SequenceNumber
    occurred_at: Time


class ConversationPage(Start, frozen=True, kw_only=True):
    items: list[ConversationItem]
    next: str | None = None


class MessagePage(Start, frozen=True, kw_only=True):
    items: list[MessageItem]
    next: str | None = None


class RelationshipPage(Start, frozen=True, kw_only=True):
    items: list[RelationshipItem]
    next: str | None = None


ItemPage = ConversationPage | MessagePage | RelationshipPage
PAGES: dict[Category, type[ItemPage]] = {
    "conversations": ConversationPage,
    "messages": MessagePage,
    "relationships": RelationshipPage,
}


class ConversationAnswer(Boundary, frozen=True, kw_only=True):
    """One conversation as it stands at the boundary, with a page of its messages.

    `parents` maps the id of each reply on the page to the target of its first `replies-to` that still stands.
    """

    conversation_id: Uuid
    title: str
    message_count: SequenceNumber
    items: list[MessageItem]
    parents: dict[Uuid, Uuid]
    channel: str | None = None
    url: str | None = None
    next: str | None = None


class Channel(Document, frozen=True, kw_only=True):
    """`name` is empty for the conversations that have no channel. `label` differs from it after a renaming."""

    name: str
    label: str
    conversations: Position
    messages: Position
    first_at: Time
    last_at: Time


class ChannelPage(Identity, frozen=True, kw_only=True):
    """The channels in order of arrival."""

    items: list[Channel]
    next: str | None = None


class Links(Document, frozen=True, kw_only=True):
    """Read the first three to their ends, and only then the changes."""

    conversations: str
    messages: str
    relationships: str
    changes: str


class CorpusSnapshot(Boundary, frozen=True, kw_only=True):
    """`file_revision` changes with the corpus file's schema, which nobody can edit past events without touching."""

    record_count: Position
    file_revision: int
    links: Links


class SearchItem(MessageItem, frozen=True, kw_only=True):
    """A message that a search found. A partial match lacks the parts of the query in `left_out`."""

    snippet: str = ""
    more: int = 0
    """With `grouped`, the number of further matches in the message's conversation."""
    left_out: tuple[str, ...] = ()
    conversation_title: str = ""
    channels: tuple[str, ...] = ()


class SearchPage(Identity, frozen=True, kw_only=True):
    """Best first. `next` goes on with this search, and is no checkpoint."""

    items: list[SearchItem]
    next: str | None = None
    total: int | None = None
    """The number of messages that meet the whole query. It is an upper bound unless `is_exact` is true."""
    is_exact: bool | None = None
    corrections: dict[str, str] | None = None
    is_cut_short: bool = False


class AncestryAnswer(ForkAncestry, frozen=True, kw_only=True):
    """This corpus, and the checkpoint of another that it was forked from."""

    corpus_id: Uuid
    history_lineage: Uuid


class AttachmentAnswer(Identity, frozen=True, kw_only=True):
    """The bytes of a file that a message lists in `archiver.attachments`."""

    base64: bytes


class RemovalsAnswer(Identity, frozen=True, kw_only=True):
    removals: tuple[Removal, ...]


class Cause(Document, frozen=True, kw_only=True, forbid_unknown_fields=False):
    code: str
    message: str


class Failure(Document, frozen=True, kw_only=True):
    ok: bool
    error: Cause
