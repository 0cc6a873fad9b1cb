"""404.html leads back into the site from any address."""

import pytest
import urllib3
from playwright.sync_api import expect

from tests.site.hosts import host_that_sends
from tests.site.support import anchor, conversation_path
from tests.support.events import message


@pytest.fixture
def hosted(publish, serve, tmp_path):
    """`hosted(folder, *options)` publishes into that folder of a host, and gives the site's address."""

    def start(folder, *options):
        site = publish([message(1)], "--title", "Harbour", *options, to=tmp_path / "www" / folder)
        return serve(tmp_path / "www", host_that_sends(site / "404.html", 404)) + folder

    return start


def assert_styled_and_leads_home(page, root):
    expect(page.locator("h1")).to_have_text("Page not found")
    expect(page.locator("body")).to_have_css("display", "flex")
    page.click("#home")
    expect(page.locator("h1")).to_have_text("Harbour")
    assert page.url == f"{root}index.html"


@pytest.mark.parametrize(
    ("folder", "options"), [("", ()), ("lists/dev/", ()), ("lists/dev/", ("--base-url", "https://example.org/old/"))]
)
def test_it_works_at_any_depth_wherever_the_site_lies(hosted, page, folder, options):
    root = hosted(folder, *options)
    for path in ("gone.html", "c/00/gone.html", "a/b/c/d/"):
        page.goto(root + path)
        assert_styled_and_leads_home(page, root)


@pytest.mark.parametrize(("folder", "options"), [("", ()), ("lists/", ("--base-url", "https://example.org/lists/"))])
def test_it_needs_no_script_where_the_site_is_at_the_top_or_at_its_base_url(hosted, browser, folder, options):
    root = hosted(folder, *options)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{root}c/00/gone.html")
        assert_styled_and_leads_home(page, root)


def test_a_permalink_to_a_page_that_is_gone_lands_on_the_message(hosted, page):
    root = hosted("lists/")
    page.goto(root + conversation_path(1, 9) + anchor(1), wait_until="commit")
    page.wait_for_url(root + conversation_path(1) + anchor(1))


@pytest.mark.parametrize("headers", [{}, {"Range": "bytes=0-9"}])
@pytest.mark.lengthy
def test_the_preview_answers_a_missing_path_with_it(publish, serve, headers):
    site = publish([message(1)])
    url, page = serve(site), (site / "404.html").read_bytes()
    for method, path, body in ("GET", "c/00/gone.html", page), ("GET", ".git/config", page), ("HEAD", "gone/", b""):
        response = urllib3.request(method, url + path, headers=headers)
        assert (response.status, response.data) == (404, body)
        assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    (site / "404.html").unlink()
    assert urllib3.request("GET", f"{url}gone.html").status == 404
