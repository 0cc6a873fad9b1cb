"""Plain messages in JSON Lines."""

import codecs
import json
import subprocess
import sys
from pathlib import Path

import pytest

from archiver.format.attachments import attachments_of
from archiver.importers import json_lines, spans
from tests.importers.samples import mail
from tests.importers.test_command import zipped

EXAMPLES = Path(__file__).parents[2] / "examples"


def line(number, text=None, **fields):
    message = {"id": number, "channel": "help", "author": "Mira", "time": "2026-03-02T10:00:00Z"}
    return json.dumps({**message, "text": f"m{number}" if text is None else text, **fields}).encode() + b"\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.decode().rstrip().encode("utf-16"),
    ],
)
def test_the_example(importer, saved):
    assert importer.counts(saved((EXAMPLES / "messages.jsonl").read_bytes())) == (3, 0, 0, 0)
    assert [(one.author, one.channel, one.title, one.content_type) for one in importer.messages()] == [
        ("Mira Voss", "help", "Reading the tide gauge", "text/plain"),
        ("Jonas Ræder", "help", None, "text/markdown"),
        ("Mira Voss", "lobby", "#lobby, 2026-03-02", "text/plain"),
    ]
    assert importer.replies() == [("It uses **chart datum**.", "Which datum does the gauge use?")]
    assert list(map(len, importer.conversations())) == [1, 2]


def test_threads_days_and_late_parents(importer):
    tomorrow = "2026-03-03T10:00:00Z"
    importer(
        line(10)
        + line(9)
        + line(3, parent="9", time=tomorrow)
        + line(4, time=tomorrow, thread=None, parent=float("nan"))
    )
    importer(line(6, thread="t", parent=5.0))
    importer(line(5, thread="t"))
    assert importer.conversations() == [["m4"], ["m6", "m5"], ["m9", "m10", "m3"]]
    assert importer.replies() == [("m3", "m9"), ("m6", "m5")]


def test_ids_count_within_their_source_or_else_their_channel(importer):
    assert importer.counts(line(1) + line(1, channel="lobby") + line("1", channel="#help")) == (2, 1, 0, 0)
    assert importer.counts(line(1, channel="Café") + line(1, channel="cafe\u0301")) == (1, 1, 0, 0)
    moved = line(1, source="forum") + line(1, source="forum", channel="lobby")
    assert importer.counts(moved + line(1, source="wiki")) == (2, 1, 0, 0)


def test_the_privacy_rules_apply(importer):
    text = "Write to ola@example.org about https://bob:Xk29fjq83@db.example.org/x"
    importer(
        line(1, text, author="mira@example.org", title="For ola@example.org", email="mira@example.org")
        + line(2, "<p>Ask <a href='mailto:ola@example.org'>Ola</a></p>", format="html", author_id="user-4711")
        + line(3, "confidential", channel="board", private=True)
        + line(4, "regretted", deleted=True)
        + line(4, "regretted")
    )
    assert len(importer.messages()) == 2
    for private in (b"ola@example.org", b"mira@example.org", b"Xk29", b"user-4711", b"confidential", b"regretted"):
        assert private not in importer.corpus.read_bytes()
    assert importer.one(line(3, channel="board", private=True), "--include-private", "board").channel == "board"


def test_an_erased_author_stays_out(importer):
    importer(line(1, source="forum", author_id=7) + line(2, source="wiki", author_id=7, author="Ola"))
    importer.cli.ok("remove", importer.corpus, "--from", "forum:7", "--reason", "asked", "--yes")
    assert importer.counts(line(3, source="forum", author_id=7)) == (0, 0, 1, 0)
    assert importer.bodies() == ["m2"]


def test_amend_applies_edits_and_deletions(importer):
    importer(line(1, "zebra") + line(1, "later") + line(2) + line(3))
    assert importer.bodies() == ["later", "m2", "m3"]
    deletion = b'{"id": 3, "channel": "help", "time": 1772447400, "deleted": true}'
    root = importer.write(line(2, "edited", edited=1772447400) + line(2) + deletion)
    assert importer.cli.ok("amend", importer.corpus, root, "--yes")["amended"] == 2
    assert importer.bodies()[:2] == ["later", "edited"] and "m3" not in importer.bodies()


