"""Checks every object beneath a snapshot. A manifest with the objects beneath it is one unit of parallel work."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from archiver.errors import ArchiverError, IntegrityFailure, Unavailable
from archiver.format import checks, keys
from archiver.format.attachments import Attachment
from archiver.format.canonical import decode, encode
from archiver.format.documents import Span
from archiver.format.rules import concerns
from archiver.format.segment import Record, attachments_in
from archiver.publish.listed import UneditedMessages
from archiver.reader import walk
from archiver.reader.archive import Archive
from archiver.reader.in_workers import archive_per_worker
from archiver.reader.objects import blaming, fetch_twin
from archiver.runtime.batches import batches
from archiver.runtime.parallel import in_threads
from archiver.runtime.progress import SILENT, Progress
from archiver.runtime.workers import IN_THIS_PROCESS, Cluster, PerWorker, Threads, Workers, local_workers
from archiver.verify import rules
from archiver.verify.findings import Findings

_ADVICE = (
    "What lies beneath a bad document could not be checked. Its operator mends damage with "
    "`archiver publish --repair`, or at a mirror with `archiver mirror --repair`."
)
_WORTH_PROCESSES = 15_000
"""Checking fewer events than this takes less time than starting worker processes."""
_LEAST_COST = 2**16
"""Fetching a small attachment takes about as long as fetching one of this many bytes."""


@dataclass(frozen=True)
class Scope:
    subset: tuple[int, int] = (1, 1)
    """(N, T) selects the Nth of every T segments. A segment stays in the same subset as the archive grows."""
    history: bool = False
    jobs: int = 1
    cluster: Cluster | None = None


def verify_current(archive: Archive, scope: Scope, progress: Progress = SILENT) -> tuple[Archive, Findings]:
    """Returns the archive that passed, which is a later one if a publisher deleted objects during the check."""
    for _ in range(5):
        try:
            return archive, verify(archive, scope, progress)
        except (IntegrityFailure, Unavailable) as error:
            if "objects" not in error.details or not (later := _successor(archive)):
                raise
            archive = later
    return archive, verify(archive, scope, progress)


def _successor(archive: Archive) -> Archive | None:
    """Returns the present head's archive if it continues this one. An older or unrelated head excuses no damage."""
    with suppress(ArchiverError):
        later, earlier = Archive.current(archive.store), archive.snapshot
        replaced = later.snapshot.supersedes
        replaces_it = replaced and replaced.history_lineage == earlier.history_lineage
        is_same_corpus = later.identity.corpus_id == earlier.corpus_id
        if (is_same_corpus and replaces_it) or (later.snapshot.at > earlier.at and later.contains(earlier)):
            return later
    return None


def verify(archive: Archive, scope: Scope, progress: Progress = SILENT) -> Findings:
    findings = Findings()
    attachments_seen: set[bytes] = set()
    lineage: Archive | None = archive
    while lineage:
        _check_snapshot(lineage, scope, findings, attachments_seen, progress)
        current, lineage = lineage, None
        if scope.history:
            with findings.noting():
                _check_history(current, findings, progress)
            with findings.noting():
                lineage = current.superseded()
    caveat = " A mirror has earlier snapshots only if it is made with --history." if scope.history else ""
    findings.raise_if_any(archive.store.location, _ADVICE + caveat)
    return findings


