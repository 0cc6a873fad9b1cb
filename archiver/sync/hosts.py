"""The limits of static hosts, and the warnings for a site that nears them."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from archiver.format.canonical import DECODING_ERRORS, digest
from archiver.reader.index.cache import cache_root

OTHER = "other"
"""The value of `host` for a server that has none of these limits."""

_NEAR = 0.8
_WORTH_REMEMBERING = 2000
"""A site with fewer files takes only a few milliseconds to measure."""
_OUTDATED = 0.05
"""A site is measured again once runs have written this share of its files or bytes."""


class Measures(NamedTuple):
    """The size of a site, or the most that a host allows. A limit of 0 is no limit."""

    files: int = 0
    bytes: int = 0
    bytes_in_one_file: int = 0
    files_in_one_folder: int = 0


class StaticHost(NamedTuple):
    name: str
    domain: str
    limits: Measures


HOSTS = {
    "cloudflare-pages": StaticHost(
        "Cloudflare Pages' free plan", ".pages.dev", Measures(files=20_000, bytes_in_one_file=25 * 2**20)
    ),
    "github-pages": StaticHost("GitHub Pages", ".github.io", Measures(bytes=10**9, bytes_in_one_file=100 * 2**20)),
    "netlify": StaticHost("Netlify", ".netlify.app", Measures(files_in_one_folder=54_000)),
}


class _Remembered(NamedTuple):
    """What the cache keeps: the last measures of a site, and how much runs have written to it since."""

    measures: Measures
    files_written: int = 0
    bytes_written: int = 0


def limit_warnings(
    folder: str, host: str | None, base_url: str | None, files_written: int = 0, bytes_written: int = 0
) -> list[str]:
    """Names each limit that the site nears or has passed. If its host is unknown, the limits of all hosts count.

    A run that has written little to a large site gets the last measures. One that has written nothing gets new ones.
    """
    host = host or _host_of(base_url)
    if host == OTHER:
        return []
    return _warnings(
        _recent_measures(folder, files_written, bytes_written), host, f'If your host is another, set host = "{OTHER}".'
    )


def limit_warnings_of_publish(folder: str, base_url: str | None, files_written: int, bytes_written: int) -> list[str]:
    """`publish` cannot be told its host, and measuring a site takes longer than adding to it.

    So where the address does not name the host, only a run that has itself written enough to near a limit warns.
    """
    host = _host_of(base_url)
    is_large = any(
        limit and written >= limit * _NEAR
        for one in HOSTS.values()
        for written, limit in ((files_written, one.limits.files), (bytes_written, one.limits.bytes))
    )
    if not files_written or not (host or is_large):
        return []
    return _warnings(_recent_measures(folder, files_written, bytes_written), host, "Other hosts may take it.")


def _host_of(base_url: str | None) -> str | None:
    server = urlsplit(base_url or "").hostname or ""
    return next((key for key, one in HOSTS.items() if server.endswith(one.domain)), None)


def _warnings(measures: Measures, host: str | None, advice_without_host: str) -> list[str]:
    advice = "A bucket has no such limit." if host else advice_without_host
    return [
        f"The site has {found:,} {unit.replace('_', ' ')}, which is {'over' if found > limit else 'close to'} the "
        f"{limit:,} that {one.name} takes. {advice}"
        for one in ([HOSTS[host]] if host else HOSTS.values())
        for unit, found, limit in zip(Measures._fields, measures, one.limits, strict=True)
        if limit and found >= limit * _NEAR
    ]


def _recent_measures(folder: str, files_written: int, bytes_written: int) -> Measures:
    """Measuring visits every file, so a small run would otherwise take longer the larger its site is."""
    file = cache_root() / f"size-{digest(os.fsencode(os.path.realpath(folder)))[:32]}.json"
    one_file_limits = filter(None, (one.limits.bytes_in_one_file for one in HOSTS.values()))
    site = None
    with suppress(OSError, *DECODING_ERRORS):
        if files_written and bytes_written < min(one_file_limits) * _NEAR:
            last = msgspec.json.decode(file.read_bytes(), type=_Remembered)
            site = _Remembered(last.measures, last.files_written + files_written, last.bytes_written + bytes_written)
    if not site or _is_outdated(site):
        site = _Remembered(_measure(folder))
    with suppress(OSError):  # Like the rest of the cache, this is optional.
        if site.measures.files < _WORTH_REMEMBERING:
            file.unlink(missing_ok=True)
        else:
            cache_root().mkdir(0o700, parents=True, exist_ok=True)
            file.write_bytes(msgspec.json.encode(site))
    return site.measures


def _is_outdated(site: _Remembered) -> bool:
    return site.files_written > site.measures.files * _OUTDATED or site.bytes_written > site.measures.bytes * _OUTDATED


def _measure(folder: str) -> Measures:
    """A bucket is no folder on this machine, so it has no size and gets no warning."""
    in_folder, total, largest = Counter[str](), 0, 0
    for parent, size in _files(folder):
        in_folder[parent] += 1
        total, largest = total + size, max(largest, size)
    return Measures(in_folder.total(), total, largest, max(in_folder.values(), default=0))


def _files(folder: str) -> Iterator[tuple[str, int]]:
    """Yields the folder and size of each file but the hidden ones, such as `.git`, which no host is sent."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            try:
                if not name.startswith("."):
                    yield parent, os.lstat(os.path.join(parent, name)).st_size
            except FileNotFoundError:  # Another run has just deleted it.
                continue
