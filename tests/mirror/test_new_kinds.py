"""A new kind of object needs one row in the table and one step in the walk. The jobs need no change."""

import pytest

from archiver.format import keys
from archiver.format.canonical import digest
from archiver.format.documents import blob_of
from archiver.publish import prune
from archiver.reader import open_archive, walk
from tests.support.events import message
from tests.support.places import flip_byte, overwrite, tree


def named_by_events(monkeypatch, archive):
    """Like an attachment, it is named by its digest, and only a message refers to it."""
    kind, step = keys.ObjectKind("attachments", ".bin", 0, lambda data: 0), walk.segment_objects

    def segment_objects(archive, manifest):
        yield from step(archive, manifest)
        for record in archive.unpack(manifest, archive.segment(manifest), b""):
            yield walk.ref_to(kind, blob_of(record.event.data.body.encode()))

    monkeypatch.setattr(walk, "segment_objects", segment_objects)
    return kind, b"The attached bytes"


def named_after_the_snapshot(monkeypatch, archive):
    """Like a signature, it has the digest of its snapshot in its key and in its text."""
    kind, step = keys.ObjectKind("signatures", ".note", 4, lambda data: 0, bytes.decode), walk.snapshot_objects
    monkeypatch.setattr(walk, "snapshot_objects", lambda one: [*step(one), walk.ObjectRef(kind, one.blob.sha256)])
    return kind, archive.blob.sha256.encode()


@pytest.mark.parametrize("add_step", [named_by_events, named_after_the_snapshot])
def test_verify_mirror_repair_and_prune_follow_the_walk(cli, export, tmp_path, monkeypatch, add_step):
    origin, copy = tmp_path / "origin", tmp_path / "copy"
    cli.ok("publish", export([message(1, body="The attached bytes")]), origin, "--no-site")
    kind, data = add_step(monkeypatch, open_archive(str(origin)))
    monkeypatch.setattr(keys, "KINDS", [*keys.KINDS, kind])
    key = kind(kind.digest_of(data))

    assert [bad["object"] for bad in cli.fails(8, "integrity_failure", "verify", origin)["objects"]] == [key]
    overwrite(origin, key, data)
    cli.ok("mirror", origin, copy, "--no-site")
    assert tree(copy)[key] == data

    flip_byte(copy, key)
    cli.fails(8, "integrity_failure", "verify", copy)
    assert cli.ok("mirror", origin, copy, "--no-site", "--repair")["mended"] == [key]

    overwrite(copy, orphan := kind(digest(b"orphan")), b"orphan")
    monkeypatch.setattr(prune, "MINIMUM_AGE", -60)
    assert cli.ok("prune", copy)["objects"] == [orphan]
