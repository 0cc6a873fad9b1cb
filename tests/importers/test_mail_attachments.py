"""The files that a mail brings: from its MIME parts, its text, and its pipermail tree."""

import base64
import binascii
import shutil

import pytest

from archiver.corpus.database import Corpus
from archiver.format.attachments import attachments_of
from tests.importers.samples import mail, mbox, multipart, stored_earlier
from tests.importers.test_bodies import part, winmail

GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
PATCH = b"--- a/plan\n+++ b/plan\n@@ -1 +1 @@\n-caf\xe9 \n+mira@example.org\r\n"
RULE = "-------------- next part --------------\n"
FOLDER = "attachments/20200302/0a1b2c3d"
URL = f"http://lists.invalid/pipermail/dev/{FOLDER}"
TWIN = f"An HTML attachment was scrubbed...\nURL: <{URL}/attachment.html>\n"
ESCAPED_HTML = b"<tt>\n&lt;p&gt;The&nbsp;&lt;b&gt;plan&lt;/b&gt;<br>\n&amp;amp;&nbsp;more&lt;/p&gt;\n</tt>\n"


def files(importer, message):
    with Corpus(importer.corpus) as corpus, corpus.read() as view:
        return [(one.name, view.attachment(one.sha256)) for one in attachments_of(message)]


def scrubbed(name, content_type, saved_as):
    fields = f"Name: {name}\nType: {content_type}\nSize: 35 bytes\nDesc: not available"
    return f"A non-text attachment was scrubbed...\n{fields}\nURL: <{URL}/{saved_as}>\n"


def tree(*parts, **saved):
    found = {f"dev/{FOLDER}/attachment.{ending}": data for ending, data in saved.items()}
    return {"dev/2020-March.txt": mbox(mail(body=RULE.join(parts))), **found}


def test_parts_inline_images_and_encoded_blocks_become_attachments(importer):
    html = f'<p>Plan</p><img src="cid:a"><img src="data:image/gif;base64,{base64.b64encode(GIF).decode()}">'
    uuencoded = f"begin 644 notes.txt\n{binascii.b2a_uu(b'Notes').decode()}`\nend"
    versions = multipart("alternative", f"\nPlan\n{uuencoded}", f"Content-Type: text/html\n\n{html}").decode()
    message = importer.one(multipart("related", versions, part('image/gif; name="C:\\\\me\\\\a.gif"', GIF)))
    assert files(importer, message) == [("notes.txt", b"Notes"), ("attachment.gif", GIF), ("a.gif", GIF)]
    assert message.body.startswith("Plan\n\n[Attachment: notes.txt, 5 bytes]\n\n")


@pytest.mark.parametrize(
    ("declared", "data", "name"),
    [
        ("text/plain", GIF, "attachment.bin"),
        ("text/html; name=core", bytes(range(256)), "core"),
        ("text/plain", b"%PDF-1.4\n%%EOF\n", "attachment.pdf"),
    ],
    ids=range(3),
)
def test_a_file_that_is_declared_as_text_is_an_attachment(importer, declared, data, name):
    message = importer.one(multipart("mixed", "\nPlan", part(declared, data)))
    assert files(importer, message) == [(name, data)]


def test_a_calendar_that_is_declared_as_text_hides_its_attendees(importer):
    event = b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Dig\nATTENDEE;CN=Walrus:mailto:a@b.org\nEND:VEVENT\nEND:VCALENDAR"
    source = multipart("mixed", "\nPlan", part("text/plain", event), name="one")
    stored_earlier(importer, {"body": "Plan\n\n" + event.decode().replace("a@b.org", "…@…")})
    assert importer.counts(source) == (0, 1, 0, 0)
    importer.cli.ok("amend", importer.corpus, importer.write(source), "--yes")
    [body] = importer.bodies()
    assert "Dig" in body and "Walrus" not in body


