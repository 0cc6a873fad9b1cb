"""The conversations of each person who wrote more than one message.

An entry shows only what that person wrote in a conversation, so other people's replies leave the page alone. Someone
with more conversations than fit has their latest on their own page, and all of them on numbered pages in order of
arrival.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil

from archiver.render import labels, lists, paths
from archiver.render.earlier import TOUCHED, Dependencies
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.tables import HEADING, RENAMED_CHANNELS, RETITLED
from archiver.render.views import AuthorSummary, AuthorTotals, ConversationEntry, PageLink, Pager

ENTRIES = 100
RECENT = 50
_ENTRY_BYTES = 600

_AFFECTED = f"""
WITH written AS (
    SELECT author, conversation FROM site_placement NOT INDEXED WHERE sequence > :since
    UNION SELECT p.author, p.conversation FROM site_message_channels n CROSS JOIN site_placement p USING (sequence)
    WHERE n.channel IN {RENAMED_CHANNELS}
    UNION SELECT author, conversation FROM site_placement WHERE conversation IN {RETITLED}
)
SELECT a.number, a.identity, a.conversations, a.renamed > :since,
    group_concat(DISTINCT (t.position - 1) / :entries + 1), min(CASE WHEN t.first_sequence > :since THEN t.position END)
FROM written CROSS JOIN site_contributions t USING (author, conversation)
CROSS JOIN site_authors a ON a.number = t.author WHERE a.second_sequence GROUP BY a.number
"""
_ALL = "SELECT number, identity, conversations, 1, '', NULL FROM site_authors WHERE second_sequence"
_ENTRIES = f"""
SELECT c.conversation_id, {HEADING}, c.channel_number, t.first_at, t.messages, t.last_at,
    CASE c.source WHEN 'mail' THEN '' ELSE (SELECT words FROM site_openings WHERE sequence = t.earliest) END,
    {lists.page_of("t.earliest")}, f.message_id,
    {lists.page_of("t.latest")}, {lists.id_of("t.latest", "t.latest != t.earliest")}
FROM site_contributions t CROSS JOIN site_conversations c ON c.first_sequence = t.conversation
CROSS JOIN messages f ON f.sequence = t.earliest
WHERE t.author = ? {{}} ORDER BY t.last_at DESC, t.conversation DESC {{}}
"""
_LATEST = _ENTRIES.format("", "LIMIT ?")
_NUMBERED = _ENTRIES.format("AND t.position BETWEEN ? AND ?", "")
_CHANNEL = "SELECT name, label FROM site_channels WHERE number = ?"
_SHOWING_TOUCHED = f"""
SELECT a.identity, {{}} FROM (SELECT DISTINCT author, conversation FROM site_placement WHERE conversation IN {TOUCHED})
CROSS JOIN site_contributions t USING (author, conversation) CROSS JOIN site_authors a ON a.number = t.author
"""
_PAGE = "(t.position - 1) / :entries + 1"
_ON_NUMBERED_PAGES = f"""
SELECT a.identity, {_PAGE}, a.name, a.conversations > ({_PAGE}) * :entries, t.conversation
FROM site_authors a CROSS JOIN site_contributions t ON t.author = a.number WHERE a.conversations > :entries
"""
DEPENDENCIES = Dependencies(
    key_length=2,
    showing_touched=(_SHOWING_TOUCHED.format(0), _SHOWING_TOUCHED.format(_PAGE)),
    other_facts=(_ON_NUMBERED_PAGES,),
)


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    if not update.settings.author_pages:
        return
    rows = update.database.execute(
        _ALL if update.is_full_build else _AFFECTED, {"since": update.since, "entries": ENTRIES}
    )
    stale = update.stale_pages(DEPENDENCIES, entries=ENTRIES)
    for number, identity, conversations, is_renamed, changed_pages, first_new in rows:
        pages = {0}
        if conversations > ENTRIES and is_renamed:
            pages.update(range(1, ceil(conversations / ENTRIES) + 1))
        elif conversations > ENTRIES:
            pages.update(map(int, changed_pages.split(",")))
            if first_new:  # The page that was the last one may gain a link to the next.
                pages.add(ceil((first_new - 1) / ENTRIES))
        size = 3000 + _ENTRY_BYTES * min(conversations, ENTRIES)
        for page in sorted(pages):
            path, is_unchanged = paths.author(identity, page), (identity, page) not in stale
            yield PageTask(path, "author.html", partial(_read, number, page), size=size, is_unchanged=is_unchanged)


def _read(number: int, page: int, context: PageContext) -> Variables:
    query = "SELECT identity, name, conversations, messages, first_at, last_at FROM site_authors WHERE number = ?"
    identity, name, conversations, messages, first_at, last_at = context.database.execute(query, (number,)).fetchone()
    _, name, initials, colour = labels.byline(name)
    pages = ceil(conversations / ENTRIES)
    if page:
        rows = context.database.execute(_NUMBERED, (number, (page - 1) * ENTRIES + 1, page * ENTRIES))
    else:
        rows = context.database.execute(_LATEST, (number, ENTRIES if pages == 1 else RECENT))
    entries = []
    channels: dict[int, PageLink] = {}
    for identifier, title, channel, began, count, ended, preview, first_page, first_id, last_page, last_id in rows:
        path = paths.message(identifier, first_page, first_id)
        latest = paths.message(identifier, last_page, last_id) if last_id else path
        if channel not in channels:
            channels[channel] = lists.channel_link(*context.database.execute(_CHANNEL, (channel,)).fetchone())
        title, link = labels.title(title), channels[channel]
        preview = "" if preview == title else preview
        entries.append(
            ConversationEntry(title, path, name, initials, colour, link, began, count, ended, latest, preview)
        )
    page_path = partial(paths.author, identity)
    if page:  # A numbered page has no totals, so that new messages leave it alone.
        totals, pager = None, Pager(page, page_path(1), page_path(page - 1) if page > 1 else None, None, [])
        pager.next = page_path(page + 1) if page < pages else None
    else:
        totals = AuthorTotals(conversations, messages, first_at, last_at)
        pager = Pager(0, page_path(0), None, None, list(map(page_path, range(1, pages + 1))) if pages > 1 else [])
    author = AuthorSummary(name, initials, colour, page_path(0))
    return {"author": author, "totals": totals, "entries": entries, "pager": pager}


_SAMPLES = variables_of(
    "author.html", author=AuthorSummary, totals=AuthorTotals | None, entries=list[ConversationEntry], pager=Pager
)
KIND = PageKind(plan, _SAMPLES, folders=("authors/",))
