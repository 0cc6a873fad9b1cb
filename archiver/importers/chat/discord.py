"""Reads the JSON of DiscordChatExporter, which writes one file for each channel or thread, or for each part of one."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, NoReturn

import msgspec

from archiver.importers.chat import documents
from archiver.importers.chat.channels import PRIVATE_CHANNEL, ChannelNames
from archiver.importers.chat.days import FINAL_REVISION, day_conversation, microseconds_of
from archiver.importers.chat.discord_content import DiscordContent, DiscordNames, as_markdown, body_of
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.chat.exports import ChatFormat
from archiver.importers.chat.uploads import first_saved
from archiver.importers.drafts import DELETED, AttachedFile, Choices, Draft, Excluded, Rejected, SourceRecord
from archiver.importers.files import File, Unread, files_under
from archiver.importers.ids import derived_id
from archiver.importers.markdown import paragraphs, quoted
from archiver.importers.saved_files import saved_file

# The exporter writes the name of a channel's kind, or its number where it knows none. Any other kind is private.
_THREADS = {"GuildPublicThread", "GuildNewsThread", "GuildAnnouncementThread", "10", "11"}
_PUBLIC = _THREADS | {
    "GuildTextChat", "GuildVoiceChat", "GuildNews", "GuildAnnouncement", "GuildStageVoice", "GuildForum", "GuildMedia",
    "0", "2", "5", "13", "15", "16",
}  # fmt: skip
_NO_SERVER = "0"

# The kind of a message is a name or a number too.
_ORDINARY_KINDS = {"Default", "Reply", "0", "19"}
_JOINS = {"GuildMemberJoin", "RecipientAdd", "RecipientRemove", "7", "1", "2"}
_THREAD_STARTERS = {"ThreadStarterMessage", "21"}
_AUTOMOD_ALERTS = {"AutoModerationAction", "24"}
_SERVER_NOTICES = {str(kind) for kind in (*range(8, 18), 22, *range(25, 40), 44)}
"""These announce boosts, followed channels, subscriptions and stages. Their content is empty or a bare parameter."""
_DELETED_CROSS_POST = "[Original Message Deleted]"
_CHANNEL_MENTION = re.compile(rf"(?<![\w/&])(?!{PRIVATE_CHANNEL}|#channel\b)#[^\s#]++")
"""The exporter spells out a channel's current name, even if the export has no file for that channel."""
_SNOWFLAKE_EPOCH_MILLISECONDS = 1_420_070_400_000


class _Channel(Loose, rename="camel"):
    id: str | int
    type: str | int = ""
    name: str = ""
    category_id: str | int = ""
    """For a thread, this is the channel that holds it."""
    category: str = ""
    topic: str = ""
    server_id: str = ""

    @property
    def is_thread(self) -> bool:
        return "Thread" in str(self.type) or str(self.type) in _THREADS

    @property
    def is_direct(self) -> bool:
        return str(self.type).startswith("Direct") or self.server_id == _NO_SERVER

    @property
    def listed_id(self) -> str:
        """The id of the channel under which its messages are listed. For a thread, that is the one above it."""
        return derived_id(f"channel:discord:{self.category_id if self.is_thread and self.category else self.id}")

    @property
    def selecting_names(self) -> list[str]:
        if self.is_thread:
            return [str(self.id), str(self.category_id), self.category or self.name]
        return [str(self.id), self.name]

    def is_taken(self, choices: Choices) -> bool:
        return (str(self.type) in _PUBLIC and not self.is_direct) or choices.names(str(self.id), self.name)


def _channel_of(file: File, head: bytes) -> _Channel | None:
    """Gives None if DiscordChatExporter did not write the file."""
    if not head.lstrip().startswith(b"{") or not (b'"guild"' in head or b'"channel"' in head):
        return None
    found = documents.members(file, "guild", "channel")
    if not isinstance(found.get("guild"), dict):
        return None
    try:
        channel = shaped(found.get("channel"), _Channel)
    except Rejected:
        return None
    channel.server_id = str(found["guild"].get("id"))
    return channel


