"""Corpora for tests, and what is in them."""

import json
from contextlib import closing

from archiver.corpus.creation import creating, writing
from archiver.format.documents import Identity
from archiver.format.events import Message, Relationship
from archiver.history.sources.export_file import ExportFile
from archiver.history.sources.locate import open_source
from tests.support.events import CORPUS, LINEAGE, uuid, write_export


def corpus_of(path, lines, corpus_id=CORPUS):
    """A corpus in the lineage LINEAGE with these lines of an event export."""
    export = write_export(path.with_name("lines.jsonl"), lines)
    identity = Identity(corpus_id=corpus_id, history_lineage=LINEAGE)
    with closing(ExportFile(str(export))) as source, creating(path, identity) as draft:
        for record in source.records(0):
            draft.copy(record)
    export.unlink()
    return path


def said(number, conversation=1, **fields):
    plain = {"author": "planner", "body": f"Appended as {number}.", "content_type": "text/plain", **fields}
    return Message(message_id=uuid(number), conversation_id=uuid(10**9 + conversation), **plain)


def link(number, source, target):
    return Relationship(
        relationship_id=uuid(number), kind="replies-to", source_message_id=uuid(source), target_message_id=uuid(target)
    )


def append(path, data):
    """Gives the sequence."""
    with writing(path) as write:
        return write.append(data).event.sequence


def records_in(location):
    """Each event's exact bytes and its provenance, by sequence."""
    with closing(open_source(str(location))) as source:
        return {record.event.sequence: (record.canonical, record.provenance) for record in source.records(0)}


def data_in(location):
    return {sequence: json.loads(canonical)["data"] for sequence, (canonical, _) in records_in(location).items()}


def header_of(location):
    with closing(open_source(str(location))) as source:
        return source.header
