"""Attachments as objects of an archive: in publish, verify, mirror, repair, prune and a takedown's purge."""

import gzip
import json
import os
import subprocess
import sys
import tracemalloc

import pytest

from archiver.format.attachments import MAX_ATTACHMENT_BYTES
from archiver.publish import prune
from archiver.publish.destination.marker import KEY as MARKER
from archiver.storage import open_store
from archiver.storage.directory import DirectoryStore
from tests.support.events import (
    LINEAGE,
    OTHER,
    attachment,
    attachment_key,
    history,
    message,
    naming,
    uuid,
    with_files,
)
from tests.support.places import flip_byte, overwrite, tree

pytestmark = pytest.mark.usefixtures("small_segments")
ONE, TWO, THREE = b"The first file", b"<script>alert(2)</script>", bytes(range(256))
EVENTS = [*with_files(1, ONE, TWO), *history(5), *with_files(11, THREE), message(12, metadata=naming(ONE))]
FILES = {attachment_key(data): data for data in (ONE, TWO, THREE)}


def files_at(place):
    return tree(place, "archive/attachments/")


def bad_objects(cli, *command):
    return [bad["object"] for bad in cli.fails(8, "integrity_failure", *command)["objects"]]


@pytest.fixture
def origin(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS), tmp_path / "origin", "--no-site")
    return tmp_path / "origin"


def test_published_verified_and_mirrored_once_each(cli, export, dest, serve, tmp_path):
    cli.ok("publish", export(EVENTS), dest, "--no-site")
    cli.ok("mirror", dest, copy := tmp_path / "copy", "--no-site")
    assert files_at(dest) == files_at(copy) == FILES
    checked = cli.ok("verify", serve(copy))
    assert (checked["attachments_checked"], checked["attachment_bytes_checked"]) == (3, len(ONE + TWO + THREE))


def test_an_export_has_each_file_before_its_first_message(cli, origin, tmp_path):
    lines = [json.loads(line) for line in cli("export", origin).out.splitlines()]
    assert lines[1:] == EVENTS
    later = [json.loads(line) for line in cli("export", origin, "--after", 11).out.splitlines()]
    assert later[1:] == [attachment(ONE), EVENTS[-1]]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--repair"]])
def test_a_compressed_pipe(export, tmp_path, options):
    command = [sys.executable, "-m", "archiver", "publish", "-", tmp_path / "out", "--no-site", *options]
    subprocess.run(command, input=gzip.compress(export(EVENTS).read_bytes()), check=True)
    assert files_at(tmp_path / "out") == FILES


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    "lines",
    [
        [message(1, metadata=naming(ONE))],
        [attachment(ONE), message(1, metadata=naming(ONE, byte_count=3))],
        [*with_files(1, ONE), message(2, metadata=naming(ONE, byte_count=3))],
        [{"attachment": attachment(ONE)["attachment"] | {"base64": "AAAA"}}, message(1, metadata=naming(ONE))],
        [{"attachment": attachment(ONE)["attachment"] | {"base64": "not base64"}}],
        [{"attachment": None}],
    ],
)
def test_a_source_without_the_right_bytes_is_refused(cli, export, tmp_path, lines, dry_run):
    cli.fails(3, "invalid_input", "publish", export(lines), tmp_path / "out", "--no-site", *dry_run)
    assert not (tmp_path / "out").exists()


@pytest.mark.lengthy
def test_the_limit(cli, export, tmp_path):
    largest = bytes(MAX_ATTACHMENT_BYTES)
    cli.ok("publish", export(with_files(1, largest)), tmp_path / "out", "--no-site")
    cli.ok("verify", tmp_path / "out")
    error = cli.fails(3, "invalid_input", "publish", export([attachment(largest + b"!")]), tmp_path / "out")
    assert "line 2" in error["message"]


def test_unnamed_bytes_and_malformed_metadata_publish_nothing(cli, export, tmp_path):
    lines = [attachment(TWO), message(1, metadata=naming(TWO, suffix="html"))]
    cli.ok("publish", export(lines), tmp_path / "out", "--no-site")
    assert files_at(tmp_path / "out") == {}


def test_a_run_reads_no_earlier_attachment_and_deletes_none(cli, export, origin, tmp_path, monkeypatch):
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site")
    read, get = set(), DirectoryStore.get
    with monkeypatch.context() as patch:
        patch.setattr(DirectoryStore, "get", lambda store, key, limit: read.add(key) or get(store, key, limit))
        for end in range(1, 7):
            cli.ok("publish", export([*EVENTS, *history(end, start=10)]), origin, "--no-site")
            cli.ok("mirror", origin, copy, "--no-site")
    assert read.isdisjoint(FILES)
    assert files_at(origin) == files_at(copy) == FILES


