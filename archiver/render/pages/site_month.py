"""The channels that were active in one month. The home page's chart and calendar lead here if there are several."""

from collections.abc import Iterator
from functools import partial

from archiver.render import labels, paths
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.tables import ALL_CHANNELS, RENAMED_CHANNELS
from archiver.render.views import PageLink

ENTRIES = 500
_MONTHS = "SELECT period FROM site_activity WHERE is_day = 0 AND channel"
_AFFECTED = f"SELECT substr(at, 1, 7) FROM site_placement WHERE sequence > :since UNION {_MONTHS} IN {RENAMED_CHANNELS}"


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    query = "SELECT min(sequence) FROM site_message_channels WHERE channel = 2"
    (second_channel_began,) = update.database.execute(query).fetchone()
    if second_channel_began:
        affected = f"{_MONTHS} = {ALL_CHANNELS}" if second_channel_began > update.since else _AFFECTED
        for (month,) in update.database.execute(affected, {"since": update.since}):
            yield PageTask(paths.site_month(month), "site-month.html", partial(_read, month), {"month": month})


def _read(month: str, context: PageContext) -> Variables:
    rows = context.database.execute(
        "SELECT h.name, h.label, a.messages FROM site_activity a CROSS JOIN site_channels h ON h.number = a.channel"
        f" WHERE a.is_day = 0 AND a.period = ? ORDER BY a.messages DESC, h.number LIMIT {ENTRIES + 1}",
        (month,),
    )
    channels = [(PageLink(labels.channel(label), paths.month(name, month)), count) for name, label, count in rows]
    return {"channels": channels[:ENTRIES], "has_more": len(channels) > ENTRIES}


_SAMPLES = variables_of("site-month.html", month=str, channels=list[tuple[PageLink, int]], has_more=bool)
KIND = PageKind(plan, _SAMPLES, folders=("channels/",))
