"""Reads plain messages in JSON Lines, the format into which a short script can turn any other source.

    {"id": 17, "channel": "help", "author": "Mira Voss", "time": "2026-03-02T10:00:00Z", "text": "Hello"}

docs/json-lines.md specifies it.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import IO, Any, Literal

from archiver.importers.chat.days import FINAL_REVISION, checked_time, day_conversation, microseconds_of
from archiver.importers.chat.documents import Loose, shaped
from archiver.importers.drafts import DELETED, AttachedFile, Choices, Draft, Rejected, SourceRecord, rejected
from archiver.importers.files import DAMAGE, File, RecordStart
from archiver.importers.ids import derived_id
from archiver.importers.mail.mbox import MAX_MAIL_BYTES
from archiver.importers.markdown import from_html
from archiver.importers.named_files import JSON_LINES_NAME, MAX_LINE_BYTES
from archiver.importers.saved_files import saved_file
from archiver.importers.source_format import Copies, SourceFormat

_REQUIRED = frozenset({"id", "channel", "author", "time", "text"})
_SECONDS = re.compile(r"-?\d{9,}(?:\.\d+)?")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_LAST_SECOND = 10**11
"""A larger number is a time in milliseconds for all that anyone can tell, since in seconds it is past the year 5000."""

_Id = str | int | float


class _File(Loose):
    path: str = ""
    name: str = ""
    size: int | None = None


class _Message(Loose):
    id: _Id
    channel: str | int
    time: str | float
    author: str | int | None = None
    text: str | None = None
    source: str = ""
    thread: _Id = ""
    parent: _Id = ""
    title: str = ""
    author_id: _Id = ""
    format: Literal["plain", "markdown", "html"] = "plain"
    files: list[str | _File] = []  # noqa: RUF012
    edited: str | float = ""
    deleted: bool = False
    private: bool = False


_WANTED = {
    **dict.fromkeys(("id", "thread", "parent", "author_id"), "a string or a number"),
    **dict.fromkeys(("channel", "author", "text", "source", "title"), "a string"),
    **dict.fromkeys(("time", "edited"), "ISO 8601 with a zone, or seconds since 1970"),
    **dict.fromkeys(("deleted", "private"), "true or false"),
    "format": "plain, markdown or html",
    "files": "a list of paths, or of objects with `path`, `name` and `size`",
}


class JsonLines(SourceFormat):
    name = "jsonl"
    description = "messages in JSON Lines"

    def records(self, file: File, head: bytes, given: str) -> Iterator[SourceRecord] | None:
        if b"{" not in head or not any(map(_looks_like_message, _first_lines(file, head))):
            return None
        return self._records(file)

    def complaint(self, file: File, head: bytes) -> str | None:
        is_other_export = b'"history_lineage"' in head or b'"schema_version"' in head
        if JSON_LINES_NAME.search(file.path.name) and not is_other_export:
            return "expected one JSON object on each line, with the keys id, channel, author, time and text"
        return None

    def distinct(self, drafts: list[Draft]) -> list[Copies]:
        """The last edit wins. Among copies in one file that give no time of editing, the later line does."""

        def preference(draft: Draft) -> tuple[object, ...]:
            return not draft.withdrawn, -draft.revision, draft.file, -int(draft.position.removeprefix("line "))

        return [sorted(drafts, key=preference)]

    def _records(self, file: File) -> Iterator[SourceRecord]:
        with file.open() as stream:
            offset, number = (stream.seek(file.start.offset), file.start.line) if file.start else (0, 1)
            for line, length in _lines(stream):
                if line is None or line.strip():
                    record = self._record(file, number, line)
                    record.start = RecordStart(offset, number)
                    yield record
                offset, number = offset + length, number + 1

    def _record(self, file: File, number: int, line: bytes | None) -> SourceRecord:
        position = f"line {number}"
        try:
            if line is None:
                raise Rejected(f"the line is over the limit of {MAX_LINE_BYTES:,} bytes")
            message = _parsed(line)
        except Rejected as problem:
            return rejected(file.label, position, str(problem))
        files, room = [], MAX_MAIL_BYTES if self.choices.attachments and not _withdrawn(message, self.choices) else 0
        for named in message.files:
            files.append(_attached(file, _File(named) if isinstance(named, str) else named, room > 0))
            room -= len(files[-1].data or b"")
        size = len(line) + sum(len(one.data or b"") for one in files)
        return SourceRecord(file.label, position, _draft, (message, files, number), size)


def _lines(stream: IO[bytes]) -> Iterator[tuple[bytes | None, int]]:
    """Yield each line with its length. None stands for a line that is too long."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        length, end = len(line), line
        while length > MAX_LINE_BYTES and end and not end.endswith(b"\n"):
            length += len(end := stream.readline(2**20))
        yield line if length <= MAX_LINE_BYTES else None, length


def _first_lines(file: File, head: bytes) -> list[bytes]:
    """Several lines count, so that a bad first one is rejected by itself. The first may be longer than the head."""
    if head.lstrip().startswith(b"{") and b"\n" not in head.lstrip():
        with suppress(*DAMAGE), file.open() as stream:
            return [next((line or b"" for line, _ in _lines(stream) if line is None or line.strip()), b"")]
    lines = head.lstrip().split(b"\n", 20)[:20]
    # The text of a mail may well hold such lines, and the first line of an indented JSON document is a bracket.
    return lines if lines[0].startswith((b'{"', b"{ ")) or JSON_LINES_NAME.search(file.path.name) else []


