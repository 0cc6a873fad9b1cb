"""Trying a theme before anything is written: each template is compiled, and each kind of page rendered."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from msgspec.structs import replace

from archiver.errors import InvalidInput
from archiver.format import documents
from archiver.render import views
from archiver.render.assets import JOINED_SHEET, STATIC, THEME_SHEET, Assets, built_in_sheets
from archiver.render.environment import TEMPLATES
from archiver.render.job import SiteSettings
from archiver.render.templating import Renderer, site_of, templates_of, text_of

_UNSAFE_PATH = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|(?:^|/)(?:\.|/|$)")
_ID = "11111111-1111-4111-8111-111111111111"
_OTHER = "22222222-2222-4222-8222-222222222222"
_TIME = "2026-10-21T09:30:00Z"
_DIGEST = "0" * 64


def try_theme(theme: Mapping[str, bytes]) -> None:
    used = [path for path in theme if path.startswith((STATIC, TEMPLATES))]
    if not used:
        raise InvalidInput(
            f"The theme has no files in {TEMPLATES} or {STATIC}, and nothing else in it is used. "
            f"Put styles in {STATIC}{THEME_SHEET}, and templates such as base.html in {TEMPLATES}."
        )
    for path in used:
        if _UNSAFE_PATH.search(path) or len(path.encode()) > 200:
            raise InvalidInput(f"The theme's {path[:200]!r} cannot be a path of the site. Give it a short, plain name.")
    if STATIC + JOINED_SHEET in theme:
        raise InvalidInput(f"The site makes {JOINED_SHEET} itself. Call the theme's {STATIC}{THEME_SHEET} instead.")
    overrides = templates_of(theme)
    _refuse_unused(theme, overrides)
    if not overrides:
        return
    for settings, full in (
        (SiteSettings(title="Sample", base_url="https://example.org/"), True),
        (SiteSettings(), False),
    ):
        renderer = Renderer(site_of(settings, _ID, Assets(theme)), overrides)
        for name in overrides:
            renderer.compile(name)
        for template, variables in _samples(full):
            if settings.base_url or not template.startswith("sitemap"):
                renderer.file(template, template, **variables)


def _refuse_unused(theme: Mapping[str, bytes], overrides: Mapping[str, str]) -> None:
    """A misnamed template or stylesheet would otherwise do nothing, without a word."""
    texts = {TEMPLATES + name: text for name, text in overrides.items()}
    texts |= {path: text_of(path, data) for path, data in theme.items() if re.fullmatch(f"{STATIC}.*[.]css", path)}
    known = [TEMPLATES + name for name in jinja2.PackageLoader("archiver").list_templates()]
    known += [STATIC + name for name in (THEME_SHEET, *built_in_sheets())]
    for path in sorted(texts.keys() - known):
        folder, name = path.partition("/")[0], posixpath.basename(path)
        if not any(name in text for other, text in texts.items() if other != path):
            names = ", ".join(posixpath.basename(other) for other in known if other.startswith(folder))
            raise InvalidInput(f"Nothing uses the theme's {path}. Delete it, or give it one of these names: {names}.")


def _samples(full: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each template's variables, with everything that is optional present, or else absent."""
    from archiver import search

    def maybe(value: Any) -> Any:
        return value if full else [] if isinstance(value, list) else None

    place = views.Place("sample", "sample.html")
    channel = views.Channel("sample", "sample.html", "feed.atom", maybe("search.html"), 1, 1, _TIME, _TIME)
    entries = [views.Entry("Sample", "sample.html", "planner", "P", 0, place, _TIME, int(full), _TIME, maybe("#"))]
    bar = views.Bar(0, 100, "October 2026", 1)
    chart = views.Chart("month", 80, [bar], bar, [(0, "2026")], maybe([50]))
    pager = views.Pager(1, "sample.html", maybe("sample.html"), maybe("sample.html"), maybe(["sample.html"]))
    years = {"2026": [views.Cell("2026-01", "sample.html", 1, 4), *[None] * 11]}
    yield "home.html", {
        "years": years if full else {},
        "channels": maybe([channel]), "entries": maybe(entries), "chart": maybe(chart),
        "first_at": maybe(_TIME), "last_at": maybe(_TIME), "is_replaced": full, "replaced_at": maybe(_TIME),
        **dict.fromkeys(("channel_count", "conversation_count", "message_count", "author_count"), int(full)),
    }  # fmt: skip
    yield "channel.html", {"channel": channel, "chart": chart, "entries": entries, "years": years}
    yield "channels.html", {"channels": maybe([channel]), "pager": pager}
    yield "month.html", {
        "channel": place, "month": _TIME[:7], "entries": maybe(entries), "continued": entries,
        "earlier": maybe(place), "later": maybe(place), "pager": pager,
    }  # fmt: skip
    for conversation in _conversations(place, full):
        yield "conversation.html", {"conversation": conversation}
    yield "moved.html", {"first": "sample.html"}
    yield "about.html", _about(full)
    posted = maybe([views.FeedEntry(_ID, "Sample", "planner", _TIME, "sample.html", "Sample")])
    yield "feed.atom", {"feed_id": _ID, "title": "Sample", "page": "index.html", "updated": _TIME, "entries": posted}
    yield "sitemap.xml", {"pages": ["index.html"]}
    yield "sitemap-index.xml", {"sitemaps": ["sitemap-top.xml"]}
    yield "verify.html", {}
    yield "404.html", {"script": ""}
    yield "search.html", dict(search.SAMPLE_CONTEXT)
    yield "lookup.html", dict(search.SAMPLE_CONTEXT)


