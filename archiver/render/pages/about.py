"""The page that shows the snapshot: its identity, segments, ancestry and removals. Every run renders it."""

import json
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from archiver.format import documents
from archiver.format.marks import valid_time
from archiver.render import lineage, paths
from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import ID, OTHER_ID, TIME
from archiver.render.settings_text import render_setting

SEGMENTS = 256
REMOVALS = 100

_PRESENT = "SELECT message_id FROM json_each(?) CROSS JOIN messages ON message_id = value"
_SEGMENTS = f"""
SELECT s.*, coalesce(messages, 0) AS message_count FROM segments s LEFT JOIN site_segments USING (ordinal)
ORDER BY ordinal DESC LIMIT {SEGMENTS}
"""


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    archive, first = update.archive, update.first_snapshot
    replaced_at = first and first.snapshot.published_at
    known = {"snapshot": archive.snapshot, "snapshot_sha256": archive.blob.sha256, "replaced_at": replaced_at}
    note = first and lineage.NOTE.format(first.identity.history_lineage, first.blob.sha256, first.blob.byte_count)
    yield PageTask(paths.ABOUT, "about.html", partial(_read, list(archive.removals())), known, trailer=note or "")


def _read(removals: list[documents.Removal], context: PageContext) -> Variables:
    database = context.database
    amended = database.execute("SELECT message_id, amended_at FROM messages WHERE amended_at IS NOT NULL")
    corrected = {message_id: time for message_id, time in amended if valid_time(time)}
    takedowns, corrections, blanked = [], [], []
    listed_later: set[str] = set()
    for removal in reversed(removals):
        if count := len(corrected.keys() & removal.message_ids):
            corrections.append((removal.removed_at, count))
        if taken_down := set(removal.message_ids).difference(corrected):
            takedowns.append((removal.removed_at, len(taken_down)))
            if len(takedowns) <= REMOVALS:  # A message that a later takedown lists was only blanked by this one.
                present = {one for (one,) in database.execute(_PRESENT, (json.dumps(list(taken_down)),))}
                blanked.append(len(present | (taken_down & listed_later)))
                listed_later |= taken_down
    segment_count, byte_count = database.execute("SELECT count(*), total(byte_count) FROM segments").fetchone()
    rows = database.execute(_SEGMENTS)
    return {
        "contact": render_setting(context.settings.contact) if context.settings.contact else None,
        "segments": [dict(zip((column[0] for column in rows.description), row, strict=True)) for row in rows],
        "message_count": int(database.execute("SELECT total(messages) FROM site_segments").fetchone()[0]),
        "segment_count": segment_count,
        "byte_count": int(byte_count),
        "removals": takedowns[:REMOVALS],
        "blanked_counts": blanked,
        "removal_count": len(takedowns),
        "corrections": corrections[:REMOVALS],
        "corrected_count": len(corrected),
        "corrected_at": max(corrected.values(), default=None),
    }


def _samples(full: bool) -> Iterator[tuple[str, Variables]]:
    digest = "0" * 64
    snapshot = documents.Snapshot(
        corpus_id=ID, history_lineage=ID, snapshot_version=1, at=0, record_count=0, published_at=TIME, catalogs=()
    )
    if full:
        blob = documents.Blob(sha256=digest, byte_count=1)
        span = documents.Span(sha256=digest, byte_count=1, first_sequence=1, last_sequence=1, record_count=1)
        old = documents.Supersedes(history_lineage=OTHER_ID, at=1, snapshot=blob)
        fork = documents.ForkAncestry(
            source_corpus_id=OTHER_ID, source_history_lineage=OTHER_ID, through_sequence=1, forked_at=TIME
        )
        snapshot = replace(snapshot, at=1, record_count=1, catalogs=(span,), previous=blob, removals=blob)
        snapshot = replace(snapshot, supersedes=old, fork_ancestry=fork)
    numbers = ("ordinal", "closed", "first_sequence", "last_sequence", "record_count", "message_count", "byte_count")
    segments = [{"sha256": digest, "manifest_sha256": digest, **dict.fromkeys((*numbers, "manifest_byte_count"), 1)}]
    counts = dict.fromkeys(
        ("message_count", "segment_count", "byte_count", "removal_count", "corrected_count"), int(full)
    )
    times = dict.fromkeys(("replaced_at", "corrected_at"), TIME if full else None)
    rows: dict[str, object] = {
        "segments": segments * full,
        "removals": [(TIME, 1)] * full,
        "corrections": [(TIME, 1)] * full,
    }
    rows["blanked_counts"] = [1] * full
    yield (
        "about.html",
        {"snapshot": snapshot, "snapshot_sha256": digest, "contact": "Sample" * full, **counts, **times, **rows},
    )


KIND = PageKind(plan, _samples, fixed_paths=(paths.ABOUT,))
