import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.importers.privacy import Spelling, redact
from tests.importers.samples import mail, mbox, multipart

PIPERMAIL = Spelling((" at ",))
CASES = json.loads((Path(__file__).parent / "masking.json").read_text())


def public_text(text, spelling=Spelling()):  # noqa: B008
    public = redact(text, spelling).text
    assert redact(public, spelling) == (public, [])
    return public


@pytest.mark.parametrize(
    "address",
    [
        "planner@example.org",
        "planner+lists@mail.example.co.uk",
        "plan.ner@EXAMPLE.ORG",
        "planner@bücher.de",
        "planner@studio.guru",
        "planner@gmail",
        "planner@пример.рф",
        "planner_nospamAT_gmail.com",
        "plannerATexampleDOTorg",
        "planner (At) example.org",
        "planner@ example.org",
        "planner at example . org",
        "planner\\u0040example.org",
        "planner at example.org",
        "planner AT example DOT org",
        "planner at example dot de",
        "planner dot ops at example dot org",
        "planner [at] example [dot] org",
        "planner(at)example.org",
        "planner <at> example.org",
        "planner_at_example.org",
        "planner @ example.org",
        "planner[@]example.org",
        "planner at\n> example.org",
        "planner\n> > at example.org",
        "planner%40example.org",
        "planner%2540example.org",
        "planner&#64;example.org",
        "planner=40example.org",
        "planner＠example.org",
        "planner\\@example.org",
        "plan\\_ner@ex\\-ample.org",
        "planner=example.net@example.org",
        "plan.ner using example.org",
        "planner-bounces+builder=example.net@example.org",
    ],
)
@pytest.mark.parametrize(
    "around", ["{}", "Write to {}.", "<{}>", "(mailto:{})", 'email = "{}",', "**{}**", "请联系{}谢谢"]
)
def test_an_address_is_masked_in_every_spelling(address, around):
    assert public_text(around.format(address), PIPERMAIL) == around.format("pla…@…")


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("p|@nner @end|ng |rom ex@mp|e@org wrote", "p…@… wrote"),
        ("pi@@@er m@iii@g oii ex@mpie@org wrote", "p…@… wrote"),
        ("a@example.org", "…@…"),
        ("planner@example.org . Thanks", "pla…@… . Thanks"),
        ("{planner,builder}@example.org", "…@…"),
        ("Von: planner@desk.stats [mailto:x]", "Von: pla…@… [mailto:x]"),
        ("          planner@desk.sta        Subject: Plans", "          pla…@…        Subject: Plans"),
        ("a.test/f?access_token=abc", "a.test/f?access_token=removed"),
        ("https://a.test/?user[token]=abc", "https://a.test/?user[token]=removed"),
        ("https://a.test/?access\\_token=ab\\_cd", "https://a.test/?access\\_token=removed"),
        ("https://a.test/?token%3Dabc", "https://a.test/?token%3Dremoved"),
        ("https://me@example.org:s3cret@a.test/f", "https://a.test/f"),
        (
            "https://github.com/notifications/unsubscribe-auth/AB12",
            "https://github.com/notifications/unsubscribe-auth/removed",
        ),
        ("_@example.org", "…@…"),
        ('"the planner"@example.org', "…@…"),
        ("Planner <planner@host.lab>", "Planner <pla…@…>"),
        ("mail me at plan.ner at example.org", "mail me at pla…@…"),
        ("reach us at planner@example.org", "reach us at pla…@…"),
        ("planner@example.org:~/work$ ls", "pla…@…:~/work$ ls"),
        ("[the planner](mailto:planner@example.org)", "the planner"),
        ("https://a.test/?email=planner%40example.org&x=1", "https://a.test/?email=pla…@…&x=1"),
        ("data=02%7C01%7Cplanner%40exam\n> ple.org%7C0", "data=02%7C01%7Cpla…@…%7C0"),
        ("https://urldefense.test/?u=x_y/planner-40example.org", "https://urldefense.test/?u=x_y/pla…@…"),
        ("https://files.slack.com/f?t=xoxe-1234-abcd", "https://files.slack.com/f?t=removed"),
        ("https://a.test/f?a=1&access_token=s3cret&b=2.", "https://a.test/f?a=1&access_token=removed&b=2."),
        ("https://a.test/f?a=1&amp;X-Amz-Signature=ab12", "https://a.test/f?a=1&amp;X-Amz-Signature=removed"),
        ("[f](https://a.test/f?ex=1&hm=ab12)", "[f](https://a.test/f?ex=1&hm=removed)"),
        ("https://a.test/#id_token=abc", "https://a.test/#id_token=removed"),
        ("https://a.test/?key=0123456789abcdef01", "https://a.test/?key=removed"),
        ("https://a.test/?to=https://b.test/?token=abc", "https://a.test/?to=https://b.test/?token=removed"),
        ("https://a.test/?to=b%3Ftoken%3Dabc%26c%3D1", "https://a.test/?to=b%3Ftoken%3Dremoved%26c%3D1"),
        ("postgres://planner:s3cret@db.example.org/x", "postgres://db.example.org/x"),
        ("https://hooks.slack.com/services/T1/B1/abc", "https://hooks.slack.com/services/removed"),
        (
            "https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.test%2Fb&data=planner%40x.org&sdata=a",
            "https://a.test/b",
        ),
        (
            "> From: Planner\n> To: Builder; Tester\n> Smith; Reviewer\n> Cc: Auditor\n> Subject: Plans\n>\n> Hello",
            "> From: Planner\n> To: [removed]\n> Cc: [removed]\n> Subject: Plans\n>\n> Hello",
        ),
        (
            "Von: Planner\nBetreff: Plan\nAn: Builder,\n  Tester\nHallo",
            "Von: Planner\nBetreff: Plan\nAn: [removed]\nHallo",
        ),
        (
            "Received: from desk (10.0.0.7)\n\tby relay\nFrom: Planner\nDate: today",
            "Received: [removed]\nFrom: Planner\nDate: today",
        ),
        ("BEGIN:VCARD\nTEL:555 0100\nEND:VCARD\nBye", "[contact card removed]\nBye"),
    ],
)
def test_private_things_go(text, public):
    assert public_text(text) == public


