"""Every way to save the same events gives the same archive, and a bad export changes nothing."""

import gzip
import json
import re
import subprocess
import sys

import pytest
import zstandard

from tests.support.events import (
    CORPUS,
    LINEAGE,
    OTHER,
    header,
    history,
    message,
    provenance,
    relationship,
    retraction,
    uuid,
)
from tests.support.places import tree

ANCESTRY = {
    "source_corpus_id": OTHER,
    "source_history_lineage": OTHER,
    "through_sequence": 2,
    "forked_at": "2026-01-02T00:00:00Z",
}
REMOVALS = [{"message_ids": sorted([uuid(50), uuid(51)]), "removed_at": "2026-01-03T00:00:00Z"}]
LINES = [
    header(fork_ancestry=ANCESTRY, removals=REMOVALS),
    message(2, title="Gaps", body="tab\t é \u2028 🎉", metadata={"b": "Z", "a_id": "Kept"}),
    provenance(3),
    message(3),
    relationship(7, 3, 2),
    retraction(9, 7),
]
CLEAN = "".join(json.dumps(line) + "\n" for line in LINES).encode()


def dumps(**options):
    return "".join(json.dumps(line, **options) + "\n" for line in LINES).encode()


SAVED_AS = {
    "compact and sorted": dumps(sort_keys=True, separators=(",", ":"), ensure_ascii=False),
    "CRLF with a BOM": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \n"),
    "no last newline": CLEAN.rstrip(),
    "upper-case ids": re.sub(rb"[0-9a-f-]{36}", lambda match: match[0].upper(), CLEAN),
    "offsets": CLEAN.replace(b'Z"', b'+00:00"').replace(b'"+00:00"', b'"Z"'),
    "nulls": CLEAN.replace(b'"body"', b'"channel": null, "body"').replace(b'"removals"', b'"after": null, "removals"'),
    "gzip": gzip.compress(CLEAN),
    "zstd": zstandard.compress(CLEAN),
    "zstd in two frames": zstandard.compress(CLEAN[:100]) + zstandard.compress(CLEAN[100:]),
}


@pytest.fixture
def archive_of(cli, tmp_path):
    def publish(name, data, *options):
        (tmp_path / f"{name}.export").write_bytes(data)
        cli.ok("publish", tmp_path / f"{name}.export", tmp_path / name, "--no-site", *options)
        return tree(tmp_path / name, "archive/")

    return publish


def test_the_bytes_of_format_1_stay_as_they_are(archive_of):
    head = json.loads(archive_of("clean", CLEAN)["archive/head.json"])
    assert head["snapshot"]["sha256"] == "8917018f570839f7b520058d005f4d635086dab1c7c694b8c9695b39f9f182af"


@pytest.mark.parametrize("form", SAVED_AS)
def test_same_archive_however_saved(archive_of, form):
    assert SAVED_AS[form] != CLEAN
    assert archive_of("variant", SAVED_AS[form]) == archive_of("clean", CLEAN)


def test_standard_input(archive_of, tmp_path):
    command = [sys.executable, "-m", "archiver", "publish", "-", tmp_path / "piped", "--no-site"]
    subprocess.run(command, input=zstandard.compress(CLEAN), check=True, capture_output=True)
    assert tree(tmp_path / "piped", "archive/") == archive_of("clean", CLEAN)


def test_events_without_identity_need_attesting(cli, tmp_path, archive_of):
    bare = json.dumps(message(1)).encode()
    (tmp_path / "bare").write_bytes(bare)
    for options in ([], ["--corpus-id", CORPUS]):
        error = cli.fails(9, "unverified_provenance", "publish", tmp_path / "bare", tmp_path / "out", *options)
        assert "line 1" in error["message"]
    attested = archive_of("attested", bare, "--corpus-id", CORPUS.upper(), "--lineage", LINEAGE)
    assert attested == archive_of("headed", json.dumps(header()).encode() + b"\n" + bare)


def line(event):
    return json.dumps(event).encode() + b"\n"


