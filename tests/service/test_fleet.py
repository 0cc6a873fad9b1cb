"""`archiver serve` in a process of its own, with writers, followers and a publisher at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from archiver import errors
from archiver.client import Client, Follower, Replica
from archiver.reader import open_archive
from tests.service.running import PATIENCE, Process, events_in, issue, wait_until

pytestmark = pytest.mark.slow

WRITERS = 8


def insist(call, *arguments, **options):
    """As an agent does while the service restarts: the same operation token, until there is an answer."""
    answers = []

    def attempt():
        try:
            answers.append(call(*arguments, **options))
        except errors.Unavailable:
            return False
        return True

    wait_until(attempt)
    return answers[0]


def test_no_event_is_lost_doubled_or_out_of_order_across_a_kill(start, following, cli, tmp_path):
    path, public = tmp_path / "corpus.db", tmp_path / "public"
    tokens = [issue(path, f"agent-{number}") for number in range(WRITERS)]
    served = start(Process, path, "--public")
    url, enough, acknowledged, seen = served.url, threading.Event(), [], []

    def write(token):
        client, step, conversation_id = Client(url, token), 0, None
        while not enough.wait(0.002):
            written = insist(client.post, str(step), conversation_id=conversation_id, operation_token=f"step-{step}")
            acknowledged.append((written.sequence, written.message_id))
            step, conversation_id = step + 1, written.conversation_id

    def more_writes():
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 60)

    with (
        Follower(Client(url), tmp_path / "follower") as follower,
        Replica(Client(url), tmp_path / "replica") as replica,
        ThreadPoolExecutor(WRITERS) as threads,
    ):
        writers = [threads.submit(write, token) for token in tokens]
        try:
            readers = [following(follower, lambda change: seen.append(change.event))]
            more_writes()
            readers.append(following(replica))
            for _ in range(2):
                cli.ok("publish", url, public, "--no-site", "--jobs", 1)
                more_writes()
                served.stop()
                served = start(Process, path, "--public", port=served.port)
                more_writes()
        finally:
            enough.set()
        for writer in writers:
            writer.result(PATIENCE)
        events = events_in(path)
        for consumer, reader in zip((follower, replica), readers, strict=True):
            wait_until(lambda consumer=consumer: consumer.checkpoint.sequence == len(events))
            consumer.stop()
            reader.result(PATIENCE)
        assert [(message.sequence, message.message_id) for message in replica.messages()] == sorted(acknowledged)

    assert [(event.sequence, event.data.message_id) for event in events] == sorted(acknowledged)
    for number in range(WRITERS):
        steps = [int(event.data.body) for event in events if event.data.author == f"agent-{number}"]
        assert steps == list(range(len(steps))) != []
    cli.ok("publish", url, public, "--no-site")
    cli.ok("verify", public, "--history")
    assert seen == events == [record.event for record in open_archive(str(public)).records()]


def test_a_restore_behind_the_same_url_stops_everyone_who_knew_the_old_lineage(start, following, cli, tmp_path):
    path, public = tmp_path / "corpus.db", tmp_path / "public"
    token = issue(path)
    served = start(Process, path, "--public")
    writer = Client(served.url, token)
    writer.post("kept")
    cli.ok("backup", path, tmp_path / "backup.db")
    writer.post("lost")
    old = cli.ok("publish", served.url, public, "--no-site")["history_lineage"]
    with Replica(Client(served.url), tmp_path / "replica") as replica:
        running = following(replica)
        wait_until(lambda: replica.complete)
        path.unlink()
        cli.ok("restore", tmp_path / "backup.db", path)
        wait_until(lambda: isinstance(replica.outage, errors.LineageUnavailable))
        with pytest.raises(errors.LineageUnavailable):
            writer.post("too early")
        served.stop()
        served = start(Process, path, "--public", port=served.port)
        assert isinstance(running.exception(PATIENCE), errors.HistoryLineageMismatch)
        assert (replica.checkpoint.history_lineage, replica.checkpoint.sequence) == (old, 2)
        assert [message.body for message in replica.messages()] == ["kept", "lost"]
    with pytest.raises(errors.HistoryLineageMismatch):
        writer.post("into the wrong history")
    Client(served.url, token).post("anew")
    cli.fails(6, "history_lineage_mismatch", "publish", served.url, public)
    cli.ok("publish", served.url, public, "--supersede", old, "--no-site")
    assert [record.event.data.body for record in open_archive(str(public)).records()] == ["kept", "anew"]


def test_a_move_to_another_port_is_followed_only_on_request(start, cli, tmp_path):
    path, state, seen = tmp_path / "corpus.db", tmp_path / "follower", []
    token = issue(path)
    old, new = start(Process, path, "--public"), start(Process, path, "--public")
    writer = Client(old.url, token)
    writer.post("before")
    cli.ok("publish", old.url, tmp_path / "public", "--no-site")
    with Follower(Client(old.url), state) as follower:
        follower.catch_up(seen.append)
    old.stop()
    writer.rebind(new.url)
    writer.post("after")
    with Follower(Client(new.url), state) as follower:
        with pytest.raises(errors.InvalidInput, match="rebind"):
            follower.catch_up(seen.append)
        follower.rebind(new.url)
    with Follower(Client(new.url), state) as follower:
        follower.catch_up(seen.append)
    assert [change.event.data.body for change in seen] == ["before", "after"]
    assert cli.ok("publish", new.url, tmp_path / "public")["new_events"] == 1
