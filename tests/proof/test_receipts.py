"""Receipts that the browser saves are those of the command line, and each side checks the other's."""

import json

import pytest

from tests.proof.conftest import download, prove, settled
from tests.support.events import history, message, provenance, uuid, with_files


@pytest.fixture
def key(cli, tmp_path):
    path = tmp_path / "publisher.key"
    return path, cli.ok("key", path)["verifier_key"]


def drop(page, receipt):
    data = json.dumps(receipt, indent=1).encode()
    page.set_input_files("#drop input", {"name": "renamed.json", "mimeType": "application/json", "buffer": data})
    return settled(page, "#drop-verdict")


def test_a_saved_receipt_is_checked_offline(cli, site, page, key, tmp_path):
    lines = [*with_files(1, b"one", b"two"), provenance(2), message(2), *history(3, body_bytes=600_000, start=10)]
    site.publish([*lines, message(99)], "--key", key[0])
    for sequence in (99, 1):  # The first is in the open segment, and the second beneath a catalog.
        page.goto(site.url + site.page_of())
        assert prove(page, sequence) == "ok"
        saved = download(page, "Save receipt")
        assert cli.ok("verify", saved, "--trust", key[1])["ok"]
        cli.ok("show", site.folder, uuid(sequence), "--receipt", made := tmp_path / f"{sequence}.json")
        assert saved.read_bytes() == made.read_bytes()

    receipt = json.loads(saved.read_bytes())
    page.goto(site.url + "verify.html")
    assert settled(page, "#signature") == "signed"
    page.context.set_offline(True)
    assert drop(page, receipt) == "ok"
    assert "Message number 1." in page.inner_text("#drop-message")
    assert drop(page, {name: value for name, value in receipt.items() if name != "note"}) == "dropped"
    for change in [
        {"message_id": uuid(2)},
        {"attachments": ["b25l", "dHdw"]},
        {"attachments": ["b25l"]},
        {"segment": receipt["segment"][:-8] + "AAAAAAAA"},
        {"snapshot": receipt["snapshot"] | {"published_at": "2001-01-01T00:00:00Z"}},
        {"receipt_version": 2},
    ]:
        assert drop(page, receipt | change) == "mismatch", list(change)
        assert page.inner_text("#drop-message") == ""


def test_a_receipt_by_a_key_that_the_reader_does_not_know_is_not_called_genuine(cli, site, page, key, tmp_path):
    site.publish([message(1)])
    cli.ok("publish", site.folder.with_suffix(".jsonl"), tmp_path / "forged", "--key", key[0])
    cli.ok("show", tmp_path / "forged", uuid(1), "--receipt", path := tmp_path / "receipt.json")
    page.goto(site.url + "verify.html")
    assert drop(page, json.loads(path.read_bytes())) == "signed"
    assert page.get_attribute("#drop-verdict", "data-tone") == "warn"


def test_a_receipt_links_an_earlier_key_that_the_browser_never_saw(cli, site, page, key, tmp_path):
    cli.ok("key", second := tmp_path / "second.key")
    site.publish([message(1)], "--key", key[0])
    site.publish([message(1)], "--key", second, "--old-key", key[0])
    page.goto(site.url + site.page_of())
    assert prove(page, 1) == "ok"
    assert cli.ok("verify", download(page, "Save receipt"), "--trust", key[1])["ok"]