class _Export:
    """An export has no list of its channels, so they are read from the start of each file."""

    def __init__(self, paths: Iterable[str], choices: Choices) -> None:
        self.public: dict[str, str] = {}
        """The name of each channel and thread that is imported, by id."""
        self.with_files: set[str] = set()
        """The ids of the channels that have a file of their own. A forum has none."""
        private = []
        for path in paths:
            with suppress(OSError):  # The import itself reports a file that it was asked for and cannot open.
                for found in files_under(path):
                    if isinstance(found, Unread) or not (channel := _channel_of(*found)):
                        continue
                    self.with_files.add(str(channel.id))
                    if channel.is_taken(choices):
                        self.public[str(channel.id)] = channel.name
                        if str(channel.type) in _THREADS:
                            self.public.setdefault(str(channel.category_id), channel.category)
                    elif not channel.is_direct:
                        private.append(channel.name)
        self.names = ChannelNames(self.public.values(), private)


class _User(Loose, rename="camel"):
    id: str | int = ""
    name: str = ""
    nickname: str = ""
    is_bot: bool = False
    discriminator: str | int = ""

    @property
    def is_webhook(self) -> bool:
        """A webhook, such as a bridge, posts for many people under one id."""
        return self.is_bot and str(self.discriminator) in ("0", "0000")


class _Reference(Loose, rename="camel"):
    type: str | int = "Default"
    message_id: str | int = ""
    channel_id: str | int = ""


class _Message(DiscordContent, kw_only=True):
    id: str | int
    timestamp: str
    timestamp_edited: str = ""
    type: str | int = "Default"
    author: _User | None = None
    mentions: tuple[_User, ...] = ()
    reference: _Reference | None = None
    forwarded_message: DiscordContent | None = None


class _Thread(NamedTuple):
    """A thread has the id of its root, which stands in the channel above or, in a forum, in the thread itself."""

    root: str
    ancestors: list[str]
    conversation_id: str


class _Posting(NamedTuple):
    message: _Message
    channel: _Channel
    thread: _Thread | None
    names: DiscordNames
    withdrawn: str | None


class Discord(ChatFormat[_Export]):
    name = "discord"
    description = "DiscordChatExporter JSON"

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        channel = _channel_of(file, head)
        if not channel:
            return None
        if not channel.is_taken(self.choices):
            what = "direct message" if channel.is_direct else "private channel"

            def refuse(item: Any) -> NoReturn:
                raise Excluded(f"{what} (--include-private {channel.id} takes it)")

            return documents.records(file, "messages", refuse, _draft)
        # The export is all of the operator's folder or archive. For a single file, it is the files beside it.
        is_single = not file.tree_label and not Path(given).is_dir()
        place = Path(file.path.parent if is_single else given)
        paths = (str(path) for path in place.glob("*.json") if path.is_file()) if is_single else [given]
        export = self.export_at(place, lambda: _Export(paths, self.choices))
        thread = _thread(file, channel, export) if channel.is_thread else None
        if not thread:
            self.describe(channel.listed_id, as_markdown(channel.topic, _names(channel.topic, (), export)))
        return documents.records(file, "messages", partial(self._prepare, file, export, channel, thread), _draft)

    def _prepare(
        self, file: File, export: _Export, channel: _Channel, thread: _Thread | None, item: Any
    ) -> tuple[_Posting, int]:
        message = shaped(item, _Message)
        kind, withdrawn = str(message.type), None
        if kind in _JOINS:
            raise Excluded("a notice that someone joined or left")
        if kind in _SERVER_NOTICES:
            raise Excluded("a notice from the server, such as a boost")
        if kind in _THREAD_STARTERS and not message.content:
            raise Excluded("a thread's empty pointer to its root")
        if kind in _AUTOMOD_ALERTS:
            withdrawn = "an AutoMod alert, which quotes a blocked message"
        elif message.reference and message.content == _DELETED_CROSS_POST:
            withdrawn = DELETED
        origin = str(message.reference.channel_id) if message.reference else ""
        is_open = origin == str(channel.id) or origin in export.public or self.choices.names(origin)
        if message.forwarded_message and not (origin and is_open):
            message.forwarded_message = None
            if not (message.content or message.attachments):
                withdrawn = "a forward from a conversation that is not known to be public"
        whole = msgspec.json.encode(message).decode()
        names = _names(whole, message.mentions, export)
        if not withdrawn and self.wants_files(*channel.selecting_names):
            paths = (*message.saved_paths, *(message.forwarded_message or DiscordContent()).saved_paths)
            names.uploads.saved = {path: _saved_upload(file, path) for path in paths}
        return _Posting(message, channel, thread, names, withdrawn), len(whole) + names.uploads.byte_count


