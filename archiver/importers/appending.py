"""Appends the spooled drafts to the corpus in order of time, but a parent before its replies whatever their dates."""

from archiver.corpus.write import Write
from archiver.importers.drafts import Draft, time_of
from archiver.importers.lookups import event_of
from archiver.importers.reading import Input
from archiver.importers.spool import Spool
from archiver.importers.threads import Threads
from archiver.runtime.progress import Progress

_MAX_ANCESTORS = 64


def append_drafts(read: Input, write: Write, threads: Threads, progress: Progress) -> None:
    spool, report = read.spool, read.report
    total = spool.sort()
    for done, (current, draft) in enumerate(spool.in_order()):
        if done % 500 == 0:
            progress.step("Adding messages", done, total)
        waiting = [current]
        while waiting:
            named = len(draft.ancestors)
            if earlier := _ancestor_to_come(draft, current, spool, threads):
                waiting.append(earlier)
            else:
                waiting.pop()
                threads.join(draft, named)
                event = event_of(write.append(draft.message(), time_of(draft.microseconds)))
                report.replies += threads.link(draft, event)
                report.added(draft, event)
            if waiting:
                draft = spool.draft(waiting[-1])
    threads.finish()


def _ancestor_to_come(draft: Draft, current: int, spool: Spool, threads: Threads) -> int | None:
    """Finds a draft that must be appended before this one. The spool gives each draft once, which ends a cycle.

    It also lengthens `draft.ancestors` by what other drafts tell of the missing ones.
    """
    for ancestor in reversed(draft.ancestors or ([draft.parent] if draft.parent else [])):
        if threads.conversation_of(ancestor):
            return None
        if number := spool.take_early(ancestor, current):
            return number
    while 0 < len(draft.ancestors) < _MAX_ANCESTORS:
        above = spool.above(draft.ancestors[0])
        if not above or above == draft.message_id or above in draft.ancestors:
            break
        draft.ancestors.insert(0, above)
        if threads.conversation_of(above):
            break
        if number := spool.take_early(above, current):
            return number
    return None
