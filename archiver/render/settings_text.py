"""Renders the operator's Markdown settings. Unlike a message, they may wrap their lines and link within the site."""

import re
from collections.abc import Mapping

from markupsafe import Markup

from archiver.render import labels

_TARGET = re.compile(r'(<a href|<img src)="([^"]*)"')
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_BARE_LINK = re.compile(r"https?://[^\s<>]+|[\w.+-]+@[\w.-]+")


def render_setting(text: str, root: str = "") -> Markup:
    """Raw HTML is shown as text, and relative links start from the top of the site, which is at `root`."""
    import pyromark  # It is slow to load, and most runs do not need it.

    options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
    source = f"<{text}>" if _BARE_LINK.fullmatch(text) else text
    # Escaping a block of HTML turns it into a paragraph, in which the parser may then find more.
    while tags := [
        place
        for event, place in pyromark.events_with_range(source, options=options)
        if isinstance(event, dict) and event.keys() & {"Html", "InlineHtml"} and "<" in next(iter(event.values()))  # type: ignore[operator]
    ]:
        data = bytearray(source.encode())
        for place in reversed(tags):
            span = slice(place["start"], place["end"])
            data[span] = data[span].replace(b"<", b"&lt;")
        source = data.decode()

    def placed(match: re.Match[str]) -> str:
        target = match[2]
        if scheme := _SCHEME.match(target):
            target = target if scheme[1].lower() in ("http", "https", "mailto") else "#"
        elif not target.startswith(("/", "#")):
            target = root + target
        return f'{match[1]}="{target}"'

    html = _TARGET.sub(placed, pyromark.html(source, options=options))
    return Markup(re.sub(r"(</?h)1>", r"\g<1>2>", html))  # The page has its own main heading.


def summary_of(html: Markup) -> str:
    """Return the start of rendered Markdown as plain text, for a page's description."""
    return labels.clip(html.striptags(), 200)


def for_channel(settings: Mapping[str, str], name: str, label: str) -> str | None:
    """Return a channel's setting, which the operator may have given under its first or its present name."""
    return settings.get(label) or settings.get(name)
