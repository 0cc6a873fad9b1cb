"""Runs `publish`: it proves that the source continues the archive, stages the new events, and commits them."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from archiver.errors import (
    CorpusIdentityMismatch,
    HistoryDiscontinuity,
    HistoryLineageMismatch,
    InvalidInput,
    Unavailable,
)
from archiver.format import keys
from archiver.format.canonical import encode, encode_lines
from archiver.format.documents import Blob, Head, Snapshot, Supersedes, blob_of, head_of
from archiver.format.export import Header
from archiver.history.sources.rereading import Rereader
from archiver.history.sources.source import Source, place
from archiver.publish.append.continuity import SourceCursor
from archiver.publish.append.packing import stage_document, stage_events
from archiver.publish.destination import succession
from archiver.publish.destination.signing import PublisherKeys
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.state import Destination, RunOptions
from archiver.publish.destination.swap import HeadMoved
from archiver.publish.destination.transaction import DestinationRun, RunResult, Transaction
from archiver.publish.repair.job import Extent, Spares, beyond_repair, end_is_sound, repair, with_repairs
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache, forget_removed_text
from archiver.runtime import clock
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import Store

if TYPE_CHECKING:
    from archiver.publish.append.removals import ListedMessages
    from archiver.publish.append.state_update import StateUpdate


@dataclass(frozen=True)
class Continuation:
    """The source was built from the destination's archive at this head, and may be published onto no other."""

    head: Head | None
    uncommitted: frozenset[str] = frozenset()
    """The state files of killed runs that the source has taken into account."""


@dataclass(frozen=True, kw_only=True)
class PublishOptions(RunOptions):
    dry_run: bool = False
    supersede: str | None = None
    """The lineage at the destination that the source's may replace."""
    keys: PublisherKeys = field(default_factory=PublisherKeys)
    keeps_private_state: bool = False
    """Whether a signed destination begins to keep the corpus's private state. One that has it goes on anyway."""
    continuation: Continuation | None = None


def publish(
    open_source: Callable[[], Source], store: Store, options: PublishOptions, progress: Progress = SILENT
) -> RunResult:
    run = DestinationRun(store, options, progress)

    def attempt(extent: Extent) -> RunResult:
        # The head is read before the source, or a live source could seem to be behind a run that overtook this one.
        destination, source = run.read_destination(), sources.open()
        _check_identity(run, source, destination, options)
        if options.keys.key or destination.marker.pin or not destination.marker.snapshot:  # The lock's check follows.
            options.keys.check(destination.pin, store.location)
        with run.open_cache(source.header) as cache:
            # Checking the archive's end first costs little on a disk. A pipe needs that check because it cannot be
            # read a second time, and a new lineage needs it because it would not notice the damage.
            checks_first = not store.is_remote or sources.pipe or options.supersede
            if checks_first and not extent and not options.dry_run:
                archive = destination.archive(cache)
                extent = Extent.END if archive and not end_is_sound(store, archive) else extent
            if extent:
                spares = _as_spares(sources, source.header)
                with run.transaction() as transaction:
                    options.keys.check(transaction.destination.pin, store.location)
                    lost = repair(transaction, cache, spares, extent)
                    if lost and options.repair and not options.supersede:
                        raise beyond_repair(store, lost, "Run it with a source that has the whole history.")
                    source = sources.open()
                    _check_identity(run, source, transaction.destination, options)
                    return _Append(run, cache, source, transaction.destination, options).commit(transaction)
            append = _Append(run, cache, source, destination, options)
            if published := append.already_published(destination):
                return published
            if options.dry_run:
                return append.rehearse()
            with run.transaction() as transaction:
                return append.commit(transaction)

    with Rereader(open_source) as sources:
        return with_repairs(attempt, store, options.repair, lambda: not options.dry_run and sources.can_reopen())


