"""Whose files are whose, and the settings that a destination remembers."""

import os
import shutil

import pytest

from tests.support.events import OTHER, history, message
from tests.support.places import overwrite, published, tree

FOREIGN = {
    ".git/HEAD": b"ref: refs/heads/main\n",
    "CNAME": b"archive.example.org\n",
    "archive/README.txt": b"notes",
    "archive/segments/notes.v4": b"notes",
    "c/notes.html": b"<p>mine</p>",
    "static/logo.png": b"picture",
    f"c/notes/{OTHER}-minutes.html": b"<p>mine</p>",
    "search/2024010120240131/report.pdf": b"report",
    "theme/0123456789abcdef/logo.png": b"picture",
    "search/about.html": b"<p>mine</p>",
}
REMOVALS = [{"message_ids": [OTHER], "removed_at": "2026-01-03T00:00:00Z"}]


@pytest.mark.lengthy
def test_other_peoples_files_survive_everything(cli, export, dest):
    for key, data in FOREIGN.items():
        overwrite(dest, key, data)
    cli.ok("publish", export(history(5)), dest)
    cli.ok("publish", export(history(9)), dest, "--rebuild-site", "--title", "New")
    replacement = export(history(2), history_lineage=OTHER, removals=REMOVALS)
    cli.ok("publish", replacement, dest, "--supersede", cli.ok("status", dest)["history_lineage"])
    cli.ok("prune", dest)
    cli.ok("verify", dest, "--site")
    assert tree(dest).items() >= FOREIGN.items()


def test_a_first_site_is_refused_over_someones_home_page(cli, export, dest):
    overwrite(dest, "index.html", b"<h1>Mine</h1>")
    assert "index.html" in cli.fails(3, "invalid_input", "publish", export(history(2)), dest)["message"]
    assert tree(dest) == {"index.html": b"<h1>Mine</h1>"}
    cli.ok("publish", export(history(2)), dest, "--no-site")
    assert tree(dest)["index.html"] == b"<h1>Mine</h1>"


def test_a_home_page_put_in_later_stays(cli, export, tmp_path):
    cli.ok("publish", export(history(2)), tmp_path / "out")
    (tmp_path / "out/index.html").write_text("<h1>Mine</h1>")
    assert cli.ok("publish", export(history(3)), tmp_path / "out", "--rebuild-site")["left_alone"] == ["index.html"]
    assert (tmp_path / "out/index.html").read_text() == "<h1>Mine</h1>"


def test_an_archive_in_a_folder_beneath_is_not_swept(cli, export, tmp_path):
    cli.ok("publish", export(history(2), corpus_id=OTHER), tmp_path / "out/c/inner")
    cli.ok("publish", export(history(2)), tmp_path / "out")
    cli.ok("verify", tmp_path / "out/c/inner", "--site")


@pytest.mark.lengthy
def test_settings_are_remembered_without_the_runners_help(cli, export, tmp_path):
    (tmp_path / "theme/static").mkdir(parents=True)
    (tmp_path / "theme/static/theme.css").write_text("body { color: rebeccapurple }")
    for name in ("static/.private", "notes.private"):
        (tmp_path / "theme" / name).write_text("Not for the public.")
    settings = "--title", "Night shift", "--base-url", "https://example.org/a", "--theme", tmp_path / "theme"
    for name in ("given", "remembered"):
        cli.ok("publish", export(history(2)), tmp_path / name, *settings)
    cli.ok("publish", export(history(9)), tmp_path / "given", *settings)
    shutil.rmtree(tmp_path / "theme")
    shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"])
    cli.ok("publish", export(history(9)), tmp_path / "remembered")
    assert tree(tmp_path / "remembered") == tree(tmp_path / "given")
    assert b"Night shift" in tree(tmp_path / "remembered")["index.html"]
    assert not any(b".private" in data for data in tree(tmp_path / "given", "archiver-state/").values())

    cli.ok("publish", export(history(9)), tmp_path / "given", "--title", "", "--base-url", "", "--theme", "")
    for count in (2, 9):
        cli.ok("publish", export(history(count)), tmp_path / "plain")
    assert published(tmp_path / "given") == published(tmp_path / "plain")
    assert tree(tmp_path / "given").keys() == tree(tmp_path / "plain").keys()


def test_pages_catch_up_after_runs_without_a_site(cli, export, tmp_path, small_segments):
    for count, options in ((2, []), (9, ["--no-site"]), (14, ["--no-site"]), (14, [])):
        cli.ok("publish", export(history(count)), tmp_path / "out", *options)
    cli.ok("verify", tmp_path / "out", "--site")


@pytest.mark.lengthy
def test_a_new_product_version_mends_the_site(cli, export, tmp_path, monkeypatch):
    cli.ok("publish", export(history(2)), tmp_path / "out")
    next((tmp_path / "out/c").rglob("*.html")).write_text("as an older version wrote it")
    monkeypatch.setattr("archiver.render.version.site_version", lambda: "9.0")
    cli.ok("publish", export(history(2)), tmp_path / "out")
    cli.ok("verify", tmp_path / "out", "--site")


@pytest.mark.parametrize("url", ["example.org", "javascript:alert(1)", "https://example.org/?x", "https://["])
def test_a_base_url_must_be_one(cli, export, tmp_path, url):
    cli.fails(3, "invalid_input", "publish", export([]), tmp_path / "out", "--base-url", url)


@pytest.mark.lengthy
def test_runs_without_a_site_leave_the_links_for_the_next_run_with_one(cli, export, tmp_path, small_segments):
    def mail(number):
        paths = f'["dev/2026-January/{number:06}.html"]'
        body = f"See https://lists.example/pipermail/dev/2026-January/{number % 13 + 1:06}.html"
        return message(
            number, number, body=body, channel="dev", metadata={"source": "mail", "archiver.old-paths": paths}
        )

    mails, grown, at_once = [mail(number) for number in range(1, 15)], tmp_path / "grown", tmp_path / "at-once"
    for end, options in ((5, ["--no-site"]), (6, []), (13, ["--no-site"]), (13, []), (14, [])):
        cli.ok("publish", export(mails[:end]), grown, *options)
    cli.ok("publish", export(mails), at_once)
    assert tree(grown, "lookup/") == tree(at_once, "lookup/")
    cli.ok("verify", grown, "--site")
