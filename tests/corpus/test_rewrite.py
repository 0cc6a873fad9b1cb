"""A rewritten corpus equals one that is built by appending the edited events, and is refused if that one is."""

import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress

import pytest

from archiver.corpus import rewrite as rewriting
from archiver.corpus import schema
from archiver.corpus.creation import NewCorpus
from archiver.corpus.rewrite import rewrite
from archiver.corpus.write import Refused, Write
from archiver.errors import IntegrityFailure
from archiver.format.canonical import convert, digest
from archiver.format.documents import ImportProvenance
from archiver.format.events import Event, MessageCreated
from archiver.format.segment import record_of
from archiver.runtime.progress import SILENT
from tests.support.events import message, naming, provenance, relationship, retraction, uuid

FILES = {digest(data): data for data in (b"one", b"two", b"three")}
TABLES = ("changes", "conversations", "messages", "relationships", "attachments")


def new_corpus():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    schema.create_tables(connection)
    connection.execute("BEGIN")
    return NewCorpus(connection, "corpus", None)


def corpus_with(records):
    corpus = new_corpus()
    for record in records:
        corpus.copy(record, FILES)
    corpus.finish()
    corpus.connection.execute("BEGIN")
    return Write(corpus.connection, "corpus")


def contents(corpus):
    with closing(corpus.connection) as connection:
        return {table: connection.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall() for table in TABLES}


def rewritten(corpus, edits):
    return rewrite(corpus, edits, FILES, None, "amend", str, SILENT)


def any_record(chance, sequence, like=None):
    """Ids and conversations are few, so that events often clash. With `like`, most fields come from that record."""
    own, source, target = (chance.randint(1, 6) for _ in range(3))
    fields = {
        "message_id": uuid(own),
        "author": chance.choice("ab"),
        "title": chance.choice("ab"),
        "channel": chance.choice("ab"),
        "body": str(chance.random()),
        "metadata": naming(*chance.sample(sorted(FILES.values()), chance.randint(0, 1))),
    }
    lines = (
        message(sequence, chance.randint(1, 3), **fields),
        relationship(sequence, source, target, chance.choice("ab"), relationship_id=uuid(own)),
        retraction(sequence, own),
    )
    line = lines[like.event.code - 1] if like else chance.choice(lines)
    for name in line["data"] if like else ():
        if chance.random() < 0.75:
            line["data"][name] = getattr(like.event.data, name)
    event, origin = convert(line, Event), provenance(sequence)["import_provenance"]
    is_imported = isinstance(event, MessageCreated) and chance.random() < 0.2
    return record_of(event, convert(origin, ImportProvenance) if is_imported else None)


def any_history(chance):
    corpus = new_corpus()
    with closing(corpus.connection):
        for sequence in range(1, 60):
            with suppress(Refused):
                corpus.copy(any_record(chance, sequence), FILES)
        return {record.event.sequence: record for record in corpus.records()}


def outcome_of(build):
    try:
        return contents(build())
    except Refused:
        return None


@pytest.mark.lengthy
def test_a_rewrite_gives_the_corpus_that_appending_the_edited_events_gives(monkeypatch):
    monkeypatch.setattr(rewriting, "_BATCH_BYTES", 1000)

    def is_accepted(seed):
        chance = random.Random(seed)
        history, edits = any_history(chance), {}
        for sequence in chance.sample(sorted(history), chance.randint(1, 3)):
            alike = any_record(chance, sequence, like=history[sequence])
            edits[sequence] = chance.choice([None, any_record(chance, sequence), alike, alike, alike])
        expected = outcome_of(lambda: corpus_with(filter(None, (history | edits).values())))
        assert outcome_of(lambda: rewritten(corpus_with(history.values()), edits)) == expected, seed
        return bool(expected)

    outcomes = Counter(map(is_accepted, range(200)))
    assert min(outcomes[True], outcomes[False]) > 50


@pytest.mark.parametrize(
    ("edited", "problem"),
    [
        (message(1, message_id=uuid(4)), f"duplicate message_id {uuid(4)}, first used at sequence 1"),
        (relationship(3, 4, 1), f"names the unknown message {uuid(4)}"),
        (message(2, message_id=uuid(9)), f"names the unknown message {uuid(2)}"),
        (retraction(4, 3), "already retracted"),
        (relationship(3, 2, 1, relationship_id=uuid(9)), f"relationship {uuid(3)} is unknown"),
    ],
)
def test_an_edit_may_not_break_a_rule_together_with_a_later_event(edited, problem):
    lines = [message(1), message(2), relationship(3, 2, 2), message(4), retraction(5, 3)]
    corpus = corpus_with(record_of(convert(line, Event)) for line in lines)
    with pytest.raises(Refused, match=problem):
        rewritten(corpus, {edited["sequence"]: record_of(convert(edited, Event))})


@pytest.mark.parametrize("change", ["event = replace(event, 'number', 'lumber')", "provenance = '{}'"])
def test_a_damaged_event_gets_no_new_running_hash(change):
    corpus = corpus_with(record_of(convert(message(sequence), Event)) for sequence in (1, 2, 3))
    with schema.unguarded(corpus.connection):
        corpus.connection.execute(f"UPDATE changes SET {change} WHERE sequence = 3")
    with pytest.raises(IntegrityFailure, match="damaged: sequence 3"):
        rewritten(corpus, {2: None})
