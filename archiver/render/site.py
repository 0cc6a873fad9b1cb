"""Builds a site in three stages: update the index, plan which files the new events affect, and make each file."""

import sqlite3
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from operator import attrgetter

from archiver.reader.in_workers import reading_in_workers
from archiver.reader.index.segments import LocalSegments
from archiver.render import (
    host_headers,
    lookup_files,
    pages,
    redirects,
    run_digests,
    samples,
    search_files,
    search_plan,
    tables,
    tasks,
    updating,
)
from archiver.render.assets import Assets
from archiver.render.job import Kept, Obsolete, SiteFile, SiteJob, SiteSettings
from archiver.render.plan import PageKind, SiteUpdate
from archiver.render.search_files import SearchBuild
from archiver.render.tasks import FileTask
from archiver.render.templating import Renderer, site_of, templates_of
from archiver.render.theme import check_blocks, check_theme_files
from archiver.render.version import page_modules
from archiver.runtime.batches import batches
from archiver.runtime.exchange import Exchange, FolderExchange
from archiver.runtime.workers import local_workers
from archiver.search import listing
from archiver.search.runs import IndexRun

WORTH_WORKERS = 4000
"""Starting worker processes pays off from this many new events."""
_SHARE_FOR_A_CLUSTER = 20
"""Each worker of a cluster gets a copy of the whole index, which pays off if one event in this many is new."""

_MODULES = [import_module(f"{pages.__name__}.{name}") for name in page_modules()]
KINDS: list[PageKind] = [module.KIND for module in _MODULES if hasattr(module, "KIND")]
FOLDERS = tuple(
    sorted({"lookup/", "search/", "static/", "theme/", redirects.FOLDER}.union(*(kind.folders for kind in KINDS)))
)
"""Every folder that the site writes to. After a full build, our files in them that it did not yield are deleted."""


@contextmanager
def with_workers(job: SiteJob, locked: str | None = None) -> Iterator[SiteJob]:
    """Yield the job with the workers that suit the amount of work: a cluster's, processes, or none."""
    query = "SELECT total(record_count) FROM segments WHERE first_sequence > ?"
    (new_events,) = job.index.connection.execute(query, (job.since or 0,)).fetchone()
    is_large = new_events >= max(WORTH_WORKERS, job.archive.snapshot.record_count // _SHARE_FOR_A_CLUSTER)
    if job.cluster and (job.since is None or is_large):
        starting = job.cluster.workers(locked)
    else:
        starting = local_workers(job.jobs if new_events >= WORTH_WORKERS else 1)
    with reading_in_workers(job.archive), starting as workers:
        yield replace(job, segments=LocalSegments(job.archive, job.index, job.segments.scratch, workers))


@contextmanager
def build(job: SiteJob, bucket: Exchange | None = None) -> Iterator["Build"]:
    """Bring the index up to date. `bucket` is where workers without a common disk may leave data for each other."""
    local = FolderExchange(job.segments.scratch) if job.workers.count > 1 else None
    search = SearchBuild(job, local if job.workers.shares_disk else bucket)
    # The workers index the texts while this process places the messages and plans the pages.
    index_texts = partial(search.index_texts, search_plan.unnamed_search_runs(job))
    updating.update_tables(job.index.connection, job.segments, job.earlier, index_texts)
    run_digests.update_table(job.index.connection)
    with closing(tables.open_read_only(job.index.path)) as database:
        yield Build(job, database, search)


class Build:
    """Plans the tasks of a site. The index is read-only by now, so their order does not change any file."""

    def __init__(self, job: SiteJob, database: sqlite3.Connection, search: SearchBuild) -> None:
        self._job, self._database, self._search = job, database, search
        self._assets = Assets(job.theme)
        site = site_of(job.settings, job.archive.identity.corpus_id, self._assets)
        self.context = tasks.context_per_worker(job, database, site, templates_of(job.theme))

    def plan(self, stored: Collection[str] = ()) -> Iterator[FileTask | Kept | Obsolete]:
        """Yield tasks for each file whose bytes may differ between `job.since` and now, or for all if that is None.

        `stored` has the destination's paths. No append takes a page away, so the files include any that an interrupted
        run may have written.
        """
        job, database, kinds = self._job, self._database, _kinds_for(self._job.settings)
        since, stored = job.since or 0, stored if job.earlier else ()
        update = SiteUpdate(database, job.archive, job.settings, since, job.since is None, job.progress, job.earlier)
        if update.is_full_build:
            yield from (FileTask.of(SiteFile(*file)) for file in self._assets.files().items())
            yield from (Obsolete(path) for kind in KINDS if kind not in kinds for path in kind.fixed_paths)

        runs = search_plan.plan(job, database)
        new_runs = yield from _unless_stored(runs.search, search_files.paths_of, stored)
        new_lookup_runs = yield from _unless_stored(runs.lookup, lookup_files.paths_of, stored)
        yield from self._search.first_tasks(new_runs, self.context)
        yield from lookup_files.tasks(new_lookup_runs)
        yield from tasks.page_tasks((task for kind in kinds for task in kind.plan(update)), stored)
        yield from self._search.last_tasks(new_runs)
        for item in chain([runs.listing], runs.obsolete, redirects.build(update), host_headers.build(update)):
            yield item if isinstance(item, Obsolete) else FileTask.of(item)

    def batches(self, some: Iterable[FileTask]) -> Iterator[list[FileTask]]:
        """Without workers, batches are large, because a bucket takes a batch's files in parallel."""
        return batches(some, attrgetter("size"), tasks.TASK_BYTES if self._job.workers.count > 1 else None)


def _unless_stored(
    runs: list[IndexRun], paths_of: Callable[[IndexRun], list[str]], stored: Collection[str]
) -> Generator[Kept, None, list[IndexRun]]:
    """Keep each run whose files are all there, since its name stands for its content. Return the others."""
    lacking = []
    for run in runs:
        if stored and all(path in stored for path in paths_of(run)):
            yield Kept(paths_of(run))
        else:
            lacking.append(run)
    return lacking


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
