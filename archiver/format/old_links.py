"""Works out what a link to a message's earlier home points at. site/search/old-links.js follows the same rules.

Some links give the id of a message directly, because that id is derived from something in the link. The others give a
key, such as `dev/2010-april/000068.html`, and lead to the message whose `keys_of` include that key. The host and the
folders above the archive are ignored, since old archives have often moved.
"""

import re
from base64 import b32encode
from hashlib import sha1
from typing import Literal, NamedTuple
from urllib.parse import unquote

from archiver.format.caching import cached_if_short
from archiver.format.events import (
    CHANNEL_NAME,
    FURTHER_CHANNELS,
    MAIL_ID_HASH,
    OLD_PATHS,
    MessageCreated,
    mail_id_of,
    string_array,
)
from archiver.format.fields import parse_time
from archiver.format.ids import derived_id, mail_id

MAX_OLD_PATHS = 32
"""This many old paths of one message take effect."""
MAX_LINKS = 200
"""This many links in one body are followed."""
MAX_LENGTH = 2000

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
LIST_NAME = r"[A-Za-z0-9][A-Za-z0-9_+.-]{0,63}"
VOLUME = r"(?:[0-9]{4}(?:-[A-Za-z]{3,12}|q[1-4])?|(?:Week-of-Mon-)?[0-9]{8})"
"""Pipermail keeps a list's mails in a folder for each year, quarter, month, week or day, which it calls a volume."""
PIPERMAIL_PAGE = re.compile(rf"({LIST_NAME})/({VOLUME})/[0-9]{{1,9}}\.html")
INDEX_PAGES = ("index", "thread", "date", "subject", "author")
"""The pages that list a volume's mails."""

_FLAGS = re.IGNORECASE | re.ASCII
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PERMALINK = re.compile(rf"(?:#m-|[#&]message=|lookup(?:\.html)?(?:#|\?q=))({_UUID})", _FLAGS)
_CONVERSATION = re.compile(rf"(?:^|/)c/[0-9a-f]{{2}}/({_UUID})", _FLAGS)
_PIPERMAIL = re.compile(
    rf"(?:^|/)({LIST_NAME})/({VOLUME})(?:/([0-9]{{1,9}})\.html|"
    rf"(?:/(?:(?:{'|'.join(INDEX_PAGES)})\.html)?|\.txt(?:\.gz)?)?(?:\?[^#]*)?(?:#(?:([0-9]{{1,9}})|.*))?$)",
    _FLAGS,
)
_PIPERMAIL_FILE = re.compile(rf"(?:^|/)({LIST_NAME})/attachments/([0-9]{{8}})/", _FLAGS)
_PIPERMAIL_LIST = re.compile(rf"(?:^|/)(?:pipermail|private)/({LIST_NAME})(?:/(?:index\.html)?)?(?:[?#]|$)", _FLAGS)
_HYPERKITTY = re.compile(
    r"(?:^|/)list/([\w+-]{1,64})[@.][^/]+(?:/(message|thread)/([a-z2-7]{32})\b[^#]*(?:#([a-z2-7]{32}))?"
    r"|(?:/([0-9]{4})/([0-9]{1,2})(?:/[0-9]{1,2})?|/latest)?/?(?:[?#]|$))",
    _FLAGS,
)
_ZULIP = re.compile(
    r"narrow/(?:stream|channel)/([0-9]+)[^/]*(?:/(?:topic|subject)/([^/]+))?(?:/(?:near|with)/([0-9]+))?", _FLAGS
)
_SLACK = re.compile(r"/archives/([^/]+)/p([0-9]{10})([0-9]{6})|/thread/(\w+)-([0-9]{10})\.([0-9]{6})", _FLAGS)
_DISCORD = re.compile(r"/channels/[0-9]+/([0-9]+)/([0-9]+)")
_INBOX_INDEX = re.compile(rf"/({LIST_NAME})/\?t=([0-9]{{4}})([0-9]{{2}})", _FLAGS)
_IN_THREAD = re.compile(r"#[mer]([0-9a-f]{40})$", _FLAGS)