@pytest.mark.parametrize(("encoding", "more"), [("BASE64 ", ""), ('"base64"; (x)', ""), ("base64", "Q")])
def test_oddly_named_or_cut_base64_is_decoded(importer, encoding, more):
    attached = f"Content-Type: application/x-log; name=a\nContent-Transfer-Encoding: {encoding}\n\nTm90\nZXMu{more}"
    assert files(importer, importer.one(multipart("mixed", "\nPlan", attached))) == [("a", b"Notes.")]


def test_a_uuencoded_winmail_is_opened(importer):
    attached = winmail((0x9002, b""), (0x8010, b"notes.txt\0"), (0x800F, b"Notes"))
    data = base64.b64decode(attached.partition("\n\n")[2])
    lines = b"".join(binascii.b2a_uu(data[at : at + 45]) for at in range(0, len(data), 45)).decode()
    message = importer.one(mail(body=f"Plan\n\nbegin 600 WINMAIL.DAT\n{lines}`\nend\n"))
    assert files(importer, message) == [("notes.txt", b"Notes")]


def test_an_attached_patch_is_shown_and_kept_byte_for_byte(importer):
    attached = part("text/x-patch; charset=latin-1", PATCH, "Content-Disposition: attachment; filename=fix.patch")
    message = importer.one(multipart("mixed", "\nFixed", attached))
    assert files(importer, message) == [("fix.patch", PATCH)]
    assert message.body == f"Fixed\n\n[Attachment: fix.patch, {len(PATCH)} bytes]\n\n{PATCH.decode('latin-1')}"


