"""The index, the search files and the pages each have a version, which must rise whenever their contents change.

When a test here fails, raise the version that it names, and add a line for that version to RECORDED. Never change an
existing line: caches, destinations and browsers hold what that version wrote, and would keep it.
"""

import re
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from archiver.cli.app import run
from archiver.format import packing
from archiver.reader.index.cache import INDEX_VERSION
from archiver.render import site, version
from archiver.render.assets import Assets
from archiver.render.job import SiteSettings
from archiver.render.templating import Renderer, site_of
from archiver.search import SEARCH_VERSION, runs
from archiver.storage.store import STATE
from tests.site.support import EXAMPLE, lines_of, random_history, rewritten, stamps
from tests.support.events import CORPUS, message, uuid, write_export
from tests.support.places import tree

RECORDED = {
    ("INDEX_VERSION", 1): "a575f67644e1cc8f",
    ("SEARCH_VERSION", 1): "2891eee636d83a3c",
    ("PAGES_VERSION", 1): "0a6a3f197123ad3a",
    ("INDEX_VERSION", 2): "3fd4f05354533dbd",
    ("SEARCH_VERSION", 2): "826448865d944b46",
    ("PAGES_VERSION", "2.9bb73538"): "17cb685da782ca6e",
}

SEARCH = ("search/", "lookup/", "search-index.txt")
PLAIN = (
    "Café 東京 한글 ﬁ read.table R_HOME https://example.org/a_(b).\n" + "> quoted\n" * 12 + "@@ -1 +1 @@\n-a\n+b\x00"
)
MARKDOWN = (
    "# Title\n\n*a* **b** ~~c~~ `d` [e](https://example.org) ![f](https://example.org/f) <b>&amp; g\\_h\n\n"
    "> quoted\n\n1. one\n1. two\n   - three\n\n```diff\n-a\n+b\n```\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |\n\n---"
)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A folder with a cache and two sites, which between them have every kind of event, body and page."""
    folder, lines = tmp_path_factory.mktemp("versions"), lines_of(random_history(1, 150))
    lines += [message(1000, 70, body=PLAIN), message(1001, 70, body=MARKDOWN, content_type="text/markdown")]
    lines += [message(n, 71, metadata={"source": "slack"}) for n in range(1100, 1310)]
    lines += [message(1400, 71, metadata={"archiver.amended-at": "2026-02-01T00:00:00Z"})]
    removals = [{"message_ids": [uuid(1400), uuid(9999)], "removed_at": "2026-02-01T00:00:00Z"}]
    export = write_export(folder / "events.jsonl", lines, removals=removals)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "CLOSING_RECORDS", 64)
        patch.setenv("SOURCE_DATE_EPOCH", "1792540800")
        for name, source, options in ("a", export, ["--base-url", "https://example.org/x/"]), ("b", EXAMPLE, []):
            patch.setenv("ARCHIVER_CACHE_DIR", str(folder / f"cache-{name}"))
            assert run(["publish", str(source), str(folder / name), *options]) == 0
    return folder


def assert_recorded(name, number, contents):
    digest = sha256(ascii(contents).encode()).hexdigest()[:16]
    advice = f"Raise {name} if you have not yet, and add a line for the new version to RECORDED, with {digest!r}."
    assert RECORDED.get((name, number)) == digest, advice


def files_in(sample):
    return sorted(item for name in "ab" for item in tree(sample / name).items())


def test_the_index_changes_only_with_its_version(sample):
    (path,) = (sample / "cache-a").rglob("index.sqlite")
    with closing(sqlite3.connect(path)) as database:
        definitions = database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name")
        contents = [re.sub(r"--.*|\s", "", sql) for (sql,) in definitions]
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"):
            contents.append(sorted(map(ascii, database.execute(f"SELECT * FROM {table}"))))
    assert_recorded("INDEX_VERSION", INDEX_VERSION, contents)


def test_the_search_files_change_only_with_their_version(sample):
    contents = [item for item in files_in(sample) if item[0].startswith(SEARCH)]
    # The sample is too small to show how a large archive is cut into runs and shards.
    segments = [
        runs.SegmentSummary(
            n, n + 1, n + 1, f"{n:064x}", 2**20, 1000, "2026-01-01", "2026-01-02", b"s%d" % n, b"l%d" % n
        )
        for n in range(4500)
    ]
    large = runs.RunPlanner(segments, None).runs_at(4500)
    contents += [*map(runs.IndexRun.search_entry, large.search), *map(runs.IndexRun.lookup_entry, large.lookup)]
    assert_recorded("SEARCH_VERSION", SEARCH_VERSION, contents)


def test_the_pages_change_only_with_their_version(sample):
    contents = [item for item in files_in(sample) if not item[0].startswith((*SEARCH, "archive/", STATE))]
    # The samples for themes reach the optional parts of each template.
    renderer = Renderer(site_of(SiteSettings(base_url="https://example.org/"), CORPUS, Assets({})), {})
    samples = [sample for kind in site.KINDS for full in (True, False) for sample in kind.samples(full)]
    contents += sorted(renderer.render(template, template, variables) for template, variables in samples)
    assert_recorded("PAGES_VERSION", version.pages_version(), contents)


@pytest.mark.parametrize("library", ["jinja2", "pyromark"])
@pytest.mark.lengthy
def test_a_new_library_renders_the_pages_again_and_renames_nothing(publish, monkeypatch, request, library):
    folder = publish([message(1)])
    (folder / "index.html").write_bytes(b"<p>Older markup</p>" + (folder / "index.html").read_bytes())
    before = stamps(folder)
    monkeypatch.setattr(f"{library}.__version__", "99")
    version.site_version.cache_clear()
    request.addfinalizer(version.site_version.cache_clear)
    publish([message(1)])
    assert rewritten(folder, before) == {"index.html"}
    assert stamps(folder).keys() == before.keys()


@pytest.mark.lengthy
def test_a_new_search_version_replaces_every_run(publish, monkeypatch):
    folder = publish([message(1)])
    before = tree(folder, "search/").keys() | tree(folder, "lookup/").keys()
    monkeypatch.setattr(runs, "SEARCH_VERSION", 99)
    monkeypatch.setattr(version.search, "SEARCH_VERSION", 99)
    version.site_version.cache_clear()
    try:
        publish([message(1)])
    finally:
        version.site_version.cache_clear()
    after = tree(folder, "search/").keys() | tree(folder, "lookup/").keys()
    assert len(after) == len(before) and not after & before


def test_a_changed_built_in_stylesheet_renames_a_themes_folder(monkeypatch):
    """Browsers cache that folder for ever, and it holds the built-in styles too."""
    theme = {"static/theme.css": b""}
    before = Assets(theme).folder
    monkeypatch.setattr("archiver.render.assets.built_in_sheets", lambda: ["site.css"])
    assert Assets(theme).folder != before
