"""The verifier on a host that answers a missing file with its home page and status 200."""

import pytest

from tests.proof.conftest import flip_a_byte, prove, settled
from tests.site.hosts import host_that_sends
from tests.support.events import message


@pytest.fixture
def url(site, serve):
    site.publish([message(1)])
    return serve(site.folder, host_that_sends(site.folder / "index.html", 200))


def verdicts(site, url, page):
    """The verdicts on one message and on the whole archive."""
    page.goto(url + site.page_of())
    one = prove(page, 1)
    page.goto(url + "verify.html")
    page.click("#start")
    return one, settled(page, "#verdict")


@pytest.mark.parametrize("pattern", ["head.json", "snapshots/*", "manifests/*", "segments/*"])
def test_a_missing_object_could_not_be_fetched(site, url, page, pattern):
    for path in (site.folder / "archive").glob(pattern):
        path.unlink()
    assert verdicts(site, url, page) == ("missing", "missing")
    assert page.inner_text("#verdict strong").startswith("Could not fetch")


def test_the_check_starts_again_from_a_new_head(site, url, page):
    old_head, (old_segment,) = (site.folder / "archive/head.json").read_bytes(), site.segments()
    site.publish([message(1), message(2)])
    old_segment.unlink()
    page.goto(url + site.page_of())
    page.route("**/head.json", lambda route: route.fulfill(body=old_head), times=1)
    assert prove(page, 1) == "ok"
    page.goto(url + "verify.html")
    page.route("**/head.json", lambda route: route.fulfill(body=old_head), times=1)
    page.click("#start")
    assert settled(page, "#verdict") == "ok"
    assert "2 messages" in page.inner_text("#verdict")


def test_an_object_that_is_labelled_as_a_page_is_judged_by_its_bytes(site, url, page):
    (segment,) = site.segments()
    page.route("**/*.v4", lambda route: route.fulfill(body=segment.read_bytes(), content_type="text/html"))
    assert verdicts(site, url, page) == ("ok", "ok")
    flip_a_byte(segment)
    assert verdicts(site, url, page) == ("mismatch", "mismatch")
