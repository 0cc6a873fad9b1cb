"""Runs `mirror`: it proves that the origin continues the mirror, copies what is new, and commits it."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from archiver.errors import ArchiverError, HistoryDiscontinuity, HistoryLineageMismatch, NotFound
from archiver.format.documents import Blob, Head, expect_identity, head_of
from archiver.format.notes import SigningKey, fingerprint_of
from archiver.format.signatures import KeyChange, Pin, SnapshotNote, cosigned, open_snapshot_note, repinned
from archiver.history.difference.accounting import compare, ids_in
from archiver.history.difference.changes import changes_between
from archiver.history.difference.report import Difference
from archiver.history.evidence import Claim, saving_evidence
from archiver.publish.destination import succession
from archiver.publish.destination.marker import keys_left_behind
from archiver.publish.destination.removed import refuse_removed
from archiver.publish.destination.signing import Signatures
from archiver.publish.destination.staging import Staging
from archiver.publish.destination.state import Destination, RunOptions
from archiver.publish.destination.transaction import DestinationRun, RunResult, Transaction
from archiver.publish.mirror.fetching import (
    MirrorFirstStore,
    copy_earlier_attachments,
    copy_history,
    copy_note,
    copy_snapshot,
)
from archiver.publish.repair.job import Extent, Spares, beyond_repair, repair, with_repairs
from archiver.reader.archive import Archive
from archiver.reader.index.cache import Cache, forget_removed_text
from archiver.reader.objects import BadObject, read_head
from archiver.reader.trust import Signed, check_signature, key_history, read_signed_head, retiring, to_trust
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
    trust: str | None = None
    """The publisher's verifier key, in place of the one that the first run would pin."""
    key: SigningKey | None = None
    """The mirror's own key, with which it cosigns."""
    follow_takedowns: bool = False
    evidence: Path = Path()
    """The folder in which to save the proof, if the publisher has signed two histories."""


def mirror(origin: ReadStore, store: Store, options: MirrorOptions, progress: Progress = SILENT) -> RunResult:
    run, nearest = DestinationRun(store, options, progress), MirrorFirstStore(origin, store)

    def attempt(extent: Extent) -> RunResult:
        destination, head = run.read_destination(), read_head(origin)
        _check_identity(origin.location, head, destination, options)
        is_done = head == destination.head and not extent and _is_complete(destination, options)
        signed = None
        # Signing an archive gives it a new head, so an unsigned mirror with nothing new need not ask for a note.
        if not is_done or destination.marker.pin or options.trust or options.key:
            head, signed = read_signed_head(origin, head, to_trust(destination.pin, options.trust))
            _check_identity(origin.location, head, destination, options)
            is_done = is_done and head == destination.head and _has_signatures(destination, signed, options)
        with run.open_cache(head) as cache:
            if is_done and (ours := destination.archive(cache)):
                forget_removed_text(ours.snapshot)
                return _with_signers(
                    RunResult(ours.snapshot, run.tally), signed and destination.note, options, progress
                )
            theirs = Archive.under(nearest, head, cache)
            with run.transaction() as transaction:
                if (pin := transaction.destination.pin) != destination.pin:  # Another run has pinned a key meanwhile.
                    signed = check_signature(origin, head, to_trust(pin, options.trust))
                signed = retiring(origin, signed, pin)
                return _Update(transaction, cache, nearest, signed, options).follow(theirs, extent)

    return with_repairs(attempt, store, options.repair)


def _check_identity(name: str, head: Head, destination: Destination, options: MirrorOptions) -> None:
    lineage = None if options.accept_lineage == head.history_lineage else options.lineage
    expect_identity(name, head, options.corpus_id, lineage)
    if destination.head:
        expect_identity(name, head, destination.head.corpus_id)
    else:
        expect_identity(name, head, None, options.accept_lineage)


