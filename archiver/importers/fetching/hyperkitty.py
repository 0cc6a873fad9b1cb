"""Fetches the months of a HyperKitty archive that have changed.

HyperKitty builds each export anew, and gives it no ETag or time. But its API lists a list's mails, the last to be
archived first, and the dates of those that are new show which months to export.
"""

import re
from collections.abc import Set
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from archiver.errors import InvalidInput, Unavailable
from archiver.importers.fetching.website import MAX_PAGE_BYTES, MAX_VOLUME_BYTES, Website, require
from archiver.importers.files import DAMAGE, on_disk
from archiver.importers.sources import Fetched, SourceFile
from archiver.runtime.progress import Progress

LIST_URL = re.compile(r"(?P<root>.+)/list/(?P<list>(?:[\w.+=-]|%2[Bb])+(?:@|%40)[\w.-]+)(?:/|$)", re.ASCII)

_PAGE_SIZES = (1, 20, *[200] * 10)
"""The sizes of the successive pages of the API that a run reads. With more new mails, it exports every month."""
_EARLIER, _LATER = "earlier", "later"
"""These two exports take the mails that are dated outside the listed months."""
_BOUNDARY = re.compile(rb"={15}\d{19}==")
"""Python's mail library draws such a MIME boundary at random for each export."""


class _Position(msgspec.Struct):
    count: int = 0
    newest: str = ""
    """The hash of the Message-ID that was archived last."""
    digests: dict[str, bytes] = {}
    """The keys are months such as 2020-03, `_EARLIER` and `_LATER`."""
    rejected: list[str] = []


class _Listed(msgspec.Struct):
    message_id_hash: str
    date: datetime


class _Page(msgspec.Struct):
    count: int
    results: list[_Listed]


class _Changes(NamedTuple):
    total: int
    newest: str
    months: set[str] | None
    """The months that have new mails. None means that any month may have changed."""


def fetch(site: Website, address: re.Match[str], position: bytes, folder: Path, progress: Progress) -> Fetched:
    base, name = f"{address['root']}/list/{address['list']}", unquote(address["list"])
    last = msgspec.msgpack.decode(position, type=_Position) if position else _Position()
    changes = _changes(site, f"{address['root']}/api/list/{address['list']}/emails/", last, folder / "page")
    months = {month for month in last.digests if month not in (_EARLIER, _LATER)}
    if changes and changes.months is not None:
        wanted = changes.months
    else:
        links = re.findall(r"/list/[^/\s\"']+/(\d{4})/(1[0-2]|0?[1-9])/", site.text(f"{base}/", folder / "page"))
        listed = {f"{year}-{int(month):02}" for year, month in links}
        wanted = listed | months | {_EARLIER, _LATER}
        if not changes and last.digests:  # Without the API, only the latest months are affordable on every run.
            wanted = (listed - months) | {*sorted(months)[-2:], _LATER}
    months |= wanted - {_EARLIER, _LATER}
    digests, files = dict(last.digests), dict[str, SourceFile]()

    def export(month: str) -> SourceFile:
        file = f"{name}-{month}.mbox.gz"
        found = SourceFile(f"{base}/export/{file}", str(folder / file))
        require(site.get(found.label + _query(month, months), Path(found.path), MAX_VOLUME_BYTES), found.label)
        digests[month] = _digest(found)
        return found

    for done, month in enumerate(sorted(wanted)):
        progress.step(f"Fetching {base}", done, len(wanted))
        found = export(month)
        if digests[month] != last.digests.get(month):
            files[month] = found
    if files:
        files |= {month: export(month) for month in last.rejected if month not in files}

    def next_position(rejected: Set[str]) -> bytes:
        again = sorted(month for month, found in files.items() if found.label in rejected) if files else last.rejected
        count, newest, _ = changes or (0, "", None)
        return msgspec.msgpack.encode(_Position(count, newest, digests, again), order="deterministic")

    # After mails were deleted at the source, the new count must be stored, or every run would export every month.
    has_news = bool(files) or bool(changes and changes[:2] != (last.count, last.newest))
    return Fetched(base, list(files.values()), has_news, is_remote=True, position=next_position)


def _changes(site: Website, api: str, last: _Position, scratch: Path) -> _Changes | None:
    """Return None if the site does not offer the API."""
    if not (first := _page(site, api, 0, _PAGE_SIZES[0], scratch)):
        return None
    newest = first.results[0].message_id_hash if first.results else ""
    mails, new = list(first.results), first.count - last.count
    if last.digests and (first.count, newest) == (last.count, last.newest):
        return _Changes(first.count, newest, set())
    for size in _PAGE_SIZES[1:] if last.newest and new < sum(_PAGE_SIZES) else ():
        if len(mails) > new or not (page := _page(site, api, len(mails), size, scratch)) or page.count != first.count:
            break
        mails += page.results
    # If the mail that was the newest is not where the counts put it, older mails were deleted or added.
    if 0 < new < len(mails) and mails[new].message_id_hash == last.newest:
        dates = (mail.date.astimezone(UTC) for mail in mails[:new])
        return _Changes(first.count, newest, {f"{date.year:04}-{date.month:02}" for date in dates})
    return _Changes(first.count, newest, None)


def _page(site: Website, api: str, offset: int, size: int, scratch: Path) -> _Page | None:
    if site.get(f"{api}?format=json&limit={size}&offset={offset}", scratch, MAX_PAGE_BYTES).status == 200:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(scratch.read_bytes(), type=_Page)
    return None


def _query(month: str, months: set[str]) -> str:
    """HyperKitty takes the mails whose date in UTC is `start` or later, and before `end`."""
    if month == _EARLIER:
        return f"?end={min(months, default='1970-01')}-01"
    if month == _LATER:
        return f"?start={_after(max(months, default='1969-12'))}"
    # An export reaches to the next known month, so that together they leave no gap.
    following = min((f"{other}-01" for other in months if other > month), default=_after(month))
    return f"?start={month}-01&end={following}"


def _after(month: str) -> str:
    year, number = map(int, month.split("-"))
    return f"{year + 1:04}-01-01" if number == 12 else f"{year:04}-{number + 1:02}-01"


def _digest(export: SourceFile) -> bytes:
    """This also checks the export. A server that fails midway has already answered 200, and simply stops."""
    digest = sha256()
    with open(export.path, "rb") as file:
        if not file.read(5).startswith((b"\x1f\x8b", b"From ")):
            raise InvalidInput(f"{export.label} is no export of mail. The archive must be public and allow downloads.")
    try:
        with on_disk(export.label, export.path).open() as stream:
            while line := stream.readline(2**20):
                digest.update(_BOUNDARY.sub(b"", line))
    except DAMAGE as error:
        raise Unavailable(f"The download of {export.label} broke off ({error}). Try again later.") from None
    return digest.digest()[:16]