@pytest.mark.parametrize(
    "text",
    [
        "x@data.frame",
        "Fix typo at README.md",
        "Wrong path at CONTRIBUTING.md",
        "is.na.foo <- function(a)is.na(unclass(a))",
        "I am using gmail",
        "From: Paris\nTo: Rome\nDate: Monday",
        "[root@web1.example.org ~]# ls",
        "root@web1.example.org:/etc# ls",
        "see clause 3(a)ii.to",
        "I filed a report at bugs.debian.org and a fork at github.com too",
        "b4 am 20240101120000.1234-1-mira@example.org",
        "b4 shazam -s <87x.fsf@example.org>",
        "ssh root@host.example.org",
        "cells@meta.data$kind",
        "object@model.info",
        "x@row.id",
        "m@x.name",
        "df@network.id",
        "q@k.mT",
        "panicked at main.rs",
        "Error at setup.py",
        "xATy.T",
        "https://mirror.at.example.org/",
        "          x@data.frame\n",
        "a@b.to(device)",
        "if (n<x@data.frame)",
        "pkg@1.2.3",
        "actions/checkout@v4.1",
        "git@github.com:org/repo",
        "ssh://git@github.com/org/repo.git",
        "icon@2x.png",
        "memcpy@@GLIBC_2.14",
        "@param x, thanks @planner.",
        "https://social.example.org/@plan.ner",
        "look at example.org",
        "It is available at example.org.",
        "the schedule at www.example.org",
        "see the schedule at example.org/events",
        "find me at example.org",
        "#3 eval (rho=0x1d42) at eval.c:12",
        "stopped at parser.cc:40",
        "Native Method\n  at java.net.Socket",
        "fails using data.table",
        "we are using example.org",
        "on Monday at 10.30",
        "https://a.test/watch?v=abc&t=42s&key=name",
        "Q: why?\nA: because\nTo: do",
    ],
)
def test_code_and_prose_stay(text):
    assert public_text(text) == text
    assert public_text(text, PIPERMAIL) == text