def _names(text: str, mentioned: Iterable[_User], export: _Export) -> DiscordNames:
    return DiscordNames(
        users={str(user.id): user.nickname or user.name for user in mentioned},
        channels={key: export.public[key] for key in re.findall(r"<#(\d+)>", text) if key in export.public},
        typed=export.names.typed_in(text),
    )


def _saved_upload(file: File, path: str) -> AttachedFile:
    """Read a file that the exporter saved. The path is relative, unless --media-dir lay outside the output folder.

    An absolute path is another machine's, so its last folder is looked for beside the file and beside its folder.
    """
    folder, written = file.path.parent, PureWindowsPath(path)
    if not written.root:
        return saved_file(file, folder, path, "")
    roots = (above / written.parent.name for above in (folder, folder.parent) if written.parent.name.strip("."))
    return first_saved(file, roots, written.name)


def _id(channel_id: str | int, message_id: str | int) -> str:
    return derived_id(f"discord:{channel_id}:{message_id}")


def _number(snowflake: object) -> int:
    return int(str(snowflake)[:20]) if str(snowflake).isdecimal() else 0


def _thread(file: File, channel: _Channel, export: _Export) -> _Thread:
    """The export does not say whether a thread is a forum post, and it may hold the messages in either order."""
    root_within, root_above = _id(channel.id, channel.id), _id(channel.category_id, channel.id)
    ancestors = [root_within, root_above]
    own_conversation = derived_id(f"conversation:discord:{channel.id}")
    oldest, has_pointer = None, False
    for item in documents.readable_items(file, "messages"):
        if str(item.get("id")) == str(channel.id):
            return _Thread(root_within, ancestors, own_conversation)
        if str(item.get("type")) in _THREAD_STARTERS:
            has_pointer = True
            break
        if str(item.get("type", "Default")) in _ORDINARY_KINDS and (number := _number(item.get("id"))):
            oldest = min(oldest or number, number)
    if has_pointer or str(channel.category_id) in export.with_files:
        begun = ((_number(channel.id) >> 22) + _SNOWFLAKE_EPOCH_MILLISECONDS) * 1000
        return _Thread(root_above, ancestors, day_conversation(f"discord:{channel.category_id}", "", begun)[0])
    # The root was deleted or lies outside this file. The thread stands alone unless the corpus has a part of it.
    return _Thread(root_above, [_id(channel.id, oldest or channel.id), *ancestors], own_conversation)


def _draft(posting: _Posting, choices: Choices) -> Draft:
    message, channel, thread, names, withdrawn = posting
    sent = microseconds_of(message.timestamp)
    channel_name, parent = channel.name, None
    ancestors: list[str] = []
    conversation_id, title = day_conversation(f"discord:{channel.id}", channel.name, sent)
    if thread:
        parent, ancestors, conversation_id = thread
        channel_name, title = channel.category or channel.name, channel.name
    reference = message.reference or _Reference()
    # Pins, forwards and cross-posts carry references too.
    is_reply = reference.message_id and str(message.type) in _ORDINARY_KINDS and str(reference.type) in _ORDINARY_KINDS
    if is_reply and str(reference.channel_id or channel.id) == str(channel.id):
        parent = _id(channel.id, reference.message_id)
        ancestors = ancestors or [parent]
    author, forwarded = message.author or _User(), message.forwarded_message or DiscordContent()
    body = ""
    if not withdrawn:
        body = paragraphs(body_of(message, names, author.is_bot), quoted(body_of(forwarded, names, by_bot=False)))
        if not body:
            raise Excluded("a message whose content the export lacks, such as a poll")
    unknown_channels = [name for name in _CHANNEL_MENTION.findall(body) if not name.startswith(tuple(names.mentions))]
    edited = microseconds_of(message.timestamp_edited) if message.timestamp_edited else 0
    message_id = _id(channel.id, message.id)
    return Draft(
        source="discord",
        message_id=message_id,
        microseconds=sent,
        rank=_number(message.id) % 2**63,
        author=author.nickname or author.name or "unknown",
        author_id="" if author.is_webhook else str(author.id),
        body=body,
        mentions=list(dict.fromkeys(names.mentions + unknown_channels)),
        title=title,
        channel=channel_name,
        channel_id=channel.listed_id,
        channel_names=channel.selecting_names,
        conversation_id=conversation_id,
        ancestors=[other for other in ancestors if other != message_id],
        parent=parent if parent != message_id else None,
        revision=FINAL_REVISION if withdrawn == DELETED else edited,
        withdrawn=withdrawn,
        files=names.uploads.named,
    )
