"""The home page. It shows the totals of the whole site, so every run renders it."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from archiver.render import labels, lists, paths
from archiver.render.chart import activity, chart_of
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.settings_text import render_setting
from archiver.render.tables import ALL_CHANNELS
from archiver.render.views import ChannelSummary, Chart, ConversationEntry, Years

BUSIEST_CHANNELS = 12


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    replaced_at = update.first_snapshot.snapshot.published_at if update.first_snapshot else None
    known = {"is_replaced": bool(update.archive.snapshot.supersedes), "replaced_at": replaced_at}
    yield PageTask("index.html", "home.html", _read, known)


def _read(context: PageContext) -> Variables:
    database = context.database
    channel_count, conversation_count, author_count = database.execute(
        "SELECT count(*), (SELECT count(*) FROM site_conversations), (SELECT count(*) FROM site_authors)"
        " FROM site_channels"
    ).fetchone()
    spans = database.execute("SELECT first_at, last_at FROM site_channels")
    times = [time for span in spans for time in span if not labels.is_undated(time)]
    months = activity(database, ALL_CHANNELS)
    busiest = database.execute(f"{lists.CHANNELS} ORDER BY messages DESC, number LIMIT {BUSIEST_CHANNELS}").fetchall()
    month_path = partial(paths.month, busiest[0][0]) if channel_count == 1 else paths.site_month
    return {
        "introduction": render_setting(context.settings.introduction) if context.settings.introduction else None,
        "channels": [lists.channel_summary(*row) for row in busiest],
        "channel_count": channel_count,
        "conversation_count": conversation_count,
        "message_count": sum(count for _, count in months),
        "author_count": author_count,
        "first_at": min(times, default=None),
        "last_at": max(times, default=None),
        "chart": chart_of(database, ALL_CHANNELS, month_path),
        "entries": lists.recent_conversations(database, ALL_CHANNELS),
        "years": lists.calendar(months, month_path) if months else {},
    }


_SAMPLES = variables_of(
    "home.html", channels=list[ChannelSummary], entries=list[ConversationEntry], chart=Chart | None, years=Years,
    channel_count=int, conversation_count=int, message_count=int, author_count=int,
    first_at=str | None, last_at=str | None, replaced_at=str | None, is_replaced=bool, introduction=Markup | None,
)  # fmt: skip
KIND = PageKind(plan, _SAMPLES, fixed_paths=("index.html",))
