"""The search page in a browser: ranking, snippets, the URL, the keyboard, odd hosts and a site that moves on."""

import gzip
import shutil
from urllib.parse import urlencode, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe

from archiver.format.ids import mail_id
from archiver.reader import open_archive
from tests.conftest import AnyHostHandler
from tests.search import cases
from tests.search.reading import NoRanges, ids, in_browser, in_python, search, settled, shown
from tests.search.scan import scan
from tests.support.events import message, uuid


class Compressing(AnyHostHandler):
    """Compresses every answer, and counts a range in the compressed bytes."""

    def _send(self, path):
        if path.suffix not in (".bin", ".v4"):
            return super()._send(path)
        data = gzip.compress(path.read_bytes(), mtime=0)
        if wanted := self.headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            if first >= len(data):
                return self.send_error(416)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{min(last, len(data) - 1)}/{len(data)}")
            data = data[first : last + 1]
        else:
            self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return self.wfile.write(data)


class Forbidding(AnyHostHandler):
    def send_error(self, code, *rest):
        super().send_error(403)


class HomeForMissing(AnyHostHandler):
    def _file(self, name):
        return super()._file(name) or super()._file("/index.html")


def notes(count):
    return [message(number, number, body=f"Shared note n{number}.") for number in range(1, count + 1)]


def test_ranking_prefers_titles_own_words_short_texts_and_neighbours(publish, serve, page):
    filler = " filler" * 100
    events = [
        message(1, 1, title="Walrus", body="The walrus." + filler),
        message(2, 2, body="The walrus." + filler),
        message(3, 3, body="> The walrus.\n" + filler),
        message(4, 4, body="The otter."),
        message(5, 5, body="The otter." + filler * 20),
        message(6, 6, body="A sea lion, too."),
        message(7, 7, body="A lion, at sea."),
    ]
    url = serve(publish(events))
    for query, order in {"walrus": (1, 2, 3), "otter": (4, 5), "sea lion": (6, 7)}.items():
        search(page, url, query)
        assert shown(page) == ids(*order)


def test_a_snippet_marks_the_authors_own_words_and_links_to_the_message(publish, serve, page):
    events = [message(number, title="Long topic", channel="general") for number in range(1, 205)]
    body = "> Is the Café open?\n" + "Padding here. " * 50 + "Our café\nopens at nine. " + "More padding. " * 50
    events.append(message(300, body=body, author="reviewer", time="2024-05-06T07:08:09Z"))
    url = serve(publish(events).parent) + "site/"
    assert search(page, url, "cafe") == "1 message"
    result = page.locator("#search-results li")
    assert result.locator("mark").all_inner_texts() == ["café"]
    assert result.locator("h2").inner_text() == "Long topic"
    assert result.locator(".search-facts > *").all_inner_texts() == ["reviewer", "2024-05-06 07:08 UTC", "general"]
    assert len(result.locator(".search-snippet").inner_text()) < 300
    result.locator("a").click()
    page.locator(f"#m-{uuid(300)}").wait_for()
    assert urlsplit(page.url).path.endswith("-2.html")


def test_keyboard_url_and_history(sample, serve, page):
    site, events = sample
    page.goto(serve(site) + "search.html")
    settled(page)
    page.keyboard.type("memory leak\n")
    total = len(scan(events, ["memory", "leak"]))
    assert settled(page) == f"{total} messages, 10 shown"
    assert page.url.endswith("search.html?q=memory+leak")
    page.locator("#search-results a").last.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert settled(page) == f"{total} messages, 20 shown"
    assert page.evaluate("document.activeElement.hash.slice(3)") == shown(page)[10]

    page.get_by_text("Filters and order").press("Enter")
    page.get_by_label("Author").fill("build-agent")
    page.get_by_label("Until").fill("2019")
    page.get_by_label("Until").press("Enter")
    settled(page)
    expected = {event["data"]["message_id"] for event in scan(events, ["memory", "leak"], "build-agent", until="2019")}
    assert shown(page)
    assert set(shown(page)) <= expected
    assert page.url.endswith("?q=memory+leak&author=build-agent&until=2019")
    page.go_back()
    page.get_by_text(f"{total} messages, 20 shown").wait_for()
    assert page.get_by_label("Author").input_value() == ""


