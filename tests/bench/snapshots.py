"""What snapshots weigh at 100 million events, and how many documents each command then reads and writes.

The weights are those of encoded documents. The counts come from the storage calls that real commands log, on three
small archives with one event to a segment. They are extended in a straight line to the large archive.
Every commit there closes a segment and so leaves a catalog, which overstates the catalogs that `prune` reads.
"""

import re
import sys
from bisect import bisect
from collections import Counter

from msgspec.structs import replace

from archiver.format.canonical import digest, encode
from archiver.format.documents import (
    CATALOG_LENGTH,
    MAX_OBJECT_BYTES,
    Identity,
    Manifest,
    Snapshot,
    Span,
    blob_of,
    head_of,
    span_of,
)
from archiver.format.notes import SigningKey
from archiver.format.packing import catalogs_of
from archiver.format.signatures import sign_snapshot
from archiver.publish.destination.marker import read_marker
from archiver.reader import open_archive
from archiver.storage import open_store
from tests.bench import generate
from tests.bench.measure import archiver, fresh, row, table, timed
from tests.support.events import CORPUS, LINEAGE

EVENTS, SEGMENTS = 100_000_000, 177_000
IN_A_SEGMENT = EVENTS // SEGMENTS
COMMITS_A_YEAR = {"hourly": 365 * 24, "every five minutes": 365 * 24 * 12}
GIGABYTE_MONTH, PUT = 0.023, 5e-6
"""The prices of docs/operating.md, in dollars."""

_IDENTITY = Identity(corpus_id=CORPUS, history_lineage=LINEAGE)
_WITH_TINY_SEGMENTS = (
    "from archiver.format import packing; from archiver.__main__ import main; packing.CLOSING_RECORDS = 1; main()"
)
_CALL = re.compile(r"archiver\.storage: (read|write) \S+/archive(?:r-state)?/([a-z]+)")


def _spans(count, events, byte_count):
    return [
        Span(
            sha256=digest(b"%d" % number),
            byte_count=byte_count,
            first_sequence=number * events + 1,
            last_sequence=(number + 1) * events,
            record_count=events,
        )
        for number in range(count)
    ]


def _snapshot(catalogs):
    *closed, last = catalogs
    return Snapshot(
        snapshot_version=1,
        corpus_id=CORPUS,
        history_lineage=LINEAGE,
        at=last.last_sequence,
        record_count=last.last_sequence,
        published_at="2026-01-01T00:00:00Z",
        catalogs=tuple(closed),
        open=last,
        previous=blob_of(b"earlier"),
    )


def _marker(real, snapshot):
    """Returns a real destination's marker, with this snapshot in both places that hold one."""
    return replace(real, snapshot=snapshot, site=replace(real.site, snapshot=snapshot))


def _weights(real_marker):
    *closed, last = _spans(SEGMENTS + 1, IN_A_SEGMENT, byte_count=5000)
    catalogs = catalogs_of(_IDENTITY, closed)
    snapshot = _snapshot([*map(span_of, catalogs), last])
    manifest = Manifest(
        manifest_version=1,
        format_version=4,
        corpus_id=CORPUS,
        history_lineage=LINEAGE,
        sha256=last.sha256,
        byte_count=2**20,
        record_count=last.record_count,
        sequences=tuple(range(last.first_sequence, last.last_sequence + 1)),
    )
    documents = {
        "snapshots": snapshot,
        "marker": _marker(real_marker, snapshot),
        "catalogs": catalogs[-2],
        "manifests": manifest,
    }
    note = sign_snapshot(head_of(snapshot), SigningKey("archiver", bytes(32)))
    return {kind: len(encode(document)) for kind, document in documents.items()} | {"signatures": len(note)}


