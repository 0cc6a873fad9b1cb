"""The pages of a conversation."""

import sqlite3
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from archiver.format.canonical import decode
from archiver.format.documents import ImportProvenance, Reference
from archiver.format.events import AMENDED_AT, REPLIES_TO
from archiver.format.fields import parse_time
from archiver.format.marks import valid_time
from archiver.reader.index.messages import StoredMessage
from archiver.render import labels, lists, paths
from archiver.render.body import render_body
from archiver.render.body.text import visible
from archiver.render.outline import outline
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import ID, OTHER_ID, TIME, sample
from archiver.render.tables import TITLE, start_of
from archiver.render.views import ConversationView, PageLink, Post, RelationshipLink

MAX_LINKS = 100
"""A page shows this many relationships from one message, and as many to it."""
_CHAT_SOURCES = ("slack", "zulip", "discord")
_CHAT_LINE = 240
_GROUPING_GAP = timedelta(minutes=5)
_EMPTY_PAGE_BYTES = 2000

_AFFECTED = """
WITH grown AS (SELECT DISTINCT conversation, page FROM site_placement NOT INDEXED WHERE sequence > :since),
changed_links AS (
    SELECT sequence, source, target FROM relationships WHERE sequence > :since UNION ALL
    SELECT r.sequence, source, target FROM retractions x CROSS JOIN relationships r ON r.sequence = x.relationship
    WHERE x.sequence > :since
)
SELECT conversation, page FROM grown
-- The first page shows the totals, and the page before a new one gains a link to it.
UNION SELECT conversation, 1 FROM grown
UNION SELECT conversation, page - 1 FROM grown CROSS JOIN site_pages USING (conversation, page)
    WHERE page > 1 AND first_sequence > :since
-- A new or retracted relationship shows at its source, and also at its target if it is a backlink.
UNION SELECT conversation, page FROM changed_links r CROSS JOIN site_placement p ON p.sequence = r.source
UNION SELECT conversation, page FROM changed_links r
    CROSS JOIN site_backlinks b ON b.target = r.target AND b.relationship = r.sequence
    CROSS JOIN site_placement p ON p.sequence = r.target
"""
_CONVERSATION = f"""
SELECT c.conversation_id, {TITLE}, h.name, c.started_at, c.last_at, c.messages, c.pages, l.page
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
# Most messages have no relationship but one unretracted reply. The query gives its target, or 0 in any other case.
_MESSAGES = f"""
SELECT m.segment, m.offset, m.length, v.line,
    (SELECT CASE WHEN count(*) = 1 AND r.kind = '{REPLIES_TO}' AND x.sequence IS NULL AND r.author IS NULL
            AND r.target != r.source THEN r.target ELSE 0 END
        FROM relationships r LEFT JOIN retractions x ON x.relationship = r.sequence
        WHERE r.source = p.sequence GROUP BY r.source),
    EXISTS (SELECT 1 FROM site_backlinks WHERE target = p.sequence)
FROM site_placement p JOIN messages m USING (sequence) LEFT JOIN provenance v USING (sequence)
WHERE p.conversation = ? AND p.page = ? ORDER BY p.sequence
"""
_LINK = f"""
SELECT r.kind, {start_of("r.author")}, x.occurred_at, {start_of("x.author")},
    m.sequence, m.message_id, {start_of("m.author")}, m.conversation_id, p.page,
    CASE WHEN p.conversation != ?2
        THEN (SELECT {TITLE} FROM site_conversations c WHERE first_sequence = p.conversation) END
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


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    affected = "SELECT conversation, page FROM site_pages" if update.is_full_build else _AFFECTED
    (total,) = update.database.execute(f"SELECT count(*) FROM ({affected})", {"since": update.since}).fetchone()
    rows = update.database.execute(
        "SELECT a.conversation, a.page, conversation_id, sum(length), group_concat(DISTINCT segment)"
        f" FROM ({affected}) a CROSS JOIN site_placement USING (conversation, page)"
        " CROSS JOIN messages USING (sequence) GROUP BY a.conversation, a.page",
        {"since": update.since},
    )
    for done, (first, page, identifier, size, ordinals) in enumerate(rows, 1):
        path, read = paths.conversation(identifier, page), partial(_read, first, page)
        segments = list(map(int, ordinals.split(",")))
        yield PageTask(path, "conversation.html", read, segments=segments, size=size + _EMPTY_PAGE_BYTES)
        update.progress.step("writing conversation pages", done, total)


