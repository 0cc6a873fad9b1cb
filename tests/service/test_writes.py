import json
import os
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from archiver.client import Client
from archiver.corpus.database import Corpus
from archiver.protocol import wire
from archiver.service import pool, reads
from tests.service.running import PATIENCE, Service, events_in, issue, refusal, wait_until
from tests.support.events import OTHER, uuid

CLAIM = {
    "source": {"corpus_id": OTHER, "message_id": uuid(7)},
    "content_mode": "summarized",
    "verification_status": "unverified",
    "claimed_source_author": "critic",
}


def test_a_message_is_written_as_the_tokens_holder(service):
    fields = {"body": "Ünï\0code", "title": "Plan", "channel": "ops", "metadata": {"run_id": "AB"}}
    response = service.send("conversations", fields)
    [event] = events_in(service.path)
    assert response.status == 201
    assert response.json() == {
        "message_id": event.data.message_id,
        "conversation_id": event.data.conversation_id,
        "sequence": 1,
        "reference": {"corpus_id": service.identity.corpus_id, "message_id": event.data.message_id},
    }
    assert (event.data.author, event.data.content_type) == ("planner", "text/plain")
    assert {name: getattr(event.data, name) for name in fields} == fields


def test_a_reply_joins_its_conversation_and_channel(service, client):
    first = client.post("one", channel="ops")
    reply = service.send(f"conversations/{first.conversation_id.upper()}/messages", {"body": "two", "title": None})
    assert (reply.json()["conversation_id"], reply.json()["sequence"]) == (first.conversation_id, 2)
    assert client.message(reply.json()["message_id"]).channel == "ops"
    assert refusal(service.send(f"conversations/{uuid(1)}/messages", {"body": "x"})) == (404, "not_found")


def test_relationships_are_between_local_messages(service, client):
    one, two = client.post("one").message_id, client.post("two").message_id
    link = {"source_message_id": two.upper(), "target_message_id": one, "kind": "replies-to"}
    for target in (uuid(1), {"corpus_id": OTHER, "message_id": one}):
        assert refusal(service.send("relationships", link | {"target_message_id": target})) == (400, "invalid_input")
    made = service.send("relationships", link).json()
    path = f"relationships/{made['relationship_id']}"
    assert service.send(path, None, method="DELETE").json() == made | {"sequence": 4}
    assert refusal(service.send(path, None, method="DELETE")) == (400, "invalid_input")
    assert refusal(service.send(f"relationships/{uuid(1)}", None, method="DELETE")) == (404, "not_found")
    assert [event.data.author for event in events_in(service.path)] == ["planner"] * 4


def test_an_import_keeps_its_source_as_a_claim(service, client):
    written = service.send("conversations", {"body": "In short.", "import_provenance": CLAIM}).json()
    ours = {"message_id": written["message_id"], "sequence": 1, "importer": "planner"}
    provenance = CLAIM | ours | {"imported_at": "2026-10-21T00:00:00Z"}
    message = service.get(f"messages/{written['message_id']}.json").json()
    assert written["import_provenance"] == message["import_provenance"] == provenance
    assert message["author"] == "planner"
    found, listed = service.get("search.json", q="short").json()["items"], service.get("messages.json").json()["items"]
    assert [item["body"] for item in found] == [item["body"] for item in listed]
    assert len(events_in(service.path)) == 1


