"""Pipermail and HyperKitty archives by their URLs."""

import gzip
import json
import random
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from archiver.format.attachments import attachments_of
from tests.importers.samples import mail, mbox
from tests.importers.test_pipermail_pages import THREAD, Sent, pages_by_body, tree


class Site(ThreadingHTTPServer):
    """`answer(path, query)` gives a body, None for 404, or a status with headers. `sent` lists the bodies' paths."""

    validator = "ETag"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.sent = f"http://127.0.0.1:{self.server_port}", []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        body = self.server.answer(parts.path, dict(parse_qsl(parts.query)))
        status, headers = (404, {}) if body is None else body if isinstance(body, tuple) else (200, {})
        body = body if isinstance(body, bytes) else b"From mira"
        if status == 200 and not headers:
            values = {"ETag": f'"{sha256(body).hexdigest()}"', "Last-Modified": "Mon, 02 Mar 2020 10:00:00 GMT"}
            headers = {name: value for name, value in values.items() if name == self.server.validator}
            if {self.headers["If-None-Match"], self.headers["If-Modified-Since"]} & set(headers.values()):
                status = 304
        self.send_response(status)
        for name, value in {"Content-Length": len(body) if status == 200 else 0, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if status == 200 and self.command == "GET":
            self.server.sent.append(parts.path.rpartition("/")[2])
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def serve_pipermail(site, files):
    def answer(path, query):
        name = path.removeprefix("/pipermail/")
        if name == "dev/":
            volumes = [name[4:].removesuffix(".gz") for name in files if name.count("/") == 1]
            return "".join(f'<A href="{volume}.gz">[ Text ]</a>' for volume in volumes).encode()
        if name.endswith("/date.html"):
            pages = [other.rpartition("/")[2] for other in files if other.startswith(name.removesuffix("date.html"))]
            return "".join(f'<LI><A HREF="{page}">' for page in pages).encode()
        return files.get(name)

    site.answer = answer
    return f"{site.url}/pipermail/dev/"


def fetched(importer, site, url, ending):
    site.sent.clear()
    result = importer.cli.ok("import", importer.corpus, url)
    return result["imported"], sorted(name for name in site.sent if ending in name)


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_pipermail_gives_only_the_volumes_that_changed(importer, site, validator):
    site.validator = validator
    files = tree(THREAD[:2], [one.page() for one in THREAD[:2]])
    files["dev/2010-March.txt.gz"] = gzip.compress(Sent("old", "Old").text())
    url, both = serve_pipermail(site, files), ["2010-April.txt", "2010-March.txt.gz"]
    assert fetched(importer, site, url, ".txt") == (3, both)
    assert fetched(importer, site, url, ".") == (0, [] if validator else both)
    files |= tree(THREAD, [one.page() for one in THREAD])
    assert fetched(importer, site, url, ".txt") == (2, both[:1] if validator else both)
    assert sorted(pages_by_body(importer).values()) == [[], [1], [2], [3], [4]]
    assert {message.channel for message in importer.messages()} == {"dev"}


def test_attachments_come_only_from_the_given_site(importer, site):
    def note(name):
        return (
            "-------------- next part --------------\nAn embedded and charset-unspecified text was scrubbed...\n"
            f"Name: {name}\nURL: <https://former.example/pipermail/dev/attachments/20100421/9fac1cc2/{name}>\n"
        )

    files = tree([Sent("a", f"Logs\n{note('here.txt')}{note('moved.txt')}{note('lost.txt')}")], [])
    files["dev/attachments/20100421/9fac1cc2/here.txt"] = b"A log\n"
    elsewhere = f"http://localhost:{site.server_port}/pipermail/dev/attachments/20100421/9fac1cc2/here.txt"
    files["dev/attachments/20100421/9fac1cc2/moved.txt"] = (302, {"Location": elsewhere})
    assert fetched(importer, site, serve_pipermail(site, files), "here") == (1, ["here.txt"])
    assert [one.name for one in attachments_of(importer.messages()[0])] == ["here.txt"]


@pytest.mark.parametrize(
    ("answer", "status", "code"),
    [
        ((503, {}), 5, "unavailable"),
        ((200, {"Content-Length": 1000}), 5, "unavailable"),
        (None, 4, "not_found"),
        (b"<html>Log in</html>", 3, "invalid_input"),
        ((301, {"Location": "http://localhost:9/"}), 3, "invalid_input"),
    ],
)
def test_a_volume_that_cannot_be_fetched_fails_the_source_and_comes_later(importer, site, answer, status, code):
    files = tree(THREAD, []) | {"dev/2010-May.txt": answer}
    url = serve_pipermail(site, files).replace("//", "//user:hunter2@")
    assert "hunter2" not in importer.cli.fails(status, code, "import", importer.corpus, url)["message"]
    files["dev/2010-May.txt"] = Sent("new", "New").text()
    assert importer.cli.ok("import", importer.corpus, url)["imported"] == 5


def serve_hyperkitty(site, mails, has_api=True, cut=0):
    """`mails` has the name and the day of each, in the order in which they were archived."""

    def exported(name, day):
        boundary = f"{'=' * 15}{random.randrange(10**19):019}=="
        fields = {"To": "dev@example.org", "Content_Type": f'multipart/mixed; boundary="{boundary}"'}
        date = f"1 {('Jan', 'Feb', 'Mar', 'Apr')[int(day[5:7]) - 1]} {day[:4]} 10:00:00 +0000"
        return mail(name, f"--{boundary}\n\n{name}\n--{boundary}--", Date=date, **fields)

    def answer(path, query):
        if path == "/archives/list/dev@example.org/":
            return "".join(f'<a href="{path}2020/{month}/">' for month in (1, 2, 3)).encode()
        if path == "/archives/api/list/dev@example.org/emails/" and has_api:
            listed = [{"message_id_hash": name, "date": f"{day}T10:00:00Z"} for name, day in reversed(mails)]
            page = listed[int(query["offset"]) :][: int(query["limit"])]
            return json.dumps({"count": len(mails), "results": page}).encode()
        if "/export/" in path:
            chosen = [exported(*one) for one in mails if query.get("start", "") <= one[1] < query.get("end", "9")]
            return gzip.compress(mbox(*chosen))[: -cut or None]
        return None

    site.answer = answer
    return f"{site.url}/archives/list/dev@example.org/latest"


def test_hyperkitty_exports_only_the_months_with_new_mail(importer, site):
    mails = [("early", "2019-01-01"), ("a", "2020-01-01"), ("b", "2020-03-01"), ("late", "2021-01-01")]
    url = serve_hyperkitty(site, mails)
    assert fetched(importer, site, url, ".mbox")[0] == 4
    assert fetched(importer, site, url, ".mbox") == (0, [])
    mails += [("c", "2020-04-01"), ("backdated", "2020-01-01")]
    assert fetched(importer, site, url, ".mbox") == (2, [f"dev@example.org-2020-0{month}.mbox.gz" for month in (1, 4)])
    mails[1:2] = [("loaded", "2020-02-01"), ("also loaded", "2020-02-01")]
    assert fetched(importer, site, url, ".mbox")[0] == 2
    del mails[0]
    fetched(importer, site, url, ".mbox")
    assert fetched(importer, site, url, ".mbox") == (0, [])
    assert {message.channel for message in importer.messages()} == {"dev"}


def test_without_the_api_the_latest_months_are_exported(importer, site):
    mails = [("a", "2020-01-01"), ("b", "2020-03-01")]
    url = serve_hyperkitty(site, mails, has_api=False)
    importer.cli.ok("import", importer.corpus, url)
    assert importer.cli.ok("import", importer.corpus, url)["read"] == 0
    mails.append(("c", "2020-04-01"))
    imported, names = fetched(importer, site, url, ".mbox")
    assert imported == 1 and not any("2020-01" in name for name in names)


def test_an_export_that_breaks_off_fails_the_source(importer, site):
    url = serve_hyperkitty(site, [("a", "2020-01-01")], cut=9)
    assert "broke off" in importer.cli.fails(5, "unavailable", "import", importer.corpus, url)["message"]
