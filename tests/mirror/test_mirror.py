import shutil

import pytest

from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, provenance, uuid
from tests.support.places import beneath_head, flip_byte, overwrite, published, segment_keys, tree

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [provenance(2), *history(30)]


@pytest.fixture
def origin(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS[:11]), tmp_path / "origin")
    return tmp_path / "origin"


@pytest.mark.lengthy
def test_a_mirror_and_its_mirror_equal_the_origin(cli, export, origin, serve, dest, tmp_path):
    cli.ok("mirror", serve(origin), dest)
    assert published(dest) == published(origin)
    cli.ok("publish", export(EVENTS), origin)
    assert cli.ok("mirror", origin, dest)["new_events"] == 20
    cli.ok("mirror", dest, tmp_path / "second")
    assert beneath_head(tmp_path / "second") == beneath_head(origin)
    cli.ok("verify", tmp_path / "second", "--site")


@pytest.mark.lengthy
def test_no_page_or_script_comes_from_the_origin(cli, origin, tmp_path):
    honest = published(origin)
    for key in honest:
        if key.endswith((".html", ".js")):
            overwrite(origin, key, b"<script>doctored()</script>")
    cli.ok("mirror", origin, tmp_path / "copy")
    assert published(tmp_path / "copy") == honest


@pytest.mark.lengthy
def test_the_identity_is_pinned(cli, export, origin, tmp_path):
    copy = tmp_path / "copy"
    cli.fails(6, "corpus_identity_mismatch", "mirror", origin, copy, "--corpus-id", OTHER)
    cli.fails(6, "history_lineage_mismatch", "mirror", origin, copy, "--lineage", OTHER)
    assert not copy.exists()
    cli.ok("mirror", origin, copy, "--corpus-id", CORPUS, "--lineage", LINEAGE)
    before = tree(copy)
    shutil.move(origin, tmp_path / "moved")
    cli.ok("publish", export(EVENTS, corpus_id=OTHER), origin)
    cli.fails(6, "corpus_identity_mismatch", "mirror", origin, copy, "--accept-lineage", LINEAGE)
    assert cli.ok("mirror", tmp_path / "moved", copy)["new_events"] == 0
    assert tree(copy) == before


@pytest.mark.lengthy
def test_an_older_head_is_a_stale_cache(cli, export, origin, tmp_path):
    shutil.copytree(origin, tmp_path / "stale")
    cli.ok("publish", export(EVENTS), origin)
    cli.ok("mirror", origin, tmp_path / "copy")
    before = tree(tmp_path / "copy")
    outcome = cli("mirror", tmp_path / "stale", tmp_path / "copy")
    assert (outcome.status, "stale" in outcome.out, tree(tmp_path / "copy")) == (0, True, before)


@pytest.mark.parametrize(
    ("events", "sequence"),
    [
        ([*EVENTS[:3], message(6), *EVENTS[4:]], 6),
        ([*EVENTS[:10], message(20), *EVENTS[11:]], 20),
        ([*EVENTS[:10], message(20)], 20),
        ([*EVENTS[:6], *EVENTS[7:]], 12),
        ([*EVENTS[:6], message(11), *EVENTS[6:]], 11),
        ([*EVENTS[:3], message(6)], 6),
        (EVENTS[1:], 2),
    ],
)
@pytest.mark.lengthy
def test_a_rewritten_history_names_its_first_difference(cli, export, origin, tmp_path, events, sequence):
    cli.ok("mirror", origin, tmp_path / "copy", "--no-site")
    before = tree(tmp_path / "copy")
    cli.ok("publish", export(events), tmp_path / "rewritten", "--no-site")
    error = cli.fails(7, "history_discontinuity", "mirror", tmp_path / "rewritten", tmp_path / "copy")
    assert error["sequence"] == sequence
    assert tree(tmp_path / "copy") == before


def test_nothing_damaged_is_kept(cli, origin, tmp_path):
    twin = segment_keys(origin)[1] + ".zst"
    flip_byte(origin, twin)
    assert twin in cli.fails(8, "integrity_failure", "mirror", origin, tmp_path / "copy")["message"]
    assert tree(tmp_path / "copy") == {}


def test_repair_fetches_what_is_damaged(cli, origin, dest):
    cli.ok("mirror", origin, dest, "--no-site")
    whole = published(dest)
    for key in whole:
        flip_byte(dest, key)
    assert set(cli.ok("mirror", origin, dest, "--no-site", "--repair")["mended"]) == whole.keys()
    assert published(dest) == whole
    assert cli.ok("mirror", origin, dest, "--no-site", "--repair")["files_written"] == 0


def test_history_is_copied_when_asked(cli, export, origin, tmp_path):
    for end in (12, 13, 20, 21, 22, 23):
        cli.ok("publish", export(EVENTS[:end]), origin, "--no-site")
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site")
    assert "--history" in cli.fails(8, "integrity_failure", "verify", copy, "--history")["message"]
    cli.fails(4, "not_found", "mirror", copy, tmp_path / "second", "--history")
    for snapshots, ends in ((7, ()), (9, (24, 30))):
        for end in ends:
            cli.ok("publish", export(EVENTS[:end]), origin, "--no-site")
        cli.ok("mirror", origin, copy, "--no-site", "--history")
        assert cli.ok("verify", copy, "--history")["snapshots_checked"] == snapshots


@pytest.mark.lengthy
def test_a_new_lineage_is_followed_only_when_accepted_and_never_back(cli, export, origin, tmp_path):
    cli.ok("mirror", origin, copy := tmp_path / "copy")
    shutil.copytree(origin, tmp_path / "old")
    before = tree(copy)
    removals = [{"message_ids": [uuid(6)], "removed_at": "2026-03-01T00:00:00Z"}]
    successor = export(EVENTS[:3] + EVENTS[4:12], history_lineage=OTHER, removals=removals)
    cli.ok("publish", successor, origin, "--supersede", LINEAGE)
    error = cli.fails(6, "history_lineage_mismatch", "mirror", origin, copy)
    assert (error["difference"], tree(copy)) == ({"removed": 1, "changed": 0, "added": 1}, before)
    cli.ok("mirror", origin, copy, "--accept-lineage", OTHER, "--no-site")
    assert published(copy) == published(origin)
    assert not any(history(3)[2]["data"]["body"].encode() in data for data in tree(copy).values())
    cli.fails(6, "history_lineage_mismatch", "mirror", tmp_path / "old", copy, "--accept-lineage", LINEAGE)
