"""The site settings of a run: those remembered at the destination, changed by those given."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.publish.destination.themes import Theme, read_theme_folder, theme_digest
from archiver.render.job import SiteSettings

MAX_LINE = 2000
MAX_MARKDOWN = 20_000
MAX_CHANNEL_CHARACTERS = 500_000
"""The descriptions and addresses of all channels together may be this long."""

_ADDRESS = re.compile(r"[^\s@<>,;:\"()\[\]\\]+@[\w-]+(?:\.[\w-]+)*")


@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    """For each setting, None keeps the remembered value, and an empty string drops it."""

    enabled: bool = True
    rebuild: bool = False
    title: str | None = None
    base_url: str | None = None
    theme: str | None = None
    """The path of the theme's directory."""
    introduction: str | None = None
    """The path of a Markdown file."""
    contact: str | None = None
    channel_descriptions: Mapping[str, str] = field(default_factory=dict)
    posting_addresses: Mapping[str, str] = field(default_factory=dict)
    """In these two, a channel that is not named keeps its remembered value."""
    author_pages: bool | None = None
    old_url_pages: bool | None = None
    old_url_folders: Sequence[str] | None = None


class GivenSettings:
    """The options after they have been checked and their files have been read, which happens before any other work."""

    def __init__(self, options: SiteOptions) -> None:
        self.theme: Theme = read_theme_folder(options.theme) if options.theme else {}
        if options.theme:
            from archiver.render.site import check_theme

            check_theme(self.theme)
        texts = {
            "title": options.title and _checked("--title", options.title),
            "base_url": options.base_url and _folder_url(_checked("--base-url", options.base_url)),
            "theme": options.theme and theme_digest(self.theme),
            "introduction": options.introduction and _read_introduction(options.introduction),
            "contact": options.contact and _checked("--contact", options.contact, MAX_MARKDOWN),
        }
        self._changes: dict[str, Any] = {name: text or None for name, text in texts.items() if text is not None}
        switches = {"author_pages": options.author_pages, "old_url_pages": options.old_url_pages}
        self._changes |= {name: is_on for name, is_on in switches.items() if is_on is not None}
        if options.old_url_folders is not None:
            from archiver.render.pages.old_urls import checked_folder

            folders = set(map(checked_folder, filter(None, options.old_url_folders)))
            self._changes["old_url_folders"] = tuple(sorted(folders))
        self._descriptions = {
            _checked("A channel's name", name): _checked("--channel-description", text, MAX_MARKDOWN)
            for name, text in options.channel_descriptions.items()
        }
        self._addresses = {
            _checked("A list's name", name): address and _posting_address(address)
            for name, address in options.posting_addresses.items()
        }

    def over(self, remembered: SiteSettings) -> SiteSettings:
        return replace(
            remembered,
            channel_descriptions=_merged(remembered.channel_descriptions, self._descriptions),
            posting_addresses=_merged(remembered.posting_addresses, self._addresses),
            **self._changes,
        )


def _checked(option: str, text: str, limit: int = MAX_LINE) -> str:
    if len(text) > limit or any("\ud800" <= character <= "\udfff" for character in text):
        raise InvalidInput(f"{option} must be UTF-8 text of at most {limit:,} characters.")
    return text.strip()


def _merged(remembered: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    merged = {name: text for name, text in sorted({**remembered, **given}.items()) if text}
    if sum(map(len, (*merged, *merged.values()))) > MAX_CHANNEL_CHARACTERS:
        raise InvalidInput(f"The channels' settings have over {MAX_CHANNEL_CHARACTERS:,} characters. Shorten them.")
    return merged


def _read_introduction(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return _checked(f"The introduction {path}", file.read(MAX_MARKDOWN + 1), MAX_MARKDOWN)
    except OSError as error:
        raise InvalidInput(f"--introduction takes a Markdown file. Cannot read {path}: {error.strerror}.") from None


def _posting_address(text: str) -> str:
    address = _checked("--posting-address", text).removeprefix("mailto:")
    if not (_ADDRESS.fullmatch(address) and address.isprintable()):
        raise InvalidInput(f"{text[:200]!r} is not a posting address. Give one such as dev=dev@lists.example.org.")
    return address


def _folder_url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and not (url.query or url.fragment or url.username):
            path = quote(url.path.removesuffix("/index.html").rstrip("/"), safe="/%~:@!$&'()*+,;=")
            return f"{url.scheme}://{url.netloc}{path}/"
    raise InvalidInput("--base-url must be the site's public address, such as https://example.org/talk/.")