def _as_spares(sources: Rereader, header: Header) -> Spares:
    return Spares(
        removals=lambda: header.removals or (),
        records_after=lambda after: sources.open().records(max(after, header.after)),
        attachment=lambda attachment: sources.latest.attachment(attachment),
    )


def _check_identity(run: DestinationRun, source: Source, destination: Destination, options: PublishOptions) -> None:
    head, header, there = destination.head, source.header, destination.store.location
    # A run that finds damage after its commit comes here again to repair it.
    if options.continuation and head not in (options.continuation.head, *run.own_heads):
        raise HeadMoved.at(destination.store)
    if head and head.corpus_id != header.corpus_id:
        raise CorpusIdentityMismatch(
            f"{place(source)}: this is corpus {header.corpus_id}, but {there} holds corpus "
            f"{head.corpus_id}. Check both, or publish to another destination. If that corpus was deleted and "
            f"imported afresh, get it back with `archiver restore {shlex.quote(there)} NEW.db`, import into "
            f"that, and publish it with --supersede {head.history_lineage}."
        )
    if head and head.history_lineage not in (header.history_lineage, options.supersede):
        raise HistoryLineageMismatch(
            f"{place(source)}: this is lineage {header.history_lineage}, but {there} holds lineage "
            f"{head.history_lineage}. If {source.name} is meant to replace that history, after a restore or a "
            f"takedown, pass --supersede {head.history_lineage}."
        )
    at = head.at if head and head.history_lineage == header.history_lineage else 0
    if header.after > at:
        raise HistoryDiscontinuity(
            f"{place(source)}: the events start after sequence {header.after}, but {there} has this "
            f"lineage only up to {at}. Those between may be lost. Publish an export with `after` at most {at}."
        )


def _removals_blob(header: Header) -> Blob | None:
    return blob_of(encode_lines(header.removals)) if header.removals else None


