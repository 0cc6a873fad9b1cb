"""Reads the JSON of zulip-archive. Each `104-stream-name/topic.20name.json` is an array of messages in HTML."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from html import escape
from pathlib import PurePath
from typing import Any, NamedTuple

from msgspec.structs import replace

from archiver.format.events import MessageCreated
from archiver.importers.chat import documents
from archiver.importers.chat.channels import ChannelNames
from archiver.importers.chat.days import checked_time
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.chat.exports import ChatFormat
from archiver.importers.chat.uploads import Uploads, first_saved
from archiver.importers.chat.zulip_html import Streams, decoded, from_zulip, upload_paths
from archiver.importers.drafts import AttachedFile, Choices, Draft, Excluded, Rejected, SourceRecord
from archiver.importers.files import File
from archiver.importers.ids import derived_id
from archiver.importers.source_format import Copies

_INDEX = "stream_index.json"
_STREAM_FOLDER = re.compile(r"(\d+)-(.*)")
_EMPTIED = "(deleted)"
"""Zulip puts this in a message whose author edited all of its text away."""


class _Message(Loose):
    id: int
    timestamp: int | float
    content: str
    sender_full_name: str = ""
    sender_id: int | str = ""
    type: str = "stream"
    last_edit_timestamp: int | float = 0


class _Stream(Loose):
    id: int | str = ""
    invite_only: bool = False


class _Topic(NamedTuple):
    stream_id: str
    stream: str
    name: str
    private: bool
    exported: int


_Posting = tuple[_Message, _Topic, Streams, Uploads]
_FindUpload = Callable[[str], AttachedFile]


class _Archive:
    """The streams of one archive, from its index or else from the names of its folders."""

    def __init__(self, file: File, root: PurePath) -> None:
        self.streams: dict[str, tuple[str, bool]] = {}
        """The name of each stream and whether it is private, by id."""
        self.upload_folders = _upload_folders(file, root)
        self.exported = 0
        """The time of the export in microseconds, or 0 if the index does not give it as a number."""
        if index := file.beside(root / _INDEX):
            seconds = documents.members(index, "time").get("time")
            with suppress(Rejected, OverflowError):
                self.exported = checked_time(int(seconds * 10**6)) if isinstance(seconds, int | float) else 0
            for listed in documents.listing(index, dict[str, _Stream], "streams"):
                self.streams |= {str(stream.id): (name, stream.invite_only) for name, stream in listed.items()}
            known = self.streams
        else:
            numbered = filter(None, map(_STREAM_FOLDER.fullmatch, sorted(file.tree.names_in(root))))
            known = {folder[1]: (decoded(folder[2]), False) for folder in numbered}
        public = {stream_id: name for stream_id, (name, private) in known.items() if not private}
        self.public = {key: stream_id for stream_id, name in public.items() for key in (name.lower(), stream_id)}
        every = (escape(name, quote=False) for name, _ in known.values())
        self.names = ChannelNames((escape(name, quote=False) for name in public.values()), every)


class Zulip(ChatFormat[_Archive]):
    name = "zulip"
    description = "zulip-archive JSON"
    records_edit_times = False
    companions = frozenset({_INDEX})

    def complaint(self, file: File, head: bytes) -> str | None:
        in_stream = file.path.suffix == ".json" and _STREAM_FOLDER.fullmatch(file.path.parent.name)
        if in_stream and file.beside(file.path.parent.parent / _INDEX):
            return "expected a JSON array of messages"
        return None

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        if not any("sender_full_name" in item and "content" in item for item in documents.first_items(file, head)):
            return None
        root = _root_of_archive(file)
        archive = self.export_at((file.tree_label, root), lambda: _Archive(file, root))
        folder_name = file.path.parent.relative_to(root).as_posix()
        numbered = _STREAM_FOLDER.fullmatch(folder_name)
        stream_id, name = numbered.groups() if numbered else (folder_name, folder_name)
        name, private = archive.streams.get(stream_id, (decoded(name), False))
        title = decoded(re.sub(r"\.json(?:\.\w+)?$", "", file.path.name))
        topic = _Topic(stream_id, name, title, private, archive.exported)
        public = archive.public | {stream_id: stream_id}
        saved = partial(first_saved, file, archive.upload_folders) if self.wants_files(stream_id, name) else None
        return documents.records(file, None, partial(self._prepare, archive, public, topic, saved), _draft)

    def distinct(self, drafts: list[Draft]) -> list[Copies]:
        """zulip-archive records no times of edits, so an emptied message wins, and after that the latest export."""
        [copies] = super().distinct(drafts)
        return [sorted(copies, key=lambda draft: (draft.body != _EMPTIED, -(draft.revision or draft.exported)))]

    def corrected(self, stored: MessageCreated, copies: Copies) -> MessageCreated:
        if _EMPTIED in (stored.data.body, copies[0].body):
            return replace(stored, data=replace(stored.data, body=_EMPTIED))
        return super().corrected(stored, copies)

    def _prepare(
        self, archive: _Archive, public: dict[str, str], topic: _Topic, saved: _FindUpload | None, item: Any
    ) -> tuple[_Posting, int]:
        message = shaped(item, _Message)
        if (topic.private or message.type != "stream") and not self.choices.names(topic.stream, topic.stream_id):
            kind = "private channel" if topic.private else "direct message"
            raise Excluded(f"{kind} (--include-private {topic.stream} takes it)")
        # Zulip's syntax for a stream is #**name**, which stays as it is where the server made no link of it.
        typed = archive.names.typed_in(message.content.replace("#**", "#").replace("#<strong>", "#"))
        uploads = Uploads({path: saved(path) for path in upload_paths(message.content)} if saved else {})
        return (message, topic, Streams(public, typed), uploads), len(message.content) + uploads.byte_count


def _upload_folders(file: File, root: PurePath) -> list[PurePath]:
    """zulip-archive saves no files. A copy of the server's `user_uploads`, or a data export's `uploads`, has them."""
    folders = (above / name for above in (root, root.parent) for name in ("user_uploads", "uploads"))
    return [folder for folder in folders if file.tree.has_folder(folder)]


def _root_of_archive(file: File) -> PurePath:
    """A / in a stream's name nests its folder, so the stream may start some folders up."""
    folders = list(file.path.parents)[:8]
    start = next((folder for folder in folders if file.beside(folder.parent / _INDEX)), None)
    start = start or next((folder for folder in folders if _STREAM_FOLDER.fullmatch(folder.name)), folders[0])
    return start.parent