# The pattern starts at a literal, which Python finds many times faster than a choice of schemes.
_URL_IN_TEXT = re.compile(r"""://[^\s<>"`()\[\]\u2e80-\uffff]++""")
_RELATIVE_IN_TEXT = re.compile(r"#narrow/[^\s<>\"`()\[\]]++")
_MAY_BE_OLD = re.compile(r"@|%40|/[0-9]+\.html|\.html#[0-9m]|/list/|narrow/|/archives/|/thread/|/channels/|lookup")


class OldLink(NamedTuple):
    kind: Literal["message", "conversation", "key", "list"]
    target: str
    """The id of the message or conversation, the key, or the list's name in lower case."""
    is_thread: bool = False
    """Whether the link means the whole thread that the message began."""
    volume: str = ""
    """For a list, the period that the link names, in pipermail's spelling."""


def message_id_hash(message_id: str) -> str:
    """Return the name under which Mailman 3 and HyperKitty know the mail with this Message-ID."""
    return b32encode(sha1(message_id.encode("utf-8", "surrogatepass"), usedforsecurity=False).digest()).decode()


def parse_link(url: str) -> OldLink | None:
    """Recognise an address of pipermail, HyperKitty, public-inbox, Zulip, Slack, Discord or a copy of this site."""
    if len(url) > MAX_LENGTH:
        return None
    text = unquote(url)
    if match := _PERMALINK.search(text):
        return OldLink("message", match[1].lower())
    if match := _CONVERSATION.search(text):
        return OldLink("conversation", match[1].lower(), is_thread=True)
    if match := _ZULIP.search(url):
        return _zulip(*match.groups())
    if match := _SLACK.search(text):
        channel, seconds, fraction = filter(None, match.groups())
        if re.fullmatch(r"[A-Z][A-Z0-9]+", channel):
            return OldLink("message", derived_id(f"slack:{channel}:{seconds}.{fraction}"))
        return OldLink("key", f"archives/{channel}/p{seconds}{fraction}".lower())
    if match := _DISCORD.search(text):
        return OldLink("message", derived_id(f"discord:{match[1]}:{match[2]}"))
    if match := _HYPERKITTY.search(text):
        name, page, digest, within, year, month = match.groups()
        if digest:
            return OldLink("key", f"message/{within or digest}".lower(), page.lower() == "thread" and not within)
        return OldLink("list", name.lower(), volume=_month_volume(year, month) if year else "")
    if link := _public_inbox(url):
        return link
    if match := _PIPERMAIL_FILE.search(text):  # The folder is named by the day of the file's mail.
        return OldLink("list", match[1].lower(), volume=match[2])
    if match := _PIPERMAIL.search(text):
        name, volume, page, anchor = match.groups()
        if page or anchor:  # An index page has an anchor for each mail, with the number of its page.
            return OldLink("key", f"{name}/{volume}/{page or anchor.zfill(6)}.html".lower())
        return OldLink("list", name.lower(), volume=volume)
    if match := _PIPERMAIL_LIST.search(text):
        return OldLink("list", match[1].lower())
    return None


def _zulip(stream: str, topic: str | None, number: str | None) -> OldLink | None:
    if number:
        return OldLink("key", f"narrow/stream/{stream}/near/{number}")
    if not topic:
        return None
    name = unquote(re.sub(r"\.(?=[0-9A-F]{2})", "%", topic))
    return OldLink("key", _topic_key(stream, name), is_thread=True)


def _topic_key(stream: str, name: str) -> str:
    """Zulip ignores case in topics, and marks one as resolved by renaming it."""
    return f"narrow/stream/{stream}/topic/{name.removeprefix('✔ ')[:MAX_LENGTH]}".lower()


def is_topic(key: str) -> bool:
    """All messages of a Zulip topic have its key, and the key leads to the first of them."""
    return key.startswith("narrow/stream/") and "/topic/" in key


def _public_inbox(url: str) -> OldLink | None:
    """One folder of the path is the Message-ID. A thread's page has an anchor with the SHA-1 of each Message-ID."""
    if match := _IN_THREAD.search(url):
        return OldLink("key", f"message/{b32encode(bytes.fromhex(match[1])).decode()}".lower())
    path = re.sub(r"^\w*://[^/]*", "", re.split("[?#]", url)[0])
    for folder in map(unquote, reversed(path.split("/")[1:])):
        if "@" in folder[1:-1]:
            return OldLink("message", mail_id(folder.strip("<>")))
    match = _INBOX_INDEX.search(url)
    return match and OldLink("list", match[1].lower(), volume=_month_volume(match[2], match[3]))