def _events_at_limit(document_of):
    """Finds how many events an archive has when this document of its snapshot passes the limit of an object."""
    spans = _spans(MAX_OBJECT_BYTES // 150, IN_A_SEGMENT * CATALOG_LENGTH, byte_count=45_000)

    def size(count):
        return len(encode(document_of(_snapshot(spans[:count]))))

    return spans[bisect(range(len(spans)), MAX_OBJECT_BYTES, lo=2, key=size)].last_sequence


def _calls(folder, segments, commits):
    """Counts each command's calls on an archive of so many segments, of which the last came in a commit each."""
    corpus, out, copy, seen, key = (folder / name for name in ("corpus.db", "out", "copy", "checkpoint", "key"))
    source = (mail.replace("In-Reply-To", "X-Parent").replace("Re: ", "") for mail in generate.mails())

    def run(*arguments):
        logged = timed(sys.executable, "-c", _WITH_TINY_SEGMENTS, *arguments, "-v").log
        calls = Counter(_CALL.findall(logged))
        assert calls, "The log names no storage call"
        return calls

    def publish(count, *options):
        if count:
            archiver("import", corpus, generate.write_mail(fresh(folder / "mail"), source, count))
        return run("publish", corpus, out, "--key", key, "--jobs", 1, *options)

    folder.mkdir()
    archiver("key", key)
    publish(segments - commits)
    for _ in range(commits - 1):
        publish(1)
    mirror, verify = ("mirror", out, copy, "--jobs", 1), ("verify", out, "--checkpoint", seen, "--jobs", 1)
    run(*mirror)
    run(*verify)
    calls = {"a small publish": publish(1)}
    assert len(list(open_archive(out).spans())) == segments
    calls["a publish with nothing new"] = publish(0)
    calls["a mirror's update"] = run(*mirror)
    calls["`verify --checkpoint`"] = run(*verify)
    calls["the same with `--subset`, for one segment"] = run(*verify, "--subset", f"1/{segments}")
    calls["`status`"] = run("status", out)
    calls["`status --max-age`"] = run("status", out, "--max-age", "36h")
    calls["`prune`"] = run("prune", out, "--jobs", 1)
    marker = read_marker(open_store(str(out)))
    archiver("remove", corpus, "<50@example.org>", "--reason", "Asked", "--yes")
    calls["a takedown, with its purge"] = publish(0, "--supersede", marker.snapshot.history_lineage)
    return calls, marker


def snapshots(work):
    segments, commits, more_commits = CATALOG_LENGTH + 20, 5, 3
    base, marker = _calls(fresh(work / "snapshots"), segments, commits)
    larger, _ = _calls(fresh(work / "snapshots"), segments + CATALOG_LENGTH, commits)
    older, _ = _calls(fresh(work / "snapshots"), segments, commits + more_commits)
    weights = _weights(marker)

    table(f"document at {EVENTS:,} events", "bytes")
    for kind, weight in weights.items():
        row(kind, f"{weight:,}")
    table("document", f"events at which it passes {MAX_OBJECT_BYTES:,} bytes")
    row("the snapshot", f"{_events_at_limit(lambda snapshot: snapshot):,}")
    row("the marker", f"{_events_at_limit(lambda snapshot: _marker(marker, snapshot)):,}")

    table("a year of publishes", "snapshots, open manifests and notes left", "their PUTs", "storing them, a month")
    for name, count in COMMITS_A_YEAR.items():
        gigabytes = count * (weights["snapshots"] + weights["manifests"] + weights["signatures"]) / 1e9
        row(name, f"{gigabytes:.1f} GB", f"${3 * count * PUT:.2f}", f"${gigabytes * GIGABYTE_MONTH:.2f}")

    def documents(command, verb):
        counts = {}
        for kind in weights:
            first, by_size, by_age = (calls[command][verb, kind] for calls in (base, larger, older))
            count = first + (by_size - first) * (SEGMENTS - segments) / CATALOG_LENGTH
            counts[kind] = round(count + (by_age - first) * (COMMITS_A_YEAR["hourly"] - commits) / more_commits)
        megabytes = sum(count * weights[kind] for kind, count in counts.items()) / 1e6
        return f"{megabytes:,.2f} MB" + "".join(f", {kind} {count:,}" for kind, count in counts.items() if count)

    table("command, after a year of hourly publishes", "documents read", "documents written")
    for command in base:
        row(command, documents(command, "read"), documents(command, "write"))
