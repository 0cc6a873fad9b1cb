"""One mail becomes faithful text: its parts, patches, charsets and author."""

import base64
import binascii
import quopri
import struct
import subprocess
from email.message import EmailMessage
from html import escape

import pytest
import webencodings
from asn1crypto import cms
from compressed_rtf import compress

from archiver.importers.drafts import Choices, Rejected, attachment_mark
from archiver.importers.mail import headers
from archiver.importers.mail.charsets import codec_name, decode
from archiver.importers.mail.mime import parse
from archiver.importers.mail.parts import Body, asks_not_to_be_archived
from archiver.importers.mail.senders import sender_of
from tests.importers.samples import mail, multipart


def body(data):
    """The body with attachments off, where each file is named by a note, and `files` has the bytes to be published."""
    found = Body(parse(data), Choices(attachments=False), [])
    for number, file in enumerate(found.files):
        found.text = found.text.replace(attachment_mark(number), note(file.name, file.size))
    found.attachments = len(found.files)
    found.files = [(file.name, file.data) for file in found.files if not file.withheld]
    return found


def part(content_type, data, *fields):
    head = "\n".join([f"Content-Type: {content_type}", "Content-Transfer-Encoding: base64", *fields])
    return f"{head}\n\n{base64.encodebytes(data).decode()}"


def note(name, size):
    return f"[Attachment not archived: {name}, {size} bytes]"


@pytest.mark.parametrize(
    ("name", "value", "asks"),
    [
        ("X-Archive", "No", True),
        ("X-Archive", "yes", False),
        ("X-No-Archive", "1", True),
        ("X-No-Archive", "", True),
        ("X-No-Archive", "No", False),
        ("Archive", "no", True),
        ("Archive", "notes/2020", False),
    ],
)
def test_requests_not_to_be_archived(name, value, asks):
    assert asks_not_to_be_archived(parse(mail(**{name: value})), "") == asks


@pytest.mark.parametrize(
    ("sender", "fields", "author"),
    [
        ("\"'Mira Voss' via Garden\" <g@example.org>", {}, "Mira Voss"),
        ("Mira via Garden <garden@example.org>", {"X_Original_From": "Mira Voss <m@example.org>"}, "Mira Voss"),
        ("Mira Voss <m@example.org>", {"X_Original_From": "Someone Else <e@example.org>"}, "Mira Voss"),
        ("Teo Lindqvist via Garden <g@example.org>", {"List_Id": "<garden.example.org>"}, "Teo Lindqvist"),
        ("ines.valcarcel--- via Plans <plans@example.org>", {}, "ine…@…"),
        ("ines.v via Plans <plans@example.org>", {"Reply_To": "ines.v@example.org"}, "ine…@…"),
        ("ines.v via groups.io <ines.v=example.org@groups.io>", {}, "ine…@…"),
        ("teo at example.org (Teo via R-devel)", {}, "Teo"),
        ("Anna via Roma <anna@example.org>", {"List_Id": "<garden.example.org>"}, "Anna via Roma"),
        ("Teo Lindqvist <teo@example.org", {}, "Teo Lindqvist"),
        ("Teo Lindqvist teo@example.org>", {}, "Teo Lindqvist"),
        ("<mira.voss@example.org", {}, "mir…@…"),
        ('"Mira.Voss" <mira.voss@example.org>', {}, "mir…@…"),
        ("mira.voss en example.org (Mira Voss)", {}, "Mira Voss"),
        ("mira.voss на example.org (mira.voss на example.org)", {}, "mir…@…"),
        ("mira.voss op example.org", {}, "mir…@…"),
        ("mira.voss在example.org ()", {}, "mir…@…"),
        ("Jan van Dam (Garden)", {}, "Jan van Dam (Garden)"),
        ("jeff at example.org (Jeff from Example.com)", {}, "Jeff from Example.com"),
    ],
)
def test_authors(sender, fields, author):
    assert sender_of(parse(mail(From=sender, **fields)), []).author() == author


SECRET = b"plot,holder\n1,holder@example.org\n" * 3 + bytes(range(30))
UUENCODED = b"".join(binascii.b2a_uu(SECRET[at : at + 45], backtick=True) for at in range(0, len(SECRET), 45))
YENC = b"".join(b"=" + bytes([(byte + 106) % 256]) if byte < 30 else bytes([byte + 42]) for byte in SECRET)


