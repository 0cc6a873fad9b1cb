"""The site settings of a run: those remembered at the destination, changed by those given."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from archiver.errors import InvalidInput
from archiver.publish.destination.themes import Theme, read_theme_folder, theme_digest
from archiver.render.job import SiteSettings


@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    """For the title, base URL and theme, None keeps the remembered value, and an empty string drops it."""

    enabled: bool = True
    rebuild: bool = False
    title: str | None = None
    base_url: str | None = None
    theme: str | None = None
    """The path of the theme's directory."""


class GivenSettings:
    """The options after they have been checked and the theme has been read, which happens before any other work."""

    def __init__(self, options: SiteOptions) -> None:
        self._options = options
        for name, text in (("--title", options.title), ("--base-url", options.base_url)):
            if text and (len(text) > 2000 or any("\ud800" <= character <= "\udfff" for character in text)):
                raise InvalidInput(f"{name} must be UTF-8 text of at most 2,000 characters.")
        self._base_url = _folder_url(options.base_url) if options.base_url else None
        self.theme: Theme = read_theme_folder(options.theme) if options.theme else {}
        if options.theme:
            from archiver.render.site import check_theme

            check_theme(self.theme)

    def over(self, remembered: SiteSettings) -> SiteSettings:
        options = self._options
        return SiteSettings(
            title=remembered.title if options.title is None else options.title.strip() or None,
            base_url=remembered.base_url if options.base_url is None else self._base_url,
            theme=remembered.theme if options.theme is None else theme_digest(self.theme),
        )


def _folder_url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and not (url.query or url.fragment or url.username):
            path = quote(url.path.removesuffix("/index.html").rstrip("/"), safe="/%~:@!$&'()*+,;=")
            return f"{url.scheme}://{url.netloc}{path}/"
    raise InvalidInput("--base-url must be the site's public address, such as https://example.org/talk/.")
