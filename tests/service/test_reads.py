import sqlite3
from contextlib import closing, suppress
from urllib.parse import urljoin

import pytest

from archiver.client import Client, Filters
from archiver.protocol import wire
from tests.service.running import Service, refusal
from tests.support import events
from tests.support.events import message, relationship, retraction, uuid

HISTORY = [
    message(2, 1, title="Deploy", channel="ops", body="roll back the café release"),
    message(5, 2, title="Lunch", channel="social", body="東京都に行きます"),
    message(6, 1, body="release notes, back then", author="critic"),
    relationship(9, 6, 2),
    relationship(10, 5, 2, kind="mentions"),
    retraction(14, 9),
    retraction(15, 10),
    message(20, 3, channel="ops", title="Release"),
]


@pytest.fixture
def filled(start, cli, tmp_path):
    cli.ok("restore", events.write_export(tmp_path / "events.jsonl", HISTORY), tmp_path / "filled.db")
    return start(Service, tmp_path / "filled.db")


def walk(service, link):
    """All that a link and its continuations hold."""
    url, found = f"{service.url}corpus/snapshot.json", []
    while link:
        url = urljoin(url, link)
        page = service.request("GET", url.removeprefix(service.url)).json()
        found += [change["event"] for change in page["changes"]] if "changes" in page else page["items"]
        link = page.get("next")
    return found


def sequences(service, link):
    return [item["sequence"] for item in walk(service, link)]


def test_the_feed_is_every_event_across_gaps(filled):
    assert walk(filled, "changes.json?limit=3") == HISTORY
    assert sequences(filled, "changes.json?after=7&at=14&limit=1") == [9, 10, 14]
    assert sequences(filled, "changes.json?after=20&limit=") == []
    assert refusal(filled.get("changes.json", after=21)) == (409, "history_discontinuity")


def test_a_snapshot_is_the_corpus_as_it_stood(filled):
    for at, expected in {
        0: ([], [], [], [2, 5, 6, 9, 10, 14, 15, 20]),
        12: ([2, 5], [2, 5, 6], [9, 10], [14, 15, 20]),
        14: ([2, 5], [2, 5, 6], [10], [15, 20]),
        20: ([2, 5, 20], [2, 5, 6, 20], [], []),
    }.items():
        links = filled.get("snapshot.json", at=at).json()["links"]
        assert tuple(sequences(filled, f"{links[name]}&limit=1") for name in (*wire.CATEGORIES, "changes")) == expected


def test_filters_choose_whole_conversations(filled):
    assert sequences(filled, "changes.json?channel=ops&limit=1") == [2, 6, 9, 14, 20]
    assert sequences(filled, f"changes.json?conversation_id={uuid(10**9 + 2)}&limit=1") == [5, 10, 15]
    assert sequences(filled, f"changes.json?conversation_id={uuid(10**9 + 2)}&channel=ops") == []
    for query in ("channel=ops", f"conversation_id={uuid(10**9 + 1)}"):
        found = [sequences(filled, f"{category}.json?at=12&limit=1&{query}") for category in wire.CATEGORIES]
        assert found == [[2], [2, 6], [9]]


def test_pages_keep_their_boundary_while_others_write(service, client):
    ids = [client.post(str(number)).message_id for number in range(3)]
    links = [client.relate(ids[0], "cites", target).relationship_id for target in ids]
    messages, relationships = (service.get(f"{name}.json", limit=1).json() for name in ("messages", "relationships"))
    client.post("later")
    client.retract(links[2])
    assert sequences(service, messages["next"]) == [2, 3]
    assert sequences(service, relationships["next"]) == [5, 6]


def test_a_page_of_large_messages_ends_early(service, client):
    for _ in range(3):
        client.post("x" * 3_000_000)
    assert len(service.get("changes.json").json()["changes"]) == 2
    assert sequences(service, "messages.json") == [1, 2, 3]


def test_bad_parameters_are_refused(filled):
    for path in [
        *(f"changes.json?{query}" for query in ("after=-1", "after=1.5", "after=٣", f"after={2**53}", "after=9&at=5")),
        *(f"changes.json?{query}" for query in ("limit=0", "limit=1001", "chanel=ops", "after=1&after=2")),
        *("changes.json?channel=%ff", "changes.json?conversation_id=7", "messages.json?after=2", "messages/7.json"),
        *("search.json", "search.json?q=has:x", f"search.json?q={'x' * 10_001}", "search.json?q=x&after=2"),
        *("changes.json?conversation_id=", "stream?conversation_id=", "search.json?q=x&order=loudest"),
    ]:
        assert refusal(filled.request("GET", f"corpus/{path}")) == (400, "invalid_input"), path


