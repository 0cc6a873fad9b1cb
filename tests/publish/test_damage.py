"""A destination that has lost or spoiled something loses no more, and undoes no takedown."""

import shutil

import pytest

from archiver.format import keys
from archiver.reader import open_archive
from tests.support.events import LINEAGE, OTHER, history, message, uuid
from tests.support.places import flip_byte, published, segment_keys, tree

THIRD = uuid(3)
EVENTS = history(9)
TAKEDOWN = {"history_lineage": THIRD, "removals": [{"message_ids": [uuid(2)], "removed_at": "2026-03-01T00:00:00Z"}]}


def holds_removed_text(place):
    return any(EVENTS[0]["data"]["body"].encode() in data for data in tree(place).values())


@pytest.fixture
def out(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS[:3]), tmp_path / "out", "--title", "Night shift")
    return tmp_path / "out"


def test_a_lost_head_still_binds_and_is_put_back(cli, export, out):
    whole = published(out)
    (out / keys.HEAD).unlink()
    cli.fails(6, "corpus_identity_mismatch", "publish", export(EVENTS, corpus_id=OTHER), out)
    cli.fails(7, "history_discontinuity", "publish", export(EVENTS[1:]), out)
    assert cli.ok("publish", export(EVENTS[:3]), out)["files_written"] == 0
    assert published(out) == whole


@pytest.mark.lengthy
def test_deleting_the_whole_archive_starts_afresh(cli, export, out):
    shutil.rmtree(out / "archive")
    cli.ok("publish", export(EVENTS[6:], corpus_id=OTHER), out)
    cli.ok("verify", out, "--site")


@pytest.mark.lengthy
def test_damage_to_a_superseded_lineage_stops_neither_appends_nor_takedowns(cli, export, out):
    last = keys.snapshot(open_archive(str(out)).blob.sha256)
    cli.ok("publish", export(EVENTS[:2], history_lineage=OTHER), out, "--supersede", LINEAGE, "--no-site")
    flip_byte(out, last)
    for end in range(4, 10):
        cli.ok("publish", export(EVENTS[:end], history_lineage=OTHER), out, "--no-site")
    cli.ok("publish", export(EVENTS[1:], **TAKEDOWN), out, "--supersede", OTHER)
    assert not holds_removed_text(out)


@pytest.mark.lengthy
def test_a_takedown_that_cannot_render_is_refused_whole(cli, export, out, tmp_path):
    (tmp_path / "theme/static").mkdir(parents=True)
    (tmp_path / "theme/static/theme.css").write_text("body { color: teal }")
    cli.ok("publish", export(EVENTS), out, "--theme", tmp_path / "theme")
    shutil.rmtree(out / "archiver-state/themes")
    (out / "theme/archiver-settings.json").unlink()
    before, command = tree(out), ["publish", export(EVENTS[1:], **TAKEDOWN), out, "--supersede", LINEAGE, "--no-site"]
    cli.fails(8, "integrity_failure", *command)
    assert tree(out) == before
    cli.ok(*command, "--theme", "")
    assert not holds_removed_text(out)


@pytest.mark.lengthy
def test_a_blanked_message_may_come_in_a_later_part_of_its_lineage(cli, export, out):
    blanked = TAKEDOWN | {"removals": [{"message_ids": [uuid(8)], "removed_at": "2026-03-01T00:00:00Z"}]}
    cli.ok("publish", export(EVENTS[:3], **blanked), out, "--supersede", LINEAGE)
    assert cli.ok("publish", export([message(8, body="[removed]")], after=6, **blanked), out)["at"] == 8


def test_repair_keeps_the_pin_when_head_and_snapshot_are_lost(cli, export, out, tmp_path):
    cli.ok("mirror", out, copy := tmp_path / "copy", "--no-site")
    (copy / keys.HEAD).unlink()
    shutil.rmtree(copy / "archive/snapshots")
    cli.ok("publish", export(EVENTS, corpus_id=OTHER), tmp_path / "other", "--no-site")
    cli.fails(6, "corpus_identity_mismatch", "mirror", tmp_path / "other", copy, "--repair")


def test_a_mirror_keeps_the_end_of_a_lineage_that_its_origin_forgot(cli, export, out, tmp_path):
    cli.ok("mirror", out, copy := tmp_path / "copy", "--no-site")
    [only_copy] = segment_keys(copy)
    for end in range(4, 10):
        cli.ok("publish", export(EVENTS[3:end], history_lineage=OTHER), tmp_path / "afresh", "--no-site")
        cli.ok("mirror", tmp_path / "afresh", copy, "--no-site", "--accept-lineage", OTHER)
    assert only_copy in tree(copy)


@pytest.mark.parametrize("obstacle", ["file c", "folder index.html", "broken link index.html"])
def test_anything_in_the_sites_way_is_refused_first(cli, export, tmp_path, obstacle):
    path = tmp_path / "www" / obstacle.split()[-1]
    path.parent.mkdir()
    {"file": path.touch, "folder": path.mkdir, "broken": lambda: path.symlink_to("gone")}[obstacle.split()[0]]()
    assert path.name in cli.fails(3, "invalid_input", "publish", export(EVENTS), path.parent)["message"]
    assert list(path.parent.iterdir()) == [path]
