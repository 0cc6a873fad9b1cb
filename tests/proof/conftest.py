import shutil

import pytest

from tests.conformance.builder import Built
from tests.conftest import AnyHostHandler
from tests.support.events import message, uuid, write_export


class Site:
    """A published site on loopback."""

    def __init__(self, cli, folder, serve):
        self._cli, self.folder = cli, folder
        folder.mkdir()
        self.url = serve(folder.parent) + f"{folder.name}/"

    def publish(self, lines, *options, **header):
        export = write_export(self.folder.with_suffix(".jsonl"), lines, **header)
        self._cli.ok("publish", export, self.folder, *options)
        return self

    def page_of(self, conversation=1):
        name = uuid(10**9 + conversation)
        return f"c/{name[:2]}/{name}.html"

    def segments(self):
        return sorted((self.folder / "archive/segments").glob("*.v4"))


@pytest.fixture
def site(cli, tmp_path, serve):
    return Site(cli, tmp_path / "public", serve)


@pytest.fixture
def hold(site):
    """`hold(plan)` puts another archive under the site's pages."""
    site.publish([message(1, body="> a\n" * 12 + "@@ -1 +1 @@\n-a\n+b")])

    def hold(plan):
        shutil.rmtree(site.folder / "archive")
        built = Built(plan)
        built.write(site.folder)
        return built

    return hold


class OpenToAll(AnyHostHandler):
    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def settled(page, selector):
    """The state of a verdict, once it has one."""
    return page.get_attribute(f'{selector}[data-state]:not([data-state="working"])', "data-state")


def verify(page, site):
    """Check the whole archive on a fresh verify page."""
    page.goto(site.url + "verify.html")
    page.press("#start", "Enter")
    return settled(page, "#verdict")


def download(page, button):
    """Click the button, and return the path of the file that it saves."""
    with page.expect_download() as saved:
        page.get_by_role("button", name=button).first.click()
    return saved.value.path()


def prove(page, sequence):
    """Click Verify on a message of the open page."""
    article = f"#m-{uuid(sequence)}"
    page.locator(f"{article} .message-verify").press("Enter")
    return settled(page, f"{article} .verdict")
