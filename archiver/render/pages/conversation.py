"""The pages of a conversation."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from archiver.format.documents import ImportProvenance, Reference
from archiver.render import neighbours, old_links, paths
from archiver.render.conversations import read_conversations
from archiver.render.earlier import TOUCHED, TOUCHED_MESSAGES, Dependencies
from archiver.render.plan import PageKind, PageTask, SiteUpdate, Together, Variables
from archiver.render.samples import ID, OTHER_ID, TIME, sample
from archiver.render.tables import GROWN_MEMBERSHIPS, RENAMED_CHANNELS, RETITLED
from archiver.render.views import ConversationView

_EMPTY_PAGE_BYTES = 2000

_AFFECTED = f"""
WITH grown AS (SELECT DISTINCT conversation, page FROM site_placement NOT INDEXED WHERE sequence > :since),
retitled AS (SELECT sequence FROM site_placement WHERE conversation IN {RETITLED}),
changed_links AS (
    SELECT sequence, source, target FROM relationships WHERE sequence > :since UNION ALL
    SELECT r.sequence, source, target FROM retractions x CROSS JOIN relationships r ON r.sequence = x.relationship
    WHERE x.sequence > :since
    -- A link to another conversation shows that conversation's title.
    UNION ALL SELECT r.sequence, source, target FROM retitled p CROSS JOIN relationships r ON r.source = p.sequence
    UNION ALL SELECT r.sequence, source, b.target FROM retitled p CROSS JOIN site_backlinks b ON b.target = p.sequence
    CROSS JOIN relationships r ON r.sequence = b.relationship
)
SELECT conversation, page FROM grown
-- The first page shows the totals, and the page before a new one gains a link to it.
UNION SELECT conversation, 1 FROM grown
UNION SELECT conversation, page - 1 FROM grown CROSS JOIN site_pages USING (conversation, page)
    WHERE page > 1 AND first_sequence > :since
-- Every page shows its channel's label, and the month in which the conversation began.
UNION SELECT conversation, page FROM site_pages WHERE conversation IN (
    SELECT conversation FROM {GROWN_MEMBERSHIPS} WHERE restarted > :since
    UNION SELECT conversation FROM site_memberships WHERE channel IN {RENAMED_CHANNELS}
)
-- The first and last page link to the conversations before and after.
UNION SELECT conversation, page FROM json_each(:neighbours) CROSS JOIN site_conversations c ON c.first_sequence = value
    CROSS JOIN site_pages ON conversation = c.first_sequence AND page IN (1, c.pages)
-- With their second message an author gains a page, to which their first message then links.
UNION SELECT p.conversation, p.page FROM site_placement n NOT INDEXED CROSS JOIN site_authors a ON a.number = n.author
    CROSS JOIN site_placement p ON p.sequence = a.first_sequence
    WHERE :author_pages AND n.sequence > :since AND n.sequence = a.second_sequence
-- A new or retracted relationship shows at its source, and also at its target if it is a backlink.
UNION SELECT conversation, page FROM changed_links r CROSS JOIN site_placement p ON p.sequence = r.source
UNION SELECT conversation, page FROM changed_links r
    CROSS JOIN site_backlinks b ON b.target = r.target AND b.relationship = r.sequence
    CROSS JOIN site_placement p ON p.sequence = r.target
