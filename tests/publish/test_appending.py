import json
import os
import shutil
import sqlite3
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from archiver.reader import open_archive
from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, provenance, relationship, uuid
from tests.support.places import beneath_head, published, tree


@pytest.mark.lengthy
def test_the_main_job(cli, export, dest):
    result = cli.ok("publish", export(history(40, body_bytes=60_000)), dest)
    position = {"corpus_id": CORPUS, "history_lineage": LINEAGE, "at": 80, "record_count": 40}
    assert result.items() >= position.items()
    assert cli.ok("verify", dest, "--site").items() >= (position | {"segments_checked": 3}).items()
    assert "integrity, not authorship" in cli("verify", dest).out


@pytest.mark.lengthy
def test_one_run_or_twenty_give_the_same_objects(cli, export, tmp_path, small_segments):
    events = history(1100)
    cuts = [0, 1, 2, 3, 4, 5, 8, 100, 101, 500, 1019, 1020, 1023, 1024, 1025, 1028, 1029, 1050, 1051, 1099, 1100]
    for number, (start, end) in enumerate(pairwise(cuts)):
        source = export(events[start:end], after=2 * start) if number % 2 else export(events[:end])
        assert cli.ok("publish", source, tmp_path / "many", "--no-site")["new_events"] == end - start
    cli.ok("publish", export(events), tmp_path / "one", "--no-site")
    assert len(open_archive(str(tmp_path / "one")).snapshot.catalogs) == 2
    assert beneath_head(tmp_path / "many") == beneath_head(tmp_path / "one")
    assert cli.ok("verify", tmp_path / "many", "--history")["snapshots_checked"] == 20


@pytest.mark.lengthy
def test_an_archive_may_start_empty(cli, export, tmp_path):
    assert cli.ok("publish", export([]), tmp_path / "out")["at"] == 0
    cli.ok("verify", tmp_path / "out", "--site")
    cli.ok("publish", export(history(2)), tmp_path / "out")
    assert cli.ok("verify", tmp_path / "out", "--history", "--site")["snapshots_checked"] == 2


@pytest.mark.parametrize("cache", ["warm", "empty"])
@pytest.mark.slow
def test_nothing_new_takes_three_reads_at_most(cli, export, new_place, proxy, small_segments, cache):
    dest, between, source = new_place("moto"), proxy(), export(history(30))
    cli.ok("publish", source, dest)
    if cache == "empty":
        shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"])
    between.seen.clear()
    assert cli.ok("publish", source, dest)["new_events"] == 0
    assert len(between.paths("GET")) == len(between.seen) <= 3


def test_nothing_new_touches_no_file(cli, export, tmp_path):
    def times():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}

    cli.ok("publish", export(history(3)), tmp_path / "out")
    before = times()
    for source in (export(history(3)), export([], after=6), export(history(3)[1:], after=3)):
        cli.ok("publish", source, tmp_path / "out")
    assert times() == before


def test_dry_run_writes_nothing(cli, export, tmp_path):
    assert cli.ok("publish", export(history(3)), tmp_path / "out", "--dry-run")["new_events"] == 3
    assert not (tmp_path / "out").exists()
    assert cli.ok("publish", export(history(3)), tmp_path / "out")["new_events"] == 3


EVENTS = history(10)
REMOVALS = [{"message_ids": [uuid(99)], "removed_at": "2026-01-03T00:00:00Z"}]
REFUSED = {
    "another corpus": (6, "corpus_identity_mismatch", "line 1", EVENTS, {"corpus_id": OTHER}),
    "another lineage": (6, "history_lineage_mismatch", "--supersede", EVENTS, {"history_lineage": OTHER}),
    "changed": (7, "history_discontinuity", "line 3: sequence 4", [EVENTS[0], message(4), *history(20)[2:]], {}),
    "changed in the open segment": (7, "history_discontinuity", "line 11: sequence 20", [*EVENTS[:9], message(20)], {}),
    "changed above after": (7, "history_discontinuity", "line 2: sequence 20", [message(20)], {"after": 18}),
    "provenance added": (7, "history_discontinuity", "differs", [provenance(2), *EVENTS], {}),
    "missing": (7, "history_discontinuity", "line 5: sequence 8", EVENTS[:3] + EVENTS[4:], {}),
    "last one missing": (7, "history_discontinuity", "line 11: sequence 20", [*EVENTS[:9], message(22)], {}),
    "gap filled": (7, "history_discontinuity", "line 6: sequence 9", [*EVENTS[:4], message(9), *EVENTS[4:]], {}),
    "gap at the start filled": (7, "history_discontinuity", "fills a gap", [message(1), *EVENTS], {}),
    "behind": (7, "history_discontinuity", "line 9: the source ends at sequence 16", EVENTS[:8], {}),
    "behind and empty": (7, "history_discontinuity", "behind", [], {}),
    "after beyond": (7, "history_discontinuity", "after sequence 21", [message(22)], {"after": 21}),
    "other removals": (7, "history_discontinuity", "removals", EVENTS, {"removals": REMOVALS}),
    "out of order": (3, "invalid_input", "out of order", [*EVENTS[1:6], EVENTS[0], *EVENTS[6:]], {}),
    "id of an earlier run": (3, "invalid_input", "duplicate", [message(22, message_id=uuid(2))], {"after": 20}),
}


