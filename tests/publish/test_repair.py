"""Damage at a destination is mended in the same lineage: by any run that needs to, and wholly by --repair."""

import os
import shutil
import threading

import pytest

from archiver.format import keys
from archiver.reader import open_archive
from archiver.storage import open_store
from tests.corpus.making import corpus_of
from tests.support.events import LINEAGE, OTHER, history, provenance, uuid
from tests.support.places import flip_byte, overwrite, published, segment_keys, tree

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [provenance(2), *history(9), provenance(20), *history(6, start=10)]
FIRST = EVENTS[:12]
"""Two closed segments, and an open one with provenance that ends at sequence 20."""
REMOVALS = [{"message_ids": [uuid(99)], "removed_at": "2026-03-01T00:00:00Z"}]


def end_of(place):
    archive = open_archive(str(place))
    snapshot, manifest = archive.snapshot, archive.manifest(archive.snapshot.open)
    return {
        "head": keys.HEAD,
        "snapshot": keys.snapshot(archive.blob.sha256),
        "removals": keys.removals(snapshot.removals.sha256),
        "catalog": keys.catalog(snapshot.catalogs[-1].sha256),
        "manifest": keys.manifest(snapshot.open.sha256),
        "segment": keys.segment(manifest.sha256),
        "twin": keys.twin(manifest.sha256),
        "provenance": keys.provenance(manifest.provenance.sha256),
    }


def forget_cache():
    shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"])


@pytest.fixture
def out(cli, export, tmp_path):
    cli.ok("publish", export(FIRST, removals=REMOVALS), tmp_path / "out", "--no-site")
    forget_cache()
    return tmp_path / "out"


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 50)])
@pytest.mark.parametrize(
    "names", ["head", "snapshot", "removals", "catalog", "manifest", "segment", "manifest segment twin provenance head"]
)
@pytest.mark.lengthy
def test_an_ordinary_run_mends_what_it_needs(cli, export, out, names, harm):
    damaged = {end_of(out)[name] for name in names.split()}
    for key in damaged:
        harm(out / key)
    result = cli.ok("publish", export(EVENTS, removals=REMOVALS), out, "--no-site")
    assert (set(result["mended"]), result["new_events"], result["history_lineage"]) == (damaged, 5, LINEAGE)
    cli.ok("verify", out, "--history")


@pytest.mark.parametrize("name", ["manifest", "segment", "twin", "catalog"])
def test_a_source_that_lacks_the_events_is_no_obstacle(cli, export, out, name):
    (out / (key := end_of(out)[name])).unlink()
    outcome = cli("publish", export(EVENTS[12:], after=20), out, "--no-site")
    assert outcome.status == 0 and f"Mended {key}" in outcome.err
    cli.ok("verify", out, "--history")


@pytest.mark.parametrize("kind", ["pipe", "corpus"])
@pytest.mark.slow
def test_other_sources_mend_a_bucket(cli, export, new_place, tmp_path, kind):
    cli.ok("publish", export(FIRST, removals=REMOVALS), bucket := new_place("moto"), "--no-site")
    end = end_of(bucket)
    open_store(bucket).delete([end["manifest"], end["segment"], end["twin"]])
    if kind == "pipe":
        os.mkfifo(source := tmp_path / "pipe")
        threading.Thread(target=source.write_bytes, args=[export(EVENTS).read_bytes()], daemon=True).start()
    else:
        cli.ok("restore", export(EVENTS, removals=REMOVALS), source := tmp_path / "corpus.db")
    options = ("--supersede", LINEAGE) if kind == "corpus" else ()
    assert len(cli.ok("publish", source, bucket, "--no-site", *options)["mended"]) == 3
    cli.ok("verify", bucket, "--history")


@pytest.mark.lengthy
def test_a_closed_segment_that_the_pages_need_is_mended(cli, tmp_path):
    corpus, out = corpus_of(tmp_path / "corpus.db", EVENTS), tmp_path / "site"
    cli.ok("publish", corpus, out)
    flip_byte(out, key := segment_keys(out)[0])
    assert cli.ok("publish", corpus, out, "--title", "New")["mended"] == [key]
    cli.ok("verify", out, "--site")


@pytest.mark.lengthy
def test_repair_mends_everything_and_mirrors_go_on(cli, export, out, tmp_path):
    cli.ok("publish", source := export(EVENTS, removals=REMOVALS), out)
    cli.ok("mirror", out, copy := tmp_path / "copy", "--no-site")
    whole, current = published(out), end_of_history(out)
    for key in current | {key for key in whole if key.startswith("c/")}:
        flip_byte(out, key)
    forget_cache()
    assert set(cli.ok("publish", source, out, "--repair")["mended"]) == current
    assert published(out) == whole
    assert cli.ok("publish", source, out, "--repair")["files_written"] == 0
    assert cli.ok("mirror", out, copy, "--no-site")["new_events"] == 0


