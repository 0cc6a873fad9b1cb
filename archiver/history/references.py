"""Finds what a user means by a message id, a reference, a Message-ID, a permalink or an old URL."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote
from uuid import UUID

from archiver.corpus.view import View
from archiver.errors import InvalidInput, NotFound, Unavailable, WrongUsage
from archiver.format import old_links
from archiver.format.canonical import decode
from archiver.format.events import MessageCreated
from archiver.format.ids import mail_id
from archiver.format.old_links import OldLink
from archiver.history.proof import prove_message
from archiver.history.sources.archive import ArchiveSource
from archiver.history.sources.source import Source
from archiver.reader.archive import Archive
from archiver.render import paths
from archiver.render.old_links import LISTS, LISTS_LIMIT, OldList, OldLists, old_list
from archiver.search import lookup
from archiver.storage.store import ObjectTooLarge

Origin = Source | View

_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_ID = re.compile(rf"\{{?(?:urn:uuid:|#?m-)?({_UUID})\}}?", re.IGNORECASE)
_URL = re.compile(r"\w+://|/|#narrow/|www\.")
_MOST_LISTED = 20
_MOST_FOLDERS = 6


class FoundMessage(NamedTuple):
    message_id: str
    is_thread: bool = False
    """Whether the user named the whole thread that this message began."""


class FoundList(NamedTuple):
    channel: str
    month: str | None
    path: str
    """The page of the month, or of the channel."""


def message_id_in(origin: Origin, what: str) -> str:
    """Return the id of the one message that `what` names. Only an old URL is checked against the origin."""
    found = resolve(origin, what)
    if isinstance(found, FoundList):
        raise InvalidInput(f"{what} is the address of a list or a month. Give the address of one message.")
    if found.is_thread:
        raise InvalidInput(
            f"{what} is the address of a whole thread, which begins with message {found.message_id}. "
            "Give the id or the address of one message."
        )
    return found.message_id


def conversation_id_in(origin: Origin, what: str) -> str:
    """Take a UUID for a conversation's own id. Anything else names its page or one of its messages."""
    link = _links_in(what.strip(), origin)[0]
    if link.kind == "conversation" or _ID.fullmatch(what.strip()):
        return link.target
    found = resolve(origin, what)
    if isinstance(found, FoundList):
        raise InvalidInput(f"{what} is the address of a list or a month. Give the address of one conversation.")
    for event in _messages(origin):
        if event.data.message_id == found.message_id:
            return event.data.conversation_id
    raise NotFound(f"{origin.name} has no message {what}. It may have been removed.")


def resolve(origin: Origin, what: str) -> FoundMessage | FoundList:
    link, *guesses = _links_in(what.strip(), origin)
    if link.kind == "message":
        return FoundMessage(link.target)
    if link.kind == "list":
        if not (found := _lists(origin).get(link.target)):
            raise NotFound(f"{origin.name} has no mailing list {link.target}, which that address names.")
        return FoundList(found.channel, old_links.month_of(link.volume, found.months), found.path_of(link.volume))
    if link.kind == "conversation":
        ids = list(islice(_scan(origin, lambda event: event.data.conversation_id == link.target), 1))
    else:
        ids = _with_key(origin, {other.target for other in (link, *guesses)})
    if not ids:
        raise NotFound(
            f"{origin.name} has no message that had the address {what}. The message may have been removed, or "
            "imported without its old address. Try its Message-ID."
        )
    if len(ids) > 1 and not old_links.is_topic(link.target):
        raise InvalidInput(f"Several messages had the address {what}: {', '.join(ids)}. Give one of these ids.")
    return FoundMessage(ids[0], link.is_thread)