BAD_ENDINGS = {
    "duplicate message_id": line(message(30, message_id=uuid(2))),
    "duplicate relationship_id": line(relationship(30, 4, 2, relationship_id=uuid(21))),
    f"unknown message {uuid(5)}": line(relationship(30, 4, 5)),
    f"unknown message {uuid(31)}": line(relationship(30, 31, 2)) + line(message(31)),
    "is unknown": line(retraction(30, 99)),
    "already retracted": line(retraction(30, 21)),
    "unknown field `colour`": line(message(30, colour="red")),
    "unknown field `corpus_id`": line(message(30) | {"corpus_id": CORPUS}),
    "missing field `author`": line(message(30)).replace(b'"author": "planner", ', b""),
    "`body` appears twice": line(message(30)).replace(b'"body"', b'"body": "lost", "body"'),
    "unknown value 2": line(message(30) | {"schema_version": 2}),
    "a UUID": line(message(30, message_id="12")),
    "out of order": line(message(24)),
    "<= 9007199254740991": line(message(2**53)),
    "has no zone": line(message(30, time="2026-01-01T10:00:00")),
    "does not exist": line(message(30, time="2026-09-31T10:00:00Z")),
    "truncated": line(message(30))[:-30],
    "not valid UTF-8": line(message(30)).replace(b"Message", b"Caf\xe9"),
    "UTF-8": line(message(30, body="\ud800")),
    "nested too deeply": b"[" * 10**5 + b"\n",
    "the limit is 8,388,608": line(message(30, body="x" * 2**23)),
    "not followed by its message": line(provenance(30)),
    f"its message {uuid(30)}": line(provenance(30)) + line(message(31)),
    "together or not at all": line(provenance(30, source_sequence=4)) + line(message(30)),
    "at most 4,096 bytes": line(provenance(30, verification_detail="x" * 4000)) + line(message(30)),
    "may only come first": line(header()),
}


@pytest.mark.parametrize("cause", BAD_ENDINGS)
@pytest.mark.lengthy
def test_a_bad_line_is_named_and_nothing_changes(cli, export, tmp_path, small_segments, cause):
    cli.ok("publish", export(history(3)), tmp_path / "out", "--no-site")
    before = tree(tmp_path / "out")
    good = [*history(10), relationship(21, 4, 2), retraction(22, 21), message(24)]
    source = export(good)
    source.write_bytes(source.read_bytes() + BAD_ENDINGS[cause])
    error = cli.fails(3, "invalid_input", "publish", source, tmp_path / "out", "--no-site")
    assert error["message"].startswith(f"{source}, line 15: ")
    assert cause in error["message"]
    assert tree(tmp_path / "out") == before
    assert cli.ok("publish", export(good), tmp_path / "out", "--no-site")["new_events"] == 10


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN)[:-4], "truncated"),
        (zstandard.ZstdCompressor(write_checksum=True).compress(CLEAN)[:-4], "truncated"),
        (zstandard.compress(CLEAN + b"x" * 2**27), "longer than the limit"),
        (line(header(fork_ancestry=ANCESTRY | {"source_corpus_id": CORPUS})), "its own source"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_first_run_creates_nothing(cli, tmp_path, data, cause):
    (tmp_path / "export").write_bytes(data)
    assert cause in cli.fails(3, "invalid_input", "publish", tmp_path / "export", tmp_path / "out")["message"]
    assert not (tmp_path / "out").exists()


def test_a_strangers_text_cannot_steer_the_terminal(cli, export, tmp_path):
    outcome = cli("publish", export([message(1, **{"\x1b[2J\u202e": ""})]), tmp_path / "out")
    assert "`\\x1b[2J\\u202e`" in outcome.err


@pytest.mark.parametrize("position", [1, 49, 50, 77, 100, 119])
@pytest.mark.parametrize("is_message", [True, False])
def test_a_broken_rule_is_named_among_many_events_of_its_kind(cli, export, tmp_path, position, is_message):
    """The index takes the rows of one kind in groups."""
    events = [message(n) for n in range(1, 121)] + [relationship(n, 2, 1) for n in range(121, 241)]
    index = position if is_message else 120 + position
    events[index] = message(index + 1, message_id=uuid(1)) if is_message else relationship(index + 1, 2, 999)
    error = cli.fails(3, "invalid_input", "publish", source := export(events), tmp_path / "out", "--no-site")
    assert error["message"].startswith(f"{source}, line {index + 2}: ")
    assert ("duplicate message_id" if is_message else f"unknown message {uuid(999)}") in error["message"]
