"""Reads the messages of one page of a conversation, with their authors, relationships and attachments."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, cast

from markupsafe import Markup

from archiver.format import keys
from archiver.format.attachments import ATTACHMENTS, attachments_of, image_sizes
from archiver.format.canonical import decode
from archiver.format.documents import ImportProvenance
from archiver.format.events import AMENDED_AT, FURTHER_CHANNELS, REPLIES_TO, Message, string_array
from archiver.format.fields import parse_time
from archiver.format.header_ids import header_id
from archiver.format.marks import corrected_at
from archiver.reader.index.messages import StoredEvent, StoredMessage
from archiver.render import labels, old_links, paths
from archiver.render.body import render_body
from archiver.render.body.text import visible
from archiver.render.plan import PageContext
from archiver.render.reply import reply_link
from archiver.render.tables import HEADING, start_of
from archiver.render.views import OfferedFile, Post, RelationshipLink

MAX_LINKS = 100
"""A page shows this many relationships from one message, and as many to it."""
IMAGE_HEIGHT = 480
"""A taller image is shown scaled down to this many pixels."""
_KINDS = {"png": "image", "jpg": "image", "gif": "image", "webp": "image", "txt": "text"}

# Most messages have no relationship but one unretracted reply. The query gives its target, or 0 in any other case.
_MESSAGES = f"""
SELECT m.segment, m.offset, m.length, m.channel, v.line, p.at, p.author,
    CASE WHEN a.second_sequence THEN a.identity END,
    (SELECT CASE WHEN count(*) = 1 AND r.kind = '{REPLIES_TO}' AND x.sequence IS NULL AND r.author IS NULL
            AND r.target != r.source THEN r.target ELSE 0 END
        FROM relationships r LEFT JOIN retractions x ON x.relationship = r.sequence
        WHERE r.source = p.sequence GROUP BY r.source),
    EXISTS (SELECT 1 FROM site_backlinks WHERE target = p.sequence),
    EXISTS (SELECT 1 FROM body_links WHERE sequence = p.sequence)
FROM site_placement p CROSS JOIN messages m USING (sequence) CROSS JOIN site_authors a ON a.number = p.author
LEFT JOIN provenance v USING (sequence)
WHERE p.conversation = ? AND p.page = ? ORDER BY p.sequence
"""
_LINK = f"""
SELECT r.kind, {start_of("r.author")}, x.occurred_at, {start_of("x.author")},
    m.sequence, m.message_id, {start_of("m.author")}, m.conversation_id, p.page,
    CASE WHEN p.conversation != ?2
        THEN (SELECT {HEADING} FROM site_conversations c WHERE first_sequence = p.conversation) END
FROM {{rows}} JOIN messages m ON m.sequence = r.{{other}} JOIN site_placement p ON p.sequence = m.sequence
LEFT JOIN retractions x ON x.relationship = r.sequence
WHERE {{which}} LIMIT {MAX_LINKS + 1}
"""
_OUTGOING = _LINK.format(rows="relationships r", other="target", which="r.source = ?1 ORDER BY r.sequence")
_INCOMING = _LINK.format(
    rows="site_backlinks b JOIN relationships r ON r.sequence = b.relationship",
    other="source",
    which="b.target = ?1 ORDER BY b.relationship",
)


class PagePosts(NamedTuple):
    """Each mapping is by sequence."""

    posts: dict[int, Post]
    """These are in order of time."""
    messages: dict[int, StoredMessage]
    authors: dict[int, int]
    parents: dict[int, int]


def read_posts(context: PageContext, pages: list[tuple[int, int]], titles: list[str]) -> list[PagePosts]:
    """Read some pages, given each one's conversation, number and title. Each step is done for all of them in turn."""
    database, read = context.database, context.messages.read
    rows = [database.execute(_MESSAGES, page).fetchall() for page in pages]
    hrefs = [
        old_links.hrefs_on_page(database, *page) if any(row[-1] for row in own) else {}
        for page, own in zip(pages, rows, strict=True)
    ]
    events = [[read(*row[:3]) for row in own] for own in rows]
    bodies = [
        [render_body(one.data.body, one.data.content_type, one.data.metadata, links) for one in own]
        for own, links in zip(events, hrefs, strict=True)
    ]
    return list(map(partial(_posts, context), pages, titles, rows, events, bodies))