def test_the_page_explains_partial_matches_names_and_refusals(publish, serve, page):
    url = serve(publish(cases.EXPORT))
    assert search(page, url, "walrsu otter") == "No message has every word. These come closest."
    assert page.locator(".search-left-out").first.inner_text() == "Without: walrsu"
    page.get_by_role("link", name="walrus otter").click()
    page.get_by_text("1 message with every word, followed by the closest others").wait_for()
    assert search(page, url, "heron") == "4 messages, 2 shown"
    page.get_by_role("link", name="2 more in this conversation").click()
    page.get_by_text("3 messages").wait_for()
    assert shown(page) == ids(20, 21, 22)
    search(page, url, "c++17")
    assert page.locator("#search-results mark").all_inner_texts() == ["C++17"] * 2
    search(page, url, "gfortran -lgfortran")
    page.get_by_role("link", name='gfortran "-lgfortran"').wait_for()
    assert "no channel “bird”" in search(page, url, "heron", channel="bird")
    assert "is not a date" in search(page, url, "since:never")
    search(page, url, "ann lee")
    page.get_by_role("link", name="Ann van Lee").click()
    page.get_by_role("heading", name="Ann van Lee").wait_for()


def test_a_message_id_goes_to_its_mail(publish, serve, page):
    mail = mail_id("one@example.org")
    site = publish([message(1, message_id=mail), message(2, 2, body="Use x@data.frame.")])
    url, archive = serve(site), open_archive(str(site))
    for text in ("<one@example.org>", "one@example.org", "Message-ID: <one@example.org>"):
        page.goto(f"{url}search.html?{urlencode({'q': text})}")
        page.wait_for_url(f"**#m-{mail}")
        assert [result.message_id for result in archive.search(text)] == [mail]
    assert search(page, url, "x@data.frame") == "1 message"


def test_back_and_reload_keep_the_readers_place(publish, serve, page):
    search(page, serve(publish(notes(30))), "shared")
    page.get_by_role("button", name="More results").click()
    settled(page)
    link = page.locator("#search-results h2 a").nth(16)
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    page.wait_for_url("**/c/**")
    for come_back in (page.go_back, page.reload):
        come_back()
        assert (settled(page), page.evaluate("scrollY")) == ("30 messages, 20 shown", place)
    assert place > 500


def test_a_host_that_stalls_gives_a_message(publish, serve, page):
    url = serve(publish(notes(3)))
    page.clock.install()
    page.route("**/words-*.bin", lambda route: None)
    with page.expect_request("**/words-*.bin"):
        page.goto(url + "search.html?q=shared")
    while page.locator("#search-status").inner_text() == "Searching…":
        page.clock.fast_forward(11_000)
    assert "the host sent nothing for 10 seconds" in settled(page)
    page.unroute("**/words-*.bin")
    page.get_by_role("button", name="Try again").click()
    assert settled(page) == "3 messages"


def test_a_phrase_whose_pairs_stand_apart_is_looked_for_in_steps(publish, serve, page):
    events = [message(1, body="one two three")] + [message(n, n, body="one two, or two three") for n in range(2, 180)]
    assert "No match so far" in search(page, serve(publish(events)), '"one two three"', order="newest")
    page.get_by_role("button", name="Keep looking").click()
    assert (settled(page), shown(page)) == ("1 message", ids(1))


def test_strangers_text_stays_text(publish, serve, page):
    markup = '"></script><img src=x onerror=alert(1)><b>bold</b>'
    events = [message(1, title=markup, author=markup, channel=markup, body=markup, content_type="text/markdown")]
    url = serve(publish(events))
    assert search(page, url, "<b>bold</b>", channel=markup) == "1 message"
    assert page.locator("main img, main b, main script").count() == 0
    for part in ("h2", ".search-author", ".search-channel", ".search-snippet"):
        assert page.locator(f"#search-results {part}").inner_text() == markup
    assert page.locator("datalist option").get_attribute("value") == markup


@pytest.mark.parametrize("host", [NoRanges, Compressing])
def test_hosts_without_usable_ranges(sample, serve, page, host):
    answers = []
    for handler in (AnyHostHandler, host):
        answers.append((search(page, serve(sample[0], handler), "memory leak since:2020"), shown(page)))
    assert answers[0] == answers[1]
    assert len(answers[0][1]) == 10
    remote = open_archive(serve(sample[0], host))
    assert [result.message_id for result in remote.search("memory leak since:2020", grouped=True)[:10]] == answers[0][1]