def _links_in(text: str, origin: Origin) -> list[OldLink]:
    """Return what the text points at. An address of an unknown form gives a key for each way in which its path ends."""
    if match := _ID.fullmatch(text):
        return [OldLink("message", str(UUID(match[1])))]
    if text.startswith("{"):
        return [OldLink("message", _in_reference(text, origin))]
    bare = re.sub(r"(?i)^(?:message-id|in-reply-to):\s*", "", text)
    if bracketed := re.fullmatch(r"<([^<>]+)>", bare):
        bare = bracketed[1]
    is_url = _URL.match(bare) or re.match(r"[\w-]+(?:\.[\w-]+)+/|list/[^/]+/", bare)
    if not is_url and (bracketed or "@" in bare):
        return [OldLink("message", mail_id(bare))]
    if link := old_links.parse_link(bare):
        return [link]
    folders = unquote(re.split("[?#]", bare)[0]).lower().strip("/").split("/")
    if "/" not in bare and not bare.endswith(".html"):
        raise WrongUsage(
            f"{text!r} is not a message id (a UUID), a reference, a Message-ID, a permalink or an old URL."
        )
    return [OldLink("key", "/".join(folders[-count:])) for count in range(1, _MOST_FOLDERS + 1)]


def _in_reference(text: str, origin: Origin) -> str:
    corpus_ids, message_ids = (
        {str(UUID(found)) for found in re.findall(rf"(?i)\b{name}\W{{1,20}}({_UUID})", text)}
        for name in ("corpus_id", "message_id")
    )
    if len(corpus_ids) != 1 or len(message_ids) != 1:
        raise WrongUsage('A reference has one corpus and one message, both UUIDs: {"corpus_id":"…","message_id":"…"}.')
    own = (origin.identity if isinstance(origin, View) else origin.header).corpus_id
    if corpus_ids != {own}:
        raise NotFound(f"That reference is to corpus {corpus_ids.pop()}, and {origin.name} is corpus {own}.")
    return message_ids.pop()


def _messages(origin: Origin) -> Iterator[MessageCreated]:
    return (record.event for record in origin.records(0) if isinstance(record.event, MessageCreated))


def _scan(origin: Origin, wanted: Callable[[MessageCreated], object]) -> Iterator[str]:
    return (event.data.message_id for event in _messages(origin) if wanted(event))


def _with_key(origin: Origin, keys: set[str]) -> list[str]:
    """Return the messages that have one of the keys. What a site's tables say is checked against the events."""
    if isinstance(origin, ArchiveSource):
        archive = origin.archive
        hints = (entry.leads_to for key in keys for entry in lookup.entries(archive.store, old_links.alias_id(key)))
        with suppress(NotFound):
            events = [prove_message(archive, hint)[0].event for hint in dict.fromkeys(islice(hints, _MOST_LISTED))]
            if events and all(isinstance(one, MessageCreated) and keys & old_links.keys_of(one) for one in events):
                return [event.data.message_id for event in events if isinstance(event, MessageCreated)]
    return list(islice(_scan(origin, lambda event: keys & old_links.keys_of(event)), _MOST_LISTED))


def _lists(origin: Origin) -> dict[str, OldList]:
    if isinstance(origin, ArchiveSource):
        with suppress(Unavailable, ObjectTooLarge, ValueError):
            return decode((origin.archive.store.get(LISTS, LISTS_LIMIT) or b"").partition(b"\n")[0], OldLists).lists
    channels: dict[str, str] = {}
    months = defaultdict[str, set[str]](set)
    for event in _messages(origin):
        for name, channel in old_links.lists_of(event).items():
            channels.setdefault(name, channel)
            months[channel].add(event.occurred_at[:7])
    return {name: old_list(channel, list(months[channel])) for name, channel in channels.items()}


def permalink_in(archive: Archive, event: MessageCreated) -> str | None:
    """Return a message's address, relative to the top of the site, or None if the site does not have the message."""
    message = event.data
    page = next((entry.page for entry in lookup.entries(archive.store, message.message_id) if entry.page), None)
    return paths.message(message.conversation_id, page, message.message_id) if page else None
