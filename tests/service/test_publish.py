"""`archiver publish URL DEST`."""

from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from archiver.client import Client
from archiver.errors import IntegrityFailure, NotFound
from archiver.format.attachments import attachments_of
from archiver.history.sources.corpus_file import CorpusFile
from archiver.history.sources.feed import ServiceFeed
from archiver.protocol import wire
from tests.service.running import Proxy, Service, issue, raw_copy
from tests.service.test_consumers import converse
from tests.support import events


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.lengthy
def test_the_feed_gives_the_bytes_of_the_file(start, service, client, cli, tmp_path):
    client.retract(converse(client, "ops"))
    doomed = client.post("secret").message_id
    cli.ok("remove", service.path, doomed, "--reason", "leak", "--yes")
    cli.ok("fork", service.path, tmp_path / "fork.db", "--context", "trial")
    fork = start(Service, tmp_path / "fork.db", issue(tmp_path / "fork.db"))
    for new_events in (5, 4):
        assert cli.ok("publish", fork.url, tmp_path / "fed")["new_events"] == new_events
        cli.ok("publish", fork.path, tmp_path / "read")
        assert files_in(tmp_path / "fed") == files_in(tmp_path / "read")
        converse(Client(fork.url, fork.token), "social")
    assert {"provenance", "removals"} <= {path.name for path in (tmp_path / "fed/archive").iterdir()}
    cli.ok("verify", tmp_path / "fed")


def test_an_empty_corpus_publishes(service, cli, tmp_path):
    assert cli.ok("publish", service.url, tmp_path / "public", "--no-site")["at"] == 0


def test_the_source_stops_where_it_opened_and_has_the_files_fingerprints(service, client):
    converse(client, "ops")
    with closing(ServiceFeed(service.url)) as feed, closing(CorpusFile(str(service.path))) as file:
        client.post("later")
        assert list(feed.records(1)) == list(file.records(1)) != []
        assert [feed.fingerprint(n) for n in range(7)] == [file.fingerprint(n) for n in range(7)]


def test_a_later_run_reads_only_the_last_segment_again(start, cli, tmp_path):
    export = events.write_export(tmp_path / "events.jsonl", events.history(25, body_bytes=100_000))
    cli.ok("restore", export, tmp_path / "corpus.db")
    service = start(Service, tmp_path / "corpus.db", issue(tmp_path / "corpus.db"))
    proxy = start(Proxy, service.url)
    cli.ok("publish", service.path, tmp_path / "public", "--no-site")
    Client(service.url, service.token).post("new")
    assert cli.ok("publish", proxy.url, tmp_path / "public", "--no-site")["new_events"] == 1
    assert [path for path, _ in proxy.seen if "limit=1000" in path] == [
        "/corpus/changes.json?after=45&at=51&limit=1000"
    ]


@pytest.mark.lengthy
def test_a_divergent_copy_is_refused_even_if_its_last_events_agree(start, cli, tmp_path):
    history = events.history(25, body_bytes=100_000)
    cli.ok("restore", events.write_export(tmp_path / "events.jsonl", history), tmp_path / "corpus.db")
    service = start(Service, tmp_path / "corpus.db")
    history[0]["data"]["body"] = history[0]["data"]["body"][::-1]
    lineage = service.identity.history_lineage
    cli.ok("publish", events.write_export(tmp_path / "other.jsonl", history, history_lineage=lineage), tmp_path / "out")
    assert cli.fails(7, "history_discontinuity", "publish", service.url, tmp_path / "out")["sequence"] == 2


def test_a_copy_that_is_behind_or_went_its_own_way_is_refused(start, service, client, cli, tmp_path):
    client.post("shared")
    twin = start(Service, raw_copy(service.path, tmp_path / "copy.db"))
    client.post("ours")
    cli.ok("publish", service.url, tmp_path / "public", "--no-site")
    before = files_in(tmp_path / "public")
    for _ in range(3):
        cli.fails(7, "history_discontinuity", "publish", twin.url, tmp_path / "public")
        Client(twin.url, service.token).post("theirs")
    assert files_in(tmp_path / "public") == before