@pytest.mark.slow
def test_without_ranges_a_first_page_of_long_conversations_ends_within_its_budget(publish, serve, page):
    site = publish([message(number, number, body="Walrus. " + "filler " * 40_000) for number in range(1, 13)])
    assert search(page, serve(site, NoRanges), "walrus", order="oldest") == "12 messages, 6 shown"
    assert 1_500_000 < sum(page.evaluate("performance.getEntries().map(one => one.transferSize ?? 0)")) < 2_000_000
    page.get_by_role("button", name="Keep looking").click()
    assert settled(page) == "12 messages"
    page.reload()
    settled(page)
    assert shown(page) == ids(*range(1, 13))


@pytest.mark.slow
def test_without_ranges_a_spelling_is_found_in_a_later_run(publish, serve, page):
    url = serve(publish([*notes(23), message(24, 24, body="A walrus.")]), NoRanges)
    page.goto(url + "search.html")
    for answer in in_browser(page, "warlus"), in_python(open_archive(url), "warlus"):
        assert answer["corrections"] == {"warlus": "walrus"}


@pytest.mark.parametrize("host", [AnyHostHandler, Forbidding, HomeForMissing])
def test_an_open_page_follows_a_site_that_moves_on(publish, serve, page, host):
    url = serve(publish(notes(23)), host)
    assert search(page, url, "shared", order="oldest") == "23 messages, 10 shown"
    publish(notes(40))
    page.get_by_role("button", name="More results").click()
    assert settled(page) == "40 messages, 20 shown"
    assert shown(page) == ids(*range(1, 21))


def test_a_site_left_behind_by_its_archive_still_shows_results(publish, serve, page):
    site = publish(notes(3))
    (segment,) = (site / "archive/segments").glob("*.v4")
    for count in (4, 5, 6, 7, 20):
        publish(notes(count), "--no-site")
    assert not segment.exists()
    assert search(page, serve(site), "shared") == "3 messages"


@pytest.mark.parametrize("host", [AnyHostHandler, Forbidding, HomeForMissing])
def test_a_missing_file_is_a_failure_and_not_an_empty_result(publish, serve, page, tmp_path, host):
    site = publish(notes(3))
    shutil.move(site / "search", tmp_path / "away")
    assert search(page, serve(site, host), "shared").startswith("The search did not finish. Could not read search/")
    shutil.move(tmp_path / "away", site / "search")
    page.get_by_role("button", name="Try again").click()
    assert settled(page) == "3 messages"


def test_an_archive_without_messages(publish, serve, page):
    assert search(page, serve(publish([])), "anything").startswith("No message matches")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_serious_accessibility_finding_or_sideways_scrolling(sample, serve, page, scheme):
    url = serve(sample[0])
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 340, "height": 700})
    for address, ready in {
        "search.html?q=memory&author=planner": "#search-results li",
        "search.html?q=memroy+zebra": "#search-notes a",
        "search.html?q=since:never": ".search-problem",
        "lookup.html#nothing": ".search-problem",
    }.items():
        page.goto(url + address)
        page.locator(ready).first.wait_for()
        findings = Axe().run(page).response["violations"]
        assert [finding["id"] for finding in findings if finding["impact"] in ("serious", "critical")] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_results_show_controls_as_the_pages_do(publish, serve, page):
    named = {"author": "plan\0\u202ener", "title": "a\0b", "channel": "c\0d"}
    url = serve(publish([message(1, body="Shared\r\nnote \u202etxt.exe\x1b", **named), message(2, 2, channel="c")]))
    search(page, url, channel="c\0d")
    assert shown(page) == ids(1)
    texts = page.locator("#search-results :is(h2, bdi, .search-snippet)").all_inner_texts()
    assert texts == ["a␀b", "plan␀\ufffdner", "c␀d", "Shared note \ufffdtxt.exe␛"]
    search(page, url, channel="c")
    assert shown(page) == ids(2)


def test_a_channel_is_found_by_its_whole_name_however_long(publish, serve, page):
    name = "😀 long" * 50
    search(page, serve(publish([message(1, channel=name), message(2, 2, channel="other")])), channel=name)
    assert shown(page) == ids(1)