@pytest.mark.parametrize(
    "block",
    [
        b"begin 644 a.csv\n" + UUENCODED + b"`\nend\n",
        b"begin 644 a.csv\n" + UUENCODED.replace(b"@", b" at ") + b"\nend\n",
        b"".join(b"> " + line for line in (b"begin 644 a.csv\n" + UUENCODED + b"`\nend\n").splitlines(True)),
        b"begin-base64 644 a.csv\n" + base64.encodebytes(SECRET) + b"====\n",
        b"=ybegin line=128 size=129 name=a.csv\n" + YENC + b"\n=yend size=129\n",
    ],
    ids=["uuencode", "pipermail", "quoted", "base64", "yEnc"],
)
def test_a_file_within_the_text_is_an_attachment(block):
    found = body(mail(body=b"Before\n\n" + block + b"\nMore after"))
    assert found.text == f"Before\n\n{note('a.csv', len(SECRET))}\n\nMore after"
    assert (found.attachments, found.files) == (1, [("a.csv", SECRET)])
    assert "a.csv" in found.unused


@pytest.mark.parametrize("form", ["<br>\n", "<div>", "<pre>", "appended"])
def test_a_file_within_html_is_an_attachment(form):
    block = f"begin 644 a.csv\n{UUENCODED.decode()}`\nend\n"
    html = {
        "<br>\n": escape(block).replace("\n", form),
        "<div>": "".join(f"<div>{escape(line)}</div>" for line in block.splitlines()),
        "<pre>": f"<pre>{escape(block)}</pre>",
        "appended": f"</html>\n{block}",
    }
    found = body(mail(body=f"<html><p>Before</p>{html[form]}", Content_Type="text/html"))
    assert (found.text.replace("\\", ""), found.files) == (
        f"Before\n\n{note('a.csv', len(SECRET))}",
        [("a.csv", SECRET)],
    )


def test_prose_and_diffs_that_mention_uuencode_stay():
    text = "begin 644 file\nMany programs write such a line, and then they end with the word\nend\n\n@@ -0,0 +1,4 @@\n"
    text += "".join(f"+{line}\n" for line in ["begin 644 a", UUENCODED.decode().split("\n")[0], "`", "end"])
    assert body(mail(body=text)).text == text


def nested(kind, *parts):
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n" + "".join(f"--{kind}\n{one}\n" for one in parts)


@pytest.mark.parametrize("kind", ["mixed", "related"])
def test_attachments_of_the_version_that_is_passed_over_are_kept(kind):
    rich = nested(kind, "Content-Type: text/html\n\n<p>The plan</p>", part("image/png; name=a.png", b"123"))
    found = body(multipart("alternative", "\nThe plan", rich))
    assert (found.text, found.files) == (f"The plan\n\n{note('a.png', 3)}", [("a.png", b"123")])


LONG = "The open day is on 12 April. Gates open at ten, and the plant sale begins at eleven beside the pond. " * 2


@pytest.mark.parametrize(
    ("plain", "html", "is_stub"),
    [
        ("Your mail program cannot show HTML messages.", "Yes, on Sunday.", True),
        ("Ihr Programm kann diese Nachricht nicht anzeigen.", LONG, True),
        ("I fixed the HTML export today.", "I fixed the HTML export today.", False),
        ("Gates open at ten", LONG, False),
        ("Too costly", "<br>" * 500_001, False),
    ],
    ids=range(5),
)
def test_a_plain_version_that_only_points_to_the_html_gives_way(plain, html, is_stub):
    found = body(multipart("alternative", f"\n{plain}", f"Content-Type: text/html\n\n{html}"))
    assert found.text == (html.strip() if is_stub else plain)
    assert html in found.unused and (plain in found.unused or not is_stub)


def test_the_text_within_an_opaque_signature_is_read():
    content = {"content_type": "data", "content": b"Content-Type: text/plain\r\n\r\nSigned\r\nwords\r\n"}
    signed = {"version": "v1", "digest_algorithms": [], "encap_content_info": content, "signer_infos": []}
    data = cms.ContentInfo({"content_type": "signed_data", "content": signed}).dump()
    assert body(multipart("mixed", part("application/pkcs7-mime", data))).text == "Signed\nwords"
    assert body(multipart("mixed", part("application/pkcs7-mime", data[:40]))).attachments == 1


def winmail(*attributes):
    fields = (struct.pack("<BHHI", 1, name, 6, len(value)) + value + b"\0\0" for name, value in attributes)
    return part("application/ms-tnef; name=winmail.dat", b"\x78\x9f\x3e\x22\0\0" + b"".join(fields))