@pytest.mark.parametrize("case", CASES["must_go"], ids=lambda case: case["text"])
def test_the_private_part_of_an_ordinary_mail_goes(case):
    assert case["part"] not in public_text(case["text"])


@pytest.mark.parametrize("text", CASES["must_stay"])
def test_the_rest_of_an_ordinary_mail_stays(text):
    assert redact(text) == (text, [])


@pytest.mark.parametrize("text", ["We met Ines at example.org today", "The talk at conference.example.de was good"])
def test_a_spelled_address_is_masked_in_doubt_only_where_the_source_rewrote_addresses(text):
    assert public_text(text) == text
    assert "…@…" in public_text(text, PIPERMAIL)


@pytest.mark.parametrize(
    "text",
    [
        "Planner <planner at example.org>",
        "On Monday, planner at example.org wrote:",
        "Please send your comments to planner at example.org soon",
        "You can email me: planner at example.org or call",
        "It was planner at gmail.com who asked",
        "It was planner7 at example.org who asked",
        "Ask Pia Planner, who is planner at example.org these days",
        "Regards\nplanner at example.org\n",
        "The author (planner at example.org) knows",
        "It was planner(a)example.org who asked",
        "planner@[IPv6:2001:db8::1]",
        "https://example.org/users/planner@example.org",
        "https://example.org/R/planner@example.org",
        "https://lore.kernel.org/all/?q=f:planner@example.org",
        "https://lists.example.org/mailman3/lists/dev.example.org/members/options/planner@example.org/",
        "cc @planner.ops@example.org",
        "cc @planner@example.org",
        "We left Mastodon. cc @planner@example.org",
        "Write to planner at github.com today",
        "http://planner@example.org",
        "planner at example.org",
        "https://lore.kernel.org/all/,planner@example.org",
        "Thanks, @planner@example.org<mailto:planner@example.org>",
        "https://lore.kernel.org/r/1@example.org planner@example.org",
    ],
)
def test_the_context_shows_an_address_in_any_source(text):
    assert "planner" not in public_text(text)


@pytest.mark.parametrize(
    "link",
    [
        "https://lore.kernel.org/linux-block/YDSjdZPma3oT@desk.example.org/T/#u",
        "lkml.kernel.org/r/X708BTJ5njtbC2z1@desk.example.org",
        "https://git.example.org/archive/20260302100000.1234-1-dev@example.org/raw",
        "https://public-inbox.org/git/xmqqabcd.fsf@desk.example.org/",
        "https://postgr.es/m/CAB7nPq@mail.gmail.com",
        "https://lists.sr.ht/~x/y/%3C87abc.fsf@example.org%3E",
        "https://yhetil.org/emacs/87x.fsf@gnu.org/",
        "https://archive.example.org/emacs/87x.fsf@gnu.org/",
        "https://marc.info/?i=4F2A.90@example.org",
        "http://mid.gmane.org/87abc.fsf@example.org",
        "https://www.postgresql.org/message-id/flat/CAB7nPq%2Bx%3D%40mail.gmail.com",
        "https://www.mail-archive.com/dev@example.org/msg00476.html",
        "https://www.mail-archive.com/search?l=dev@example.org&q=plans",
        "https://groups.google.com/d/msgid/plans/6f1c2d3e-1a2b-4c5d-8e9f-0a1b2c3d4e5f%40googlegroups.com",
        "https://groups.google.com/d/msgid/plans/87abc.fsf%40example.org?utm_source=footer",
        "https://lists.example.org/hyperkitty/list/dev@example.org",
        "https://lists.apache.org/list.html?dev@example.org",
        "https://lists.debian.org/msgid-search/87abc.fsf@example.org",
    ],
)
@pytest.mark.parametrize("around", ["{}", "See <{}>.", "[the thread]({})"])
def test_a_link_into_a_public_archive_stays_whole(link, around):
    assert public_text(around.format(link)) == around.format(link)
    rewritten = around.format(link.replace("@", " at "))
    assert public_text(rewritten, PIPERMAIL) == rewritten


