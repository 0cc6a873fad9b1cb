"""Workers read a large source in portions, and the result is always that of reading it in order."""

import json
import os
import random
import sqlite3
from contextlib import closing, nullcontext

import pytest

from archiver.format import packing
from archiver.history.sources import portions
from archiver.publish.append import segments
from archiver.runtime.workers import IN_THIS_PROCESS
from tests.support.events import (
    LINEAGE,
    OTHER,
    attachment,
    header,
    message,
    provenance,
    relationship,
    retraction,
    uuid,
    with_files,
)
from tests.support.places import published


def compact(line):
    return json.dumps(line, separators=(",", ":"), ensure_ascii=False)


def events(body_bytes=100):
    def text(sequence):
        return message(sequence, sequence // 4, body="é" + "word " * (sequence % 7 * body_bytes // 15))

    return [
        *map(text, range(1, 9)),
        *(provenance(9), text(9), *with_files(10, b"one", b"two"), relationship(11, 10, 2), retraction(12, 11)),
        *(*map(text, range(14, 30)), attachment(b"one"), provenance(30), *with_files(30), *with_files(31, b"three")),
    ]


@pytest.fixture
def divided(monkeypatch):
    """Divides every source. This is the list of the portions that have been read, in this process, and staged."""
    monkeypatch.setattr(portions, "WORTH_DIVIDING", 0)
    monkeypatch.setattr(packing, "CLOSING_RECORDS", 5)
    monkeypatch.setattr(packing, "CLOSING_BYTES", 1500)
    monkeypatch.setattr(segments, "local_workers", lambda jobs: nullcontext(IN_THIS_PROCESS))
    done, read = [], segments._read_and_stage
    monkeypatch.setattr(segments, "_read_and_stage", lambda *given: done.append(read(*given)) or done[-1])
    return done


@pytest.fixture
def both_ways(cli, tmp_path):
    """Publishes in order and in portions, checks that both end alike, and returns the result."""

    def publish(source, *options):
        outcomes = []
        for jobs in (1, 2):
            result = cli(
                "publish", source, dest := tmp_path / f"jobs-{jobs}", "--no-site", "--jobs", jobs, *options, "--json"
            )
            report = json.loads(result.out.replace(str(dest), "DEST"))
            outcomes.append((report, published(dest)))
        assert outcomes[0] == outcomes[1]
        return outcomes[0][0]

    return publish


def write(path, lines, ending="\n", **header_fields):
    lines = [header(**header_fields), *lines]
    path.write_bytes("".join((line if type(line) is str else compact(line)) + ending for line in lines).encode())
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", ["export", "corpus"])
def test_every_segment_comes_from_a_portion(cli, both_ways, divided, tmp_path, kind, ending):
    source = write(tmp_path / "events.jsonl", ["", *events()[:5], " ", *events()[5:], ""], ending)
    if kind == "corpus":
        cli.ok("restore", source, source := tmp_path / "corpus.db")
    assert both_ways(source)["record_count"] == 30
    assert sum(segment.manifest.record_count for segment in divided) == 30
    assert len(divided) > 5


def test_another_spelling_is_read_in_order(both_ways, divided, export):
    assert both_ways(export(events()))["ok"]
    assert not divided


def test_one_attachment_line_may_have_another_spelling(both_ways, divided, tmp_path):
    for at, line in enumerate(lines := events()):
        if "attachment" in line:
            respelled = [*lines[:at], " " + compact(line), *lines[at + 1 :]]
            assert both_ways(write(tmp_path / "events.jsonl", respelled), "--dry-run")["record_count"] == 30


def _spell_loosely(lines, at):
    lines[at] = json.dumps(lines[at], indent=60).replace("\n", "")


def _repeat(lines, at):
    lines.insert(at, lines[at])


def _swap(lines, at):
    lines[at - 1], lines[at] = lines[at], lines[at - 1]


def _cut_short(lines, at):
    lines[at] = compact(lines[at])[:-9]


def _reuse_an_id(lines, at):
    lines.append(message(40, message_id=uuid(at % 8 + 1)))


def _insert(line):
    return lambda lines, at: lines.insert(at, line)


@pytest.mark.parametrize(
    "change",
    [
        *(_spell_loosely, _repeat, _swap, _cut_short, _reuse_an_id, list.pop),
        *map(_insert, (header(), provenance(99), {"attachment": 1}, "\ufeff")),
    ],
)
@pytest.mark.lengthy
def test_an_odd_or_faulty_export_ends_as_it_does_in_order(both_ways, divided, tmp_path, change):
    for at in [*random.Random(1).sample(range(len(events())), 9), len(events()) - 1]:
        change(lines := events(), at)
        both_ways(write(tmp_path / "events.jsonl", lines, corpus_id=uuid(at)), "--dry-run")
    assert divided


@pytest.mark.parametrize("distance", [1, 6, 20])
def test_an_attachment_after_its_message_is_refused(both_ways, divided, tmp_path, distance):
    lines = events()
    lines.insert(12 + distance, lines.pop(lines.index(attachment(b"two"))))
    assert "before the message" in both_ways(write(tmp_path / "events.jsonl", lines))["error"]["message"]


def test_a_takedown_must_still_have_removed_what_it_lists(both_ways, divided, tmp_path):
    both_ways(write(tmp_path / "events.jsonl", lines := events()))
    later = {"history_lineage": OTHER, "removals": [{"message_ids": [uuid(20)], "removed_at": "2026-03-01T00:00:00Z"}]}
    refused = both_ways(write(tmp_path / "kept.jsonl", lines, **later), "--supersede", LINEAGE)
    assert "line 23: `removals` lists" in refused["error"]["message"]
    divided.clear()
    lines = [line for line in lines if line.get("sequence") != 20]
    assert both_ways(write(tmp_path / "gone.jsonl", lines, **later), "--supersede", LINEAGE)["ok"]
    assert sum(segment.manifest.record_count for segment in divided) == 29


@pytest.mark.parametrize("kind", ["export", "corpus"])
def test_a_source_that_changes_meanwhile_is_published_as_it_was_opened(cli, divided, tmp_path, monkeypatch, kind):
    source = write(tmp_path / "events.jsonl", events())
    if kind == "corpus":
        cli.ok("restore", source, source := tmp_path / "corpus.db")
    cli.ok("publish", source, tmp_path / "before", "--no-site", "--jobs", 1)
    read = segments._read_and_stage

    def changing(*given):
        if len(divided) == 2 and kind == "export":
            (other := tmp_path / "other").write_bytes(source.read_bytes().replace(b"word", b"WORD"))
            os.replace(other, source)
        elif len(divided) == 2:
            with closing(sqlite3.connect(source)) as database:
                database.execute("CREATE TABLE changes_the_revision (x)")
        return read(*given)

    monkeypatch.setattr(segments, "_read_and_stage", changing)
    cli.ok("publish", source, tmp_path / "during", "--no-site", "--jobs", 2)
    assert len(divided) == 2
    assert published(tmp_path / "during") == published(tmp_path / "before")


@pytest.mark.parametrize("kind", ["export", "corpus"])
@pytest.mark.lengthy
def test_worker_processes_stage_the_segments(cli, both_ways, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(portions, "WORTH_DIVIDING", 0)
    removals = [{"message_ids": [uuid(13)], "removed_at": "2026-03-01T00:00:00Z"}]
    source = write(tmp_path / "events.jsonl", events(body_bytes=150_000), removals=removals)
    if kind == "corpus":
        cli.ok("restore", source, source := tmp_path / "corpus.db")
    here, pack = [], segments.pack
    monkeypatch.setattr(segments, "pack", lambda *given: here.append(1) or pack(*given))
    assert both_ways(source)["ok"]
    assert len(here) == len(list(tmp_path.glob("jobs-2/archive/segments/*.v4"))) > 2  # All are from the first way.
