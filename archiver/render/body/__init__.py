"""Renders message bodies as HTML that a browser can compare with the archived event, character by character.

site/verify/body/ does that comparison, so a change to the markup or to a pattern here needs the same change there.
"""

from markupsafe import Markup

from archiver.render.body.plain import render_plain
from archiver.render.body.text import displayable


def render_body(body: str, content_type: str) -> Markup:
    """Markdown that is too large, or that cannot be shown faithfully, is shown as its source."""
    text = displayable(body)
    if content_type == "text/markdown":
        from archiver.render.body.markdown import render_markdown  # It is slow to load, and mail does not need it.

        return Markup(render_markdown(text) or render_plain(text))
    return Markup(render_plain(text))
