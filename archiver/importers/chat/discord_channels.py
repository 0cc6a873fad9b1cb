"""Finds the channels of a Discord export. It has no list of them, so they are read from the start of each file."""

from collections.abc import Iterable
from contextlib import suppress

from archiver.importers.chat import documents
from archiver.importers.chat.channels import ChannelNames
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.drafts import Choices, Rejected
from archiver.importers.files import File, Unread, files_under

# The exporter writes a kind's name, or its number where it knows none. Any other kind counts as private.
_THREADS = {"GuildPublicThread", "GuildNewsThread", "GuildAnnouncementThread", "10", "11"}
_PUBLIC = _THREADS | {
    "GuildTextChat", "GuildVoiceChat", "GuildNews", "GuildAnnouncement", "GuildStageVoice", "GuildForum", "GuildMedia",
    "0", "2", "5", "13", "15", "16",
}  # fmt: skip
_NO_SERVER = "0"


class DiscordChannel(Loose, rename="camel"):
    id: str | int
    type: str | int = ""
    name: str = ""
    category_id: str | int = ""
    """For a thread, this is the channel that holds it."""
    category: str = ""
    server_id: str = ""

    @property
    def is_thread(self) -> bool:
        return "Thread" in str(self.type) or str(self.type) in _THREADS

    @property
    def is_direct(self) -> bool:
        return str(self.type).startswith("Direct") or self.server_id == _NO_SERVER

    def is_taken(self, choices: Choices) -> bool:
        return (str(self.type) in _PUBLIC and not self.is_direct) or choices.names(str(self.id), self.name)


def channel_of(file: File, head: bytes) -> DiscordChannel | None:
    """Gives None if DiscordChatExporter did not write the file."""
    if not head.lstrip().startswith(b"{") or not (b'"guild"' in head or b'"channel"' in head):
        return None
    found = documents.members(file, "guild", "channel")
    if not isinstance(found.get("guild"), dict):
        return None
    try:
        channel = shaped(found.get("channel"), DiscordChannel)
    except Rejected:
        return None
    channel.server_id = str(found["guild"].get("id"))
    return channel


class DiscordExport:
    def __init__(self, paths: Iterable[str], choices: Choices) -> None:
        self.public: dict[str, str] = {}
        """The name of each channel and thread that is imported, by id."""
        self.with_files: set[str] = set()
        """The ids of the channels that have a file of their own. A forum has none."""
        private = []
        for path in paths:
            with suppress(OSError):  # The import itself reports a file that it was asked for and cannot open.
                for found in files_under(path):
                    if isinstance(found, Unread) or not (channel := channel_of(*found)):
                        continue
                    self.with_files.add(str(channel.id))
                    if channel.is_taken(choices):
                        self.public[str(channel.id)] = channel.name
                        if str(channel.type) in _THREADS:
                            self.public.setdefault(str(channel.category_id), channel.category)
                    elif not channel.is_direct:
                        private.append(channel.name)
        self.names = ChannelNames(self.public.values(), private)
