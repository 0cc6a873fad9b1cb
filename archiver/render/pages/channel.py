"""A channel's own page. It changes when the channel gains a message."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from archiver.render import labels, lists, paths
from archiver.render.body import render_body
from archiver.render.chart import activity, chart_of
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.settings_text import for_channel, render_setting
from archiver.render.views import ChannelSummary, Chart, ConversationEntry, Years


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    for number, name, _ in update.changed_channels():
        yield PageTask(paths.channel(name), "channel.html", partial(_read, number))
        # A renamed channel keeps its folder. Each later name forwards there, unless another channel has that name.
        query = "SELECT name FROM site_aliases WHERE channel = ? AND name NOT IN (SELECT name FROM site_channels)"
        for (alias,) in update.database.execute(query, (number,)):
            yield PageTask(paths.channel(alias), "renamed.html", partial(_read, number))
    named = {*update.settings.channel_descriptions, *update.settings.posting_addresses} - {""}
    for name in sorted(named) if update.is_full_build else ():
        if not update.database.execute("SELECT 1 FROM site_channels WHERE ? IN (name, label)", (name,)).fetchone():
            update.progress.note(f"The site settings name a channel {name!r}, but the archive has none of that name.")


def _read(number: int, context: PageContext) -> Variables:
    database = context.database
    name, label, *totals = database.execute(f"{lists.CHANNELS} WHERE number = ?", (number,)).fetchone()
    (exported,) = database.execute("SELECT description FROM site_channels WHERE number = ?", (number,)).fetchone()
    if given := for_channel(context.settings.channel_descriptions, name, label):
        introduction = render_setting(given, root="../../")
    else:  # An export's description is a stranger's text, like a message.
        introduction = render_body(exported, "text/markdown") if exported.strip() else Markup()
    return {
        "channel": lists.channel_summary(name, label, *totals),
        "introduction": introduction,
        "first_name": labels.channel(name) if name != label else None,
        "chart": chart_of(database, number, partial(paths.month, name)),
        "entries": lists.recent_conversations(database, number),
        "years": lists.calendar(activity(database, number), partial(paths.month, name)),
    }


_SAMPLES = variables_of(
    "channel.html", "renamed.html", channel=ChannelSummary, introduction=Markup, first_name=str | None,
    chart=Chart | None, entries=list[ConversationEntry], years=Years,
)  # fmt: skip
KIND = PageKind(plan, _SAMPLES, folders=("channels/",))
