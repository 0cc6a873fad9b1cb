"""Runs `mirror`: it proves that the origin continues the mirror, copies what is new, and commits it."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from archiver.errors import ArchiverError, HistoryDiscontinuity, HistoryLineageMismatch, NotFound
from archiver.format.documents import Blob, expect_identity, head_of
from archiver.history.difference.accounting import compare, ids_in
from archiver.history.difference.changes import changes_between
from archiver.history.difference.report import Difference
from archiver.publish.destination import succession
from archiver.publish.destination.removed import refuse_removed
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.state import Destination, RunOptions
from archiver.publish.destination.transaction import DestinationRun, RunResult, Transaction
from archiver.publish.mirror.fetching import MirrorFirstStore, copy_earlier_attachments, copy_history, copy_snapshot
from archiver.publish.repair.job import Extent, Spares, beyond_repair, repair, with_repairs
from archiver.reader.archive import Archive, BadObject, read_head
from archiver.reader.index.cache import Cache, forget_removed_text
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import Forbidden, ReadStore, Store

_HAS_ATTACHMENTS = "mirrored with attachments"
"""A mirror's fingerprint in the marker. A release that does not copy attachments erases it whenever it commits."""


@dataclass(frozen=True, kw_only=True)
class MirrorOptions(RunOptions):
    corpus_id: str | None = None
    lineage: str | None = None
    accept_lineage: str | None = None
    history: bool = False


def mirror(origin: ReadStore, store: Store, options: MirrorOptions, progress: Progress = SILENT) -> RunResult:
    run, nearest = DestinationRun(store, options, progress), MirrorFirstStore(origin, store)

    def attempt(extent: Extent) -> RunResult:
        destination, head = run.read_destination(), read_head(origin)
        lineage = None if options.accept_lineage == head.history_lineage else options.lineage
        expect_identity(origin.location, head, options.corpus_id, lineage)
        expect_identity(origin.location, head, destination.head.corpus_id if destination.head else None)
        if not destination.head:
            expect_identity(origin.location, head, None, options.accept_lineage)
        with run.open_cache(head) as cache:
            is_done = head == destination.head and not extent and _is_complete(destination, options)
            if is_done and (ours := destination.archive(cache)):
                forget_removed_text(ours.snapshot)
                return RunResult(ours.snapshot, run.tally)
            theirs = Archive.under(nearest, head, cache)
            with run.transaction() as transaction:
                return _Update(transaction, cache, nearest, options).follow(theirs, extent)

    return with_repairs(attempt, store, options.repair)


def _is_complete(destination: Destination, options: MirrorOptions) -> bool:
    has_history = destination.head is not None and destination.head.snapshot == destination.marker.history
    has_attachments = destination.marker.fingerprint == _HAS_ATTACHMENTS
    return destination.is_complete() and has_attachments and (has_history or not options.history)