def mapi(name, value):
    return 0x9003, struct.pack("<IHHII", 1, 0x102, name, 1, len(value)) + value + b"\0" * (-len(value) % 4)


RTF = rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f1\fcharset204 Arial;}}{\*\x no}Caf\'e9 {\f1\'e4\'e0}\par\u8364?5}"


@pytest.mark.parametrize(
    ("attribute", "text"),
    [
        ((0x800C, b"Caf\xe9\r\n\0"), "Café"),
        (mapi(0x1013, b"<p>A <b>key</b></p>"), "A **key**"),
        (mapi(0x1009, compress(RTF)), "Café да\n€5"),
    ],
    ids=["plain", "html", "rtf"],
)
def test_the_body_and_files_of_a_winmail_are_read(attribute, text):
    found = body(multipart("mixed", "\n", winmail(attribute, (0x9002, b""), (0x8010, b"a.txt\0"), (0x800F, b"123"))))
    assert (found.text.replace("\\", ""), found.files) == (f"{text}\n\n{note('a.txt', 3)}", [("a.txt", b"123")])


def test_a_winmail_does_not_repeat_the_text():
    assert body(multipart("mixed", "\nThe key", winmail((0x800C, b"The key\0")))).text == "The key"


@pytest.mark.parametrize(
    "attribute", [(0x9003, b"\xff" * 9), mapi(0x1009, b"\0" * 8 + b"LZFu" + b"\xff" * 2**20)], ids=["damaged", "large"]
)
def test_an_unreadable_winmail_stays_an_attachment(attribute):
    assert body(multipart("mixed", winmail(attribute))).text.startswith("[Attachment not archived: winmail.dat, ")


def test_an_invitation_is_described_without_its_attendees():
    calendar = (
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Pruning\nDTSTART;TZID=Europe/Oslo:20250315T100000\nLOCATION:Old\n"
        "  orchard\\, north\nATTENDEE;CN=Ada:mailto:ada@example.org\nDESCRIPTION:Bring\\ngloves\nBEGIN:VALARM\n"
        "DESCRIPTION:Reminder\nEND:VALARM\nEND:VEVENT\nEND:VCALENDAR"
    )
    assert body(mail(body=calendar, Content_Type="text/calendar")).text == (
        "Event: Pruning\nStarts: 2025-03-15 10:00 Europe/Oslo\nPlace: Old orchard, north\n\nBring\ngloves"
    )


def test_a_mail_as_hyperkitty_exports_it():
    exported, long_id = EmailMessage(), "a" * 90 + "@example.org"
    exported["From"], exported["Message-ID"], exported["In-Reply-To"] = "Zoë <z@example.org>", f"<b{long_id}>", long_id
    exported.add_attachment("<p>Grüße</p>".encode(), maintype="text", subtype="html", filename="attachment.html")
    parsed = parse(exported.as_bytes())
    assert (sender_of(parsed, []).author(), Body(parsed, Choices(), []).text) == ("Zoë", "Grüße")
    assert (headers.own_id(parsed), headers.ancestor_ids(parsed, "")) == (f"b{long_id}", [long_id])


def test_ids_in_encoded_words_are_read():
    reply = parse(mail(References="<root@example.org> =?utf-8?q?=3Cone=40?=\n =?utf-8?q?example=2Eorg=3E?="))
    assert headers.ancestor_ids(reply, "") == ["root@example.org", "one@example.org"]


def test_an_enclosed_mail_that_asks_not_to_be_archived_is_not_among_the_files():
    found = body(multipart("mixed", "\nSee", "Content-Type: message/rfc822\n\nX-No-Archive: yes\n\nPrivate"))
    assert ("Private" in found.text, found.attachments, found.files) == (False, 1, [])


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "นก"),
        ("x-mac-roman", "mac-roman", "Café été à"),
        ("x-mac-ce", "mac-latin2", "Łódź"),
        ("csWindows1251", "cp1251", "да"),
        ("ISO-8859-8-I", "iso8859-8", "כן"),
        ("IBM00858", "cp858", "€"),
        ("Windows-31J", "cp932", "①"),
        ("unicode-1-1-utf-7", "utf-7", "é"),
        ("ISO-2022-KR", "iso2022_kr", "한글"),
        ("csUTF16BE", "utf-16-be", "é"),
    ],
)
def test_charset_labels(label, codec, text):
    guesses = []
    assert (decode(text.encode(codec), label, guesses), guesses) == (text, [])


