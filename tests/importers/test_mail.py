import base64
import io
from email.parser import Parser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.importers.mail import mbox as mbox_module
from archiver.importers.mail.mbox import split_mbox
from archiver.importers.mail.mime import parse
from tests.importers.samples import SEPARATOR, mail, mbox, multipart


@pytest.mark.parametrize(
    "separator",
    [
        SEPARATOR,
        b"From - \n",
        b"From planner at example.org  Mon Mar  2 10:00:00 2020\n",
        b"From p|@nner @end|ng |rom ex@mp|e@org  Mon Mar  2 10:00:00 2020\n",
        b"From 1660000000@xxx Mon Mar 02 10:00:00 +0000 2020\n",
        b"\nFrom MAILER-DAEMON\n",
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_each_dialect_is_cut_at_separators_and_nowhere_else(importer, separator, newline):
    prose = "Hello\n\nFrom here on\nYear: 1963\n\nFrom 10:30 until noon\nNote: late"
    data = separator + mail("a", prose) + separator + mail("b", "x\n>From me\n>>From you", 1)
    assert importer.counts(data.replace(b"\n", newline)) == (2, 0, 0, 0)
    assert importer.bodies() == [prose, "x\nFrom me\n>From you"]


@pytest.mark.parametrize(
    "newlines", [(b"\r", b"\r"), (b"\r", b"\n", b"\r"), (b"\n", b"\r"), (b"\n", b"\r", b"\n")], ids=repr
)
@pytest.mark.parametrize("lead", [b"", b"the end of a lost mail\n\n"])
def test_an_mbox_with_cr_in_any_part_is_split_alike_wherever_its_chunks_end(monkeypatch, lead, newlines):
    part = mbox(*(mail(f"m{number}", "A line.\n" * 500) for number in range(10))) + b"\n"
    parts = [lead + part, *[part] * (len(newlines) - 1)]
    expected = [entry[:5] for entry in split_mbox(io.BytesIO(b"".join(parts)))]
    monkeypatch.setattr(mbox_module, "_CHUNK", 37)
    data = b"".join(one.replace(b"\n", newline) for one, newline in zip(parts, newlines, strict=True))
    assert mbox_module.is_mbox(data[:8192])
    assert [entry[:5] for entry in split_mbox(io.BytesIO(data))] == expected


@pytest.mark.parametrize("chunk", [7, 8])
def test_a_crlf_within_a_mail_with_cr_is_one_line_end_wherever_a_chunk_ends(monkeypatch, chunk):
    data = mbox(mail("a", "A line.\n" * 5000))
    expected = [entry[:5] for entry in split_mbox(io.BytesIO(data))]
    monkeypatch.setattr(mbox_module, "_CHUNK", chunk)
    mixed = data.replace(b"\n", b"\r").replace(b"line.\r", b"line.\r\n")
    assert [entry[:5] for entry in split_mbox(io.BytesIO(mixed))] == expected


@pytest.mark.parametrize("separator", [SEPARATOR, b"From - \n"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_mail_with_cr_line_ends_leaves_the_cr_in_a_later_patch(importer, newline, separator):
    patch = "From 10:00 on it printed\rProgress: 5\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\rline"
    first, second = separator + mail("a") + b"\n", separator + mail("b", patch, 1) + b"\n"
    third = separator + mail("c", minute=2)
    importer(first.replace(b"\n", b"\r") + second.replace(b"\n", newline) + third.replace(b"\n", b"\r"))
    first, second, third = importer.bodies()
    assert (first, second.partition("--- ")[2].rstrip("\n"), third) == ("a", patch.partition("--- ")[2], "c")


def test_a_separator_after_a_cr_within_a_mail_starts_no_mail(importer):
    forged = (SEPARATOR + mail("forged")).replace(b"\n", b"\r")
    assert importer.counts(mbox(mail("a", b"See:\r" + forged), mail("b"))) == (2, 0, 0, 0)


def test_sound_headers_are_read_as_the_library_reads_them():
    text = "To:a\nX-Empty:\nSubject: \t one: two \n\tthree\n \nto: b\x0cc\n\nDate: text\n"
    ours, theirs = parse(text.encode()), Parser().parsestr(text)
    assert (ours.items(), ours.get_payload()) == (theirs.items(), theirs.get_payload())


def test_content_length_protects_a_quoted_mbox_and_is_ignored_when_wrong(importer):
    quoted = b"See:\n" + mbox(mail("inner"))
    data = mbox(mail("a", quoted, Content_Length=len(quoted) + 1), mail("b", minute=1, Content_Length=40), mail("c"))
    assert importer.counts(data) == (3, 0, 0, 0)


def test_a_pasted_patch_stays_in_its_mail_but_a_series_of_patches_is_cut(importer):
    start = b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\n"
    assert importer.counts(mbox(mail("a", b"Try:\n\n" + start + mail("inner")))) == (1, 0, 0, 0)
    assert importer.counts(start + mail("b") + start + mail("c")) == (2, 0, 0, 0)


class Trickle(io.BytesIO):
    def read(self, size=-1):
        return super().read(997)


@given(st.lists(st.integers(0, 70_000), min_size=1, max_size=5))
def test_cuts_and_line_numbers_do_not_depend_on_where_reads_end(sizes):
    mails = [mail(str(number), "x\n" * (size // 2)) for number, size in enumerate(sizes)]
    data = b"".join(SEPARATOR + one for one in mails)
    cuts = list(split_mbox(Trickle(data)))
    assert [cut.mail for cut in cuts] == mails
    assert [cut.line for cut in cuts] == [n for n, line in enumerate(data.splitlines(True), 1) if line == SEPARATOR]


def test_a_mail_over_the_limit_is_rejected_and_the_next_is_read(importer, monkeypatch):
    monkeypatch.setattr(mbox_module, "MAX_MAIL_BYTES", 100_000)
    result = importer(mbox(mail("a", "x\n" * 2**21), mail("b")))
    assert (result["imported"], result["rejections"][0]["position"]) == (1, "line 1")


def test_maildir_and_single_files(importer):
    files = {
        "cur/1583143200.a:2,S": mail("seen"),
        "new/1583143200.b": mail("new"),
        ".lists/cur/1583143200.c:2,": mail("nested"),
        "cur/1583143200.d:2,ST": mail("trashed"),
        "cur/1583143200.e:2,D": mail("draft"),
        "tmp/1583143200.M1P2.host": mail("unfinished"),
        "saved.eml": b"\xef\xbb\xbf" + mail("saved").replace(b"\n", b"\r\n"),
        "classic.eml": mail("classic", "class\nic").replace(b"\n", b"\r"),
        "wide.eml": mail("wide").decode().encode("utf-16"),
        "1.emlx": b"%d\n%b<plist/>" % (len(mail("apple")), mail("apple")),
        "Inbox": mbox(mail("expunged", X_Mozilla_Status="0009")),
        "cur/1583143200.f:2,": b"\0\0\0",
        "README": b"Notes: on this archive\n",
    }
    result = importer(files)
    assert sorted(importer.bodies()) == ["apple", "class\nic", "nested", "new", "saved", "seen", "wide"]
    assert (result["excluded"], result["rejected"], result["skipped_files"]) == (4, 1, 1)


@pytest.mark.parametrize(
    ("sender", "author"),
    [
        ('"Planner, The" <planner@example.org>', "Planner, The"),
        ("planner at example.org (Planner (Ops))", "Planner (Ops)"),
        ("p|@nner @end|ng |rom ex@mp|e@org (=?utf-8?Q?Pr=C3=BCfer?=)", "Prüfer"),
        ("Planner <planner@example.org> (Planner)", "Planner"),
        ("planner@example.org (Planner <planner@example.org>)", "Planner <pla…@…>"),
        ("=?utf-8?b?UHLD?= =?utf-8?b?vGZlcg==?= <a@example.org>", "Prüfer"),
        ("Prüfer <a@example.org>", "Prüfer"),
        ('"planner@desk" <planner@example.org>', "pla…@…"),
        ("planner at example.org (planner at example.org)", "pla…@…"),
        ("<planner@localhost>", "pla…@…"),
        (None, "unknown"),
    ],
)
def test_authors(importer, sender, author):
    assert importer.one(mbox(mail(From=sender))).author == author


@pytest.mark.parametrize(
    ("date", "time", "guess"),
    [
        ("Tue, 1 Apr 97 10:28:56 +0200", "1997-04-01T08:28:56Z", None),
        ("Tue, 01 Apr 2003 10:28:56 -0330 (NST)", "2003-04-01T13:58:56Z", None),
        ("1 Apr 2003 10:28 EDT", "2003-04-01T14:28:00Z", None),
        ("1 Apr 2003 10:28:56 MET DST", "2003-04-01T08:28:56Z", None),
        ("Tue Apr  1 10:28:56 CEST 2003", "2003-04-01T08:28:56Z", None),
        ("2003-04-01T10:28:56+02:00", "2003-04-01T08:28:56Z", None),
        ("mar., 15 août 2000 12:38:55 +0200", "2000-08-15T10:38:55Z", None),
        ("Tue Apr  1 10:28:56 2003", "2003-04-01T10:28:56Z", "date: no zone, UTC assumed"),
        ("06 Feb 00 9:06:14 PM", "2000-02-06T21:06:14Z", "date: no zone, UTC assumed"),
        ("Mon, 1 Apr 0102 10:28:56 +0000", "2002-04-01T10:28:56Z", "date: year counted from 1900"),
        ("31 Sep 2003 10:00:00 +0000", "2020-03-02T10:00:00Z", "date: taken from the mbox separator"),
        ("1 Apr 2903 10:00:00 +0000", "2020-03-02T10:00:00Z", "date: taken from the mbox separator"),
        ("soon", "2020-03-02T10:00:00Z", "date: taken from the mbox separator"),
        (None, "2020-03-02T10:00:00Z", "date: taken from the mbox separator"),
    ],
)
def test_dates(importer, date, time, guess):
    guesses = [found["guess"] for found in importer(mbox(mail(Date=date)))["guesses"]]
    assert (importer.events()[0].occurred_at, guesses) == (time, [guess] if guess else [])


def test_a_lone_mail_without_a_date(importer):
    received = "from a by b; Mon, 2 Mar 2020 11:00:00 +0100"
    importer({"a.eml": mail("a", Date=None, Received=received), "b.eml": mail("b", Date=None)})
    assert [event.occurred_at for event in importer.events()] == ["1970-01-01T00:00:00Z", "2020-03-02T10:00:00Z"]


GERMAN = "Schöne Grüße aus Zürich, wir hören uns später"
RUSSIAN = "Привет, это письмо написано по-русски и довольно длинное"


@pytest.mark.parametrize(
    ("text", "sent_as", "declared", "guessed"),
    [
        (GERMAN, "latin-1", "iso-8859-1", False),
        ("“quoted”", "cp1252", "iso-8859-1", False),
        (GERMAN, "utf-8", None, False),
        (GERMAN, "utf-8", "iso-8859-1", True),
        (GERMAN, "latin-1", "utf-8", True),
        (GERMAN, "latin-1", "x-no-such", True),
        (GERMAN, "latin-1", "zlib", True),
        ("Va à example.org pour voir. bruno à example.org a écrit", "latin-1", None, True),
        (RUSSIAN, "koi8-r", None, True),
        ("こんにちは、これは日本語のメールです", "iso-2022-jp", None, True),
    ],
)
def test_charsets(importer, text, sent_as, declared, guessed):
    result = importer(
        mbox(mail(body=text.encode(sent_as), Content_Type=declared and f"text/plain; charset={declared}"))
    )
    assert (importer.bodies(), bool(result["guesses"])) == ([text], guessed)


def test_the_plain_alternative_is_taken_unless_it_is_empty(importer):
    html = "Content-Type: text/html\n\n<style>p{}</style><p>A <b>bold</b> 1 &lt; 2, a_b</p><script>run()</script>"
    plain = importer.one(mbox(multipart("alternative", "\nPlain *text*", html, name="a")))
    rich = importer.one(mbox(multipart("alternative", "\n ", html, name="b")))
    assert (plain.content_type, plain.body) == ("text/plain", "Plain *text*")
    assert (rich.content_type, rich.body) == ("text/markdown", "A **bold** 1 \\< 2, a_b")


def test_html_nested_too_deeply_keeps_its_words(importer):
    assert importer.one(mbox(mail(body="<div>" * 5000 + "deep", Content_Type="text/html"))).body == "deep"


def test_inline_text_and_patches_are_kept_and_the_rest_is_named(importer):
    patch = "--- a\n+++ b\n-old\n+new"
    sent = multipart(
        "mixed",
        "\nFirst",
        "Content-Type: application/octet-stream; name=fix.patch\nContent-Disposition: attachment\n"
        f"Content-Transfer-Encoding: base64\n\n{base64.b64encode(patch.encode()).decode()}",
        "Content-Type: image/png\nContent-Disposition: inline; filename*=utf-8''gr%C3%BCn.png\n\n12345",
        "Content-Disposition: attachment; filename=log.txt\n\nprivate",
        "Content-Transfer-Encoding: quoted-printable\n\nLa=\nst",
    )
    assert importer(mbox(sent), "--no-attachments")["attachments_not_archived"] == 2
    notes = "[Attachment not archived: grün.png, 5 bytes]\n\n[Attachment not archived: log.txt, 7 bytes]"
    assert importer.bodies() == [f"First\n\n{patch}\n\n{notes}\n\nLast"]


def test_flowed_text_is_joined(importer):
    sent = mail(body="> one \n> two\nthree \nfour\n-- \nPlanner", Content_Type="text/plain; format=flowed")
    assert importer.one(mbox(sent)).body == "> one two\nthree four\n-- \nPlanner"


def test_text_that_follows_the_headers_without_a_blank_line_is_kept(importer):
    assert importer.one(mbox(mail(body="Hello there").replace(b"\n\n", b"\n"))).body == "Hello there"


@pytest.mark.parametrize("depth", [60, 3000])
def test_parts_nested_too_deeply_cost_one_mail(importer, depth):
    nested = mail("a", "Content-Type: message/rfc822\n\n" * depth, Content_Type="message/rfc822")
    result = importer(mbox(nested, mail("b")))
    assert (result["imported"], result["rejections"][0]["reason"]) == (1, "its MIME parts nest more than 50 deep")


@pytest.mark.parametrize("character", ">@[")
@pytest.mark.slow
def test_a_body_near_the_limit_is_kept_and_one_past_it_is_rejected(importer, character):
    body = character * (2**23 - 8192)
    assert importer.counts(mbox(mail("a", body), mail("b", character * 2**23))) == (1, 0, 0, 1)
    assert importer.bodies() == [body]
