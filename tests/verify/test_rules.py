"""`verify` and `mirror` agree on the rules between events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.format.canonical import convert
from archiver.format.documents import Identity
from archiver.format.events import Event
from archiver.format.packing import pack
from archiver.format.segment import record_of
from archiver.reader.index.event_rows import EventRows
from archiver.reader.index.tables import BrokenRule, Index
from archiver.verify import rules
from tests.support.events import CORPUS, LINEAGE, message, relationship, retraction, uuid
from tests.support.places import segment_keys

SOUND = [message(1), message(2), relationship(3, 2, 1), retraction(4, 3)]


@pytest.mark.parametrize(
    ("events", "problem"),
    [
        ([message(5, message_id=uuid(1))], f"sequence 5 repeats message {uuid(1)} of sequence 1"),
        ([relationship(5, 1, 2, relationship_id=uuid(3))], "sequence 5 repeats relationship"),
        ([relationship(5, 1, 6), message(6)], f"sequence 5 names message {uuid(6)}"),
        ([retraction(5, 1)], "sequence 5 names relationship"),
        ([retraction(5, 3)], "sequence 5 repeats the retraction"),
    ],
)
@pytest.mark.usefixtures("small_segments")
def test_verify_refuses_what_mirror_refuses(cli, export, tmp_path, monkeypatch, events, problem):
    with monkeypatch.context() as careless:
        careless.setattr(Index, "add", lambda *_: 0)
        cli.ok("publish", export([*SOUND, *events]), out := tmp_path / "out", "--no-site")
    cli.fails(8, "integrity_failure", "mirror", out, tmp_path / "copy")
    [fault] = cli.fails(8, "integrity_failure", "verify", out)["objects"]
    assert fault["object"] == segment_keys(out)[1] and fault["problem"].startswith(problem)


@pytest.mark.usefixtures("small_segments")
def test_a_subset_may_name_events_outside_it(cli, export, tmp_path):
    cli.ok("publish", export([*SOUND, relationship(5, 1, 2)]), tmp_path / "out", "--no-site")
    assert cli.ok("verify", tmp_path / "out", "--subset", "2/2")["events_checked"] == 1


@given(st.lists(st.tuples(st.integers(0, 2), *[st.integers(1, 3)] * 3), max_size=5), st.integers(1, 3))
def test_the_quick_check_agrees_with_the_index(steps, part_count):
    lines = [message(1), message(2)]
    for sequence, (kind, own, source, target) in enumerate(steps, 3):
        choices = (
            message(sequence, message_id=uuid(own + 1)),
            relationship(sequence, source, target, relationship_id=uuid(own)),
            retraction(sequence, own),
        )
        lines.append(choices[kind])
    records, index, refused = [record_of(convert(line, Event)) for line in lines], Index(":memory:"), False
    try:
        manifest = pack(Identity(corpus_id=CORPUS, history_lineage=LINEAGE), records).manifest
        index.add(manifest, EventRows.of(records, 0, 0), True, records.copy)
    except BrokenRule:
        refused = True
    index.close()
    with rules.RuleCheck(part_count) as check:
        for record in records:
            check.add(rules.claims_of("segment", [record], part_count))
        assert bool(check.broken(saw_every_event=True)) == refused
