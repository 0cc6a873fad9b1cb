"""Reads what the pages of conversations show."""

import sqlite3
from datetime import timedelta
from functools import partial

from msgspec import Struct

from archiver.format.fields import parse_time
from archiver.reader.index.messages import StoredMessage
from archiver.render import labels, lists, neighbours, paths
from archiver.render.body import CHAT_SOURCES
from archiver.render.outline import outline
from archiver.render.plan import PageContext, Variables
from archiver.render.posts import PagePosts, read_posts
from archiver.render.tables import HEADING, THREADED_SOURCE
from archiver.render.views import ConversationView, PageLink, Post

_CHAT_LINE = 240
_GROUPING_GAP = timedelta(minutes=5)

_CONVERSATION = f"""
SELECT c.conversation_id, {HEADING}, c.source, h.number, h.name, h.label,
    b.first_at, c.last_at, c.messages, c.pages, l.page,
    coalesce((SELECT sequence FROM site_headings WHERE conversation = c.first_sequence), c.first_sequence),
    EXISTS (SELECT 1 FROM site_memberships WHERE conversation = c.first_sequence AND channel != h.number),
    {neighbours.EARLIER}, {neighbours.LATER}
FROM site_conversations c CROSS JOIN site_channels h ON h.number = c.channel_number
CROSS JOIN site_memberships b ON b.conversation = c.first_sequence AND b.channel = h.number
CROSS JOIN site_listings e ON e.conversation = c.first_sequence AND e.channel = h.number
    AND e.month = substr(b.first_at, 1, 7)
CROSS JOIN site_lists l ON l.number = e.list
WHERE c.first_sequence = ?
"""
_OPENING = "SELECT words FROM site_openings WHERE sequence = ?"
_FURTHER_CHANNELS = """
SELECT h.name, h.label FROM site_memberships b CROSS JOIN site_channels h ON h.number = b.channel
WHERE b.conversation = ? AND h.number != ? ORDER BY b.first_sequence, h.name
"""


class _Head(Struct, gc=False):
    """A row of `_CONVERSATION`."""

    identifier: str
    name: str
    source: str | None
    channel_number: int
    channel: str
    label: str
    started_at: str
    last_at: str
    messages: int
    pages: int
    list_page: int
    titled_by: int
    has_further_channels: bool
    earlier: int | None
    later: int | None


def read_conversations(pages: list[tuple[int, int]], context: PageContext) -> list[Variables]:
    """Read some pages, given each one's number and the sequence at which its conversation begins.

    Taking one step for many pages, and only then the next, suits the processor's caches.
    """
    database = context.database
    heads = [_Head(*database.execute(_CONVERSATION, (first,)).fetchone()) for first, _ in pages]
    titles = [labels.title(head.name) for head in heads]
    # Most of the conversations to which these link are among them.
    links = {
        first: PageLink(title, paths.conversation(head.identifier))
        for (first, _), head, title in zip(pages, heads, titles, strict=True)
    }
    for other in {other for head in heads for other in (head.earlier, head.later) if other and other not in links}:
        links[other] = neighbours.link_to(database, other)
    views = map(partial(_view, database, links), pages, heads, read_posts(context, pages, titles))
    return [{"conversation": view} for view in views]


def _view(
    database: sqlite3.Connection, links: dict[int, PageLink], place: tuple[int, int], head: _Head, found: PagePosts
) -> ConversationView:
    first, page = place
    posts, messages, authors, parents = found
    title, pages = links[first].name, head.pages
    tree = []
    for sequence, depth in outline(list(posts), parents):
        posts[sequence].depth = depth
        tree.append(posts[sequence])
    deepest = max(post.depth for post in tree)
    in_order = _under_roots(tree) if head.source == THREADED_SOURCE else list(posts.values())
    if is_chat := _is_chat(list(messages.values()), is_nested=deepest > 1):
        _group(in_order, authors)

    href = partial(paths.conversation_file, head.identifier)
    directory = []
    if page == 1 < pages:
        query = "SELECT page, started_at FROM site_pages WHERE conversation = ? ORDER BY page"
        directory = [(href(number), time) for number, time in database.execute(query, (first,))]
    further = []
    if head.has_further_channels and page == 1:
        further = database.execute(_FURTHER_CHANNELS, (first, head.channel_number)).fetchall()
    files = [file for post in in_order for file in post.attachments]
    has_diff = any("\n+++ " in message.body or "diff --git " in message.body for message in messages.values())
    named = messages.get(head.titled_by)
    return ConversationView(
        conversation_id=head.identifier,
        title=title,
        title_of=named.message_id if named and labels.clip(named.title, labels.TITLE_LENGTH) == title else None,
        channel=lists.channel_link(head.channel, head.label),
        month=PageLink(labels.month(head.started_at), paths.month(head.channel, head.started_at[:7], head.list_page)),
        started_at=head.started_at,
        is_chat=is_chat,
        posts=in_order,
        outline=tree,
        page=page,
        href=href(page),
        first=href(1),
        previous=href(page - 1) if page > 1 else None,
        next=href(page + 1) if page < pages else None,
        message_count=head.messages if page == 1 else None,
        last_at=head.last_at if page == 1 else None,
        author_count=len(set(authors.values())) if pages == 1 else None,
        pages=directory,
        further_channels=[lists.channel_link(*other) for other in further],
        description=database.execute(_OPENING, (in_order[0].sequence,)).fetchone()[0],
        image=next((file.path for file in files if file.kind == "image"), None),
        earlier=links[head.earlier] if head.earlier and page in (1, pages) else None,
        later=links[head.later] if head.later and page in (1, pages) else None,
        has_patches=any(file.kind == "text" for file in files) or has_diff,
        depth=deepest,
    )


def _under_roots(tree: list[Post]) -> list[Post]:
    """Mark each reply as part of the thread of the root that it follows in the outline."""
    root = tree[0]
    for post in tree:
        post.in_thread = post.depth > 0
        root = root if post.in_thread else post
        root.thread_replies += post.in_thread
    return tree


def _is_chat(messages: list[StoredMessage], is_nested: bool) -> bool:
    """Go by the importer's metadata. Without it, chat is a series of short messages, and a long one if replies nest."""
    source = messages[0].metadata.get("source")
    if source == "mail" or source in CHAT_SOURCES:
        return source != "mail"
    if len(messages) < (20 if is_nested else 3):
        return False
    short = sum(len(message.body) <= _CHAT_LINE and not message.body.startswith(">") for message in messages)
    return 4 * short >= 3 * len(messages)


def _group(posts: list[Post], authors: dict[int, int]) -> None:
    """Mark where each day starts, and which messages continue the same author's previous one."""
    before, day = None, ""
    for post in posts:
        if not post.in_thread:  # A thread stays under the day of its root.
            post.starts_day, day = day != post.occurred_at[:10], post.occurred_at[:10]
        needs_header = post.starts_day or post.provenance or post.title or post.corrected_at
        is_same_author = before and (authors[before.sequence], before.author) == (authors[post.sequence], post.author)
        if before and is_same_author and before.in_thread == post.in_thread and not needs_header:
            gap = parse_time(post.occurred_at) - parse_time(before.occurred_at)
            answers_another = post.parent and not (before.parent and before.parent.href == post.parent.href)
            post.continues = timedelta() <= gap <= _GROUPING_GAP and not answers_another
        before = post
