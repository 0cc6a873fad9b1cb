import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from archiver import errors
from archiver.corpus import tokens
from archiver.corpus.creation import creating, writing
from archiver.corpus.database import Corpus
from archiver.corpus.write import Appender, Refused
from archiver.format.events import MAX_EVENT_BYTES, Retraction
from tests.corpus.making import append, corpus_of, data_in, header_of, link, records_in, said
from tests.support.events import CORPUS, LINEAGE, OTHER, message, relationship, retraction, uuid

SOURCE = {
    "source": {"corpus_id": OTHER, "message_id": uuid(7)},
    "content_mode": "copied",
    "verification_status": "unverified",
}


@pytest.fixture
def path(tmp_path):
    lines = [
        message(1, title="First", channel="plans"),
        message(3),
        relationship(4, 3, 1),
        message(6, conversation=2, author="critic"),
        relationship(7, 6, 1, "cites"),
        retraction(9, 4),
    ]
    return corpus_of(tmp_path / "corpus.db", lines)


def test_a_new_corpus_is_one_private_file_with_a_random_identity(tmp_path):
    for name in ("one", "two ?#%.db"):
        assert append(tmp_path / name, said(1)) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two ?#%.db"]
    assert (tmp_path / "one").stat().st_mode & 0o777 == 0o600
    one, two = header_of(tmp_path / "one"), header_of(tmp_path / "two ?#%.db")
    assert len({one.corpus_id, one.history_lineage, two.corpus_id, two.history_lineage}) == 4


def test_an_appender_stores_what_single_appends_do(tmp_path, monkeypatch):
    monkeypatch.setattr("archiver.corpus.write._BATCH_EVENTS", 100)
    time, stored = "2026-01-02T03:04:05Z", []
    data = [said(1), *(one for n in range(2, 400) for one in (said(n, conversation=n % 7), link(1000 + n, n, n - 1)))]
    with writing(tmp_path / "single") as write:
        for one in data:
            write.append(one, time)
    with writing(tmp_path / "batched") as write:
        appender = Appender(write, {})
        events = [appender.append(one, time) for one in data]
        assert [appender.event(event.sequence) for event in events[1::2]] == events[1::2]
        appender.flush()
    for name in ("single", "batched"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            tables = ("changes", "conversations", "messages", "relationships")
            stored.append([connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables])
    assert stored[0] == stored[1]
    assert len(stored[0][0]) == len(data)


@pytest.mark.parametrize("batch_events", [1, 100])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (said(1), "duplicate message_id"),
        (link(20, 1, 21), "unknown message"),
        (link(20, 21, 1), "unknown message"),
        (link(30, 1, 3), "duplicate relationship_id"),
        (said(20, metadata={"Bad Key": ""}), r"1 to 64 of a-z, 0-9, _, \. and - at"),
        (said(20, author="\ud800"), "UTF-8"),
        (said(20, body="\ud800"), "UTF-8"),
    ],
)
def test_an_appender_refuses_what_breaks_a_rule_or_the_format(path, monkeypatch, batch_events, data, cause):
    monkeypatch.setattr("archiver.corpus.write._BATCH_EVENTS", batch_events)
    before = records_in(path)
    with pytest.raises(Refused, match=cause), writing(path) as write:
        appender = Appender(write, {})
        for one in (link(30, 3, 1), data, said(21)):
            appender.append(one, "2026-01-02T03:04:05Z")
        appender.flush()
    assert records_in(path) == before


def test_an_abandoned_transaction_leaves_no_corpus_and_no_event(tmp_path, path):
    before = records_in(path)
    for target in (tmp_path / "new.db", path):
        with pytest.raises(KeyError), writing(target) as write:
            write.append(said(20))
            raise KeyError
    assert list(tmp_path.iterdir()) == [path]
    assert records_in(path) == before


@pytest.mark.parametrize(
    ("data", "options", "failure", "cause"),
    [
        (said(3, conversation=5), {}, Refused, "duplicate message_id .* sequence 3"),
        (link(4, 3, 1), {}, Refused, "duplicate relationship_id"),
        (link(20, 3, 2), {}, Refused, uuid(2)),
        (Retraction(relationship_id=uuid(4)), {}, Refused, "already retracted"),
        (Retraction(relationship_id=uuid(5)), {}, Refused, uuid(5)),
        (said(20, body="x" * MAX_EVENT_BYTES), {}, Refused, "limit"),
        (said(20, body="\ud800"), {}, Refused, "UTF-8"),
        (said(20, metadata={"Upper": "x"}), {}, Refused, "a-z"),
        (said(20, content_type="text/html"), {}, Refused, "text/html"),
        (said(20), {"occurred_at": "2026-01-01T00:00:00+01:00"}, Refused, "UTC"),
        (said(20), {"provenance": SOURCE | {"source_sequence": 3}}, Refused, "together"),
    ],
    ids=range(11),
)
def test_a_refused_event_leaves_no_trace_and_the_transaction_goes_on(path, data, options, failure, cause):
    with writing(path) as write:
        with pytest.raises(failure, match=cause):
            write.append(data, **options)
        assert write.append(said(20)).event.sequence == 10
        assert write.connection.execute("SELECT sequence FROM conversations ORDER BY 1").fetchall() == [(1,), (6,)]
    assert list(records_in(path)) == [1, 3, 4, 6, 7, 9, 10]


