"""The protocol's five examples, each with a publisher and a mirror."""

import json

import pytest

from archiver.reader import open_archive
from tests.corpus.making import append, corpus_of, data_in, header_of, records_in, said
from tests.support.events import CORPUS, LINEAGE, OTHER, message, uuid
from tests.support.places import beneath_head, tree


@pytest.fixture(params=["directory", "ceph"])
def place(request, new_place):
    return lambda: new_place(request.param)


@pytest.fixture
def origin(cli, corpus, place):
    location = place()
    cli.ok("publish", corpus, location)
    return location


@pytest.fixture
def mirror(cli, origin, place):
    location = place()
    cli.ok("mirror", origin, location, "--no-site")
    return location


@pytest.mark.lengthy
def test_relocation_keeps_identity_references_and_checkpoints(cli, tmp_path, corpus, origin, mirror, place):
    checkpoint, moved = tmp_path / "checkpoint.json", place()
    cli.ok("verify", origin, "--checkpoint", checkpoint)
    seen = cli.ok("show", origin, uuid(7))["observation"]
    cli.ok("mirror", origin, moved, "--history")
    corpus = corpus.rename(tmp_path / "moved.db")
    append(corpus, said(20))

    published = cli.ok("publish", corpus, moved)
    assert (published["corpus_id"], published["history_lineage"], published["new_events"]) == (CORPUS, LINEAGE, 1)
    assert cli.ok("show", moved, uuid(7), "--corpus-id", CORPUS)["observation"] == seen
    assert cli.ok("verify", moved, "--checkpoint", checkpoint)["at"] == 13
    assert cli.ok("mirror", moved, mirror, "--no-site")["new_events"] == 1


@pytest.mark.lengthy
def test_restoration_keeps_references_and_stops_checkpoints(cli, tmp_path, corpus, origin, mirror):
    checkpoint, restored = tmp_path / "checkpoint.json", tmp_path / "restored.db"
    cli.ok("backup", corpus, tmp_path / "backup.db")
    append(corpus, said(20, body="Lost with the database."))
    cli.ok("publish", corpus, origin)
    cli.ok("mirror", origin, mirror, "--no-site")
    cli.ok("verify", origin, "--checkpoint", checkpoint)
    corpus.unlink()

    lineage = cli.ok("restore", tmp_path / "backup.db", restored)["history_lineage"]
    before = tree(origin), tree(mirror), checkpoint.read_bytes()
    cli.fails(6, "history_lineage_mismatch", "publish", restored, origin)
    cli.fails(6, "history_lineage_mismatch", "publish", restored, origin, "--supersede", OTHER)
    assert tree(origin) == before[0]
    replaced = cli.ok("publish", restored, origin, "--supersede", LINEAGE)
    assert replaced["difference"] == {"removed": 1, "changed": 0, "added": 0}
    supersedes = open_archive(origin).snapshot.supersedes
    assert (supersedes.history_lineage, supersedes.at) == (LINEAGE, 13)
    assert b"history was replaced on" in tree(origin)["index.html"]
    observation = {
        "reference": {"corpus_id": CORPUS, "message_id": uuid(7)},
        "history_lineage": lineage,
        "sequence": 7,
    }
    assert cli.ok("show", origin, uuid(7))["observation"] == observation
    assert "Lost with the database." in cli("export", origin, "--superseded", LINEAGE).out

    cli.fails(6, "history_lineage_mismatch", "verify", origin, "--checkpoint", checkpoint)
    assert cli.fails(6, "history_lineage_mismatch", "mirror", origin, mirror)["difference"] == replaced["difference"]
    assert (tree(mirror), checkpoint.read_bytes()) == before[1:]
    cli.ok("mirror", origin, mirror, "--no-site", "--accept-lineage", lineage)
    assert records_in(mirror) == records_in(restored)
    cli.ok("verify", origin, "--site", "--history")
    cli.fails(6, "history_lineage_mismatch", "publish", tmp_path / "backup.db", origin, "--supersede", lineage)


