"""Sitemaps, cut in order of arrival so that only the last ones change. Each lies in the folder that it lists."""

import sqlite3
from collections.abc import Iterator
from math import ceil

from archiver.render import paths
from archiver.render.job import Obsolete, SiteFile, SiteJob
from archiver.render.templating import Renderer

INDEX = "sitemap.xml"
TOP = "sitemap-top.xml"
ENTRIES = 2000


def sitemap_files(job: SiteJob, renderer: Renderer) -> Iterator[SiteFile | Obsolete]:
    if not job.settings.base_url:
        if job.since is None:
            yield from map(Obsolete, (INDEX, TOP))
        return
    database, sitemaps = job.index.connection, [TOP]
    for folder, table, listed in (("c", "site_pages", _conversations), ("channels", "site_lists", _lists)):
        (count,) = database.execute(f"SELECT coalesce(max(number), 0) FROM {table}").fetchone()
        query = f"SELECT number FROM {table} WHERE first_sequence <= ? ORDER BY number DESC LIMIT 1"
        (written,) = database.execute(query, (job.since or 0,)).fetchone() or (0,)
        for part in range(1, ceil(count / ENTRIES) + 1):
            sitemaps.append(f"{folder}/sitemap-{part}.xml")
            if written < min(part * ENTRIES, count):
                yield renderer.file(sitemaps[-1], "sitemap.xml", pages=list(listed(database, (part - 1) * ENTRIES)))
    yield renderer.file(TOP, "sitemap.xml", pages=["index.html", "about.html", paths.channel_directory()])
    yield renderer.file(INDEX, "sitemap-index.xml", sitemaps=sitemaps)


def _conversations(database: sqlite3.Connection, after: int) -> Iterator[str]:
    for identifier, page in database.execute(
        "SELECT c.conversation_id, p.page FROM site_pages p CROSS JOIN site_conversations c"
        " ON c.first_sequence = p.conversation WHERE p.number > ? ORDER BY p.number LIMIT ?",
        (after, ENTRIES),
    ):
        yield paths.conversation(identifier, page)


def _lists(database: sqlite3.Connection, after: int) -> Iterator[str]:
    """A channel's own page is listed with the month in which it began."""
    for name, month, page, is_first in database.execute(
        "SELECT h.name, l.month, l.page,"
        " l.first_sequence = (SELECT min(sequence) FROM site_message_channels WHERE channel = l.channel)"
        " FROM site_lists l CROSS JOIN site_channels h ON h.number = l.channel"
        " WHERE l.number > ? ORDER BY l.number LIMIT ?",
        (after, ENTRIES),
    ):
        if is_first:
            yield paths.channel(name)
        yield paths.month(name, month, page)