def test_the_trailers_of_a_commit_are_masked_but_are_no_recipient_list():
    text = "From: Planner <planner@example.org>\n\nFix it.\n\nCc: Builder <builder@example.org>\nAcked-by: Tester\n"
    assert public_text(text) == "From: Planner <pla…@…>\n\nFix it.\n\nCc: Builder <bui…@…>\nAcked-by: Tester\n"


def test_a_secret_goes_from_a_link_that_an_archive_split_at_an_address():
    link = "https://a.test/f?by=planner at example.org&Signature=ab12"
    assert public_text(link, PIPERMAIL) == "https://a.test/f?by=pla…@…&Signature=removed"


def test_findings_say_what_went_and_where_its_replacement_stands():
    text = (
        "planner@example.org https://a.test/?token=abc\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+db://u:s3cret@h/\n"
        "From: A\nTo: B, C\nSubject: D\n\nbuilder [at] example.org"
    )
    result = redact(text)
    assert [(found.kind, result.text[found.start : found.end]) for found in result.findings] == [
        ("address", "pla…@…"),
        ("token in a link", "removed"),
        ("password", "removed"),
        ("quoted recipient list", " [removed]"),
        ("spelled address", "bui…@…"),
    ]


PIECES = [
    "planner", "example.org", "b.de", "@", " at ", "(a)", "%40", " ", "\n", "\n> ", "<", ">", "https://", "/", ":",
    "?token=", "\nTo: ", "\nFrom: ", "\nDate: ", "mailto:", "/unsubscribe/", "a1b2c3d4",
    "\n@@ -1 +1 @@\n-a\n+", ", ", "\\_",
]  # fmt: skip


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from([Spelling(), PIPERMAIL]))
def test_masking_again_changes_nothing(pieces, spelling):
    public = redact("".join(pieces), spelling).text
    assert redact(public, spelling).text == public


@given(
    st.from_regex(r"[a-z]{4,8}([._+-][a-z0-9]{1,5})?[0-9]", fullmatch=True),
    st.sampled_from(["@", " at ", "%40", " [at] "]),
    st.sampled_from(["example.org", "a-b.example.ac.uk", "example.io"]),
    st.text(" \n<>()[]\"',;:.*_=?!", max_size=4),
    st.text(" \n<>()[]\"',;.*_=?!", max_size=4),
)
def test_no_punctuation_around_an_address_hides_it(name, sign, host, before, after):
    public = public_text(f"{before}{name}{sign}{host}{after}")
    assert name not in public
    assert host not in public


def test_no_part_of_a_mail_leaks_into_the_corpus_file(importer):
    private = multipart(
        "mixed",
        "Content-Type: text/html\n\n<a href='mailto:se_cret-1@ex-ample.org'>se_cret-1@ex-ample.org</a> "
        "se_cret-2@ex-ample.org https://a.test/?access_token=secret3 <img src='cid:secret4@desk'>",
        'Content-Type: application/pdf; name="C:\\\\Users\\\\secret5\\\\secret6@example.org.pdf"\n\n%PDF',
        "Content-Type: text/x-vcard\n\nTEL:secret7",
        "Content-Type: message/rfc822\n\nFrom: secret8@example.org\nTo: Secret Nine\nSubject: Inner\n\nEnclosed text",
        "Content-Type: message/rfc822\n\nFrom: Builder\nX-No-Archive: yes\n\nsecret10",
        "Content-Type: message/delivery-status\n\nFinal-Recipient: rfc822; secret11",
        name="1234.secret13",
        From="secret13@desk",
        Subject="Ask secret14 at example.org\nbadly folded",
        To="Secret Fifteen <other@example.org>",
        References="<secret16@example.org>",
        List_Id="<plans.secret17.example.org>",
    )
    message = importer.one(mbox(private))
    assert (message.author, message.title, message.channel) == ("sec…@…", "Ask sec…@… badly folded", "plans")
    assert "Enclosed text" in message.body
    assert not re.search(rb"cret-?\d|cret nine|cret fifteen", importer.corpus.read_bytes().lower())