def _conversations(place: views.Place, full: bool) -> Iterator[views.Conversation]:
    posts = [views.Post(_ID, 1, "planner", "planner", "P", 0, _TIME, None, Markup("Sample"), [], starts_day=True)]
    if full:
        parent = views.Link("replies-to", True, "#", "planner", None, None, None, None)
        retracted = views.Link("cites", False, "#", "planner", "Sample", "planner", _TIME, "planner")
        provenance = documents.ImportProvenance(
            message_id=_ID,
            sequence=1,
            importer="planner",
            imported_at=_TIME,
            source=documents.Reference(corpus_id=_OTHER, message_id=_OTHER),
            content_mode="copied",
            verification_status="unverified",
        )
        links = [parent, retracted]
        posts.append(replace(posts[0], title="Sample", links=links, more_links=True, provenance=provenance))
        posts.append(replace(posts[0], parent=parent, depth=1, starts_day=False, continues=True, corrected_at=_TIME))
    href = "sample.html"
    alone = views.Conversation(
        _ID,
        "Sample",
        _ID,
        place,
        place,
        _TIME,
        False,
        posts,
        posts,
        1,
        href,
        href,
        None,
        None,
        len(posts),
        _TIME,
        1,
        [],
        [place] * full,
    )
    yield alone
    paged = replace(alone, is_chat=full, author_count=None, title_of=None, next=href)
    yield replace(paged, pages=[(href, _TIME)] * 2)
    yield replace(paged, page=2, previous=href, message_count=None, last_at=None)


def _about(full: bool) -> dict[str, Any]:
    snapshot = documents.Snapshot(
        corpus_id=_ID, history_lineage=_ID, snapshot_version=1, at=0, record_count=0, published_at=_TIME, catalogs=()
    )
    segment = dict.fromkeys(("ordinal", "closed", "first_sequence", "last_sequence", "record_count"), 1) | {
        "sha256": _DIGEST,
        "byte_count": 1,
        "manifest_sha256": _DIGEST,
        "manifest_byte_count": 1,
    }
    if full:
        blob = documents.Blob(sha256=_DIGEST, byte_count=1)
        snapshot = replace(
            snapshot,
            at=1,
            record_count=1,
            catalogs=(documents.Span(sha256=_DIGEST, byte_count=1, first_sequence=1, last_sequence=1, record_count=1),),
            previous=blob,
            removals=blob,
            supersedes=documents.Supersedes(history_lineage=_OTHER, at=1, snapshot=blob),
            fork_ancestry=documents.ForkAncestry(
                source_corpus_id=_OTHER, source_history_lineage=_OTHER, through_sequence=1, forked_at=_TIME
            ),
        )
    return {
        "snapshot": snapshot,
        "snapshot_sha256": _DIGEST,
        "replaced_at": _TIME if full else None,
        "segments": [segment] * full,
        "removals": [(_TIME, 1)] * full,
        "corrections": [(_TIME, 1)] * full,
        "corrected_at": _TIME if full else None,
        **dict.fromkeys(("segment_count", "byte_count", "removal_count", "corrected_count"), int(full)),
    }
