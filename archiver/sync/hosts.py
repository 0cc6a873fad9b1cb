"""The limits of static hosts, and the warnings for a site that nears them."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

OTHER = "other"
"""The value of `host` for a server that has none of these limits."""

_NEAR = 0.8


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


def limit_warnings(folder: str, host: str | None, base_url: str | None) -> list[str]:
    """Names each limit that the site nears or has passed. If its host is unknown, the limits of all hosts count."""
    host = host or _host_of(base_url)
    if host == OTHER:
        return []
    return _warnings(folder, host, f'If your host is another, set host = "{OTHER}".')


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
    return _warnings(folder, host, "Other hosts may take it.") if files_written and (host or is_large) else []


def _host_of(base_url: str | None) -> str | None:
    server = urlsplit(base_url or "").hostname or ""
    return next((key for key, one in HOSTS.items() if server.endswith(one.domain)), None)


def _warnings(folder: str, host: str | None, advice_without_host: str) -> list[str]:
    """A bucket is no folder on this machine, and so gets no warning."""
    measures = _measure(folder)
    advice = "A bucket has no such limit." if host else advice_without_host
    return [
        f"The site has {found:,} {unit.replace('_', ' ')}, which is {'over' if found > limit else 'close to'} the "
        f"{limit:,} that {one.name} takes. {advice}"
        for one in ([HOSTS[host]] if host else HOSTS.values())
        for unit, found, limit in zip(Measures._fields, measures, one.limits, strict=True)
        if limit and found >= limit * _NEAR
    ]


def _measure(folder: str) -> Measures:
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