@pytest.mark.lengthy
def test_a_history_that_changes_between_two_pages_commits_nothing(start, service, client, cli, tmp_path, monkeypatch):
    client.post("published")
    proxy = start(Proxy, service.url)
    cli.ok("publish", proxy.url, tmp_path / "public", "--no-site")
    before = files_in(tmp_path / "public")
    client.post("shared")
    twin = start(Service, raw_copy(service.path, tmp_path / "copy.db"))
    Client(twin.url, service.token).post("theirs")
    client.post("ours")
    cli.ok("restore", service.path, tmp_path / "restored.db")
    cli.ok("fork", service.path, tmp_path / "fork.db")
    monkeypatch.setattr(wire, "PAGE_BYTES", 1)
    for other, status, code in [
        (start(Service, tmp_path / "restored.db"), 6, "history_lineage_mismatch"),
        (start(Service, tmp_path / "fork.db"), 6, "corpus_identity_mismatch"),
        (start(Service, service.path, lineage=events.OTHER), 5, "lineage_unavailable"),
        (twin, 7, "history_discontinuity"),
    ]:

        def switch(path, *answer, other=other):
            if "after=1&at=3&limit=1000" in path:
                proxy.target = other.url
            return answer

        proxy.target, proxy.tamper = service.url, switch
        cli.fails(status, code, "publish", proxy.url, tmp_path / "public")
        assert files_in(tmp_path / "public") == before


def test_the_read_token_comes_from_the_environment_and_is_never_shown(start, cli, tmp_path, monkeypatch):
    token = issue(tmp_path / "corpus.db", "publisher", read_only=True)
    service = start(Service, tmp_path / "corpus.db", public=False)
    assert "ARCHIVER_TOKEN" in cli.fails(5, "unavailable", "publish", service.url, tmp_path / "public")["message"]
    monkeypatch.setenv("ARCHIVER_TOKEN", token[:-1])
    assert token[:-1] not in str(cli.fails(5, "unavailable", "publish", service.url, tmp_path / "public"))
    in_url = service.url.replace("//", f"//me:{token}@")
    assert token not in str(cli.fails(3, "invalid_input", "publish", in_url, tmp_path / "public"))
    monkeypatch.setenv("ARCHIVER_TOKEN", token)
    cli.ok("publish", service.url, tmp_path / "public", "--no-site")
    assert not any(token.encode() in data for data in files_in(tmp_path / "public").values())


def test_a_url_that_is_no_service_says_so(service, serve, cli, tmp_path):
    assert "archiver mirror" in cli.fails(4, "not_found", "publish", serve(tmp_path), tmp_path / "public")["message"]
    cli.fails(6, "history_lineage_mismatch", "publish", service.url, tmp_path / "public", "--lineage", events.OTHER)
    service.stop()
    cli.fails(5, "unavailable", "publish", service.url, tmp_path / "public")
    assert not (tmp_path / "public").exists()


def test_attachments_come_through_the_feed(start, cli, export, tmp_path):
    data = bytes(range(256)) * 40
    cli.ok("restore", export(events.with_files(1, data)), tmp_path / "files.db")
    served = start(Service, tmp_path / "files.db", issue(tmp_path / "files.db"))
    cli.ok("publish", served.url, tmp_path / "fed", "--no-site")
    assert (tmp_path / "fed" / events.attachment_key(data)).read_bytes() == data
    with Client(served.url, served.token) as client:
        [listed] = attachments_of(client.message(events.uuid(1)))
        with pytest.raises(NotFound):
            client.attachment(replace(listed, sha256="0" * 64))
        with pytest.raises(IntegrityFailure):
            client.attachment(replace(listed, byte_count=1))
