"""One run of `mirror`."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from archiver.errors import ArchiverError, HistoryDiscontinuity, HistoryLineageMismatch, NotFound
from archiver.format.documents import Blob, Head, Snapshot, expect_identity, head_of
from archiver.history.difference.accounting import compare, ids_in
from archiver.history.difference.changes import changes_between
from archiver.history.difference.report import Difference
from archiver.publish.destination import succession
from archiver.publish.destination.removed import refuse_removed
from archiver.publish.destination.repair import Extent, beyond_repair, repair, with_repairs
from archiver.publish.destination.retention import with_superseded
from archiver.publish.destination.run import Destination, RunOptions
from archiver.publish.destination.transfer import Tally
from archiver.publish.mirror.fetching import Copier, Nearest, OriginAsSpares
from archiver.reader.archive import Archive, BadObject, read_head
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import Forbidden, ReadStore, Store


@dataclass(frozen=True, kw_only=True)
class MirrorOptions(RunOptions):
    corpus_id: str | None = None
    lineage: str | None = None
    accept_lineage: str | None = None
    history: bool = False


@dataclass(frozen=True)
class Mirrored:
    snapshot: Snapshot
    tally: Tally
    stale_at: int | None = None
    """Where the origin's head was, if it was an older one of the same history."""
    difference: Difference | None = None


def mirror(origin: ReadStore, store: Store, options: MirrorOptions, progress: Progress = SILENT) -> Mirrored:
    nearest, tally = Nearest(origin, store), Tally()

    def attempt(extent: Extent) -> Mirrored:
        destination = Destination(store, options, progress, tally)
        head = read_head(origin)
        lineage = None if options.accept_lineage == head.history_lineage else options.lineage
        expect_identity(origin.location, head, options.corpus_id, lineage)
        expect_identity(origin.location, head, destination.head.corpus_id if destination.head else None)
        if not destination.head:
            expect_identity(origin.location, head, None, options.accept_lineage)
        with destination.working_on(head):
            return _Job(nearest, destination, options, progress).run(head, extent)

    return with_repairs(attempt, store, options.repair)


class _Job:
    def __init__(self, origin: Nearest, destination: Destination, options: MirrorOptions, progress: Progress) -> None:
        self._origin = origin
        self._destination = destination
        self._options = options
        self._progress = progress
        self._copier = Copier(destination, progress)

    def run(self, head: Head, extent: Extent) -> Mirrored:
        destination, options = self._destination, self._options
        if head == destination.head and not extent and self._is_complete():
            ours = destination.archive()
            assert ours
            destination.forget_removed(ours.snapshot)
            return Mirrored(ours.snapshot, destination.tally)
        theirs = Archive.under(self._origin, head, destination.cache)
        destination.lock()
        expect_identity(self._origin.location, head, destination.head.corpus_id if destination.head else None)
        if extent:
            self._repair(theirs, extent)
        ours, difference = destination.archive(), None
        if ours and ours.identity != theirs.identity:
            difference, ours = self._accept(ours, theirs), None
        elif ours:
            self._prove_same_history(ours, theirs)
        destination.check_room()

        held = ours.snapshot.record_count if ours else 0
        if ours and theirs.snapshot.at <= ours.snapshot.at:
            kept = Archive(self._origin, ours.snapshot)
        else:
            kept, index = theirs, destination.cache.index()
            index.follow(ours, self._progress)
            self._copier.copy(theirs, ours.snapshot.closed_at if ours else 0, index)
            if not ours:
                self._copy_superseded(theirs)
            elif listed := ids_in(theirs.removals()):
                appended = index.messages_after(ours.snapshot.at)
                places = {name: f"{self._origin.location}, sequence {at}" for at, name in appended if name in listed}
                refuse_removed(destination.store, places)
            destination.tally.new_events = theirs.snapshot.record_count - held
        history = destination.marker.history if ours else None
        if options.history and (history != kept.blob or options.repair):
            self._copy_history(kept, None if options.repair else history)
            history = kept.blob
        destination.upload()
        if head_of(kept.snapshot) != destination.head or not self._is_complete():
            destination.commit(kept.snapshot, history=history, difference=difference)
        stale_at = theirs.snapshot.at if theirs.snapshot.at < kept.snapshot.at else None
        return Mirrored(kept.snapshot, destination.tally, stale_at, difference)

    def _is_complete(self) -> bool:
        head, history = self._destination.head, self._destination.marker.history
        return self._destination.is_complete() and bool(
            not self._options.history or (head and head.snapshot == history)
        )

    def _prove_same_history(self, ours: Archive, theirs: Archive) -> None:
        later, earlier = (theirs, ours) if theirs.snapshot.at > ours.snapshot.at else (ours, theirs)
        if later.contains(earlier.snapshot):
            return
        change = next(changes_between(ours, theirs), None)
        details = {}
        cause = "its removals, ancestry, superseded lineage or cut into segments differ"
        if change and change.sequence <= (ours if change.kind == "added" else later).snapshot.at:
            cause, details = (
                f"the first difference is at {change}, which was {change.kind}",
                {"sequence": change.sequence},
            )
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

    def _copy_history(self, archive: Archive, held: Blob | None) -> None:
        try:
            for lineage in with_superseded(archive):
                self._copier.copy_history(lineage, held)
        except BadObject as error:
            if not error.missing:
                raise
            raise NotFound(
                f"{self._origin.location} lacks {error.key}, of an earlier snapshot, as a mirror made without "
                "--history does. Mirror from the publisher, or leave --history out."
            ) from None

    def _copy_superseded(self, archive: Archive) -> None:
        """After a restore, the replaced lineage may be the only copy of its last events."""
        try:
            for lineage in islice(with_superseded(archive), 1, None):
                self._copier.copy(lineage)
        except (BadObject, Forbidden) as error:
            self._progress.note(f"A superseded lineage was not copied whole. {error.message}")

    def _repair(self, theirs: Archive, extent: Extent) -> None:
        destination = self._destination
        lost = repair(destination, OriginAsSpares(self._origin, theirs), extent, self._progress)
        # If a new lineage is accepted, all of it is copied and checked anyway.
        is_followed = destination.head and destination.head.history_lineage == theirs.identity.history_lineage
        if lost and self._options.repair and is_followed:
            raise beyond_repair(destination.store, lost, "Run it with an origin that has these events.")
