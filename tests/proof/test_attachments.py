"""Attachments in the check of a message, of the whole archive, and of dropped files."""

import pytest

from tests.conformance.builder import attached, with_attachments
from tests.proof.conftest import flip_a_byte, prove, settled, verify
from tests.site.hosts import host_that_sends
from tests.support.events import attachment, attachment_key, message, with_files

PICTURE, SOURCE, OTHER = b"GIF89a\1\0\1\0\0\0\0;", b"<!doctype html><p>An attached page", b"Another file"


@pytest.fixture
def url(site):
    awkward = message(3, metadata=with_attachments(attached('<b>"é\u202e\x01', OTHER, "bin")))
    lines = [*with_files(1, PICTURE, suffix="gif"), *with_files(2, SOURCE, suffix="txt"), attachment(OTHER), awkward]
    return site.publish(lines).url + site.page_of()


def test_a_damaged_or_missing_attachment_is_named(site, url, page):
    page.goto(url)
    assert [prove(page, n) for n in (1, 2, 3)] == ["ok"] * 3
    assert "1 file downloaded and found intact" in page.locator(".proof").first.inner_text()
    assert verify(page, site) == "ok"
    assert "3 messages and 3 attachments" in page.inner_text("#verdict")

    flip_a_byte(site.folder / attachment_key(PICTURE, "gif"))
    (site.folder / attachment_key(SOURCE, "txt")).unlink()
    page.goto(url)
    assert [prove(page, n) for n in (1, 2, 3)] == ["mismatch", "missing", "ok"]
    assert "text is intact, but its attachment file0 was damaged" in page.locator(".proof").first.inner_text()
    assert verify(page, site) == "mismatch"
    assert "1 attachment was damaged or altered after publication. 1 attachment is missing." in page.inner_text(
        "#verdict"
    )


def test_an_attached_web_page_is_told_from_the_hosts_own(site, url, page, serve):
    page.route("**/attachments/*.txt", lambda route: route.fulfill(body=SOURCE, content_type="text/html"))
    (site.folder / attachment_key(OTHER)).unlink()
    page.goto(serve(site.folder, host_that_sends(site.folder / "index.html", 200)) + site.page_of())
    assert [prove(page, n) for n in (2, 3)] == ["ok", "missing"]


def test_a_page_that_shows_another_file_fails(site, url, page):
    path = site.folder / site.page_of()
    honest, key = path.read_text(), attachment_key(PICTURE, "gif")
    for old, new in [
        (f'src="../../{key}"', f'src="../../{attachment_key(OTHER)}"'),
        (f'{key}" download', f'{attachment_key(OTHER)}" download'),
        ('download="file0"', 'download="file0.exe"'),
        (">file0</bdi>", ">contract</bdi>"),
        ('<li class="attachment image">', '<li>Signed by all</li><li class="attachment image">'),
        ('<ul class="message-attachments"', '<img src="../../static/icon.svg"><ul class="message-attachments"'),
    ]:
        assert old in honest
        path.write_text(honest.replace(old, new, 1))
        page.goto(url)
        assert prove(page, 1) == "differs", new


def test_a_dropped_attachment_is_checked_against_its_segment(site, url, page):
    def drop(*files):
        page.set_input_files("#drop input", files)
        return settled(page, "#drop-verdict")

    picture = site.folder / attachment_key(PICTURE, "gif")
    page.goto(site.url + "verify.html")
    assert drop(picture) == "waiting"
    assert drop(*site.segments(), *(site.folder / "archive/manifests").iterdir()) == "listed"
    assert "They name 1 attachment that you gave" in page.inner_text("#drop-verdict")
    assert drop({"name": "edited.gif", "mimeType": "image/gif", "buffer": PICTURE + b"!"}) == "mismatch"