def test_bad_bodies_are_named_and_write_nothing(service):
    for body, cause in [
        ("", "not JSON"),
        ('{"body": "cut', "not JSON"),
        ("[]", "expected `object`"),
        ("[" * 9000, "nested too deeply|not JSON"),  # How deep the parser goes depends on the version of Python.
        ('{"body": ' + "[" * 9000 + "]" * 9000 + "}", "nested too deeply|expected `str`"),
        ('{"body": "\\\\", "metadata": [' + "{}," * 6000 + "{}]}", "more than 10,000 values"),
        ({"body": "x", "metadata": {f"k{number}": "" for number in range(30_000)}}, "more than 10,000 values"),
        (b'{"body": "\xff"}', "UTF-8"),
        ('{"body": "\\ud800"}', "UTF-8"),
        ('{"body": "a", "body": "b"}', "twice"),
        ({}, "missing field `body`"),
        ({"body": 1}, "expected `str`"),
        ({"body": "x", "author": "critic"}, "unknown field `author`"),
        ({"body": "x", "content_type": "text/html"}, "text/html"),
        ({"body": "x", "metadata": {"Bad Key": "x"}}, "a-z"),
        ({"body": "x" * 2**23}, "the limit is 8,388,608"),
        ({"body": "x", "import_provenance": CLAIM | {"source_sequence": 4}}, "together"),
        ({"body": "x", "import_provenance": CLAIM | {"importer": "critic"}}, "unknown field `importer`"),
        ({"body": "x", "import_provenance": CLAIM | {"verification_detail": "x" * 5000}}, "4,096"),
    ]:
        response = service.send("conversations", body)
        assert refusal(response) == (400, "invalid_input")
        assert re.search(cause, response.json()["error"]["message"])
    assert events_in(service.path) == []


def test_punctuation_within_text_counts_as_no_value(client):
    body, metadata = '\\",[{"\\\\' * 30_000, {f"k{number}": "," for number in range(9990)}
    found = client.message(client.post(body, metadata=metadata).message_id)
    assert (found.body, found.metadata) == (body, metadata)


def test_a_body_as_windows_saves_it_is_the_same_body(service):
    text = json.dumps({"body": "Grüße"}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        assert service.send("conversations", text.encode(encoding)).status == 201
    assert [event.data.body for event in events_in(service.path)] == ["Grüße"] * 2


def test_an_oversized_request_is_refused_declared_or_not(service, monkeypatch):
    monkeypatch.setattr(wire, "MAX_REQUEST_BYTES", 1000)
    body = json.dumps({"body": "x" * 1000}).encode()
    assert refusal(service.send("conversations", body)) == (413, "invalid_input")
    assert refusal(service.send("conversations", iter([body[:600], body[600:]]))) == (413, "invalid_input")


@pytest.mark.parametrize(
    ("header", "code"),
    [(wire.EXPECTED_CORPUS_ID, "corpus_identity_mismatch"), (wire.EXPECTED_LINEAGE, "history_lineage_mismatch")],
)
def test_a_wrong_expectation_changes_nothing(service, header, code):
    right = {
        wire.EXPECTED_CORPUS_ID: service.identity.corpus_id,
        wire.EXPECTED_LINEAGE: service.identity.history_lineage,
    }
    for response in (
        service.send("conversations", {"body": "x"}, right | {header: OTHER}),
        *(service.get(path, {header: OTHER}) for path in ("changes.json", "snapshot.json", "search.json", "stream")),
    ):
        assert refusal(response) == (412, code)
        assert response.headers[wire.CORPUS_ID] == service.identity.corpus_id
        assert response.headers[wire.LINEAGE] == service.identity.history_lineage
    for unusable in ("", "null"):
        assert refusal(service.send("conversations", {"body": "x"}, {header: unusable})) == (400, "invalid_input")
    assert events_in(service.path) == []
    assert service.send("conversations", {"body": "x"}, right).status == 201


def test_the_witness_is_compared_inside_the_writes_transaction(service, cli, client):
    doomed = client.post("secret").message_id

    def slow_body():
        yield b'{"body":'
        service.get("snapshot.json")  # By now the request has been admitted.
        cli.ok("remove", service.path, doomed, "--reason", "leak", "--yes")
        yield b'"late"}'

    assert refusal(service.send("conversations", slow_body())) == (503, "lineage_unavailable")
    assert events_in(service.path) == []


def test_an_operation_token_gives_the_first_result_or_a_conflict(service):
    once = {wire.OPERATION_TOKEN: "step-1"}
    body = {"body": "x", "import_provenance": CLAIM}
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: service.send("conversations", body, once), range(8)))
    first = answers[0].json()
    assert [(answer.status, answer.json()) for answer in answers] == [(201, first)] * 8
    assert service.send("conversations", {"content_type": "text/plain", "title": None, **body}, once).json() == first
    for path, other in [
        ("conversations", body | {"body": "y"}),
        ("conversations", body | {"import_provenance": CLAIM | {"content_mode": "copied"}}),
        (f"conversations/{first['conversation_id']}/messages", body),
    ]:
        assert refusal(service.send(path, other, once)) == (409, "idempotency_conflict")
    assert len(events_in(service.path)) == 1
    critic = {"Authorization": f"Bearer {issue(service.path, 'critic')}"}
    assert service.send("conversations", body, once | critic).json()["sequence"] == 2
    assert refusal(service.send("conversations", body, {wire.OPERATION_TOKEN: "x" * 201})) == (400, "invalid_input")