def test_files_come_only_from_beneath_the_folder(importer, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    outside = ["../secret.txt", str(tmp_path / "secret.txt"), "https://example.org/far.txt?token=abc", "a\0b"]
    files = {"m.jsonl": line(1, files=[{"path": "__uploads/1", "name": "log.txt"}, *outside]), "__uploads/1": b"Log\n"}
    message = importer.one(files)
    assert [one.name for one in attachments_of(message)] == ["log.txt"]
    assert message.body.count("not archived") == 4 and "token" not in message.body


@pytest.mark.parametrize("packed", [lambda files: files, lambda files: {"export.zip": zipped(files)}])
def test_an_attachment_that_looks_like_mail_is_not_imported_by_itself(importer, packed):
    files = {"m.jsonl": line(1) + line(2, private=True, files=["./saved/letter.eml"]), "saved/letter.eml": mail()}
    assert importer.counts(packed(files)) == (1, 0, 1, 0)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (line(2)[:-9] + b"\n", "not JSON"),
        (b"[1]\n", "object"),
        (line(2, time="2026-03-02 10:00"), "no zone"),
        (line(2, time="02/03/2026"), "ISO 8601"),
        (line(2, time=1772447400000), "milliseconds"),
        (line(""), "empty"),
        (line(1.2e18), "as a string"),
        (line(2, Private=True), "write 'private'"),
        (line(2, parent_id=1), "write 'parent'"),
        (line(2, format="rtf"), "format"),
        (line(2).replace(b'"text"', b'"body"'), "no `text`"),
        (line(2, "x" * 3000), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_rejected_by_itself(importer, monkeypatch, bad, reason):
    monkeypatch.setattr(json_lines, "MAX_LINE_BYTES", 2000)
    result = importer({"m.jsonl": bad + line(1)})
    [rejection] = result["rejections"]
    assert (result["imported"], rejection["position"]) == (1, "line 1") and reason in rejection["reason"]


def test_a_long_first_line_is_recognised_and_a_mail_that_quotes_one_is_not(importer):
    importer({"a.txt": line(1, "word " * 5000), "b.eml": mail(body=line(2))})
    assert sorted(message.metadata["source"] for message in importer.messages()) == ["jsonl", "mail"]


def test_only_the_end_of_a_grown_log_is_read(importer, monkeypatch):
    monkeypatch.setattr(spans, "PART_BYTES", 1)
    data = b"".join(line(number, "word " * 1000) for number in range(8))
    file = importer.write(data[:-6000]) / "list.txt"
    assert importer.cli.ok("import", importer.corpus, file)["rejected"] == 1
    file.write_bytes(data + b"broken")
    result = importer.cli.ok("import", importer.corpus, file)
    assert (result["imported"], result["unchanged"], result["rejections"][0]["position"]) == (2, 6, "line 9")


def test_the_script_for_irc(importer):
    log = (
        "2026-03-02 10:59:59\t****  Beginning of log  ****\n\n"
        "2026-03-02 11:00:00\t-->\tmira (~mira@host.example) has joined #harbour\n"
        "2026-03-02 11:00:05\t@mira\tIs the gate open?\n"
        "2026-03-02 11:00:05\t *\tola nods\n"
        "2026-03-02 11:00:09\tmira\tThis line is only half wr"
    )
    command = [sys.executable, EXAMPLES / "weechat_to_jsonl.py", "harbour", "Europe/Oslo"]
    importer(subprocess.run(command, input=log.encode(), capture_output=True, check=True).stdout)
    assert [(event.occurred_at, event.data.author, event.data.body) for event in importer.events()] == [
        ("2026-03-02T10:00:05Z", "mira", "Is the gate open?"),
        ("2026-03-02T10:00:05Z", "ola", "ola nods"),
    ]


@pytest.mark.parametrize(
    ("key", "value", "wanted"),
    [
        ("id", True, "a string or a number"),
        ("author", {"name": "Mira"}, "a string"),
        ("time", [], "ISO 8601"),
        ("files", "a.txt", "a list of paths"),
        ("files", [{"size": "big"}], "a list of paths"),
        ("format", "HTML", "plain, markdown or html"),
        ("private", "maybe", "true or false"),
    ],
)
def test_a_value_of_the_wrong_kind_is_explained(importer, tmp_path, key, value, wanted):
    good = {"id": 1, "channel": "help", "author": "Mira", "time": 1772445600, "text": "Hello"}
    file = tmp_path / "odd.jsonl"
    file.write_text(f"{json.dumps(good)}\n{json.dumps(good | {'id': 2, key: value})}\n")
    (rejection,) = importer.cli.ok("import", importer.corpus, file)["rejections"]
    assert rejection["reason"].startswith(f"its `{key}` must be {wanted}")
