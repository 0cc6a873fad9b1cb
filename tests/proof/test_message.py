"""Verify, on a message of a published page."""

import json
import re
import shutil

import pytest

from tests.conftest import PLAIN_HOST
from tests.proof.conftest import flip_a_byte, prove, settled
from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, provenance, relationship, uuid

LINES = [
    message(
        1,
        title="Rollout",
        body="Ship **40** units, see [the plan](https://plan.example/).",
        content_type="text/markdown",
    ),
    provenance(2, claimed_source_author="reviewer"),
    message(2, author="tester\r\x00\u202e<b>", title="Another matter\x00", body="Agreed.\r\n\x00"),
    relationship(3, 2, 1),
]


@pytest.fixture
def url(site):
    return site.publish(LINES).url + site.page_of()


@pytest.mark.parametrize("host", ["127.0.0.1", PLAIN_HOST])
def test_a_message_verifies_until_one_byte_of_its_segment_changes(site, url, page, host):
    page.goto(url.replace("127.0.0.1", host))
    assert (prove(page, 1), prove(page, 2)) == ("ok", "ok")
    steps = page.locator(f"#m-{uuid(2)} .proof-details b").all_text_contents()
    assert steps == ["Head", "Snapshot", "Manifest", "Segment", "Frame", "Provenance"]
    assert "The author, time, title and text shown here" in page.locator(".proof").first.inner_text()
    assert "not authorship" in page.locator(".proof").first.inner_text()

    (segment,) = site.segments()
    flip_a_byte(segment)
    page.reload()
    assert prove(page, 1) == "mismatch"
    words = page.inner_text(".proof")
    assert "The file that holds this message was damaged or altered" in words and "tell the site's operator" in words
    assert not re.search("[0-9a-f]{12}", words)
    page.get_by_text("Details").click()
    assert segment.name in page.locator(".proof .bad").inner_text()


def test_the_chain_passes_through_a_catalog(site, page):
    site.publish([message(1), *history(3, body_bytes=600_000, start=10)])
    page.goto(site.url + site.page_of())
    assert prove(page, 1) == "ok"
    assert "Catalog" in page.locator(".proof-chain b").all_text_contents()


def test_a_title_that_the_heading_tidies_verifies(site, page):
    titles = [" Two\r\n\tlines\x00\x1f\x1b", "a\x00b", "long " * 100, "😀" * 300, "a" + " " * 2000 + "b", " "]
    titles += ["\x00" + "é" * 999, " " * 900 + "b", " " * 960 + "b", "\ufeff a\x85\u2003b", "😀" * 240, "a " * 121]
    site.publish([message(n, n, title=title) for n, title in enumerate(titles, 1)])
    for n in range(1, len(titles) + 1):
        page.goto(site.url + site.page_of(n))
        assert prove(page, n) == "ok", page.inner_text(".proof-chain")


def test_a_long_heading_may_be_cut_only_where_the_site_cuts_it(site, page):
    site.publish([message(1, title="Ship it, but " + "not yet " * 200)])
    path = site.folder / site.page_of()
    path.write_text(re.sub(r", but [^<]*</h1>", "</h1>", path.read_text()))
    page.goto(site.url + site.page_of())
    assert prove(page, 1) == "differs"


def test_a_heading_from_an_earlier_mail_is_verified_with_that_mail(site, page):
    mails = [(1, "2026-02-01T00:00:00Z", "Re: Tides"), (2, "2026-01-01T00:00:00Z", "Tides")]
    site.publish([message(n, time=time, title=title, metadata={"source": "mail"}) for n, time, title in mails])
    path = site.folder / site.page_of()
    honest, mark = path.read_text(), f' data-title-of="{uuid(2)}"'
    for heading, verdicts in (f"{mark}>Tides", "ok ok"), (f"{mark}>Floods", "ok differs"), (">Floods", "differs ok"):
        path.write_text(honest.replace(f"{mark}>Tides", heading))
        page.goto(f"{site.url}{site.page_of()}?{verdicts}")
        assert [prove(page, 1), prove(page, 2)] == verdicts.split()


def test_follow_ups_in_chat_verify(site, page):
    site.publish([message(n, content_type="text/markdown", metadata={"source": "zulip"}) for n in range(1, 6)])
    page.goto(site.url + site.page_of())
    assert {prove(page, n) for n in range(1, 6)} == {"ok"}