def test_a_damaged_event_is_not_served(filled):
    with closing(sqlite3.connect(filled.path)) as db, db:
        db.execute("DROP TRIGGER changes_no_update")
        db.execute("UPDATE changes SET event = CAST(replace(event, 'notes', 'votes') AS BLOB) WHERE sequence = 6")
    assert refusal(filled.get("changes.json")) == (500, "integrity_failure")
    assert sequences(filled, "changes.json?at=5") == [2, 5]


def test_one_message_has_its_reference(filled):
    found = filled.get(f"messages/{uuid(6)}.json").json()
    assert found == HISTORY[2]["data"] | {
        "reference": {"corpus_id": events.CORPUS, "message_id": uuid(6)},
        "history_lineage": filled.identity.history_lineage,
        "sequence": 6,
        "occurred_at": HISTORY[2]["occurred_at"],
    }
    assert refusal(filled.get(f"messages/{uuid(9)}.json")) == (404, "not_found")


def test_search_takes_words_and_phrases(filled):
    def found(query, **more):
        return sorted(item.sequence for item in Client(filled.url).search(query, limit=1, **more))

    assert found("RELEASE") == [2, 6, 20]
    assert found("back release") == [2, 6]
    assert found('"roll back" cafe') == found('"roll back') == [2]
    assert found("critic") == [6]
    assert found("東京") == [5]
    assert found("京東") == found("NEAR(zz qq) ^xx* \0") == []
    assert found("release", filters=Filters(conversation_id=uuid(10**9 + 1))) == [2, 6]
    assert next(Client(filled.url).search("release")).sequence == 20


def test_search_reads_every_script_as_the_site_does(client):
    for body in ("किताब", "Άλφα Ёлка", "⚠️Warning: Straße", "cafe\u0301 a_b"):
        client.post(body)
    for query, expected in {
        "किताब": [1], "कुतुब": [], "αλφα елка": [2], "warning STRASSE": [3], "CAFÉ": [4], "a_b": [4], "b_a": [],
    }.items():  # fmt: skip
        assert [item.sequence for item in client.search(query)] == expected, query


def test_search_follows_writes_and_its_continuation_is_no_checkpoint(service, client):
    assert list(client.search("note")) == []
    for _ in range(3):
        client.post("a note")
    page = service.get("search.json", q="note", limit=1).json()
    assert not set(page) & {"at", "at_fingerprint", "after", "after_fingerprint"}
    client.post("a note")
    assert sequences(service, page["next"]) == [2, 1]
    assert len(list(client.search("note"))) == 4
    assert refusal(service.request("GET", f"corpus/changes.json?{page['next'].partition('?')[2]}"))[0] == 400


def test_a_takedown_leaves_nothing_in_the_search_index(start, service, client, cli):
    doomed = client.post("the password is zyzzyvaquux").message_id
    client.post("the password is changed")
    assert len(list(client.search("zyzzyvaquux"))) == 1
    cli.ok("remove", service.path, doomed, "--reason", "leak", "--yes")
    for path in service.path.parent.glob("corpus.db*"):
        with suppress(FileNotFoundError):  # The log goes when the service is idle.
            assert b"yzzyvaquux" not in path.read_bytes()
    again = Client(start(Service, service.path).url)
    assert [item.sequence for item in again.search("password")] == [2]
    assert [removal.message_ids for removal in again.removals()] == [(doomed,)]


def test_a_fork_names_its_source(start, filled, cli, tmp_path):
    assert refusal(filled.get("fork-ancestry.json")) == (404, "fork_ancestry_not_found")
    cli.ok("fork", filled.path, tmp_path / "fork.db", "--through", 10)
    fork = start(Service, tmp_path / "fork.db")
    ancestry = fork.get("fork-ancestry.json").json()
    assert (ancestry["source_corpus_id"], ancestry["through_sequence"]) == (events.CORPUS, 10)
    assert ancestry["corpus_id"] == fork.identity.corpus_id != events.CORPUS
    assert fork.get(f"messages/{uuid(2)}.json").json()["reference"]["corpus_id"] == fork.identity.corpus_id