def test_damage_is_named_refused_and_mended(cli, export, origin, tmp_path):
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site")
    damaged = [attachment_key(ONE), attachment_key(THREE)]
    for place in (origin, copy):
        flip_byte(place, damaged[0])
        (place / damaged[1]).unlink()
    assert bad_objects(cli, "verify", origin) == damaged
    assert bad_objects(cli, "mirror", origin, tmp_path / "other", "--no-site") == damaged[:1]
    assert bad_objects(cli, "mirror", origin, copy, "--no-site", "--repair") == damaged
    assert cli.ok("publish", export(EVENTS), origin, "--no-site", "--repair")["mended"] == damaged
    assert cli.ok("mirror", origin, copy, "--no-site", "--repair")["mended"] == damaged
    assert files_at(origin) == files_at(copy) == FILES


@pytest.mark.parametrize("more", [[], with_files(20, b"New")])
def test_a_mirror_that_an_earlier_release_began_gets_them(cli, export, origin, tmp_path, more):
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site")
    open_store(str(copy)).delete(FILES)
    marker = json.loads((copy / MARKER).read_bytes())
    del marker["fingerprint"]
    overwrite(copy, MARKER, json.dumps(marker).encode())
    cli.ok("publish", export([*EVENTS, *more]), origin, "--no-site")
    cli.ok("mirror", origin, copy, "--no-site")
    assert files_at(copy) == files_at(origin)
    assert cli.ok("mirror", origin, copy, "--no-site")["files_written"] == 0


def test_a_takedown_purges_only_the_files_that_no_message_still_has(cli, export, dest, tmp_path):
    cli.ok("publish", export(EVENTS), dest, "--no-site")
    cli.ok("mirror", dest, copy := tmp_path / "copy", "--no-site")
    removals = [{"message_ids": [uuid(1)], "removed_at": "2026-03-01T00:00:00Z"}]
    cli.ok("publish", export(EVENTS[3:], history_lineage=OTHER, removals=removals), dest, "--supersede", LINEAGE)
    cli.ok("mirror", dest, copy, "--no-site", "--accept-lineage", OTHER)
    assert set(files_at(dest).values()) == set(files_at(copy).values()) == {ONE, THREE}


def test_prune_keeps_a_superseded_lineages_and_those_of_an_announced_commit(cli, export, origin, monkeypatch):
    monkeypatch.setattr(prune, "MINIMUM_AGE", -60)
    cli.ok("publish", export(EVENTS[:4], history_lineage=OTHER), origin, "--no-site", "--supersede", LINEAGE)
    overwrite(origin, orphan := attachment_key(b"Orphan"), b"Orphan")
    marker, head = (origin / MARKER).read_bytes(), json.loads((origin / "archive/head.json").read_bytes())
    announced = json.loads(marker)
    announced["former"].append({"history_lineage": OTHER, "snapshot": head["snapshot"]})
    overwrite(origin, MARKER, json.dumps(announced).encode())
    assert cli.ok("prune", origin)["objects"] == []
    overwrite(origin, MARKER, marker)
    assert cli.ok("prune", origin)["objects"] == [orphan]
    assert files_at(origin) == FILES
    assert (origin / MARKER).read_bytes() != marker, "a stalled run must no longer be able to swap the marker"


def test_a_bucket_gets_safe_headers_and_many_files_cost_one_listing(cli, export, new_place, proxy, moto_endpoint):
    import boto3

    bucket, many = new_place("moto"), [b"File %d" % number for number in range(70)]
    lines = [*with_files(1, *many), *with_files(2, TWO, suffix="txt")]
    between = proxy()
    cli.ok("publish", export(lines), bucket, "--no-site")
    cli.ok("publish", export(lines, history_lineage=OTHER), bucket, "--no-site", "--supersede", LINEAGE)
    assert sum("/attachments/" in path for path in between.paths("PUT")) == 71
    assert sum("/attachments/" in path.partition("?")[0] for path in between.paths("GET")) == 0

    def headers(key):
        found = boto3.client("s3").get_object(Bucket=bucket.split("/")[2], Key=f"some/prefix/{key}")
        return found["ContentType"], found.get("ContentDisposition")

    assert headers(attachment_key(many[0])) == ("application/octet-stream", "attachment")
    assert headers(attachment_key(TWO, "txt")) == ("text/plain; charset=utf-8", None)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_attachments(cli, export, tmp_path, monkeypatch):
    monkeypatch.setattr("archiver.runtime.batches.BATCH_BYTES", 2**20)
    source = export(with_files(1, *(os.urandom(2**19) for _ in range(80))))
    out, copy = tmp_path / "out", tmp_path / "copy"
    tracemalloc.start()
    try:
        cli.ok("publish", source, out, "--no-site")
        cli.ok("mirror", out, copy, "--no-site")
        cli.ok("verify", copy)
        cli.ok("export", copy, "--output", tmp_path / "again.jsonl")
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
