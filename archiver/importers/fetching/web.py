"""Fetches a list's archive from the web. The URL shows whether HyperKitty serves it; any other may be pipermail's."""

from pathlib import Path

from archiver.importers.fetching import hyperkitty, pipermail
from archiver.importers.fetching.website import Website
from archiver.importers.sources import Fetched
from archiver.runtime.progress import Progress


def fetch(url: str, position: bytes, folder: Path, wants_files: bool, progress: Progress) -> Fetched:
    with Website(url) as site:
        if address := hyperkitty.LIST_URL.match(site.url):
            return hyperkitty.fetch(site, address, position, folder, progress)
        return pipermail.fetch(site, position, folder, wants_files, progress)
