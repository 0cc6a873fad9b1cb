"""Keys, signing, and changing keys."""

import json
import os
import shutil

import pytest

from archiver.format import keys
from archiver.publish.destination.marker import KEY as MARKER
from archiver.reader import open_archive
from tests.signing.conftest import note_path
from tests.support.events import LINEAGE, OTHER, history, message, uuid
from tests.support.places import flip_byte, published, tree

REFUSED = 3, "invalid_input"


def test_a_key_is_private_and_never_replaced(cli, tmp_path):
    made = cli("key", file := tmp_path / "new.key", "--name", "example.org/lists")
    secret = file.read_text()
    assert made.out.startswith("example.org/lists+")
    assert file.stat().st_mode & 0o777 == 0o600
    assert cli.ok("key", file) == {"ok": True, "verifier_key": made.out.strip(), "created": False}
    cli.fails(*REFUSED, "key", file, "--name", "another")
    assert "is a folder" in cli.fails(*REFUSED, "key", tmp_path)["message"]
    assert file.read_text() == secret
    file.chmod(0o644)
    assert "Other users can read" in cli("key", file).err
    for name in ("", "a b", "a+b", "a\x1b", "é" * 200):
        cli.fails(*REFUSED, "key", tmp_path / "bad.key", "--name", name)
    assert not (tmp_path / "bad.key").exists()


def test_each_snapshot_is_signed_and_a_run_with_nothing_new_writes_nothing(cli, export, dest, key, monkeypatch):
    cli.ok("publish", export(history(2)), dest, "--no-site", "--key", key.file)
    monkeypatch.setenv("ARCHIVER_KEY", key.file.read_text())
    assert cli.ok("publish", export(history(3)), dest, "--no-site")["signer"] == key.verifier
    before = tree(dest)
    assert cli.ok("publish", export(history(3)), dest, "--no-site")["files_written"] == 0
    assert tree(dest) == before
    assert len(tree(dest, "archive/signatures/")) == len(tree(dest, "archive/snapshots/")) == 2
    status = cli.ok("status", dest)
    assert (status["signer"], status["snapshot"]) == (key.verifier, open_archive(dest).blob.sha256)
    cli.ok("verify", dest, "--history", "--trust", key.verifier)


@pytest.mark.parametrize("count", [0, 4, 6])
@pytest.mark.lengthy
def test_an_archive_with_nothing_new_is_signed_and_its_mirror_notices(cli, export, key, tmp_path, count):
    source, out, copy = export(history(count)), tmp_path / "out", tmp_path / "copy"
    cli.ok("publish", source, out)
    cli.ok("mirror", out, copy)
    cli.ok("verify", out, "--checkpoint", "seen.json")
    assert "signer" not in cli.ok("status", out)
    assert cli.ok("publish", source, out, "--key", key.file)["new_events"] == 0
    assert cli.ok("mirror", out, copy)["signer"] == key.verifier
    for place in (out, copy):
        cli.ok("verify", place, "--trust", key.verifier, "--site", "--history", "--checkpoint", "seen.json")


@pytest.mark.parametrize("lost", [[], [MARKER], ["note"], [MARKER, "note"], [MARKER, keys.HEAD]])
def test_no_key_or_another_is_refused_before_anything_is_written(cli, export, publish, origin, key, new_key, lost):
    publish("origin", history(7), "--key", key.file)
    for path in [note_path(origin) if name == "note" else origin / name for name in lost]:
        path.unlink()
    before, other = tree(origin), ["--key", new_key("other").file]
    for count in (7, 8):
        for options in ([], ["--dry-run"], ["--repair"], other):
            error = cli.fails(*REFUSED, "publish", export(history(count)), origin, "--no-site", *options)
            assert key.verifier in error["message"]
    assert tree(origin) == before
    publish("origin", history(7), "--key", key.file)
    cli.ok("verify", origin, "--trust", key.verifier)


def test_a_damaged_note_is_put_back_as_it_was(publish, origin, key):
    before = published(origin)
    note_path(origin).write_bytes(b"damaged")
    assert published(publish("origin", history(6), "--key", key.file)) == before


def test_changing_keys_is_one_command_and_cannot_be_undone(cli, export, publish, origin, key, new_key):
    second, third = new_key("second"), new_key("third")
    cli.fails(*REFUSED, "publish", export(history(6)), origin, "--key", second.file, "--old-key", third.file)
    cli.fails(2, "usage", "publish", export(history(6)), origin, "--old-key", key.file)
    before = tree(publish("origin", history(6), "--key", second.file, "--old-key", key.file))
    assert tree(publish("origin", history(6), "--key", second.file, "--old-key", key.file)) == before
    (origin / keys.successor(key.verifier)).unlink()
    publish("origin", history(6), "--key", second.file, "--old-key", key.file, "--repair")
    publish("origin", history(7), "--key", third.file, "--old-key", second.file)
    assert cli.ok("verify", origin, "--trust", key.verifier, "--history")["signer"] == third.verifier
    for _ in ("with the marker", "without it"):
        cli.fails(*REFUSED, "publish", export(history(7)), origin, "--key", second.file)
        cli.fails(*REFUSED, "publish", export(history(7)), origin, "--key", key.file, "--old-key", third.file)
        (origin / MARKER).unlink(missing_ok=True)


