"""Sites with segments, shards and batches so small that a few hundred messages fill every tier."""

import pytest

from archiver.cli.app import run
from archiver.format import packing
from archiver.search import lookup_runs, postings, runs
from tests.search.scan import generated
from tests.support.events import write_export


def shrink(monkeypatch):
    monkeypatch.setattr(packing, "CLOSING_RECORDS", 8)
    monkeypatch.setattr(runs, "_UNIT_BYTES", 2**14)
    monkeypatch.setattr(lookup_runs, "_IDS_PER_SHARD", 16)
    monkeypatch.setattr(lookup_runs, "_TURN", 16)
    monkeypatch.setattr(lookup_runs, "_GROUP", 4)
    monkeypatch.setattr(postings, "_BATCH_BYTES", 600)
    monkeypatch.setattr(postings, "_VOCABULARY_SIZE", 4000)


@pytest.fixture
def publish(cli, tmp_path, monkeypatch):
    """`publish(events)` brings a site in a subfolder up to date, and gives its directory."""
    shrink(monkeypatch)

    def to(events, *options, name="site", **header):
        folder = tmp_path / "www" / name
        to.result = cli.ok("publish", write_export(tmp_path / "events.jsonl", events, **header), folder, *options)
        return folder

    return to


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A site that no test changes, and its events."""
    folder, events = tmp_path_factory.mktemp("sample"), generated(700)
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink(monkeypatch)
        monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(folder / "cache"))
        assert run(["publish", str(write_export(folder / "events.jsonl", events)), str(folder / "site")]) == 0
    return folder / "site", events
