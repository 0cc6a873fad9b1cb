import json
import subprocess
import sys
from uuid import UUID

import pytest

from archiver import errors
from archiver.client import Client, Filters, Reference
from archiver.protocol import wire
from tests.service.running import Proxy, Service, events_in, issue
from tests.support.events import OTHER, uuid


def test_the_client_needs_no_extra():
    script = "import sys, archiver.history.sources.feed; sys.exit(bool({'starlette', 'uvicorn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_write_whose_answer_is_lost_happens_once(start, service):
    lost = []

    def lose_two(path, *answer):
        if path.endswith("/conversations") and len(lost) < 2:
            lost.append(answer)
            return 502, {}, b"Bad Gateway"
        return answer

    assert Client(start(Proxy, service.url, lose_two).url, service.token).post("once").sequence == 1
    assert (len(lost), len(events_in(service.path))) == (2, 1)


def test_a_write_with_no_answer_names_the_token_that_makes_a_repeat_safe(start, service, client):
    proxy = start(Proxy, service.url, lambda path, *answer: (504, {}, b"") if answer[0] == 201 else answer)
    with pytest.raises(errors.Unavailable) as caught:
        Client(proxy.url, service.token).post("once")
    assert client.post("once", operation_token=caught.value.details["operation_token"]).sequence == 1


def test_ids_may_be_spelt_any_way_but_text_must_be_text(service, client):
    for body in (b"bytes", "\ud800", None, object()):
        with pytest.raises(errors.InvalidInput, match="Nothing was sent"):
            client.post(body)
    first = client.post("one")
    assert client.relate(UUID(first.message_id), "amends", first.message_id.upper()).sequence == 2
    assert len(client.changes(filters=Filters(conversation_id=first.conversation_id.upper())).items) == 2


def test_an_operation_token_may_be_a_uuid(client):
    assert client.post("once", operation_token=UUID(OTHER)) == client.post("once", operation_token=OTHER)


def test_a_mistaken_argument_is_the_callers_fault(client):
    known = {"corpus_id": client.identity.corpus_id, "lineage": client.identity.history_lineage}
    for mistake in (
        lambda: client.attest(None, **known),
        lambda: client.attest("", **known),
        lambda: client.items("message", client.snapshot()),
        lambda: client.changes(filters=Filters(channel=["ops", "social"])),
        lambda: list(client.search("\udcff")),
    ):
        with pytest.raises(errors.InvalidInput):
            mistake()


def test_the_first_identity_is_held_to(start, service, tmp_path):
    proxy = start(Proxy, service.url)
    client = Client(proxy.url, service.token)
    client.post("one")
    other = start(Service, tmp_path / "other.db", issue(tmp_path / "other.db"))
    proxy.target = other.url
    for call in (client.snapshot, client.changes, lambda: client.post("two"), lambda: list(client.search("x"))):
        with pytest.raises(errors.CorpusIdentityMismatch):
            call()
    assert events_in(other.path) == []


def editing(edit):
    def tamper(path, status, headers, body):
        if "changes.json" not in path:
            return status, headers, body
        page = json.loads(body)
        edit(headers, page)
        return status, headers, json.dumps(page).encode()

    return tamper


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda headers, page: headers.clear(), errors.UnverifiedProvenance),
        (lambda headers, page: headers.update({"x-corpus-lineage": OTHER}), errors.HistoryLineageMismatch),
        (lambda headers, page: page.update(corpus_id=OTHER), errors.IntegrityFailure),
        (lambda headers, page: page.update(after=1), errors.IntegrityFailure),
        (lambda headers, page: page.update(filters={"channel": "ops"}), errors.IntegrityFailure),
        (lambda headers, page: page.update(changes=[], next="changes.json"), errors.IntegrityFailure),
        (lambda headers, page: page["changes"].reverse(), errors.IntegrityFailure),
        (lambda headers, page: page["changes"].pop(1), errors.IntegrityFailure),
        (lambda headers, page: page["changes"].pop(), errors.IntegrityFailure),
        (lambda headers, page: page["changes"].append(page["changes"][-1]), errors.IntegrityFailure),
        (lambda headers, page: page["changes"][1]["event"]["data"].update(body="!"), errors.IntegrityFailure),
        (lambda headers, page: page["changes"][1]["event"].update(extra=1), errors.IntegrityFailure),
    ],
)
@pytest.mark.lengthy
def test_a_faulty_page_is_refused_whole(start, service, client, edit, error):
    for body in "abc":
        client.post(body)
    proxy = start(Proxy, service.url, editing(lambda headers, page: None))
    assert len(Client(proxy.url).changes().items) == 3
    proxy.tamper = editing(edit)
    with pytest.raises(error):
        Client(proxy.url).changes()