@pytest.mark.parametrize(
    "attached",
    [
        f"Content-Type: message/rfc822\nContent-Disposition: attachment\n\n{mail('inner').decode()}",
        part("application/pkcs7-signature; name=smime.p7s", b"0\x82mira@example.org"),
        part("application/ms-tnef; name=winmail.dat", b"\x78\x9f\x3e\x22\0\0" + b"\xff" * 20),
        part("application/pgp-keys", b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nbWlyYUBleGFtcGxlLm9yZw=="),
        f"Content-Type: multipart/related\n\n{part('image/gif', GIF)}",
        part("application/octet-stream; name=me.asc", b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nbWlyYQ=="),
        part("application/octet-stream; name=a.eml", b"From: mira@example.org\nSubject: Private\n\nHello"),
        part("application/octet-stream; name=a.mht", b"MIME-Version: 1.0\nContent-Type: multipart/related\n\n"),
        "\n(This file must be converted with BinHex 4.0)\n:abc:",
    ],
)
def test_what_cannot_be_cleaned_is_only_named(importer, attached):
    message = importer.one(multipart("mixed", "\nPlan", attached))
    assert (files(importer, message), "[Attachment not archived: " in message.body) == ([], True)


@pytest.mark.parametrize("packed", [False, True])
def test_a_pipermail_tree_gives_its_files_without_twins_and_signatures(importer, packed):
    notes = TWIN, scrubbed("shot.gif", "image/gif", "attachment.gif"), "Bye\n"
    signature = scrubbed("not available", "application/pgp-signature", "attachment.pgp")
    path = importer.write(tree("The plan\n", *notes, signature, html=ESCAPED_HTML, gif=GIF, pgp=b"x", eml=mail("no")))
    importer.cli.ok("import", importer.corpus, shutil.make_archive(str(path), "zip", path) if packed else path)
    [message] = importer.messages()
    assert message.body == f"The plan\n\n[Attachment: shot.gif, {len(GIF)} bytes]\n\nBye"
    assert files(importer, message) == [("shot.gif", GIF)]


def test_notes_are_known_in_any_language(importer):
    note = "Ein Dateianhang wurde abgetrennt...\nDateiname   : nicht verfügbar\nDateityp    : image/gif\n"
    note += f"Dateigröße  : 35 bytes\nBeschreibung: Das Bild\n\tvon gestern\nURL         : {URL}/attachment.gif\n"
    message = importer.one(tree(f"Plan\n-------------- nächster Teil --------------\n{note}", gif=GIF))
    assert (files(importer, message), "abgetrennt" in message.body) == ([("attachment.gif", GIF)], False)


@pytest.mark.parametrize(
    ("note", "body"),
    [
        (TWIN, "The **plan** & more"),
        ("HTML attachment scrubbed and removed", "[Attachment not archived: attachment.html]"),
        (f"An embedded text was scrubbed...\nName: not available\nURL: <{URL}/attachment.pl>\n", "Ask mi…@…"),
    ],
)
def test_a_scrubbed_part_that_is_the_only_text_becomes_the_body(importer, note, body):
    assert importer.one(tree(note, html=ESCAPED_HTML, pl=b"Ask mira@example.org")).body == body


def test_a_file_that_many_notes_name_is_taken_once(importer):
    notes = [scrubbed(f"{number % 2}.gif", "image/gif", "attachment.gif") for number in range(4)]
    assert len(files(importer, importer.one(tree("Plan\n", *notes, gif=GIF)))) == 1


def test_html_that_is_no_twin_is_an_attachment(importer):
    report = " ".join(f"row{number}" for number in range(40)).encode()
    assert files(importer, importer.one(tree("See the report\n", TWIN, html=report))) == [("attachment.html", report)]


def test_only_a_mails_own_notes_are_followed_and_only_within_the_tree(importer, tmp_path):
    (tmp_path / "private").write_bytes(b"Not of this list")
    quoted = "> " + (RULE + scrubbed("a.gif", "image/gif", "attachment.gif")).replace("\n", "\n> ") + "\n"
    climbing = scrubbed("b.txt", "text/plain", "../../../../../private")
    path = importer.write(tree(quoted, climbing, scrubbed("c.txt", "text/plain", "link.txt"), gif=GIF))
    (path / "dev" / FOLDER / "link.txt").symlink_to(tmp_path / "private")
    importer.cli.ok("import", importer.corpus, path)
    [message] = importer.messages()
    assert files(importer, message) == []
    assert message.body.endswith(f"[Attachment not archived: c.txt, 35 bytes]\n\n<{URL}/link.txt>")


@pytest.mark.parametrize("text", ["The plan\n", ""])
def test_a_mail_stored_with_pipermails_notes_is_recognised_and_amended(importer, text):
    parts = [*filter(None, [text]), TWIN, scrubbed("shot.gif", "image/gif", "attachment.gif")]
    stored_earlier(importer, {"body": RULE.join(parts).strip(), "channel": "dev"})
    source = tree(*parts, html=ESCAPED_HTML, gif=GIF)
    assert importer.counts(source, "--attachments") == (0, 1, 0, 0)
    importer.cli.ok("amend", importer.corpus, importer.write(source), "--attachments", "--yes")
    [message] = importer.messages()
    assert (files(importer, message), "scrubbed" in message.body) == ([("shot.gif", GIF)], False)


def test_amend_drops_a_stored_note_on_a_twin(importer):
    stored_earlier(importer, {"body": f"The plan\n{RULE}{TWIN}".strip(), "channel": "dev"})
    importer.cli.ok("amend", importer.corpus, importer.write(tree("The plan\n", TWIN)), "--attachments", "--yes")
    assert importer.bodies() == ["The plan"]


def test_a_copy_without_its_files_never_displaces_one_with_them(importer):
    parts = "The plan\n", scrubbed("shot.gif", "image/gif", "attachment.gif")
    whole, bare = tree(*parts, gif=GIF), tree(*parts)
    importer({**whole, **{f"copy/{name}": data for name, data in bare.items()}})
    assert importer.cli.ok("amend", importer.corpus, importer.write(bare), "--yes")["amended"] == 0
    assert [files(importer, message) for message in importer.messages()] == [[("shot.gif", GIF)]]
