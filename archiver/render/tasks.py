"""The tasks into which a site is divided. A worker runs a task from the index and the segments alone."""

import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from archiver.reader.index.messages import MessageReader
from archiver.reader.index.segments import SegmentFiles, stored_segments
from archiver.render import ownership, tables
from archiver.render.job import Kept, SiteFile, SiteJob, SiteSettings
from archiver.render.plan import PageContext, PageTask, Together, Variables
from archiver.render.templating import Renderer, Site
from archiver.runtime.batches import batches
from archiver.runtime.workers import PerWorker

TASK_BYTES = 2**20
"""Files of about this size together are worth sending to a worker."""


class TaskContext(NamedTuple):
    database: sqlite3.Connection
    """The index, up to date and read-only."""
    segments: SegmentFiles
    renderer: Renderer
    settings: SiteSettings


class FileTask(NamedTuple):
    """Makes some files. A task may be sent to another machine, so everything in it must be picklable."""

    paths: Sequence[str]
    make: Callable[[TaskContext], Iterable[SiteFile]]
    size: int
    """An estimate of the files' bytes, by which tasks are batched."""

    @classmethod
    def of(cls, file: SiteFile) -> "FileTask":
        """Wrap a file that planning has made already."""
        return cls([file.path], partial(_ready_made, file), len(file.data))


def _ready_made(file: SiteFile, context: TaskContext) -> list[SiteFile]:
    return [file]


def files_of(tasks: Iterable[FileTask], context: TaskContext) -> Iterator[SiteFile]:
    """Run the tasks, and yield their files exactly as they are stored."""
    for task in tasks:
        yield from (SiteFile(path, ownership.stamped(path, data)) for path, data in task.make(context))


def context_per_worker(
    job: SiteJob, database: sqlite3.Connection, site: Site, overrides: Mapping[str, str]
) -> PerWorker[TaskContext]:
    """A worker keeps its context until the job ends, and with it its prepared queries and compiled templates."""
    workers, files = job.workers, job.segments.files
    own = TaskContext(database, files.get(), Renderer(site, overrides), job.settings)
    index = workers.shared_file(job.index.path)
    return workers.per_worker(own, partial(_open_context, index, files, site, overrides, job.settings))


def _open_context(
    index: PerWorker[Path],
    files: PerWorker[SegmentFiles],
    site: Site,
    overrides: Mapping[str, str],
    settings: SiteSettings,
) -> TaskContext:
    return TaskContext(tables.open_read_only(index.get()), files.get(), Renderer(site, overrides), settings)


def page_tasks(pages: Iterable[PageTask], stored: Container[str]) -> Iterator[FileTask | Kept]:
    """Batch the pages, except for the unchanged ones that the destination has."""
    for batch in batches(pages, attrgetter("size"), TASK_BYTES):
        changed = [page for page in batch if not (page.is_unchanged and page.path in stored)]
        if len(changed) < len(batch):
            yield Kept([page.path for page in batch if page.is_unchanged and page.path in stored])
        if changed:
            yield FileTask(
                [page.path for page in changed], partial(_render, changed), sum(page.size for page in changed)
            )


def _render(pages: list[PageTask], context: TaskContext) -> list[SiteFile]:
    """Read all pages before rendering any. Doing one kind of work at a time suits the processor's caches."""
    database = context.database
    paths = context.segments.paths(stored_segments(database, (one for page in pages for one in page.segments)))
    with closing(MessageReader(paths)) as messages:
        variables = list(_read(pages, PageContext(database, messages, context.settings)))
    return [
        SiteFile(
            page.path, context.renderer.render(page.path, page.template, {**page.known, **own}) + page.trailer.encode()
        )
        for page, own in zip(pages, variables, strict=True)
    ]


def _read(pages: list[PageTask], inputs: PageContext) -> Iterator[Variables]:
    reads: list[Any] = [page.read for page in pages]
    for read_all, group in groupby(reads, lambda read: isinstance(read, Together) and read.read_all):
        if read_all:
            yield from read_all([read.key for read in group], inputs)
        else:
            yield from (read(inputs) if read else {} for read in group)
