"""Runs `remove`: it makes a plan, asks for approval, commits the plan, and scrubs the old text from the file.

The commit changes events, lineage and removals at once, and notes that the file still has to be scrubbed. Whoever
next runs `remove`, or reads the corpus to publish or copy it, finishes that if this run is killed.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryFile

from msgspec.structs import replace

from archiver.corpus.creation import clear_workshop, orphaned_logs
from archiver.corpus.database import DEFAULT_WAIT, Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.files import remember_files
from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.passages import remember_passage
from archiver.corpus.screening.patterns import person, secret
from archiver.corpus.screening.texts import remember_text
from archiver.corpus.view import CorpusPosition, View, position_of
from archiver.corpus.write import Write
from archiver.errors import NotFound
from archiver.format.documents import Removal
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress
from archiver.takedown.attachments import PendingFiles
from archiver.takedown.people import keys_of
from archiver.takedown.plan import TakedownPlan
from archiver.takedown.planner import TakedownPlanner
from archiver.takedown.request import TakedownRequest


@dataclass(frozen=True)
class TakenDown:
    position: CorpusPosition
    request: TakedownRequest
    """This is the request as it was carried out. The operator may have accepted the offer to blank names."""
    plan: TakedownPlan
    committed: bool
    previous_lineage: str | None
    """This is None if no event was changed."""
    orphaned_logs: list[Path]


def take_down(
    path: str,
    request: TakedownRequest,
    reason: str,
    confirm: Callable[[TakedownPlan], bool] | None = None,
    wait: float = DEFAULT_WAIT,
    progress: Progress = SILENT,
    offer: Callable[[TakedownPlan], bool] | None = None,
) -> TakenDown:
    """Plan and commit a takedown. `confirm` runs without a lock, and runs again if a writer changes the plan.

    After it, `offer` is asked whether to blank the erased people's names too, if other messages have them.
    """
    with Corpus(path, wait) as corpus, TemporaryFile() as temporary:

        def planned(view: View) -> tuple[TakedownPlan, PendingFiles]:
            files = PendingFiles(view, temporary)
            return TakedownPlanner(view, request, files, progress).make_plan(), files

        def has_effect(plan: TakedownPlan) -> bool:
            return bool(plan.edits or request.bar or plan.erasures)

        with corpus.write() as write:  # This refuses a backup before the operator is shown a plan.
            resuming = bool(write.connection.execute("SELECT 1 FROM unscrubbed").fetchone())
        corpus.scrub()
        with corpus.read() as view:
            (plan, files), position = planned(view), position_of(view)
            if not resuming:
                _refuse_unmatched(view, request, plan)
        previous, committed = None, False
        while not committed and has_effect(plan) and (not confirm or confirm(plan)):
            if is_extended := bool(plan.naming and not request.blank_names and offer and offer(plan)):
                request = dataclasses.replace(request, blank_names=True)
            with corpus.write(position.corpus_id) as write:
                shown, has_grown, position = plan, position_of(write) != position, position_of(write)
                if has_grown or is_extended:
                    plan, files = planned(write)
                    if not has_effect(plan) or (confirm and has_grown and plan != shown):
                        continue
                write.connection.executemany("DELETE FROM tokens WHERE name = ?", zip(plan.token_names))
                _store_digests(write, request, plan)
                if plan.edits:
                    removal = Removal(message_ids=plan.message_ids, removed_at=clock.now())
                    blank = _private_texts(request, plan).blank
                    rewritten = rewrite(write, plan.edits, files, removal, reason, blank, progress)
                    previous, position = position.history_lineage, position_of(rewritten)
                committed = True
        if previous:
            clear_workshop(corpus.path)
            corpus.scrub()
        return TakenDown(position, request, plan, committed, previous, orphaned_logs(corpus.path))


def _private_texts(request: TakedownRequest, plan: TakedownPlan) -> Secrets:
    """Return what must not stay in the reasons for takedowns, where an operator tends to note who asked."""
    texts = [text for erasure in plan.erasures for text in erasure.texts] + plan.names
    return Secrets([*request.texts, *map(person, texts), *(secret(text, whole_words=True) for text in texts)])


def _refuse_unmatched(view: View, request: TakedownRequest, plan: TakedownPlan) -> None:
    """Refuse an author or text that matches nothing, so that a typing mistake cannot pass for a takedown."""
    again = "If this repeats a takedown, that is done: publish it with --supersede."
    for author in plan.unknown_authors:
        names = [name for (name,) in view.connection.execute("SELECT DISTINCT author FROM messages")]
        close = [name for name in names if author.lower() in name.lower()] or get_close_matches(author, names)
        hint = f"Authors are matched exactly; there is {', '.join(map(repr, close[:5]))}." if close else again
        raise NotFound(f"{view.name} has nothing by {author!r}. Nothing was changed. {hint}")
    for number in () if request.bar else plan.unknown_senders:
        which = f"sender {number + 1} of {len(request.senders)}" if len(request.senders) > 1 else "that sender"
        keyless = (
            f"No address finds its {plan.without_key:,} messages that have no author key: `archiver amend` adds keys "
            "from the sources, and --author selects by name. "
        )
        restored = "After a restore from an archive, `archiver amend` has to renew the author keys first. "
        raise NotFound(
            f"{view.name} has no message from {which}. Nothing was changed; check the spelling. "
            "Mail is found by its sender's address, chat by the user id or address in the export's list of users, "
            f"and a name with --author. {keyless if plan.without_key else restored}"
            "To keep the person out of later imports all the same, pass --bar."
        )
    for number in () if request.bar else plan.unknown_texts:
        which = f"Text {number + 1} of {len(request.texts)}" if len(request.texts) > 1 else "That text"
        raise NotFound(
            f"{which} is in no event of {view.name}. Nothing was changed; check its spelling. {again} "
            "To keep it out of later messages all the same, pass --bar."
        )


def _store_digests(write: Write, request: TakedownRequest, plan: TakedownPlan) -> None:
    """Keep the digests by which `Write.screened` recognises the text in later messages."""
    connection, key = write.connection, ensure_key(write.connection)
    for text in request.texts:
        remember_text(connection, key, text)
    for erasure in plan.erasures:
        author_keys = keys_of(write, erasure.sender)
        for author_key in author_keys:
            write.bar_sender(author_key)
        for text in erasure.texts:
            remember_text(connection, key, text, sender=author_keys[0])
    if request.attachments or not request.keep_quotes:
        remember_files(connection, key, plan.purged)
    for passage in plan.passages:
        renamed = [
            replace(message, conversation_id=plan.fresh_ids.get(message.conversation_id, message.conversation_id))
            for message in passage.messages.values()
        ]
        remember_passage(connection, key, renamed, passage.own_words())
    connection.executemany("INSERT OR IGNORE INTO lasting_ids VALUES (?)", zip(plan.lasting_ids))