def test_a_checkpoint_is_refused_in_any_other_context(client):
    ops = Filters(channel="ops")
    client.post("one", channel="ops")
    early = client.snapshot()
    client.post("two")
    late = client.snapshot()
    filtered, paged = client.changes(filters=ops).checkpoint, client.items("messages", early).checkpoint
    assert (filtered.sequence, paged.sequence) == (2, 1)
    assert client.changes(filtered, ops).items == client.items("messages", early, paged).items == []
    for misuse in (
        lambda: client.changes(filtered),
        lambda: client.changes(filtered, ops, late),
        lambda: client.changes(paged, boundary=early),
        lambda: client.items("conversations", early, paged),
        lambda: client.items("messages", late, paged),
        lambda: client.items("messages", early, paged, ops),
    ):
        with pytest.raises(errors.InvalidInput, match="belongs to"):
            misuse()
    with pytest.raises(errors.UnverifiedProvenance):
        client.changes(0)


@pytest.mark.lengthy
def test_a_reference_resolves_in_its_own_corpus_alone(start, service, client, cli, tmp_path):
    reference = client.post("one").reference
    cli.ok("fork", service.path, tmp_path / "fork.db")
    cli.ok("restore", service.path, tmp_path / "restored.db")
    fork, restored = (start(Service, tmp_path / name) for name in ("fork.db", "restored.db"))
    of_fork = Client(fork.url)
    for _ in ("before it knows the fork's identity", "and after"):
        with pytest.raises(errors.CorpusIdentityMismatch):
            of_fork.resolve(reference)
        assert of_fork.message(reference.message_id).reference != reference
    observation = Client(restored.url).resolve(reference).observation
    assert (observation.reference, observation.history_lineage) == (reference, restored.identity.history_lineage)
    with pytest.raises(errors.NotFound):
        client.resolve(Reference(corpus_id=reference.corpus_id, message_id=uuid(1)))
    with pytest.raises(errors.HistoryLineageMismatch):
        client.rebind(restored.url)
    assert client.url == service.url


def test_a_redirect_is_not_followed(start, service):
    target = start(Proxy, service.url)
    moved = start(Proxy, service.url, lambda path, *_: (307, {"Location": target.url + path[1:]}, b""))
    with pytest.raises(errors.Unavailable, match="redirects"):
        Client(moved.url, service.token).snapshot()
    assert target.seen == []


def test_unusable_urls_and_tokens_are_refused_without_being_repeated(service):
    for url, token in [
        ("http://me:hush@127.0.0.1/", None),
        ("http://127.0.0.1/?token=hush", None),
        ("http://127.0.0.1:hush/", None),
        ("hush", None),
        (service.url, "hush\nX: y"),
    ]:
        with pytest.raises(errors.InvalidInput) as caught:
            Client(url, token)
        assert "hush" not in str(caught.value)
    for pasted in (service.url.rstrip("/"), f"{service.url}corpus/changes.json", f"{service.url}corpus/stream"):
        assert Client(pasted, f"{service.token}\r\n").post("x")


def test_a_proxy_in_the_environment_is_not_used_for_loopback(start, service, monkeypatch):
    proxy = start(Proxy, service.url)
    monkeypatch.setenv("http_proxy", proxy.url)
    Client(service.url, service.token).post("x")
    assert proxy.seen == []


def test_an_endless_answer_is_cut_off(client, monkeypatch):
    client.post("x" * 5000)
    monkeypatch.setattr(wire, "MAX_ANSWER_BYTES", 4000)
    with pytest.raises(errors.IntegrityFailure, match="4,000 bytes"):
        client.changes()
