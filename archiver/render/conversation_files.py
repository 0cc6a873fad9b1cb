"""Rendering conversation pages in batches, in worker processes when there are many."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from archiver.render import changes, labels, paths
from archiver.render.conversation import read_page
from archiver.render.frames import Frames
from archiver.render.job import SiteFile, SiteJob
from archiver.render.templating import Renderer, Site
from archiver.runtime.parallel import in_processes

_BATCH_BYTES = 2**20
_LARGE_BYTES = 2 * 2**20
_PAGE_WEIGHT = 2000
"""What a page costs apart from its messages, as bytes."""
_WORTH_WORKERS = 4000
"""New events."""

_worker: Renderer | None = None


class _Batch(NamedTuple):
    pages: list[tuple[int, int]]
    segments: dict[int, str]


def conversation_files(job: SiteJob, renderer: Renderer) -> Iterator[SiteFile]:
    database = job.index.connection
    total = changes.count(database, changes.PAGES)
    (news,) = database.execute(
        "SELECT total(record_count) FROM segments WHERE first_sequence > ?", (job.since or 0,)
    ).fetchone()
    here = partial(_render, database, renderer)
    large: list[_Batch] = []
    if job.jobs > 1 and news >= _WORTH_WORKERS:
        work = partial(_render_in_worker, job.index.path, renderer.site, renderer.overrides)
        results = in_processes(work, _batches(job, large), job.jobs)
    else:
        results = (here(batch) for batch in _batches(job, large))
    done = 0
    for files in chain(results, map(here, large)):
        yield from files
        done += len(files)
        job.progress.step("writing conversation pages", done, total)


def _batches(job: SiteJob, large: list[_Batch]) -> Iterator[_Batch]:
    """Very large pages go to `large` instead: workers would hold several at once, and each twice."""
    pages: list[tuple[int, int]] = []
    segments: set[int] = set()
    weight = 0
    for conversation, page, size, ordinals in job.index.connection.execute(
        f"SELECT conversation, page, sum(length), group_concat(DISTINCT segment) FROM {changes.PAGES}"
        " CROSS JOIN site_placement USING (conversation, page) CROSS JOIN messages USING (sequence)"
        " GROUP BY conversation, page ORDER BY conversation, page"
    ):
        needed = map(int, ordinals.split(","))
        if size > _LARGE_BYTES:
            large.append(_Batch([(conversation, page)], job.segments.paths(needed)))
            continue
        pages.append((conversation, page))
        segments.update(needed)
        weight += size + _PAGE_WEIGHT
        if weight >= _BATCH_BYTES:
            yield _Batch(pages, job.segments.paths(segments))
            pages, segments, weight = [], set(), 0
    if pages:
        yield _Batch(pages, job.segments.paths(segments))


def _render_in_worker(index: Path, site: Site, overrides: Mapping[str, str], batch: _Batch) -> list[SiteFile]:
    global _worker
    _worker = _worker or Renderer(site, overrides)
    with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)) as database:
        labels.define_start_of(database)
        return _render(database, _worker, batch)


def _render(database: sqlite3.Connection, renderer: Renderer, batch: _Batch) -> list[SiteFile]:
    files = []
    with Frames(batch.segments) as frames, database:
        database.execute("BEGIN")  # One lock for the batch, instead of one for each query.
        for first, page in batch.pages:
            conversation = read_page(database, frames, first, page)
            path = paths.conversation(conversation.conversation_id, page)
            files.append(renderer.file(path, "conversation.html", conversation=conversation))
    return files


def forwarding_files(job: SiteJob, renderer: Renderer) -> Iterator[SiteFile]:
    """Pages beyond a conversation's last, for links made before a takedown shortened it.

    The archive does not say where removed messages stood. Each can have cost one page, so a conversation gets a spare
    page for each, but no more than would make it about ten times as long as it is.
    """
    removed = sum(len(removal.message_ids) for removal in job.archive.removals())
    if not removed:
        return

    def reach(pages: int, messages: int, size: int) -> int:
        return pages + min(removed, messages // 20 + size // 2**16)

    for identifier, pages, messages, size, pages_before, new_messages, new_size in job.index.connection.execute(
        "SELECT c.conversation_id, c.pages, c.messages, c.bytes, min(p.page) - 1, count(*), sum(m.length)"
        " FROM site_placement p NOT INDEXED CROSS JOIN messages m USING (sequence)"
        " CROSS JOIN site_conversations c ON c.first_sequence = p.conversation"
        " WHERE p.sequence > ? GROUP BY p.conversation",
        (job.since or 0,),
    ):
        written = max(pages, reach(pages_before, messages - new_messages, size - new_size))
        for page in range(written + 1, reach(pages, messages, size) + 1):
            first = paths.conversation_file(identifier)
            yield renderer.file(paths.conversation(identifier, page), "moved.html", first=first)