def _posts(
    context: PageContext,
    place: tuple[int, int],
    title: str,
    rows: list[Any],
    events: list[StoredEvent],
    bodies: list[Markup],
) -> PagePosts:
    database, settings, (first, page) = context.database, context.settings, place
    posts: dict[int, Post] = {}
    messages: dict[int, StoredMessage] = {}
    authors: dict[int, int] = {}
    parents: dict[int, int] = {}
    times: dict[int, datetime] = {}
    for row, event, body in zip(rows, events, bodies, strict=True):
        _, _, _, channel, line, time, author, identity, replied_to, is_cited, _ = row
        message, sequence = event.data, event.sequence
        messages[sequence], authors[sequence], times[sequence] = message, author, parse_time(time)
        in_full, name, initials, colour = labels.byline(message.author)
        post = Post(message.message_id, sequence, in_full, name, initials, colour, event.occurred_at, None, body, [])
        posts[sequence] = post
        if AMENDED_AT in message.metadata:
            post.corrected_at = corrected_at(message.metadata)
        if ATTACHMENTS in message.metadata:
            post.attachments = _attached_files(cast(Message, message))  # A stored message has the same metadata.
        if identity and settings.author_pages:
            post.author_path = paths.author(identity)
        if message.title != title and message.title.strip() and not labels.same_subject(message.title, title):
            post.title = visible(message.title)
        if line:
            post.provenance = decode(line, ImportProvenance)
        if replied_to in posts:
            parents[sequence], other = replied_to, posts[replied_to]
            post.parent = RelationshipLink(REPLIES_TO, True, f"#m-{other.message_id}", other.name)
        elif replied_to is not None:
            for target, link in _links(database, _OUTGOING, post, first, page):
                if link.kind == REPLIES_TO and not (post.parent or link.retracted_at or target == sequence):
                    post.parent, parents[sequence] = link, target
                else:
                    post.links.append(link)
        if is_cited:
            post.links += [link for _, link in _links(database, _INCOMING, post, first, page)]
        if settings.posting_addresses and message.metadata.get("source") == "mail":
            post.reply = _reply(settings.posting_addresses, channel, message, messages.get(parents.get(sequence, 0)))
    in_order = {sequence: posts[sequence] for sequence in sorted(posts, key=times.__getitem__)}
    return PagePosts(in_order, messages, authors, parents)


def _reply(
    addresses: dict[str, str], channel: str | None, message: StoredMessage, parent: StoredMessage | None
) -> str | None:
    lists = channel or "", *string_array(message.metadata.get(FURTHER_CHANNELS)), ""
    address = next((addresses[name] for name in lists if name in addresses), None)
    # The parent is named too, so that mail programs can thread the reply if this mail's Message-ID was not kept.
    thread = [header_id(cast(Message, one)) for one in (parent, message) if one]
    return address and reply_link(address, message.title, thread)


def _attached_files(message: Message) -> list[OfferedFile]:
    attachments = attachments_of(message)
    sizes = image_sizes(message) if attachments else {}
    files = []
    for attachment in attachments:
        path, kind = keys.attachment(attachment.sha256, attachment.suffix), _KINDS.get(attachment.suffix, "file")
        files.append(file := OfferedFile(visible(attachment.name), path, attachment.byte_count, kind))
        if kind == "image" and attachment.sha256 in sizes:
            width, height = sizes[attachment.sha256]
            file.height = min(height, IMAGE_HEIGHT) or 1
            file.width = width * file.height // (height or 1) or 1
    return files


def _links(
    database: sqlite3.Connection, query: str, post: Post, first: int, page: int
) -> Iterator[tuple[int, RelationshipLink]]:
    """Yield each relationship with the sequence of the message at its other end."""
    rows = database.execute(query, (post.sequence, first)).fetchall()
    post.more_links |= len(rows) > MAX_LINKS
    for row in rows[:MAX_LINKS]:
        kind, asserter, retracted_at, retracter, other, message_id, author, identifier, other_page, elsewhere = row
        is_here = elsewhere is None and other_page == page
        yield other, RelationshipLink(
            kind=kind,
            outgoing=query is _OUTGOING,
            href=f"#m-{message_id}" if is_here else f"../../{paths.message(identifier, other_page, message_id)}",
            author=labels.author(author),
            conversation=None if elsewhere is None else labels.title(elsewhere),
            asserted_by=asserter and labels.author(asserter),
            retracted_at=retracted_at,
            retracted_by=retracter and labels.author(retracter),
        )  # fmt: skip
