"""The index is a function of the archive, and an append writes little of it."""

import json
import os
import shutil
import tracemalloc
import unicodedata

import pytest

from archiver.errors import Unavailable
from archiver.publish.destination import pages
from archiver.search import postings, runs
from archiver.search.postings import Postings, Searchable, postings_of
from tests.search import make_tables
from tests.search.scan import generated
from tests.search.test_search_page import notes
from tests.support.events import OTHER, message, relationship, write_export

pytestmark = pytest.mark.slow

_USUAL_BATCH = postings._BATCH_BYTES


def index_files(site):
    paths = [site / "search-index.txt", *site.glob("search/*/*"), *site.glob("lookup/*/*")]
    return {path.relative_to(site).as_posix(): path.read_bytes() for path in paths}


def listing(site):
    return json.loads((site / "search-index.txt").read_text().partition("\n")[0])


def test_grown_equals_built_at_once_and_no_published_file_changes(publish):
    events, seen = generated(170), {}
    for step, count in enumerate([0, 1, 7, 8, 9, 32, 33, 34, 127, 129, 136, 137, len(events)]):
        if step % 4 == 3:
            shutil.rmtree(os.environ["ARCHIVER_CACHE_DIR"])
        grown = index_files(publish(events[:count]))
        assert grown == index_files(publish(events[:count], "--jobs", 1, name=f"at-once-{count}"))
        del grown["search-index.txt"]
        assert all(seen.setdefault(path, data) == data for path, data in grown.items())


@pytest.mark.lengthy
def test_worker_processes_build_the_same_runs(publish, monkeypatch):
    monkeypatch.setattr(postings, "_BATCH_BYTES", _USUAL_BATCH)  # Workers see no patch.
    monkeypatch.setattr("archiver.render.site.WORTH_WORKERS", 0)
    monkeypatch.setattr("archiver.render.search_files.PART_BYTES", 3000)
    events = generated(170)
    assert index_files(publish(events, "--jobs", 2)) == index_files(publish(events, "--jobs", 1, name="alone"))


def test_runs_merge_in_aligned_tiers(publish):
    before = listing(publish(notes(8 * 23 + 3)))
    assert [run["messages"] for run in before["search"]] == [128, 32, 16, 8, 3]
    after = listing(publish(notes(8 * 24 + 1)))
    assert [run["messages"] for run in after["search"]] == [128, 64, 1]
    assert after["search"][0] == before["search"][0]
    assert after["lookup"][:32] == before["lookup"][:32]


def test_the_number_of_runs_is_logarithmic():
    time = "2024-01-01T00:00:00Z"
    segments = [runs.SegmentSummary(n, n + 1, n + 1, "0" * 64, 2**20, 350, time, time) for n in range(177_000)]
    planner = runs.RunPlanner(segments, bytes)
    assert [len(planner.runs_at(at).search) for at in (2**17, 177_000)] == [19, 13]


def test_no_large_run_has_more_than_half_of_the_segments_and_few_are_built_again():
    earlier, built = set(), 0
    for count in range(1, 1100):
        groups = [(start, end) for start, end, _ in runs._groups(count)]
        assert [start for start, _ in groups] == [0, *(end for _, end in groups[:-1])]
        assert groups[-1][1] == count
        assert max(end - start for start, end in groups) <= max(16, count / 2)
        built += sum(end - start for start, end in set(groups) - earlier)
        earlier = set(groups)
    assert built < 7 * count


def test_an_append_builds_only_the_last_run(publish):
    site = publish(notes(8 * 21 + 3))
    before = listing(site)
    for path in index_files(site).keys() - {"search-index.txt"}:
        (site / path).unlink()
    after = listing(publish(notes(8 * 21 + 5)))
    names = {after[kind][-1]["name"] for kind in ("search", "lookup")}
    assert before["search"][-1]["name"] not in names
    assert {path.split("/")[1] for path in index_files(site) if "/" in path} == names


def test_what_a_dead_run_left_is_deleted(publish, cli, tmp_path, monkeypatch):
    site = publish(notes(3))

    def die(*_):
        raise Unavailable("The disk is gone.")

    with monkeypatch.context() as patch:
        patch.setattr(pages, "remove", die)
        cli.fails(5, "unavailable", "publish", write_export(tmp_path / "more.jsonl", notes(12)), site)
    assert index_files(publish(notes(40))) == index_files(publish(notes(40), name="at-once"))


def test_segments_without_messages_or_words(publish):
    events = [message(1, body="", author="-"), message(2, body="…", author="-")]
    events += [relationship(sequence, 2, 1, kind="mentions") for sequence in range(3, 42)]
    for count in (2, 20, len(events)):
        site = publish(events[:count])
        assert [run["messages"] for run in listing(site)["search"]] == [2]
    assert index_files(site) == index_files(publish(events, name="at-once"))


def test_a_new_lineage_keeps_no_run_that_held_changed_text(publish):
    events = notes(28)
    before = listing(site := publish(events))
    events[18] = message(19, 19, body="Blanked.")
    after = listing(publish(events, "--supersede", before["history_lineage"], history_lineage=OTHER))
    assert [run in after["search"] for run in before["search"]] == [True, False, True]
    assert index_files(site) == index_files(publish(events, name="at-once", history_lineage=OTHER))


@pytest.mark.parametrize("unit", [">", "a", "a ", "\n", "東", "é, or so "])
def test_the_largest_body_takes_a_few_times_its_size(unit):
    body = "first " + unit * (2**23 // len(unit.encode()))
    tracemalloc.start()
    try:
        found = postings_of([(0, Searchable("", body, "planner", ""))])
        count = sum(len(some.keys) for some in found if isinstance(some, Postings))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1 <= count < 300
    assert peak < 6 * 2**23


def test_the_table_of_letters_is_what_its_generator_writes():
    table = make_tables.TARGET.read_text(encoding="utf-8")
    if f"Unicode {unicodedata.unidata_version}." not in table:
        pytest.skip("this Python has another version of Unicode")
    assert table == make_tables.source(make_tables.as_json())


def test_python_and_the_browser_have_the_same_tables():
    assert make_tables.RULES_TARGET.read_text(encoding="utf-8") == make_tables.rules_source()
    data = make_tables.JSON_TARGET.read_text(encoding="utf-8")
    assert make_tables.TARGET.read_text(encoding="utf-8").endswith(f"export default {data};\n")
