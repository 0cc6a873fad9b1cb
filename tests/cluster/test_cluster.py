"""A real scheduler, two workers and Ceph give what one machine gives."""

import json
import os
import pickle
from pathlib import Path

import pytest

from archiver.storage.store import UNFINISHED
from tests.safety.test_processes import start
from tests.site.support import lines_of, random_history
from tests.support.events import OTHER, attachment_key, history, uuid, with_files
from tests.support.places import flip_byte, overwrite, published, segment_keys, tree
from tests.sync.conftest import Project

pytestmark = pytest.mark.ceph

EVENTS = lines_of(random_history(3, 120))


def written_by_workers(cluster):
    return {path.partition("/some/prefix/")[2] for path in cluster.proxy.paths("PUT")}


def test_a_publish_is_byte_for_byte_that_of_one_machine(cli, cluster, export, new_place, tmp_path, many_tasks):
    (tmp_path / "theme/templates").mkdir(parents=True)
    (tmp_path / "theme/templates/provenance.html").write_text("<p>{{ post.provenance.importer }}</p>")
    options = "--base-url", "https://example.org/", "--theme", tmp_path / "theme"
    source, dest, local = export(EVENTS), new_place("ceph"), new_place("directory")
    result = cli.ok("publish", source, dest, *options, *cluster.option)
    assert result == cli.ok("publish", source, local, *options, "--jobs", 1)
    assert tree(dest) == tree(local)

    by_workers = written_by_workers(cluster)
    assert by_workers >= {key for key in tree(dest) if key.startswith(("c/", "search/", "lookup/", "authors/"))}
    assert any(key.startswith(UNFINISHED) for key in by_workers)
    assert not [key for key in by_workers if key.startswith("archive") and not key.startswith(UNFINISHED)]
    assert any("/archive/segments/" in path for path in cluster.proxy.paths("GET"))
    assert not list(cluster.home.glob("**/archiver/*"))


def test_a_cluster_with_tls_needs_a_certificate(cli, own_cluster, export, new_place, monkeypatch):
    cluster, source, dest = own_cluster(1, tls=True), export(EVENTS), new_place("ceph")
    assert "certificates" in cli.fails(3, "invalid_input", "publish", source, dest, *cluster.option)["message"]
    for name, value in cluster.settings.items():
        monkeypatch.setenv(name, value)
    with start("publish", source, dest, *cluster.option) as process:  # Dask reads its variables when it is imported.
        assert json.loads(process.communicate()[0])["ok"]
    assert written_by_workers(cluster) >= tree(dest, "c/").keys()
    cli.ok("verify", dest, "--site")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True")
    with start("verify", dest, "--cluster", cluster.option[1].replace("tls:", "tcp:")) as process:
        assert "tls://" in json.loads(process.communicate()[0])["error"]["message"]


def test_only_a_large_update_goes_to_the_cluster(cli, cluster, export, new_place, monkeypatch, many_tasks):
    monkeypatch.setattr("archiver.render.site.WORTH_WORKERS", 20)
    dest = new_place("ceph")
    for count, is_large in ((10, True), (12, False), (60, True)):
        cluster.proxy.seen.clear()
        cli.ok("publish", export(history(count)), dest, *cluster.option)
        assert bool(cluster.proxy.seen) == is_large
        cli.ok("verify", dest, "--site")


def test_a_takedown_leaves_nothing_of_a_dead_run(cli, cluster, export, new_place, many_tasks):
    dest, events = new_place("ceph"), history(30)
    old = cli.ok("publish", export(events), dest, *cluster.option)["history_lineage"]
    overwrite(dest, f"{UNFINISHED}/left-behind", events[4]["data"]["body"].encode())
    removals = [{"message_ids": [uuid(10)], "removed_at": "2026-03-01T00:00:00Z"}]
    source = export(events[:4] + events[5:], history_lineage=OTHER, removals=removals)
    cli.ok("publish", source, dest, "--supersede", old, *cluster.option)
    assert not [key for key, data in tree(dest).items() if events[4]["data"]["body"].encode() in data]
    cli.ok("verify", dest, "--site")


def test_a_mirror_of_a_directory(cli, cluster, export, new_place, many_tasks):
    origin, dest, local = new_place("directory"), new_place("ceph"), new_place("directory")
    cli.ok("publish", export(EVENTS), origin, "--no-site")
    cli.ok("mirror", origin, dest, *cluster.option)
    cli.ok("mirror", origin, local)
    assert published(dest) == published(local)
    assert any(key.startswith("c/") for key in written_by_workers(cluster))


def test_verify_names_the_same_damage_and_writes_nothing(cli, cluster, export, new_place, many_tasks):
    dest = new_place("ceph")
    cli.ok("publish", export([*history(40), *with_files(100, b"tide table")]), dest)
    assert cli.ok("verify", dest, "--site", *cluster.option) == cli.ok("verify", dest, "--site")
    read = "".join(cluster.proxy.paths("GET"))
    assert all(folder in read for folder in ("/archive/segments/", "/archive/attachments/", "/c/", "/search/"))

    pages = [min(tree(dest, folder)) for folder in ("c/", "search/")]
    objects = [segment_keys(dest)[2], attachment_key(b"tide table")]
    for damaged in (pages, objects):
        for key in damaged:
            flip_byte(dest, key, -3)
        error = cli.fails(8, "integrity_failure", "verify", dest, "--site", *cluster.option)
        assert [entry["object"] for entry in error["objects"]] == damaged
        assert error == cli.fails(8, "integrity_failure", "verify", dest, "--site")
    assert not written_by_workers(cluster)


def test_verify_of_a_url(cli, cluster, export, new_place, serve):
    cli.ok("publish", export(history(9)), site := new_place("directory"))
    assert cli.ok("verify", serve(site), "--site", *cluster.option) == cli.ok("verify", site, "--site")


def test_sync_sends_no_key_credential_or_address(cli, cluster, new_place, tmp_path, monkeypatch):
    project, dest, sent, dumps = Project(cli, tmp_path), new_place("ceph"), [], pickle.dumps
    project.configure(destination=dest)
    project.mail("first")

    def recording(value, *arguments, **options):
        sent.append(dumps(value, *arguments, **options))
        return sent[-1]

    with monkeypatch.context() as patch:
        patch.setattr(pickle, "dumps", recording)
        cli.ok("sync", project.config, *cluster.option)
    assert any(key.startswith("c/") for key in written_by_workers(cluster))
    [index] = Path(os.environ["ARCHIVER_CACHE_DIR"]).glob("**/index.sqlite")
    everything = b"".join([*sent, index.read_bytes()])
    assert b"conversation.html" in everything
    key = (tmp_path / "archiver.key").read_text().split()[-1][-30:]
    assert not [text for text in (key, os.environ["AWS_SECRET_ACCESS_KEY"], "ann@") if text.encode() in everything]
    assert cli.ok("verify", dest, "--site")["signer"]


def test_a_worker_that_finds_damage_has_it_mended(cli, cluster, export, new_place, many_tasks):
    source, dest = export(history(30)), new_place("ceph")
    cli.ok("publish", source, dest)
    for key in (segment := segment_keys(dest)[1]), f"{segment}.zst":
        flip_byte(dest, key)
    assert segment in cli.ok("publish", source, dest, "--title", "Tides", *cluster.option)["mended"]
    cli.ok("verify", dest, "--site")
