"""How the files of a source become attachments of a corpus, whatever the format."""

import sqlite3
from base64 import encodebytes
from contextlib import closing
from random import Random

import pytest

from archiver.corpus.database import Corpus
from archiver.errors import IntegrityFailure
from archiver.format.attachments import attachment_line, attachments_of, image_sizes, split_at_attachments
from archiver.format.events import mail_id_of
from archiver.importers import drafting
from archiver.importers.attachments.naming import TURNED_OFF
from archiver.importers.drafts import AttachedFile, Choices, Draft, SourceRecord, attachment_mark
from archiver.importers.spool import Spool
from archiver.render.body import render_body
from tests.importers.chat_samples import said, slack
from tests.importers.pictures import PRIVATE, picture
from tests.importers.samples import mail, mbox, multipart, stored_earlier

CARD = b"BEGIN:VCARD\nFN:Mira\nEND:VCARD\n"
NOISE = Random(1).randbytes(3000)


def with_files(files, name="one", **fields):
    parts = [
        f'Content-Type: application/octet-stream\nContent-Disposition: attachment; filename="{file}"\n'
        f"Content-Transfer-Encoding: base64\n\n{encodebytes(data).decode()}"
        for file, data in files.items()
    ]
    return multipart("mixed", "\nSee these.", *parts, name=name, **fields)


def stored_files(importer):
    with closing(sqlite3.connect(importer.corpus)) as connection:
        return dict(connection.execute("SELECT * FROM attachments"))


def amend(importer, files, *options):
    return importer.cli.ok("amend", importer.corpus, importer.write(files), "--yes", *options)


def drafted(body, *files, **fields):
    ids = {"message_id": "id", "conversation_id": "id", "microseconds": 0}
    draft = Draft(source="slack", author="Mira", body=body, files=list(files), **ids, **fields)
    result = drafting.draft_batch(Choices(), [SourceRecord("file", "1", lambda *_: draft, None)])
    assert not result.rejections
    return draft.message()


def test_files_are_cleaned_named_counted_and_stored_once(importer):
    photo = picture("JPEG", orientation=6)
    first = with_files({"photo.png": photo, "me.vcf": CARD, "notes.txt": b"ask planner@example.org\n"})
    result = importer(mbox(first, with_files({"again.jpg": photo}, name="two", minute=1)))
    one, two = importer.messages()
    image, text = attachments_of(one)
    assert one.body == (
        f"See these.\n\n[Attachment: photo.png, {image.byte_count} bytes]\n\n"
        "[Attachment not archived: me.vcf, 30 bytes]\n\n[Attachment: notes.txt, 15 bytes]"
    )
    assert (image.suffix, image_sizes(one), attachments_of(two)[0].sha256) == (
        "jpg",
        {image.sha256: (4, 6)},
        image.sha256,
    )
    assert stored_files(importer).keys() == {image.sha256, text.sha256}
    assert stored_files(importer)[text.sha256] == "ask pla…@…\n".encode()
    assert [text for text in (*PRIVATE, b"planner@", b"FN:Mira") if text in importer.corpus.read_bytes()] == []
    assert (result["attachments"], result["attachments_not_archived"]) == (3, 1)
    assert result["attachments_left_out"] == {"a contact card": 1}
    assert result["masked"] == {"address in an attachment": 1, "image metadata in an attachment": 2}
    assert importer(mbox(first))["amendable"] == 0


def test_no_file_of_a_private_mail_is_stored(importer):
    importer(mbox(mail("public"), with_files({"x.bin": NOISE}, X_No_Archive="yes")))
    assert stored_files(importer) == {}


def test_a_dry_run_lists_the_files(importer):
    [example] = importer(with_files({"x.bin": NOISE}), "--dry-run")["attachment_examples"]
    assert (example["attachment"]["name"], importer.corpus.exists()) == ("x.bin", False)


def test_lines_stand_at_their_marks_and_the_attachments_follow_their_order():
    files = [AttachedFile(name, name.encode()) for name in "abc"]
    message = drafted(f"{attachment_mark(2)} then {attachment_mark(0)} {attachment_mark(7)}", *files)
    parts = [part if isinstance(part, str) else part.name for part in split_at_attachments(message)]
    assert parts == ["", "c", " then ", "a", f" {attachment_mark(7)}\n\n", "b", ""]


def test_a_file_whose_mark_is_redacted_away_is_still_named():
    message = drafted(
        f"From: a@example.org\nTo: b@example.org {attachment_mark(0)}\nSubject: x", AttachedFile("a", b"a")
    )
    assert message.body.endswith("\n\n" + attachment_line(attachments_of(message)[0], "text/markdown"))


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("C:\\Users\\mira\\plan.txt", "plan.txt"),
        ("for planner@example.de.txt", "for pla…@….txt"),
        ("planner@example.org", "pla…@…"),
        ("a\r\nb\u202egpj.exe", "a b gpj.exe"),
        ("x" * 300 + ".txt", "x" * 196 + ".txt"),
        ("../", "unnamed"),
        ("*a*_[b](c)<i>&amp;`.txt", "*a*_[b](c)<i>&amp;`.txt"),
    ],
    ids=range(7),
)
def test_a_name_is_safe_text(given, name):
    for spelling in (given, name):
        message = drafted("", AttachedFile(spelling, b"x"))
        assert attachments_of(message)[0].name == name
    html = render_body(message.body, "text/markdown")
    assert not any(tag in html for tag in ("<em", "<a", "<i>", "<code"))


