"""Events, schema version 1: {"data":{…},"occurred_at":TIME,"schema_version":1,"sequence":42,"type":TYPE}"""

import re
from typing import ClassVar, Literal

import msgspec

from archiver.format.canonical import DECODING_ERRORS, Document, Value, decode, encode, in_words
from archiver.format.fields import Kind, Malformed, MetadataKey, SequenceNumber, Time, Uuid, parse_time

MAX_EVENT_BYTES = 8 * 2**20

AMENDED_AT = "archiver.amended-at"
"""The metadata key for the time at which `amend` last changed a message."""
BLANKED = "archiver.blanked"
"""The metadata key of a message from which taken-down text was blanked as it came in."""
FURTHER_CHANNELS = "archiver.channels"
"""The metadata key for the other channels of a cross-posted mail, as a canonical JSON array."""
AUTHOR_KEY = "archiver.author"
"""The metadata key for a keyed digest of the sender's address or chat user id."""
MAIL_ID = "archiver.message-id"
"""The metadata key for a mail's Message-ID, without angle brackets."""
MAIL_ID_HASH = "archiver.message-id-hash"
"""The metadata key for HyperKitty's hash of a Message-ID that is itself withheld."""
OLD_PATHS = "archiver.old-paths"
"""The metadata key for the ends of the URL paths that a message once had, as a canonical JSON array."""
MENTIONS = "archiver.mentions"
"""The metadata key for the users and channels that a body mentions, as it spells them, in a canonical JSON array."""
CHANNEL_ID = "archiver.channel-id"
"""The metadata key for an id of a chat channel that stays the same when the channel is renamed."""
CHANNEL_NAME = "archiver.channel-name"
"""The metadata key for the present name of a chat channel that the corpus first knew under another."""
CHANNEL_DESCRIPTION = "archiver.channel-description"
"""The metadata key for a chat channel's description, on the first message imported after it changed."""
MISSING_PARENT = "missing_parent"
"""The metadata key for the id of a reply's parent, if the corpus lacked that message when the reply was imported."""
MISSING_ANCESTORS = "missing_ancestors"
"""The metadata key for the ids of further ancestors that the corpus lacked, separated by spaces."""
REPLIES_TO = "replies-to"
"""The kind of relationship whose source is a reply and whose target is its parent."""

_AUTHOR_KEY = re.compile("[0-9a-f]{32}")
_MAIL_ID = re.compile("[!-;=?-~]{1,998}")

ContentType = Literal["text/plain", "text/markdown"]


class Message(Document, frozen=True, kw_only=True):
    author: str
    body: str
    channel: str | None = None
    content_type: ContentType
    conversation_id: Uuid
    message_id: Uuid
    metadata: dict[MetadataKey, str] | None = None
    title: str | None = None


class Relationship(Document, frozen=True, kw_only=True):
    author: str | None = None
    kind: Kind
    relationship_id: Uuid
    source_message_id: Uuid
    target_message_id: Uuid


class Retraction(Document, frozen=True, kw_only=True):
    author: str | None = None
    relationship_id: Uuid


class _Envelope(Document, frozen=True, kw_only=True):
    code: ClassVar[int]
    occurred_at: Time
    schema_version: Literal[1]
    sequence: SequenceNumber

    def __post_init__(self) -> None:
        parse_time(self.occurred_at)


class MessageCreated(_Envelope, frozen=True, tag="message.created"):
    code: ClassVar[int] = 1
    data: Message


class RelationshipAsserted(_Envelope, frozen=True, tag="relationship.asserted"):
    code: ClassVar[int] = 2
    data: Relationship


class RelationshipRetracted(_Envelope, frozen=True, tag="relationship.retracted"):
    code: ClassVar[int] = 3
    data: Retraction


Event = MessageCreated | RelationshipAsserted | RelationshipRetracted

_decode = msgspec.json.Decoder(Event).decode


def encode_event(event: Event) -> bytes:
    data = encode(event)
    if len(data) > MAX_EVENT_BYTES:
        raise Malformed(f"the event has {len(data):,} bytes; the limit is {MAX_EVENT_BYTES:,}")
    return data


def parse_event(data: bytes | memoryview) -> Event:
    """Decode an event and check its schema, but not its canonical form."""
    try:
        event: Event = _decode(data)
    except DECODING_ERRORS as error:
        raise in_words(error) from None
    return event


def decode_event(data: bytes) -> Event:
    """Invert `encode_event`."""
    event = parse_event(data)
    if encode_event(event) != data:
        raise Malformed("not canonical JSON")
    return event


def json_value(value: str | None, kind: type[Value]) -> Value | None:
    """Decode reserved metadata that holds canonical JSON. A value in any other form has no effect, and gives None."""
    try:
        return decode(value.encode(), kind) if value else None
    except Malformed:
        return None


def string_array(value: str | None) -> tuple[str, ...]:
    """Return the items in a value of `archiver.channels`, `archiver.old-paths` or `archiver.mentions`."""
    return (json_value(value, tuple[str, ...]) or ()) if value else ()


def is_author_key(text: str) -> bool:
    return bool(_AUTHOR_KEY.fullmatch(text))


def author_key_of(message: Message) -> str | None:
    value = (message.metadata or {}).get(AUTHOR_KEY, "")
    return value if is_author_key(value) else None


def is_mail_id(text: str) -> bool:
    """Whether the text can stand between angle brackets in a mail's header, where it cannot start another header."""
    return bool(_MAIL_ID.fullmatch(text))


def mail_id_of(message: Message) -> str | None:
    value = (message.metadata or {}).get(MAIL_ID, "")
    return value if is_mail_id(value) else None
