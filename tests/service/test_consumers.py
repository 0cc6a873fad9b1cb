"""Followers and replicas: what they keep, and when they refuse to go on."""

import os
import subprocess
import sys

import pytest

from archiver import errors
from archiver.client import Client, Filters, Follower, ImportClaim, Reference, Replica, Unauthorized
from archiver.protocol import wire
from tests.service.running import PATIENCE, Proxy, Service, issue, raw_copy, wait_until
from tests.support.events import OTHER, uuid

CLAIM = ImportClaim(
    source=Reference(corpus_id=OTHER, message_id=uuid(1)), content_mode="quoted", verification_status="unverified"
)


def caught_up(follower):
    seen = []
    follower.catch_up(lambda change: seen.append(change.event.sequence))
    return seen


def records(replica):
    return list(replica.conversations()), list(replica.messages()), list(replica.relationships())


def converse(client, channel):
    first = client.post("question", title="Topic", channel=channel, import_provenance=CLAIM)
    reply = client.post("answer", conversation_id=first.conversation_id, title="Other title")
    client.relate(reply.message_id, "replies-to", first.message_id)
    return client.relate(reply.message_id, "disputes", first.message_id).relationship_id


def test_a_follower_goes_on_where_its_handler_failed(client, tmp_path):
    converse(client, "ops")
    with Follower(client, tmp_path / "state") as follower, pytest.raises(ZeroDivisionError):
        follower.catch_up(lambda change: 1 / (change.event.sequence - 3))
    with Follower(client, tmp_path / "state") as follower:
        assert (caught_up(follower), caught_up(follower)) == ([3, 4], [])


def test_a_killed_follower_repeats_only_the_change_in_hand(client, tmp_path):
    converse(client, "ops")
    script = (
        "import os, sys; from archiver.client import *; Follower(Client(sys.argv[1]), sys.argv[2])"
        ".catch_up(lambda change: change.event.sequence == 3 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, client.url, tmp_path / "state"]).returncode == -9
    with Follower(client, tmp_path / "state") as follower:
        assert caught_up(follower) == [3, 4]


def test_a_handler_can_stop_its_follower(client, tmp_path):
    converse(client, "ops")
    with Follower(client, tmp_path / "state") as follower:
        follower.follow(lambda change: change.event.sequence == 2 and follower.stop())
        assert caught_up(follower) == [3, 4]


def test_a_file_serves_one_purpose_and_one_run(service, client, tmp_path):
    state, ops = tmp_path / "state", Filters(channel="ops")
    converse(client, "social")
    converse(client, "ops")
    with Follower(client, state, ops) as follower:
        assert caught_up(follower) == [5, 6, 7, 8]
    with Follower(client, state, ops), pytest.raises(errors.Unavailable, match="Another run"):
        Follower(client, state, ops)
    (tmp_path / "notes").write_text("not a checkpoint")
    service.stop()
    before = service.path.read_bytes()
    for kind, path, filters in [
        (Follower, state, Filters()),
        (Replica, state, ops),
        (Follower, tmp_path / "notes", ops),
        (Replica, service.path, ops),
    ]:
        with pytest.raises(errors.InvalidInput):
            kind(client, path, filters)
    assert ((tmp_path / "notes").read_text(), service.path.read_bytes()) == ("not a checkpoint", before)


def test_a_replica_is_as_private_as_the_corpus(client, tmp_path):
    client.post("for token holders")
    usual = os.umask(0o022)
    try:
        with Replica(client, tmp_path / "state") as replica:
            replica.catch_up()
            assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("state*")} == {0o600}
    finally:
        os.umask(usual)


def test_a_closed_consumer_says_so(client, tmp_path):
    with Replica(client, tmp_path / "replica") as replica, Follower(client, tmp_path / "follower") as follower:
        messages = replica.messages()
    for late in (lambda: list(messages), replica.catch_up, lambda: caught_up(follower)):
        with pytest.raises(errors.InvalidInput, match="is closed"):
            late()


def test_a_bare_number_needs_attesting_and_the_service_must_agree(service, client, tmp_path):
    converse(client, "ops")
    for text in ("2\n", "2", '{"last_sequence": 2}'):
        (tmp_path / "old").write_text(text)
        with pytest.raises(errors.UnverifiedProvenance):
            Follower(client, tmp_path / "old")
        assert (tmp_path / "old").read_text() == text
    with pytest.raises(errors.UnverifiedProvenance):
        Follower(client, tmp_path / "state", start=2)
    right = {"corpus_id": service.identity.corpus_id, "lineage": service.identity.history_lineage}
    for sequence, attested, error in [
        (2, right | {"corpus_id": OTHER}, errors.CorpusIdentityMismatch),
        (2, right | {"lineage": OTHER}, errors.HistoryLineageMismatch),
        (5, right, errors.HistoryDiscontinuity),
    ]:
        with pytest.raises(error):
            Client(service.url).attest(sequence, **attested)
    for expected in ([3, 4], []):
        with Follower(client, tmp_path / "state", start=client.attest(2, **right)) as follower:
            assert caught_up(follower) == expected


