"""The conversations that a channel had in one month. Each page is a row of `site_lists`."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from archiver.render import labels, lists, paths
from archiver.render.earlier import TOUCHED, Dependencies
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.tables import GROWN_MEMBERSHIPS, RENAMED_CHANNELS, RETITLED
from archiver.render.views import ConversationEntry, PageLink, Pager

_FIRST_PAGES = "SELECT number FROM site_lists WHERE channel = new.channel AND page = 1"
_AFFECTED = f"""
WITH changed AS (
    -- A conversation is listed under the month of each message, and with its totals under the month of its earliest.
    SELECT list AS number FROM site_placement p NOT INDEXED CROSS JOIN site_message_channels n USING (sequence)
    CROSS JOIN site_listings e ON e.conversation = p.conversation AND e.channel = n.channel
    WHERE p.sequence > :since AND e.month = substr(p.at, 1, 7)
    UNION SELECT list FROM {GROWN_MEMBERSHIPS} b CROSS JOIN site_listings e USING (conversation, channel)
    WHERE e.month = substr(b.first_at, 1, 7)
    -- All of its months show who began it, and its preview.
    UNION SELECT list FROM {GROWN_MEMBERSHIPS} b CROSS JOIN site_listings e USING (conversation, channel)
    WHERE b.previewed > :since
    UNION SELECT list FROM site_listings WHERE conversation IN {RETITLED}
    UNION SELECT number FROM site_lists WHERE channel IN {RENAMED_CHANNELS}
), new AS (SELECT l.* FROM changed CROSS JOIN site_lists l USING (number) WHERE first_sequence > :since)
SELECT number FROM changed
-- The month's first page and the page before a new one gain links to it.
UNION SELECT l.number FROM new CROSS JOIN site_lists l
    ON l.channel = new.channel AND l.month = new.month AND l.page IN (1, new.page - 1)
-- The months on either side of a new month gain links to it.
UNION SELECT ({_FIRST_PAGES} AND month < new.month ORDER BY month DESC LIMIT 1) FROM new WHERE page = 1
UNION SELECT ({_FIRST_PAGES} AND month > new.month ORDER BY month LIMIT 1) FROM new WHERE page = 1
"""
_ENTRIES = f"""
SELECT e.earliest = b.earliest, e.messages, e.last_at, {lists.id_of("e.earliest", "e.earliest != b.earliest")},
    {lists.page_of("e.earliest")}, {lists.ENTRY_COLUMNS}
FROM site_listings e JOIN site_conversations c ON c.first_sequence = e.conversation
JOIN site_memberships b ON b.conversation = e.conversation AND b.channel = e.channel
JOIN messages f ON f.sequence = b.earliest
WHERE e.list = ? ORDER BY e.first_at, e.earliest
"""
_LISTING_TOUCHED = f"""
SELECT h.name, e.month FROM site_listings e CROSS JOIN site_channels h ON h.number = e.channel
WHERE e.conversation IN {TOUCHED}
"""
_ADJACENT_MONTHS = """
SELECT h.name, l.month, lag(l.month, 1, '') OVER months, lead(l.month, 1, '') OVER months
FROM site_lists l CROSS JOIN site_channels h ON h.number = l.channel WHERE l.page = 1
WINDOW months AS (PARTITION BY l.channel ORDER BY l.month)
"""
DEPENDENCIES = Dependencies(key_length=2, showing_touched=(_LISTING_TOUCHED,), other_facts=(_ADJACENT_MONTHS,))
"""All pages of a month have one key, since a conversation that comes or goes moves others from page to page."""


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    affected = "SELECT number FROM site_lists" if update.is_full_build else _AFFECTED
    stale = update.stale_pages(DEPENDENCIES)
    for number, name, month, page in update.database.execute(
        f"SELECT l.number, h.name, l.month, l.page FROM ({affected}) CROSS JOIN site_lists l USING (number)"
        " CROSS JOIN site_channels h ON h.number = l.channel",
        {"since": update.since},
    ):
        path, is_unchanged = paths.month(name, month, page), (name, month) not in stale
        yield PageTask(path, "month.html", partial(_read, number), is_unchanged=is_unchanged)


def _read(number: int, context: PageContext) -> Variables:
    months = "FROM site_lists WHERE channel = l.channel AND month"
    name, label, month, page, pages, earlier, later = context.database.execute(
        f"SELECT h.name, h.label, l.month, l.page, (SELECT max(page) {months} = l.month),"
        f" (SELECT max(month) {months} < l.month), (SELECT min(month) {months} > l.month)"
        " FROM site_lists l JOIN site_channels h ON h.number = l.channel WHERE l.number = ?",
        (number,),
    ).fetchone()
    channel = lists.channel_link(name, label)
    started: list[ConversationEntry] = []
    continued: list[ConversationEntry] = []
    for is_start, messages, last_at, message_id, message_page, *row in context.database.execute(_ENTRIES, (number,)):
        entry = lists.conversation_entry(channel, row)
        if is_start:
            started.append(entry)
        else:  # A conversation from another month is shown with only the part of it that lies in this one.
            path = paths.message(row[0], message_page, message_id)
            continued.append(replace(entry, path=path, replies=messages, last_at=last_at, latest=None))

    def link_to(other: str | None) -> PageLink | None:
        return PageLink(labels.month(other), paths.month(name, other)) if other and page == 1 else None

    links = {"channel": channel, "earlier": link_to(earlier), "later": link_to(later)}
    pager = lists.pager(page, pages, partial(paths.month, name, month))
    return {**links, "month": month, "entries": started, "continued": continued, "pager": pager}


_SAMPLES = variables_of(
    "month.html", channel=PageLink, earlier=PageLink | None, later=PageLink | None, month=str,
    entries=list[ConversationEntry], continued=list[ConversationEntry], pager=Pager,
)  # fmt: skip
KIND = PageKind(plan, _SAMPLES, folders=("channels/",))
