"""A channel's own page. It changes when the channel gains a message."""

from collections.abc import Iterator
from functools import partial

from archiver.render import lists, paths
from archiver.render.chart import activity, chart_of
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.views import ChannelSummary, Chart, ConversationEntry, Years


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    for number, name in update.changed_channels():
        yield PageTask(paths.channel(name), "channel.html", partial(_read, number))


def _read(number: int, context: PageContext) -> Variables:
    database = context.database
    name, *totals = database.execute(f"{lists.CHANNELS} WHERE number = ?", (number,)).fetchone()
    return {
        "channel": lists.channel_summary(name, *totals),
        "chart": chart_of(database, number),
        "entries": lists.recent_conversations(database, number),
        "years": lists.calendar(name, activity(database, number)),
    }


_SAMPLES = variables_of(
    "channel.html", channel=ChannelSummary, chart=Chart, entries=list[ConversationEntry], years=Years
)
KIND = PageKind(plan, _SAMPLES, folders=("channels/",))
