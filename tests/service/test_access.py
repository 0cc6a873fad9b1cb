"""Tokens, the witness, and the two commands."""

import json
import signal
import socket
import sqlite3
import sys
from contextlib import closing
from http.client import HTTPResponse

import pytest
import urllib3

from archiver.client import Client, Follower, Replica
from archiver.errors import InvalidInput
from archiver.protocol import wire
from archiver.service import routes
from tests.conftest import need
from tests.service.running import PATIENCE, Nginx, Process, Service, events_in, issue, refusal, wait_until
from tests.support.events import OTHER

READS = ("changes.json", "snapshot.json", "messages.json", "search.json?q=x", "removals.json", "fork-ancestry.json")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def assert_unavailable(service):
    for response in (
        *(service.request("GET", f"corpus/{path}") for path in (*READS, "stream", "nowhere")),
        service.request("GET", "openapi.json"),
        service.send("conversations", {"body": "x"}),
    ):
        assert refusal(response) == (503, "lineage_unavailable")
        assert wire.CORPUS_ID not in response.headers and wire.LINEAGE not in response.headers


def test_a_token_begins_a_corpus_and_is_kept_only_as_a_hash(cli, start, tmp_path):
    path = tmp_path / "fleet.db"
    made = cli.ok("token", path, "planner")
    assert (made["created"], made["at"]) == (True, 0)
    plain = cli("token", path, "critic").out.strip()
    assert not any(token.encode() in path.read_bytes() for token in (made["token"], plain))
    service = start(Service, path, plain)
    assert service.send("conversations", {"body": "x"}).status == 201
    assert cli.ok("token", path, "critic", "--revoke")["revoked"] == 1
    assert refusal(service.send("conversations", {"body": "x"})) == (401, "unauthorized")
    assert service.send("conversations", {"body": "x"}, bearer(made["token"])).status == 201
    assert [event.data.author for event in events_in(path)] == ["critic", "planner"]
    listed = cli.ok("token", path, "--list")["tokens"]
    assert [(token["name"], "revoked_at" in token) for token in listed] == [("planner", False), ("critic", True)]


def test_a_mistaken_token_command_makes_nothing(cli, tmp_path):
    path = tmp_path / "corpus.db"
    for name in (" ", "two\nlines", "\x1b[2J", "\udcff", "x" * 201):
        cli.fails(3, "invalid_input", "token", path, name)
    cli.fails(2, "usage", "token", path)
    cli.fails(4, "not_found", "token", path, "planner", "--revoke")
    cli.fails(4, "not_found", "token", path, "--list")
    assert not path.exists()
    cli.ok("token", path, "planner")
    cli.fails(4, "not_found", "token", path, "planer", "--revoke")


def test_writing_needs_a_writers_token(service):
    for header in ("", "Bearer", "Bearer wrong", f"Basic {service.token}"):
        response = service.send("conversations", {"body": "x"}, {"Authorization": header})
        assert refusal(response) == (401, "unauthorized")
        assert response.headers["WWW-Authenticate"] == "Bearer"
    reader = bearer(issue(service.path, "publisher", read_only=True))
    assert refusal(service.send("conversations", {"body": "x"}, reader)) == (403, "read_only_token")
    assert events_in(service.path) == []


@pytest.mark.parametrize("option", [(), ("--private",), ("--public",)], ids=str)
@pytest.mark.lengthy
def test_reading_needs_a_token_unless_the_service_is_public(start, tmp_path, option):
    token, is_open = issue(tmp_path / "corpus.db", read_only=True), option == ("--public",)
    served = start(Process, tmp_path / "corpus.db", *option)

    def status(method, path, headers=None):
        return urllib3.request(method, f"{served.url}corpus/{path}", headers=headers).status

    for route in routes.READS:
        method = "HEAD" if route is routes.STREAM else "GET"
        path = route.path.removeprefix("/corpus/").format(message_id=OTHER, conversation_id=OTHER, sha256="0" * 64)
        assert (status(method, path) != 401) == is_open, path
        assert status(method, path, bearer(token)) != 401
    assert status("POST", "conversations") == 401


@pytest.mark.slow
def test_behind_nginx_with_a_plain_proxy_pass(start, cli, tmp_path, monkeypatch):
    need("nginx")
    token = issue(tmp_path / "corpus.db")
    url = start(Nginx, tmp_path, start(Process, tmp_path / "corpus.db").url).url
    Client(url, token).post("unpublished")
    for path in (*READS, "stream"):
        assert refusal(urllib3.request("GET", f"{url}corpus/{path}")) == (401, "unauthorized")
    assert "ARCHIVER_TOKEN" in cli.fails(5, "unavailable", "publish", url, tmp_path / "public")["message"]
    monkeypatch.setenv("ARCHIVER_TOKEN", token)
    assert cli.ok("publish", url, tmp_path / "public", "--no-site")["new_events"] == 1
    with Follower(Client(url, token), tmp_path / "follower") as follower:
        follower.follow(lambda _: follower.stop())
        assert follower.checkpoint.sequence == 1


def test_a_reader_without_a_token_is_told_how_to_give_one(start, tmp_path):
    issue(tmp_path / "corpus.db")
    client = Client(start(Service, tmp_path / "corpus.db", public=False).url)
    with Follower(client, tmp_path / "follower") as follower, Replica(client, tmp_path / "replica") as replica:
        for read in (client.snapshot, replica.catch_up, replica.follow, lambda: follower.follow(print)):
            with pytest.raises(wire.Unauthorized, match=r"archiver token.*Client\(url, token\)"):
                read()


