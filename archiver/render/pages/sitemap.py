"""Sitemaps, cut in order of arrival so that only the last ones change. Each lies in the folder that it lists."""

from collections.abc import Iterator
from functools import partial
from math import ceil

from archiver.render import paths
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of

INDEX = "sitemap.xml"
TOP = "sitemap-top.xml"
ENTRIES = 2000


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    sitemaps = [TOP]
    for folder, table, read in ("c", "site_pages", _read_conversations), ("channels", "site_lists", _read_lists):
        (count,) = update.database.execute(f"SELECT coalesce(max(number), 0) FROM {table}").fetchone()
        query = f"SELECT number FROM {table} WHERE first_sequence <= ? ORDER BY number DESC LIMIT 1"
        (published,) = update.database.execute(query, (update.since,)).fetchone() or (0,)
        for part in range(1, ceil(count / ENTRIES) + 1):
            sitemaps.append(f"{folder}/sitemap-{part}.xml")
            if published < min(part * ENTRIES, count):
                yield PageTask(sitemaps[-1], "sitemap.xml", partial(read, (part - 1) * ENTRIES))
    yield PageTask(TOP, "sitemap.xml", known={"pages": ["index.html", paths.ABOUT, paths.channel_directory()]})
    yield PageTask(INDEX, "sitemap-index.xml", known={"sitemaps": sitemaps})


def _read_conversations(after: int, context: PageContext) -> Variables:
    rows = context.database.execute(
        "SELECT c.conversation_id, p.page FROM site_pages p CROSS JOIN site_conversations c"
        " ON c.first_sequence = p.conversation WHERE p.number > ? ORDER BY p.number LIMIT ?",
        (after, ENTRIES),
    )
    return {"pages": [paths.conversation(identifier, page) for identifier, page in rows]}


def _read_lists(after: int, context: PageContext) -> Variables:
    pages = []
    for name, month, page, is_first in context.database.execute(
        "SELECT h.name, l.month, l.page,"
        " l.first_sequence = (SELECT min(sequence) FROM site_message_channels WHERE channel = l.channel)"
        " FROM site_lists l CROSS JOIN site_channels h ON h.number = l.channel"
        " WHERE l.number > ? ORDER BY l.number LIMIT ?",
        (after, ENTRIES),
    ):
        if is_first:  # A channel's own page is listed with the month in which the channel began.
            pages.append(paths.channel(name))
        pages.append(paths.month(name, month, page))
    return {"pages": pages}


_SAMPLES = variables_of("sitemap.xml", "sitemap-index.xml", pages=list[str], sitemaps=list[str])
KIND = PageKind(plan, _SAMPLES, fixed_paths=(INDEX, TOP), folders=("c/", "channels/"), needs_base_url=True)
