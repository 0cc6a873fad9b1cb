"""No link is broken, wherever the site lies; paths are safe; other people's files stay."""

import re
from urllib.parse import urldefrag, urljoin, urlsplit
from urllib.request import urlopen
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from archiver.render import paths, site
from archiver.render.job import SiteSettings
from archiver.storage.store import STATE
from tests.site.support import lines_of, parse, random_history
from tests.support.events import message, write_export
from tests.support.places import overwrite, tree

BASE = "https://example.org/deep/list/"
ATOM = "{http://www.w3.org/2005/Atom}"


def links_in(url, data):
    if url.endswith(".html"):
        nodes = list(parse(data).walk())
        targets = [node[name] for node in nodes for name in ("href", "src", "action") if name in node.attributes]
        ids = [node["id"] for node in nodes if "id" in node.attributes]
        assert len(ids) == len(set(ids)), url
        return targets, set(ids)
    if url.endswith(".atom"):
        return [link.get("href") for link in ElementTree.fromstring(data).iter(f"{ATOM}link")], set()
    if url.endswith(".js"):
        return re.findall(r'^(?:import|export|\}) .*?from "(.+?)"', data.decode(), re.MULTILINE), set()
    return [], set()


def crawl(base, fetch):
    """Every path that links lead to from the home page. Each must exist, with its anchor."""
    ids, anchors, waiting = {}, set(), [f"{base}index.html"]
    while waiting:
        if (url := waiting.pop()) not in ids:
            targets, ids[url] = links_in(url, fetch(url))
            for target in targets:
                target, fragment = urldefrag(urljoin(url, target))
                assert target.startswith(base) and not target.endswith("/"), (url, target)
                waiting.append(target.partition("?")[0])
                if fragment and not target.endswith("verify.html"):
                    anchors.add((target, fragment))
    assert [(url, fragment) for url, fragment in anchors if fragment not in ids[url]] == []
    return {url.removeprefix(base) for url in ids}


def readable(files):
    """Leaves out the pages to which nothing links: 404.html, and the later name of a channel in `random_history`."""
    unlinked = "404.html", "channels/lobby/index.html"
    return {path for path in files if path.endswith((".html", ".atom")) and path not in unlinked}


@pytest.mark.parametrize("count", [0, 160])
@pytest.mark.lengthy
def test_every_page_is_reached_from_a_subfolder(publish, small_pages, serve, tmp_path, count):
    folder = publish(lines_of(random_history(3, count)), to=tmp_path / "www/some where/list")

    def fetch(url):
        with urlopen(url) as response:
            return response.read()

    assert readable(crawl(f"{serve(tmp_path / 'www')}some%20where/list/", fetch)) == readable(tree(folder))


@pytest.mark.slow
def test_every_page_is_reached_in_a_bucket_and_named_in_a_sitemap(publish, small_pages, new_place):
    files = tree(publish(lines_of(random_history(4, 60)), "--base-url", BASE, to=new_place("moto")))
    assert readable(crawl(BASE, lambda url: files[url.removeprefix(BASE)])) == readable(files)

    def located(url):
        return [element.text for element in ElementTree.fromstring(files[url.removeprefix(BASE)]).findall("*/{*}loc")]

    listed = []
    for sitemap in located(f"{BASE}sitemap.xml"):
        assert all(url.startswith(urljoin(sitemap, ".")) for url in located(sitemap))
        listed += located(sitemap)
    unlisted = re.compile(r"authors/|channels/(?:page-\d+|\d{4}-\d\d)\.html")
    pages = {path for path in readable(files) if path.endswith(".html") and not unlisted.match(path)}
    assert sorted(listed) == sorted(BASE + path for path in pages - {"search.html", "lookup.html", "verify.html"})
    for url in listed:
        links = parse(files[url.removeprefix(BASE)]).all("link")
        assert [link["href"] for link in links if link["rel"] == "canonical"] == [url]


def test_dropping_the_base_url_drops_sitemaps_and_canonical_links(publish):
    publish([message(1)], "--base-url", BASE)
    files = tree(publish([message(1)], "--base-url", ""))
    assert [path for path, data in files.items() if "sitemap" in path or b"example.org/deep" in data] == []


def test_foreign_files_survive(publish):
    foreign = ["CNAME", "404.html", "robots.txt", "sitemap.xml", "static/logo.svg", "c/notes.html", "channels/a/b.html"]
    for path in foreign:
        overwrite(publish.site, path, b"mine")
    publish([message(1, channel="a")])
    files = tree(publish([message(1, channel="a"), message(2)], "--title", "Another"))
    assert [files.get(path) for path in foreign] == [b"mine"] * len(foreign)


@pytest.mark.parametrize("path", ["about.html", "feed.atom", "static/all.css", "channels/index.html"])
def test_a_foreign_file_that_the_site_needs_is_refused_first(cli, tmp_path, path):
    overwrite(tmp_path / "public", path, b"mine")
    export = write_export(tmp_path / "events.jsonl", [message(1)])
    assert path in cli.fails(3, "invalid_input", "publish", export, tmp_path / "public")["message"]
    assert tree(tmp_path / "public") == {path: b"mine"}


def test_an_empty_site_is_the_fixed_paths(publish):
    files = {path for path in tree(publish([], "--base-url", BASE)) if not path.startswith(("archive/", STATE))}
    assert files == {*site.fixed_paths(SiteSettings(base_url=BASE)), "404.html", "robots.txt", "llms.txt", "_headers"}


@given(st.lists(st.text() | st.text("aA./_- é"), unique=True))
@example(["", "no_channel", "no-channel", "con", "CON", "com1", "..", "a", "A", "a.", "é", "e\u0301", "x" * 9999])
def test_channel_folders_are_safe_short_and_distinct(names):
    folders = [paths.channel_folder(name) for name in names]
    assert len(set(folders)) == len(names)
    for folder in folders:
        assert re.fullmatch(r"channels/(?!(con|nul|com1)/)[a-z0-9][a-z0-9_-]{0,40}/", folder)
        assert urlsplit(folder).path == folder