def _has_signatures(destination: Destination, signed: Signed | None, options: MirrorOptions) -> bool:
    """Says whether a mirror that has the origin's head also has the pin and the note that this run would give it."""
    if not signed:
        return True
    own = destination.note
    return signed.pin == destination.pin and own is not None and own.data == cosigned(signed.note, own, options.key)


def _is_complete(destination: Destination, options: MirrorOptions) -> bool:
    has_history = destination.head is not None and destination.head.snapshot == destination.marker.history
    has_attachments = destination.marker.fingerprint == _HAS_ATTACHMENTS
    return destination.is_complete() and has_attachments and (has_history or not options.history)


def _with_signers(
    result: RunResult, note: SnapshotNote | None, options: MirrorOptions, progress: Progress
) -> RunResult:
    """Adds the publisher's and the mirror's keys to the result, as far as the stored note has their signatures."""
    own = options.key.verifier_key if options.key else None
    if own and not note:
        progress.note("Nothing was cosigned, because the publisher has not signed this snapshot.")
    elif note and own == note.signer:
        progress.note("Nothing was cosigned, because this run's key is the publisher's. A mirror needs its own key.")
    is_cosigned = note and own and fingerprint_of(own) in note.claimed_cosigners
    return result._replace(signer=note.signer if note else None, cosigner=own if is_cosigned else None)


