"""Decides which private state a publish stores at the destination. Once a destination has one, every run keeps it."""

import shlex
from typing import NamedTuple

from msgspec.structs import replace

from archiver.corpus.private_state import PrivateState
from archiver.errors import HistoryDiscontinuity, IntegrityFailure, InvalidInput
from archiver.format.documents import Head, Snapshot, head_of
from archiver.format.notes import SigningKey
from archiver.history.sources.source import Source
from archiver.publish.destination.sealed_state import SealedState, StateFile, WrongKey, note_seen, read_sealed, seal
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.destination.state import Destination
from archiver.storage.store import ListableStore


class StateUpdate(NamedTuple):
    head: Head | None
    stored: SealedState | None
    """The state of that head, if it has one that can be read."""
    wanted: PrivateState
    is_only_copy: bool
    key: SigningKey
    attempt: int = 0

    @property
    def is_due(self) -> bool:
        return not self.stored or self.stored.state != self.wanted

    @property
    def needs_snapshot(self) -> bool:
        """Any change but that of a cursor gets a new snapshot, so that the head decides races and exposes replays."""
        return not self.stored or self.stored.state.without_cursors() != self.wanted.without_cursors()

    def contents_for(self, snapshot: Snapshot) -> SealedState:
        if self.stored and head_of(snapshot) == self.head:
            return replace(self.stored, state=self.wanted)
        return SealedState(
            state=self.wanted,
            replaced=self.head.snapshot.sha256 if self.head else None,
            attempt=self.attempt,
            is_only_copy=self.is_only_copy,
        )

    def file_for(self, snapshot: Snapshot) -> StateFile:
        return seal(self.contents_for(snapshot), head_of(snapshot), self.key)

    def note_published(self, store: ListableStore, snapshot: Snapshot) -> None:
        note_seen(store, head_of(snapshot), self.wanted)


def plan_state_update(
    source: Source,
    destination: Destination,
    keys: PublisherKeys,
    *,
    is_asked: bool,
    is_only_copy: bool,
    is_latest: bool,
) -> StateUpdate | None:
    """Returns None if the destination neither has a private state nor `is_asked` to keep one.

    `is_latest` is false if another run may have published a later version of the same source.
    """
    assert keys.key
    head, stored, is_kept = destination.head, None, is_asked
    try:
        stored = read_sealed(destination.store, head, (keys.key, keys.old_key)) if head else None
    except (WrongKey, IntegrityFailure) as error:
        is_lost_with_key = isinstance(error, WrongKey) and keys.abandoned
        is_mended = isinstance(error, IntegrityFailure) and not is_only_copy and source.private_state()
        if not is_lost_with_key and not is_mended:
            raise
        is_kept = True
    own = source.private_state() if is_latest and (stored or is_kept) else None
    if not stored or not head:
        return StateUpdate(head, None, own, is_only_copy, keys.key) if own else None
    is_same_lineage = head.history_lineage == source.header.history_lineage
    if not own:
        # Another lineage may lack messages that the cursors have passed.
        carried = stored.state if is_same_lineage else stored.state.without_cursors()
        return StateUpdate(head, stored, carried, stored.is_only_copy, keys.key)
    there = destination.store.location
    advice = (
        f"Get that state with `archiver restore {shlex.quote(there)} NEW.db --key FILE`, and go on with that corpus."
    )
    if stored.state.secret not in (None, own.secret):
        raise InvalidInput(
            f"{source.name} lacks the private state that {there} keeps. Publishing it would lose the author secret, "
            f"the opt-outs and the digests of what was taken down. {advice}"
        )
    if stored.is_only_copy and is_same_lineage and not is_only_copy:
        raise HistoryDiscontinuity(
            f"{there} has been continued without {source.name}, which may therefore lack later opt-outs. {advice}"
        )
    if own.lacks_bars_of(stored.state):
        raise HistoryDiscontinuity(
            f"{source.name} lets in a sender, text or file that {there} keeps out, as an older copy would. "
            f"Run `archiver restore BACKUP NEW.db --removals-from {shlex.quote(there)} --key FILE`, and go on with "
            "that corpus. Without a backup, give the archive as BACKUP."
        )
    return StateUpdate(head, stored, own, is_only_copy, keys.key)
