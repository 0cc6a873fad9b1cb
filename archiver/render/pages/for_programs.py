"""The files that only programs read: llms.txt, and the table of channels and replies that the Python reader uses."""

from collections.abc import Iterator
from functools import partial

from archiver.format.canonical import encode
from archiver.format.events import REPLIES_TO
from archiver.protocol.channels import TOTALS_PATH, ChannelTotals, SiteTotals, name_crc
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.tables import IS_LATER_REPLY

_LATER_REPLY_EVENTS = f"""
SELECT source, sequence FROM relationships INDEXED BY site_later_replies WHERE {IS_LATER_REPLY}
UNION ALL
SELECT source, x.sequence FROM retractions x CROSS JOIN relationships r ON r.sequence = x.relationship WHERE kind = ?1
ORDER BY 1, 2
"""


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    snapshot = update.archive.snapshot
    yield PageTask(TOTALS_PATH, "totals.txt", partial(_read_totals, snapshot.history_lineage, snapshot.at))
    if update.is_full_build:  # The file quotes no message, so neither an append nor a takedown outdates it.
        yield PageTask("llms.txt", "llms.txt", known={"introduction": update.settings.introduction})


def _read_totals(lineage: str, at: int, context: PageContext) -> Variables:
    rows = context.database.execute(
        "SELECT (SELECT min(first_sequence) FROM site_lists WHERE channel = h.number), name, renamed,"
        " conversations, messages, first_at, last_at FROM site_channels h ORDER BY number"
    )
    channels = [ChannelTotals(first, name_crc(name), renamed or first, *rest) for first, name, renamed, *rest in rows]
    replies = context.database.execute(_LATER_REPLY_EVENTS, (REPLIES_TO,)).fetchall()
    return {"totals": encode(SiteTotals(1, lineage, at, channels, replies)).decode()}


# llms.txt is not a fixed path, because the operator may have their own.
KIND = PageKind(plan, variables_of("llms.txt", introduction=str | None), fixed_paths=(TOTALS_PATH,))
