"""Slack exports: a folder of day files for each channel, beside the lists of channels and users."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from archiver.importers.chat import documents
from archiver.importers.chat.days import checked_time, day_conversation
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.chat.markup import from_slack
from archiver.importers.chat.slack_content import Content, body_of
from archiver.importers.drafts import Choices, Draft, Record, Rejected, excluded
from archiver.importers.files import File
from archiver.importers.ids import derived_id
from archiver.importers.source_format import SourceFormat

_PRIVATE_LISTS = {"groups.json": "private channel", "mpims.json": "group message", "dms.json": "direct message"}
_UNNAMED_CHANNEL = "#private-channel"
_NOTICES = re.compile(r"(?:channel|group)_(?:join|leave)")
_TRACES = {"message_changed", "message_deleted", "message_replied", "tombstone"}
_TIMESTAMP = re.compile(r"(\d{1,12})(?:\.(\d{1,6}))?")
_REFERENCE = re.compile(r"<([@#][A-Z0-9]{2,30})")


class _Profile(Loose):
    display_name: str = ""
    real_name: str = ""
    name: str = ""


class _User(Loose):
    id: str
    name: str = ""
    real_name: str = ""
    profile: _Profile | None = None


class _Listed(Loose):
    id: str = ""
    name: str = ""
    is_private: bool = False
    is_group: bool = False
    is_im: bool = False
    is_mpim: bool = False


class _Comment(Loose):
    user: str = ""


class _Edit(Loose):
    ts: str | float = "0"


class _Message(Content):
    ts: str | float = ""
    thread_ts: str | float = ""
    subtype: str = ""
    hidden: bool = False
    user: str = ""
    username: str = ""
    user_profile: _Profile | None = None
    bot_profile: _Profile | None = None
    comment: _Comment | None = None
    edited: _Edit | None = None


class _Channel(NamedTuple):
    id: str
    name: str
    private_kind: str | None


class _Workspace:
    def __init__(self, file: File, root: PurePath) -> None:
        self.channels: dict[str, _Channel] = {}
        self.names: dict[str, str] = {}
        """What to show for @U123 and #C123."""
        # The private lists come last, so that they win where a name is in two.
        for list_name, kind in {"channels.json": None, **_PRIVATE_LISTS}.items():
            for listed in documents.listing(file.beside(root / list_name), _Listed):
                flagged = listed.is_private or listed.is_group or listed.is_im or listed.is_mpim
                # Other tools than Slack's own put every conversation in channels.json, some without the flags.
                flagged = flagged or listed.id.startswith("D") or listed.name.startswith("mpdm-")
                name = unicodedata.normalize("NFC", listed.name or listed.id)
                channel = _Channel(listed.id or name, name, kind or ("private channel" if flagged else None))
                self.channels[channel.id] = channel
                if channel.private_kind or not self.channels.get(name, channel).private_kind:
                    self.channels[name] = channel
                self.names[f"#{channel.id}"] = _UNNAMED_CHANNEL if channel.private_kind else f"#{name}"
        for list_name in ("org_users.json", "users.json"):
            for user in documents.listing(file.beside(root / list_name), _User):
                self.names[f"@{user.id}"] = "@" + (_name_in(user.profile) or user.real_name or user.name or user.id)
        self.public = frozenset(channel.id for channel in self.channels.values() if not channel.private_kind)


class _Posting(NamedTuple):
    message: _Message
    channel: _Channel
    names: dict[str, str]
    """Only those that it needs, since this travels to a worker."""


