"""Reads the lists of channels and users in a Slack export.

An Enterprise Grid export has lists at its top for the organisation, and under `teams/NAME/` for each workspace.
"""

import unicodedata
from pathlib import PurePath
from typing import NamedTuple

from archiver.importers.chat import documents
from archiver.importers.chat.channels import ChannelNames
from archiver.importers.chat.documents import Loose
from archiver.importers.files import File

# The private lists come last, so that they win where a name is in two.
_CHANNEL_LISTS = {
    "channels.json": None,
    "groups.json": "private channel",
    "mpims.json": "group message",
    "dms.json": "direct message",
}
_USER_LISTS = ("org_users.json", "users.json")
LISTS = (*_CHANNEL_LISTS, *_USER_LISTS)


class Profile(Loose):
    display_name: str = ""
    real_name: str = ""
    name: str = ""
    email: str = ""


class _User(Loose):
    id: str
    name: str = ""
    real_name: str = ""
    profile: Profile | None = None


class _Setting(Loose):
    value: str = ""


class _Listed(Loose):
    id: str = ""
    name: str = ""
    is_private: bool = False
    is_group: bool = False
    is_im: bool = False
    is_mpim: bool = False
    purpose: _Setting | str = ""
    topic: _Setting | str = ""


class SlackChannel(NamedTuple):
    id: str
    name: str
    private_kind: str | None
    workspace: str = ""

    @property
    def full_name(self) -> str:
        """Each workspace of an organisation has its own #general."""
        return f"{self.workspace}/{self.name}" if self.workspace else self.name


def name_in(profile: Profile | None) -> str:
    return profile.real_name or profile.display_name or profile.name if profile else ""


def top_of_export(file: File) -> PurePath:
    """Gives the folder of the whole export that a day file belongs to."""
    root = file.path.parent.parent
    in_grid = root.parent.name == "teams" and any(file.beside(root.parent.parent / name) for name in LISTS)
    return root.parent.parent if in_grid else root


class SlackExport:
    def __init__(self, file: File, top: PurePath, is_grid: bool) -> None:
        self._top = top
        self._channels: dict[tuple[PurePath, str], SlackChannel] = {}
        self.users = {"USLACKBOT": "Slackbot"}
        """The name of each user, by id."""
        self.addresses: dict[str, str] = {}
        """The e-mail address of each user who has one, by id."""
        self.descriptions: dict[str, str] = {}
        """The purpose, or else the topic, of each channel in Slack's markup, by id."""
        self._read(file, top)
        for workspace in sorted(file.tree.names_in(top / "teams")) if is_grid else ():
            self._read(file, top / "teams" / workspace)
        channels = self._channels.values()
        self.private_names = {channel.id: channel.name for channel in channels if channel.private_kind}
        """The name of each private conversation, by id."""
        public = [channel for channel in channels if channel.id not in self.private_names]
        self.public = {key: channel.name for channel in public for key in (channel.name, channel.id)}
        """The name of each public channel, by its id and by its name."""
        self.names = ChannelNames(self.public.values(), self.private_names.values())

    def channel_of(self, file: File) -> SlackChannel:
        root, folder = file.path.parent.parent, unicodedata.normalize("NFC", file.path.parent.name)
        unlisted = SlackChannel(folder, folder, "channel missing from channels.json", self._workspace(root))
        return self._channels.get((root, folder), unlisted)

    def _workspace(self, root: PurePath) -> str:
        return "" if root == self._top else unicodedata.normalize("NFC", root.name)

    def _read(self, file: File, root: PurePath) -> None:
        for list_name, kind in _CHANNEL_LISTS.items():
            for listed in documents.listing(file.beside(root / list_name), _Listed):
                flagged = listed.is_private or listed.is_group or listed.is_im or listed.is_mpim
                # Other tools than Slack's own put every conversation in channels.json, some without the flags.
                flagged = flagged or listed.id.startswith("D") or listed.name.startswith("mpdm-")
                name = unicodedata.normalize("NFC", listed.name or listed.id)
                private_kind = kind or ("private channel" if flagged else None)
                channel = SlackChannel(listed.id or name, name, private_kind, self._workspace(root))
                self._channels[root, channel.id] = channel
                purpose, topic = (getattr(text, "value", text) for text in (listed.purpose, listed.topic))
                self.descriptions[channel.id] = str(purpose or topic)
                if private_kind or not self._channels.get((root, name), channel).private_kind:
                    self._channels[root, name] = channel
        for list_name in _USER_LISTS:
            for user in documents.listing(file.beside(root / list_name), _User):
                if name := name_in(user.profile) or user.real_name or user.name:
                    self.users[user.id] = name
                if user.profile and user.profile.email:
                    self.addresses[user.id] = user.profile.email
