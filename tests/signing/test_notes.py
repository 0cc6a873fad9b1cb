"""Notes and keys, alone and against Go's implementation."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from archiver.format import keys
from archiver.format.fields import Malformed
from archiver.format.notes import MAX_SIGNATURES, Note, Signature, SigningKey, decode_note, encode_note, is_signed_by
from archiver.format.signatures import cosigned, open_snapshot_note
from tests.conftest import lacking, need
from tests.signing.conftest import note_path
from tests.support.events import CORPUS, LINEAGE, history

KEY = SigningKey("example.org/lists", bytes(range(32)))
GOOD = encode_note(Note("Text\n\nMore\n", (KEY.sign("Text\n\nMore\n"),)))
DEBIANS_GO_PATH = Path("/usr/share/gocode")


def test_a_note_and_a_key_decode_to_what_was_encoded():
    assert decode_note(GOOD).text == "Text\n\nMore\n"
    assert is_signed_by(decode_note(GOOD), SigningKey.decode(KEY.encode()).verifier_key)
    assert not is_signed_by(decode_note(GOOD), SigningKey("example.org/lists", bytes(32)).verifier_key)
    with pytest.raises(Malformed, match="is wrong"):
        is_signed_by(decode_note(GOOD.replace(b"Text", b"Test")), KEY.verifier_key)
    assert KEY.encode()[-40:] not in repr(KEY) + repr(vars(KEY))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"Text\n\n",
        GOOD[:-1],
        GOOD + b"\n",
        GOOD + b"more\n",
        GOOD.replace(b"\n", b"\r\n"),
        GOOD.replace("—".encode(), b"-"),
        GOOD.replace(b"=\n", b"\n"),
        GOOD.replace(b"Text", b"\xff"),
        GOOD.replace(b"example.org", b"example+org"),
        GOOD + GOOD.splitlines(keepends=True)[-1] * MAX_SIGNATURES,
    ],
)
def test_other_bytes_are_not_a_note(data):
    with pytest.raises(Malformed):
        decode_note(data)


@pytest.mark.parametrize("length", [64, 400])
def test_a_full_note_still_gets_a_mirrors_line(origin, length):
    note = open_snapshot_note(note_path(origin).read_bytes()).note
    junk = [Signature(f"n{number}", b"abcd", bytes(length)) for number in range(MAX_SIGNATURES - 1)]
    full = open_snapshot_note(encode_note(Note(note.text, (*note.signatures, *junk))))
    assert is_signed_by(open_snapshot_note(cosigned(full, None, KEY)).note, KEY.verifier_key)


@pytest.mark.slow
def test_go_opens_our_notes_and_we_open_its(cli, publish, key, new_key, tmp_path):
    need("go")
    if not (DEBIANS_GO_PATH / "src/golang.org/x/mod/sumdb/note").is_dir():
        lacking("not installed: golang-golang-x-mod-dev")
    environment = os.environ | {"GO111MODULE": "off", "GOPATH": str(DEBIANS_GO_PATH), "GOCACHE": str(tmp_path / "go")}
    source = Path(__file__).with_name("notes.go")
    subprocess.run(["go", "build", "-o", tmp_path / "notes", source], env=environment, check=True)

    def go(*arguments, given=b""):
        return subprocess.run([tmp_path / "notes", *arguments], input=given, capture_output=True, check=True).stdout

    # Go makes the second key, so each side also reads the other's key files.
    private, verifier = go("generate", "gö.example/list").decode().split()
    (go_key := tmp_path / "go.key").write_text(private)
    assert cli.ok("key", go_key)["verifier_key"] == verifier
    publish("origin", history(2), "--key", key.file)
    origin, witness = publish("origin", history(3), "--key", go_key, "--old-key", key.file), new_key("witness")
    cli.ok("mirror", origin, copy := tmp_path / "copy", "--no-site", "--key", witness.file)
    snapshot = cli.ok("status", copy)["snapshot"]
    text = f"archiver/snapshot/v1\n{CORPUS}\n{LINEAGE}\n6\n{snapshot}\n{verifier}\n"
    opened = json.loads(go("open", verifier, witness.verifier, given=note_path(copy).read_bytes()))
    assert opened == {"Text": text, "Names": ["gö.example/list", "witness"]}
    change = (copy / keys.successor(key.verifier)).read_bytes()
    assert json.loads(go("open", key.verifier, verifier, given=change)) == {
        "Text": f"archiver/successor/v1\n{CORPUS}\n{key.verifier}\n{verifier}\n",
        "Names": ["publisher", "gö.example/list"],
    }

    ours = note_path(copy).read_bytes()
    note_path(origin).write_bytes(go("sign", private, witness.file.read_text().strip(), given=text.encode()))
    assert cli.ok("verify", origin, "--trust", key.verifier, "--cosigner", witness.verifier)["signer"] == verifier
    assert note_path(origin).read_bytes() == ours
