"""Runs `verify` on one host or several: the signature, every object, the checkpoint, and that the hosts agree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from archiver.errors import HistoryLineageMismatch
from archiver.format.documents import ArchiveCheckpoint, Head, expect_identity, head_of
from archiver.format.notes import fingerprint_of
from archiver.format.signatures import MAX_KEY_CHANGES
from archiver.history.evidence import Claim, saving_evidence
from archiver.publish.destination.marker import keys_left_behind
from archiver.reader.archive import Archive
from archiver.reader.objects import BadObject, read_head
from archiver.reader.trust import (
    Signed,
    check_signature,
    key_changes,
    read_key_change,
    read_signed_head,
    retiring,
    to_trust,
)
from archiver.runtime.progress import Progress
from archiver.storage import open_read_store
from archiver.verify import checkpoint as checkpoints
from archiver.verify.archive import Scope, verify_current
from archiver.verify.findings import Findings

if TYPE_CHECKING:
    from archiver.history.difference.report import Difference
    from archiver.verify.site import CheckedSite


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    scope: Scope = field(default_factory=Scope)
    site: bool = False
    checkpoint: Path | None = None
    against: str | None = None
    corpus_id: str | None = None
    lineage: str | None = None
    accept_lineage: str | None = None
    trust: str | None = None
    cosigners: tuple[str, ...] = ()
    evidence: Path = Path()


class CheckedHost(NamedTuple):
    """A host that has passed every check."""

    archive: Archive
    signed: Signed | None
    findings: Findings
    compared_with: Archive | None
    difference: "Difference | None"
    site: "CheckedSite | None"

    @property
    def claim(self) -> Claim:
        return Claim(self.archive, self.signed and self.signed.note)


class Audit(NamedTuple):
    hosts: list[CheckedHost]
    latest: CheckedHost
    """The host that contains all the others."""
    saved: ArchiveCheckpoint | None
    """The checkpoint as it was before this run."""


def audit(locations: Sequence[str], options: AuditOptions, progress: Progress) -> Audit:
    """The checkpoint is written only if every check passes."""
    saved = checkpoints.load_checkpoint(options.checkpoint) if options.checkpoint else None
    copy = Archive.current(open_read_store(options.against)) if options.against else None
    hosts = [_check_host(location, saved, copy, options, progress) for location in locations]
    latest = max(hosts, key=lambda host: (host.archive.snapshot.at, host.signed is not None, _follows(host, hosts)))
    for host in hosts:
        if host is not latest:
            _compare_hosts(host, latest, options)
    if options.checkpoint:
        checkpoints.save_checkpoint(latest.archive, latest.signed, saved, options.checkpoint)
    return Audit(hosts, latest, saved)


def _check_host(
    location: str, saved: ArchiveCheckpoint | None, copy: Archive | None, options: AuditOptions, progress: Progress
) -> CheckedHost:
    store, pin = open_read_store(location), to_trust(checkpoints.pin_of(saved), options.trust)

    def check_head(head: Head) -> None:
        lineage = None if head.history_lineage == options.accept_lineage else options.lineage
        expect_identity(store.location, head, options.corpus_id, lineage)
        if saved:
            expect_identity(store.location, head, saved.corpus_id)
        else:
            expect_identity(store.location, head, None, options.accept_lineage)

    def check_lineage(archive: Archive) -> None:
        if saved and options.checkpoint:
            checkpoints.check_lineage(archive, saved, options.checkpoint, options.accept_lineage, copy)

    check_head(head := read_head(store))
    head, signed = read_signed_head(store, head, pin, options.cosigners)
    check_head(head)
    check_lineage(first := Archive.under(store, head))
    archive, findings = verify_current(first, options.scope, progress)
    if archive is not first:  # The publisher has moved on during the check.
        check_head(head := head_of(archive.snapshot))
        signed = check_signature(store, head, signed.pin if signed else None, options.cosigners)
        check_lineage(archive)
    claim = Claim(archive, signed and signed.note)
    if saved and options.checkpoint and saved.history_lineage == archive.identity.history_lineage:
        with saving_evidence(checkpoints.claim_of(saved, store), claim, options.evidence):
            checkpoints.prove_continuity(archive, saved, options.checkpoint)
    if signed := retiring(store, signed, checkpoints.pin_of(saved)):
        _check_key_changes(archive, options.scope.history, progress)
    difference = site = None
    if earlier := copy or (archive.superseded() if options.scope.history else None):
        with saving_evidence(Claim(earlier, signed and earlier.note()), claim, options.evidence):
            difference = checkpoints.compare_with_copy(archive, earlier)
    if options.site:
        from archiver.verify.site import verify_site  # This loads the renderer.

        byte_count = findings.byte_count * options.scope.subset[1]
        site = verify_site(archive, byte_count, options.scope, progress)
    return CheckedHost(archive, signed, findings, earlier, difference, site)


def _check_key_changes(archive: Archive, names_absent: bool, progress: Progress) -> None:
    """Checks the notes that a reader with an earlier key needs. An abandoned key has none, so absence is no damage."""
    store = archive.store
    for old in keys_left_behind(store)[-MAX_KEY_CHANGES:]:
        try:
            change = read_key_change(store, archive.identity.corpus_id, old)
        except BadObject as error:
            error.message = (
                f"{store.location}: {error.key}: the change from the key {fingerprint_of(old)} is damaged, and stops "
                "every reader who trusts that key. Put back a mirror's copy of the file. At a mirror, --repair mends "
                "it, and at the publisher, --repair with --old-key mends the latest change."
            )
            raise
        if not change and names_absent:
            progress.note(
                f"{store.location} has no signed change from its earlier key {fingerprint_of(old)}. Unless that key "
                "was abandoned, the note has been lost, and readers who trust the key cannot follow."
            )


def _follows(host: CheckedHost, hosts: list[CheckedHost]) -> int:
    """Counts the hosts whose key this one has replaced. A change of keys adds no events, so sequences may tie."""
    signers = {other.signed.note.signer for other in hosts if other.signed}
    if not host.signed or len(signers) == 1:
        return 0
    archive, own = host.archive, host.signed.note.signer
    return sum(key_changes(archive.store, archive.identity.corpus_id, key, own) is not None for key in signers)


def _compare_hosts(host: CheckedHost, latest: CheckedHost, options: AuditOptions) -> None:
    one, other = host.archive, latest.archive
    here, there = one.store.location, other.store.location
    expect_identity(here, one.identity, other.identity.corpus_id)
    if one.identity != other.identity:
        message = (
            f"{here} holds lineage {one.identity.history_lineage}, but {there} holds {other.identity.history_lineage}."
        )
        for old, new in ((one, other), (other, one)):
            if (replaced := new.snapshot.supersedes) and replaced.history_lineage == old.identity.history_lineage:
                message += f" {old.store.location} has not yet followed the replacement."
        raise HistoryLineageMismatch(f"{message} `archiver verify NEWER --against OLDER` shows what changed.")
    with saving_evidence(host.claim, latest.claim, options.evidence):
        checkpoints.compare_with_copy(other, one)
    if host.signed:  # Anyone can add events to a copy, so the further ones need the same publisher's signature.
        check_signature(other.store, head_of(other.snapshot), host.signed.pin)
