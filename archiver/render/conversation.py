"""What one page of a conversation shows."""

import sqlite3
from collections.abc import Iterator
from datetime import timedelta

from archiver.format.canonical import decode
from archiver.format.documents import ImportProvenance
from archiver.format.events import Message
from archiver.format.fields import parse_time
from archiver.render import labels, metadata, paths
from archiver.render.body import render_body
from archiver.render.body.text import visible
from archiver.render.catalogue import REPLY
from archiver.render.frames import Frames
from archiver.render.outline import outline
from archiver.render.views import Conversation, Link, Place, Post

MAX_LINKS = 100
"""Relationships shown from one message, and as many to it."""
_CHAT_SOURCES = ("slack", "zulip", "discord")
_CHAT_LINE = 240
_SAME_BREATH = timedelta(minutes=5)

_CONVERSATION = f"""
SELECT c.conversation_id, {labels.TITLE}, h.name, c.started_at, c.last_at, c.messages, c.pages, l.page
FROM site_conversations c JOIN site_channels h ON h.number = c.channel_number
JOIN site_listings e ON e.conversation = c.first_sequence AND e.channel = h.number
    AND e.month = substr(c.started_at, 1, 7)
JOIN site_lists l ON l.number = e.list
WHERE c.first_sequence = ?
"""
_FURTHER_CHANNELS = """
SELECT h.name FROM site_memberships b CROSS JOIN site_channels h ON h.number = b.channel
WHERE b.conversation = ? AND h.name != ? ORDER BY b.first_sequence, h.name
"""
# Most messages have one relationship at most, a standing reply. Its target is given here, or else 0 if there is more.
_MESSAGES = f"""
SELECT m.segment, m.offset, m.length, v.line,
    (SELECT CASE WHEN count(*) = 1 AND r.kind = '{REPLY}' AND x.sequence IS NULL AND r.author IS NULL
            AND r.target != r.source THEN r.target ELSE 0 END
        FROM relationships r LEFT JOIN retractions x ON x.relationship = r.sequence
        WHERE r.source = p.sequence GROUP BY r.source),
    EXISTS (SELECT 1 FROM site_backlinks WHERE target = p.sequence)
FROM site_placement p JOIN messages m USING (sequence) LEFT JOIN provenance v USING (sequence)
WHERE p.conversation = ? AND p.page = ? ORDER BY p.sequence
"""
_LINK = f"""
SELECT r.kind, {labels.start_of("r.author")}, x.occurred_at, {labels.start_of("x.author")},
    m.sequence, m.message_id, {labels.start_of("m.author")}, m.conversation_id, p.page,
    CASE WHEN p.conversation != ?2
        THEN (SELECT {labels.TITLE} FROM site_conversations c WHERE first_sequence = p.conversation) END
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


def read_page(database: sqlite3.Connection, frames: Frames, first: int, page: int) -> Conversation:
    """That page of the conversation that begins at sequence `first`."""
    identifier, name, channel, started_at, last_at, count, pages, list_page = database.execute(
        _CONVERSATION, (first,)
    ).fetchone()
    title, title_of = labels.title(name), None
    posts: dict[int, Post] = {}
    parents: dict[int, int] = {}
    messages = []
    for segment, offset, length, line, replied_to, is_cited in database.execute(_MESSAGES, (first, page)).fetchall():
        event = frames.read(segment, offset, length)
        message, sequence = event.data, event.sequence
        messages.append(message)
        posts[sequence] = post = _post(message, sequence, event.occurred_at)
        if sequence == first and message.title == title:
            title_of = message.message_id
        elif message.title and message.title.strip() and not labels.same_subject(message.title, title):
            post.title = visible(message.title)
        if line:
            post.provenance = decode(line, ImportProvenance)
        if replied_to in posts:
            parents[sequence], other = replied_to, posts[replied_to]
            post.parent = Link(REPLY, True, f"#m-{other.message_id}", other.name, None, None, None, None)
        elif replied_to is not None:
            for target, link in _links(database, _OUTGOING, post, first, page):
                if link.kind == REPLY and not (post.parent or link.retracted_at or target == sequence):
                    post.parent, parents[sequence] = link, target
                else:
                    post.links.append(link)
        if is_cited:
            post.links += [link for _, link in _links(database, _INCOMING, post, first, page)]
    in_order, tree = list(posts.values()), []
    for sequence, depth in outline(list(posts), parents):
        posts[sequence].depth = depth
        tree.append(posts[sequence])
    if is_chat := _is_chat(messages, is_nested=any(post.depth > 1 for post in tree)):
        _group(in_order)

    def href(number: int) -> str:
        return paths.conversation_file(identifier, number)

    directory = []
    if page == 1 < pages:
        query = "SELECT page, started_at FROM site_pages WHERE conversation = ? ORDER BY page"
        directory = [(href(number), time) for number, time in database.execute(query, (first,))]
    further = database.execute(_FURTHER_CHANNELS, (first, channel)).fetchall() if page == 1 else []
    return Conversation(
        conversation_id=identifier,
        title=title,
        title_of=title_of,
        channel=Place(labels.channel(channel), paths.channel(channel)),
        month=Place(labels.month(started_at), paths.month(channel, started_at[:7], list_page)),
        started_at=started_at,
        is_chat=is_chat,
        posts=in_order,
        outline=tree,
        page=page,
        href=href(page),
        first=href(1),
        previous=href(page - 1) if page > 1 else None,
        next=href(page + 1) if page < pages else None,
        message_count=count if page == 1 else None,
        last_at=last_at if page == 1 else None,
        author_count=len({message.author for message in messages}) if pages == 1 else None,
        pages=directory,
        further_channels=[Place(labels.channel(other), paths.channel(other)) for (other,) in further],
    )


def _post(message: Message, sequence: int, time: str) -> Post:
    exact, name, initials, colour = labels.byline(message.author)
    body = render_body(message.body, message.content_type)
    post = Post(message.message_id, sequence, exact, name, initials, colour, time, None, body, [])
    post.corrected_at = metadata.amended_at(message)
    return post


def _links(database: sqlite3.Connection, query: str, post: Post, first: int, page: int) -> Iterator[tuple[int, Link]]:
    """Each with the sequence of its other message."""
    rows = database.execute(query, (post.sequence, first)).fetchall()
    post.more_links |= len(rows) > MAX_LINKS
    for row in rows[:MAX_LINKS]:
        kind, asserter, retracted_at, retracter, other, message_id, author, identifier, other_page, elsewhere = row
        is_here = elsewhere is None and other_page == page
        yield other, Link(
            kind=kind,
            outgoing=query is _OUTGOING,
            href=f"#m-{message_id}" if is_here else f"../../{paths.message(identifier, other_page, message_id)}",
            author=labels.author(author),
            conversation=None if elsewhere is None else labels.title(elsewhere),
            asserted_by=asserter and labels.author(asserter),
            retracted_at=retracted_at,
            retracted_by=retracter and labels.author(retracter),
        )  # fmt: skip


def _is_chat(messages: list[Message], is_nested: bool) -> bool:
    """Importers say where a message came from. Otherwise chat is a run of short lines: a long run, if replies nest."""
    source = (messages[0].metadata or {}).get("source")
    if source == "mail" or source in _CHAT_SOURCES:
        return source != "mail"
    if len(messages) < (20 if is_nested else 3):
        return False
    short = sum(len(message.body) <= _CHAT_LINE and not message.body.startswith(">") for message in messages)
    return 4 * short >= 3 * len(messages)


def _group(posts: list[Post]) -> None:
    before = None
    for post in posts:
        post.starts_day = not before or before.occurred_at[:10] != post.occurred_at[:10]
        needs_header = post.starts_day or post.provenance or post.title or post.corrected_at
        if before and before.author == post.author and not needs_header:
            gap = parse_time(post.occurred_at) - parse_time(before.occurred_at)
            answers_another = post.parent and not (before.parent and before.parent.href == post.parent.href)
            post.continues = timedelta() <= gap <= _SAME_BREATH and not answers_another
        before = post