-- A link in a body leads to its message here once that has arrived.
UNION {old_links.LINKING_PAGES}
"""

_PAGES = """
SELECT c.conversation_id, g.page FROM site_pages g CROSS JOIN site_conversations c ON c.first_sequence = g.conversation
WHERE g.conversation IN {}
"""
_PAGES_OF_MESSAGES = """
SELECT m.conversation_id, p.page FROM site_placement p CROSS JOIN messages m USING (sequence) WHERE p.sequence IN ({})
"""
_BESIDE_TOUCHED = f"(SELECT {{}} FROM site_memberships b WHERE b.conversation IN {TOUCHED}) AND g.page IN (1, c.pages)"
_LINKED_WITH_TOUCHED = f"""
SELECT target FROM relationships WHERE source IN {TOUCHED_MESSAGES}
UNION SELECT r.source FROM site_backlinks b CROSS JOIN relationships r ON r.sequence = b.relationship
WHERE b.target IN {TOUCHED_MESSAGES}
"""
_LINKING_TO_TOUCHED = f"""
SELECT sequence FROM body_links WHERE target IN (
    SELECT key FROM old_keys WHERE sequence IN {TOUCHED_MESSAGES}
    UNION SELECT message_id FROM messages WHERE sequence IN {TOUCHED_MESSAGES}
    UNION SELECT conversation_id FROM site_conversations WHERE first_sequence IN {TOUCHED}
)
"""
_ON_LATER_LIST_PAGES = """
SELECT c.conversation_id, g.page, l.page FROM site_lists l CROSS JOIN site_listings e ON e.list = l.number
CROSS JOIN site_conversations c ON c.first_sequence = e.conversation AND c.channel_number = e.channel
CROSS JOIN site_memberships b ON b.conversation = e.conversation AND b.channel = e.channel
CROSS JOIN site_pages g ON g.conversation = e.conversation WHERE l.page > 1 AND e.month = substr(b.first_at, 1, 7)
"""
_OF_AUTHORS_WITHOUT_A_PAGE = """
SELECT m.conversation_id, p.page, a.identity FROM site_authors a CROSS JOIN site_placement p
ON p.sequence = a.first_sequence CROSS JOIN messages m USING (sequence) WHERE NOT a.second_sequence
"""
DEPENDENCIES = Dependencies(
    key_length=2,
    showing_touched=(
        _PAGES.format(TOUCHED),
        _PAGES.format(_BESIDE_TOUCHED.format(neighbours.EARLIER)),
        _PAGES.format(_BESIDE_TOUCHED.format(neighbours.LATER)),
        _PAGES_OF_MESSAGES.format(_LINKED_WITH_TOUCHED),
        _PAGES_OF_MESSAGES.format(_LINKING_TO_TOUCHED),
    ),
    other_facts=(_ON_LATER_LIST_PAGES, _OF_AUTHORS_WITHOUT_A_PAGE),
)


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    database, affected, values = update.database, "SELECT conversation, page FROM site_pages", {}
    if not update.is_full_build:
        beside_moved = json.dumps(sorted(set(neighbours.changed(database, update.since))))
        values = {"since": update.since, "neighbours": beside_moved, "author_pages": update.settings.author_pages}
        affected = _AFFECTED
    (total,) = database.execute(f"SELECT count(*) FROM ({affected})", values).fetchone()
    rows = database.execute(
        "SELECT a.conversation, a.page, conversation_id, sum(length), group_concat(DISTINCT segment)"
        f" FROM ({affected}) a CROSS JOIN site_placement USING (conversation, page)"
        " CROSS JOIN messages USING (sequence) GROUP BY a.conversation, a.page",
        values,
    )
    stale = update.stale_pages(DEPENDENCIES)
    for done, (first, page, identifier, size, ordinals) in enumerate(rows, 1):
        path, read = paths.conversation(identifier, page), Together(read_conversations, (first, page))
        segments = list(map(int, ordinals.split(",")))
        size, is_unchanged = size + _EMPTY_PAGE_BYTES, (identifier, page) not in stale
        yield PageTask(path, "conversation.html", read, segments=segments, size=size, is_unchanged=is_unchanged)
        update.progress.step("writing conversation pages", done, total)


def _samples(full: bool) -> Iterator[tuple[str, Variables]]:
    page = sample(ConversationView, full)
    if full:
        page.posts[0].provenance = ImportProvenance(
            message_id=ID, sequence=1, importer="sample", imported_at=TIME, content_mode="copied",
            source=Reference(corpus_id=OTHER_ID, message_id=OTHER_ID), verification_status="unverified",
        )  # fmt: skip
    yield from (("conversation.html", {"conversation": replace(page, is_chat=is_chat)}) for is_chat in (True, False))


KIND = PageKind(plan, _samples, folders=("c/",))
