"""Reads Slack exports, which have a folder of day files for each channel, and lists of channels and users."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec

from archiver.importers.chat import documents
from archiver.importers.chat.days import FINAL_REVISION, checked_time, day_conversation
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.chat.exports import ChatFormat
from archiver.importers.chat.slack_content import SlackContent, body_of
from archiver.importers.chat.slack_files import SavedUploads
from archiver.importers.chat.slack_lists import LISTS, Profile, SlackChannel, SlackExport, name_in, top_of_export
from archiver.importers.chat.slack_text import SlackNames, from_mrkdwn
from archiver.importers.drafts import DELETED, Choices, Draft, Excluded, Rejected, SourceRecord
from archiver.importers.files import File
from archiver.importers.ids import derived_id
from archiver.importers.markdown import spellings_in

_NOTICES = re.compile(r"(?:channel|group)_(?:join|leave)")
_TIMESTAMP = re.compile(r"(\d{1,12})(?:\.(\d{1,6}))?")
_ID_OR_LINKED_NAME = re.compile(r"\b[A-Z][A-Z0-9]++|(?<=[/=])[\w-]++")
_EARLIER_COPIES = ("original", "previous_message", "previous")
_UNCHANGED_BY_EDITS = ("ts", "thread_ts", "subtype", "user", "username", "user_profile", "bot_profile", "bot_id")


class _Comment(Loose):
    user: str = ""


class _Edit(Loose):
    ts: str | float = "0"


class _Message(SlackContent):
    ts: str | float = ""
    thread_ts: str | float = ""
    subtype: str = ""
    hidden: bool = False
    user: str = ""
    bot_id: str = ""
    username: str = ""
    user_profile: Profile | None = None
    bot_profile: Profile | None = None
    comment: _Comment | None = None
    edited: _Edit | None = None


class _Posting(NamedTuple):
    message: _Message
    channel: SlackChannel
    names: SlackNames
    withdrawn: str | None


class Slack(ChatFormat[SlackExport]):
    name = "slack"
    description = "a Slack export"
    companions = frozenset({*LISTS, "integration_logs.json", "canvases.json", "content_flags.json"})
    _folder: object = None
    """The folder of the last day file, whose uploads `_saved` has."""
    _saved: SavedUploads

    def complaint(self, file: File, head: bytes) -> str | None:
        is_day = re.fullmatch(r"\d{4}-\d\d-\d\d\.json", file.path.name)
        if is_day and file.beside(file.path.parent.parent / "channels.json"):
            return "expected a JSON array of messages"
        return None

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        if not any("ts" in item and ("type" in item or "text" in item) for item in documents.first_items(file, head)):
            return None
        top = top_of_export(file)
        is_grid = top != file.path.parent.parent or bool(file.beside(top / "org_users.json"))
        export = self.export_at((file.tree_label, top, is_grid), lambda: SlackExport(file, top, is_grid))
        channel = export.channel_of(file)
        if self._folder != (file.tree_label, file.path.parent):
            self._folder, self._saved = (file.tree_label, file.path.parent), SavedUploads(file, top)
            if (markup := export.descriptions.get(channel.id)) is not None:
                self.describe(_channel_id(channel), from_mrkdwn(markup, _names(markup, export)))
        return documents.records(file, None, partial(self._prepare, export, channel, self._saved), _draft)

    def _prepare(
        self, export: SlackExport, channel: SlackChannel, saved: SavedUploads, item: Any
    ) -> tuple[_Posting, int]:
        withdrawn = None
        if not self.choices.names(channel.id, channel.name, channel.full_name):
            option = f"(--include-private {channel.full_name} takes it)"
            if channel.private_kind:
                raise Excluded(f"{channel.private_kind} {option}")
            if channel.id in export.private_names:
                withdrawn = f"a channel that another list of the export calls private {option}"
                # A corpus that took such a channel for public has it under its bare name.
                channel = channel._replace(workspace="")
        message = shaped(_current_version(item) if isinstance(item, dict) else item, _Message)
        if address := export.addresses.get(message.user):
            self.user_addresses.add((message.user, address))
        if message.subtype == "tombstone":
            withdrawn = DELETED
        elif _NOTICES.fullmatch(message.subtype):
            raise Excluded("a notice that someone joined or left")
        elif message.subtype in ("message_changed", "message_replied") or message.hidden:
            raise Excluded("the trace of a change to another message")
        # A shared message comes with a copy of its text, even from a channel that is not public.
        message.attachments = tuple(
            attachment
            for attachment in message.attachments
            if (origin := attachment.shared_from()) is None or origin in export.public or origin == channel.id
        )
        whole = msgspec.json.encode(message).decode()
        names = _names(whole, export)
        if not withdrawn and self.wants_files(channel.id, channel.name, channel.full_name):
            names.uploads.saved = {file.id: found for file in message.all_files if (found := saved.find(file.id))}
        return _Posting(message, channel, names, withdrawn), len(whole) + names.uploads.byte_count


def _channel_id(channel: SlackChannel) -> str:
    return derived_id(f"channel:slack:{channel.id}")


def _names(text: str, export: SlackExport) -> SlackNames:
    words = set(_ID_OR_LINKED_NAME.findall(text))
    # The label of a link may name the channel behind it without a #.
    linked = "".join(f" #{export.private_names[word]}" for word in words if word in export.private_names)
    return SlackNames(
        users={word: export.users[word] for word in words if word in export.users},
        public={word: export.public[word] for word in words if word in export.public},
        typed=export.names.typed_in(text + linked),
    )


def _current_version(item: dict[str, Any]) -> dict[str, Any]:
    """Turns the trace of an edit or a deletion into the message as it then stood. The earlier text is never taken.

    Slack's own exports put the new text in the trace itself, and its events put the new message under `message`.
    """
    if item.get("subtype") not in ("message_changed", "message_deleted"):
        return item
    inner = item["message"] if isinstance(item.get("message"), dict) else {}
    earlier: dict[str, Any] = next((item[key] for key in _EARLIER_COPIES if isinstance(item.get(key), dict)), {})
    target = item.get("deleted_ts") or item.get("original_ts") or inner.get("ts") or earlier.get("ts")
    if item["subtype"] == "message_deleted":
        return {"subtype": "tombstone", "ts": target or item.get("ts", "")}
    current = inner or {key: value for key, value in item.items() if key not in ("subtype", "hidden")}
    has_content = any(current.get(key) for key in ("text", "blocks", "attachments", "files"))
    if not target or not (has_content or current.get("subtype") == "tombstone"):
        return item
    if not inner:
        current |= {key: earlier[key] for key in _UNCHANGED_BY_EDITS if key in earlier}
    # The message's own record is fuller than a trace, and rounds its edit down to the second. It must win a tie.
    edit = {"ts": max(_microseconds(str(item.get("ts", ""))) / 10**6 - 1, 1)}
    return current | {"ts": target, "edited": inner.get("edited", edit)}


def _microseconds(timestamp: str | float) -> int:
    match = _TIMESTAMP.fullmatch(timestamp if isinstance(timestamp, str) else f"{timestamp:.6f}")
    if not match:
        raise Rejected(f"expected a `ts` such as 1736478514.897649, found {str(timestamp)[:40]!r}")
    return checked_time(int(match[1] + (match[2] or "").ljust(6, "0")))


def _draft(posting: _Posting, choices: Choices) -> Draft:
    message, channel, names, withdrawn = posting

    def id_at(microseconds: int) -> str:
        return derived_id(f"slack:{channel.id}:{microseconds // 10**6}.{microseconds % 10**6:06}")

    sent = _microseconds(message.ts)
    root = _microseconds(message.thread_ts or "0") or sent
    conversation_id, title = day_conversation(f"slack:{channel.id}", channel.full_name, root)
    user = message.user or (message.comment.user if message.comment else "")
    body = "" if withdrawn else body_of(message, names)
    edited = _microseconds(message.edited.ts or "0") if message.edited else 0
    return Draft(
        source="slack",
        message_id=id_at(sent),
        microseconds=sent,
        author=_author(message, names.users.get(user, "")) or user or "bot",
        # A bridge posts for many people under one bot's id, so those messages go by name.
        author_id="" if _chosen_name(message) and message.subtype == "bot_message" else user or message.bot_id,
        body=body,
        mentions=spellings_in(body, names.mentions),
        title=title,
        channel=channel.full_name,
        channel_id=_channel_id(channel),
        channel_names=[channel.id, channel.name],
        conversation_id=conversation_id,
        parent=id_at(root) if root != sent else None,
        revision=FINAL_REVISION if withdrawn == DELETED else edited,
        withdrawn=withdrawn,
        files=names.uploads.named,
    )


def _chosen_name(message: _Message) -> str:
    """An integration may post under a name of its choice. Old exports have a mention in that field."""
    return "" if message.username.startswith("<") else message.username


def _author(message: _Message, listed_name: str) -> str:
    chosen = _chosen_name(message)
    if chosen and message.subtype == "bot_message":
        return chosen
    return listed_name or name_in(message.user_profile) or chosen or name_in(message.bot_profile)
