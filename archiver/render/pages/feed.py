"""Atom feeds of the messages that arrived last: one for the site, and one for each channel."""

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

from archiver.render import labels, paths, tables
from archiver.render.body import render_body
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.views import FeedEntry

SITE_ENTRIES = 50
CHANNEL_ENTRIES = 20
BODY_LENGTH = 8000


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    def task(path: str, title: str, page: str, table: str, limit: int) -> PageTask:
        latest = update.database.execute(
            f"SELECT m.segment, m.offset, m.length, p.page, p.conversation, {tables.HEADING}"
            f" FROM (SELECT sequence FROM {table} ORDER BY sequence DESC LIMIT {limit})"
            " CROSS JOIN site_placement p USING (sequence) CROSS JOIN messages m USING (sequence)"
            " CROSS JOIN site_conversations c ON c.first_sequence = p.conversation ORDER BY p.sequence DESC"
        ).fetchall()
        feed_id = uuid.uuid5(uuid.UUID(update.archive.identity.corpus_id), path)
        known = {"feed_id": feed_id, "title": title, "page": page}
        return PageTask(path, "feed.atom", partial(_read, latest), known, segments={row[0] for row in latest})

    site_title = labels.site_title(update.settings.title)
    yield task(paths.SITE_FEED, site_title, "index.html", "messages", SITE_ENTRIES)
    for number, name, label in update.changed_channels():
        title, table = f"{labels.channel(label)} · {site_title}", f"site_message_channels WHERE channel = {number}"
        yield task(paths.channel_feed(name), title, paths.channel(name), table, CHANNEL_ENTRIES)


def _read(latest: list[Any], context: PageContext) -> Variables:
    entries = []
    for segment, offset, length, page, first, conversation_title in latest:
        event = context.messages.read(segment, offset, length)
        message = event.data
        title = labels.clip(message.title, labels.TITLE_LENGTH)
        title = title or ("" if event.sequence == first else "Re: ") + labels.title(conversation_title)
        body = message.body if len(message.body) <= BODY_LENGTH else f"{message.body[:BODY_LENGTH]}…"
        html = str(render_body(body, message.content_type, message.metadata))
        if html.startswith('<div class="plain'):  # A feed reader lacks our styles, and needs `pre` to keep the lines.
            html = f"<pre>{html}</pre>"
        path, author = paths.message(message.conversation_id, page, message.message_id), labels.author(message.author)
        entries.append(FeedEntry(message.message_id, title, author, event.occurred_at, path, html))
    updated = max((entry.occurred_at for entry in entries), default="1970-01-01T00:00:00Z")
    return {"entries": entries, "updated": updated}


_SAMPLES = variables_of("feed.atom", feed_id=str, title=str, page=str, entries=list[FeedEntry], updated=str)
KIND = PageKind(plan, _SAMPLES, fixed_paths=(paths.SITE_FEED,), folders=("channels/",))
