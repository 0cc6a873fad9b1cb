"""The constraints of a corpus and of an index refuse exactly the events that the shared rules refuse."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.corpus.creation import creating
from archiver.corpus.write import Refused
from archiver.format.canonical import convert
from archiver.format.events import Event
from archiver.format.packing import pack
from archiver.format.rules import check_use, id_uses
from archiver.format.segment import record_of
from archiver.reader.index.event_rows import EventRows
from archiver.reader.index.tables import BrokenRule, Index
from tests.support.events import message, relationship, retraction, uuid


def refusal_by(add, *arguments):
    try:
        add(*arguments)
    except (Refused, BrokenRule) as error:
        return str(error)
    return None


@pytest.mark.slow
def test_the_corpus_and_the_index_agree_with_the_rules(tmp_path_factory):
    @given(st.lists(st.tuples(st.integers(0, 2), *[st.integers(1, 2)] * 3), min_size=4, max_size=12))
    def check(steps):
        known = {}
        with creating(tmp_path_factory.mktemp("rules") / "corpus.db") as corpus, closing(Index(":memory:")) as index:
            for sequence, (choice, own, source, target) in enumerate(steps, 1):
                line = (
                    message(sequence, message_id=uuid(own)),
                    relationship(sequence, source, target, relationship_id=uuid(own)),
                    retraction(sequence, own),
                )[choice]
                record = record_of(convert(line, Event))
                uses = id_uses(record.event)
                violations = [str(one) for use in uses if (one := check_use(*use, known.get(use[1:3])))]
                expected = violations[0] if violations else None
                assert refusal_by(corpus.copy, record) == expected
                manifest, rows = pack(corpus.identity, [record]).manifest, EventRows.of([record], 0, 0)
                assert refusal_by(index.add, manifest, rows, True, [record].copy) == expected
                if not expected:
                    known |= {use[1:3]: sequence for use in uses if use[3]}

    check()
