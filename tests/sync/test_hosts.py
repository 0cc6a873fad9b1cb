"""The header rules of static hosts, and the warnings about their limits."""

import re

import pytest

from archiver.storage.headers import cache_control
from archiver.sync import hosts
from tests.support.places import tree
from tests.sync.conftest import MAIL


def headers_for(rules, path):
    """Joins the values of all rules that match, as Cloudflare Pages does."""
    found, applies = {}, False
    for line in rules.splitlines():
        if line.startswith("/"):
            applies = re.fullmatch(re.sub(r":\w+", "[^/]+", re.escape(line)).replace(r"\*", ".*"), path)
        elif applies and line.startswith(" "):
            name, value = line.strip().split(": ")
            found[name] = f"{found[name]}, {value}" if name in found else value
    return found


def test_the_header_rules_give_each_file_what_a_bucket_would(project):
    project.configure('[site]\nbase_url = "https://example.org/talk/"\n' + MAIL)
    project.mail("one")
    project.mail("two")
    project.sync()
    rules = (project.public / "_headers").read_text()
    for key in tree(project.public):
        headers = headers_for(rules, f"/talk/{key}")
        if key.startswith(("archive/", "archiver-state/")) or key.endswith((".html", ".bin")):
            assert headers["Cache-Control"] == cache_control(key), key
        elif "immutable" in headers.get("Cache-Control", ""):
            assert "immutable" in cache_control(key), key
        assert (headers.get("Access-Control-Allow-Origin") == "*") == key.startswith("archive/")
    (project.public / "_headers").write_text("/*\n  X-Own: 1\n")
    project.sync("--repair")
    assert (project.public / "_headers").read_text() == "/*\n  X-Own: 1\n"


@pytest.mark.parametrize(
    ("files", "host", "base_url", "words"),
    [
        (15_999, "cloudflare-pages", None, None),
        (16_000, "cloudflare-pages", None, "16,000 files, which is close to the 20,000"),
        (23_000, None, "https://lists.pages.dev/", "over the 20,000"),
        (23_000, None, None, 'set host = "other"'),
        (23_000, "other", None, None),
        (23_000, None, "https://lists.netlify.app/", None),
        (50_000, "netlify", None, "files in one folder"),
        (90_000, "github-pages", None, "900,000,000 bytes"),
    ],
)
def test_limits(monkeypatch, files, host, base_url, words):
    monkeypatch.setattr(hosts, "_files", lambda folder: [("c", 10_000)] * files)
    warnings = hosts.limit_warnings("public", host, base_url)
    assert [words in warning for warning in warnings] == [True] * bool(words)


def test_sync_warns_and_still_publishes(project, cli):
    project.configure(top='host = "cloudflare-pages"')
    project.mail("one")
    project.sync()
    with (project.public / "film.mp4").open("wb") as file:
        file.truncate(26 * 2**20)
    project.mail("two")
    outcome = cli("sync", project.config)
    assert outcome.status == 0 and "bytes in one file, which is over" in outcome.err
    assert project.bodies() == ["one", "two"]


@pytest.mark.parametrize(
    ("base_url", "written", "warns"),
    [("https://lists.pages.dev/", 1, True), ("https://lists.pages.dev/", 0, False), ("", 23_000, True), ("", 9, False)],
)
def test_publish_measures_a_site_only_if_it_may_be_too_large(monkeypatch, base_url, written, warns):
    monkeypatch.setattr(hosts, "_files", lambda folder: [("c", 10_000)] * 23_000)
    assert bool(hosts.limit_warnings_of_publish("public", base_url, written, 0)) == warns


@pytest.mark.parametrize(
    ("runs", "reported"),
    [
        ([(100, 10**6)] * 20, "40,000"),
        ([(100, 10**6)] * 21, "41,000"),
        ([(1, 15 * 10**6)] * 3, "41,000"),
        ([(1, 21 * 2**20)], "41,000"),
        ([(0, 0)], "41,000"),
    ],
)
def test_a_large_site_is_measured_again_only_after_much_was_written_or_in_a_dry_run(monkeypatch, runs, reported):
    files = [("c", 20_000)] * 40_000
    monkeypatch.setattr(hosts, "_files", lambda folder: files)
    hosts.limit_warnings("public", "cloudflare-pages", None, 100, 10**6)
    files += files[:1000]
    *_, (warning,) = [hosts.limit_warnings("public", "cloudflare-pages", None, *written) for written in runs]
    assert f"has {reported} files" in warning
