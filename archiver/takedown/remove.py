"""Runs `remove`: it makes a plan, asks for approval, commits the plan, and scrubs the old text from the file.

The commit changes events, lineage and removals at once, and notes that the file still has to be scrubbed. Whoever
next runs `remove`, or reads the corpus to publish or copy it, finishes that if this run is killed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import replace

from archiver.corpus.creation import clear_workshop, orphaned_logs
from archiver.corpus.database import DEFAULT_WAIT, Corpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.screening.blanking import Secrets
from archiver.corpus.screening.key import ensure_key
from archiver.corpus.screening.passages import remember_passage
from archiver.corpus.screening.texts import remember_text
from archiver.corpus.view import CorpusPosition, View, position_of
from archiver.errors import NotFound
from archiver.format.documents import Removal
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress
from archiver.takedown.plan import TakedownPlan, TakedownPlanner, TakedownRequest


@dataclass(frozen=True)
class TakenDown:
    position: CorpusPosition
    plan: TakedownPlan
    previous_lineage: str | None
    """This is None if nothing was changed."""
    orphaned_logs: list[Path]


def take_down(
    path: str,
    request: TakedownRequest,
    reason: str,
    confirm: Callable[[TakedownPlan], bool] | None = None,
    wait: float = DEFAULT_WAIT,
    progress: Progress = SILENT,
) -> TakenDown:
    """Plan and commit a takedown. `confirm` runs without a lock, and runs again if a writer changes the plan."""
    with Corpus(path, wait) as corpus:
        with corpus.write() as write:  # This refuses a backup before the operator is shown a plan.
            resuming = bool(write.connection.execute("SELECT 1 FROM unscrubbed").fetchone())
        corpus.scrub()
        with corpus.read() as view:
            plan, position = TakedownPlanner(view, request, progress).make_plan(), position_of(view)
            if not resuming:
                _refuse_unmatched(view, request, plan)
        previous, committed = None, False
        while not committed and (plan.edits or request.bar) and (not confirm or confirm(plan)):
            with corpus.write(position.corpus_id) as write:
                if position_of(write) != position:
                    shown, position = plan, position_of(write)
                    plan = TakedownPlanner(write, request, progress).make_plan()
                    if not (plan.edits or request.bar) or (confirm and plan != shown):
                        continue
                write.connection.executemany("DELETE FROM tokens WHERE name = ?", zip(plan.token_names))
                _store_digests(write.connection, request, plan)
                if plan.edits:
                    removal = Removal(message_ids=plan.message_ids, removed_at=clock.now())
                    rewritten = rewrite(write, plan.edits, removal, reason, Secrets(request.texts).blank, progress)
                    previous, position = position.history_lineage, position_of(rewritten)
                committed = True
        if previous:
            clear_workshop(corpus.path)
            corpus.scrub()
        return TakenDown(position, plan, previous, orphaned_logs(corpus.path))


def _refuse_unmatched(view: View, request: TakedownRequest, plan: TakedownPlan) -> None:
    """Refuse an author or text that matches nothing, so that a typing mistake cannot pass for a takedown."""
    again = "If this repeats a takedown, that is done: publish it with --supersede."
    for author in plan.unknown_authors:
        names = [name for (name,) in view.connection.execute("SELECT DISTINCT author FROM messages")]
        close = [name for name in names if author.lower() in name.lower()] or get_close_matches(author, names)
        hint = f"Authors are matched exactly; there is {', '.join(map(repr, close[:5]))}." if close else again
        raise NotFound(f"{view.name} has nothing by {author!r}. Nothing was changed. {hint}")
    for number in () if request.bar else plan.unknown_texts:
        which = f"Text {number + 1} of {len(request.texts)}" if len(request.texts) > 1 else "That text"
        raise NotFound(
            f"{which} is in no event of {view.name}. Nothing was changed; check its spelling. {again} "
            "To keep it out of later messages all the same, pass --bar."
        )


def _store_digests(connection: Connection, request: TakedownRequest, plan: TakedownPlan) -> None:
    """Keep the digests by which `Write.screened` recognises the text in later messages."""
    key = ensure_key(connection)
    for text in request.texts:
        remember_text(connection, key, text)
    for messages, own in plan.passages:
        renamed = [
            replace(message, conversation_id=plan.fresh_ids.get(message.conversation_id, message.conversation_id))
            for message in messages
        ]
        remember_passage(connection, key, renamed, own)
    connection.executemany("INSERT OR IGNORE INTO lasting_ids VALUES (?)", zip(plan.lasting_ids))
