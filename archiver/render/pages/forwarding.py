"""Spare pages beyond a conversation's last one, which forward links made before a takedown shortened it.

The archive does not say where removed messages stood, and each may have shortened a conversation by one page. So a
conversation gets a spare page for each removed message, up to about ten times the number of pages that it has.
"""

from collections.abc import Iterator

from archiver.render import paths, samples
from archiver.render.earlier import TOUCHED, Dependencies
from archiver.render.plan import PageKind, PageTask, SiteUpdate

_GROWN = """
SELECT c.conversation_id, c.pages, c.messages, c.bytes, min(p.page) - 1, count(*), sum(m.length)
FROM site_placement p NOT INDEXED CROSS JOIN messages m USING (sequence)
CROSS JOIN site_conversations c ON c.first_sequence = p.conversation WHERE p.sequence > :since
GROUP BY p.conversation
"""
_ALL = "SELECT conversation_id, pages, messages, bytes, 0, messages, bytes FROM site_conversations"
DEPENDENCIES = Dependencies(1, (f"SELECT conversation_id FROM site_conversations WHERE first_sequence IN {TOUCHED}",))


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    removed = sum(len(removal.message_ids) for removal in update.archive.removals())
    if not removed:
        return

    def last_spare(pages: int, messages: int, size: int) -> int:
        return pages + min(removed, messages // 20 + size // 2**16)

    stale = update.stale_pages(DEPENDENCIES)
    grown = update.database.execute(_ALL if update.is_full_build else _GROWN, {"since": update.since})
    for identifier, pages, messages, size, pages_before, new_messages, new_size in grown:
        written = max(pages, last_spare(pages_before, messages - new_messages, size - new_size))
        for page in range(written + 1, last_spare(pages, messages, size) + 1):
            path, known = paths.conversation(identifier, page), {"first": paths.conversation_file(identifier)}
            yield PageTask(path, "moved.html", known=known, size=2000, is_unchanged=(identifier,) not in stale)


KIND = PageKind(plan, lambda full: [("moved.html", {"first": samples.PATH})], folders=("c/",))
