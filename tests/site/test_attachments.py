"""Images and files on a page, and the buttons of patches."""

import json
import struct
import subprocess
import zlib
from hashlib import sha256

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from archiver.format.attachments import ATTACHMENTS, IMAGE_SIZES
from tests.site.support import anchor, conversation_path, parse
from tests.support.events import attachment, message

BEFORE = b"one\r\n\x0ctwo\n\n"
AFTER = b"one\r\n\x0c2\n\n"
PATCH = "--- a/f.txt\n+++ b/f.txt\n@@ -1,3 +1,3 @@\n one\r\n-\x0ctwo\n+\x0c2\n \n"


def png(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * height))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def with_files(sequence, *files, sizes=None):
    """Return the export lines of a message with files, each a name, a suffix and bytes."""
    listed = [
        {"byte_count": len(data), "name": name, "sha256": sha256(data).hexdigest(), "suffix": suffix}
        for name, suffix, data in files
    ]
    values = {ATTACHMENTS: listed} | ({IMAGE_SIZES: {listed[0]["sha256"]: sizes}} if sizes else {})
    metadata = {key: json.dumps(value, separators=(",", ":")) for key, value in values.items()}
    return [*(attachment(data) for *_, data in files), message(sequence, metadata=metadata | {"source": "mail"})]


def test_images_have_their_size_and_files_their_names(publish):
    name = '"><script>go()</script>.html'
    lines = with_files(1, ("tall.png", "png", png(300, 960)), (name, "txt", b"<script>go()</script>"), sizes=[300, 960])
    path = publish(lines, "--base-url", "https://example.org/") / conversation_path(1)
    page = parse(path)
    image = page.one(".attachment img")
    assert [image[key] for key in ("width", "height", "loading", "alt")] == ["150", "480", "lazy", "tall.png"]
    link = page.all(".attachment a")[-1]
    assert link["download"] == link.text == name
    assert (path.parent / link["href"]).read_bytes() == b"<script>go()</script>"
    assert f'"og:image" content="https://example.org/{image["src"].removeprefix("../../")}"' in path.read_text()


@pytest.mark.slow
def test_patches_apply_and_images_do_not_move_the_page(publish, serve, browser, tmp_path):
    lines = [
        message(1, title="[PATCH] Use a digit", body=f"Why.\n---\n{PATCH}-- \n2.43\n", metadata={"source": "mail"}),
        message(2, body=f"Try:\n```diff\n{PATCH}```", content_type="text/markdown"),
        *with_files(3, ("fix.patch", "txt", PATCH.encode())),
        *with_files(4, ("wide.png", "png", png(2000, 400)), ("unknown.png", "png", png(50, 900)), sizes=[2000, 400]),
    ]
    url, waiting = serve(publish(lines)) + conversation_path(1), []
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, viewport={"width": 380, "height": 2500}) as context:
        page = context.new_page()
        page.route("**/*.png", lambda route: waiting.append(route))
        with page.expect_request("**/*.png"):
            page.goto(url, wait_until="domcontentloaded")
        height = page.locator(anchor(4)).bounding_box()["height"]
        for route in waiting:
            route.continue_()
        page.unroute("**/*.png")
        for image in page.locator(".attachment img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)
        assert page.locator(anchor(4)).bounding_box()["height"] == height
        assert page.evaluate("document.documentElement.scrollWidth") == 380

        for sequence, name in (1, "Use-a-digit.patch"), (2, "Use-a-digit.patch"), (3, "fix.patch"):
            article = page.locator(anchor(sequence))
            article.get_by_role("button", name="Copy").click()
            expect(article.get_by_role("button", name="Copied")).to_be_visible()
            assert page.evaluate("navigator.clipboard.readText()") == PATCH
            with page.expect_download() as started:
                article.get_by_role("button", name="Download").click()
            assert started.value.suggested_filename == name
            (tmp_path / "f.txt").write_bytes(BEFORE)
            subprocess.run(["git", "apply", started.value.path()], cwd=tmp_path, check=True)
            assert (tmp_path / "f.txt").read_bytes() == AFTER
        assert Axe().run(page, options={"preload": False}).response["violations"] == []