def test_a_replica_serves_the_same_history_under_the_same_identity(cli, tmp_path, corpus, origin, mirror):
    checkpoint = tmp_path / "checkpoint.json"
    cli.ok("verify", origin, "--checkpoint", checkpoint)
    append(corpus, said(20))
    cli.ok("publish", corpus, origin)
    cli.ok("mirror", origin, mirror, "--no-site")
    assert beneath_head(mirror) == beneath_head(origin)
    assert cli.ok("verify", mirror, "--checkpoint", checkpoint, "--corpus-id", CORPUS, "--lineage", LINEAGE)["at"] == 13


@pytest.mark.lengthy
def test_a_divergent_fork_is_another_corpus(cli, tmp_path, corpus, origin, mirror, place):
    fork, theirs, their_mirror = tmp_path / "fork.db", place(), place()
    before = tree(origin)
    forked = cli.ok("fork", origin, fork, "--through", 9, "--context", "A trial")
    assert forked["fork_ancestry"] == {
        "source_corpus_id": CORPUS,
        "source_history_lineage": LINEAGE,
        "through_sequence": 9,
        "source_manifest_sha256": open_archive(origin).snapshot.open.sha256,
        "forked_at": "2026-10-21T00:00:00Z",
        "context": "A trial",
    }
    assert {forked["corpus_id"], forked["history_lineage"]}.isdisjoint({CORPUS, LINEAGE})
    assert records_in(fork) == {sequence: record for sequence, record in records_in(corpus).items() if sequence <= 9}
    assert append(fork, said(20)) == 10

    cli.fails(6, "corpus_identity_mismatch", "publish", fork, origin, "--supersede", LINEAGE)
    cli.ok("publish", fork, theirs)
    cli.fails(6, "corpus_identity_mismatch", "mirror", theirs, mirror)
    cli.ok("mirror", theirs, their_mirror, "--no-site")
    assert header_of(their_mirror) == header_of(fork)
    assert cli.ok("show", their_mirror, uuid(7))["reference"]["corpus_id"] == forked["corpus_id"]
    cli.fails(6, "corpus_identity_mismatch", "show", their_mirror, uuid(7), "--corpus-id", CORPUS)
    assert tree(origin) == before


@pytest.mark.lengthy
def test_selective_import_and_its_provenance_survive_every_copy(cli, tmp_path, origin, place):
    ours, public, mirror = corpus_of(tmp_path / "ours.db", [message(50)], corpus_id=OTHER), place(), place()
    (tmp_path / "summary.txt").write_text("In short: no.")
    imported = cli.ok(
        "import-message", ours, origin, uuid(3), "--importer", "librarian", "--operation-token", "t",
        "--mode", "summarized", "--body-file", tmp_path / "summary.txt",
    )  # fmt: skip
    provenance = imported["import_provenance"]
    assert {name: value for name, value in provenance.items() if name != "verification_detail"} == {
        "message_id": imported["message_id"],
        "sequence": 51,
        "importer": "librarian",
        "imported_at": "2026-10-21T00:00:00Z",
        "source": {"corpus_id": CORPUS, "message_id": uuid(3)},
        "content_mode": "summarized",
        "verification_status": "integrity_verified",
        "source_history_lineage": LINEAGE,
        "source_sequence": 3,
        "source_manifest_sha256": open_archive(origin).snapshot.open.sha256,
        "claimed_source_author": "critic",
    }
    data = data_in(ours)
    assert (list(data), data[51]["author"], data[51]["body"]) == ([50, 51], "librarian", "In short: no.")
    assert imported["message_id"] != uuid(3)

    cli.ok("publish", ours, public)
    cli.ok("mirror", public, mirror, "--no-site")
    (tmp_path / "export.jsonl").write_text(export := cli("export", mirror).out)
    assert {"import_provenance": provenance} in map(json.loads, export.splitlines())
    cli.ok("restore", tmp_path / "export.jsonl", tmp_path / "restored.db")
    cli.ok("backup", tmp_path / "restored.db", tmp_path / "backup.db")
    cli.ok("fork", tmp_path / "backup.db", tmp_path / "fork.db")
    assert cli.ok("show", tmp_path / "fork.db", imported["message_id"])["import_provenance"] == provenance
