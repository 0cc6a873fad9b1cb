"""A site grown over many runs equals one built at once, and each run touches little."""

import random
import tracemalloc

import pytest

from archiver.errors import Unavailable
from archiver.render import paths, placement, search_files, tables, tasks
from archiver.render import site as pages
from archiver.render.pages import author, sitemap
from archiver.storage.store import STATE
from tests.site.support import (
    EXAMPLE,
    anchor,
    conversation_path,
    lines_of,
    parse,
    random_history,
    rewritten,
    stamps,
)
from tests.support.events import message, relationship, uuid, write_export
from tests.support.places import tree

pytestmark = pytest.mark.slow

BASE = ("--base-url", "https://example.org/list/")
ALWAYS = {"index.html", "about.html", "feed.atom", "channels/index.html", "channels/totals.txt"}
PLANNER = paths.author(paths.author_identity(None, "planner"))


def pages_of(site):
    return {key: data for key, data in tree(site).items() if not key.startswith(("archive/", STATE, "about.html"))}


def assert_same_site(one, other):
    one, other = pages_of(one), pages_of(other)
    assert [key for key in sorted(one.keys() | other.keys()) if one.get(key) != other.get(key)] == []


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(search_files.SearchBuild, "first_tasks", lambda *_: ())


@pytest.mark.parametrize("seed", range(4))
def test_grown_equals_built_at_once(publish, small_pages, tmp_path, monkeypatch, seed):
    events, rng = random_history(seed, 150), random.Random(seed)
    header = {"removals": [{"message_ids": [uuid(9999)], "removed_at": "2026-01-01T00:00:00Z"}]} if seed > 1 else {}
    cuts = sorted({0, 150, *rng.sample(range(150), 8), *range(60 + 20 * seed, 66 + 20 * seed)})
    for cut in cuts:
        if seed % 2 and rng.random() < 0.5:
            monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path / f"cache-{cut}"))
        grown = publish(lines_of(events[:cut]), *BASE, **header)
        if cut in cuts[2::4] or cut == 150:
            assert_same_site(grown, publish(lines_of(events[:cut]), *BASE, to=tmp_path / f"once-{cut}", **header))


def test_every_single_event_rewrites_all_that_it_changes(publish, cli, small_pages, no_search):
    events = random_history(11, 70)
    for cut in range(45, 71):
        cli.ok("verify", publish(lines_of(events[:cut]), *BASE), "--site")


def test_a_run_that_died_among_the_pages_is_made_good(publish, cli, small_pages, tmp_path, monkeypatch):
    def die(*_):
        raise Unavailable("The disk is full.")

    events = random_history(5, 120)
    site = publish(lines_of(events[:40]))
    with monkeypatch.context() as patch:
        patch.setattr(search_files.SearchBuild, "last_tasks", die)
        cli.fails(5, "unavailable", "publish", write_export(tmp_path / "more.jsonl", lines_of(events[:80])), site)
    assert_same_site(publish(lines_of(events)), publish(lines_of(events), to=tmp_path / "once"))


def test_workers_give_the_same_pages(cli, tmp_path, monkeypatch):
    (tmp_path / "theme/templates").mkdir(parents=True)
    (tmp_path / "theme/templates/provenance.html").write_text("<p>{{ post.provenance.importer }}</p>")
    monkeypatch.setattr("archiver.render.site.WORTH_WORKERS", 0)
    monkeypatch.setattr(tasks, "TASK_BYTES", 9000)
    for jobs in (1, 2):
        cli.ok("publish", EXAMPLE, tmp_path / str(jobs), "--jobs", jobs, "--theme", tmp_path / "theme")
    assert_same_site(tmp_path / "1", tmp_path / "2")
    assert len(tree(tmp_path / "2", "c/")) == 13


