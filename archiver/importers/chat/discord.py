"""The JSON of DiscordChatExporter: one file for each channel or thread, or for each part of one."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from archiver.format.fields import Malformed, normalise_time, parse_time
from archiver.importers.chat import documents
from archiver.importers.chat.days import checked_time, day_conversation
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.chat.markup import from_discord
from archiver.importers.drafts import Choices, Draft, Record, Rejected, attachment_note, excluded
from archiver.importers.files import File
from archiver.importers.ids import derived_id
from archiver.importers.markdown import escaped, link, paragraphs, quoted
from archiver.importers.source_format import SourceFormat

# The exporter writes a kind's name, or its number where it knows none. Any other kind counts as private.
_THREADS = {"GuildPublicThread", "GuildNewsThread", "GuildAnnouncementThread", "10", "11"}
_PUBLIC = _THREADS | {
    "GuildTextChat", "GuildVoiceChat", "GuildNews", "GuildAnnouncement", "GuildStageVoice", "GuildForum", "GuildMedia",
    "0", "2", "5", "13", "15", "16",
}  # fmt: skip
_JOINS = {"GuildMemberJoin", "RecipientAdd", "RecipientRemove", "7", "1", "2"}
_THREAD_STARTERS = {"ThreadStarterMessage", "21"}
_SAID = {"Default", "Reply", "0", "19"}
_SNOWFLAKE_EPOCH_MILLISECONDS = 1_420_070_400_000


class _Channel(Loose, rename="camel"):
    id: str | int
    type: str | int = ""
    name: str = ""
    category_id: str | int = ""
    """A thread's channel."""
    category: str = ""


class _User(Loose):
    id: str | int = ""
    name: str = ""
    nickname: str = ""


class _Attachment(Loose, rename="camel"):
    file_name: str = ""
    file_size_bytes: int | None = None


class _Field(Loose):
    name: str = ""
    value: str = ""


class _Embed(Loose):
    title: str = ""
    url: str = ""
    description: str = ""
    fields: tuple[_Field, ...] = ()


class _Reference(Loose, rename="camel"):
    type: str | int = "Default"
    message_id: str | int = ""
    channel_id: str | int = ""


class _Content(Loose, rename="camel"):
    content: str = ""
    attachments: tuple[_Attachment, ...] = ()
    embeds: tuple[_Embed, ...] = ()
    stickers: tuple[_Field, ...] = ()


class _Message(_Content, kw_only=True):
    id: str | int
    timestamp: str
    timestamp_edited: str = ""
    type: str | int = "Default"
    author: _User | None = None
    mentions: tuple[_User, ...] = ()
    reference: _Reference | None = None
    forwarded_message: _Content | None = None


class Discord(SourceFormat):
    name = "discord"
    description = "DiscordChatExporter JSON"

    def records(self, file: File, head: bytes, given: str) -> Iterator[Record] | None:
        if head.lstrip().startswith(b"{") and (b'"guild"' in head or b'"channel"' in head):
            return _records(file, self.choices)
        return None


def _records(file: File, choices: Choices) -> Iterator[Record] | None:
    """None where the file is no such export."""
    found = documents.members(file, "guild", "channel", "messages")
    try:
        channel = shaped(found.get("channel"), _Channel)
    except Rejected:
        return None
    if not isinstance(found.get("guild"), dict):
        return None
    kind = str(channel.type)
    if (kind not in _PUBLIC or str(found["guild"].get("id")) == "0") and not choices.names(
        str(channel.id), channel.name
    ):
        what = "direct message" if kind.startswith("Direct") else "private channel"
        reason = f"{what} (--include-private {channel.id} takes it)"
        return documents.records(file, "messages", lambda position, _: excluded(file.label, position, reason))
    first = found.get("messages")
    is_forum_post = isinstance(first, dict) and str(first.get("id")) == str(channel.id)
    return documents.records(file, "messages", partial(_record, file, channel, is_forum_post))