class Slack(SourceFormat):
    """Keeps the lists of the export that it last read from."""

    name = "slack"
    description = "a Slack export"
    companions = frozenset(
        {"channels.json", *_PRIVATE_LISTS, "users.json", "org_users.json", "integration_logs.json", "canvases.json"}
    )

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._workspace: tuple[tuple[str, PurePath], _Workspace] | None = None

    def complaint(self, file: File, head: bytes) -> str | None:
        is_day = re.fullmatch(r"\d{4}-\d\d-\d\d\.json", file.path.name)
        if is_day and file.beside(file.path.parent.parent / "channels.json"):
            return "expected a JSON array of messages"
        return None

    def records(self, file: File, head: bytes, given: str) -> Iterator[Record] | None:
        if not any("ts" in item and ("type" in item or "text" in item) for item in documents.first_items(file, head)):
            return None
        root = file.path.parent.parent
        if not self._workspace or self._workspace[0] != (file.tree_label, root):
            self._workspace = (file.tree_label, root), _Workspace(file, root)
        workspace = self._workspace[1]
        folder = unicodedata.normalize("NFC", file.path.parent.name)
        channel = workspace.channels.get(folder, _Channel(folder, folder, "channel missing from channels.json"))
        return documents.records(file, None, partial(self._record, file, workspace, channel))

    def _record(self, file: File, workspace: _Workspace, channel: _Channel, position: str, item: Any) -> Record:
        if channel.private_kind and not self.choices.names(channel.id, channel.name):
            return excluded(file.label, position, f"{channel.private_kind} (--include-private {channel.name} takes it)")
        message = shaped(item, _Message)
        if _NOTICES.fullmatch(message.subtype):
            return excluded(file.label, position, "a notice that someone joined or left")
        if message.subtype in _TRACES or message.hidden:
            return excluded(file.label, position, "the trace of an edited or deleted message")
        # A shared message comes with a copy of its text, even from a channel that is not public.
        message.attachments = tuple(
            attachment
            for attachment in message.attachments
            if (origin := attachment.shared_from()) is None or origin in workspace.public or origin == channel.id
        )
        whole = repr(message)
        wanted = [f"@{message.user}", f"@{message.comment.user}" if message.comment else ""]
        wanted += _REFERENCE.findall(whole)
        if "rich_text" in whole and not message.text:
            wanted += [sign + found for found in re.findall(r"_id='(\w+)'", whole) for sign in "@#"]
        names = {reference: workspace.names[reference] for reference in wanted if reference in workspace.names}
        return Record(file.label, position, _draft, _Posting(message, channel, names), len(whole))


def _name_in(profile: _Profile | None) -> str:
    return profile.real_name or profile.display_name or profile.name if profile else ""


def _microseconds(timestamp: str | float) -> int:
    match = _TIMESTAMP.fullmatch(timestamp if isinstance(timestamp, str) else f"{timestamp:.6f}")
    if not match:
        raise Rejected(f"expected a `ts` such as 1736478514.897649, found {str(timestamp)[:40]!r}")
    return checked_time(int(match[1] + (match[2] or "").ljust(6, "0")))


def _draft(posting: _Posting, choices: Choices) -> Draft:
    message, channel, names = posting

    def name(reference: str, label: str) -> str:
        if reference[0] == "!":
            return label or "@" + reference[1:].partition("^")[0]
        if reference.startswith(("#G", "#D")) and reference not in names:
            return _UNNAMED_CHANNEL
        return names.get(reference) or reference[0] + (label or reference[1:])

    def id_at(microseconds: int) -> str:
        return derived_id(f"slack:{channel.id}:{microseconds // 10**6}.{microseconds % 10**6:06}")

    sent = _microseconds(message.ts)
    root = _microseconds(message.thread_ts or "0") or sent
    conversation_id, title = day_conversation(f"slack:{channel.id}", channel.name, root)
    user = message.user or (message.comment.user if message.comment else "")
    # An integration may post under a name of its choice; old exports have a mention in that field.
    chosen = "" if message.username.startswith("<") else message.username
    known = names.get(f"@{user}", "")[1:] or _name_in(message.user_profile)
    body, attachments = body_of(message, lambda text: from_slack(text, name))
    return Draft(
        source="slack",
        message_id=id_at(sent),
        microseconds=sent,
        author=(message.subtype == "bot_message" and chosen)
        or known
        or chosen
        or _name_in(message.bot_profile)
        or user
        or "bot",
        body=body,
        title=title,
        channel=channel.name,
        conversation_id=conversation_id,
        parent=id_at(root) if root != sent else None,
        revision=_microseconds(message.edited.ts or "0") if message.edited else 0,
        attachments=attachments,
    )
