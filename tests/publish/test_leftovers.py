"""A takedown's purge finds the site's files whatever was done to them, and names those that it cannot purge."""

import gzip
import os
import re
import shutil

import pytest

from tests.lifecycle.traces import traces
from tests.site.support import conversation_path
from tests.support.events import LINEAGE, OTHER, message, uuid
from tests.support.places import overwrite, published, tree
from tests.support.proxy import Fault

SECRET = "The gate opens for anyone who says marmalade"
KEPT = message(1, title="Plans", channel="general")
EVENTS = [KEPT, message(2, 2, title=SECRET, body=SECRET, channel="marmalade")]
TAKEDOWN = {"history_lineage": OTHER, "removals": [{"message_ids": [uuid(2)], "removed_at": "2026-03-01T00:00:00Z"}]}
BASE = ("--base-url", "https://example.org/")


@pytest.fixture
def out(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS), tmp_path / "out", *BASE)
    return tmp_path / "out"


@pytest.fixture
def take_down(export):
    return lambda place: ("publish", export([KEPT], **TAKEDOWN), place, "--supersede", LINEAGE)


def minify(place):
    for key, data in published(place).items():
        if key.endswith((".html", ".atom", ".xml", ".svg", ".css", ".js", ".txt")):
            data = re.sub(rb"(?s)<!--.*?-->|/\*.*?\*/|(?<!\S)//[^\n]*|# Written.*", b"", data)
            data = re.sub(rb'="([\w-]+)"', rb"=\1", data) if key.endswith(".html") else data
            overwrite(place, key, re.sub(rb"\s+", b" ", data))


@pytest.mark.parametrize("state", ["kept", "lost"])
@pytest.mark.parametrize("themed", [False, True])
@pytest.mark.slow
def test_a_minified_site_is_purged(cli, export, out, take_down, tmp_path, state, themed):
    if themed:
        (tmp_path / "theme/templates").mkdir(parents=True)
        (tmp_path / "theme/templates/base.html").write_text("<html>{% block content %}{% endblock %}</html>")
        cli.ok("publish", export(EVENTS), out, "--theme", tmp_path / "theme")
    minify(out)
    own = {"channels/irc/index.html": b"<p>Our chat", "channels/marmalade/notes.html": published(out)["verify.html"]}
    for key, data in own.items():
        overwrite(out, key, data)
    if state == "lost":
        shutil.rmtree(out / "archiver-state")
    assert cli.ok(*take_down(out))["left_alone"] == []
    assert [name for name in traces("marmalade", out) if not name.endswith("notes.html")] == []
    assert tree(out).items() >= own.items()
    if state == "kept":  # The pages that the takedown does not change are left as the minifier made them.
        faults = cli.fails(8, "integrity_failure", "verify", out, "--site")["objects"]
        assert {fault["object"] for fault in faults} <= {conversation_path(1), "channels/general/2026-01.html"}
    else:
        cli.ok("verify", out, "--site")


@pytest.mark.lengthy
def test_verify_names_what_an_earlier_purge_left(cli, out, take_down):
    minify(out)
    left = tree(out, "channels/marmalade/") | tree(out, "archive/snapshots/") | tree(out, "archive/segments/")
    cli.ok(*take_down(out), "--rebuild-site")
    for key, data in left.items():
        overwrite(out, key, data)
    error = cli.fails(8, "integrity_failure", "verify", out, "--site")
    assert {fault["object"] for fault in error["objects"]} == left.keys()


@pytest.mark.lengthy
def test_others_files_that_hold_the_text_fail_the_purge_until_they_change(cli, out, serve, take_down):
    holding = {
        "index.html": b"<h1>Mine</h1><p>The gate opens for <b>anyone</b>\nwho says so.",
        "channels/marmalade/index.html": SECRET.encode(),
        "feed.atom.gz": gzip.compress((out / "feed.atom").read_bytes()),
        "channels/index.html.br": b"cannot be searched",
    }
    harmless = {"about.html": b"<p>Plans, and the gate", "channels/general/index.html.gz": gzip.compress(b"Plans")}
    for key, data in (holding | harmless).items():
        overwrite(out, key, data)
    for _ in range(2):
        error = cli.fails(3, "invalid_input", *take_down(out))
        assert set(error["files"]) == holding.keys() and all(key in error["message"] for key in holding)
    assert tree(out).items() >= (holding | harmless).items()
    assert all(name.endswith(tuple(holding)) for name in traces("marmalade", out) if "leftovers" not in name)
    error = cli.fails(8, "integrity_failure", "verify", serve(out), "--site")
    assert {fault["object"] for fault in error["objects"]} >= holding.keys()

    overwrite(out, "index.html", b"<h1>Mine</h1>")
    for key in holding.keys() - {"index.html"}:
        (out / key).unlink()
    assert set(cli.ok(*take_down(out))["left_alone"]) == {"index.html", "about.html"}
    assert traces("marmalade", out) == []