def _looks_like_message(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        item = json.loads(line.decode(errors="replace"), strict=False)
        return isinstance(item, dict) and len(_REQUIRED.intersection(map(str.lower, item))) >= 3
    return False


def _parsed(line: bytes) -> _Message:
    try:
        # Programs for tables write NaN for a missing value.
        item = json.loads(line.decode(errors="replace"), strict=False, parse_constant=lambda name: None)
    except json.JSONDecodeError as error:
        raise Rejected(f"it is not JSON ({error.msg.removesuffix(' at')}, at column {error.colno})") from None
    except (ValueError, RecursionError):
        raise Rejected("its JSON nests too deep, or has a number that is too long") from None
    if not isinstance(item, dict):
        raise Rejected("expected a JSON object")
    for key in item:
        # A misspelt "private" must not publish a message, and a misspelt "parent" would lose its thread for good.
        if (meant := _meant_by(key[:40])) and meant not in item:
            raise Rejected(f"it has the key {key[:40]!r}; write {meant!r}")
    try:
        message = shaped({key: value for key, value in item.items() if value is not None}, _Message)
    except Rejected as problem:
        if at := re.search(rf" at `({'|'.join(_WANTED)})\b[^`]*`\Z", str(problem)):
            raise Rejected(f"its `{at[1]}` must be {_WANTED[at[1]]}") from None
        raise
    if not (_spelled(message.id) and _spelled(message.channel)):
        raise Rejected("its `id` and its `channel` must not be empty")
    if not message.deleted and ("author" not in item or (message.text is None and not message.files)):
        raise Rejected(f"it has no `{'text' if 'author' in item else 'author'}`")
    return message


@lru_cache(256)
def _meant_by(key: str) -> str | None:
    known = _Message.__struct_fields__
    return None if key in known else next(iter(get_close_matches(key.lower(), known, 1, 0.8)), None)


def _attached(beside: File, named: _File, is_wanted: bool) -> AttachedFile:
    is_url = bool(_URL.match(named.path))
    name = named.name or re.split(r"[/\\]", re.split("[?#]", named.path)[0] if is_url else named.path)[-1]
    if is_url or not is_wanted or not named.path.isprintable():
        return AttachedFile(name, None, named.size)
    return saved_file(beside, beside.path.parent, named.path, name, named.size)


def _spelled(value: _Id | None) -> str:
    """The ids 17, 17.0 and "17" are one."""
    if isinstance(value, float) and value.is_integer():
        if abs(value) > 2**53:
            raise Rejected(f"the id {value} has lost its last digits; write it as a string")
        return str(int(value))
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _microseconds(time: str | float) -> int:
    if isinstance(time, str) and not _SECONDS.fullmatch(time.strip()):
        return microseconds_of(time)
    if not abs(seconds := float(time)) < _LAST_SECOND:
        raise Rejected(f"the time {str(time)[:40]} is too large for seconds since 1970; divide milliseconds by 1000")
    return checked_time(round(seconds * 10**6))


def _withdrawn(message: _Message, choices: Choices) -> str | None:
    channel = _spelled(message.channel).removeprefix("#")
    if message.private and not choices.names(channel):
        return f"marked private (--include-private {channel} takes it)"
    return DELETED if message.deleted else None


def _sender(message: _Message) -> str:
    """An address names the same person as in mail, but another source may have a user of the same number or name."""
    sender = _spelled(message.author_id) or _spelled(message.author)
    if "@" in sender:
        return sender.lower()
    return f"{message.source}:{sender}" if message.source and sender else sender


def _draft(content: tuple[_Message, list[AttachedFile], int], choices: Choices) -> Draft:
    message, files, line_number = content
    channel, sent = _spelled(message.channel).removeprefix("#"), _microseconds(message.time)

    def identity(kind: str, value: Any) -> str:
        """Ids count within their source, or else within their channel. JSON keeps the pieces apart."""
        return "jsonl:" + json.dumps(
            [kind, message.source, "" if message.source else channel.casefold(), _spelled(value)]
        )

    conversation_id, day_title = day_conversation(identity("channel", channel.casefold()), channel, sent)
    thread, title = _spelled(message.thread), message.title or None
    if thread:
        conversation_id = derived_id(identity("thread", thread))
    has_parent = _spelled(message.parent) not in ("", _spelled(message.id))
    parent = derived_id(identity("message", message.parent)) if has_parent else None
    withdrawn = _withdrawn(message, choices)
    text = "" if withdrawn else message.text or ""
    edited = _microseconds(message.edited) if message.edited else 0
    return Draft(
        source="jsonl",
        message_id=derived_id(identity("message", message.id)),
        microseconds=sent,
        rank=int(_spelled(message.id)[-18:]) if _spelled(message.id).isdecimal() else line_number,
        author=_spelled(message.author),
        author_id=_sender(message),
        body=from_html(text) if message.format == "html" else text,
        content_type="text/plain" if message.format == "plain" else "text/markdown",
        title=title if thread else title or day_title,
        channel=channel,
        conversation_id=conversation_id,
        ancestors=[parent] if parent and not thread else [],
        parent=parent,
        revision=FINAL_REVISION if withdrawn == DELETED else edited,
        withdrawn=withdrawn,
        files=[] if withdrawn else files,
    )
