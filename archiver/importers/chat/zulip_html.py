"""Turns the HTML that a Zulip server rendered into Markdown, without what works only on that server."""

import re
from collections.abc import Callable, Mapping
from html import unescape
from typing import NamedTuple
from urllib.parse import unquote

from archiver.importers import markdown
from archiver.importers.chat.channels import PRIVATE_CHANNEL, TypedNames, without_private_names
from archiver.importers.chat.days import microseconds_of, shown_time
from archiver.importers.chat.uploads import Uploads
from archiver.importers.drafts import Rejected

_ATTRIBUTES = r"[^<>]{0,4000}"
_REWRITTEN_TAG = re.compile("<(?:a|audio|div|img|span|time) ")
"""Each pattern that `from_zulip` rewrites starts with one of these tags. Most messages have none."""
_PREVIEW = re.compile(
    rf'<div class="[\w -]{{0,80}}message_inline_image[\w -]{{0,80}}"><a {_ATTRIBUTES}?href="(?P<url>[^"<>]*+)"'
    rf"{_ATTRIBUTES}>(?:<(?:img|video|/video){_ATTRIBUTES}>){{0,3}}</a></div>"
)
_UPLOAD = re.compile(
    rf'<(?:a|img|audio) {_ATTRIBUTES}?(?:href|src)="(?:https?://[^/"]*+)?/?user_uploads/(?P<path>[^"<>]*+)"{_ATTRIBUTES}>'
    r"(?:(?P<label>[^<>]*+)</a>)?"
)
_INNER_LINK = re.compile(rf'<a {_ATTRIBUTES}?href="/?(?P<address>#[^"<>]*+){_ATTRIBUTES}>')
_TARGET = re.compile(
    r"#narrow/(?:stream|channel)/(?P<stream>[^/]++)(?:/(?:topic|subject)/(?P<topic>[^/]++))?"
    r"(?:/(?:near|with)/(?P<message>\d++))?/?"
)
_THIS_SERVER = "https://this-server.invalid/"
"""The converter keeps only absolute links, so this stands before a link within the server until it has run."""
_EMOJI = re.compile(rf'<span {_ATTRIBUTES}?class="emoji emoji-([0-9a-f-]{{2,80}})"{_ATTRIBUTES}>[^<>]*+</span>')
_CUSTOM_EMOJI = re.compile(rf'<img alt="(:[^"<>]*+)" class="emoji"{_ATTRIBUTES}>')
_LANGUAGE = re.compile(r'<div class="codehilite" data-code-language="([\w+#-]{1,30})"><pre><span></span><code>')
_TIME = re.compile(rf'<time {_ATTRIBUTES}?datetime="([^"<>]*+)"{_ATTRIBUTES}>[^<>]*+</time>')
_FORMULA = re.compile(r'<span class="katex(?P<display>-display)?">')
_TEX = re.compile(r'<annotation encoding="application/x-tex">([^<>]*+)</annotation>')
_SPOILER = re.compile(r'<div class="spoiler-block">')
_SPOILER_HEADER = re.compile(r'<div class="spoiler-header">\s*+(<p>)?')
_MENTION = re.compile(
    rf'<span {_ATTRIBUTES}?class="user-(?:group-)?mention[\w -]*+"{_ATTRIBUTES}>([^<>]++)</span>'
    rf'|<a {_ATTRIBUTES}?class="(?:stream|stream-topic|message-link)"{_ATTRIBUTES}>(#[^<>]+?)(?: &gt; |</a>)'
)
_HIDDEN = (".message_embed", ".inline-preview-twitter")

