"""Which mails are the same mail, and which keeps the Message-ID."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.importers.ids import derived_id, mail_id
from archiver.importers.mail.wildcards import LONG_GAP, SHORT_GAP, agree
from tests.importers.samples import Importer, mail, mbox, multipart, stored_earlier

ONE = mail_id("one@mail.test")
PDF = 'Content-Type: application/pdf\nContent-Disposition: attachment; filename="plan.pdf"\n\n%PDF'
SCRUBBED = (
    "-------------- next part --------------\nA non-text attachment was scrubbed...\nName: plan.pdf\n"
    "Type: application/pdf\nSize: 4 bytes\nDesc: not available\n"
    "URL: <https://lists.test/pipermail/plans/attachments/20200302/1a2b/attachment-0001.pdf>"
)
HTML = "text/html; charset=utf-8"


def filed(time, one):
    return f"From list@example.org {time} 2020\n".encode() + one + b"\n"


@pytest.mark.parametrize(
    ("stored", "source"),
    [
        ({"body": "Fix ty…@… and go on"}, mail(body="Fix typo at README.md and go on")),
        ({"body": "Ask mira.voss(a)example.org today"}, mail(body="Ask mira.voss@example.org today")),
        ({"body": "Use ?token=removed&page=2"}, mail(body="Use ?token={token}&page=2")),
        ({"body": "db = postgres://localhost/db"}, mail(body="db = postgres://${USER}:${PASS}@localhost/db")),
        ({"body": "Plan\n\n[Attachment: plan.pdf, 4 bytes]"}, multipart("mixed", "\nPlan", PDF)),
        ({"body": "Set it to removed now"}, mail(body=f"Set it to ghp_{'x' * 36} now")),
        ({"body": "git clone https://ann:hu…@…/x"}, mail(body="git clone https://ann:hunter2@example.org/x")),
        ({"body": "Hello\nwrite to bruno.ferrante@exa"}, mail(body="Hello\nwrite to bruno.ferrante@example.org now")),
        ({"body": "key AKIAQ3EGUXN7"}, mail(body="key AKIA" + "Q3EGUXN7ZP4WB2CD is mine")),
        ({"body": "Plan"}, multipart("mixed", "\nPlan", PDF)),
        ({"body": f"Plan\n{SCRUBBED}"}, multipart("mixed", "\nPlan", PDF)),
        ({"body": "The first half of a sente"}, mail(body="The first half of a sentence, and the rest.")),
        ({"body": "", "title": None, "occurred_at": "2020-03-02T10:00:07Z"}, mail()),
        ({"body": "c | a 103", "content_type": "text/markdown"}, mail(body="a 10<sup>3</sup> c", Content_Type=HTML)),
        ({"body": "Bird: ¹¡"}, mail(body="Bird: นก".encode("cp874"), Content_Type="text/plain; charset=tis-620")),
        ({"body": "one", "occurred_at": "2020-03-02T11:00:00Z"}, mail(Status="RO", X_UID="7")),
    ],
)
def test_what_another_converter_stored_is_the_same_mail(importer, stored, source):
    stored_earlier(importer, stored)
    assert importer.counts(mbox(source)) == (0, 1, 0, 0)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (mail(body="a@example.org: use 1234. b@example.org"), mail(body="a@example.org: use 5678. b@example.org")),
        (mail(body="I agree."), mail(body="I agree. And I resign.", From="Mallory <m@example.org>")),
        (mail(body="I do agree."), mail(body="I do not agree.")),
        (mail(body="Anna beats Bea"), mail(body="Bea beats Anna")),
        (mail(body="It was removed today"), mail(body="It was restored today")),
        (mail(body="Yes"), mail(body="Yes, and more", minute=60)),
        (mail(body="<b>Use 1234</b>", Content_Type=HTML), mail(body="<b>Use 5678</b>", Content_Type=HTML)),
        (mail(body="same"), mail(body="same", Subject="Other")),
        (multipart("mixed", "\nSee", PDF), multipart("mixed", "\nSee", PDF.replace("plan", "map") + "more")),
    ],
)
@pytest.mark.lengthy
def test_different_mails_under_one_id_are_both_kept(importer, first, second, together):
    for mails in [(first, second)] if together else [(first,), (second,)]:
        importer(mbox(*mails))
    assert len(importer.messages()) == 2
    again = importer(mbox(second, first))
    assert (again["duplicate"], again["amendable"]) == (2, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_the_whole_mail_is_taken_before_mailmans_scrubbed_copy(importer, order):
    patch = "Content-Type: text/x-patch\n\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
    copies = [multipart("mixed", "\nPlan", patch), mail(body=f"Plan\n{SCRUBBED}", Subject="[Plans] About one")]
    assert importer.counts(mbox(*copies[::order])) == (1, 1, 0, 0)
    assert "+b" in importer.bodies()[0]
    assert importer(mbox(copies[1]))["amendable"] == 0


@pytest.mark.parametrize(
    "files",
    [
        mbox(mail(body="true"), mail(body="forged", minute=-9000)),
        filed("Mon Mar  2 10:00:00", mail(body="true")) + filed("Mon Mar  2 09:00:00", mail(body="forged", minute=-60)),
        {
            "a.txt": filed("Tue Mar  3 08:11:12", mail(body="forged", minute=-9000)),
            "b.txt": filed("Mon Mar  2 10:00:03", mail(body="true")),
        },
        {
            "a.eml": mail(body="forged", minute=-9000, Received="by list; Tue, 3 Mar 2020 08:00:00 +0000"),
            "b.eml": mail(body="true", Received="by list; Mon, 2 Mar 2020 10:00:03 +0000"),
        },
        {"new/1583222400.a.host": mail(body="forged", minute=-9000), "new/1583143203.b.host": mail(body="true")},
    ],
)
def test_the_mail_that_arrived_first_keeps_the_id(importer, files):
    assert importer(files)["collisions"] == 1
    assert [message.body for message in importer.messages() if message.message_id == ONE] == ["true"]


@pytest.mark.parametrize(
    ("files", "time"),
    [
        (filed("Mon Mar  2 10:00:09", mail(minute=200_000)), "2020-03-02T10:00:09Z"),
        ({"a.eml": mail(minute=200_000, Received="by x; Mon, 2 Mar 2020 11:00:09 +0100")}, "2020-03-02T10:00:09Z"),
        (filed("Mon Mar  2 00:00:09", mail()), "2020-03-02T10:00:00Z"),
        (b"From 1a2b Mon Sep 17 00:00:00 2001\n" + mail(), "2020-03-02T10:00:00Z"),
        (mbox(mail(minute=14_400), mail("two", minute=28_800)), "2020-03-12T10:00:00Z"),
    ],
)
def test_a_date_well_after_a_true_time_of_arrival_gives_way(importer, files, time):
    importer(files)
    assert importer.events()[0].occurred_at == time


def test_mail_without_an_id_survives_a_readers_marks(importer):
    def unnamed(body, **fields):
        return mail(body=body, **{"Message-ID": None}, **fields)

    assert importer.counts(mbox(unnamed("+1"), unnamed("-1"), unnamed("+1", From="Plum <p@x.test>"))) == (3, 0, 0, 0)
    assert importer.counts(mbox(unnamed("-1", Status="RO"), unnamed("+1", X_Mozilla_Status="0001"))) == (0, 2, 0, 0)


def test_mail_without_an_id_is_found_under_the_id_of_its_bytes_or_by_its_time(importer):
    stored_earlier(importer, {"message_id": derived_id("raw-mail:anything"), "body": "one"})
    assert importer.counts(mbox(mail(Status="RO", **{"Message-ID": None}))) == (0, 1, 0, 0)


@pytest.mark.parametrize("message_id", ["<one@mail.test>", None])
def test_no_id_depends_on_the_text(cli, tmp_path, message_id):
    ids = []
    for code in ("1234", "9876"):
        importer, fields = Importer(cli, tmp_path / code), {"Message-ID": message_id}
        importer(mbox(mail(body="first", **fields), mail(body=f"The code is {code}", Subject=code, **fields)))
        ids.append(sorted((message.message_id, message.conversation_id) for message in importer.messages()))
    assert ids[0] == ids[1]
    assert len(ids[0]) == 2


@pytest.mark.lengthy
def test_many_different_mails_under_one_id(importer):
    mails = mbox(*(mail(body=f"report {number} ends") for number in range(500)))
    assert importer.counts(mails) == (500, 0, 0, 0)
    assert importer.counts(mails) == (0, 500, 0, 0)


def test_a_cross_post_is_one_message_of_both_lists(importer):
    copies = {f"{name}.mbox": mbox(mail(Subject=f"[{name}] Hi", List_Id=f"<{name}.test>")) for name in ("b", "a", "c")}
    assert [found["channel"] for found in importer(copies)["channels"]] == ["a", "b", "c"]
    [message] = importer.messages()
    assert (message.channel, json.loads(message.metadata["archiver.channels"])) == ("a", ["b", "c"])
    assert importer(copies)["amendable"] == 0


def test_a_hyperkitty_export_names_its_list_and_agrees_with_pipermail(importer):
    kitty = multipart("mixed", "\nwrite to ines.valcarcel(a)example.org", To="plans@example.org")
    piper = mail(body="write to ines.valcarcel at example.org", From="planner at example.org (Planner)")
    files = {"plans@example.org-2020-03.mbox": mbox(kitty), "plans/2020-March.txt": mbox(piper)}
    assert importer.counts(files) == (1, 1, 0, 0)
    [message] = importer.messages()
    assert (message.channel, message.body, "archiver.channels" in message.metadata) == (
        "plans",
        "write to ine…@…",
        False,
    )


def test_a_mailbox_named_after_its_owner_names_no_channel(importer):
    received = mail(To="mira@example.org", Received="by x; Mon, 2 Mar 2020 10:00:00 +0000")
    assert importer.one({"mira@example.org.mbox": mbox(received)}).channel == "mail"


@given(st.lists(st.text("abcdefgh", min_size=12, max_size=20), min_size=1, max_size=6, unique=True), st.randoms())
def test_texts_agree_whichever_side_has_each_gap(words, random):
    texts = ["", ""]
    for number, word in enumerate(words):
        gapped = random.randrange(2)
        texts[gapped] += f"{random.choice([SHORT_GAP, LONG_GAP])}{number}{word}"
        texts[1 - gapped] += f"hidden{number}{word}"
    assert agree(*texts)
    assert not agree(texts[0] + "x", texts[1] + "y")


def test_a_mail_is_found_under_the_id_of_its_encoded_message_id(importer):
    encoded = "=?utf-8?q?=3Cone=40mail=2Etest=3E?="
    stored_earlier(importer, {"message_id": mail_id(encoded), "body": "one"})
    assert importer.counts(mbox(mail(**{"Message-ID": encoded}))) == (0, 1, 0, 0)


def test_further_channels_in_the_wrong_form_have_no_effect(importer):
    stored_earlier(importer, {"body": "one", "metadata": {"source": "mail", "archiver.channels": "not JSON"}})
    assert importer.counts(mbox(mail())) == (0, 1, 0, 0)
