"""Works out which channels a message is in, and counts what each channel has, as a site does."""

from collections.abc import Iterable
from typing import Literal
from zlib import crc32

from msgspec import Struct

from archiver.format.events import CHANNEL_ID, CHANNEL_NAME, FURTHER_CHANNELS, Message, MessageCreated, string_array
from archiver.format.fields import Position, SequenceNumber, Time, Uuid
from archiver.protocol.wire import Channel

TOTALS_PATH = "channels/totals.txt"
"""The first line of this file of a site is a `SiteTotals`."""
TOTALS_LIMIT = 2**25
_MAX_FURTHER_CHANNELS = 100
_UNDATED = "1970-01"


class ChannelTotals(Struct, array_like=True):
    """One channel of a site. It holds no text: a reader takes the names from the messages that it points to."""

    named_by: SequenceNumber
    name_crc: int
    """This tells the channel from the others that the message at `named_by` is in."""
    labelled_by: SequenceNumber
    conversations: Position
    messages: Position
    first_at: Time
    last_at: Time


class SiteTotals(Struct):
    listing_version: Literal[1]
    """As in the search listing, this key also shows that the file is ours once a minifier has removed its comment."""
    history_lineage: Uuid
    at: Position
    channels: list[ChannelTotals]
    replies: list[tuple[SequenceNumber, SequenceNumber]] | None = None
    """A reply's `replies-to` is nearly always the very next event, and is never retracted. This lists every other
    event that asserts or retracts a `replies-to`, as the sequence of the reply and that of the event."""


def name_crc(name: str) -> int:
    return crc32(name.encode())


def own_channels(message: Message) -> list[str]:
    """Return the message's channel and those that it was cross-posted to."""
    further = string_array((message.metadata or {}).get(FURTHER_CHANNELS))[:_MAX_FURTHER_CHANNELS]
    return [name for name in (message.channel, *further) if name and name.strip()]


def opening_channel(first: Message) -> str:
    """Return the channel that has all of the conversation that this message begins. Its name may be empty."""
    return next(iter(own_channels(first)), "")


def stated_label(message: Message) -> str | None:
    """Return the present name of a chat message's channel, if the message says what that is."""
    metadata = message.metadata or {}
    if CHANNEL_ID not in metadata:
        return None
    label = metadata.get(CHANNEL_NAME, "")
    return label if label.strip() else message.channel


class _Tally(Struct):
    label: str
    label_at: str = ""
    conversations: set[str] = set()
    messages: int = 0
    first_at: str = ""
    last_at: str = ""


class ChannelCounter:
    """Counts the channels of the messages that it is given, which must be in order of sequence."""

    def __init__(self) -> None:
        self._openings: dict[str, str] = {}
        self._tallies: dict[str, _Tally] = {}

    def add(self, events: Iterable[object]) -> "ChannelCounter":
        for event in events:
            if isinstance(event, MessageCreated):
                self._add_message(event.data, event.occurred_at)
        return self

    def _add_message(self, message: Message, time: str) -> None:
        opening = self._openings.setdefault(message.conversation_id, opening_channel(message))
        for name in dict.fromkeys((opening, *own_channels(message))):
            tally = self._tallies.setdefault(name, _Tally(name, first_at=time))
            tally.conversations.add(message.conversation_id)
            tally.messages += 1
            tally.first_at = min(tally.first_at, time, key=lambda time: (time.startswith(_UNDATED), time))
            tally.last_at = max(tally.last_at, time)
            if name == message.channel and time >= tally.label_at and (label := stated_label(message)):
                tally.label, tally.label_at = label, time

    def channels(self) -> list[Channel]:
        """Return the channels in order of arrival."""
        return [
            Channel(
                name=name,
                label=tally.label,
                conversations=len(tally.conversations),
                messages=tally.messages,
                first_at=tally.first_at,
                last_at=tally.last_at,
            )
            for name, tally in self._tallies.items()
        ]
