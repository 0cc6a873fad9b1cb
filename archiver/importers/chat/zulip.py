"""The JSON of zulip-archive: `104-stream-name/topic.20name.json`, an array of messages rendered as HTML."""

import re
from collections.abc import Iterator
from functools import partial
from html import escape, unescape
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from archiver.importers import markdown
from archiver.importers.chat import documents
from archiver.importers.chat.days import checked_time
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.drafts import Choices, Draft, Record, attachment_note, excluded
from archiver.importers.files import File
from archiver.importers.ids import derived_id
from archiver.importers.source_format import SourceFormat

INDEX = "stream_index.json"

_STREAM_FOLDER = re.compile(r"(\d+)-(.*)")
_ATTRIBUTES = r"[^<>]{0,4000}"
_PREVIEW = re.compile(
    rf'<div class="[\w -]{{0,80}}message_inline_image[\w -]{{0,80}}"><a {_ATTRIBUTES}?href="(?P<url>[^"<>]*+)"'
    rf"{_ATTRIBUTES}>(?:<(?:img|video|/video){_ATTRIBUTES}>){{0,3}}</a></div>"
)
_UPLOAD = re.compile(
    rf'<(?:a|img|audio) {_ATTRIBUTES}?(?:href|src)="(?:https?://[^/"]*+)?/?user_uploads/(?P<path>[^"<>]*+)"{_ATTRIBUTES}>'
    r"(?:(?P<label>[^<>]*+)</a>)?"
)
_INNER_LINK = re.compile(rf'<a {_ATTRIBUTES}?href="/?#{_ATTRIBUTES}>')
_EMOJI = re.compile(rf'<span {_ATTRIBUTES}?class="emoji emoji-([0-9a-f-]{{2,80}})"{_ATTRIBUTES}>[^<>]*+</span>')
_CUSTOM_EMOJI = re.compile(rf'<img alt="(:[^"<>]*+)" class="emoji"{_ATTRIBUTES}>')
_TEX = re.compile(r'<annotation encoding="application/x-tex">([^<>]*+)</annotation></semantics></math>')
_LANGUAGE = re.compile(r'<div class="codehilite" data-code-language="([\w+#-]{1,30})"><pre><span></span><code>')
_HIDDEN = (".katex-html", "math", ".message_embed", ".inline-preview-twitter")


class _Message(Loose):
    id: int
    timestamp: int | float
    content: str
    sender_full_name: str = ""
    type: str = "stream"
    last_edit_timestamp: int = 0


class _Stream(Loose):
    id: int | str = ""
    invite_only: bool = False


class _Topic(NamedTuple):
    stream_id: str
    stream: str
    name: str
    private: bool


class Zulip(SourceFormat):
    """Keeps the index of the archive that it last read from."""

    name = "zulip"
    description = "zulip-archive JSON"
    companions = frozenset({INDEX})

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._index: tuple[str, dict[str, tuple[str, bool]]] = "", {}

    def complaint(self, file: File, head: bytes) -> str | None:
        in_stream = file.path.suffix == ".json" and _STREAM_FOLDER.fullmatch(file.path.parent.name)
        if in_stream and file.beside(file.path.parent.parent / INDEX):
            return "expected a JSON array of messages"
        return None

    def records(self, file: File, head: bytes, given: str) -> Iterator[Record] | None:
        if not any("sender_full_name" in item and "content" in item for item in documents.first_items(file, head)):
            return None
        return documents.records(file, None, partial(self._record, file, self._topic(file)))

    def _record(self, file: File, topic: _Topic, position: str, item: Any) -> Record:
        message = shaped(item, _Message)
        if (topic.private or message.type != "stream") and not self.choices.names(topic.stream, topic.stream_id):
            kind = "private channel" if topic.private else "direct message"
            return excluded(file.label, position, f"{kind} (--include-private {topic.stream} takes it)")
        return Record(file.label, position, _draft, (message, topic), len(message.content))

    def _topic(self, file: File) -> _Topic:
        """A / in a stream's name nests its folder, so the stream may start some folders up."""
        folders = list(file.path.parents)[:8]
        start = next((folder for folder in folders if file.beside(folder.parent / INDEX)), None)
        start = start or next((folder for folder in folders if _STREAM_FOLDER.fullmatch(folder.name)), folders[0])
        folder_name = file.path.parent.relative_to(start.parent).as_posix()
        numbered = _STREAM_FOLDER.fullmatch(folder_name)
        stream_id, name = numbered.groups() if numbered else (folder_name, folder_name)
        name, private = self._streams(file, start.parent).get(stream_id, (_decoded(name), False))
        return _Topic(stream_id, name, _decoded(re.sub(r"\.json(?:\.\w+)?$", "", file.path.name)), private)

    def _streams(self, file: File, root: PurePath) -> dict[str, tuple[str, bool]]:
        index = file.beside(root / INDEX)
        if not index:
            return {}
        if self._index[0] != index.label:
            streams: dict[str, tuple[str, bool]] = {}
            for listed in documents.listing(index, dict[str, _Stream], "streams"):
                streams |= {str(stream.id): (name, stream.invite_only) for name, stream in listed.items()}
            self._index = index.label, streams
        return self._index[1]


def _decoded(name: str) -> str:
    """Names are percent-encoded, with a dot for the percent sign."""
    return unquote(re.sub(r"\.(?=[0-9A-F]{2})", "%", name))


def _draft(content: tuple[_Message, _Topic], choices: Choices) -> Draft:
    message, topic = content
    html, attachments = _simplified(message.content)
    seconds = int(message.timestamp)
    # Zulip ignores case in topics, and marks one as resolved by renaming it.
    same_topic = topic.name.removeprefix("✔ ").casefold()
    return Draft(
        source="zulip",
        # Every server counts its ids from one. The time tells two servers' messages apart, and survives a move.
        message_id=derived_id(f"zulip:{message.id}:{seconds}"),
        microseconds=checked_time(seconds * 10**6),
        rank=message.id % 2**63,
        author=message.sender_full_name or "unknown",
        body=markdown.from_html(html, _HIDDEN),
        title=topic.name or "(no topic)",
        channel=topic.stream,
        conversation_id=derived_id(f"conversation:zulip:{topic.stream_id}:{same_topic}"),
        revision=checked_time(message.last_edit_timestamp),
        attachments=attachments,
    )


def _simplified(html: str) -> tuple[str, int]:
    """Without what only works on the server: previews, links to its own pages, and uploads, whose paths are keys."""
    linked = set(re.findall(r'href="([^"<>]*+)"', _PREVIEW.sub("", html)))
    html = _PREVIEW.sub(lambda m: "" if m["url"] in linked else f'<p><a href="{m["url"]}">{m["url"]}</a></p>', html)
    html, attachments = _UPLOAD.subn(_upload_note, html)
    html = _INNER_LINK.sub("<a>", html)
    html = _EMOJI.sub(lambda match: unescape("".join(f"&#x{point};" for point in match[1].split("-"))), html)
    html = _CUSTOM_EMOJI.sub(r"\1", html)
    html = _TEX.sub(r"</semantics></math><code>\1</code>", html)
    return _LANGUAGE.sub(lambda match: f'<div><pre><code class="language-{match[1].lower()}">', html), attachments


def _upload_note(match: re.Match[str]) -> str:
    name = unquote(unescape(match["path"])).partition("?")[0].rpartition("/")[2]
    label = match["label"] or ""
    note = escape(attachment_note(name, None))
    same = re.sub(r"[\W_]", "", unescape(label)) == re.sub(r"[\W_]", "", name)
    return note if not label or same or "user_uploads/" in label else f"{label} {note}"
