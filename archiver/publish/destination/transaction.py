"""The one way to write to a destination.

Each step returns the object that the next step needs, so the steps cannot be taken in a wrong order:

    run = DestinationRun(store, options, progress)
    destination = run.read_destination()        # Its type only reads. A run with nothing to do stops here.
    with run.open_cache(identity) as cache, run.transaction() as transaction:
        destination = transaction.destination   # This one was read under the lock.
        staging = transaction.stage(cache, corpus_id, destination.archive(cache))
        staging.add_object(key, data)
        staging.add_segment(manifest, records, closed)
        transaction.commit(staging, snapshot)

Repair and prune leave the head as it is, and call `restore` and `sweep` in place of `stage` and `commit`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from archiver.format import keys
from archiver.format.documents import Blob, Head, Identified, Snapshot, head_of
from archiver.publish.destination import marker as markers
from archiver.publish.destination import retention
from archiver.publish.destination.commit import commit
from archiver.publish.destination.settings import GivenSettings
from archiver.publish.destination.signing import Signatures
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.state import Destination, RunOptions
from archiver.publish.destination.swap import disown_site, swap_marker
from archiver.publish.destination.transfer import Tally, existing, remove, send
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache, open_cache
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import ListableStore, LockLost, Store, StoredObject

if TYPE_CHECKING:
    from archiver.history.difference.report import Difference
    from archiver.publish.destination.sealed_state import StateFile


class RunResult(NamedTuple):
    snapshot: Snapshot
    tally: Tally
    difference: "Difference | None" = None
    """The changes since the lineage that the run replaced, if it replaced one."""
    stale_at: int | None = None
    """The sequence of a mirror's origin, if that is behind the mirror."""
    signer: str | None = None
    """The verifier key that the destination is now signed with."""
    cosigner: str | None = None
    """The verifier key with which a mirror has cosigned the snapshot."""


class DestinationRun:
    """One command's work on one destination. It can only read, until it begins a transaction."""

    def __init__(self, store: Store, options: RunOptions, progress: Progress) -> None:
        self.store: ListableStore = store
        self.progress = progress
        self.tally = Tally()
        self.own_heads: list[Head] = []
        """The heads that this run has set out to commit."""
        self._writable_store = store
        self._options = options
        self._given = GivenSettings(options.site)

    def read_destination(self, progress: Progress = SILENT) -> Destination:
        return Destination(self.store, self._options, self._given, progress)

    def open_cache(self, identity: Identified) -> AbstractContextManager[Cache]:
        return open_cache(identity, self.store.address, self._options.wait, self.store.location)

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """Locks other runs out of the destination until the block ends."""
        store = self._writable_store
        try:
            with store.exclusive(self._options.wait), closing(Transaction(self, store)) as transaction:
                yield transaction
        except LockLost:
            if self.tally.files_written:
                disown_site(store)
            raise


class Transaction:
    """The right to write, which `DestinationRun.transaction` gives. It ends with that block, or with its commit."""

    def __init__(self, run: DestinationRun, locked_store: Store) -> None:
        self.run = run
        self._locked_store: Store | None = locked_store
        self._staging: Staging | None = None

    def close(self) -> None:
        self._locked_store = None

    def _store(self) -> Store:
        if not self._locked_store:
            raise RuntimeError("The transaction has ended.")
        return self._locked_store

    @cached_property
    def destination(self) -> Destination:
        """The destination as read under the lock. It shows what other runs did while this one waited."""
        return self.run.read_destination(self.run.progress)

    def stage(self, cache: Cache, corpus_id: str, base: Archive | None) -> Staging:
        """Begins to collect a snapshot whose events continue `base`, or start a lineage if that is None."""
        if self._staging:
            raise RuntimeError("A transaction stages only one snapshot.")
        run = self.run
        self._staging = Staging(self.destination, cache, corpus_id, base, run.tally, run.progress, self._store)
        return self._staging

    def commit(
        self,
        staging: Staging,
        snapshot: Snapshot,
        *,
        fingerprint: str | None = None,
        history: Blob | None = None,
        difference: "Difference | None" = None,
        signatures: Signatures | None = None,
        state_file: "StateFile | None" = None,
    ) -> None:
        """Makes `snapshot` the head, unless it is already, and finishes all the work that follows from that.

        `fingerprint` and `history` go into the marker. `difference` is the one from the lineage that is replaced.
        """
        store = self._store()
        if staging is not self._staging or staging.at != snapshot.at:
            raise RuntimeError("The snapshot's events were not staged in this transaction.")
        head = head_of(snapshot)
        key = keys.snapshot(head.snapshot.sha256)
        if head != self.destination.head and key not in staging.waiting and not existing(store, key):
            raise RuntimeError("The snapshot was not staged, so the head would name a missing object.")
        if self.destination.pin and not signatures:
            raise RuntimeError("The destination is signed, but the snapshot is not.")
        self.run.own_heads.append(head)
        with closing(self):
            commit(store, staging, snapshot, fingerprint, history, difference, signatures, state_file)

    def update_cursors(self, state_file: "StateFile") -> None:
        """Replaces the head's private state by one that differs only in its cursors. Both are true of that head."""
        send(self._store(), [state_file], self.run.tally, listing={})

    def restore(self, key: str, data: bytes) -> bool:
        """Puts back a lost or damaged object. Bytes that do not match the key are refused, so history cannot change."""
        if not keys.matches(key, data):
            return False
        self._store().put([(key, data)])
        self.run.tally.count_write(len(data))
        self.run.tally.note_mended(key, self.run.progress)
        return True

    def sweep(self, choose: Callable[[list[StoredObject]], list[StoredObject]]) -> list[StoredObject]:
        """Deletes and returns the objects that `choose` picks from those that no kept snapshot refers to."""
        store = self._store()
        unreached = retention.unreached_objects(store)
        chosen = sorted(set(choose(unreached)).intersection(unreached))
        if chosen and markers.read_marker(store).revision:
            # A stalled run may count on these objects. Its commit begins by swapping the marker, which now fails.
            swap_marker(store, self.destination.marker, self.destination.marker_version)
        # An object goes before those that it refers to, so that a crash leaves no dangling reference.
        for _, group in groupby(sorted((entry.key for entry in chosen), key=keys.rank_of, reverse=True), keys.rank_of):
            remove(store, list(group), self.run.tally)
        return chosen
