"""Renders page tasks in batches, in worker processes when there are many."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

from archiver.reader.index.messages import MessageReader
from archiver.render import tables
from archiver.render.job import SiteFile, SiteJob, SiteSettings
from archiver.render.plan import PageContext, PageTask
from archiver.render.templating import Renderer, Site
from archiver.runtime.parallel import in_processes

_BATCH_BYTES = 2**20
_LARGE_BYTES = 2 * 2**20
_WORTH_WORKERS = 4000
"""Starting worker processes pays off from this many new events."""

_Batch = tuple[list[PageTask], dict[int, str]]
"""Some tasks, and the paths of the segments that they read."""

_worker: tuple[sqlite3.Connection, Renderer] | None = None
"""A worker process keeps these until it ends, and with them its prepared queries and compiled templates."""


def render_tasks(
    tasks: Iterable[PageTask], job: SiteJob, database: sqlite3.Connection, renderer: Renderer
) -> Iterator[SiteFile]:
    query = "SELECT total(record_count) FROM segments WHERE first_sequence > ?"
    (new_events,) = database.execute(query, (job.since or 0,)).fetchone()
    large: list[list[PageTask]] = []

    def with_segments(batch: list[PageTask]) -> _Batch:
        return batch, job.segments.paths(ordinal for task in batch for ordinal in task.segments)

    batches = map(with_segments, _batches(tasks, large))
    if job.jobs > 1 and new_events >= _WORTH_WORKERS:
        work = partial(_render_in_worker, job.index.path, job.settings, renderer.site, renderer.overrides)
        yield from chain.from_iterable(in_processes(work, batches, job.jobs))
    for batch in chain(batches, map(with_segments, large)):  # These are the batches that no worker took.
        yield from _render(database, job.settings, renderer, batch)


def _batches(tasks: Iterable[PageTask], large: list[list[PageTask]]) -> Iterator[list[PageTask]]:
    """Batch the tasks. Very large pages go to `large`, since workers would hold several at once, each twice."""
    pending, size = [], 0
    for task in tasks:
        if task.size > _LARGE_BYTES:
            large.append([task])
            continue
        pending.append(task)
        size += task.size
        if size >= _BATCH_BYTES:
            yield pending
            pending, size = [], 0
    yield pending


def _render_in_worker(
    index: Path, settings: SiteSettings, site: Site, overrides: Mapping[str, str], batch: _Batch
) -> list[SiteFile]:
    global _worker
    database, renderer = _worker = _worker or (tables.open_read_only(index), Renderer(site, overrides))
    return _render(database, settings, renderer, batch)


def _render(database: sqlite3.Connection, settings: SiteSettings, renderer: Renderer, batch: _Batch) -> list[SiteFile]:
    tasks, segment_paths = batch
    with closing(MessageReader(segment_paths)) as messages:
        context, files = PageContext(database, messages, settings), []
        for task in tasks:
            variables = {**task.known, **task.read(context)} if task.read else task.known
            data = renderer.render(task.path, task.template, variables)
            files.append(SiteFile(task.path, data + task.trailer.encode()))
        return files
