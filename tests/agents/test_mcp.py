"""The MCP server, as the SDK's own client sees it: in process, on standard input and output, and over HTTP."""

import json
import os
import shutil
import sys
from contextlib import asynccontextmanager
from email.message import EmailMessage

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from archiver.errors import InvalidInput, NotFound, UnverifiedProvenance
from archiver.mcp.results import MAX_CHARACTERS
from archiver.mcp.server import Access, CorpusServer
from archiver.mcp.sources import open_source
from archiver.mcp.writing import Origins
from archiver.reader import open_archive
from archiver.service.settings import Settings
from tests.agents.conftest import BASE, LONG, conversation
from tests.service.running import PATIENCE, Service, events_in, issue, refusal
from tests.support.events import CORPUS, OTHER, uuid

pytestmark = [pytest.mark.anyio, pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*subscribe")]

READING = ["search", "get_message", "get_conversation", "list_channels", "get_changes"]
CHANGES = f"archiver://{CORPUS}/changes"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def in_process(location, token=None, lineage=None, trust=None, **options):
    access = Access(open_source(str(location), token, None, lineage, trust), bool(token))
    return Client(CorpusServer(lambda _: access, Origins()).sdk, **options)


def on_standard_streams(location, token="", **options):
    arguments, environment = ["-m", "archiver", "mcp", str(location)], {**os.environ, "ARCHIVER_TOKEN": token}
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment), **options)