def test_lookups_answer_at_a_fixed_position(path):
    def sequences(records):
        return [record.event.sequence for record in records]

    with Corpus(path) as corpus, corpus.read() as view:
        assert (view.at, view.record_count, view.count_at(5)) == (9, 6, 3)
        assert sequences(view.messages(at=5)) == [1, 3]
        assert sequences(view.messages(after=1, at=3)) == [3]
        assert sequences(view.messages(conversation_id=uuid(10**9 + 1))) == [1, 3]
        assert (view.message(uuid(5)), view.conversation(uuid(10**9 + 3))) == (None, None)
        assert view.conversation(uuid(10**9 + 1)) == (1, uuid(10**9 + 1), "First", "plans")
        assert [view.relationship(uuid(number)).retracted for number in (7, 4)] == [None, 9]
        assert sequences(standing.record for standing in view.relationships(message_id=uuid(1))) == [4, 7]
        assert sequences(standing.record for standing in view.relationships(message_id=uuid(6))) == [7]


def test_a_view_keeps_its_moment_and_the_next_one_moves_on(path):
    with Corpus(path) as corpus:
        with corpus.read() as view:
            begun = view.records()
            next(begun)
            append(path, said(20))
            assert view.message(uuid(20)) is None
        with corpus.read() as view:
            assert view.at == 10


def test_expected_identity_is_checked_before_any_write(path):
    with Corpus(path) as corpus:
        with pytest.raises(errors.CorpusIdentityMismatch), corpus.write(OTHER, LINEAGE):
            pytest.fail("admitted")
        with pytest.raises(errors.HistoryLineageMismatch), corpus.write(CORPUS, OTHER):
            pytest.fail("admitted")
        with corpus.write(CORPUS, LINEAGE) as write:
            write.append(said(20))
    assert 10 in records_in(path)


def test_an_operation_token_belongs_to_one_writer_and_one_input(path):
    with writing(path) as write:
        first = write.append(said(20), provenance=SOURCE)
        write.remember("planner", "t", b"input", first)
    with writing(path) as write:
        assert write.replay("planner", "t", b"input") == first
        assert write.replay("planne", "rt", b"input") is None
        with pytest.raises(errors.IdempotencyConflict):
            write.replay("planner", "t", b"other")
    assert (first.provenance.importer, first.provenance.sequence) == ("planner", 10)


def test_tokens_are_hashed_and_revocable(path):
    with writing(path) as write:
        writer, reader = tokens.issue(write, "planner"), tokens.issue(write, "follower", read_only=True)
    assert writer.encode() not in path.read_bytes()
    with writing(path) as write:
        assert [tokens.holder_of(write, token).read_only for token in (writer, reader)] == [False, True]
        assert tokens.revoke(write, "planner") == 1
        assert (tokens.holder_of(write, writer), tokens.holder_of(write, reader).name) == (None, "follower")


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE corpus_identity SET history_lineage = '{OTHER}'",
        "DELETE FROM corpus_identity",
        f"REPLACE INTO corpus_identity VALUES (1, '{OTHER}', '{OTHER}', 0, NULL)",
        "UPDATE changes SET event = x'00' WHERE sequence = 1",
        "DELETE FROM changes WHERE sequence = 9",
        "DELETE FROM changes",
        "REPLACE INTO changes SELECT * FROM changes WHERE sequence = 9",
        "INSERT INTO changes SELECT 2, record_count, running_hash, crc, NULL, event FROM changes LIMIT 1",
        "DELETE FROM used_lineages",
    ],
)
def test_triggers_stop_any_program_from_changing_the_witness_or_the_past(path, statement):
    with closing(sqlite3.connect(path)) as connection, pytest.raises(sqlite3.IntegrityError, match=r"immutable|append"):
        connection.execute(statement)


def test_writers_that_race_to_create_and_to_append_lose_nothing(tmp_path):
    def write_some(writer):
        return [append(tmp_path / "corpus.db", said(100 * writer + number)) for number in range(15)]

    with ThreadPoolExecutor(4) as pool:
        given = [sequence for sequences in pool.map(write_some, range(4)) for sequence in sequences]
    assert sorted(given) == list(records_in(tmp_path / "corpus.db")) == list(range(1, 61))


def test_a_writer_that_cannot_get_its_turn_says_so(path):
    with writing(path), pytest.raises(errors.Unavailable, match="Another run holds"), writing(path, wait=0):
        pytest.fail("admitted")


def test_a_kill_keeps_what_was_committed_and_nothing_else(path):
    script = f"""
import os
from archiver.corpus.database import Corpus
from tests.corpus.making import said
corpus = Corpus({str(path)!r})
with corpus.write() as write:
    write.append(said(20))
with corpus.write() as write:
    for number in range(21, 31):
        write.append(said(number, body="x" * 2**22))  # More than the page cache holds.
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert append(path, said(21)) == 11
    assert data_in(path)[10]["message_id"] == uuid(20)


def test_an_open_corpus_notices_that_its_file_was_replaced(path):
    with Corpus(path) as corpus:
        with corpus.write() as write:
            write.append(said(20))
        path.unlink()
        with creating(path) as draft:
            draft.append(said(30))
        with pytest.raises(errors.LineageUnavailable), corpus.write():
            pytest.fail("admitted")
    assert [data["message_id"] for data in data_in(path).values()] == [uuid(30)]
    assert len(list(path.parent.glob("corpus.db-wal.orphaned-*"))) == 1


@pytest.mark.parametrize(
    "event", ["CAST(replace(event, 'as 2', 'as 3') AS BLOB)", "CAST(event AS TEXT)", "substr(event, 2)", "7"]
)
def test_reading_only_the_bodies_still_notices_damage(tmp_path, event):
    with writing(tmp_path / "corpus.db") as write:
        for data in (said(1), said(2), link(3, 2, 1)):
            write.append(data)
        assert list(write.bodies()) == [(1, "Appended as 1."), (2, "Appended as 2.")]
        write.connection.execute(f"UPDATE changes SET event = {event} WHERE sequence = 2")
        with pytest.raises(errors.IntegrityFailure, match="damaged: sequence 2"):
            list(write.bodies())
