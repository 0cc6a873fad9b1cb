"""The page that shows the snapshot, and the date on which history was replaced."""

import json

import pytest

from archiver.render import lineage
from tests.site.support import parse
from tests.support.events import CORPUS, LINEAGE, OTHER, message, relationship, uuid

REPLACED = "2027-01-15 08:00 UTC"


def test_identity_snapshot_ancestry_and_removals(publish):
    ancestry = {
        "source_corpus_id": uuid(70),
        "source_history_lineage": uuid(71),
        "through_sequence": 1,
        "forked_at": "2026-02-03T04:05:06Z",
        "context": "To try <another> way",
    }
    removals = [{"message_ids": sorted([uuid(80), uuid(81)]), "removed_at": "2026-03-01T00:00:00Z"}]
    site = publish([message(1), message(9)], fork_ancestry=ancestry, removals=removals)
    page = parse(site / "about.html")
    snapshot = json.loads((site / "archive/head.json").read_bytes())["snapshot"]["sha256"]
    for fact in (
        CORPUS,
        LINEAGE,
        snapshot,
        uuid(70),
        "To try <another> way",
        "2 messages",
        "2 events up to sequence 9",
    ):
        assert fact in page.one("main").text
    assert "2026-03-01 00:00 UTC2 messages" in page.one("main").text
    (segment,) = site.glob("archive/segments/*.v4")
    assert page.all("tbody a")[0]["href"] == f"archive/segments/{segment.name}"
    assert page.all("#history") == []


def test_removed_and_blanked_messages_are_counted_apart(publish):
    removals = [
        {"message_ids": sorted(map(uuid, numbers)), "removed_at": f"2026-0{month}-01T00:00:00Z"}
        for month, numbers in ((3, (1, 80, 81)), (4, (81,)), (5, (2,)))
    ]
    lines = [message(1, body="[removed]"), message(2, body="[removed]"), relationship(3, 2, 1)]
    page = parse(publish(lines, removals=removals) / "about.html")
    assert [text for text in page.texts("dd") if text.endswith(("down", "blanked"))] == [
        "1 message partly blanked",
        "1 message taken down",
        "1 message taken down, and 2 messages partly blanked",
    ]
    assert page.texts("tbody td")[2] == "2"


@pytest.fixture
def replaced(publish, monkeypatch, tmp_path):
    """`replaced(runs)` supersedes a lineage, then appends on that many later days, each time without a cache."""

    def run(runs, *options):
        publish([message(1), message(2)], *options)
        for day in range(runs + 1):
            monkeypatch.setenv("SOURCE_DATE_EPOCH", str(1_800_000_000 + 86_400 * day))
            monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(tmp_path / f"cache-{day}"))
            supersede = () if day else ("--supersede", LINEAGE)
            publish([message(1), *map(message, range(3, 3 + day))], *supersede, *options, history_lineage=OTHER)
        return publish.site

    return run


@pytest.mark.lengthy
def test_the_date_of_a_replacement_outlasts_a_chain_too_long_to_walk(replaced, cli, monkeypatch):
    monkeypatch.setattr(lineage, "MAX_WALK", 2)
    site = replaced(4)
    for name in ("index.html", "about.html"):
        assert f"was replaced on {REPLACED}" in parse(site / name).one(".notice").text
    assert LINEAGE in parse(site / "about.html").one("main").text
    cli.ok("verify", site, "--site")


def test_a_site_made_later_finds_the_date(replaced, publish):
    replaced(3, "--no-site")
    assert REPLACED in parse(publish([], after=5, history_lineage=OTHER) / "about.html").one(".notice").text


@pytest.mark.lengthy
def test_a_mirror_without_the_first_snapshot_gives_a_bound(replaced, cli, tmp_path):
    cli.ok("mirror", replaced(2), tmp_path / "mirror")
    assert "on or before 2027-01-17 08:00 UTC" in parse(tmp_path / "mirror/about.html").one(".notice").text
    assert "history was replaced." in parse(tmp_path / "mirror/index.html").one(".notice").text


@pytest.mark.lengthy
def test_a_note_that_names_a_later_snapshot_is_not_believed(replaced, publish):
    site = replaced(1)
    blob = json.loads((site / "archive/head.json").read_bytes())["snapshot"]
    page = site / "about.html"
    note = f"<!-- The first snapshot of lineage {OTHER}: {blob['sha256']} {blob['byte_count']} -->\n"
    page.write_text(note + page.read_text())
    publish([message(9)], after=3, history_lineage=OTHER)
    assert REPLACED in parse(page).one(".notice").text


@pytest.mark.lengthy
def test_a_mirror_that_gains_history_later_gains_the_date(replaced, cli, tmp_path):
    origin, mirror = replaced(2), tmp_path / "mirror"
    for options in ((), ("--history", "--no-site"), ()):
        cli.ok("mirror", origin, mirror, *options)
    cli.ok("verify", mirror, "--site")
    assert f"was replaced on {REPLACED}" in parse(mirror / "about.html").one(".notice").text