class _Update:
    """Brings a locked mirror up to date. `ours` is the mirror's archive, and `theirs` is the origin's."""

    def __init__(self, transaction: Transaction, cache: Cache, origin: ReadStore, options: MirrorOptions) -> None:
        self._transaction = transaction
        self._destination = transaction.destination
        self._progress = transaction.run.progress
        self._cache = cache
        self._origin = origin
        self._options = options

    def follow(self, theirs: Archive, extent: Extent) -> RunResult:
        transaction, destination, options = self._transaction, self._destination, self._options
        if destination.head:
            expect_identity(self._origin.location, theirs.identity, destination.head.corpus_id)
        if extent:
            spares = Spares(theirs.removals, theirs.records, theirs.attachment, theirs.store)
            lost = repair(transaction, self._cache, spares, extent)
            # If a new lineage is accepted, all of it is copied and checked anyway.
            is_followed = destination.head and destination.head.history_lineage == theirs.identity.history_lineage
            if lost and options.repair and is_followed:
                raise beyond_repair(destination.store, lost, "Run it with an origin that has these events.")
        ours, difference = destination.archive(self._cache), None
        if ours and ours.identity != theirs.identity:
            difference, ours = self._accept(ours, theirs), None
        elif ours:
            self._prove_same_history(ours, theirs)

        staging = transaction.stage(self._cache, theirs.identity.corpus_id, ours)
        if ours and theirs.snapshot.at <= ours.snapshot.at:
            kept = Archive(self._origin, ours.snapshot)
        else:
            kept = theirs
            self._copy_new_events(staging, ours, theirs)
        fingerprint = destination.marker.fingerprint if ours else _HAS_ATTACHMENTS
        if ours and fingerprint != _HAS_ATTACHMENTS and theirs.snapshot.at >= ours.snapshot.at:
            copy_earlier_attachments(staging, ours, theirs)
            fingerprint = _HAS_ATTACHMENTS
        history = destination.marker.history if ours else None
        if options.history and (history != kept.blob or options.repair):
            self._copy_history(staging, kept, None if options.repair else history)
            history = kept.blob
        if head_of(kept.snapshot) != destination.head or not _is_complete(destination, options):
            transaction.commit(staging, kept.snapshot, fingerprint=fingerprint, history=history, difference=difference)
        else:
            staging.upload()
        stale_at = theirs.snapshot.at if theirs.snapshot.at < kept.snapshot.at else None
        return RunResult(kept.snapshot, transaction.run.tally, difference, stale_at)

    def _copy_new_events(self, staging: Staging, ours: Archive | None, theirs: Archive) -> None:
        copy_snapshot(staging, theirs, ours.snapshot.closed_at if ours else 0, is_head=True)
        if not ours:
            self._copy_superseded(staging, theirs)
        elif listed := ids_in(theirs.removals()):
            appended = staging.index.messages_after(ours.snapshot.at)
            places = {name: f"{self._origin.location}, sequence {at}" for at, name in appended if name in listed}
            refuse_removed(self._destination.store, places)
        held = ours.snapshot.record_count if ours else 0
        staging.tally.new_events = theirs.snapshot.record_count - held

    def _prove_same_history(self, ours: Archive, theirs: Archive) -> None:
        later, earlier = (theirs, ours) if theirs.snapshot.at > ours.snapshot.at else (ours, theirs)
        if later.contains(earlier.snapshot):
            return
        change = next(changes_between(ours, theirs), None)
        details = {}
        cause = "its removals, ancestry, superseded lineage or cut into segments differ"
        if change and change.sequence <= (ours if change.kind == "added" else later).snapshot.at:
            cause = f"the first difference is at {change}, which was {change.kind}"
            details = {"sequence": change.sequence}
        raise HistoryDiscontinuity(
            f"{self._origin.location} has rewritten the history that {ours.store.location} holds, within lineage "
            f"{ours.identity.history_lineage}: {cause}. The mirror is unchanged; keep it as evidence, and tell the "
            "origin's operator.",
            **details,
        )

    def _accept(self, ours: Archive, theirs: Archive) -> Difference | None:
        name, lineage = self._origin.location, theirs.identity.history_lineage
        if self._options.accept_lineage != lineage:
            shown, details = "", {}
            with suppress(ArchiverError):
                difference = compare(ours, theirs)
                shown, details = f"\n{difference}", difference.as_json()
            takedown = " It records a takedown." if theirs.snapshot.removals != ours.snapshot.removals else ""
            raise HistoryLineageMismatch(
                f"{name} now holds lineage {lineage}, but {ours.store.location} follows "
                f"{ours.identity.history_lineage}.{takedown} The mirror is unchanged. To follow the new history, "
                f"pass --accept-lineage {lineage}.{shown}",
                **details,
            )
        succession.check_successor(name, lineage, theirs.removals(), ours, self._destination.marker)
        compared = succession.compare_lineages(name, ours, theirs)
        self._progress.note(succession.describe(ours, lineage, compared))
        return compared

    def _copy_history(self, staging: Staging, archive: Archive, held: Blob | None) -> None:
        try:
            for lineage in archive.lineages():
                copy_history(staging, lineage, held)
        except BadObject as error:
            if not error.missing:
                raise
            raise NotFound(
                f"{self._origin.location} lacks {error.key}, of an earlier snapshot, as a mirror made without "
                "--history does. Mirror from the publisher, or leave --history out."
            ) from None

    def _copy_superseded(self, staging: Staging, archive: Archive) -> None:
        """After a restore, the replaced lineage may be the only copy of its last events."""
        try:
            for lineage in islice(archive.lineages(), 1, None):
                copy_snapshot(staging, lineage, 0, is_head=False)
        except (BadObject, Forbidden) as error:
            self._progress.note(f"A superseded lineage was not copied whole. {error.message}")
