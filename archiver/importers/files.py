"""Finds the files beneath a path, within folders, zips and tars, and opens them through their compression."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple

import zstandard

from archiver.errors import InvalidInput
from archiver.importers.discord_media import DiscordMedia
from archiver.importers.named_files import JSON_LINES_NAME, comparable, files_named_in
from archiver.runtime.zstd import ZstdReader

MAX_ENTRIES = 2_000_000
MAX_NESTING = 4
MAX_EXPANSION = 200
"""A file may unpack to this many times its size, or `FREE_EXPANSION` if that is more."""
FREE_EXPANSION = 2**30
HEAD_BYTES = 16384

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, zstandard.ZstdError)
"""Reading a damaged or truncated file raises one of these."""


_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\0": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": ZstdReader,
}
_NOT_CONTENT = {".git", ".hg", ".svn", ".notmuch", "__MACOSX"}
# Zulip gives each upload a folder with a random name, which tells it from a web site's uploads/2024/05/list.mbox.
# On a disk, that folder lies within a short one. In S3 it does not, and is known by its 24 characters.
_ZULIP_UPLOAD = r"/uploads/\d++/(?:\w\w?/[\w-]++|[\w-]{24})/"
# Here the chats' exporters save uploads, even those to private channels. An upload may look like mail.
_UPLOAD = re.compile(rf"/(?:__|user_)uploads/|{_ZULIP_UPLOAD}|\.json_Files/|/attachments/F[A-Z0-9]++-")
# Here Mailman saves the parts that it takes out of mails. They are read with their mails, and need no report.
_SCRUBBED = re.compile(r"/attachments/\d{8}/[0-9a-f]{8}/")
_ONLY_WITH_ITS_MESSAGE = "an attachment, which is read only with its message"

Opener = Callable[[], IO[bytes]]


class _Allowance:
    """Limits what one file on disk may unpack to, however deeply its archives nest."""

    def __init__(self, label: str, size: int) -> None:
        self._label = label
        self._limit = max(FREE_EXPANSION, MAX_EXPANSION * size)
        self._bytes = self._entries = 0

    def spend(self, byte_count: int, entries: int = 0) -> None:
        self._bytes += byte_count
        self._entries += entries
        if self._entries > MAX_ENTRIES:
            raise self.refusal(f"holds more than {MAX_ENTRIES:,} entries")
        if self._bytes > self._limit:
            raise self.refusal(f"unpacks to more than {self._limit:,} bytes")

    def refusal(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._label} {problem}, which is the limit. If you trust it, unpack it and import that.")


class _Unpacked(io.RawIOBase):
    """Reads a decompressor's output, charges it to an allowance, and raises the decompressor's errors as `DAMAGE`."""

    def __init__(self, stream: Any, allowance: _Allowance) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self._allowance = allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._read(len(buffer))
        except OSError as error:
            if error.errno:
                raise
            raise EOFError(str(error)) from None
        self._allowance.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


class _Disk:
    def get(self, path: PurePath) -> Opener | None:
        return (lambda: Path(path).open("rb")) if os.path.isfile(path) else None

    def names_in(self, folder: PurePath) -> Iterable[str]:
        return os.listdir(folder) if os.path.isdir(folder) else ()

    def has_folder(self, folder: PurePath) -> bool:
        return os.path.isdir(folder)


class _Members(dict[PurePath, Opener]):
    """The files of a zip or tar, by path. An archive may hold one name twice, and both are read."""

    def __init__(self, named: Iterator[tuple[str, Opener]]) -> None:
        self._names: defaultdict[PurePath, set[str]] = defaultdict(set)
        for name, opener in named:
            path = PurePosixPath(unicodedata.normalize("NFC", name.replace("\\", "/")))
            self[path.with_name(f"{path.name} ({len(self)})") if path in self else path] = opener
            for part in (path, *path.parents[:-1]):
                self._names[part.parent].add(part.name)

    def names_in(self, folder: PurePath) -> Iterable[str]:
        return self._names.get(folder, ())

    def has_folder(self, folder: PurePath) -> bool:
        return folder in self._names


class RecordStart(NamedTuple):
    """The place of a record in a file that can grow at its end, with what its format needs to read on from there."""

    offset: int
    line: int
    state: bytes = b""


@dataclass(frozen=True)
class File:
    label: str
    """The name that messages use: the path as given, followed by the path within each archive."""
    path: PurePath
    """The file's path in its tree, which is the disk or the archive that holds it."""
    opener: Opener
    tree: _Disk | _Members
    allowance: _Allowance
    tree_label: str = ""
    start: RecordStart | None = None
    """If set, the format is to read from this value of `SourceRecord.start` on."""

    def is_plain(self, head: bytes) -> bool:
        """Whether `open` gives the bytes on the disk as they are, so that a reader can seek in them."""
        if self.tree_label:
            return False
        with self.opener() as stream:
            return stream.read(8) == head[:8]

    def beside(self, path: PurePath) -> "File | None":
        """Finds another file of the same tree, such as an export's list of users, even outside the given path."""
        opener = self.tree.get(path)
        label = f"{self.tree_label}/{path}" if self.tree_label else str(path)
        return File(label, path, opener, self.tree, self.allowance, self.tree_label) if opener else None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens the decompressed content. Text that starts with a byte order mark comes as plain UTF-8."""
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.opener())
            for magic, decompressor in _COMPRESSIONS.items():
                if stream.peek(8).startswith(magic):
                    stream = io.BufferedReader(_Unpacked(stack.enter_context(decompressor(stream)), self.allowance))
                    break
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            elif stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                stream = codecs.EncodedFile(stream, "utf-8", "utf-16", "replace")
            yield stream


@dataclass(frozen=True)
class Unread:
    label: str
    reason: str
    damaged: bool = False
    """This is true if the file may well have held messages."""


def files_under(given: str) -> Iterator[tuple[File, bytes] | Unread]:
    """Yields each file with its first bytes, in any order. A file can be opened only until the next is asked for."""
    for entry in paths_under(given):
        yield from [entry] if isinstance(entry, Unread) else files_within(on_disk(*entry))


def paths_under(given: str) -> Iterator[tuple[str, str] | Unread]:
    """Yields the label and the path of each file on the disk. It opens only JSON, to learn which are attachments."""
    entries = list(_walk(given))
    found = [entry for entry in entries if not isinstance(entry, Unread)]
    logs = [on_disk(*entry) for entry in found if JSON_LINES_NAME.search(entry[1])]
    named = _named_by(logs) if len(found) > 1 else set()
    media = DiscordMedia(
        _starts((path, on_disk(label, path).opener) for label, path in found if path.endswith(".json"))
    )
    for entry in entries:
        if not isinstance(entry, Unread) and (entry[1] in media or (named and comparable(entry[1]) in named)):
            yield Unread(entry[0], _ONLY_WITH_ITS_MESSAGE)
        else:
            yield entry


def _named_by(logs: Iterable[File]) -> set[str]:
    """Returns the files that messages in JSON Lines attach. Damage is reported when the messages are read."""
    named = set[str]()
    for log in logs:
        with suppress(NotImplementedError, *DAMAGE), log.open() as stream:
            named.update(files_named_in(stream, str(log.path)))
    return named


def _starts(files: Iterable[tuple[str, Opener]]) -> Iterator[tuple[str, bytes]]:
    """Yields the first bytes of each JSON file. One that cannot be read is reported when its own turn comes."""
    for path, opener in files:
        if path.endswith(".json"):
            with suppress(OSError, NotImplementedError, *DAMAGE), opener() as stream:
                yield path, stream.read(HEAD_BYTES)


def _walk(given: str) -> Iterator[tuple[str, str] | Unread]:
    root = Path(given).resolve()
    if not root.exists():
        raise InvalidInput(f"{given} does not exist. Give a file, a folder or a zip of mail or of a chat export.")
    if not root.is_dir():
        if not root.is_file():
            raise InvalidInput(f"{given} is a pipe or a device. Pipe its content into the command, and give - as PATH.")
        yield given, str(root)
        return
    folders = [(given, root)]
    while folders:
        folder_label, folder = folders.pop()
        left_out = _left_out_of(_Disk(), folder)
        with os.scandir(folder) as entries:
            for entry in entries:
                label = os.path.join(folder_label, entry.name)
                if entry.name in left_out:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append((label, Path(entry)))
                elif entry.is_symlink() and not (os.path.isfile(entry) and Path(entry).resolve().is_relative_to(root)):
                    yield Unread(label, "a link, and not to a file within the folder")
                elif entry.is_file():
                    yield label, entry.path


def is_attachment(path: str) -> bool:
    """Whether the file lies where an exporter or an archive saves attachments. It is then never read by itself."""
    return bool(_SCRUBBED.search(path) or _UPLOAD.search(path))


def status_of(path: str) -> tuple[int, ...]:
    """Returns a value that differs after the file has been written to, replaced or removed."""
    with suppress(FileNotFoundError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


def _left_out_of(tree: _Disk | _Members, folder: PurePath) -> set[str]:
    """Gives the names in a folder that are not read. The file HEAD stands for a whole git repository.

    A work tree's repository is read only if it may be a public-inbox, whose one file is `m` or `d`.
    """
    if tree.get(folder / "HEAD") and "objects" in (names := set(tree.names_in(folder))):
        return names - {"HEAD"}
    if tree.get(folder / ".git/HEAD") and (tree.get(folder / "m") or tree.get(folder / "d")):
        return _NOT_CONTENT - {".git"} | {"m", "d"}
    return _NOT_CONTENT


def on_disk(label: str, path: str, start: RecordStart | None = None) -> File:
    allowance = _Allowance(label, os.path.getsize(path))
    return File(label, Path(path), lambda: open(path, "rb"), _Disk(), allowance, start=start)


def files_within(file: File, depth: int = 0) -> Iterator[tuple[File, bytes] | Unread]:
    """Yields the file itself with its first bytes, or each of its members if it is a zip or tar."""
    if _SCRUBBED.search(f"/{file.path}"):
        return
    if _UPLOAD.search(f"{file.tree_label}/{file.path}"):
        yield Unread(file.label, _ONLY_WITH_ITS_MESSAGE)
        return
    with ExitStack() as stack:
        try:
            with file.open() as stream:
                head = stream.read(HEAD_BYTES)
            is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
            members = None
            if is_zip or head[257:262] == b"ustar":
                if depth >= MAX_NESTING:
                    raise file.allowance.refusal(f"nests archives more than {MAX_NESTING} deep")
                members = _Members((_zip_members if is_zip else _tar_members)(file, _seekable(file, stack, depth)))
        except (*DAMAGE, NotImplementedError, UnicodeDecodeError) as error:
            yield Unread(file.label, f"it cannot be unpacked ({error})", damaged=True)
            return
        if members is None:
            yield file, head
            return
        left_out = cache(partial(_left_out_of, members))
        media = DiscordMedia(_starts((str(path), opener) for path, opener in members.items()))

        def member_at(path: PurePath) -> File:
            return File(f"{file.label}/{path}", path, members[path], members, file.allowance, file.label)

        named = _named_by(member_at(path) for path in members if JSON_LINES_NAME.search(path.name))
        for path in members:
            if str(path) in media or (named and comparable(str(path)) in named):
                yield Unread(f"{file.label}/{path}", _ONLY_WITH_ITS_MESSAGE)
            elif not any(part.name in left_out(part.parent) for part in (path, *path.parents[:-1])):
                yield from files_within(member_at(path), depth + 1)


def _seekable(file: File, stack: ExitStack, depth: int) -> IO[bytes]:
    with file.open() as stream:
        if depth == 0 and isinstance(getattr(stream, "raw", None), io.FileIO):
            return stack.enter_context(file.opener())
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy, 2**20)
    copy.seek(0)
    return copy


def _zip_members(file: File, stream: IO[bytes]) -> Iterator[tuple[str, Opener]]:
    archive = zipfile.ZipFile(stream)
    entries = archive.infolist()
    # `zipfile` yields no more than an entry declares, so this refuses a bomb before any of it is unpacked.
    file.allowance.spend(sum(entry.file_size for entry in entries), len(entries))
    for entry in entries:
        if entry.flag_bits & 1:
            raise InvalidInput(f"{file.label} is encrypted. Unpack it with its password, and import the folder.")
        name = entry.filename
        if not entry.flag_bits & 0x800:
            # Slack and macOS write UTF-8 names without saying so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not entry.is_dir():
            yield name, partial(archive.open, entry)


def _tar_members(file: File, stream: IO[bytes]) -> Iterator[tuple[str, Opener]]:
    archive = tarfile.TarFile(fileobj=stream)
    for entry in archive:
        file.allowance.spend(entry.size if entry.issparse() else 0, 1)
        if entry.isfile():
            yield entry.name, partial(archive.extractfile, entry)  # type: ignore[misc]