class _Update:
    """Brings a locked mirror up to date. `ours` is the mirror's archive, and `theirs` is the origin's."""

    def __init__(
        self, transaction: Transaction, cache: Cache, origin: ReadStore, signed: Signed | None, options: MirrorOptions
    ) -> None:
        self._transaction = transaction
        self._destination = transaction.destination
        self._progress = transaction.run.progress
        self._cache = cache
        self._origin = origin
        self._signed = signed
        self._options = options

    def follow(self, theirs: Archive, extent: Extent) -> RunResult:
        transaction, destination, signed, options = self._transaction, self._destination, self._signed, self._options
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
            claims = Claim(ours, signed and destination.note), Claim(theirs, signed and signed.note)
            with saving_evidence(*claims, options.evidence):
                self._prove_same_history(ours, theirs)

        pin, changes = self._key_history()
        staging = transaction.stage(self._cache, theirs.identity.corpus_id, ours)
        if ours and not self._is_later(theirs, ours):
            kept = Archive(self._origin, ours.snapshot)
        else:
            kept = theirs
            self._copy_new_events(staging, ours, theirs, pin)
        fingerprint = destination.marker.fingerprint if ours else _HAS_ATTACHMENTS
        if ours and fingerprint != _HAS_ATTACHMENTS and theirs.snapshot.at >= ours.snapshot.at:
            copy_earlier_attachments(staging, ours, theirs)
            fingerprint = _HAS_ATTACHMENTS
        history = destination.marker.history if ours else None
        if options.history and (history != kept.blob or options.repair):
            self._copy_history(staging, kept, None if options.repair else history, pin)
            history = kept.blob
        note = self._note_for(kept, theirs, is_checked=fingerprint == _HAS_ATTACHMENTS)
        has_signatures = not pin or (pin == destination.pin and note == destination.note and not options.repair)
        if head_of(kept.snapshot) != destination.head or not _is_complete(destination, options) or not has_signatures:
            signatures = Signatures(note.data if note else None, pin, changes) if pin else None
            transaction.commit(
                staging, kept.snapshot, fingerprint=fingerprint, history=history, difference=difference,
                signatures=signatures,
            )  # fmt: skip
        else:
            staging.upload()
        stale_at = theirs.snapshot.at if theirs.snapshot.at < kept.snapshot.at else None
        result = RunResult(kept.snapshot, transaction.run.tally, difference, stale_at)
        return _with_signers(result, note, options, self._progress)

    def _is_later(self, theirs: Archive, ours: Archive) -> bool:
        """A snapshot with no further events is worth taking only for a first signature, or for that of a new key."""
        if theirs.snapshot.at != ours.snapshot.at or not self._signed or theirs.blob == ours.blob:
            return theirs.snapshot.at > ours.snapshot.at
        own = self._destination.note
        return not own or own.signer != self._signed.note.signer

    def _key_history(self) -> tuple[Pin | None, list[KeyChange]]:
        """Returns the pin to keep, and the changes of keys to copy, which those who trust an earlier key will need."""
        signed = self._signed
        if not signed or (signed.pin == self._destination.pin and not self._options.repair):
            return signed.pin if signed else None, []
        hints = [*keys_left_behind(self._origin), *signed.pin.retired_keys]
        changes = list(dict.fromkeys([*key_history(self._origin, signed.note, hints), *signed.changes]))
        return repinned(signed.pin, *(change.old for change in changes), signed.note.signer), changes

    def _note_for(self, kept: Archive, theirs: Archive, is_checked: bool) -> SnapshotNote | None:
        """Returns the note to store. A mirror cosigns only a snapshot that it has checked whole."""
        if not self._signed:
            return None
        own = self._destination.note
        note = self._signed.note if kept.blob == theirs.blob else own
        return note and open_snapshot_note(cosigned(note, own, self._options.key if is_checked else None))

    def _copy_new_events(self, staging: Staging, ours: Archive | None, theirs: Archive, pin: Pin | None) -> None:
        copy_snapshot(staging, theirs, ours.snapshot.closed_at if ours else 0, is_head=True)
        if not ours:
            self._copy_superseded(staging, theirs, pin)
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
        name, lineage, marker = self._origin.location, theirs.identity.history_lineage, self._destination.marker
        succession.refuse_replay(name, lineage, ours, marker)
        followed = None if self._options.accept_lineage == lineage else self._follow_takedown(ours, theirs)
        succession.check_successor(name, lineage, theirs.removals(), ours, marker)
        difference = followed or succession.compare_lineages(name, ours, theirs)
        self._progress.note(succession.describe(ours, lineage, difference))
        return difference

    def _follow_takedown(self, ours: Archive, theirs: Archive) -> Difference:
        """Returns what changed, or raises if the mirror needs a person's consent to follow the new lineage."""
        options, difference = self._options, None
        is_trusted = self._signed and (self._destination.pin or options.trust)
        if options.follow_takedowns and is_trusted:
            difference = compare(ours, theirs)
            if not (objection := difference.why_not_a_takedown()):
                return difference
        else:
            objection = "It is not signed by a key that this mirror had pinned."
            with suppress(ArchiverError):
                difference = compare(ours, theirs)
        lineage = theirs.identity.history_lineage
        takedown = " It records a takedown." if theirs.snapshot.removals != ours.snapshot.removals else ""
        reason = f" --follow-takedowns does not apply. {objection}" if options.follow_takedowns else ""
        shown = f"\n{difference}" if difference else ""
        raise HistoryLineageMismatch(
            f"{self._origin.location} now holds lineage {lineage}, but {ours.store.location} follows "
            f"{ours.identity.history_lineage}.{takedown}{reason} The mirror is unchanged. To follow the new history, "
            f"pass --accept-lineage {lineage}.{shown}",
            **(difference.as_json() if difference else {}),
        )

    def _copy_history(self, staging: Staging, archive: Archive, held: Blob | None, pin: Pin | None) -> None:
        try:
            for lineage in archive.lineages():
                copy_history(staging, lineage, held, pin)
        except BadObject as error:
            if not error.missing:
                raise
            raise NotFound(
                f"{self._origin.location} lacks {error.key}, of an earlier snapshot, as a mirror made without "
                "--history does. Mirror from the publisher, or leave --history out."
            ) from None

    def _copy_superseded(self, staging: Staging, archive: Archive, pin: Pin | None) -> None:
        """After a restore, the replaced lineage may be the only copy of its last events."""
        try:
            for lineage in islice(archive.lineages(), 1, None):
                copy_snapshot(staging, lineage, 0, is_head=False)
                copy_note(staging, lineage, pin)
        except (BadObject, Forbidden) as error:
            self._progress.note(f"A superseded lineage was not copied whole. {error.message}")
