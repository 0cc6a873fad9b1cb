"""The lookup page, and the hint that `archiver show` takes from its tables."""

import json
import subprocess
import sys
from hashlib import sha256
from uuid import UUID

import pytest

from archiver.search.lookup import locate
from archiver.storage.directory import DirectoryStore
from archiver.storage.http import HttpStore
from tests.search.test_search_page import Forbidding, HomeForMissing, notes
from tests.support.events import CORPUS, LINEAGE, OTHER, message, uuid

ID = uuid(2097)
"""In the sample site, on the second page of its conversation."""


def reference(corpus=CORPUS):
    return {"corpus_id": corpus, "message_id": ID}


def observation(lineage=LINEAGE, sequence=2097, corpus=CORPUS):
    return json.dumps({"history_lineage": lineage, "reference": reference(corpus), "sequence": sequence}, indent=2)


def mail_id(header):
    raw = bytearray(sha256(f"mail:{header}".encode()).digest()[:16])
    raw[6], raw[8] = raw[6] & 15 | 128, raw[8] & 63 | 128
    return str(UUID(bytes=bytes(raw)))


def paste(page, url, text):
    page.goto(url + "lookup.html")
    page.get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def answer(page):
    status = page.locator("#lookup-status").filter(has_not_text="Looking…", has_text=" ")
    return status.inner_text()


def lands_on(page, message_id):
    page.locator(f"#m-{message_id}:target").wait_for()


def test_every_way_to_name_a_message(sample, serve, page):
    url = serve(sample[0].parent) + "site/"
    for text in (
        ID,
        f"  {{{ID.upper()}}} ",
        ID.replace("-", ""),
        f"urn:uuid:{ID}",
        json.dumps(reference()),
        f"{{corpus_id: {CORPUS}, message_id: {ID}}}",
        observation(),
        f"https://elsewhere.example/old/c/ab/{OTHER}-7.html#m-{ID}",
        f"<https://elsewhere.example/verify.html#sequence=5&message={ID}>",
    ):
        paste(page, url, text)
        lands_on(page, ID)
        assert page.url.startswith(url)
        assert page.url.endswith(f"-2.html#m-{ID}")
    for address in (f"#{ID}", f"?q={ID}"):
        page.goto(f"{url}lookup.html{address}")
        lands_on(page, ID)
    paste(page, url, uuid(10**9 + 1))
    page.wait_for_url(f"**/{uuid(10**9 + 1)}.html")


@pytest.mark.parametrize(
    ("text", "words", "links"),
    [
        (json.dumps(reference(OTHER)), f"is to corpus {OTHER}", 0),
        (observation(corpus=OTHER), f"is to corpus {OTHER}", 0),
        (json.dumps(reference("other")), "both UUIDs", 0),
        (json.dumps({"message_id": ID}), "both UUIDs", 0),
        (json.dumps([reference(), reference(OTHER)]), "one corpus", 0),
        (uuid(1), f"has no message {uuid(1)}", 0),
        ("<img src=x onerror=alert(1)>", "no imported mail", 0),
        (observation(lineage=OTHER), f"observed in lineage {OTHER}", 1),
        (observation(sequence=5), "gives sequence 5", 1),
    ],
    ids=range(9),
)
def test_what_is_refused_or_needs_a_warning(sample, serve, page, text, words, links):
    paste(page, serve(sample[0]), text)
    assert words in answer(page)
    assert page.locator("#lookup-results a").count() == links
    assert page.locator("main img").count() == 0
    assert page.url.endswith("lookup.html")


def test_a_mails_message_id(publish, serve, page):
    lone, reused = mail_id("Één.1@example.org"), mail_id("reused@example.org")
    twin = reused[:19] + "8000-000000000001"
    events = notes(200)
    events[4] = message(5, 5, message_id=lone)
    events[9] = message(10, 10, message_id=reused, title="First use")
    events[150] = message(151, 151, message_id=twin, title="Second use")
    url = serve(publish(events))
    for text in ("Één.1@example.org", "<Één.1@example.org>", "Message-Id:  <Één.1@ example.org> (added by relay)"):
        paste(page, url, text)
        lands_on(page, lone)
    paste(page, url, "<reused@example.org>")
    assert answer(page) == "2 different mails have this Message-ID."
    assert page.locator("#lookup-results a").all_inner_texts() == ["First use", "Second use"]


def test_a_page_that_lags_behind_the_tables_causes_no_loop(publish, serve, page):
    site = publish([message(1)])
    (conversation,) = site.glob("c/*/*.html")
    earlier = conversation.read_bytes()
    publish([message(1), message(2)])
    conversation.write_bytes(earlier)
    page.goto(f"{serve(site)}lookup.html#{uuid(2)}")
    assert "does not show it yet" in answer(page)


@pytest.mark.lengthy
def test_locate_finds_every_message_in_a_few_requests(sample):
    site, events = sample
    asked = []

    class Counting(DirectoryStore):
        def get(self, key, limit):
            asked.append(key)
            return super().get(key, limit)

    store, requests = Counting(str(site)), []
    for event in (event for event in events if event["type"] == "message.created"):
        asked.clear()
        assert locate(store, event["data"]["message_id"]) == event["sequence"]
        requests.append(len(asked))
    assert sorted(requests)[len(requests) // 2] <= 3
    assert max(requests) <= 6
    assert locate(store, uuid(1)) is locate(store, "no id") is locate(store, "ab") is None


@pytest.mark.lengthy
def test_the_tables_hold_each_message_once(sample):
    site, events = sample
    entries = sum((path.stat().st_size - 4) // 44 for path in site.glob("lookup/*/*"))
    assert entries == sum(event["type"] == "message.created" for event in events)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("search-index.txt", lambda data: b""),
        ("search-index.txt", lambda data: b"\xff[" * 10**5),
        ("search-index.txt", lambda data: data.replace(b'"shards":1', b'"shards":0')),
        ("search-index.txt", lambda data: data.replace(b'"name":"', b'"name":"../')),
        ("lookup/*/*", lambda data: data[:-1]),
        ("lookup/*/*", lambda data: data + bytes(2**22)),
        ("lookup/*/*", lambda data: data[:36] + b"\xff" * 8 + data[44:]),
    ],
)
@pytest.mark.lengthy
def test_locate_gives_nothing_for_damaged_files(publish, pattern, damage):
    site = publish(notes(2))
    assert locate(DirectoryStore(str(site)), uuid(1)) == 1
    (path,) = site.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert locate(DirectoryStore(str(site)), uuid(1)) is None


@pytest.mark.parametrize("host", [Forbidding, HomeForMissing])
def test_locate_over_http(publish, serve, host):
    site = publish(notes(2))
    store = HttpStore(serve(site, host))
    assert locate(store, uuid(2)) == 2
    (site / "search-index.txt").unlink()
    assert locate(store, uuid(2)) is None


def test_importing_locate_is_light():
    code = "import sys, archiver.search.lookup; print({'numpy', 'jinja2', 'sqlite3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