_STREAM_IN_ADDRESS = r"#narrow/(?:stream|channel)/(?P<stream>[^/\s\"<>]*[^/\s\"<>.,;:)])"
_STREAM_ADDRESS = re.compile(rf"(?:https?://[\w.:-]{{1,260}}+)?/?{_STREAM_IN_ADDRESS}(?:/[^\s\"<>]*[\w/])?")
_LINK = re.compile(r"<a (?P<attributes>[^<>]*+)>")
_STREAM_ID = re.compile(r'data-stream-id="(\d++)"')
_QUOTATION = re.compile(
    rf'<a {_ATTRIBUTES}?href="(?P<url>[^"<>#]*+#narrow/[^"<>]*+)"{_ATTRIBUTES}>[^<>]*+</a>'
    r"[^<>]{0,3}</p>\s*+(?=<blockquote>)"
)
_UNLINKED_STREAM = re.compile(r"#(?:\*\*|<strong>)(?P<name>[^*<>\n]{1,200}+)(?:\*\*|</strong>)")


class Streams(NamedTuple):
    """What one message needs to know of the archive's streams."""

    public: Mapping[str, str]
    """The id of each public stream, by that id and by its name in lower case."""
    typed: TypedNames

    def public_id(self, in_address: str) -> str | None:
        """An address has `12-name`, or only the name if it is from before 2018."""
        return self.public.get(in_address.partition("-")[0]) or self.public.get(decoded(in_address).lower())


def decoded(name: str) -> str:
    """Zulip percent-encodes names, with a dot for the percent sign."""
    return unquote(re.sub(r"\.(?=[0-9A-F]{2})", "%", name))


def upload_paths(html: str) -> list[str]:
    """Gives the path beneath `user_uploads/` of each file that a message links to."""
    return [_upload_path(match) for match in _UPLOAD.finditer(html)] if "user_uploads/" in html else []


def from_zulip(html: str, streams: Streams, uploads: Uploads) -> tuple[str, list[str]]:
    """Gives the body and the mentions in it."""
    if "#" in html:
        html = _without_private_streams(html, streams)
    if not _REWRITTEN_TAG.search(html):
        return _converted(html), []
    names = [unescape(user or stream) for user, stream in _MENTION.findall(html)]
    linked = set(re.findall(r'href="([^"<>]*+)"', _PREVIEW.sub("", html)))
    html = _PREVIEW.sub(lambda m: "" if m["url"] in linked else f'<p><a href="{m["url"]}">{m["url"]}</a></p>', html)
    # Anyone who has the path of an upload can fetch the file.
    html = _UPLOAD.sub(lambda match: _upload(match, uploads), html)
    html = _INNER_LINK.sub(lambda match: _inner_link(match, streams), html)
    html = _EMOJI.sub(lambda match: unescape("".join(f"&#x{point};" for point in match[1].split("-"))), html)
    html = _CUSTOM_EMOJI.sub(r"\1", html)
    html = _TIME.sub(_time, html)
    html = _rewritten(html, _FORMULA, "span", _formula)
    html = _rewritten(html, _SPOILER, "div", lambda _, element: f"<blockquote>{element}</blockquote>")
    html = _SPOILER_HEADER.sub(lambda m: "<div><p><strong>Spoiler" + (":</strong> " if m[1] else "</strong></p>"), html)
    html = _LANGUAGE.sub(lambda match: f'<div><pre><code class="language-{match[1].lower()}">', html)
    body = _converted(html)
    return body, markdown.spellings_in(body, names)


def _converted(html: str) -> str:
    return markdown.from_html(html, _HIDDEN).replace(f"]({_THIS_SERVER}#", "](#")


def _rewritten(html: str, start: re.Pattern[str], tag: str, rewrite: Callable[[re.Match[str], str], str]) -> str:
    """Replaces each stretch from a match of `start` to the end of the first `tag` element there, at any depth."""
    tags = re.compile(rf"<(/?){tag}\b[^<>]*+>")
    pieces: list[str] = []
    done = 0
    while match := start.search(html, done):
        depth, end = 0, len(html)
        for found in tags.finditer(html, match.start()):
            depth += -1 if found[1] else 1
            if depth <= 0:
                end = found.end()
                break
        pieces += html[done : match.start()], rewrite(match, html[match.start() : end])
        done = end
    return "".join([*pieces, html[done:]])


