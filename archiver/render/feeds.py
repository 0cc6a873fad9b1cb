"""Atom feeds of the messages that arrived last: one for the site, and one for each channel."""

import uuid
from collections.abc import Iterator

from archiver.render import changes, labels, paths
from archiver.render.body import render_body
from archiver.render.frames import Frames
from archiver.render.job import SiteFile, SiteJob
from archiver.render.templating import Renderer
from archiver.render.views import FeedEntry

SITE_FEED = "feed.atom"
SITE_ENTRIES = 50
CHANNEL_ENTRIES = 20
BODY_LENGTH = 8000
_NEVER = "1970-01-01T00:00:00Z"


def feed_files(job: SiteJob, renderer: Renderer) -> Iterator[SiteFile]:
    def feed(path: str, title: str, page: str, entries: list[FeedEntry]) -> SiteFile:
        return renderer.file(
            path,
            "feed.atom",
            feed_id=uuid.uuid5(uuid.UUID(job.archive.identity.corpus_id), path),
            title=title,
            page=page,
            updated=max((entry.occurred_at for entry in entries), default=_NEVER),
            entries=entries,
        )

    title = renderer.site.title
    for number, name in job.index.connection.execute(
        f"SELECT number, name FROM {changes.CHANNELS} CROSS JOIN site_channels USING (number)"
    ):
        entries = _latest(job, f"site_message_channels WHERE channel = {number}", CHANNEL_ENTRIES)
        yield feed(paths.channel_feed(name), f"{labels.channel(name)} · {title}", paths.channel(name), entries)
    yield feed(SITE_FEED, title, "index.html", _latest(job, "messages", SITE_ENTRIES))


def _latest(job: SiteJob, among: str, limit: int) -> list[FeedEntry]:
    """`among` is SQL for rows that have a message's sequence."""
    rows = job.index.connection.execute(
        f"SELECT m.segment, m.offset, m.length, p.page, p.conversation, {labels.TITLE}"
        f" FROM (SELECT sequence FROM {among} ORDER BY sequence DESC LIMIT {limit})"
        " CROSS JOIN site_placement p USING (sequence) CROSS JOIN messages m USING (sequence)"
        " CROSS JOIN site_conversations c ON c.first_sequence = p.conversation ORDER BY p.sequence DESC"
    ).fetchall()
    entries = []
    with Frames(job.segments.paths(row[0] for row in rows)) as frames:
        for segment, offset, length, page, first, conversation in rows:
            event = frames.read(segment, offset, length)
            message = event.data
            title = labels.clip(message.title or "", labels.TITLE_LENGTH)
            body = message.body if len(message.body) <= BODY_LENGTH else f"{message.body[:BODY_LENGTH]}…"
            entries.append(
                FeedEntry(
                    message_id=message.message_id,
                    title=title or ("" if event.sequence == first else "Re: ") + labels.title(conversation),
                    author=labels.author(message.author),
                    occurred_at=event.occurred_at,
                    path=paths.message(message.conversation_id, page, message.message_id),
                    html=_html(body, message.content_type),
                )
            )
    return entries


def _html(body: str, content_type: str) -> str:
    """A feed reader lacks the site's styles, so plain text needs `pre` to keep its lines."""
    html = str(render_body(body, content_type))
    return f"<pre>{html}</pre>" if html.startswith('<div class="plain') else html