@lru_cache(16)
def _ids_of(topic: _Topic) -> tuple[str, str, str]:
    """Gives the values of `Draft.topic`, `channel_id` and `conversation_id`."""
    # Zulip ignores case in topics, and marks one as resolved by renaming it.
    same_topic = f"{topic.stream_id}:{topic.name.removeprefix('✔ ').casefold()}"
    # Two servers may well have a stream of the same id, so the id alone does not show a rename.
    channel_id = derived_id(f"channel:zulip:{topic.stream_id}") + "/" + derived_id(topic.stream)[:4]
    return same_topic, channel_id, derived_id(f"conversation:zulip:{same_topic}")


def _draft(posting: _Posting, choices: Choices) -> Draft:
    message, topic, streams, uploads = posting
    body, mentions = from_zulip(message.content, streams, uploads)
    seconds = int(message.timestamp)
    same_topic, channel_id, conversation_id = _ids_of(topic)
    return Draft(
        source="zulip",
        # Every server counts its ids from one. The time tells two servers' messages apart, and survives a move.
        message_id=derived_id(f"zulip:{message.id}:{seconds}"),
        microseconds=checked_time(seconds * 10**6),
        rank=message.id % 2**63,
        author=message.sender_full_name or "unknown",
        author_id=str(message.sender_id),
        body=body,
        mentions=mentions,
        title=topic.name or "(no topic)",
        channel=topic.stream,
        channel_id=channel_id,
        channel_names=[topic.stream_id, topic.stream],
        conversation_id=conversation_id,
        topic=same_topic,
        revision=checked_time(int(message.last_edit_timestamp * 10**6)),
        exported=topic.exported,
        files=uploads.named,
        old_paths=[f"narrow/stream/{topic.stream_id}/near/{message.id}"] if topic.stream_id.isdecimal() else [],
    )
