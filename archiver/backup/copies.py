"""Backs up, restores and forks a corpus. Each job builds a new file event by event, and so checks all it copies."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from archiver.backup.takeover import Takeover, copy_attachments
from archiver.corpus import tokens
from archiver.corpus.creation import NewCorpus, creating, new_id
from archiver.corpus.database import translated
from archiver.corpus.private_state import PrivateState, add_private_tables, continue_numbering, merged
from archiver.corpus.view import CorpusPosition, View, message_of, position_of
from archiver.corpus.write import Refused
from archiver.errors import IntegrityFailure, InvalidInput
from archiver.format.attachments import Attachment
from archiver.format.canonical import convert, encode
from archiver.format.documents import ForkAncestry, Identity, Removal, head_of, identity_of
from archiver.format.events import author_key_of
from archiver.format.fields import MAX_SEQUENCE, Malformed
from archiver.format.notes import SigningKey
from archiver.format.segment import Record
from archiver.history.sources.archive import ArchiveSource
from archiver.history.sources.corpus_file import CorpusFile
from archiver.history.sources.locate import open_origin
from archiver.history.sources.source import Source, place
from archiver.publish.destination import sealed_state
from archiver.reader.archive import Archive, open_archive
from archiver.runtime import clock
from archiver.runtime.progress import Progress
from archiver.storage.store import Forbidden


@dataclass(frozen=True)
class Restored:
    position: CorpusPosition
    source_lineage: str
    active_tokens: int
    removals_taken_over: int
    lacks_digests: bool
    """This is true if there were takedowns whose blanked texts the corpus cannot recognise in later messages."""
    lacks_secret: bool
    """This is true if the messages have author keys, but the secret that made them did not come along."""
    published_lineage: str | None
    """The lineage of the archive whose removals were taken over."""
    has_sealed_state: bool
    """This is true if the private state came from an archive."""
    needs_key: bool
    """This is true if an archive keeps a private state, but no key was given to decrypt it."""


def backup(corpus: str, file: str, progress: Progress) -> CorpusPosition:
    with closing(CorpusFile(corpus)) as source, creating(file, identity_of(source.header)) as target:
        target.backed_up_at = clock.now()
        _copy_events(source, source.records(0), target, progress)
        _check_running_hash(source, target)
        _continue_corpus(source, target)
        _copy_private(source, target, source.header.removals or (), source.private_state())
    return position_of(target)


def restore(
    origin: str,
    corpus: str,
    corpus_id: str | None,
    lineage: str | None,
    removals_from: str | None,
    progress: Progress,
    key: SigningKey | None = None,
) -> Restored:
    with closing(_open_from_start(origin, corpus_id, lineage)) as source:
        header = source.header
        with creating(corpus, Identity(corpus_id=header.corpus_id, history_lineage=new_id())) as target:
            archive = open_archive(removals_from, header.corpus_id) if removals_from else None
            takeover = Takeover(archive, header.removals or ())
            own = source.private_state()
            keeper = archive or (source.archive if isinstance(source, ArchiveSource) else None)
            sealed, needs_key = _sealed_state_of(keeper, key) if keeper else (None, False)
            if sealed and archive:
                sealed = sealed.without_cursors()  # They have passed messages that an older copy lacks.
            state = merged(sealed, own) if sealed and own else sealed or own
            read = partial(takeover.attachment, read_own=source.attachment)
            _copy_events(source, takeover.applied_to(source.records(0)), target, progress, read=read)
            if not takeover.edited:
                _check_running_hash(source, target)
            _continue_corpus(source, target)
            target.sequence_floor = max([target.sequence_floor, *takeover.edited])
            if sealed:
                continue_numbering(target, sealed)
            _copy_private(source, target, takeover.removals, state, takeover.edited)
            takeover.add_later_messages(target)
            if isinstance(source, CorpusFile) and not sealed:
                takeover.remember_removed(source.view, target, progress)
            lacks_secret = not (state and state.secret)
            return Restored(
                position=position_of(target),
                source_lineage=header.history_lineage,
                active_tokens=sum(not token.revoked_at for token in tokens.listed(target)),
                removals_taken_over=len(takeover.lacking),
                lacks_digests=not sealed and bool(takeover.lacking or (takeover.removals and lacks_secret)),
                lacks_secret=lacks_secret and _has_author_keys(target),
                published_lineage=archive.identity.history_lineage if archive else None,
                has_sealed_state=bool(sealed),
                needs_key=needs_key,
            )


def _sealed_state_of(archive: Archive, key: SigningKey | None) -> tuple[PrivateState | None, bool]:
    """Returns the private state that the archive keeps, if any, and whether only the key was lacking to read it."""
    head = head_of(archive.snapshot)
    with suppress(Forbidden):  # Some hosts answer 403 for a file that they do not have.
        if not key:
            return None, archive.store.get_range(sealed_state.key_of(head), 0, 1) is not None
        if sealed := sealed_state.read_sealed(archive.store, head, [key]):
            return sealed.state, False
    return None, False


def _has_author_keys(view: View) -> bool:
    found = any(author_key_of(message_of(record)) for record in view.messages())
    view.close()  # A cursor that was only partly read would keep the transaction from ending.
    return found


def fork(
    origin: str,
    corpus: str,
    corpus_id: str | None,
    lineage: str | None,
    through: int | None,
    context: str | None,
    progress: Progress,
) -> tuple[CorpusPosition, ForkAncestry]:
    with closing(_open_from_start(origin, corpus_id, lineage)) as source, creating(corpus) as target:
        ended = _copy_events(source, source.records(0), target, progress, MAX_SEQUENCE if through is None else through)
        if through is None:
            through = target.at
        elif ended and through > target.at:
            raise InvalidInput(
                f"{source.name} ends at sequence {target.at}, so nothing is known of it up to {through}. "
                f"Give a --through of at most {target.at}."
            )
        _check_running_hash(source, target)
        target.fork_ancestry = _ancestry(source, through, target.at, context)
        state = source.private_state()
        _copy_private(source, target, source.header.removals or (), state and state.without_cursors(), through=through)
    return position_of(target), target.fork_ancestry


def _open_from_start(origin: str, corpus_id: str | None, lineage: str | None) -> Source:
    source = open_origin(origin, corpus_id, lineage)
    if source.header.after:
        source.close()
        raise InvalidInput(
            f"{source.name} holds only the events after sequence {source.header.after}, and a corpus made of it would "
            "silently lack the rest. Give a whole export, a backup or the archive."
        )
    return source


def _copy_events(
    source: Source,
    records: Iterable[Record],
    target: NewCorpus,
    progress: Progress,
    through: int = MAX_SEQUENCE,
    read: Callable[[Attachment], bytes] | None = None,
) -> bool:
    """Copy the records up to the sequence `through`, and their files. Return False if there are more after it."""
    for record in records:
        if record.event.sequence > through:
            return False
        copy_attachments(record, read or source.attachment, target)
        try:
            target.copy(record)
        except Refused as error:
            if isinstance(source, ArchiveSource | CorpusFile):
                raise IntegrityFailure(f"{place(source, record)}: {error}. Use another copy.") from None
            raise InvalidInput(f"{place(source, record)}: {error}. Mend the source and run again.") from None
        if target.record_count % 1024 == 1:
            progress.step("copying events", target.record_count)
    return True


def _check_running_hash(source: Source, target: NewCorpus) -> None:
    if isinstance(source, CorpusFile) and source.view.running_hash(target.at) != target.running_hash(target.at):
        raise source.view.damaged("its events and provenance are not those that it recorded")


def _continue_corpus(source: Source, target: NewCorpus) -> None:
    """Copy what a backup and a restore keep, but a fork does not: ancestry, used lineages and bearer tokens."""
    target.fork_ancestry = source.header.fork_ancestry
    used = {source.header.history_lineage}
    if isinstance(source, ArchiveSource) and (earlier := source.archive.snapshot.supersedes):
        used.add(earlier.history_lineage)
    if isinstance(source, CorpusFile):
        target.sequence_floor = source.view.sequence_floor
        _copy_tables(source.view, target, "used_lineages", "tokens")
    target.connection.executemany("INSERT OR IGNORE INTO used_lineages VALUES (?)", zip(used))


def _copy_private(
    source: Source,
    target: NewCorpus,
    removals: Iterable[Removal],
    state: PrivateState | None,
    edited: Container[int] = (),
    through: int = MAX_SEQUENCE,
) -> None:
    """Copy the removals, and the reasons and tables of `state`. From a corpus file, also copy idempotency records."""
    if isinstance(source, CorpusFile):
        target.connection.executemany(
            "INSERT INTO operations VALUES (?, ?, ?)",
            (
                (token, None if sequence in edited else request, sequence)
                for token, request, sequence in _rows(source.view, "SELECT * FROM operations")
                if sequence <= through
            ),
        )
    if state:
        add_private_tables(target, state)
    for removal in removals:
        target.add_removal(removal, state.reasons.get(encode(removal)) if state else None)


def _copy_tables(view: View, target: NewCorpus, *tables: str) -> None:
    for table in tables:
        for row in _rows(view, f"SELECT * FROM {table}"):
            target.connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _rows(view: View, query: str) -> Iterator[Any]:
    with translated(view.name):
        yield from view.connection.execute(query)


def _ancestry(source: Source, through: int, last_copied: int, context: str | None) -> ForkAncestry:
    """Describe the fork's origin. For an archive, this cites the manifest that holds the last copied event."""
    span = None
    if isinstance(source, ArchiveSource) and last_copied:
        span = next(source.archive.spans(after=last_copied - 1))
    fields = {
        "source_corpus_id": source.header.corpus_id,
        "source_history_lineage": source.header.history_lineage,
        "through_sequence": through,
        "forked_at": clock.now(),
        "source_manifest_sha256": span.sha256 if span else None,
        "context": context or None,
    }
    try:
        return convert(fields, ForkAncestry)
    except Malformed as error:
        raise InvalidInput(f"Cannot record this --context: {error}. Give a shorter one, in UTF-8.") from None