@pytest.mark.parametrize("filters", [Filters(), Filters(channel="ops")])
def test_snapshot_and_feed_give_the_same_records(client, tmp_path, filters):
    with Replica(client, tmp_path / "early", filters) as early, Replica(client, tmp_path / "late", filters) as late:
        early.catch_up()
        for channel in ("ops", "social"):
            client.retract(converse(client, channel))
        early.catch_up()
        late.catch_up()
        assert (records(early), early.checkpoint) == (records(late), late.checkpoint)
        assert [len(kind) for kind in records(late)] == ([1, 2, 1] if filters.channel else [2, 4, 2])
        conversation = next(late.conversations())
        assert conversation.title == "Topic"
        assert [message.body for message in late.messages(conversation.conversation_id)] == ["question", "answer"]
        assert late.message(conversation.first_message_id).import_provenance.importer == "planner"


def test_the_feed_waits_for_every_category_and_the_boundary_outlives_a_restart(
    start, service, client, tmp_path, monkeypatch
):
    monkeypatch.setattr(wire, "PAGE_BYTES", 1)
    link = converse(client, "ops")
    proxy = start(Proxy, service.url, lambda path, *answer: (502, {}, b"") if "ships.json?after=3" in path else answer)
    with Replica(Client(proxy.url), tmp_path / "state") as replica:
        with pytest.raises(errors.Unavailable):
            replica.catch_up()
        assert not replica.complete
    assert not any("changes" in path for path, _ in proxy.seen)
    client.retract(link)
    client.post("later")
    proxy.tamper, proxy.seen = lambda path, *answer: answer, []
    with Replica(Client(proxy.url), tmp_path / "state") as replica:
        replica.catch_up()
        assert replica.complete and [len(kind) for kind in records(replica)] == [2, 3, 1]
    assert [path.partition("&limit")[0] for path, _ in proxy.seen[:2]] == [
        "/corpus/relationships.json?after=3&at=4",
        "/corpus/changes.json?after=4",
    ]


@pytest.mark.lengthy
def test_another_history_behind_the_url_leaves_checkpoint_and_records(start, service, client, cli, tmp_path):
    converse(client, "ops")
    behind, divergent = (raw_copy(service.path, tmp_path / name) for name in ("behind.db", "divergent.db"))
    client.post("ours")
    cli.ok("restore", service.path, tmp_path / "restored.db")
    cli.ok("fork", service.path, tmp_path / "fork.db")
    twin = start(Service, divergent)
    converse(Client(twin.url, service.token), "social")
    proxy = start(Proxy, service.url)
    with Replica(Client(proxy.url), tmp_path / "state") as replica:
        replica.catch_up()
        kept = replica.checkpoint, records(replica)
    for other, error in [
        (start(Service, tmp_path / "restored.db"), errors.HistoryLineageMismatch),
        (start(Service, tmp_path / "fork.db"), errors.CorpusIdentityMismatch),
        (start(Service, behind), errors.HistoryDiscontinuity),
        (twin, errors.HistoryDiscontinuity),
    ]:
        proxy.target = other.url
        with Replica(Client(proxy.url), tmp_path / "state") as replica:
            with pytest.raises(error):
                replica.catch_up()
            with pytest.raises(error):
                replica.rebind(other.url)
    with Replica(Client(proxy.url), tmp_path / "state") as replica:
        assert (replica.checkpoint, records(replica)) == kept


@pytest.mark.lengthy
def test_a_reconnect_to_a_divergent_copy_applies_nothing(start, service, client, following, tmp_path):
    twin = start(Service, raw_copy(service.path, tmp_path / "copy.db"))
    converse(Client(twin.url, service.token), "social")
    twin.stop()
    client.post("ours")
    seen = []
    with Follower(client, tmp_path / "state") as follower:
        running = following(follower, seen.append)
        wait_until(lambda: seen)
        service.stop()
        wait_until(lambda: follower.outage)
        start(Service, twin.path, port=service.port)
        assert isinstance(running.exception(PATIENCE), errors.HistoryDiscontinuity)
        assert (len(seen), follower.checkpoint.sequence) == (1, 1)


def test_a_follower_gives_up_when_its_token_is_revoked(start, cli, following, tmp_path):
    token = issue(tmp_path / "corpus.db")
    service = start(Service, tmp_path / "corpus.db", public=False)
    with Replica(Client(service.url, token), tmp_path / "state") as replica:
        running = following(replica)
        wait_until(lambda: replica.complete)
        cli.ok("token", service.path, "planner", "--revoke")
        assert isinstance(running.exception(PATIENCE), Unauthorized)


def test_the_largest_event_comes_through_the_stream(client, following, tmp_path):
    body, seen = "é" * (2**22 - 200), []
    with Replica(client, tmp_path / "state") as replica:
        running = following(replica, seen.extend)
        wait_until(lambda: replica.complete)
        written = client.post(body)
        wait_until(lambda: seen)
        replica.stop()
        running.result(PATIENCE)
        assert replica.message(written.message_id).body == body
