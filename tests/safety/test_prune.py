import os

import pytest

from archiver.publish import prune
from archiver.storage import open_store
from tests.support.events import LINEAGE, OTHER, history, provenance
from tests.support.places import flip_byte, overwrite, segment_keys, tree

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [*history(4), provenance(10), *history(2, start=5), provenance(14), *history(20, start=7)]


@pytest.fixture
def a_day_later(monkeypatch):
    monkeypatch.setattr(prune, "MINIMUM_AGE", -60)


@pytest.fixture
def leave_orphans(cli, export, new_place):
    """As a run would that died just before its commit."""

    def leave(dest, end):
        elsewhere = new_place("directory")
        cli.ok("publish", export(EVENTS[:end]), elsewhere, "--no-site")
        orphans = tree(elsewhere, "archive/").keys() - tree(dest).keys()
        for key in orphans:
            overwrite(dest, key, tree(elsewhere)[key])
        return orphans

    return leave


def test_sweeps_only_what_no_run_can_still_commit(cli, export, dest, leave_orphans, a_day_later):
    for end in (1, 2, 3, 4, 11, 12):
        cli.ok("publish", export(EVENTS[:end]), dest, "--no-site")
    spent, ahead = leave_orphans(dest, 7), leave_orphans(dest, 13)
    before = tree(dest)
    assert len(spent) == 5
    assert set(cli.ok("prune", dest, "--dry-run")["objects"]) == spent
    assert tree(dest) == before
    outcome = cli("prune", dest)
    assert all(key in outcome.err for key in spent)
    assert tree(dest).keys() == before.keys() - spent >= ahead
    cli.ok("verify", dest, "--history")


def test_waits_a_day(cli, export, tmp_path, leave_orphans):
    cli.ok("publish", export(EVENTS), out := tmp_path / "out", "--no-site")
    old, young = leave_orphans(out, 1), leave_orphans(out, 2)
    for key in old | young:
        then = (out / key).stat().st_mtime - (25 if key in old else 23) * 3600
        os.utime(out / key, (then, then))
    assert set(cli.ok("prune", out)["objects"]) == old


def test_refuses_a_damaged_or_busy_archive(cli, export, dest, leave_orphans, a_day_later, monkeypatch):
    monkeypatch.setattr("archiver.storage.lease.LIFETIME", 5)
    cli.fails(4, "not_found", "prune", dest)
    cli.ok("publish", export(EVENTS), dest, "--no-site")
    leave_orphans(dest, 7)
    with open_store(dest).exclusive(0):
        cli.fails(5, "unavailable", "prune", dest, "--wait", 0)
    flip_byte(dest, segment_keys(dest)[0])
    before = tree(dest)
    cli.fails(8, "integrity_failure", "prune", dest)
    assert tree(dest) == before


@pytest.mark.lengthy
def test_keeps_a_superseded_lineage_and_a_mirrors_own_past(cli, export, tmp_path, a_day_later):
    origin, copy = tmp_path / "origin", tmp_path / "copy"
    for end in (1, 2, 3, 4, 6, 7, *range(9, 17)):
        cli.ok("publish", export(EVENTS[:end]), origin, "--no-site")
        if end % 3 == 0:
            cli.ok("mirror", origin, copy, "--no-site")
    old = cli("export", origin).out
    for end in range(6, 14):
        if end != 8:
            cli.ok("publish", export(EVENTS[:end], history_lineage=OTHER), origin, "--no-site", "--supersede", LINEAGE)
            cli.ok("mirror", origin, copy, "--no-site", "--accept-lineage", OTHER)
    for place in (origin, copy):
        assert cli.ok("prune", place)["objects"] == []
        assert cli("export", place, "--superseded", LINEAGE).out == old