@pytest.mark.parametrize("case", REFUSED)
@pytest.mark.lengthy
def test_refusals_leave_the_archive_as_it_was(cli, export, tmp_path, small_segments, case):
    status, code, words, events, header = REFUSED[case]
    cli.ok("publish", export(EVENTS), tmp_path / "out", "--no-site")
    before, source = tree(tmp_path / "out"), export(events, **header)
    error = cli.fails(status, code, "publish", source, tmp_path / "out")
    assert error["message"].startswith(str(source))
    assert words in error["message"]
    assert tree(tmp_path / "out") == before


def test_a_refusal_leaves_a_bucket_as_it_was(cli, export, dest):
    cli.ok("publish", export(EVENTS), dest, "--no-site")
    before = tree(dest)
    cli.fails(3, "invalid_input", "publish", export([*history(12), relationship(30, 2, 3)]), dest)
    assert tree(dest) == before


def test_leaving_removals_out_keeps_them(cli, export, tmp_path):
    cli.ok("publish", export(history(1), removals=REMOVALS), tmp_path / "out", "--no-site")
    cli.ok("publish", export(history(2)), tmp_path / "out", "--no-site")
    assert json.loads(cli("export", tmp_path / "out").out.splitlines()[0])["removals"] == REMOVALS
    cli.fails(7, "history_discontinuity", "publish", export(history(3), removals=[]), tmp_path / "out")


def spoil_rows(cache):
    with sqlite3.connect(next(cache.rglob("index.sqlite"))) as connection:
        connection.execute("UPDATE messages SET author = 'nobody', message_id = sequence")
    connection.close()


def spoil_files(cache):
    for path in filter(Path.is_file, cache.rglob("*")):
        path.write_bytes(b"?" * path.stat().st_size)


@pytest.mark.parametrize("state", ["empty", "stale", "ahead", "rows", "files", "unusable"])
@pytest.mark.slow
def test_the_cache_never_changes_the_result(cli, export, tmp_path, small_segments, monkeypatch, state):
    cache, out = Path(os.environ["ARCHIVER_CACHE_DIR"]), tmp_path / "out"
    last = export([*history(5, start=11), relationship(40, 30, 2)], after=20)
    for place in (tmp_path / "undisturbed", out):
        cli.ok("publish", export(history(6)), place)
    expected_first = cli.ok("publish", export(EVENTS), tmp_path / "undisturbed")
    expected = cli.ok("publish", last, tmp_path / "undisturbed")
    shutil.rmtree(cache)
    cli.ok("publish", export(history(6)), out, "--rebuild-site")
    shutil.copytree(cache, tmp_path / "old cache")
    assert cli.ok("publish", export(EVENTS), out) == expected_first
    if state == "ahead":
        shutil.copytree(out, tmp_path / "saved")
        cli.ok("publish", export([message(22, body="Another future.")], after=20), out)
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "saved", out)
    elif state in ("rows", "files"):
        {"rows": spoil_rows, "files": spoil_files}[state](cache)
    else:
        folders = {"empty": tmp_path / "new cache", "stale": tmp_path / "old cache", "unusable": last}
        monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(folders[state]))
    assert cli.ok("publish", last, out) == expected
    assert published(out) == published(tmp_path / "undisturbed")


def test_only_the_last_four_open_segments_stay(cli, export, tmp_path, small_segments):
    events = [provenance(2), *history(11)]
    for end in range(2, 13):
        cli.ok("publish", export(events[:end]), tmp_path / "out", "--no-site")
        cli.ok("verify", tmp_path / "out")
    files = tree(tmp_path / "out", "archive/")
    # Two closed segments with their twins, and the open ones of 9, 10 and 11 events; with 8 none was open.
    folders = Counter(key.split("/")[1] for key in files)
    assert folders == {"segments": 10, "provenance": 1, "snapshots": 11, "manifests": 11, "catalogs": 2, "head.json": 1}
    cli.ok("verify", tmp_path / "out", "--history")


def test_a_reader_outlives_its_open_segment(cli, export, tmp_path):
    events = [provenance(2), *history(2), provenance(6), *history(6, start=3)]
    cli.ok("publish", export(events[:3]), tmp_path / "out", "--no-site")
    slow = open_archive(str(tmp_path / "out"))
    expected = list(slow.records())
    for end in range(5, 11):
        cli.ok("publish", export(events[:end]), tmp_path / "out", "--no-site")
    assert not (tmp_path / f"out/archive/segments/{slow.manifest(slow.snapshot.open).sha256}.v4").exists()
    assert list(slow.records()) == expected