def end_of_history(place):
    """All objects but what no source can give back: an earlier snapshot, and its open segment, which nothing needs."""
    earlier = open_archive(str(place)).previous()
    manifest = earlier.manifest(earlier.snapshot.open)
    spared = {keys.snapshot(earlier.blob.sha256), keys.segment(manifest.sha256), keys.twin(manifest.sha256)}
    return tree(place, "archive/").keys() - spared


def test_repair_takes_nothing_from_another_history_and_names_what_is_lost(cli, export, out):
    lost = {key := segment_keys(out)[1], f"{key}.zst"}
    open_store(str(out)).delete(lost)
    before = tree(out)
    for source in (export([], after=20), export(history(15, body_bytes=9))):
        error = cli.fails(8, "integrity_failure", "publish", source, out, "--repair", "--no-site")
        assert ({fault["object"] for fault in error["objects"]}, tree(out)) == (lost, before)


def test_an_empty_head_binds_even_without_the_marker(cli, export, out):
    cli.ok("publish", export(EVENTS), out, "--no-site")
    whole = published(out)
    overwrite(out, keys.HEAD, b"")
    shutil.rmtree(out / "archiver-state")
    cli.fails(6, "corpus_identity_mismatch", "publish", export(EVENTS, corpus_id=OTHER), out)
    cli.fails(7, "history_discontinuity", "publish", export(FIRST), out)
    assert cli.ok("publish", export(EVENTS), out, "--no-site")["mended"] == [keys.HEAD]
    assert published(out) == whole


def test_the_head_of_a_later_version_is_not_taken_for_damage(cli, export, out):
    overwrite(out, keys.HEAD, b'{"head_version":2}')
    assert "Upgrade" in cli.fails(3, "invalid_input", "publish", export(EVENTS), out, "--repair")["message"]


@pytest.mark.parametrize("options", [["--repair"], []])
def test_a_mirror_rebuilds_what_its_origin_skipped(cli, export, out, tmp_path, options):
    cli.ok("mirror", out, copy := tmp_path / "copy", "--no-site")
    cli.ok("publish", export(EVENTS), out, "--no-site")
    cli.ok("mirror", out, skipping := tmp_path / "skipping", "--no-site")
    end = end_of(copy)
    open_store(str(copy)).delete(end[name] for name in ("manifest", "segment", "twin", "catalog"))
    forget_cache()
    assert end["manifest"] in cli.ok("mirror", skipping, copy, "--no-site", *options)["mended"]
    cli.ok("verify", copy, "--checkpoint", tmp_path / "checkpoint.json")


@pytest.mark.parametrize("themed", [False, True])
@pytest.mark.parametrize("loss", [shutil.rmtree, lambda state: os.truncate(state / "marker.json", 9)])
@pytest.mark.slow
def test_the_settings_outlive_the_state(cli, export, tmp_path, loss, themed):
    (tmp_path / "theme/templates").mkdir(parents=True)
    (tmp_path / "theme/templates/home.html").write_text("<p>{{ site.title }}, themed")
    settings = ["--title", 'Night & "day" <shift>', "--base-url", "https://example.org/a&b"]
    settings += ["--theme", tmp_path / "theme"] * themed
    for name in ("kept", "lost"):
        cli.ok("publish", export(FIRST), tmp_path / name, *settings)
    loss(tmp_path / "lost/archiver-state")
    cli.ok("verify", tmp_path / "lost", "--site")
    assert "read back" in cli("publish", export(EVENTS), tmp_path / "lost", "--no-site").err
    cli.ok("publish", export(EVENTS), tmp_path / "lost")
    cli.ok("publish", export(EVENTS), tmp_path / "kept")
    assert published(tmp_path / "lost") == published(tmp_path / "kept")


def test_a_theme_that_cannot_be_read_back_is_asked_for(cli, export, tmp_path):
    (tmp_path / "theme/static").mkdir(parents=True)
    (tmp_path / "theme/static/theme.css").write_text("body { color: teal }")
    cli.ok("publish", export(FIRST), out := tmp_path / "site", "--title", "Tides", "--theme", tmp_path / "theme")
    whole = published(out)
    shutil.rmtree(out / "archiver-state")
    (out / "theme/archiver-settings.json").unlink()
    assert "--theme" in cli.fails(8, "integrity_failure", "publish", export(FIRST), out, "--repair")["message"]
    cli.ok("publish", export(FIRST), out, "--theme", tmp_path / "theme")
    assert published(out) == whole


def test_mail_is_pointed_to_import_and_a_fresh_corpus_to_restore(cli, export, out, tmp_path):
    (tmp_path / "maildir/cur").mkdir(parents=True)
    (tmp_path / "x.eml").write_text("From: planner\nSubject: Tides\n\nHigh at noon.\n")
    for name in ("maildir", "x.eml"):
        assert f"archiver import corpus.db {tmp_path / name}" in cli("publish", tmp_path / name, tmp_path / "new").err
    error = cli.fails(6, "corpus_identity_mismatch", "publish", export(EVENTS, corpus_id=OTHER), out)
    assert f"archiver restore {out}" in error["message"]
