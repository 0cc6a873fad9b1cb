"""Keys as people save and paste them, and links that would serve one."""

import pytest

from tests.support.events import history
from tests.support.places import tree

REFUSED = (3, "invalid_input")


@pytest.mark.parametrize(
    ("spelling", "encoding"),
    [("\ufeff{}{}\r\n", "utf-8"), ("{}{}\r\n", "utf-16"), (' "{}{}" ', "utf-8"), ("{}\n  {}\n", "utf-8")],
)
def test_a_key_survives_editors_and_pasting(cli, publish, key, monkeypatch, spelling, encoding):
    secret = key.file.read_text().strip()
    text = spelling.format(secret[:40], secret[40:])
    key.file.write_bytes(text.encode(encoding))
    cli.ok("verify", publish("by-file", history(2), "--key", key.file), "--trust", key.verifier)
    monkeypatch.setenv("ARCHIVER_KEY", text)
    cli.ok("verify", publish("by-variable", history(2)), "--trust", key.verifier)


def test_an_error_says_what_was_given_in_place_of_a_key(cli, export, key, monkeypatch):
    secret = key.file.read_text().strip()
    for text, cause in [(secret[:-4], "cut short"), (key.verifier, "verifier key"), (str(key.file), "file's name")]:
        monkeypatch.setenv("ARCHIVER_KEY", text)
        error = str(cli.fails(*REFUSED, "publish", export(history(2)), "site"))
        assert cause in error
        assert secret[-30:-4] not in error


@pytest.mark.parametrize("link", ["to the file", "to its folder", "hard"])
def test_a_link_that_would_serve_the_key_is_refused(cli, export, origin, key, link):
    (origin / "dangling").symlink_to("nowhere")
    before = tree(origin / "archive")
    if link == "hard":
        (origin / "extra").hardlink_to(key.file)
    else:
        (origin / "extra").symlink_to(key.file if link == "to the file" else key.file.parent)
    assert "is a link" in str(cli.fails(*REFUSED, "publish", export(history(8)), origin, "--key", key.file))
    assert tree(origin / "archive") == before
