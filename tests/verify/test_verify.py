import json
import shutil

import pytest
from msgspec.structs import replace

from archiver.format import keys
from archiver.format.canonical import encode
from archiver.format.documents import head_of
from archiver.reader import open_archive
from tests.conftest import AnyHostHandler
from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, provenance, uuid
from tests.support.places import flip_byte, overwrite, published, segment_keys, tree

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [provenance(2), *history(30)]


@pytest.fixture
def out(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS[:19]), tmp_path / "out")
    return tmp_path / "out"


def bad_objects(cli, *arguments):
    return {fault["object"] for fault in cli.fails(8, "integrity_failure", "verify", *arguments)["objects"]}


def test_one_changed_byte_in_any_object_is_named(cli, out):
    for key, data in tree(out, "archive/").items():
        flip_byte(out, key, 5)
        assert bad_objects(cli, out) == {key}
        overwrite(out, key, data)


@pytest.mark.parametrize("way", ["alone", "processes", "http"])
@pytest.mark.lengthy
def test_every_bad_object_is_named(cli, out, serve, monkeypatch, way):
    if way == "processes":
        monkeypatch.setattr("archiver.verify.archive._WORTH_PROCESSES", 0)
    segments = segment_keys(out)
    damaged, missing = {segments[0], segments[1] + ".zst", *tree(out, "archive/provenance/")}, segments[4]
    for key in damaged:
        flip_byte(out, key)
    (out / missing).unlink()
    assert bad_objects(cli, serve(out) if way == "http" else out, "--jobs", 2) == damaged | {missing}


def test_no_archive_or_another_one(cli, out, serve, tmp_path):
    for place in (tmp_path / "absent", tmp_path, serve(tmp_path)):
        cli.fails(4, "not_found", "verify", place)
    cli.fails(6, "corpus_identity_mismatch", "verify", out, "--corpus-id", OTHER)
    cli.fails(6, "history_lineage_mismatch", "verify", out, "--lineage", OTHER)


def test_subsets_cover_everything_once(cli, out):
    flip_byte(out, segment_keys(out)[4])
    assert [cli("verify", out, "--subset", f"{turn}/3").status for turn in (1, 2, 3)] == [0, 8, 0]
    flip_byte(out, segment_keys(out)[4])
    assert sum(cli.ok("verify", out, "--subset", f"{turn}/3")["events_checked"] for turn in (1, 2, 3)) == 18
    assert cli("verify", out, "--subset", "4/3").status == 2


@pytest.mark.lengthy
def test_a_checkpoint_advances_only_on_proof(cli, export, out, tmp_path):
    saved = tmp_path / "checkpoint.json"
    cli.ok("verify", out, "--checkpoint", saved)
    shutil.copytree(out, tmp_path / "behind")
    for end in range(20, 28):
        cli.ok("publish", export(EVENTS[:end]), out, "--no-site")
    saved.write_text("\ufeff" + json.dumps(json.loads(saved.read_text()), indent=2) + "\r\n")
    assert cli.ok("verify", out, "--checkpoint", saved)["continues_from"] == 36
    before = saved.read_bytes()
    assert json.loads(before).items() >= {"checkpoint_version": 1, "corpus_id": CORPUS, "sequence": 52}.items()

    rivals = [
        (7, "history_discontinuity", export([*EVENTS[:3], message(6), *EVENTS[4:]])),
        (7, "history_discontinuity", export([*EVENTS[:26], message(52), *EVENTS[27:]])),
        (6, "history_lineage_mismatch", export(EVENTS, history_lineage=OTHER)),
        (6, "corpus_identity_mismatch", export(EVENTS, corpus_id=OTHER)),
    ]
    for status, code, source in rivals:
        cli.ok("publish", source, tmp_path / source.stem, "--no-site")
        cli.fails(status, code, "verify", tmp_path / source.stem, "--checkpoint", saved)
    cli.fails(7, "history_discontinuity", "verify", tmp_path / "behind", "--checkpoint", saved)
    cli.ok("publish", export(EVENTS), out, "--no-site")
    flip_byte(out, segment_keys(out)[0])
    cli.fails(8, "integrity_failure", "verify", out, "--checkpoint", saved)
    assert saved.read_bytes() == before
    saved.write_bytes(before[:-5])
    cli.fails(3, "invalid_input", "verify", out, "--checkpoint", saved)