def _check_snapshot(
    archive: Archive, scope: Scope, findings: Findings, attachments_seen: set[bytes], progress: Progress
) -> None:
    findings.snapshots += 1
    _check_objects(archive, walk.snapshot_objects(archive), findings)
    unedited = UneditedMessages(set())
    with findings.noting():
        unedited = UneditedMessages({name for removal in archive.removals() for name in removal.message_ids})
    (turn, turns), store, count = scope.subset, archive.store, archive.snapshot.record_count
    spans = (span for ordinal, span in enumerate(archive.spans(guard=findings.noting)) if ordinal % turns == turn - 1)
    part_count = rules.parts_for(count // turns)
    before = findings.events
    attachments: list[bytes] = []  # Those of each segment wait in JSON, which takes half the memory.
    with _workers_for(archive, scope) as workers, rules.RuleCheck(part_count) as check:
        own = archive_per_worker(Archive(store, archive.snapshot), workers)
        work = partial(_check_segment, own, part_count, unedited.listed)
        for result, claims, concerned, named in workers.map(work, spans):
            unedited.see(concerned)
            findings.include(result)
            if new := walk.distinct(named, attachments_seen):
                attachments.append(encode(new))
            if claims:
                check.add(claims)
            progress.step("verifying events", findings.events, count if turns == 1 and not scope.history else None)
        saw_every_event = findings.events - before == count
        findings.bad = check.broken(saw_every_event) | findings.bad
    if saw_every_event:
        unedited.warn(store.location, progress)
    if attachments:
        decoded = (one for some in attachments for one in decode(some, list[Attachment]))
        _check_attachments(archive, decoded, scope, findings, progress)


def _workers_for(archive: Archive, scope: Scope) -> AbstractContextManager[Workers]:
    if scope.cluster:
        return scope.cluster.workers()
    if archive.store.is_remote:
        return nullcontext(Threads(min(archive.store.concurrency, 8)))
    return local_workers(scope.jobs if archive.snapshot.record_count // scope.subset[1] > _WORTH_PROCESSES else 1)


def _check_attachments(
    archive: Archive, attachments: Iterable[Attachment], scope: Scope, findings: Findings, progress: Progress
) -> None:
    with scope.cluster.workers() if scope.cluster else nullcontext(IN_THIS_PROCESS) as workers:
        work = partial(_check_batch, archive_per_worker(archive, workers), scope.jobs)
        for result in workers.map(work, batches(attachments, lambda one: max(one.byte_count, _LEAST_COST))):
            findings.include(result)
            progress.step("verifying attachments", findings.attachments)


def _check_batch(own: PerWorker[Archive], jobs: int, attachments: list[Attachment]) -> Findings:
    archive, findings = own.get(), Findings()
    for result in in_threads(partial(_check_attachment, archive), attachments, max(jobs, archive.store.concurrency)):
        findings.include(result)
    return findings


def _check_attachment(archive: Archive, attachment: Attachment) -> Findings:
    findings = Findings()
    with findings.noting():
        findings.attachments, findings.attachment_bytes = 1, len(archive.attachment(attachment))
    return findings


def _check_objects(archive: Archive, refs: Iterable[walk.ObjectRef], findings: Findings) -> None:
    for ref in refs:
        with findings.noting():
            walk.read(archive, ref)


def _check_segment(
    own: PerWorker[Archive], part_count: int, listed: set[str], span: Span
) -> tuple[Findings, rules.Claims | None, list[Record], list[Attachment]]:
    """Also returns what the checks across segments need: uses of ids, records of listed messages, and attachments."""
    archive = own.get()
    findings, store = Findings(), archive.store
    sound: dict[keys.ObjectKind, bytes] = {}
    with findings.noting():
        manifest = archive.manifest(span)
        for ref in walk.segment_objects(manifest):
            with findings.noting():
                if ref.kind is keys.twin:  # A sound twin stands in for a bad segment, so the events are still checked.
                    sound[keys.segment] = fetch_twin(store, manifest, sound.get(keys.segment))[1]
                else:
                    sound[ref.kind] = walk.read(archive, ref)
    if segment := sound.get(keys.segment):
        with findings.noting(), blaming(store, key := keys.segment(manifest.sha256)):
            records = checks.check_segment(segment, manifest)
            findings.segments, findings.events, findings.byte_count = 1, len(records), len(segment)
            if manifest.provenance and keys.provenance in sound:
                with findings.noting(), blaming(store, keys.provenance(manifest.provenance.sha256)):
                    checks.attach_provenance(sound[keys.provenance], records)
            concerned = [record for record in records if concerns(record.event, listed)] if listed else []
            return findings, rules.claims_of(key, records, part_count), concerned, list(attachments_in(records))
    return findings, None, [], []


def _check_history(archive: Archive, findings: Findings, progress: Progress) -> None:
    """Earlier open segments may be gone, but the documents that cite them stay."""
    seen = {ref.key for ref in walk.snapshot_objects(archive)}
    for earlier in archive.history():
        findings.snapshots += 1
        progress.step("verifying snapshots", findings.snapshots)
        with findings.noting():
            earlier.note()
        _check_objects(earlier, walk.lasting_objects(earlier, seen), findings)