def _read(first: int, page: int, context: PageContext) -> Variables:
    """Read one page of the conversation that begins at the sequence `first`."""
    database = context.database
    identifier, name, channel, started_at, last_at, count, pages, list_page = database.execute(
        _CONVERSATION, (first,)
    ).fetchone()
    title, title_of = labels.title(name), None
    posts: dict[int, Post] = {}
    parents: dict[int, int] = {}
    messages = []
    for segment, offset, length, line, replied_to, is_cited in database.execute(_MESSAGES, (first, page)).fetchall():
        event = context.messages.read(segment, offset, length)
        message, sequence = event.data, event.sequence
        messages.append(message)
        body, byline = render_body(message.body, message.content_type), labels.byline(message.author)
        posts[sequence] = post = Post(message.message_id, sequence, *byline, event.occurred_at, None, body, [])
        post.corrected_at = valid_time(message.metadata.get(AMENDED_AT))
        if sequence == first and message.title == title:
            title_of = message.message_id
        elif message.title.strip() and not labels.same_subject(message.title, title):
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
    in_order, tree = list(posts.values()), []
    for sequence, depth in outline(list(posts), parents):
        posts[sequence].depth = depth
        tree.append(posts[sequence])
    if is_chat := _is_chat(messages, is_nested=any(post.depth > 1 for post in tree)):
        _group(in_order)

    href = partial(paths.conversation_file, identifier)
    directory = []
    if page == 1 < pages:
        query = "SELECT page, started_at FROM site_pages WHERE conversation = ? ORDER BY page"
        directory = [(href(number), time) for number, time in database.execute(query, (first,))]
    further = database.execute(_FURTHER_CHANNELS, (first, channel)).fetchall() if page == 1 else []
    conversation = ConversationView(
        conversation_id=identifier,
        title=title,
        title_of=title_of,
        channel=lists.channel_link(channel),
        month=PageLink(labels.month(started_at), paths.month(channel, started_at[:7], list_page)),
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
        further_channels=[lists.channel_link(other) for (other,) in further],
    )
    return {"conversation": conversation}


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


def _is_chat(messages: list[StoredMessage], is_nested: bool) -> bool:
    """Go by the importer's metadata. Without it, chat is a series of short messages, and a long one if replies nest."""
    source = messages[0].metadata.get("source")
    if source == "mail" or source in _CHAT_SOURCES:
        return source != "mail"
    if len(messages) < (20 if is_nested else 3):
        return False
    short = sum(len(message.body) <= _CHAT_LINE and not message.body.startswith(">") for message in messages)
    return 4 * short >= 3 * len(messages)


def _group(posts: list[Post]) -> None:
    """Mark where each day starts, and which messages continue the same author's previous one."""
    before = None
    for post in posts:
        post.starts_day = not before or before.occurred_at[:10] != post.occurred_at[:10]
        needs_header = post.starts_day or post.provenance or post.title or post.corrected_at
        if before and before.author == post.author and not needs_header:
            gap = parse_time(post.occurred_at) - parse_time(before.occurred_at)
            answers_another = post.parent and not (before.parent and before.parent.href == post.parent.href)
            post.continues = timedelta() <= gap <= _GROUPING_GAP and not answers_another
        before = post


def _samples(full: bool) -> Iterator[tuple[str, Variables]]:
    page = sample(ConversationView, full)
    if full:
        page.posts[0].provenance = ImportProvenance(
            message_id=ID, sequence=1, importer="sample", imported_at=TIME, content_mode="copied",
            source=Reference(corpus_id=OTHER_ID, message_id=OTHER_ID), verification_status="unverified",
        )  # fmt: skip
    yield from (("conversation.html", {"conversation": replace(page, is_chat=is_chat)}) for is_chat in (True, False))


KIND = PageKind(plan, _samples, folders=("c/",))
