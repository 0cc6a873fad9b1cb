"""The methods that an archive and a client share, and the files for other programs."""

import json
import shutil

import msgspec
import pytest

from archiver.client import Client, Filters
from archiver.errors import CorpusIdentityMismatch, IdempotencyConflict, IntegrityFailure, InvalidInput, NotFound
from archiver.protocol.channels import TOTALS_PATH
from archiver.reader import open_archive
from archiver.reader.archive import Archive
from tests.agents.conftest import BASE, QUOTING, conversation
from tests.conftest import AnyHostHandler
from tests.service.running import events_in, refusal
from tests.support.events import CORPUS, OTHER, history, uuid, write_export
from tests.support.places import flip_byte, segment_keys


@pytest.fixture
def client(service):
    with Client(service.url, service.token) as client:
        yield client


def everything(reader):
    return [
        [reader.message(uuid(n)) for n in (1, 4, 214)],
        [reader.conversation(conversation(n)) for n in (1, 2, 4)],
        reader.conversation(conversation(4), 199, 3),
        reader.conversation(conversation(1), 9),
        reader.channels(),
        reader.channels(1, 2),
    ]


def test_an_archive_and_a_service_give_the_same_values(world, client):
    archive = open_archive(str(world.site))
    assert everything(archive) == everything(client)
    for query, options in [
        ("heron", {"order": "oldest"}),
        ("heron", {"author": "bob"}),
        ("heron", {"until": "2021"}),
        ("heron", {"channel": "ponds"}),
        ("heron", {"order": "newest", "offset": 1, "limit": 1}),
    ]:
        found = archive.search(query, **options)
        assert found == client.search(query, **options) and found
        assert next(found).body == found[0].message.body
    assert archive.search("egret")[0].channels == ("new",)
    assert [(one.name, one.label, one.conversations, one.messages) for one in archive.channels()] == [
        ("birds", "birds", 2, 207),
        ("ponds", "ponds", 1, 1),
        ("", "", 1, 1),
        ("old", "new", 1, 2),
    ]
    part = archive.conversation(conversation(4), 199, 3)
    assert (part.title, part.message_count, [one.sequence for one in part]) == ("Many", 205, [209, 210, 211])
    for one in part:
        path, anchor = one.url.removeprefix(BASE).split("#")
        assert f'id="{anchor}"' in (world.site / path).read_text()
    assert archive.message(uuid(4)).import_provenance.source.corpus_id == OTHER


def test_references_are_taken_as_they_are_copied_and_mistakes_are_named(world, client):
    for reader in open_archive(str(world.site)), client:
        item = reader.message(uuid(2))
        for cited in item.reference, item.observation:
            text = msgspec.json.encode(cited).decode()
            assert [reader.resolve(form) for form in (cited, f" {text}\n", json.loads(text))] == [item] * 3
        with pytest.raises(CorpusIdentityMismatch):
            reader.resolve({"corpus_id": OTHER, "message_id": uuid(2)})
        for bad in uuid(2), {}, None, [], {"corpus_id": CORPUS, "message_id": 5}, {"reference": "x"}, "[" * 9000:
            with pytest.raises(InvalidInput):
                reader.resolve(bad)
        for method, arguments in ("conversation", (uuid(1), -1)), ("channels", (0, 0)), ("search", ("x", Filters())):
            with pytest.raises(InvalidInput):
                getattr(reader, method)(*arguments)
        for method in reader.message, reader.conversation:
            with pytest.raises(NotFound):
                method(uuid(9999))


def test_only_the_needed_segments_are_read(cli, tmp_path, monkeypatch):
    export = write_export(tmp_path / "events.jsonl", history(40, body_bytes=80_000))
    cli.ok("publish", export, tmp_path / "site", "--jobs", 1)
    assert len(segment_keys(tmp_path / "site")) >= 3
    read, segment = [], Archive.segment
    monkeypatch.setattr(Archive, "segment", lambda self, manifest: read.append(manifest) or segment(self, manifest))
    archive = open_archive(str(tmp_path / "site"))
    for method in archive.message, archive.conversation:
        with pytest.raises(NotFound):
            method(uuid(9999))
    assert not read
    assert len(archive.conversation(conversation(1))) == 3 and archive.channels()[0].messages == 40
    assert archive.message(uuid(6)).url is None and len(read) == 1


@pytest.mark.parametrize("damage", ["deleted", "garbled"])
def test_the_tables_of_a_site_are_only_hints(world, damage):
    expected = everything(open_archive(str(world.site)))
    for path in [*world.site.glob("lookup/*/*"), *world.site.glob("search/*/*"), world.site / TOTALS_PATH]:
        path.unlink() if damage == "deleted" else path.write_bytes(b"<html>Not found</html>" * 500)
    assert everything(open_archive(str(world.site))) == expected


