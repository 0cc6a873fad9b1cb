"""Renders page tasks in batches, in worker processes when there are many."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from archiver.reader.index.messages import MessageReader
from archiver.render import tables
from archiver.render.job import SiteFile, SiteJob
from archiver.render.plan import PageContext, PageTask
from archiver.render.templating import Renderer, Site
from archiver.runtime.parallel import in_processes

_BATCH_BYTES = 2**20
_LARGE_BYTES = 2 * 2**20
_WORTH_WORKERS = 4000
"""Starting worker processes pays off from this many new events."""

_worker_renderer: Renderer | None = None


class _Batch(NamedTuple):
    tasks: list[PageTask]
    segment_paths: dict[int, str]


def render_tasks(
    tasks: Iterable[PageTask], job: SiteJob, database: sqlite3.Connection, renderer: Renderer
) -> Iterator[SiteFile]:
    query = "SELECT total(record_count) FROM segments WHERE first_sequence > ?"
    (new_events,) = database.execute(query, (job.since or 0,)).fetchone()
    render_here = partial(_render, database, renderer)
    large: list[_Batch] = []
    batches = _batches(tasks, job, large)
    if job.jobs > 1 and new_events >= _WORTH_WORKERS:
        work = partial(_render_in_worker, job.index.path, renderer.site, renderer.overrides)
        yield from chain.from_iterable(in_processes(work, batches, job.jobs))
    else:
        yield from chain.from_iterable(map(render_here, batches))
    yield from chain.from_iterable(map(render_here, large))


def _batches(tasks: Iterable[PageTask], job: SiteJob, large: list[_Batch]) -> Iterator[_Batch]:
    """Batch the tasks. Very large pages go to `large`, since workers would hold several at once, each twice."""

    def batch_of(tasks: list[PageTask]) -> _Batch:
        return _Batch(tasks, job.segments.paths(ordinal for task in tasks for ordinal in task.segments))

    pending: list[PageTask] = []
    size = 0
    for task in tasks:
        if task.size > _LARGE_BYTES:
            large.append(batch_of([task]))
            continue
        pending.append(task)
        size += task.size
        if size >= _BATCH_BYTES:
            yield batch_of(pending)
            pending, size = [], 0
    yield batch_of(pending)


def _render_in_worker(index: Path, site: Site, overrides: Mapping[str, str], batch: _Batch) -> list[SiteFile]:
    global _worker_renderer
    _worker_renderer = _worker_renderer or Renderer(site, overrides)
    with closing(tables.open_read_only(index)) as database:
        return _render(database, _worker_renderer, batch)


def _render(database: sqlite3.Connection, renderer: Renderer, batch: _Batch) -> list[SiteFile]:
    with closing(MessageReader(batch.segment_paths)) as messages:
        context, files = PageContext(database, messages), []
        for task in batch.tasks:
            variables = {**task.known, **task.read(context)} if task.read else task.known
            data = renderer.render(task.path, task.template, variables)
            files.append(SiteFile(task.path, data + task.trailer.encode()))
        return files