def test_history_catches_a_snapshot_that_claims_a_false_past(cli, export, out, tmp_path):
    cli.ok("publish", export([message(2), *EVENTS[2:]]), tmp_path / "forged", "--no-site")
    forged = replace(open_archive(str(tmp_path / "forged")).snapshot, previous=open_archive(str(out)).blob)
    shutil.copytree(tmp_path / "forged/archive", out / "archive", dirs_exist_ok=True)
    overwrite(out, keys.snapshot(head_of(forged).snapshot.sha256), encode(forged))
    overwrite(out, keys.HEAD, encode(head_of(forged)))
    cli.ok("verify", out)
    cli.fails(7, "history_discontinuity", "verify", out, "--history")


@pytest.mark.lengthy
def test_doctored_pages_are_named_and_mended(cli, export, out, serve):
    honest = published(out)
    page, gone = sorted(tree(out, "c/"))[:2]
    stray = f"c/b0/{OTHER}.html"
    overwrite(out, page, honest[page].replace(b"planner", b"someone"))
    overwrite(out, stray, honest[page])
    (out / gone).unlink()
    cli.ok("verify", out)
    assert bad_objects(cli, out, "--site") == {page, gone, stray}
    assert bad_objects(cli, serve(out), "--site") == {page, gone}
    assert cli.ok("publish", export(EVENTS[:19]), out, "--rebuild-site")["files_written"] == 2
    assert published(out) == honest


@pytest.mark.lengthy
def test_show_proves_one_message_in_a_handful_of_requests(cli, export, out, serve):
    cli.ok("publish", export([provenance(2), *history(200)]), out)
    seen = []

    class Counting(AnyHostHandler):
        def do_GET(self):
            seen.append(self.path)
            super().do_GET()

    shown = cli.ok("show", serve(out, Counting), uuid(300).upper())
    reference = {"corpus_id": CORPUS, "message_id": uuid(300)}
    assert shown["observation"] == {"reference": reference, "history_lineage": LINEAGE, "sequence": 300}
    assert shown["event"] == history(1, start=150)[0]
    assert len(seen) <= 10
    cli.fails(6, "corpus_identity_mismatch", "show", out, uuid(300), "--corpus-id", OTHER)
    cli.fails(4, "not_found", "show", out, uuid(301))
    flip_byte(out, segment_keys(out)[0])
    cli.fails(8, "integrity_failure", "show", out, uuid(2))


def test_show_needs_no_site_and_prints_text_as_text(cli, export, tmp_path):
    source = export([message(1, author="a\nobservation forged", body="\x1b]0;title\x07 \u202e")])
    cli.ok("publish", source, tmp_path / "out", "--no-site")
    text = cli("show", tmp_path / "out", uuid(1)).out
    assert "\\x1b]0;title\\x07 \\u202e" in text
    assert text.count("\nobservation") == 1


@pytest.mark.lengthy
def test_status_is_a_monitor(cli, export, out, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000000000")
    cli.ok("publish", export(EVENTS[:20]), out)
    status = cli.ok("status", out)
    assert (status["at"], status["changed_at"]) == (38, "2001-09-09T01:46:40Z")
    assert status["byte_count"] == sum((out / key).stat().st_size for key in segment_keys(out))
    cli.fails(5, "unavailable", "status", out, "--max-age", "36h")
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    cli.ok("publish", export(EVENTS), out)
    cli.ok("status", out, "--max-age", "2 days")
    assert cli("status", out, "--max-age", "soon").status == 2
