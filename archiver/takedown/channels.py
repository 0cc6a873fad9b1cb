"""Finds the channels that a takedown names, and takes a cross-posted message out of them."""

from collections.abc import Collection
from difflib import get_close_matches

from msgspec.structs import replace

from archiver.corpus.view import View, message_of
from archiver.errors import NotFound
from archiver.format.canonical import encode
from archiver.format.events import BLANKED, CHANNEL_NAME, FURTHER_CHANNELS, Message
from archiver.importers.drafts import channels_of


def channels_named(view: View, names: Collection[str]) -> set[str]:
    """Return the channels as messages name them. A renamed chat channel keeps its first name there."""
    present: dict[str, str] = {}
    for message in map(message_of, view.messages() if names else ()):
        for channel in filter(None, channels_of(message)):
            present.setdefault(channel, channel)
        if message.channel:
            present[message.channel] = (message.metadata or {}).get(CHANNEL_NAME, present[message.channel])
    found: set[str] = set()
    for given in names:
        name = given if given in present or given in present.values() else given.removeprefix("#")
        # If a new channel has taken over an old name, the operator means the one that the site shows by that name.
        matching = {channel for channel in present if present[channel] == name} or present.keys() & {name}
        if not matching:
            known = sorted({*present, *present.values()})
            close = [one for one in known if one.casefold() == name.casefold()] or get_close_matches(name, known)
            hint = f" Channels are matched exactly; there is {', '.join(map(repr, close))}." if close else ""
            raise NotFound(f"{view.name} has no channel {given!r}. Nothing was changed.{hint}")
        found |= matching
    return found


def outside(message: Message, channels: set[str]) -> Message | None:
    """Return the message without these channels, or None if it was sent to no other."""
    if channels.isdisjoint(channels_of(message)):
        return message
    remaining = [channel for channel in channels_of(message) if channel and channel not in channels]
    if not remaining:
        return None
    metadata = {key: value for key, value in (message.metadata or {}).items() if key != FURTHER_CHANNELS}
    if remaining[1:]:
        metadata[FURTHER_CHANNELS] = encode(remaining[1:]).decode()
    return replace(message, channel=remaining[0], metadata=metadata | {BLANKED: "true"})
