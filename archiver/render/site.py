"""Builds a site in three stages: update the index, plan which files the new events affect, and render each file."""

from collections.abc import Generator, Mapping
from contextlib import closing
from importlib import import_module

from archiver.render import host_headers, pages, placement, redirects, samples, search_files, tables
from archiver.render.assets import Assets
from archiver.render.job import Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.render.plan import PageKind, SiteUpdate
from archiver.render.tasks import render_tasks
from archiver.render.templating import Renderer, site_of, templates_of
from archiver.render.theme import check_blocks, check_theme_files
from archiver.render.version import page_modules
from archiver.search import listing

_MODULES = [import_module(f"{pages.__name__}.{name}") for name in page_modules()]
KINDS: list[PageKind] = [module.KIND for module in _MODULES if hasattr(module, "KIND")]
FOLDERS = tuple(
    sorted({"lookup/", "search/", "static/", "theme/", redirects.FOLDER}.union(*(kind.folders for kind in KINDS)))
)
"""Every folder that the site writes to. After a full build, our files in them that it did not yield are deleted."""


def build(job: SiteJob) -> Generator[SiteFile | Obsolete, None, None]:
    """Yield each file whose bytes may differ between `job.since` and now, or every file if `since` is None.

    No append takes a page away, so these files include any that an interrupted run may have written.
    """
    placement.update_tables(job.index.connection, job.segments)

    # From here on the index is read-only, so the order of the kinds and of their tasks does not matter.
    with closing(tables.open_read_only(job.index.path)) as database:
        update = SiteUpdate(database, job.archive, job.settings, job.since or 0, job.since is None, job.progress)
        kinds, assets = _kinds_for(job.settings), Assets(job.theme)
        tasks = (task for kind in kinds for task in kind.plan(update))

        renderer = Renderer(site_of(job.settings, job.archive.identity.corpus_id, assets), templates_of(job.theme))
        if update.is_full_build:
            yield from map(SiteFile._make, assets.files().items())
            yield from (Obsolete(path) for kind in KINDS if kind not in kinds for path in kind.fixed_paths)
        yield from render_tasks(tasks, job, database, renderer)
        yield from search_files.build(job, database)
        yield from redirects.build(update)
        yield from host_headers.build(update)


def fixed_paths(settings: SiteSettings) -> list[str]:
    """Return the files that every site needs, whatever its events. The home page comes first."""
    paths = [path for kind in _kinds_for(settings) for path in kind.fixed_paths]
    return [*sorted(paths, key=lambda path: path != "index.html"), listing.PATH, *Assets({}).files()]


def check_theme(theme: Mapping[str, bytes]) -> None:
    """Compile a theme's templates and render each kind of page from samples. Raise `InvalidInput` if that fails."""
    check_theme_files(theme)
    if not (overrides := templates_of(theme)):
        return
    for settings in SiteSettings(title="Sample", base_url="https://example.org/", contact="Sample"), SiteSettings():
        renderer = Renderer(site_of(settings, samples.ID, Assets(theme)), overrides)
        check_blocks(renderer)
        for kind in _kinds_for(settings):
            for template, variables in kind.samples(settings.base_url is not None):
                renderer.render(template, template, variables)


def _kinds_for(settings: SiteSettings) -> list[PageKind]:
    return [kind for kind in KINDS if settings.base_url or not kind.needs_base_url]