@pytest.mark.parametrize("kind", ["directory", "moto"])
@pytest.mark.lengthy
def test_every_file_that_the_store_protects_is_named(cli, export, new_place, proxy, take_down, monkeypatch, kind):
    cli.ok("publish", export(EVENTS), place := new_place(kind))
    protected = {
        "index.html",
        "channels/index.html",
        *tree(place, "channels/marmalade/"),
        *tree(place, "archive/segments/"),
    }
    named, root = set(protected), "/some/prefix/" if kind == "moto" else f"{place}/"

    def is_protected(path):
        return str(path).partition(root)[2] in protected

    def guarded(call):
        def guard(*paths, **options):
            if is_protected(paths[-1]):
                raise PermissionError(13, "Permission denied")
            return call(*paths, **options)

        return guard

    if kind == "moto":
        proxy(lambda request: Fault(403) if request.command != "GET" and is_protected(request.path) else None)
    else:
        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    assert set(cli.fails(5, "unavailable", *take_down(place))["files"]) == named
    assert all(name.endswith(tuple(named)) for name in traces("marmalade", place))
    protected.clear()
    cli.ok(*take_down(place))
    assert traces("marmalade", place) == []


@pytest.mark.lengthy
def test_the_operators_own_404_page_stays(cli, export, out, take_down):
    own = (out / "about.html").read_bytes().replace(b"About", b"Lost")
    overwrite(out, "404.html", own)
    outcome = cli(*take_down(out))
    assert (outcome.status, "404.html" in outcome.err, tree(out)["404.html"]) == (0, False, own)
    cli.ok("verify", out, "--site")


@pytest.mark.parametrize("content", [b"", bytes(900)], ids=["empty", "zeroed"])
@pytest.mark.lengthy
def test_a_wiped_file_of_ours_is_mended(cli, export, out, content):
    whole = published(out)
    for key in ("index.html", "404.html", "feed.atom", "channels/index.html"):
        overwrite(out, key, content)
    assert cli.ok("publish", export(EVENTS), out, "--repair")["left_alone"] == []
    assert published(out) == whole


def test_a_folder_or_broken_link_is_not_a_wiped_file(cli, export, out):
    for name in ("index.html", "about.html"):
        (out / name).unlink()
    (out / "index.html").mkdir()
    (out / "about.html").symlink_to("nowhere")
    assert set(cli.ok("publish", export(EVENTS), out, "--repair")["left_alone"]) == {"index.html", "about.html"}


@pytest.mark.lengthy
def test_compressed_copies_of_purged_objects_are_named(cli, out, take_down):
    copies = {f"{key}.gz": gzip.compress(data) for key, data in tree(out, "archive/segments/").items()}
    for key, data in copies.items():
        overwrite(out, key, data)
    for _ in range(2):
        assert set(cli.fails(3, "invalid_input", *take_down(out))["files"]) == copies.keys()
    advice = cli.fails(8, "integrity_failure", "verify", out, "--site")["message"]
    assert "deletes each file" in advice and "--rebuild-site" not in advice
    for key in copies:
        (out / key).unlink()
    cli.ok(*take_down(out))
    cli.ok("verify", out, "--site")


@pytest.mark.lengthy
def test_deleting_the_archive_does_not_undo_a_takedown(cli, export, out, take_down):
    cli.ok(*take_down(out))
    shutil.rmtree(out / "archive")
    cli.fails(6, "history_lineage_mismatch", "publish", export(EVENTS), out)
    assert traces("marmalade", out) == []
    cli.ok(*take_down(out))
    cli.ok("verify", out, "--site")