def test_addresses_stay_when_asked_for_but_tokens_do_not(importer):
    sent = mbox(mail(body="builder@example.org https://a.test/?token=abc"))
    message = importer.one(sent, "--keep-addresses")
    assert message.author == "Planner <planner@example.org>"
    assert message.body == "builder@example.org https://a.test/?token=removed"
    assert importer.counts(sent) == (0, 1, 0, 0)


def test_mail_that_asks_not_to_be_archived_is_excluded_unless_asked_for(importer):
    sent = mbox(mail("a", X_No_Archive="Yes"), mail("b", "X-No-Archive: yes\nb"), mail("c", X_No_Archive="no"))
    assert importer.counts(sent) == (1, 0, 2, 0)
    assert importer.bodies() == ["c"]
    assert importer.counts(sent, "--include-no-archive") == (2, 1, 0, 0)


@pytest.mark.parametrize(
    ("sender", "author"),
    [
        ('"planner@desk.lab via Plans" <plans@example.org>', "pla…@… via Plans"),
        ("=?utf-8?Q?Planner_=3Cplanner=40desk=3E?=", "Planner <pla…@…>"),
        ("planner.o'ops@desk <plans@example.org>", "pla…@…"),
        ("Planner @ Workshop <planner@example.org>", "Planner @ Workshop"),
    ],
)
def test_an_address_within_a_name_is_masked_whatever_its_host(importer, sender, author):
    assert importer.one(mbox(mail(From=sender))).author == author


def test_html_hides_no_token_behind_escapes_and_no_number_behind_a_link(importer):
    html = '<div>https://a.test/?token=_ab*cd_ <a href="tel:+15550100">call</a></div>'
    assert importer.one(mbox(mail(body=html, Content_Type="text/html"))).body == "https://a.test/?token=removed call"


@pytest.mark.parametrize("word", [" at ", " en ", " a ", " на ", " ＠ ", "在", " 於 "])
def test_a_pipermail_archive_is_masked_in_any_language(importer, word):
    sender, body = (
        f"marisol.quintero{word}example.org",
        f"Bruno <bruno{word}example.org> wrote:\n> ines{word}example.org",
    )
    sent = f"From {sender}  Mon Mar  2 10:00:00 2020\n".encode() + mail(body=body, From=f"{sender} (Marisol Quintero)")
    message = importer.one(sent)
    assert (message.author, message.body) == ("Marisol Quintero", "Bruno <br…@…> wrote:\n> in…@…")


def test_a_hyperkitty_export_is_masked(importer):
    part = "Content-Type: text/plain\n\nBruno <bruno(a)example.org> wrote:\n> ines(a)example.org knows"
    message = importer.one(mbox(multipart("mixed", part, To="plans@example.org")))
    assert message.body == "Bruno <br…@…> wrote:\n> in…@… knows"


def test_a_subscribers_own_footer_loses_its_link_and_address(importer):
    footer = "Unsubscribe: https://lists.example.org/g/plans/leave/{} [{}]"
    sent = mbox(mail(body=footer.format("1234567/7654321/987654321/xyzzy", "ines@example.org")))
    assert importer.one(sent).body == footer.format("removed", "in…@…")
