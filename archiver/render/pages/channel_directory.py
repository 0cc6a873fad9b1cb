"""The list of all channels, paged in order of arrival."""

from collections.abc import Iterator
from functools import partial
from math import ceil

from archiver.render import lists, paths
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.views import ChannelSummary, Pager

ENTRIES = 500


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    pages = {1}  # The first page links to all the others.
    for number, *_ in update.changed_channels():
        # A new channel may begin a page, and then the page with the channel before it gains a link.
        pages |= {ceil(number / ENTRIES), ceil((number - 1) / ENTRIES) or 1}
    for page in sorted(pages):
        yield PageTask(paths.channel_directory(page), "channels.html", partial(_read, page))


def _read(page: int, context: PageContext) -> Variables:
    (count,) = context.database.execute("SELECT coalesce(max(number), 1) FROM site_channels").fetchone()
    query = f"{lists.CHANNELS} WHERE number > ? ORDER BY number LIMIT {ENTRIES}"
    channels = [lists.channel_summary(*row) for row in context.database.execute(query, ((page - 1) * ENTRIES,))]
    channels.sort(key=lambda channel: channel.name.casefold())
    return {"channels": channels, "pager": lists.pager(page, ceil(count / ENTRIES), paths.channel_directory)}


_SAMPLES = variables_of("channels.html", channels=list[ChannelSummary], pager=Pager)
KIND = PageKind(plan, _SAMPLES, fixed_paths=(paths.channel_directory(),), folders=("channels/",))
