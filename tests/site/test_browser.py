"""The site in Chromium: accessibility, keyboard use, strangers' text, and links that last."""

import json
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from archiver.render import paths
from tests.conftest import PLAIN_HOST
from tests.site.support import EXAMPLE, anchor, conversation_path, parse
from tests.support.events import CORPUS, LINEAGE, OTHER, message, provenance, relationship, retraction, uuid

expect.set_options(timeout=30_000)  # As for every other wait. The default of 5 s is too short on a busy machine.

PHONE = {"width": 340, "height": 700}
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
MARKUP = "</title></script>\"'><img src=x id=injected>]]>{{ 7 * 7 }}\x00\x1b\u202e\uffff../../x"


def example_pages(site):
    titles = ("[PATCH]", "Storm watch", "Should the table", "How many", "Tables in Arabic")
    links = parse(site / "index.html").all(".entry-title")
    conversations = [link["href"] for link in links if link.text.startswith(titles)]
    assert len(conversations) == len(titles)
    lists = ["channels/index.html", "channels/development/index.html", "channels/harbour-chat/2026-05.html"]
    return ["index.html", "about.html", *lists, *conversations]


@pytest.mark.parametrize(("scheme", "viewport"), [("light", {"width": 1280, "height": 800}), ("dark", PHONE)])
def test_axe_finds_nothing_and_nothing_overflows(cli, tmp_path, serve, browser, scheme, viewport):
    cli.ok("publish", EXAMPLE, tmp_path / "public")
    url, findings = serve(tmp_path / "public"), []
    with browser.new_context(color_scheme=scheme, viewport=viewport) as context:
        page = context.new_page()
        page.on("console", lambda entry: findings.append(entry.text))
        page.on("pageerror", findings.append)
        for path in example_pages(tmp_path / "public"):
            page.goto(url + path)
            if path.startswith("c/"):
                page.locator(".message-link").first.click()
            assert page.evaluate(OVERFLOW) == 0, path
            for violation in Axe().run(page, options={"preload": False}).response["violations"]:
                findings.append((path, violation["id"], [node["target"] for node in violation["nodes"]]))
    assert findings == []


def test_reading_needs_no_script(cli, tmp_path, serve, browser):
    cli.ok("publish", EXAMPLE, tmp_path / "public")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(serve(tmp_path / "public") + "index.html")
        for link in (".channels >> text=development", ".calendar >> text=Jun", "text=[PATCH]"):
            page.locator(link).click()
        page.get_by_role("link", name="in reply to reviewer").first.click()
        expect(page.locator(":target .message-author")).to_have_text("reviewer")
        page.locator(".message-link").last.click()
        expect(page.locator(":target .message-author")).to_have_text("planner")


def test_the_keyboard_skips_to_content_and_copies_a_reference(publish, serve, page):
    url = serve(publish([message(1)])).replace("127.0.0.1", PLAIN_HOST) + conversation_path(1)
    page.goto(url)
    expect(page.locator(".conversation-tools button")).to_be_visible()
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(".message-link")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Permalink")).to_have_value(url + anchor(1))
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".citation button").last).to_have_text("Copied")
    page.keyboard.press("Escape")
    expect(page.locator(".citation")).to_have_count(0)
    expect(page.locator(".message-link")).to_be_focused()
    page.get_by_role("searchbox").focus()
    page.keyboard.press("ControlOrMeta+V")
    assert json.loads(page.get_by_role("searchbox").input_value()) == {"corpus_id": CORPUS, "message_id": uuid(1)}


