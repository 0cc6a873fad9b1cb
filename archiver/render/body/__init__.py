"""Renders message bodies as HTML that a browser can compare with the archived event, character by character.

site/verify/body/ does that comparison, so a change to the markup or to a pattern here needs the same change there.
"""

from collections.abc import Mapping
from types import MappingProxyType

from markupsafe import Markup

from archiver.format.events import MENTIONS, string_array
from archiver.render.body.plain import render_plain
from archiver.render.body.prose import Prose
from archiver.render.body.text import displayable

_NONE: Mapping[str, str] = MappingProxyType({})
CHAT_SOURCES = ("slack", "zulip", "discord")


def render_body(
    body: str, content_type: str, metadata: Mapping[str, str] = _NONE, hrefs: Mapping[str, str] = _NONE
) -> Markup:
    """Markdown that is too large, or that cannot be shown faithfully, is shown as its source.

    `metadata` is the message's, and `hrefs` says where its links to old addresses lead within the site.
    """
    text, source = displayable(body), metadata.get("source")
    if MENTIONS in metadata:
        prose = Prose(hrefs, _mentions_in(metadata[MENTIONS]))
    else:  # Chat that an earlier release imported has no list of mentions.
        prose = Prose(hrefs, (), source in CHAT_SOURCES and "@" in text)
    is_mail = source == "mail" or (content_type == "text/plain" and source not in CHAT_SOURCES)
    if content_type == "text/markdown":
        from archiver.render.body.markdown import render_markdown  # It is slow to load, and mail seldom needs it.

        if html := render_markdown(text, prose, is_mail):
            return Markup(html)
    return Markup(render_plain(text, prose, is_mail))


def _mentions_in(value: str) -> list[str]:
    from archiver.render.body.syntax import unescaped  # It is slow to load, and only chat has mentions.

    return list(map(unescaped, string_array(value)))
