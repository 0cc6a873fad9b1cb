"""Summarises an archive or corpus for `status`. Unlike `verify`, it checks nothing beneath the documents."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from archiver.format.documents import ForkAncestry, Supersedes
from archiver.format.fields import format_time, parse_time
from archiver.history.sources.archive import ArchiveSource
from archiver.history.sources.source import WholeSource
from archiver.runtime.parallel import in_threads


@dataclass(frozen=True, kw_only=True)
class Status:
    corpus_id: str
    history_lineage: str
    at: int
    record_count: int
    kind: str
    changed_at: str
    """The time of the archive's last commit, or of the last write to the corpus file."""
    age_seconds: int
    byte_count: int | None
    """The size of the archive's segments, or of the corpus file."""
    takedowns: int
    supersedes: Supersedes | None
    fork_ancestry: ForkAncestry | None
    snapshot: str | None
    """The SHA-256 of an archive's snapshot."""
    signer: str | None
    """The verifier key that has signed that snapshot. Its signature has been checked."""
    claimed_cosigners: list[str] | None


def status_of(source: WholeSource, measure: bool) -> Status:
    """`measure` adds an archive's size, which takes one request for each segment."""
    byte_count = supersedes = sha256 = note = None
    if isinstance(source, ArchiveSource):
        archive = source.archive
        changed_at, supersedes = archive.snapshot.published_at, archive.snapshot.supersedes
        sha256, note = archive.blob.sha256, archive.note()
        if measure:
            manifests = in_threads(archive.manifest, archive.spans(), archive.store.concurrency)
            byte_count = sum(manifest.byte_count for manifest in manifests)
    else:
        files = [os.stat(source.name)]
        with suppress(FileNotFoundError):
            files.append(os.stat(f"{source.name}-wal"))
        byte_count = sum(file.st_size for file in files)
        written = max(int(file.st_mtime) for file in files if file.st_size)
        changed_at = format_time(datetime.fromtimestamp(written, UTC))
    return Status(
        corpus_id=source.header.corpus_id,
        history_lineage=source.header.history_lineage,
        at=source.at,
        record_count=source.record_count,
        kind="archive" if isinstance(source, ArchiveSource) else "corpus",
        changed_at=changed_at,
        age_seconds=max(0, int(time.time() - parse_time(changed_at).timestamp())),
        byte_count=byte_count,
        takedowns=len(source.header.removals or ()),
        supersedes=supersedes,
        fork_ancestry=source.header.fork_ancestry,
        snapshot=sha256,
        signer=note.signer if note else None,
        claimed_cosigners=note.claimed_cosigners if note else None,
    )
