"""`Archive.search` on each kind of store, and on a site that is missing, damaged or moving on."""

import shutil

import pytest

from archiver.errors import IntegrityFailure, InvalidInput, NotFound, Unavailable
from archiver.reader import open_archive
from archiver.reader import search as reader_search
from tests.conftest import AnyHostHandler
from tests.search.test_search_page import notes
from tests.support.events import message, uuid


def test_a_url_is_searched_without_reading_the_whole_archive(sample, serve):
    asked = []

    class Logging(AnyHostHandler):
        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    url = serve(sample[0], Logging)
    (result,) = open_archive(url).search("only400")
    assert result.url.startswith(f"{url}c/") and result.url.endswith(f"#m-{uuid(1200)}")
    assert len([path for path in asked if "/segments/" in path]) == 1


def test_links_begin_with_the_sites_own_address(publish):
    archive = open_archive(str(publish(notes(1), "--base-url", "https://example.org/talk/")))
    assert archive.search("shared")[0].url.startswith("https://example.org/talk/c/")


def test_filters_and_limits_given_as_arguments(publish):
    archive = open_archive(str(publish([*notes(12), message(13, 13, body="Shared", author="Ann Lee")])))
    assert len(archive.search("shared", limit=20, offset=2)) == 11
    assert [result.author for result in archive.search("shared", author="ann lee")] == ["Ann Lee"]
    for options in ({"limit": 0}, {"order": "loudest"}, {"colour": "red"}):
        with pytest.raises(InvalidInput):
            archive.search("shared", **options)


def test_an_archive_is_searched_as_it_was_when_it_was_opened(publish):
    archive = open_archive(str(publish(notes(11))))
    publish(notes(40))
    found = archive.search("shared", limit=100)
    assert (found.total, len(found)) == (11, 11)


@pytest.mark.lengthy
def test_a_search_follows_a_publish_that_deletes_its_runs(publish, monkeypatch):
    archive, read_listing = open_archive(str(publish(notes(3)))), reader_search._read_listing

    def overtaken(archive):
        listing = read_listing(archive)
        publish(notes(20))
        return listing

    monkeypatch.setattr(reader_search, "_read_listing", overtaken)
    assert len(archive.search("shared")) == 3


def test_a_missing_or_damaged_index_is_a_failure_and_not_an_empty_result(publish):
    with pytest.raises(NotFound, match="no search index"):
        open_archive(str(publish(notes(3), "--no-site", name="bare"))).search("shared")
    site = publish(notes(3))
    for path in site.glob("search/*/words-*"):
        path.write_bytes(path.read_bytes()[:4])
    with pytest.raises(IntegrityFailure, match="damaged"):
        open_archive(str(site)).search("shared")
    shutil.rmtree(site / "search")
    with pytest.raises(Unavailable, match="is missing"):
        open_archive(str(site)).search("shared")


def test_a_result_whose_segment_was_altered_is_refused(publish):
    site = publish(notes(3))
    (segment,) = site.glob("archive/segments/*.v4")
    segment.write_bytes(segment.read_bytes().replace(b"note", b"nope"))
    with pytest.raises(IntegrityFailure):
        open_archive(str(site)).search("shared")


@pytest.mark.slow
def test_a_bucket_is_searched_by_ranges(cli, export, new_place):
    bucket = new_place("moto")
    cli.ok("publish", export(notes(3)), bucket)
    assert [result["message_id"] for result in cli.ok("search", bucket, "n2")["results"]] == [uuid(2)]