def test_strangers_text_stays_text(publish, serve, page):
    text = MARKUP + "w" * 300
    fields = dict.fromkeys(("author", "title", "channel", "body"), text)
    lines = [
        provenance(1, importer=text, claimed_source_author=text, verification_detail=text),
        message(1, 1, **fields),
        message(2, 2, content_type="text/markdown", **fields),
        *(relationship(3, 2, 1, author=text), relationship(4, 1, 2, "cites", author=text)),
        retraction(5, 4, author=text),
    ]
    site = publish(lines, "--title", MARKUP.replace("\x00", ""))
    url, requests = serve(site), []
    page.set_viewport_size(PHONE)
    page.on("request", lambda request: requests.append(request.url))
    for path in site.rglob("*.html"):
        page.goto(url + path.relative_to(site).as_posix())
        assert page.locator("#injected").count() == 0, path
        assert "{{ 7 * 7 }}" in page.title(), path
        assert "\u202e" not in page.locator("main").inner_text(), path
        assert page.evaluate(OVERFLOW) == 0, path
    assert [request for request in requests if not request.startswith(url) or request.endswith("/x")] == []
    for path in ("feed.atom", paths.channel_feed(text)):
        assert ElementTree.parse(site / path).findtext("{*}entry/{*}title").startswith("</title></script>")


def test_the_policy_stops_inline_script_and_other_origins(publish, serve, page):
    site = publish([message(1)])
    elsewhere, path = serve(site), site / conversation_path(1)
    planted = f'<script>window.ran = 1</script><img id="planted" src="{elsewhere}static/icon.svg"></main>'
    path.write_text(path.read_text().replace("</main>", planted))
    page.goto(serve(site) + conversation_path(1))
    assert page.evaluate("[window.ran, planted.naturalWidth]") == [None, 0]
    assert not page.evaluate(f"fetch('{elsewhere}index.html', {{mode: 'no-cors'}}).then(() => true, () => false)")


def test_right_to_left_titles_and_names_keep_to_themselves(publish, serve, page):
    page.goto(serve(publish([message(1, title="جدول المدّ!", author="מתרגם")])) + conversation_path(1))
    parts = ("h1", ".message-author", ".message-time")
    directions = [page.locator(part).evaluate("e => getComputedStyle(e).direction") for part in parts]
    assert directions == ["rtl", "rtl", "ltr"]


def take_down(publish, lines, removed):
    removals = [{"message_ids": sorted(map(uuid, removed)), "removed_at": "2026-02-01T00:00:00Z"}]
    kept = [line for line in lines if line["sequence"] not in removed]
    return publish(kept, "--supersede", LINEAGE, history_lineage=OTHER, removals=removals)


def test_addresses_land_after_a_takedown_of_the_first_message_and_the_last_page(publish, serve, page):
    lines = [message(n) for n in range(1, 403)]
    url = serve(publish(lines))
    site = take_down(publish, lines, {1, 2, 3})
    assert parse(site / conversation_path(1, 3)).all(".message") == []
    for sequence, page_before in ((4, 1), (201, 2), (300, 2), (402, 3)):
        page.goto(url + conversation_path(1, page_before) + anchor(sequence))
        expect(page.locator(".message:target")).to_have_attribute("data-sequence", str(sequence))
        expect(page.locator(".message:target")).to_be_in_viewport()
    page.goto(url + conversation_path(1) + anchor(2))
    page.wait_for_url("**/lookup.html*")


def test_a_copied_permalink_lands_when_almost_nothing_is_left(publish, serve, page):
    lines = [message(n) for n in range(1, 202)]
    page.goto(serve(publish(lines)) + conversation_path(1, 2))
    page.locator(".message-link").click()
    permalink = page.get_by_label("Permalink").input_value()
    assert not (take_down(publish, lines, set(range(1, 201))) / conversation_path(1, 2)).exists()
    page.goto(permalink)
    expect(page.locator(".message:target")).to_have_attribute("data-sequence", "201")


def test_a_stale_page_does_not_send_the_reader_round_for_ever(publish, serve, page):
    path = publish([message(1)]) / conversation_path(1)
    stale = path.read_bytes()
    site = publish([message(1), message(2)])
    path.write_bytes(stale)
    page.goto(serve(site) + conversation_path(1) + anchor(2))
    expect(page.get_by_role("status")).to_contain_text("does not show it yet")