def _without_private_streams(html: str, streams: Streams) -> str:
    def link(match: re.Match[str], element: str) -> str:
        address = re.search(_STREAM_IN_ADDRESS, match["attributes"])
        listed = _STREAM_ID.search(match["attributes"])
        if listed and listed[1] in streams.public:
            # The stream may have been renamed since, so the name in its address proves nothing.
            return re.sub(
                r'href="[^"#]*+(?:#narrow/\w++/[^/"]*+)?', f'href="#narrow/stream/{listed[1]}', element, count=1
            )
        if not listed and (not address or streams.public_id(address["stream"])):
            return element
        label = element[len(match[0]) :].removesuffix("</a>")
        name = decoded(re.sub(r"^\d++-", "", address["stream"])) if address else ""
        is_name = "#" in label or (name and _letters(name) in _letters(unescape(label)))
        return PRIVATE_CHANNEL if listed or is_name else label

    def bare_address(match: re.Match[str]) -> str:
        return match[0] if streams.public_id(match["stream"]) else PRIVATE_CHANNEL

    def unlinked(match: re.Match[str]) -> str:
        name = "#" + match["name"].partition("&gt;")[0]
        return match[0] if without_private_names(name, streams.typed) == name else PRIVATE_CHANNEL

    html = _without_private_quotations(html, streams)
    html = _rewritten(html, _LINK, "a", link)
    html = _STREAM_ADDRESS.sub(bare_address, html)
    return without_private_names(_UNLINKED_STREAM.sub(unlinked, html), streams.typed)


def _without_private_quotations(html: str, streams: Streams) -> str:
    """Zulip's "quote and reply" links to a message and copies its text, also out of a private conversation."""

    def marked(match: re.Match[str]) -> str:
        stream = re.search(_STREAM_IN_ADDRESS, match["url"])
        if stream:
            # A name without an id may be the former name of a public stream.
            is_private = stream["stream"].partition("-")[0].isdecimal() and not streams.public_id(stream["stream"])
        else:
            is_private = bool(re.search(r"#narrow/(?:dm|pm-with|is/(?:dm|private))\b", match["url"]))
        return match[0] + "<private>" if is_private else match[0]

    note = "<p>[Quotation not archived: its source is not public]</p>"
    return _rewritten(_QUOTATION.sub(marked, html), re.compile("<private>"), "blockquote", lambda *_: note)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _time(match: re.Match[str]) -> str:
    try:
        return shown_time(microseconds_of(match[1]) // 10**6)
    except Rejected:
        return match[1]


def _formula(match: re.Match[str], element: str) -> str:
    """KaTeX writes a formula three times. Only the TeX that was typed is kept."""
    tex = _TEX.search(element)
    if not tex:
        return element
    return f'<pre><code class="language-math">{tex[1]}</code></pre>' if match["display"] else f"<code>{tex[1]}</code>"


def _inner_link(match: re.Match[str], streams: Streams) -> str:
    """Keeps a link to a public message or topic, in a form that names no stream. Any other keeps only its words."""
    target = _TARGET.fullmatch(match["address"])
    if not target or not (stream_id := streams.public_id(target["stream"])) or target.lastgroup == "stream":
        return "<a>"
    place = f"near/{target['message']}" if target["message"] else f"topic/{target['topic']}"
    return f'<a href="{_THIS_SERVER}#narrow/stream/{stream_id}/{place}">'


def _upload_path(match: re.Match[str]) -> str:
    return unquote(unescape(match["path"])).partition("?")[0]


def _upload(match: re.Match[str], uploads: Uploads) -> str:
    path, label = _upload_path(match), match["label"] or ""
    name = path.rpartition("/")[2]
    mark = uploads.mark(name, key=path)
    same = _letters(unescape(label)) == _letters(name)
    return mark if not label or same or "user_uploads/" in label else f"{label} {mark}"
