"""The methods that an archive and a client share, and the files for other programs."""

import json
import shutil
from functools import partial
from itertools import islice

import msgspec
import pytest

from archiver.client import Client, Filters
from archiver.errors import (
    CorpusIdentityMismatch,
    IdempotencyConflict,
    IntegrityFailure,
    InvalidInput,
    NotFound,
    Unavailable,
)
from archiver.protocol.channels import TOTALS_PATH
from archiver.reader import MessageItem, open_archive
from archiver.reader.archive import Archive
from tests.agents.conftest import BASE, QUOTING, conversation
from tests.conftest import AnyHostHandler
from tests.service.running import Service, events_in, issue, refusal
from tests.support.events import CORPUS, OTHER, history, message, relationship, retraction, uuid, write_export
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


@pytest.mark.lengthy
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
        for grouped in False, True:
            found = archive.search(query, grouped=grouped, **options)
            assert found and list(found) == list(client.search(query, grouped=grouped, **options))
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


def test_search_is_an_iterator_over_every_matching_message(world, client):
    """The first release's manual shows it so, with `limit` as the size of a page."""
    for search in partial(open_archive(world.site).search, grouped=False), client.search:
        found = search("swift", Filters(channel="birds"), 50)
        first = next(found)
        batches = list(iter(lambda found=found: list(islice(found, 100)), []))
        assert list(map(len, batches)) == [100, 100, 4]
        assert sorted(one.sequence for batch in ([first], *batches) for one in batch) == list(range(10, 215))
        assert (found[0], found[-1], len(found), found.total) == (first, batches[-1][-1], 205, 205)

        chosen = search("heron", filters=Filters(conversation_id=conversation(1)), limit=1, order="oldest")
        assert [(one.title, one.conversation_title) for one in chosen] == [("Herons", "Herons"), (None, "Herons")]
        for one in search("heron"):
            assert isinstance(one, MessageItem)
            assert msgspec.structs.asdict(client.message(one.message_id)).items() <= msgspec.structs.asdict(one).items()
        assert not search("zyzzyva") and next(search("zyzzyva"), None) is None
        page = search("swift OR heron", limit=2, order="newest", grouped=True)
        assert len(page) == 2 and list(page) == list(page) == [page[0], page[1]]


def test_a_search_goes_on_where_a_failure_stopped_it(world, client, monkeypatch):
    def fail(*_):
        raise Unavailable("The network is down.")

    archive = open_archive(world.site)
    for reader, owner, method in (archive, archive.finder, "item"), (client, client.endpoint, "ask"):
        found = reader.search("heron", limit=1, order="oldest", grouped=False)
        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(owner, method, fail)
            found[2]
        assert [one.sequence for one in found] == [one.sequence for one in client.search("heron", order="oldest")]


@pytest.mark.lengthy
def test_a_conversation_gives_each_parent_wherever_it_was_asserted(cli, start, tmp_path, monkeypatch):
    def filler(first):
        return [message(n, n, body="x" * 400_000) for n in range(first, first + 4)]

    events = [
        message(1), message(2), relationship(3, 2, 1), message(4), relationship(5, 4, 1), message(6), message(7),
        relationship(8, 7, 1, kind="cites"), *filler(10), *filler(14), *filler(18),
        retraction(30, 5), relationship(31, 4, 2), relationship(32, 6, 10), relationship(33, 2, 4),
    ]  # fmt: skip
    cli.ok("restore", write_export(tmp_path / "events.jsonl", events), path := tmp_path / "corpus.db")
    cli.ok("publish", path, site := tmp_path / "site", "--jobs", 1)
    service = start(Service, path, issue(path))
    client, expected = Client(service.url, service.token), {uuid(2): uuid(1), uuid(4): uuid(2), uuid(6): uuid(10)}
    read, segment = [], Archive.segment
    monkeypatch.setattr(Archive, "segment", lambda self, manifest: read.append(manifest) or segment(self, manifest))
    for reader in open_archive(site), client:
        assert reader.conversation(conversation(1)).parents == expected
        assert reader.conversation(conversation(1), 2, 1).parents == {uuid(4): uuid(2)}
    assert len(read) == 2 < len(segment_keys(site))

    client.retract(uuid(3))
    cli.ok("publish", path, site, "--no-site")
    expected[uuid(2)] = uuid(4)
    assert open_archive(site).conversation(conversation(1)).parents == expected
    (site / TOTALS_PATH).unlink()
    for reader in open_archive(site), client:
        assert reader.conversation(conversation(1)).parents == expected


def test_references_are_taken_as_they_are_copied_and_mistakes_are_named(world, client):
    for reader in open_archive(str(world.site)), client:
        item = reader.message(uuid(2))
        for cited in item.reference, item.observation:
            text = msgspec.json.encode(cited).decode()
            assert [reader.resolve(form) for form in (cited, f" {text}\n", json.loads(text))] == [item] * 3
        assert reader.resolve(item) == reader.resolve(reader.search("agrees")[0]) == item
        with pytest.raises(CorpusIdentityMismatch):
            reader.resolve({"corpus_id": OTHER, "message_id": uuid(2)})
        for bad in uuid(2), {}, None, [], {"corpus_id": CORPUS, "message_id": 5}, {"reference": "x"}, "[" * 9000:
            with pytest.raises(InvalidInput):
                reader.resolve(bad)
        for method, arguments in ("conversation", (uuid(1), -1)), ("channels", (0, 0)), ("search", ("x", 5)):
            with pytest.raises(InvalidInput):
                getattr(reader, method)(*arguments)
        for method in reader.message, reader.conversation:
            with pytest.raises(NotFound):
                method(uuid(9999))


@pytest.mark.lengthy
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
    assert [(one.conversation_title, one.channels) for one in archive.search("agrees")] == [("Herons", ("ponds",))]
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
