"""Everything beneath a snapshot. A segment with its manifest, twin and provenance is one unit of parallel work."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from archiver.errors import ArchiverError, IntegrityFailure, Unavailable
from archiver.format import checks, keys
from archiver.format.documents import Identity, Span
from archiver.reader.archive import Archive, blaming, fetch_blob, fetch_twin, read_head
from archiver.runtime.parallel import in_processes, in_threads
from archiver.runtime.progress import SILENT, Progress
from archiver.storage.store import ReadStore
from archiver.verify import rules
from archiver.verify.findings import Findings

_ADVICE = (
    "What lies beneath a bad document could not be checked. Its operator mends damage with "
    "`archiver publish --repair`, or at a mirror with `archiver mirror --repair`."
)
_WORTH_PROCESSES = 15_000
"""Events. Fewer are checked sooner than workers start."""


@dataclass(frozen=True)
class Scope:
    subset: tuple[int, int] = (1, 1)
    """(N, T): the Nth of every T segments. A segment keeps its place as the archive grows."""
    history: bool = False
    jobs: int = 1


def verify_current(archive: Archive, scope: Scope, progress: Progress = SILENT) -> tuple[Archive, Findings]:
    """Gives the archive that passed: a later one, if a publisher went on and deleted objects meanwhile."""
    for _ in range(5):
        try:
            return archive, verify(archive, scope, progress)
        except (IntegrityFailure, Unavailable) as error:
            if "objects" not in error.details:
                raise
            later = None
            with suppress(ArchiverError):
                later = _successor(archive)
            if not later:
                raise
            archive = later
    return archive, verify(archive, scope, progress)


def _successor(archive: Archive) -> Archive | None:
    """What the head names now, if that follows on. An older or another head excuses no damage."""
    later, earlier = Archive.under(archive.store, read_head(archive.store)), archive.snapshot
    replaced = later.snapshot.supersedes
    if replaced and (later.identity.corpus_id, replaced.history_lineage) == (
        earlier.corpus_id,
        earlier.history_lineage,
    ):
        return later
    return later if later.snapshot.at > earlier.at and later.contains(earlier) else None


def verify(archive: Archive, scope: Scope, progress: Progress = SILENT) -> Findings:
    findings = Findings()
    advice = _ADVICE
    lineage: Archive | None = archive
    while lineage:
        _check_snapshot(lineage, scope, findings, progress)
        current, lineage = lineage, None
        if scope.history:
            with findings.noting():
                _check_history(current, findings, progress)
            with findings.noting():
                lineage = current.superseded()
            advice = f"{_ADVICE} A mirror has earlier snapshots only if it is made with --history."
    findings.raise_if_any(archive.store.location, advice)
    return findings


def _check_snapshot(archive: Archive, scope: Scope, findings: Findings, progress: Progress) -> None:
    findings.snapshots += 1
    with findings.noting():
        archive.removals()
    (turn, turns), store, count = scope.subset, archive.store, archive.snapshot.record_count
    spans = (span for ordinal, span in enumerate(_spans(archive, findings)) if ordinal % turns == turn - 1)
    part_count = rules.parts_for(count // turns)
    work = partial(_check_segment, store, archive.identity, part_count)
    if store.is_remote:
        results = in_threads(work, spans, min(store.concurrency, 8))
    else:
        results = in_processes(work, spans, scope.jobs if count // turns > _WORTH_PROCESSES else 1)
    before = findings.events
    with rules.RuleCheck(part_count) as check:
        for result, claims in results:
            findings.include(result)
            if claims:
                check.add(claims)
            progress.step("verifying events", findings.events, count if turns == 1 and not scope.history else None)
        findings.bad = check.broken(saw_every_event=findings.events - before == count) | findings.bad


def _spans(archive: Archive, findings: Findings) -> Iterator[Span]:
    for span in archive.snapshot.catalogs:
        listed: tuple[Span, ...] = ()
        with findings.noting():
            listed = archive.catalog(span).manifests
        yield from listed
    if archive.snapshot.open:
        yield archive.snapshot.open


def _check_segment(
    store: ReadStore, identity: Identity, part_count: int, span: Span
) -> tuple[Findings, rules.Claims | None]:
    findings = Findings()
    manifest = segment = records = None
    with findings.noting(), blaming(store, key := keys.manifest(span.sha256)):
        manifest = checks.check_manifest(fetch_blob(store, key, span), span, identity)
    if not manifest:
        return findings, None
    with findings.noting():
        segment = fetch_blob(store, keys.segment(manifest.sha256), manifest.segment)
    with findings.noting():
        segment = fetch_twin(store, manifest, segment)[1]
    if segment:
        with findings.noting(), blaming(store, keys.segment(manifest.sha256)):
            records = checks.check_segment(segment, manifest)
            findings.segments, findings.events, findings.byte_count = 1, len(records), len(segment)
    if manifest.provenance:
        with findings.noting(), blaming(store, key := keys.provenance(manifest.provenance.sha256)):
            provenance = fetch_blob(store, key, manifest.provenance)
            if records:
                checks.attach_provenance(provenance, records)
    return findings, rules.claims_of(keys.segment(manifest.sha256), records, part_count) if records else None


def _check_history(archive: Archive, findings: Findings, progress: Progress) -> None:
    """Earlier open segments may be gone, but the documents that cite them stay."""
    seen = set(archive.snapshot.catalogs)
    for earlier in archive.history():
        findings.snapshots += 1
        progress.step("verifying snapshots", findings.snapshots)
        for span in set(earlier.snapshot.catalogs) - seen:
            seen.add(span)
            with findings.noting():
                earlier.catalog(span)
        if earlier.snapshot.open:
            with findings.noting():
                earlier.manifest(earlier.snapshot.open)