def test_every_whatwg_label_that_python_has_a_codec_for_is_known():
    unknown = {label for label in webencodings.LABELS if not codec_name(label)}
    assert unknown <= {"iso-2022-cn", "iso-2022-cn-ext", "replacement", "x-user-defined"}


def test_a_damaged_byte_does_not_spoil_the_rest():
    assert decode("Привет, мир".encode()[:-1], "utf-8", []) == "Привет, ми\ufffd"


HEAD = "diff --git a/f b/f\n--- a/f\n+++ b/f\n"
PATCH = HEAD + "@@ -1,5 +1,5 @@\n one \n \f\n-\ttwo <b>\n+\tTWO  *b* \n   three\n \n"
CRLF_PATCH = HEAD + "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B\r\n"
BEFORE = {PATCH: "one \n\f\n\ttwo <b>\n  three\n\n", CRLF_PATCH: "a\r\nb\r\n"}
AFTER = {PATCH: "one \n\f\n\tTWO  *b* \n  three\n\n", CRLF_PATCH: "a\r\nB\r\n"}
FLOWED = "text/plain; format=flowed"
WAYS_TO_SEND = {
    "inline": lambda patch: mail(body=f"Try:\n\n{patch}"[:-1]),
    "before a boundary": lambda patch: multipart("mixed", f"\n{patch[:-1]}", "\nFooter"),
    "attached": lambda patch: multipart("mixed", "\nTry", part("text/x-patch", patch.encode())),
    "any name": lambda patch: multipart("mixed", "\nTry", part("application/x-any; name=fix", patch.encode())),
    "canonical": lambda patch: multipart("mixed", part("text/plain", patch.replace("\n", "\r\n").encode())),
    "quoted-printable": lambda patch: mail(
        body=quopri.encodestring(patch.encode().replace(b"\r", b"\1")).replace(b"=01", b"=0D"),
        Content_Transfer_Encoding="quoted-printable",
    ),
    "flowed": lambda patch: mail(body="Try \n" + patch.replace("\n ", "\n  "), Content_Type=FLOWED),
    "labelled flowed": lambda patch: mail(body=patch, Content_Type=FLOWED),
    "beside HTML": lambda patch: multipart(
        "mixed", "Content-Type: text/html\n\nTry", part("text/plain", patch.encode())
    ),
    "in pre": lambda patch: mail(body=f"Try<pre>{escape(patch)}</pre>", Content_Type="text/html"),
}


@pytest.mark.parametrize("way", WAYS_TO_SEND)
@pytest.mark.parametrize("patch", [PATCH, CRLF_PATCH], ids=["spaces", "CRs"])
def test_patches_stay_as_they_were_sent_and_apply(tmp_path, way, patch):
    text = body(WAYS_TO_SEND[way](patch)).text
    assert patch in text
    (tmp_path / "f").write_bytes(BEFORE[patch].encode())
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply"], input=text.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_bytes() == AFTER[patch].encode()


@pytest.mark.parametrize("line", ["<div>{}</div>\n", "{}<br>\n", "<p>{}</p>"])
def test_a_patch_pasted_into_an_html_editor_becomes_a_code_block(line):
    html = "Try<br>" + "".join(line.format(escape(one).replace(" ", "&nbsp;")) for one in PATCH.split("\n")[:-1])
    assert body(mail(body=html + "Thanks", Content_Type="text/html")).text == f"Try\n\n```diff\n{PATCH}```\n\nThanks"


def test_lines_of_a_hunk_that_a_flowed_mail_wrapped_are_joined():
    long = "x" * 60
    sent = mail(body=f"@@ -1 +1 @@\n-{long} \nend\n+{long} \n+ 1", Content_Type=FLOWED)
    assert body(sent).text == f"@@ -1 +1 @@\n-{long} end\n+{long} + 1\n"


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: multipart("mixed", *["\nx"] * 10_001), "more than 10,000 parts"),
        (lambda: mail(body="begin 644 a\n`\nend\n" * 10_001), "more than 10,000 parts"),
        (lambda: mail(body="\n" * 2_500_001), "more than 2,500,000 lines"),
        (lambda: b"A: b\n" * 100_002 + mail(), "more than 100,000 header lines"),
    ],
)
def test_a_mail_past_a_limit_is_rejected(make, reason):
    with pytest.raises(Rejected, match=reason):
        body(make())