def test_a_repeated_retraction_is_its_first_result(client):
    one = client.post("one").message_id
    link = client.relate(one, "amends", one).relationship_id
    assert client.retract(link, operation_token="undo") == client.retract(link, operation_token="undo")


def test_a_refused_write_does_not_spoil_those_committed_with_it(service):
    def write(number):
        return service.send(f"conversations/{uuid(1)}/messages" if number % 2 else "conversations", {"body": "x"})

    with ThreadPoolExecutor(16) as threads:
        assert [answer.status for answer in threads.map(write, range(64))] == [201, 404] * 32
    assert [event.sequence for event in events_in(service.path)] == list(range(1, 33))


def test_a_long_import_delays_writes_but_not_reads(start, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "WAIT_SECONDS", 0.05)
    service = start(Service, tmp_path / "corpus.db", issue(tmp_path / "corpus.db"))
    with Corpus(service.path) as corpus, corpus.write():
        response = service.send("conversations", {"body": "x"})
        assert refusal(response) == (503, "unavailable")
        assert response.headers["Retry-After"] and response.headers[wire.LINEAGE]
        assert str(tmp_path) not in response.json()["error"]["message"]
        assert service.get("snapshot.json").status == 200
    assert service.send("conversations", {"body": "x"}).status == 201


@pytest.mark.slow
def test_slow_reads_do_not_delay_a_write(service, monkeypatch):
    held, release, start_of = [], threading.Event(), reads.start_of

    def slowly(*arguments):
        held.append(None)
        release.wait(2 * PATIENCE)
        return start_of(*arguments)

    monkeypatch.setattr(reads, "start_of", slowly)
    readers = min(32, os.cpu_count() + 4)  # All the threads that asyncio has.
    with ThreadPoolExecutor(readers) as threads:
        try:
            for _ in range(readers):
                threads.submit(service.get, "changes.json")
            wait_until(lambda: len(held) == readers)
            assert service.send("conversations", {"body": "x"}).status == 201
        finally:
            release.set()


def test_an_unfinished_fork_takes_no_writes_and_has_no_ancestry(service):
    with closing(sqlite3.connect(service.path)) as db, db:
        db.execute("INSERT INTO fork_preparation VALUES (1, ?, ?, '{}')", (OTHER, OTHER))
    assert refusal(service.send("conversations", {"body": "x"})) == (409, "fork_preparation_incomplete")
    assert refusal(service.get("fork-ancestry.json")) == (409, "fork_ancestry_inconsistent")


def test_a_write_that_repeats_taken_down_text_is_stored_blanked(start, cli, tmp_path):
    path, secret = tmp_path / "corpus.db", "correct-horse-battery-staple"
    token = issue(path)
    before = start(Service, path)
    Client(before.url, token).post(f"The password is {secret}.")
    before.stop()
    cli.ok("remove", path, "--text", secret, "--reason", "A password.", "--yes")
    client = Client(start(Service, path).url, token)
    written = client.post(f"Is it still {secret}?", operation_token="again")
    stored = client.message(written.message_id)
    assert secret not in stored.body and stored.body.startswith("Is it still ")
    assert "archiver.blanked" in stored.metadata
    assert client.post(f"Is it still {secret}?", operation_token="again") == written
    assert client.changes().items[-1].event.data.body == stored.body
