from archiver.client import Client
from archiver.corpus.creation import writing
from archiver.format.events import Message
from archiver.protocol import wire
from tests.service.running import Service, issue, raw_copy, refusal, wait_until
from tests.support.events import message


def test_ready_has_the_identity_and_no_id_and_then_ids_are_sequences(service, client):
    client.post("before")
    with service.stream() as events:
        ready = next(events)
        assert set(ready) == {"event", "data"} and ready["event"] == "ready"
        assert ready["data"]["corpus_id"] == service.identity.corpus_id
        assert ready["data"]["history_lineage"] == service.identity.history_lineage
        client.post("text\n\nid: 99\r\nevent: end\n\n")
        sent = [next(events), next(events)]
    assert [(event["id"], event["event"]) for event in sent] == [("1", "change"), ("2", "change")]
    assert [event["data"] for event in sent] == service.get("changes.json").json()["changes"]


def test_last_event_id_resumes_and_overrides_after(service, client):
    for channel in ("ops", "social", "ops"):
        client.post("x", channel=channel)
    for query, headers, first in [
        ("?after=1", {}, "2"),
        ("?after=0", {wire.LAST_EVENT_ID: "2"}, "3"),
        ("?channel=ops", {wire.LAST_EVENT_ID: "1"}, "3"),
    ]:
        with service.stream(query, headers) as events:
            assert [next(events).get("id"), next(events)["id"]] == [None, first]
    assert refusal(service.get("stream", {wire.LAST_EVENT_ID: "4"})) == (409, "history_discontinuity")
    assert refusal(service.get("stream", {wire.LAST_EVENT_ID: "abc"})) == (400, "invalid_input")


def test_what_another_program_writes_is_streamed(service):
    with service.stream() as events:
        next(events)
        with writing(service.path) as write:
            write.append(Message(**message(1)["data"]))
        assert next(events)["id"] == "1"


def test_streams_are_limited_and_one_that_is_dropped_frees_its_place(service, client, monkeypatch):
    monkeypatch.setattr(wire, "MAX_STREAMS", 1)
    with service.stream() as events:
        next(events)
        response = service.get("stream")
        assert refusal(response) == (503, "unavailable")
        assert response.headers["Retry-After"] and response.headers[wire.LINEAGE]
        client.post("still served")
        assert next(events)["id"] == "1"
    wait_until(lambda: service.request("HEAD", "corpus/stream").status == 200)


def endings(events):
    return [(event["event"], event["data"]["error"]["code"]) for event in events]


def test_a_stream_ends_when_the_lineage_changes(service, client, cli):
    doomed = client.post("secret").message_id
    with service.stream("?after=1") as events:
        next(events)
        cli.ok("remove", service.path, doomed, "--reason", "leak", "--yes")
        assert endings(events) == [("end", "lineage_unavailable")]


def test_a_stream_ends_when_a_divergent_copy_takes_the_files_place(start, service, client, tmp_path):
    twin = start(Service, raw_copy(service.path, tmp_path / "copy.db"))
    for body in ("other", "events"):
        Client(twin.url, service.token).post(body)
    twin.stop()
    client.post("ours")
    with service.stream() as events:
        assert [next(events)["event"], next(events)["id"]] == ["ready", "1"]
        twin.path.replace(service.path)
        assert endings(events) == [("end", "history_discontinuity")]


def test_a_stream_ends_when_its_token_is_revoked(start, cli, tmp_path):
    token = issue(tmp_path / "corpus.db")
    service = start(Service, tmp_path / "corpus.db", public=False)
    with service.stream(headers={"Authorization": f"Bearer {token}"}) as events:
        next(events)
        cli.ok("token", service.path, "planner", "--revoke")
        assert endings(events) == [("end", "unauthorized")]