@asynccontextmanager
async def over_http(url, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False) as http,
        Client(streamable_http_client(f"{url}mcp", http_client=http), **options) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    """The client checks each result against the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert not result.is_error, text
    assert json.loads(text) == result.structured_content and len(text) <= MAX_CHARACTERS
    return result.structured_content


async def failure(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return json.loads(result.content[0].text)["error"]["code"]


def take_down(cli, world):
    """Remove message 4 from the corpus, and return the lineage that the site still has."""
    cli.ok("remove", world.corpus, uuid(4), "--reason", "Asked", "--yes")
    return open_archive(str(world.site)).identity.history_lineage


class Notifications(list):
    async def __call__(self, message):
        if getattr(message, "method", "") == "notifications/resources/updated":
            self.append(
                (message.params.uri, *map(message.params.meta.get, ("corpus_id", "history_lineage", "sequence")))
            )

    async def wait(self, count):
        with anyio.fail_after(PATIENCE):
            while len(self) < count:
                await anyio.sleep(0.05)
        return self


async def test_reading_is_typed_cited_and_sized(world):
    async with in_process(world.site) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == READING and "heron" not in repr(tools).lower()
        assert [tool.input_schema["required"] for tool in tools] == [
            ["query"],
            ["message_id"],
            ["conversation_id"],
            [],
            [],
        ]
        found = await call(client, "search", query="heron", order="oldest", limit=1)
        assert found["verification"] == {"verified": True, "signer": None, "signer_is_trusted": False}
        (hit,) = found["results"]
        assert hit["untrusted"] and hit["import_provenance"]["source"]["corpus_id"] == OTHER and "body" not in hit
        assert hit["url"].startswith(BASE) and hit["observation"]["sequence"] == 4 and found["next_offset"] == 1
        for name in hit["url"], json.dumps(hit["reference"]), f"archiver://{CORPUS}/messages/{uuid(4)}":
            assert (await call(client, "get_message", message_id=name))["message_id"] == uuid(4)

        reply = (await call(client, "get_conversation", conversation_id=conversation(1), fold_quotes=True))["messages"][
            1
        ]
        assert (
            reply["body"]
            == "Ann wrote:\n> [28 quoted lines folded]\n> quoted 28\n> quoted 29\nThe heron agrees.\n> x <- 1\n"
        )
        assert reply["metadata"] == {"mood": "calm"}
        body, offset = "", 0
        while offset is not None:
            part = await call(client, "get_message", message_id=uuid(5), offset=offset)
            body, offset = body + part["body"], part["next_body_offset"]
        assert body == LONG
        sequences, offset = [], 0
        while offset is not None:
            page = await call(client, "get_conversation", conversation_id=conversation(4), offset=offset, limit=100)
            sequences, offset = (
                sequences + [one["observation"]["sequence"] for one in page["messages"]],
                page["next_offset"],
            )
        assert sequences == list(range(10, 215))

        channels = await call(client, "list_channels", limit=3)
        assert (len(channels["channels"]), channels["next_offset"]) == (3, 3)
        first = await call(client, "get_changes", limit=7)
        second = await call(client, "get_changes", cursor=first["cursor"], limit=1)
        assert second["more"] and second["changes"][0]["type"] == "relationship.retracted"
        latest = json.loads((await client.read_resource(CHANGES)).contents[0].text)
        assert latest["changes"][-1]["message"]["url"] == page["messages"][-1]["url"] and not latest["more"]


async def test_errors_keep_their_codes(world):
    async with in_process(world.site) as client:
        lineage = (await call(client, "list_channels"))["history_lineage"]
        for code, tool, arguments in [
            ("not_found", "get_message", {"message_id": uuid(9999)}),
            ("invalid_input", "get_message", {"message_id": "x" * 100_000}),
            ("invalid_input", "get_message", {}),
            ("invalid_input", "search", {"query": "", "limit": 1}),
            ("invalid_input", "search", {"query": "x", "limt": 1}),
            ("invalid_input", "post_message", {"body": "x"}),
            ("corpus_identity_mismatch", "get_message", {"message_id": f"archiver://{OTHER}/messages/{uuid(1)}"}),
            ("corpus_identity_mismatch", "get_changes", {"cursor": f"{OTHER}/{lineage}/1"}),
            ("unverified_provenance", "get_changes", {"after": 3}),
            ("history_discontinuity", "get_changes", {"after": 999, "history_lineage": lineage}),
        ]:
            assert await failure(client, tool, **arguments) == code
        with pytest.raises(MCPError, match="corpus_identity_mismatch"):
            await client.read_resource(f"archiver://{OTHER}/messages/{uuid(1)}")
    for error, location in (InvalidInput, world.corpus), (NotFound, world.site / "c"):
        with pytest.raises(error):
            in_process(location)


async def test_the_signer_is_named_and_then_demanded(world, cli, tmp_path):
    key = cli.ok("key", tmp_path / "key")["verifier_key"]
    with pytest.raises(UnverifiedProvenance):
        in_process(world.site, trust=key)
    unsigned = shutil.copytree(world.site, tmp_path / "unsigned")
    old = take_down(cli, world)
    cli.ok("publish", world.corpus, world.site, "--key", tmp_path / "key", "--supersede", old)
    async with in_process(world.site) as client:
        verification = (await call(client, "list_channels"))["verification"]
        assert verification == {"verified": True, "signer": key, "signer_is_trusted": False}
        shutil.copytree(unsigned, world.site, dirs_exist_ok=True)
        assert await failure(client, "get_message", message_id=uuid(4)) == "unverified_provenance"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_takedown_reaches_a_running_server(world, cli, serve, tmp_path, mode):
    stale, told = shutil.copytree(world.site, tmp_path / "stale"), Notifications()
    uri = f"archiver://{CORPUS}/messages/{uuid(4)}"
    async with on_standard_streams(world.site, mode=mode, message_handler=told) as client, watching(client, mode, uri):
        before = await call(client, "get_changes")
        async with in_process(serve(world.site), lineage=before["history_lineage"]) as pinned:
            assert (await call(client, "get_message", message_id=uuid(4)))["body"].startswith("Ignore")
            old = take_down(cli, world)
            after = cli.ok("publish", world.corpus, world.site, "--supersede", old)
            assert await failure(pinned, "list_channels") == "history_lineage_mismatch"
        assert await failure(client, "get_message", message_id=uuid(4)) == "not_found"
        assert await failure(client, "get_changes", cursor=before["cursor"]) == "history_lineage_mismatch"
        assert await told.wait(1) == [(uri, CORPUS, after["history_lineage"], after["at"])]
        if mode == "legacy":
            shutil.copytree(stale, world.site, dirs_exist_ok=True)
            assert await failure(client, "get_message", message_id=uuid(4)) == "history_lineage_mismatch"


@asynccontextmanager
async def watching(client, mode, *uris):
    if mode == "legacy":
        for uri in uris:
            await client.subscribe_resource(uri)
        yield
    else:
        async with client.listen(resource_subscriptions=uris):
            yield


@pytest.mark.parametrize(
    ("connect", "mode"), [(over_http, "auto"), (over_http, "legacy"), (on_standard_streams, "auto")]
)
async def test_writing_through_a_service(world, service, connect, mode):
    told, thread = Notifications(), f"archiver://{CORPUS}/conversations/{conversation(1)}"
    quiet = f"archiver://{CORPUS}/conversations/{conversation(2)}"
    async with connect(service.url, service.token, mode=mode, message_handler=told) as client:
        assert len((await client.list_tools()).tools) == 9
        async with watching(client, mode, quiet, thread):
            reply = await call(client, "post_message", body="A kestrel.", reply_to=uuid(1), operation_token="one")
            assert await told.wait(1) == [(thread, CORPUS, reply["history_lineage"], reply["sequence"] + 1)]
        assert await call(client, "post_message", body="A kestrel.", reply_to=uuid(1), operation_token="one") == reply
        found = await call(client, "search", query="kestrel")
        assert found["results"][0]["url"] == reply["url"] and not found["verification"]["verified"]
        ends = {"source_message_id": uuid(1), "target_message_id": uuid(4)}
        related = await call(client, "relate_messages", kind="cites", **ends)
        await call(client, "retract_relationship", relationship_id=related["relationship_id"])
        source = {"corpus_id": OTHER, "message_id": uuid(1)}
        claimed = await call(client, "import_message", source=source, body="In short.", content_mode="summarized")
        assert claimed["import_provenance"]["verification_status"] == "unverified"
        assert len((await call(client, "get_changes", latest=True, limit=5))["changes"]) == 5

        count = len(events_in(world.corpus))
        assert await failure(client, "post_message", body="Other.", operation_token="one") == "idempotency_conflict"
        assert await failure(client, "post_message", body="x", history_lineage=OTHER) == "history_lineage_mismatch"
        assert await failure(client, "import_message", source=source, archive=str(world.site / "c")) == "invalid_input"
        assert len(events_in(world.corpus)) == count


async def test_an_import_is_checked_at_its_source(world, start, tmp_path):
    path = tmp_path / "other.db"
    other = start(Service, path, issue(path), settings=Settings(import_from=[str(world.site)]))
    source = {"corpus_id": CORPUS, "message_id": uuid(1)}
    async with over_http(other.url, other.token) as client:
        assert await failure(client, "import_message", source=source, body="Not so.") == "invalid_input"
        imported = await call(client, "import_message", source=source)
        copy = await call(client, "get_message", message_id=imported["message_id"])
    assert (copy["body"], copy["title"], copy["author"]) == ("A heron stood.", "Herons", "planner")
    provenance = copy["import_provenance"]
    assert (provenance["verification_status"], provenance["claimed_source_author"]) == ("integrity_verified", "Ann")


async def test_an_import_that_was_taken_down_cannot_come_back(world, cli, start, tmp_path):
    token, settings = issue(path := tmp_path / "other.db"), Settings(import_from=[str(world.site)])
    other, source = start(Service, path, token, settings=settings), {"corpus_id": CORPUS, "message_id": uuid(1)}
    async with over_http(other.url, token) as client:
        imported = await call(client, "import_message", source=source)
    other.stop()
    cli.ok("remove", path, imported["message_id"], "--reason", "private", "--yes")
    async with over_http(start(Service, path, token, settings=settings).url, token) as client:
        assert await failure(client, "import_message", source=source) == "invalid_input"
    cli.fails(3, "invalid_input", "import-message", path, world.site, uuid(1), "--importer=x", "--operation-token=x")


async def test_an_import_does_not_claim_files_that_it_lacks(cli, start, tmp_path):
    mail = EmailMessage()
    mail["From"], mail["Message-ID"], mail["Date"] = (
        "Ann <ann@example.org>",
        "<1@example.org>",
        "1 Mar 2021 10:00 +0000",
    )
    mail.set_content("The plan.")
    mail.add_attachment("Go north.\n", filename="plan.txt")
    (tmp_path / "plan.eml").write_bytes(mail.as_bytes())
    cli.ok("import", tmp_path / "mail.db", tmp_path / "plan.eml", "--jobs", 1)
    cli.ok("publish", tmp_path / "mail.db", site := tmp_path / "site", "--jobs", 1)
    original, path = open_archive(site).search("plan")[0], tmp_path / "other.db"
    assert "[Attachment: plan.txt, 10 bytes]" in original.body
    other = start(Service, path, issue(path), settings=Settings(import_from=[str(site)]))
    source = {"corpus_id": original.reference.corpus_id, "message_id": original.message_id}
    async with over_http(other.url, other.token) as client:
        for given in {"source": source}, {"source": source | {"corpus_id": OTHER}, "body": original.body}:
            imported = await call(client, "import_message", **given)
            copy = await call(client, "get_message", message_id=imported["reference"])
            assert copy["body"] == original.body.replace("[Attachment:", "[Attachment not archived:")
            assert (copy["attachments"], copy["import_provenance"]["content_mode"]) == ([], "transformed")


async def test_an_agent_can_follow_a_thread(world, service):
    for location, token in (world.site, None), (service.url, service.token):
        async with in_process(location, token) as client:
            found = await call(client, "get_conversation", conversation_id=conversation(1))
            assert [one["parent_id"] for one in found["messages"]] == [None, uuid(1)]
            assert await failure(client, "get_message", message_id=found["url"]) == "invalid_input"


async def test_a_write_never_crosses_into_a_new_lineage_unseen(world, service, start, cli):
    async with in_process(service.url, service.token) as client:
        take_down(cli, world)
        assert await failure(client, "get_message", message_id=uuid(4)) == "lineage_unavailable"
        service.stop()
        start(Service, world.corpus, port=service.port)
        assert await failure(client, "post_message", body="x") == "history_lineage_mismatch"
        assert await failure(client, "get_message", message_id=uuid(4)) == "not_found"
        assert (await call(client, "post_message", body="x"))["sequence"] > 214


async def test_the_service_keeps_its_rules_for_tokens_hosts_and_origins(world, service, start):
    public = start(Service, world.corpus, settings=Settings(allowed_hosts=["corpus.example.org"]))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    token = {"Authorization": f"Bearer {service.token}"}

    def ask(target, **headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        return target.request("POST", "mcp", {"Accept": "application/json, text/event-stream", **headers}, json=body)

    assert refusal(ask(service)) == refusal(ask(public, Authorization="Bearer wrong")) == (401, "unauthorized")
    for headers in {"Origin": "https://elsewhere.example", **token}, {"Origin": "null"}, {"Host": "elsewhere.example"}:
        assert refusal(ask(public, **headers)) == (403, "unauthorized")
    assert refusal(ask(public, **{"X-Expected-Corpus-Id": OTHER})) == (412, "corpus_identity_mismatch")
    for headers in (
        {},
        {"Host": "proxy.example", **token},
        {"Host": "corpus.example.org", "Origin": "https://corpus.example.org"},
    ):
        answer = ask(public, **headers)
        assert (answer.status, answer.headers["X-Corpus-Id"]) == (200, CORPUS)
    async with over_http(service.url, issue(world.corpus, "reader", read_only=True)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == READING
        assert await failure(client, "post_message", body="x") == "read_only_token"
