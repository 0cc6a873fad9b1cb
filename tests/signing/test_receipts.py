"""A receipt proves one message without its archive."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from tests.support.events import OTHER, history, provenance, uuid, with_files

EVENTS = [*history(5), provenance(12), *history(1, start=6), *with_files(13, b"Attached", b""), *history(2, start=7)]
WRONG = 8, "integrity_failure"


def receipt_of(cli, place, sequence):
    cli.ok("show", place, uuid(sequence), "--receipt", path := Path("receipt.json"))
    assert json.loads(cli("show", place, uuid(sequence), "--receipt").out) == json.loads(path.read_bytes())
    return path


@pytest.mark.parametrize("sequence", [2, 12, 13, 16])
@pytest.mark.lengthy
def test_it_outlives_the_archive_and_a_change_of_keys(cli, publish, key, new_key, sequence):
    second, witness = new_key("second"), new_key("witness")
    publish("origin", history(2), "--key", key.file)
    publish("origin", EVENTS, "--key", second.file, "--old-key", key.file)
    cli.ok("mirror", "origin", "copy", "--no-site", "--key", witness.file)
    receipt, shown = receipt_of(cli, "copy", sequence), cli.ok("show", "origin", uuid(sequence))
    for place in ("origin", "copy"):
        shutil.rmtree(place)
    for trusted in (key, second):
        checked = cli.ok("verify", receipt, "--trust", trusted.verifier, "--cosigner", witness.verifier)
        assert (checked["event"], checked["signer"]) == (shown["event"], second.verifier)
    assert checked["attachments_checked"] == (2 if sequence == 13 else 0)
    assert "anyone can make a key" in cli("verify", receipt).out
    cli.fails(*WRONG, "verify", receipt, "--trust", witness.verifier)
    cli.fails(6, "corpus_identity_mismatch", "verify", receipt, "--corpus-id", OTHER)


def test_no_part_of_it_can_be_changed(cli, publish, key):
    receipt = receipt_of(cli, publish("origin", EVENTS, "--key", key.file), 13)
    good = json.loads(receipt.read_bytes())
    changes = [
        {"message_id": uuid(14)},
        {"sequence": 14},
        {"sequence": 99},
        {"segment": base64.b64encode(base64.b64decode(good["segment"]).replace(b"number", b"NUMBER")).decode()},
        {"provenance": None},
        {"catalog": None},
        {"manifest": good["manifest"] | {"byte_count": 1}},
        {"snapshot": good["snapshot"] | {"published_at": "2001-01-01T00:00:00Z"}},
        {"snapshot": good["snapshot"] | {"record_count": 1}},
        {"note": good["note"].replace("\n16\n", "\n17\n")},
        {"successors": ["Not a note"]},
        {"attachments": good["attachments"][::-1]},
    ]
    for change in changes:
        receipt.write_text(json.dumps(good | change))
        cli.fails(*WRONG, "verify", receipt, "--trust", key.verifier)
    receipt.write_text(json.dumps(good | {"note": None}, indent=2))
    assert "anyone could have made it" in cli("verify", receipt).out
    cli.fails(9, "unverified_provenance", "verify", receipt, "--trust", key.verifier)
    for text in (json.dumps(good | {"receipt_version": 2}), "{}", "[" * 10**5):
        receipt.write_text(text)
        cli.fails(3, "invalid_input", "verify", receipt)


def test_it_holds_only_its_path_and_replaces_no_file(cli, publish, key):
    removals = [{"message_ids": [uuid(99)], "removed_at": "2026-03-01T00:00:00Z"}]
    origin = publish("origin", EVENTS, "--key", key.file, removals=removals)
    text = (path := receipt_of(cli, origin, 12)).read_text()
    receipt = json.loads(text)
    assert 13 in receipt["manifest"]["sequences"] and "attachments" not in receipt and uuid(99) not in text
    assert b"Message number 1." not in base64.b64decode(receipt["segment"])
    again = cli("show", origin, uuid(12), "--receipt", path)
    assert (again.status, f"{receipt['manifest']['record_count'] - 1} other event" in again.err) == (0, True)
    cli.fails(3, "invalid_input", "show", origin, uuid(2), "--receipt", path)
    assert path.read_text() == text
