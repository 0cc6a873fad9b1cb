"""Web servers and CDNs as they really behave."""

import gzip
import time

import pytest

from tests.conftest import AnyHostHandler
from tests.support.events import history, provenance
from tests.support.places import beneath_head, flip_byte, published, segment_keys

pytestmark = pytest.mark.usefixtures("small_segments")
EVENTS = [*history(8), provenance(18), *history(200, start=9)]


def behaving(behaviour, seen):
    """`behaviour(request, data)` may answer in the server's place, by returning what `answer` returns."""

    class Handler(AnyHostHandler):
        def do_GET(self):
            seen.append(self.path)
            self.first_try = seen.count(self.path) == 1
            file = self.server.root / self.path[1:]
            if not behaviour(self, file.read_bytes() if file.is_file() else None):
                super().do_GET()

        def answer(self, status, body=b"", length=None, **headers):
            self.send_response(status)
            if length is not False:
                self.send_header("Content-Length", str(length or len(body)))
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)
            self.close_connection = length is not None
            return True

    return Handler


@pytest.fixture
def origin(cli, export, tmp_path):
    cli.ok("publish", export(EVENTS[:10]), tmp_path / "origin", "--no-site")
    return tmp_path / "origin"


def test_only_lacking_twins_travel_and_nothing_new_is_one_request(cli, export, origin, serve, tmp_path):
    seen = []
    url = serve(origin, behaving(lambda *_: None, seen))
    cli.ok("mirror", url, tmp_path / "copy")
    cli.ok("publish", export(EVENTS[:20]), origin, "--no-site")
    seen.clear()
    cli.ok("mirror", url + "index.html", tmp_path / "copy")
    assert sorted(path for path in seen if "segments" in path) == sorted(f"/{k}.zst" for k in segment_keys(origin)[2:])
    seen.clear()
    cli.ok("mirror", url, tmp_path / "copy")
    assert seen == ["/archive/head.json"]


QUIRKS = {
    "cut connection": lambda request, data: data and request.first_try and request.answer(200, data[:40], len(data)),
    "cut with no length": lambda request, data: data and request.first_try and request.answer(200, data[:40], False),
    "gzip": lambda request, data: data and request.answer(200, gzip.compress(data), False, Content_Encoding="gzip"),
    "redirect": lambda request, data: data and request.answer(302, Location=f"{request.path}?moved"),
    "busy": lambda request, data: request.first_try and request.answer(503),
    "JSON called HTML": lambda request, data: data and request.answer(200, data, Content_Type="text/html"),
}


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.lengthy
def test_survives(cli, origin, serve, tmp_path, quirk):
    cli.ok("mirror", serve(origin, behaving(QUIRKS[quirk], [])), tmp_path / "copy", "--no-site")
    assert published(tmp_path / "copy") == published(origin)


def test_retry_after_is_honoured(cli, origin, serve, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    url = serve(origin, behaving(lambda request, _: request.first_try and request.answer(429, Retry_After="7"), []))
    cli.ok("status", url, "--max-age", "9999w")
    assert pauses == [7, 7, 7]  # For the head, its snapshot and its note.


MISSING = {
    "404": lambda request: None,
    "403": lambda request: request.answer(403),
    "page": lambda request: request.answer(200, b"<!doctype html>" + b" " * 9000, Content_Type="text/html"),
}


@pytest.mark.parametrize("job", ["mirror", "verify"])
@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.lengthy
def test_an_origin_that_publishes_meanwhile(cli, export, origin, serve, tmp_path, missing, job):
    stale = [(origin / "archive/head.json").read_bytes()]
    expected = beneath_head(origin)
    for end in (11, 14, 15, 16, 18):
        cli.ok("publish", export(EVENTS[:end]), origin, "--no-site")
    assert expected.keys() - published(origin).keys()

    def behaviour(request, data):
        if data is None:
            return MISSING[missing](request)
        return request.path.endswith("head.json") and stale and request.answer(200, stale.pop())

    url = serve(origin, behaving(behaviour, []))
    if job == "verify":
        assert cli.ok("verify", url)["record_count"] == 17
    else:
        cli.ok("mirror", url, tmp_path / "copy")
        assert beneath_head(tmp_path / "copy") == expected


def test_no_archive_behind_a_catch_all_page(cli, serve, tmp_path):
    cli.fails(4, "not_found", "verify", serve(tmp_path, behaving(lambda request, _: MISSING["page"](request), [])))


@pytest.mark.lengthy
def test_a_broken_run_resumes(cli, export, origin, serve, tmp_path):
    cli.ok("publish", export(EVENTS), origin, "--no-site")
    twins, seen = [f"/{key}.zst" for key in segment_keys(origin)], []
    down = serve(origin, behaving(lambda request, _: request.path == twins[40] and request.answer(503), []))
    cli.fails(5, "unavailable", "mirror", down, tmp_path / "copy", "--no-site")
    cli.fails(4, "not_found", "verify", tmp_path / "copy")
    cli.ok("mirror", serve(origin, behaving(lambda *_: None, seen)), tmp_path / "copy", "--no-site")
    assert sorted(path for path in seen if "segments" in path) == sorted(twins[40:])


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_an_endless_answer_is_cut_off(cli, origin, serve, encoding):
    flood = bytes(2**25) if encoding == "identity" else gzip.compress(bytes(2**27), 1)

    def behaviour(request, data):
        return "manifests" in request.path and request.answer(200, flood, False, Content_Encoding=encoding)

    error = cli.fails(8, "integrity_failure", "verify", serve(origin, behaving(behaviour, [])))
    assert {fault["problem"] for fault in error["objects"]} == {"is larger than declared or allowed"}


def test_a_redirect_cannot_reach_local_files(cli, origin, serve):
    target = (origin / "archive/head.json").as_uri()
    cli.fails(5, "unavailable", "verify", serve(origin, behaving(lambda r, _: r.answer(302, Location=target), [])))


def test_an_older_head_on_a_second_look_excuses_no_damage(cli, export, origin, serve):
    older = (origin / "archive/head.json").read_bytes()
    cli.ok("publish", export(EVENTS[:20]), origin, "--no-site")
    flip_byte(origin, segment_keys(origin)[-1])

    def behaviour(request, data):
        return request.path.endswith("head.json") and not request.first_try and request.answer(200, older)

    cli.fails(8, "integrity_failure", "verify", serve(origin, behaving(behaviour, [])))
