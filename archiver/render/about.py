"""The page that shows the snapshot: identity, segments, ancestry, removals, and whether history was replaced."""

import re
from contextlib import suppress

from archiver.format.documents import MAX_OBJECT_BYTES, Blob
from archiver.reader.archive import Archive, BadObject
from archiver.render.job import SiteFile, SiteJob
from archiver.render.metadata import valid_time
from archiver.render.templating import Renderer
from archiver.storage.store import Forbidden, ObjectTooLarge

PATH = "about.html"
SEGMENTS = 256
REMOVALS = 100
MAX_WALK = 256
"""Snapshots read in search of a lineage's first."""

_NOTE = "<!-- The first snapshot of lineage {}: {} {} -->\n"


def replacement(archive: Archive) -> Archive | None:
    """The first snapshot of a lineage that replaced another, which dates the change; None if it cannot be had.

    The chain grows by a snapshot with every run, so the page ends with a note of where it begins, and the next run,
    with or without a cache, goes straight there. The note is only a lead: the snapshot is checked like any other.
    """
    if not archive.snapshot.supersedes:
        return None
    if not archive.snapshot.previous:
        return archive
    with suppress(BadObject, Forbidden, ObjectTooLarge):
        pattern = _NOTE.format(archive.identity.history_lineage, "([0-9a-f]{64})", "([1-9][0-9]{0,6})")
        if note := re.search(pattern.encode(), archive.store.get(PATH, MAX_OBJECT_BYTES) or b""):
            first = archive.beside(Blob(sha256=note[1].decode(), byte_count=int(note[2])), archive.identity)
            if not first.snapshot.previous and first.snapshot.supersedes == archive.snapshot.supersedes:
                return first
    with suppress(BadObject, Forbidden):  # A mirror need not have earlier snapshots.
        for _ in range(MAX_WALK):
            if not (earlier := archive.previous()):
                return archive
            archive = earlier
    return None


def _record(job: SiteJob, corrected: set[str]) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """The takedowns and the corrections among the removals, newest first, each as its time and number of messages."""
    takedowns, corrections = [], []
    for removal in reversed(job.archive.removals()):
        count = len(corrected.intersection(removal.message_ids))
        if count:
            corrections.append((removal.removed_at, count))
        if count < len(removal.message_ids):
            takedowns.append((removal.removed_at, len(removal.message_ids) - count))
    return takedowns, corrections


def about(job: SiteJob, renderer: Renderer, first: Archive | None) -> SiteFile:
    database = job.index.connection
    amended = database.execute("SELECT message_id, amended_at FROM messages WHERE amended_at IS NOT NULL")
    corrected = {message_id: time for message_id, time in amended if valid_time(time)}
    takedowns, corrections = _record(job, set(corrected))
    segment_count, byte_count = database.execute("SELECT count(*), total(byte_count) FROM segments").fetchone()
    rows = database.execute(f"SELECT * FROM segments ORDER BY ordinal DESC LIMIT {SEGMENTS}")
    names = [column[0] for column in rows.description]
    file = renderer.file(
        PATH,
        "about.html",
        snapshot=job.archive.snapshot,
        snapshot_sha256=job.archive.blob.sha256,
        replaced_at=first and first.snapshot.published_at,
        segments=[dict(zip(names, row, strict=True)) for row in rows],
        segment_count=segment_count,
        byte_count=int(byte_count),
        removals=takedowns[:REMOVALS],
        removal_count=len(takedowns),
        corrections=corrections[:REMOVALS],
        corrected_count=len(corrected),
        corrected_at=max(corrected.values(), default=None),
    )
    if not first:
        return file
    note = _NOTE.format(first.identity.history_lineage, first.blob.sha256, first.blob.byte_count)
    return SiteFile(PATH, file.data + note.encode())