def _record(file: File, channel: _Channel, is_forum_post: bool, position: str, item: Any) -> Record:
    message = shaped(item, _Message)
    if str(message.type) in _JOINS:
        return excluded(file.label, position, "a notice that someone joined or left")
    if str(message.type) in _THREAD_STARTERS and not message.content:
        return excluded(file.label, position, "a thread's empty pointer to its root")
    return Record(file.label, position, _draft, (message, channel, is_forum_post), 1000 + len(message.content))


def _id(channel_id: str | int, message_id: str | int) -> str:
    return derived_id(f"discord:{channel_id}:{message_id}")


def _microseconds(text: str) -> int:
    try:
        moment = parse_time(normalise_time(text))
    except Malformed as error:
        raise Rejected(str(error)) from None
    return checked_time((moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1))


def _draft(content: tuple[_Message, _Channel, bool], choices: Choices) -> Draft:
    message, channel, is_forum_post = content
    sent = _microseconds(message.timestamp)
    channel_name, ancestors, parent = channel.name, [], None
    conversation_id, title = day_conversation(f"discord:{channel.id}", channel.name, sent)
    if "Thread" in str(channel.type) or str(channel.type) in _THREADS:
        # A thread has the id of its root, which stands in the channel above or, in a forum, in the thread itself.
        channel_name, title = channel.category or channel.name, channel.name
        ancestors = [_id(channel.id, channel.id), _id(channel.category_id, channel.id)]
        parent = ancestors[0] if is_forum_post else ancestors[1]
        conversation_id = derived_id(f"conversation:discord:{channel.id}")
        if not is_forum_post and str(channel.id).isdecimal():
            begun = ((int(str(channel.id)[:20]) >> 22) + _SNOWFLAKE_EPOCH_MILLISECONDS) * 1000
            conversation_id, _ = day_conversation(f"discord:{channel.category_id}", channel_name, begun)
    reference = message.reference
    # Pins, forwards and cross-posts carry references too.
    if reference and reference.message_id and str(message.type) in _SAID and str(reference.type) in _SAID:  # noqa: SIM102
        if str(reference.channel_id or channel.id) == str(channel.id):
            parent = _id(channel.id, reference.message_id)
            ancestors = ancestors or [parent]
    names = {str(user.id): user.nickname or user.name for user in message.mentions}
    forwarded = message.forwarded_message or _Content()
    message_id = _id(channel.id, message.id)
    return Draft(
        source="discord",
        message_id=message_id,
        microseconds=sent,
        rank=int(str(message.id)[:20]) % 2**63 if str(message.id).isdecimal() else 0,
        author=(message.author and (message.author.nickname or message.author.name)) or "unknown",
        body=paragraphs(_body(message, names), quoted(_body(forwarded, names))),
        title=title,
        channel=channel_name,
        conversation_id=conversation_id,
        ancestors=[other for other in ancestors if other != message_id],
        parent=parent if parent != message_id else None,
        revision=_microseconds(message.timestamp_edited) if message.timestamp_edited else 0,
        attachments=len(message.attachments) + len(forwarded.attachments),
    )


def _body(message: _Content, names: dict[str, str]) -> str:
    blocks = [from_discord(message.content, names)]
    for embed in message.embeds:
        # The preview of a link in the text is another site's words.
        if not (embed.url and embed.url in message.content):
            fields = "\n".join(f"{field.name}: {field.value}" for field in embed.fields)
            title = link(embed.title, embed.url) if embed.url else escaped(embed.title)
            said = paragraphs(title, from_discord(embed.description, names), from_discord(fields, names))
            blocks.append(quoted(said) if message.content else said)
    blocks += [escaped(f"[Sticker: {sticker.name}]") for sticker in message.stickers]
    blocks += [escaped(attachment_note(file.file_name, file.file_size_bytes)) for file in message.attachments]
    return paragraphs(*blocks)
