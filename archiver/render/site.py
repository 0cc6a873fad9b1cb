"""The whole site, or the part of it that new events change."""

from collections.abc import Generator, Mapping

from archiver import search
from archiver.render import about, catalogue, changes, feeds, labels, lists, not_found, paths, sitemaps
from archiver.render.assets import Assets
from archiver.render.conversation_files import conversation_files, forwarding_files
from archiver.render.job import Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.render.templating import Renderer, site_of, templates_of

FOLDERS = ("c/", "channels/", "lookup/", "search/", "static/", "theme/")
"""Every folder that the site writes to. After a full build, files of ours in them that it did not give are deleted."""


def fixed_paths(settings: SiteSettings) -> list[str]:
    """The files that every site needs, whatever its events. 404.html is not one, since the operator may have theirs."""
    pages = ["index.html", about.PATH, "verify.html", "search.html", "lookup.html", paths.channel_directory()]
    maps = [sitemaps.INDEX, sitemaps.TOP] if settings.base_url else []
    return [*pages, feeds.SITE_FEED, "search-index.txt", *maps, *Assets({}).files()]


def check_theme(theme: Mapping[str, bytes]) -> None:
    """Raise `InvalidInput` for a theme that cannot be rendered."""
    from archiver.render.theme import try_theme

    try_theme(theme)


def build(job: SiteJob) -> Generator[SiteFile | Obsolete, None, None]:
    """Every file whose bytes may differ between `job.since` and now, each once; all files if `since` is None."""
    database, assets = job.index.connection, Assets(job.theme)
    labels.define_start_of(database)
    catalogue.catch_up(job.index)
    labels.name_untitled(database, job.segments)
    changes.find(database, job.since)
    renderer = Renderer(site_of(job.settings, job.archive.identity.corpus_id, assets), templates_of(job.theme))
    if job.since is None:
        yield from map(SiteFile._make, assets.files().items())
        yield renderer.file("verify.html", "verify.html")
        yield not_found.not_found(renderer)
    yield from conversation_files(job, renderer)
    yield from forwarding_files(job, renderer)
    yield from lists.month_files(database, renderer)
    yield from lists.channel_files(database, renderer)
    yield from lists.directory_files(database, renderer)
    yield from feeds.feed_files(job, renderer)
    yield from sitemaps.sitemap_files(job, renderer)
    yield from search.build(job)
    context = search.page_context(job)
    yield renderer.file("search.html", "search.html", **context)
    yield renderer.file("lookup.html", "lookup.html", **context)
    first = about.replacement(job.archive)
    yield about.about(job, renderer, first)
    replaced_at = first.snapshot.published_at if first else None
    yield lists.home(database, renderer, replaced_at, is_replaced=bool(job.archive.snapshot.supersedes))