def test_a_chain_10_000_deep_and_replies_to_its_old_pages(publish, no_search):
    chain = [message(2)]
    for n in range(4, 20_001, 2):
        chain += message(n, time="2026-01-01T00:00:00Z"), relationship(n + 1, n, n - 2)
    site = publish(chain)
    last = parse(site / conversation_path(1, 50))
    assert len(last.all(".outline li")) == 200
    assert last.all(".message-parent")[0]["href"] == f"../../{conversation_path(1, 49)}{anchor(19_600)}"

    before, replies = stamps(site), []
    for n in range(100):
        replies += message(30_000 + 2 * n), relationship(30_001 + 2 * n, 30_000 + 2 * n, 200 * n + 2)
    publish(replies, after=20_001)
    channel = {f"channels/no_channel/{name}" for name in ("index.html", "feed.atom", "2026-01.html")}
    assert rewritten(site, before) == ALWAYS | channel | {
        PLANNER,
        *(conversation_path(1, page) for page in (1, 50, 51)),
    }


def test_an_append_to_a_long_list_leaves_its_middle_alone(publish, no_search, monkeypatch):
    monkeypatch.setattr(placement, "LIST_ENTRIES", 10)
    monkeypatch.setattr(author, "ENTRIES", 200)
    site = publish([message(n, n, channel="list") for n in range(1, 101)])
    before = stamps(site)
    publish([message(101, 101, channel="list")], after=100)
    names = ("index.html", "feed.atom", "2026-01.html", "2026-01-page-10.html", "2026-01-page-11.html")
    assert rewritten(site, before) == ALWAYS | {f"channels/list/{name}" for name in names} | {
        PLANNER,
        conversation_path(100),
        conversation_path(101),
    }


def test_the_search_page_suggests_a_channel_that_an_append_begins(publish, no_search):
    site = publish([message(1, 1, channel="harbour")])
    before = stamps(site)
    publish([message(2, 2, channel="harbour")], after=1)
    assert "search.html" not in rewritten(site, before)
    publish([message(3, 3, channel="lighthouse"), message(4, 4, channel="harbour")], after=2)
    assert "lighthouse" in (site / "search.html").read_text()


def test_the_work_of_an_append_does_not_follow_the_size_of_the_archive(publish, no_search, tmp_path, monkeypatch):
    """Counted in instructions of SQLite's virtual machine, which any scan of a table would multiply."""
    build, open_read_only, steps = pages.build, tables.open_read_only, []

    def counted(database):
        database.set_progress_handler(lambda: steps.append(steps.pop() + 1), 100)
        return database

    def counting(job, *arguments):
        steps.append(0)
        counted(job.index.connection)
        return build(job, *arguments)

    def talk(start, stop):
        for n in range(start, stop, 3):
            yield message(n, n // 30 if n % 2 else 0, "2026-01-01T00:00:00Z", channel="list", author=f"agent-{n}")
            if n > 3:
                yield relationship(n + 1, n, n - 3)

    monkeypatch.setattr(pages, "build", counting)
    monkeypatch.setattr(tables, "open_read_only", lambda path: counted(open_read_only(path)))
    monkeypatch.setattr(placement, "LIST_ENTRIES", 50)
    monkeypatch.setattr(sitemap, "ENTRIES", 50)
    removals = [{"message_ids": [uuid(1)], "removed_at": "2026-01-01T00:00:00Z"}]
    for end in (3003, 18_003):
        publish(talk(3, end), *BASE, to=tmp_path / str(end), removals=removals)
        publish(talk(end, end + 30), to=tmp_path / str(end), after=end - 2)
    assert steps[3] < 1.25 * steps[1]


def test_large_bodies_are_rendered_one_page_at_a_time(publish, no_search):
    size, count = 2**20, 40
    lines = [message(n, body=f"{n} " + "x" * size) for n in range(1, count + 1)]
    site = publish(lines, "--no-site")
    tracemalloc.start()
    try:
        publish([], "--jobs", 1, after=count)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(list(site.glob("c/*/*"))) == count
    assert peak < count * size / 2
