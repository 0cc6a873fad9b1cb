import gzip
import hashlib
import json

import pytest
import zstandard

from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, provenance, relationship, retraction, uuid
from tests.support.places import beneath_head, flip_byte, tree

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [
    *history(5),
    relationship(11, 4, 2),
    relationship(12, 6, 2),
    provenance(14),
    message(14, conversation=0, body="Imported."),
    retraction(15, 11),
    retraction(20, 12),
]


@pytest.fixture
def out(cli, export, tmp_path):
    removals = [{"message_ids": [uuid(99)], "removed_at": "2026-01-03T00:00:00Z"}]
    cli.ok("publish", export(EVENTS, removals=removals), tmp_path / "out", "--no-site")
    return tmp_path / "out"


def test_an_export_publishes_to_the_same_objects(cli, out, serve, tmp_path):
    (tmp_path / "first.jsonl").write_text(cli("export", serve(out), "--at", 13).out)
    assert cli.ok("export", out, "--after", 13, "--output", tmp_path / "rest.jsonl")["record_count"] == 3
    for name in ("first.jsonl", "rest.jsonl"):
        cli.ok("publish", tmp_path / name, tmp_path / "again", "--no-site")
    assert beneath_head(tmp_path / "again") == beneath_head(out)


def test_refusals(cli, out, tmp_path):
    cli.fails(7, "history_discontinuity", "export", out, "--at", 21, "--state", tmp_path / "state")
    cli.fails(4, "not_found", "export", out, "--superseded", OTHER, "--state", tmp_path / "state")
    cli.fails(3, "invalid_input", "export", out, "--segments", out)
    cli.fails(3, "invalid_input", "export", out, "--output", out / "archive/head.json")
    flip_byte(out, next(iter(tree(out, "archive/provenance/"))))
    before = set(tmp_path.iterdir())
    for option in ("--state", "--segments", "--output"):
        cli.fails(8, "integrity_failure", "export", out, option, tmp_path / "result")
    assert set(tmp_path.iterdir()) == before


def test_state_at_one_boundary(cli, out, tmp_path):
    cli.ok("export", out, "--state", tmp_path / "state", "--at", 17)
    files = tree(tmp_path / "state")
    descriptor = json.loads(files.pop("state.json"))
    assert descriptor["checkpoint"] == {"corpus_id": CORPUS, "history_lineage": LINEAGE, "sequence": 17}
    assert descriptor["files"] == {
        name: {"sha256": hashlib.sha256(data).hexdigest(), "byte_count": len(data), "record_count": data.count(b"\n")}
        for name, data in files.items()
    }
    lines = {name: [json.loads(line) for line in data.splitlines()] for name, data in files.items()}
    assert [line["relationship_id"] for line in lines["relationships.jsonl"]] == [uuid(12)]
    assert [(line["title"], line["message_count"]) for line in lines["conversations.jsonl"]] == [
        ("Topic 0", 3),
        ("Topic 1", 3),
    ]
    assert lines["messages.jsonl"][-1]["import_provenance"] == provenance(14)["import_provenance"]


def test_portable_segments_and_sidecars(cli, out, tmp_path):
    (tmp_path / "portable").mkdir()
    assert cli.ok("export", out, "--segments", tmp_path / "portable")["segments"] == 3
    segment = next((tmp_path / "portable").glob("*.provenance.jsonl")).with_suffix("").with_suffix("")
    sidecar = segment.with_name(f"{segment.name}.manifest.json")
    original = sidecar.read_bytes()
    assert original in tree(out, "archive/manifests/").values()
    assert cli.ok("verify", segment)["record_count"] == 4
    cli.fails(6, "corpus_identity_mismatch", "verify", segment, "--corpus-id", OTHER)
    cli.fails(6, "corpus_identity_mismatch", "sidecar", segment, "--corpus-id", OTHER, "--lineage", LINEAGE)

    sidecar.unlink()
    cli.fails(9, "unverified_provenance", "verify", segment)
    cli.ok("sidecar", segment, "--corpus-id", CORPUS, "--lineage", LINEAGE)
    assert sidecar.read_bytes() == original

    flip_byte(segment.parent, segment.name)
    cli.fails(8, "integrity_failure", "verify", segment)
    sidecar.unlink()
    cli.fails(8, "integrity_failure", "sidecar", segment, "--corpus-id", CORPUS, "--lineage", LINEAGE)
    assert not sidecar.exists()


@pytest.mark.parametrize(
    ("name", "decode"),
    [("e.jsonl.gz", gzip.decompress), ("e.jsonl.zst", lambda data: zstandard.decompress(data, 2**20))],
)
def test_an_output_is_compressed_as_its_name_says(cli, out, tmp_path, name, decode):
    cli.ok("export", out, "--output", tmp_path / name)
    assert decode((tmp_path / name).read_bytes()).decode() == cli("export", out).out