class _Append:
    """Creating one proves that the source has the published events, and reads the source up to the new ones."""

    def __init__(
        self, run: DestinationRun, cache: Cache, source: Source, seen: Destination, options: PublishOptions
    ) -> None:
        self._run = run
        self._cache = cache
        self._source = source
        self._header = source.header
        self._seen = seen
        self._options = options
        self._signer = options.keys.key.verifier_key if options.keys.key else None
        self._base, self._replaced = self._archives(seen)
        self._cursor = SourceCursor(source, self._first_to_read())
        if self._base:
            self._cursor.skip_published(self._base, run.progress)
            if self._cursor.position < self._base.snapshot.at:
                raise self._cursor.behind(self._base)
        self._state = self._plan_state(seen)

    def _plan_state(self, destination: Destination) -> "StateUpdate | None":
        if not self._signer:
            return None
        from archiver.publish.append.state_update import plan_state_update  # An unsigned run does not load this.

        is_only_copy = bool(self._options.continuation)
        return plan_state_update(
            self._source,
            destination,
            self._options.keys,
            is_asked=is_only_copy or self._options.keeps_private_state,
            is_only_copy=is_only_copy,
            is_latest=destination.head == self._seen.head or bool(self._cursor.next) or not self._base,
        )

    def already_published(self, destination: Destination) -> RunResult | None:
        """Returns the result if there are no new events, no new private state and no unfinished work."""
        is_state_due = self._state and self._state.is_due and not self._options.dry_run
        return None if is_state_due else self._finished(destination)

    def _finished(self, destination: Destination) -> RunResult | None:
        if not self._base or self._cursor.next:
            return None
        is_finished = destination.is_complete() and self._is_signed(destination)
        rewrites_notes = self._signer and self._options.repair
        if not self._options.dry_run and (not is_finished or rewrites_notes):
            return None
        forget_removed_text(self._base.snapshot)
        return RunResult(self._base.snapshot, self._run.tally, signer=self._signer)

    def rehearse(self) -> RunResult:
        """Makes every check of a real run, and stages the objects in the cache only."""
        run, corpus_id = self._run, self._header.corpus_id
        return self._stage(Staging(self._seen, self._cache, corpus_id, self._base, run.tally, run.progress))

    def commit(self, transaction: Transaction) -> RunResult:
        destination, signing_keys = transaction.destination, self._options.keys
        signing_keys.check(destination.pin, destination.store.location)
        if destination.head != self._seen.head:
            self._catch_up(destination)
            self._state = self._plan_state(destination)
        if state := self._state:
            from archiver.publish.destination.sealed_state import uncommitted_files

            uncommitted, continuation = uncommitted_files(destination), self._options.continuation
            if continuation and uncommitted - continuation.uncommitted:
                raise HeadMoved.at(destination.store)  # A run that died meanwhile may have signed the next sequences.
            state = state._replace(attempt=len(uncommitted))
        if not (state and state.needs_snapshot) and (published := self._finished(destination)):
            if state and state.is_due:
                transaction.update_cursors(state.file_for(published.snapshot))
            return published
        staging = transaction.stage(self._cache, self._header.corpus_id, self._base)
        result = self._stage(staging)
        transaction.commit(
            staging,
            result.snapshot,
            fingerprint=self._source.fingerprint(result.snapshot.at),
            difference=result.difference,
            signatures=signing_keys.sign(result.snapshot, destination.pin),
            state_file=state.file_for(result.snapshot) if state else None,
        )
        if state:
            state.note_published(self._run.store, result.snapshot)
        return result._replace(signer=self._signer)

    def _is_signed(self, destination: Destination) -> bool:
        """Says whether the head has the signature that this run would give it, if any."""
        return not self._signer or (destination.note is not None and destination.note.signer == self._signer)

    def _must_vouch(self, destination: Destination) -> bool:
        """Says whether this run will sign events that it has not signed before, which a host may have forged."""
        return bool(self._signer and self._base) and not self._options.keys.signed(destination.note)

    def _keeps_snapshot(self, destination: Destination) -> bool:
        """A first signature or a new key gets a new snapshot, because mirrors and caches notice only a new head."""
        if self._state and self._state.needs_snapshot:
            return False
        marker = destination.marker
        is_finished = marker.snapshot and head_of(marker.snapshot) == destination.head
        if is_finished and marker.pin and marker.pin.verifier_key == self._signer:
            return True  # This key has signed the snapshot, so at most its note has to be put back.
        return self._is_signed(destination)

    def _archives(self, destination: Destination) -> tuple[Archive | None, Archive | None]:
        """Returns the archive to append to, and the archive to replace. At least one of the two is None."""
        archive, header = destination.archive(self._cache), self._header
        if not archive:
            return None, None
        if header.fork_ancestry and archive.snapshot.fork_ancestry != header.fork_ancestry:
            raise self._contradiction("fork_ancestry", "A corpus's ancestry never changes")
        if archive.identity.history_lineage != header.history_lineage:
            removals = header.removals or ()
            succession.check_successor(self._source.name, header.history_lineage, removals, archive, destination.marker)
            return None, archive
        if header.removals is not None and _removals_blob(header) != archive.snapshot.removals:
            raise self._contradiction("removals", "A takedown needs a new lineage")
        return archive, None

    def _first_to_read(self) -> int:
        """If the source's fingerprint is the same as at the last run, only the last segment is compared again."""
        base, marker = self._base, self._seen.marker
        if base and self._options.continuation:  # The source has just been made from these very events.
            last = next(base.spans(after=base.snapshot.at - 1), None)
            return last.first_sequence - 1 if last else 0
        if self._must_vouch(self._seen):
            self._check_whole_source()
        elif base and marker.snapshot == base.snapshot and marker.fingerprint:
            last = next(base.spans(after=base.snapshot.at - 1), None)
            if last and self._source.fingerprint(base.snapshot.at) == marker.fingerprint:
                return max(last.first_sequence - 1, self._header.after)
        return self._header.after

    def _check_whole_source(self) -> None:
        after, there = self._header.after, self._run.store.location
        if after and self._seen.pin:
            raise InvalidInput(
                f"{place(self._source)}: the events start after sequence {after}, and no signature by this run's key "
                f"covers the earlier ones at {there}, so they may have been altered. Publish once from a source that "
                "has the whole history."
            )
        if after:
            self._run.progress.note(
                f"The source starts after sequence {after}. Earlier events are signed as {there} has them."
            )

    def _catch_up(self, destination: Destination) -> None:
        """Another run committed while this one waited for the lock. It may have got further than this source goes."""
        _check_identity(self._run, self._source, destination, self._options)
        earlier, (self._base, self._replaced) = self._base, self._archives(destination)
        if earlier and not (self._base and self._base.contains(earlier.snapshot)):
            there = destination.store.location
            raise Unavailable(f"Another run replaced the history at {there} during this one. Run again.")
        if self._base:
            self._cursor.skip_published(self._base, self._run.progress)
            if self._must_vouch(destination) and self._cursor.position < self._base.snapshot.at:
                raise self._cursor.behind(self._base)

    def _stage(self, staging: Staging) -> RunResult:
        """Stages the new events, and checks that they undo no takedown."""
        base, replaced, tally = self._base, self._replaced, self._run.tally
        if base and not self._cursor.next and self._keeps_snapshot(staging.destination):
            return RunResult(base.snapshot, tally)
        snapshot = self._stage_snapshot(staging, listed := self._listed_messages())
        staged = staging.archive(snapshot)
        difference = succession.compare_lineages(self._source.name, replaced, staged) if replaced else None
        if listed and base:
            listed.check_appended(self._run.store)
        elif listed:
            listed.check_new_lineage(replaced, staged, difference)
        if replaced:
            self._run.progress.note(succession.describe(replaced, snapshot.history_lineage, difference))
        tally.new_events = snapshot.record_count - (base.snapshot.record_count if base else 0)
        return RunResult(snapshot, tally, difference)

    def _listed_messages(self) -> "ListedMessages | None":
        if not (removals := self._base.removals() if self._base else self._header.removals):
            return None
        from archiver.publish.append.removals import ListedMessages  # Only an archive with removals loads this.

        return ListedMessages(self._source, removals)

    def _stage_snapshot(self, staging: Staging, listed: "ListedMessages | None") -> Snapshot:
        base, replaced, header = self._base, self._replaced, self._header
        published_at = clock.now()
        catalogs, open_span = stage_events(self._source, self._cursor.rest(), base, staging, listed)
        supersedes = base.snapshot.supersedes if base else None
        removals = base.snapshot.removals if base else _removals_blob(header)
        if removals and not base:
            staging.add_object(keys.removals(removals.sha256), encode_lines(header.removals or ()))
        if replaced:
            old = replaced.snapshot
            kept = replaced.blob if removals == old.removals else None  # A takedown purges the old lineage.
            supersedes = Supersedes(history_lineage=old.history_lineage, at=old.at, snapshot=kept)
        earlier = base or replaced
        spans = (*catalogs, open_span) if open_span else catalogs
        snapshot = Snapshot(
            snapshot_version=1,
            corpus_id=header.corpus_id,
            history_lineage=header.history_lineage,
            at=spans[-1].last_sequence if spans else 0,
            record_count=sum(span.record_count for span in spans),
            published_at=published_at,
            catalogs=catalogs,
            open=open_span,
            previous=base.blob if base else None,
            supersedes=supersedes,
            fork_ancestry=earlier.snapshot.fork_ancestry if earlier else header.fork_ancestry,
            removals=removals,
        )
        stage_document(staging, keys.snapshot, encode(snapshot))
        return snapshot

    def _contradiction(self, name: str, rule: str) -> HistoryDiscontinuity:
        return HistoryDiscontinuity(
            f"{place(self._source)}: `{name}` differs from what {self._run.store.location} has published. {rule}; "
            "check the source."
        )