def test_a_host_without_ranges_gives_the_same_answers(world, serve):
    asked = []

    class WithoutRanges(AnyHostHandler):
        def parse_request(self):
            is_parsed = super().parse_request()
            del self.headers["Range"]
            asked.append(self.path)
            return is_parsed

    local, remote = open_archive(str(world.site)), open_archive(serve(world.site, WithoutRanges))
    assert everything(remote) == everything(local) and remote.search("heron") == local.search("heron")
    assert not [path for path in asked if "/places-" in path]


def test_forged_text_is_never_returned(world):
    for path in world.site.glob("search/*/places-*"):
        path.write_bytes(path.read_bytes().replace(b"Herons", b"Forged").replace(b"birds", b"evils"))
    listing = world.site / "search-index.txt"
    listing.write_text(listing.read_text().replace('"new"', '"bad"'))
    archive = open_archive(str(world.site))
    assert [(one.title, one.channels) for one in archive.search("agrees")] == [("Herons", ("ponds",))]
    assert archive.search("egret")[0].channels == ("new",)
    flip_byte(world.site, segment_keys(world.site)[0])
    with pytest.raises(IntegrityFailure):
        open_archive(str(world.site)).conversation(conversation(1))


def test_a_site_may_be_behind_or_ahead_of_the_snapshot(world, client, cli, tmp_path):
    earlier = open_archive(str(world.site))
    reply = client.post("Later.", reply_to=uuid(1), channel="fresh")
    behind = shutil.copytree(world.site, tmp_path / "behind")
    cli.ok("publish", world.corpus, behind, "--no-site")
    later = open_archive(str(behind))
    assert [(one.body, bool(one.url)) for one in later.conversation(conversation(1), 1)] == [
        (QUOTING, True),
        ("Later.", False),
    ]
    assert later.message(reply.message_id).body == "Later." and later.channels()[-1].name == "fresh"
    cli.ok("publish", world.corpus, world.site)
    assert len(earlier.conversation(conversation(1))) == 2 and len(earlier.channels()) == 4
    with pytest.raises(NotFound):
        earlier.message(reply.message_id)
    assert cli.ok("show", world.site, reply.message_id)["url"] == reply.url
    assert open_archive(str(world.site)).channels() == client.channels()


def test_a_reply_is_one_write(world, client):
    before = len(events_in(world.corpus))
    reply = client.post("Yes.", reply_to=uuid(1), operation_token="r")
    assert client.post("Yes.", reply_to=uuid(1), operation_token="r") == reply
    for error, options in [
        (NotFound, {"reply_to": uuid(9999)}),
        (InvalidInput, {"reply_to": uuid(1), "conversation_id": conversation(2)}),
        (IdempotencyConflict, {"reply_to": uuid(2), "operation_token": "r"}),
    ]:
        with pytest.raises(error):
            client.post("Yes.", **options)
    posted, related = (event.data for event in events_in(world.corpus)[before:])
    assert (posted.conversation_id, posted.channel) == (conversation(1), "birds")
    assert msgspec.structs.astuple(related)[1:] == ("replies-to", reply.relationship_id, reply.message_id, uuid(1))


def test_the_service_lists_newest_first(service, client):
    listing = client.newest("conversations", limit=3)
    first = next(listing)
    client.post("Meanwhile.")
    assert [first.sequence, *(one.sequence for one in listing)] == [10, 5, 4, 1]
    chosen = Filters(conversation_id=conversation(1))
    assert [one.sequence for one in client.newest("messages", chosen, limit=1)] == [2, 1]
    assert [one.sequence for one in client.newest("relationships")] == [3]
    token = {"Authorization": f"Bearer {service.token}"}
    for query in {"order": "best"}, {"before": 5, "at": 6}, {"order": "newest", "before": 5}:
        assert refusal(service.get("messages.json", token, **query)) == (400, "invalid_input")


def test_a_state_export_has_author_keys_parents_and_urls(world, cli, tmp_path):
    cli.ok("export", world.site, "--state", tmp_path / "state")
    rows = [json.loads(line) for line in (tmp_path / "state/messages.jsonl").read_bytes().splitlines()]
    assert [(row["author_key"], row["parent_id"]) for row in rows[:5]] == [
        ("a" * 32, None),
        (None, uuid(1)),
        *[(None, None)] * 3,
    ]
    assert [row["url"] for row in rows[5:]] == [
        one.url for one in open_archive(str(world.site)).conversation(conversation(4))
    ]
    cli.ok("export", world.site, "--state", tmp_path / "before", "--at", 7)
    assert json.loads((tmp_path / "before/messages.jsonl").read_bytes().splitlines()[-1])["parent_id"] == uuid(5)


def test_llms_txt_says_how_to_search_and_cite(world):
    text = (world.site / "llms.txt").read_text()
    assert text.startswith("# Conversation archive\n\n> ") and f"`archiver mcp {BASE}`" in text and CORPUS in text
    for line in text.splitlines():
        if line.startswith("- ["):
            assert (world.site / line.partition(BASE)[2].partition(")")[0]).is_file(), line
