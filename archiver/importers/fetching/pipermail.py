"""Fetches the volumes of a pipermail archive that have changed, with their pages and attachments.

The downloads form the same tree as the server has, and are then read like any folder.
"""

import hashlib
import re
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.format.attachments import MAX_ATTACHMENT_BYTES
from archiver.format.old_links import LIST_NAME, VOLUME
from archiver.importers.fetching.website import (
    CONNECTIONS,
    MAX_PAGE_BYTES,
    MAX_VOLUME_BYTES,
    WebResponse,
    Website,
    require,
)
from archiver.importers.files import DAMAGE, on_disk
from archiver.importers.mail import mbox, scrubbed
from archiver.importers.sources import Fetched, SourceFile
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import Progress

_PAGES_AGAIN = 10
"""A page may be listed a moment before its mail is in the text file, so the last few are fetched again."""
_VOLUME_LINK = re.compile(rf"""href=["']?(?:[^"'<>\s]{{0,500}}/)?({VOLUME})\.txt(?:\.gz)?["'\s>]""", re.IGNORECASE)
_PAGE_LINK = re.compile(r"""href=["']?([0-9]{1,9})\.html""", re.IGNORECASE)
_SAVED_PATH = re.compile(scrubbed.PATH.encode())


class _Volume(msgspec.Struct, array_like=True):
    """What the last download of a volume's text file showed."""

    suffix: str = ".txt"
    etag: str = ""
    modified: str = ""
    length: str = ""
    digest: bytes = b""
    last_page: int = -1
    has_rejections: bool = False


def fetch(site: Website, position: bytes, folder: Path, wants_files: bool, progress: Progress) -> Fetched:
    base = site.url.removesuffix("/index.html").rstrip("/")
    name = base.rpartition("/")[2]
    tree = _Tree(site, base, folder / (name if re.fullmatch(LIST_NAME, name) and base.count("/") > 2 else "archive"))
    names = _volume_names(site.text(f"{base}/", folder / "index"), base)
    known = msgspec.msgpack.decode(position, type=dict[str, _Volume]) if position else {}
    volumes, changed = dict[str, _Volume](), []
    checked = in_threads(lambda name: tree.volume(name, known.get(name, _Volume())), names, CONNECTIONS)
    for name, volume in zip(names, checked, strict=True):
        volumes[name] = volume
        progress.step(f"Checking {base}", len(volumes), len(names))
        if name not in known or volume.digest != known[name].digest:
            changed.append(name)
    for name in names if changed else ():
        if volumes[name].has_rejections and name not in changed:
            volumes[name] = tree.volume(name, _Volume(last_page=volumes[name].last_page))
            changed.append(name)
    for done, name in enumerate(changed):
        progress.step(f"Fetching the pages and attachments of {base}", done, len(changed))
        tree.pages(name, volumes[name])
        if wants_files:
            tree.attachments(name + volumes[name].suffix)

    def next_position(rejected: Set[str]) -> bytes:
        for name in changed:
            volumes[name].has_rejections = f"{base}/{name}{volumes[name].suffix}" in rejected
        return msgspec.msgpack.encode(volumes, order="deterministic")

    files = [tree.found(name + volumes[name].suffix) for name in changed]
    return Fetched(base, files, bool(changed), is_remote=True, position=next_position)


def _volume_names(index: str, base: str) -> list[str]:
    """Return the volumes in the order of the index page, which has the newest first."""
    names = list(dict.fromkeys(_VOLUME_LINK.findall(index)))
    is_empty_archive = "/listinfo/" in index and "<form" not in index.lower()
    if not names and not is_empty_archive:
        raise InvalidInput(
            f"{base}/ lists no pipermail volumes. Give the URL of one list's public archive, such as "
            "https://HOST/pipermail/LIST/ or https://HOST/hyperkitty/list/LIST@DOMAIN/."
        )
    return names


class _Tree:
    """Copies files of the archive at `base` to the same paths beneath `folder`."""

    def __init__(self, site: Website, base: str, folder: Path) -> None:
        self._site = site
        self._base = base
        self._folder = folder

    def found(self, path: str) -> SourceFile:
        return SourceFile(f"{self._base}/{path}", str(self._folder / path))

    def volume(self, name: str, known: _Volume) -> _Volume:
        """Download a volume's text file unless it is unchanged. Mailman renews the .gz only once a night."""
        for suffix in (".txt", ".txt.gz"):
            url, target = f"{self._base}/{name}{suffix}", self._folder / f"{name}{suffix}"
            conditions = {"If-None-Match": known.etag} if known.etag else {"If-Modified-Since": known.modified}
            is_known = suffix == known.suffix and all(conditions.values())
            answer = self._site.get(url, target, MAX_VOLUME_BYTES, conditions if is_known else None)
            if answer.status == 304 and is_known:
                if not known.length or self._site.head(url).headers.get("Content-Length") == known.length:
                    return known
                answer = self._site.get(url, target, MAX_VOLUME_BYTES)
            if answer.status not in (403, 404, 410):
                break
        require(answer, url)
        with target.open("rb") as file:
            # A host that asks for a login, or checks for robots, sends a page in the place of any file.
            if file.read(100).lstrip().startswith(b"<"):
                raise InvalidInput(f"{url} is a web page, and not a volume of mail. The archive must be public.")
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").digest()[:16]
        etag, modified = answer.headers.get("ETag", ""), answer.headers.get("Last-Modified", "")
        # A time counts whole seconds, so without an ETag only the length shows a second change within one.
        length = "" if etag else answer.headers.get("Content-Length", "")
        return replace(known, suffix=suffix, etag=etag, modified=modified, length=length, digest=digest)

    def pages(self, name: str, volume: _Volume) -> None:
        """Download the volume's new pages. Old links can be added to a mail only as it is imported, so none waits."""
        listing = self._folder.with_name("listing")
        if self._site.get(f"{self._base}/{name}/date.html", listing, MAX_PAGE_BYTES).status != 200:
            return
        numbers = sorted(set(_PAGE_LINK.findall(listing.read_text("latin-1"))), key=int)
        had = sum(int(number) <= volume.last_page for number in numbers)
        self._copy((f"{name}/{number}.html" for number in numbers[max(0, had - _PAGES_AGAIN) :]), MAX_PAGE_BYTES)
        volume.last_page = max(map(int, numbers), default=-1)

    def attachments(self, volume_path: str) -> None:
        """Only the end of an attachment's URL is used, so no mail can direct a request elsewhere."""
        paths = set[bytes]()
        with suppress(*DAMAGE), on_disk(*self.found(volume_path)[:2]).open() as stream:
            for entry in mbox.split_mbox(stream):
                paths.update(_SAVED_PATH.findall(entry.mail or b""))
        self._copy(sorted(map(bytes.decode, paths)), MAX_ATTACHMENT_BYTES)

    def _copy(self, paths: Iterable[str], limit: int) -> None:
        """Download those of the files that the site still has."""

        def copy(path: str) -> WebResponse:
            answer = self._site.get(f"{self._base}/{path}", self._folder / path, limit)
            length = answer.headers.get("Content-Length", "")
            if answer.is_cut and re.fullmatch("[0-9]{8,12}", length) and int(length) > limit:
                # The file is too large to be archived, and its note is to give its true size. The gap takes no space.
                with (self._folder / path).open("r+b") as file:
                    file.truncate(int(length))
            return answer

        list(in_threads(copy, paths, CONNECTIONS))