def test_a_batch_ends_early_once_its_files_take_much_memory(importer, monkeypatch):
    held = []
    add = Spool.add
    monkeypatch.setattr(Spool, "add", lambda spool, rows, *more: held.append(len(rows)) or add(spool, rows, *more))
    monkeypatch.setattr(drafting, "_BATCH_FILE_BYTES", 5000)
    importer(mbox(*(with_files({"x.bin": NOISE + bytes([n])}, name=str(n)) for n in range(5))))
    assert (held, len(stored_files(importer))) == ([2, 2, 1], 5)


def test_a_corpus_remembers_that_attachments_are_off_until_they_are_turned_on(importer):
    mails = [with_files({"x.bin": NOISE}, name=str(number)) for number in range(3)]
    importer(mails[0], "--no-attachments")
    result = importer(mbox(*mails[:2]))
    assert (result["attachments_left_out"], result["amendable"]) == ({TURNED_OFF: 1}, 0)
    assert importer.bodies() == ["See these.\n\n[Attachment not archived: x.bin, 3,000 bytes]"] * 2
    importer(mails[1], "--attachments", "--dry-run")
    assert importer(mails[1])["settings"] == {"attachments": False, "message_ids": True}
    assert importer(mails[1], "--attachments")["amendable"] == 1
    assert importer(mails[2])["attachments"] == 1


def test_amend_fills_in_what_an_earlier_release_lacked_once_it_is_turned_on(importer):
    stored_earlier(importer, {"body": "See these.\n\n[Attachment not archived: x.bin, 3,000 bytes]"})
    source = mbox(with_files({"x.bin": NOISE}), with_files({"y.bin": NOISE}, name="two"))
    assert importer.counts(source) == (1, 1, 0, 0)
    amend(importer, source)
    assert [(attachments_of(one), mail_id_of(one)) for one in importer.messages()] == [((), None)] * 2
    result = amend(importer, source, "--attachments", "--message-ids")
    assert (result["amended"], result["losing_text"]) == (2, [])
    assert [mail_id_of(one) for one in importer.messages()] == ["one@mail.test", "two@mail.test"]
    assert importer.bodies()[0] == "See these.\n\n[Attachment: x.bin, 3,000 bytes]"
    assert list(stored_files(importer).values()) == [NOISE]
    assert amend(importer, source)["amended"] == 0
    assert importer(with_files({"z.bin": NOISE}, name="three"))["attachments"] == 1


def test_turning_attachments_off_takes_no_stored_file_away(importer):
    source = with_files({"x.bin": NOISE, "me.vcf": CARD})
    importer(source)
    assert amend(importer, source, "--no-attachments", "--no-message-ids")["amended"] == 0
    assert importer(source)["settings"] == {"attachments": False, "message_ids": False}


def test_a_mail_that_turns_out_to_be_private_loses_its_files_and_identifiers(importer):
    importer(with_files({"x.png": picture("PNG")}))
    assert len(amend(importer, with_files({"x.png": picture("PNG")}, X_No_Archive="yes"))["losing_text"]) == 1
    assert (importer.messages()[0].metadata.keys(), stored_files(importer)) == ({"source", "archiver.amended-at"}, {})


def test_a_chat_export_without_saved_files_takes_none_away_but_an_edit_does(importer):
    def export(text, *files, seconds=0):
        edited = {"edited": {"ts": said("", seconds)["ts"]}} if seconds else {}
        return slack(said(text, files=[{"id": "F1", "name": "a_b.png", "size": 99} for _ in files], **edited))

    saved = {"__uploads/F1/a_b.png": picture("PNG")}
    importer(export("See <@U1>", 1))
    assert importer(export("See <@U1>", 1) | saved)["edited"] == 0
    assert amend(importer, export("See <@U1>", 1) | saved)["losing_text"] == []
    [before] = importer.messages()
    assert (before.metadata["archiver.mentions"], len(image_sizes(before))) == ('["@Planner"]', 1)
    assert amend(importer, export("See <@U1>", 1))["amended"] == 0
    amend(importer, export("Look", 1, seconds=5))
    [after] = importer.messages()
    assert after.body == "Look\n\n" + attachment_line(attachments_of(before)[0], "text/markdown")
    assert (image_sizes(after), "archiver.mentions" in after.metadata) == (image_sizes(before), False)
    assert len(amend(importer, export("Look", seconds=9))["losing_text"]) == 1
    assert (attachments_of(importer.messages()[0]), stored_files(importer)) == ((), {})


def test_damaged_bytes_in_the_corpus_are_noticed(importer):
    importer(with_files({"x.bin": NOISE}))
    [sha256] = stored_files(importer)
    with closing(sqlite3.connect(importer.corpus)) as connection, connection:
        connection.execute("UPDATE attachments SET data = ?", (NOISE[::-1],))
    with Corpus(importer.corpus) as corpus, corpus.read() as view, pytest.raises(IntegrityFailure, match="is damaged"):
        view.attachment(sha256)