@pytest.mark.parametrize("command", [("status",), ("export", "--state", "unused"), ("show", OTHER), ("verify",)])
@pytest.mark.lengthy
def test_a_command_that_reads_archives_says_that_this_is_a_service(cli, service, command):
    message = cli.fails(4, "not_found", command[0], service.url, *command[1:])["message"]
    assert "is a corpus service" in message and "ARCHIVER_TOKEN" in message


@pytest.mark.parametrize("key", ["archiver.author", "archiver.amended-at", "archiver.not-yet-invented"])
@pytest.mark.lengthy
def test_a_writer_cannot_set_reserved_metadata(service, client, key):
    begun = client.post("one", metadata={"archiver": "x", "archivers.note": "x", "my.archiver.note": "x"})
    for conversation_id in (None, begun.conversation_id):
        with pytest.raises(InvalidInput, match=f"{key}.* is reserved"):
            client.post("two", conversation_id=conversation_id, metadata={"fine": "x", key: "x"})
    assert len(events_in(service.path)) == 1


def test_every_other_answer_names_the_identity(service):
    answers = [service.request(method, "corpus/conversations") for method in ("POST", "PUT")]
    answers += [service.request("GET", path) for path in ("", "corpus/changes.json/", "openapi.json")]
    assert [answer.status for answer in answers] == [401, 405, 404, 404, 200]
    for answer in answers:
        assert answer.headers[wire.CORPUS_ID] == service.identity.corpus_id
        assert answer.headers[wire.LINEAGE] == service.identity.history_lineage


def test_a_url_with_raw_accents_is_refused_like_any_bad_input(start, service):
    for server, status, code, lineage in [
        (service, 400, "invalid_input", service.identity.history_lineage),
        (start(Service, service.path, lineage=OTHER), 503, "lineage_unavailable", None),
    ]:
        with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
            connection.sendall("GET /corpus/search.json?q=café HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            with closing(HTTPResponse(connection)) as response:
                response.begin()
                assert (response.status, json.load(response)["error"]["code"]) == (status, code)
                assert response.headers[wire.LINEAGE] == lineage


@pytest.mark.parametrize("option", ["corpus_id", "lineage"])
@pytest.mark.lengthy
def test_a_service_configured_for_another_identity_serves_nothing(start, service, option):
    assert_unavailable(start(Service, service.path, service.token, **{option: OTHER}))
    assert events_in(service.path) == []


def test_without_a_witness_nothing_is_served(start, service, cli):
    with closing(sqlite3.connect(service.path)) as db:
        db.execute("DROP TABLE corpus_identity")
    assert_unavailable(service)
    cli.fails(5, "lineage_unavailable", "serve", service.path, "--port", 0)
    assert_unavailable(start(Service, service.path, corpus_id=OTHER, lineage=OTHER))


def test_a_file_that_is_taken_away_and_brought_back(service, client, tmp_path):
    client.post("one")
    service.path.rename(tmp_path / "aside.db")
    assert_unavailable(service)
    assert not service.path.exists()
    assert len(events_in(tmp_path / "aside.db")) == 1
    (tmp_path / "aside.db").rename(service.path)
    assert client.post("two").sequence == 2


def test_a_file_moved_over_a_busy_service_gets_none_of_the_old_log(service, client, cli, tmp_path):
    client.post("kept")
    cli.ok("restore", service.path, tmp_path / "restored.db")
    for _ in range(20):
        client.post("lost " * 1000)
    (tmp_path / "restored.db").replace(service.path)
    assert_unavailable(service)
    service.stop()
    assert [event.data.body for event in events_in(service.path)] == ["kept"]


def test_a_quiet_service_leaves_the_corpus_as_one_file(service, client):
    client.post("one")
    wait_until(lambda: [path.name for path in service.path.parent.iterdir()] == ["corpus.db"])


@pytest.mark.lengthy
def test_serve_says_where_it_listens_and_ends_its_streams_when_told_to_stop(start, tmp_path):
    token = issue(tmp_path / "corpus.db")
    served = start(Process, tmp_path / "corpus.db", "--private")
    assert served.url.startswith("http://127.0.0.1:")
    with pytest.raises(wire.Unauthorized):
        Client(served.url).snapshot()
    client = Client(served.url, token, corpus_id=served.said["corpus_id"], lineage=served.said["history_lineage"])
    with client.endpoint.open("stream", client.expect(client.identity)) as (_, response):
        served.process.send_signal(signal.SIGTERM)
        assert response.read().startswith(b"event: ready")
    assert served.process.wait(PATIENCE) == 0
    assert served.process.stdout.read() == served.process.stderr.read() == b""


def test_serve_says_what_stops_it(cli, service, tmp_path, monkeypatch):
    assert "archiver token" in cli.fails(4, "not_found", "serve", tmp_path / "absent.db")["message"]
    (tmp_path / "notes.txt").write_text("no corpus")
    cli.fails(3, "invalid_input", "serve", tmp_path / "notes.txt")
    assert "--port" in cli.fails(5, "unavailable", "serve", service.path, "--port", service.port)["message"]
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "[serve]" in cli.fails(5, "unavailable", "serve", service.path)["message"]