def _month_volume(year: str, month: str) -> str:
    return f"{year}-{MONTHS[int(month) - 1]}" if 1 <= int(month) <= 12 else year


def volumes_of(month: str) -> tuple[str, str, str]:
    """Return the names of the monthly, quarterly and yearly volumes that hold a month such as `2010-04`."""
    year, number = month[:4], month[5:]
    return _month_volume(year, number), f"{year}q{(int(number) + 2) // 3}", year


def month_of(volume: str, months: list[str]) -> str | None:
    """Return the first of a list's months, which are in order, that lies in the volume."""
    if day := re.search(r"([0-9]{4})([0-9]{2})[0-9]{2}$", volume):
        volume = _month_volume(*day.groups())
    of_year = (month for month in months if month[:4] == volume[:4])
    return next((month for month in of_year if volume.lower() in map(str.lower, volumes_of(month))), None)


def paths_of(event: MessageCreated) -> tuple[str, ...]:
    return string_array((event.data.metadata or {}).get(OLD_PATHS))[:MAX_OLD_PATHS]


def keys_of(event: MessageCreated) -> set[str]:
    """Return the keys of the links that lead to this message."""
    message, metadata = event.data, event.data.metadata or {}
    keys = {key_of_path(path) for path in paths_of(event) if len(path) <= MAX_LENGTH}
    if message.title and metadata.get("source") == "zulip":
        keys |= {_topic_key(key.split("/")[2], message.title) for key in keys if key.startswith("narrow/stream/")}
    if message_id := mail_id_of(message):
        keys.add(f"message/{message_id_hash(message_id)}".lower())
    elif re.fullmatch("[A-Z2-7]{32}", digest := metadata.get(MAIL_ID_HASH, "")):
        keys.add(f"message/{digest}".lower())
    elif metadata.get("source") == "slack" and message.channel:  # Slack's older links name the channel.
        time = parse_time(event.occurred_at)
        stamp = f"{time.replace(microsecond=0).timestamp():.0f}{time.microsecond:06}"
        for name in message.channel, metadata.get(CHANNEL_NAME) or message.channel:
            keys.add(f"archives/{name[-200:].rpartition('/')[2]}/p{stamp}".lower())  # A workspace may precede it.
    return keys


def alias_id(key: str) -> str:
    """Return the id under which the site's lookup tables hold a key."""
    return derived_id(f"old-link:{key}")


def key_of_path(path: str) -> str:
    link = None if PIPERMAIL_PAGE.fullmatch(path) else parse_link(f"/{path}")
    return link.target if link and link.kind == "key" else path.strip("/").lower()


def lists_of(event: MessageCreated) -> dict[str, str]:
    """Return a mail's channels by the names, in lower case, that their lists have in old addresses."""
    message, metadata = event.data, event.data.metadata or {}
    if not message.channel or not (metadata.get("source") == "mail" or OLD_PATHS in metadata):
        return {}
    pages = filter(None, map(PIPERMAIL_PAGE.fullmatch, paths_of(event)))
    lists = {page[1].lower(): message.channel for page in pages}
    if metadata.get("source") == "mail":
        channels = *string_array(metadata.get(FURTHER_CHANNELS))[:MAX_OLD_PATHS], message.channel
        lists |= {channel.lower(): channel for channel in channels if re.fullmatch(LIST_NAME, channel)}
    return lists


def targets_in(body: str) -> set[str]:
    """Return the ids and keys that the links in a body point at."""
    targets: set[str] = set()
    urls = _URL_IN_TEXT.findall(body)
    if "#" in body:  # Looking for one character is much quicker than running the pattern.
        urls += _RELATIVE_IN_TEXT.findall(body)
    for url in urls:
        if target := _cached_target(url):
            targets.add(target)
            if len(targets) == MAX_LINKS:
                break
    return targets


def _target(url: str) -> str | None:
    link = _MAY_BE_OLD.search(url) and parse_link(url.replace("\\", "").rstrip(".,;:!?'*"))
    return link.target if link and link.kind != "list" else None


_cached_target = cached_if_short(_target, entries=1024, longest=200)
"""The URLs in footers, signatures and quotations recur."""