def test_a_lost_key_is_abandoned_and_readers_must_trust_the_new_one(cli, publish, origin, key, new_key, tmp_path):
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site")
    fresh = new_key("fresh")
    publish("origin", history(6), "--key", fresh.file, "--abandon-key", key.verifier)
    cli.fails(8, "integrity_failure", "mirror", origin, copy, "--no-site")
    cli.ok("mirror", origin, copy, "--no-site", "--trust", fresh.verifier)
    publish("origin", history(7), "--key", fresh.file)
    assert cli.ok("mirror", origin, copy, "--no-site")["signer"] == fresh.verifier


def test_a_takedown_deletes_earlier_notes_but_not_the_changes_of_keys(cli, publish, origin, key, new_key, monkeypatch):
    second, removals = new_key("second"), [{"message_ids": [uuid(2)], "removed_at": "2026-03-01T00:00:00Z"}]
    options = "--key", second.file, "--old-key", key.file, "--supersede", LINEAGE
    publish("origin", history(6)[1:], *options, history_lineage=OTHER, removals=removals)
    monkeypatch.setattr("archiver.publish.prune.MINIMUM_AGE", -60)
    assert cli.ok("prune", origin)["objects"] == []
    assert list((origin / "archive/signatures").iterdir()) == [note_path(origin)]
    cli.ok("verify", origin, "--trust", key.verifier)


def test_a_host_cannot_get_a_forged_past_signed(cli, export, publish, origin, key, tmp_path):
    """The marker's fingerprint lets a run skip the earlier events, and the host controls the marker."""
    cli.ok("restore", origin, corpus := tmp_path / "corpus.db")
    lineage = cli.ok("publish", corpus, honest := tmp_path / "honest", "--no-site", "--key", key.file)[
        "history_lineage"
    ]
    forged = publish("forged", [message(2, body="Invented"), *history(6)[1:]], history_lineage=lineage)
    marker = json.loads((honest / MARKER).read_bytes())
    marker["snapshot"] = json.loads((forged / MARKER).read_bytes())["snapshot"]
    (forged / MARKER).write_text(json.dumps(marker))
    cli.fails(7, "history_discontinuity", "publish", corpus, forged, "--no-site", "--key", key.file)
    rest = export(history(1, start=7), history_lineage=lineage, after=12)
    cli.fails(*REFUSED, "publish", rest, forged, "--no-site", "--key", key.file)
    cli.ok("publish", rest, honest, "--no-site", "--key", key.file)


def test_a_key_inside_the_destination_is_refused(cli, export, publish, key, tmp_path):
    out = publish("out", history(2))
    shutil.copy(key.file, out / "inside.key")
    (tmp_path / "link.key").symlink_to(out / "inside.key")
    (out / "outward.key").symlink_to(key.file)
    (tmp_path / "alias").symlink_to(out)
    for file in ("out/inside.key", "link.key", "out/outward.key", "alias/inside.key"):
        assert "inside" in cli.fails(*REFUSED, "publish", export(history(2)), "alias", "--key", file)["message"]
    cli.fails(*REFUSED, "mirror", publish("other", history(2)), out, "--key", "out/inside.key")
    cli.fails(*REFUSED, "key", out / "archive" / "new.key")


def test_the_key_is_never_written_or_printed(cli, export, key, tmp_path, monkeypatch):
    text, source, out = key.file.read_text().strip(), export(history(2)), tmp_path / "out"
    (theme := tmp_path / "theme" / "static").mkdir(parents=True)
    shutil.copy(key.file, theme)
    (cut := tmp_path / "cut.key").write_text(text[:-3])
    mistakes = [
        ["publish", source, out, "--key", text],
        ["publish", source, out, "--key", cut],
        ["publish", source, out, "--key", key.file, "--theme", theme.parent],
        ["publish", source, out, "--key", key.file, "--title", text],
        ["publish", key.file, out],
        ["verify", out, "--trust", text],
        ["verify", out, "--checkpoint", key.file],
        ["verify", key.file],
        ["key", text],
        ["publish", source, out, text],
        ["publish", source, text],
        ["mirror", text, out, "--json"],
    ]
    outcomes = [cli(*arguments, "--verbose") for arguments in mistakes]
    with monkeypatch.context() as patch:
        patch.setenv("ARCHIVER_KEY", text + "x")
        outcomes.append(cli("publish", source, out, "--verbose"))
    assert all(outcome.status in (2, 3) for outcome in outcomes)
    outcomes.append(cli("publish", source, out, "--key", key.file, "--verbose"))
    assert outcomes[-1].status == 0
    written = b"".join([*tree(out).values(), *tree(os.environ["ARCHIVER_CACHE_DIR"]).values()])
    assert text[-40:-10].encode() not in written + repr(outcomes).encode()


def test_status_does_not_name_a_signer_whose_signature_is_wrong(cli, origin):
    flip_byte(origin, str(note_path(origin).relative_to(origin)))
    cli.fails(8, "integrity_failure", "status", origin)