@pytest.mark.parametrize(
    ("sequence", "old", "new", "part"),
    [
        (1, ">40<", ">400<", "text"),
        (1, "plan.example", "evil.example", "text"),
        (1, '"message-author">planner', '"message-author">director', "author"),
        (1, '"message-author"', '"other"', "author"),
        (1, "00:01 UTC", "00:09 UTC", "time"),
        (1, "00:01:00Z", "00:01:01Z", "time"),
        (1, f' data-title-of="{uuid(1)}">Rollout', ">Rollback", "title"),
        (1, "Rollout</h1>", "Rollback</h1>", "title"),
        (1, '<div class="message-body">', '<div class="message-body" hidden>', "text"),
        (1, '<div class="message-body">', '<div class="message-body">Not so.</div><div class="message-body">', "text"),
        (1, "<footer><a", "<p>On second thoughts, ship none.</p><footer><a", "text"),
        (1, '<div class="message-body">', 'Do not:<div class="message-body">', "text"),
        (1, "Rollout</h1>", "<del>Rollout</del></h1>", "title"),
        (2, "Another matter", "The same matter", "title"),
        (2, ">reviewer<", ">director<", "provenance"),
    ],
)
def test_a_doctored_page_fails(site, url, page, sequence, old, new, part):
    path = site.folder / site.page_of()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    page.goto(url)
    assert prove(page, sequence) == "differs"
    assert f"The {part} differs" in page.locator(".proof .bad").inner_text()


@pytest.mark.parametrize(
    "rule",
    ["{display: none}", "{visibility: hidden}", "{font-size: 0}", "{color: transparent}", "::after {content: '0'}"],
)
def test_a_doctored_style_sheet_fails(site, url, page, rule):
    with (site.folder / "static/all.css").open("a") as sheet:
        sheet.write(f".message-body strong{rule}")
    page.goto(url)
    assert prove(page, 1) == "differs"


def test_a_message_shown_in_another_conversation_fails(site, url, page):
    elsewhere = site.folder / site.page_of(2)
    elsewhere.parent.mkdir(exist_ok=True)
    shutil.copy(site.folder / site.page_of(), elsewhere)
    page.goto(site.url + site.page_of(2))
    assert prove(page, 1) == "differs"


@pytest.mark.parametrize(
    ("old", "new"), [('sequence="1"', 'sequence="2"'), ('sequence="1"', 'sequence="9"'), (CORPUS, OTHER)]
)
def test_a_message_that_the_archive_lacks_fails(site, url, page, old, new):
    path = site.folder / site.page_of()
    path.write_text(path.read_text().replace(old, new))
    page.goto(url)
    assert prove(page, 1) == "absent"


@pytest.mark.parametrize(
    ("status", "state"), [(None, "unfetched"), (503, "unfetched"), (403, "unfetched"), (404, "missing")]
)
def test_what_cannot_be_fetched_is_not_called_a_mismatch(url, page, status, state):
    page.route("**/*.v4", lambda route: route.fulfill(status=status) if status else route.abort())
    page.goto(url)
    assert prove(page, 1) == state
    assert page.locator(".verdict strong").inner_text() == "Could not fetch"


def test_an_open_segment_that_is_gone_is_read_from_its_successor(site, url, page):
    old_head, (old_segment,) = (site.folder / "archive/head.json").read_bytes(), site.segments()
    site.publish([*LINES, message(4, 2)])
    old_segment.unlink()
    page.goto(url)
    page.route("**/head.json", lambda route: route.fulfill(body=old_head), times=1)
    assert prove(page, 1) == "ok"
    assert "ends at sequence 4" in page.text_content(".proof-details")


def test_the_panel_works_by_keyboard_and_offers_citations(url, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(url)
    prove(page, 1)
    page.get_by_role("button", name="Copy observation").press("Enter")
    page.get_by_text("Copied", exact=True).wait_for()
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == {
        "reference": {"corpus_id": CORPUS, "message_id": uuid(1)},
        "history_lineage": LINEAGE,
        "sequence": 1,
    }
    page.keyboard.press("Escape")
    assert page.locator(".proof").count() == 0
    assert page.evaluate("document.activeElement.className") == "message-verify"


def test_the_link_opened_by_itself_shows_the_archived_message(url, page):
    page.goto(url)
    page.goto(page.locator(".message-verify").first.evaluate("link => link.href"))
    assert settled(page, "#linked .verdict") == "ok"
    assert "Ship **40** units" in page.locator(".proof-archived").inner_text()
