"""Which mails have one sender, and which Message-IDs may be published."""

import pytest

from archiver.importers.mail.mime import parse
from archiver.importers.mail.sameness import may_be_one_person
from archiver.importers.mail.senders import sender_ids, sender_of
from tests.importers.samples import mail, stored_earlier

LIST = {"List_Id": "<garden.example.org>", "List_Post": "<mailto:garden@example.org>"}


def sender(value, **fields):
    return sender_of(parse(mail(From=value, **fields)), [])


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("Mira Voss <Mira@Example.org>", {}),
        ("mira at example.org (Mira Voss)", {}),
        ("mira en example.org (M. Voss)", {}),
        ("mira@example.org", {}),
        ("Mira Voss <mira@example.org.INVALID>", {}),
        ('"Mira Voss via groups.io" <mira=example.org@groups.io>', {}),
        ("Mira Voss via Garden <garden@example.org>", {**LIST, "Reply_To": "Mira Voss <mira@example.org>"}),
        (
            "Mira Voss via Garden <garden@example.org>",
            {**LIST, "Cc": "Teo <t@example.org>, Mira Voss <mira@example.org>"},
        ),
        ("mira--- via Garden <garden@example.org>", {**LIST, "Reply_To": "mira@example.org, garden@example.org"}),
        ("\"'Mira Voss' via Garden\" <garden@example.org>", {"X_Original_From": "Mira Voss <mira@example.org>"}),
        ("\"'Mira Voss' via Garden\" <garden@example.org>", {"X_Original_Sender": "mira@example.org"}),
    ],
)
def test_the_spellings_of_one_address_meet(value, fields):
    assert sender(value, **fields).id() == "mira@example.org"


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("Mira Voss via Garden <garden@example.org>", LIST),
        ("garden at example.org (Mira Voss via Garden)", {}),
        ("mira--- via Garden <garden@example.org>", LIST),
        ("Anonymous <garden@example.org>", LIST),
        ("Mira Voss <notifications@example.org>", {}),
        ("Mira Voss", {}),
        (None, {}),
    ],
)
def test_an_address_that_people_share_identifies_nobody(value, fields):
    assert sender(value, **fields).id() == ""


def test_a_typed_address_finds_its_mangled_spellings_but_no_other_plain_address():
    spellings = [
        "Ine@@|@|k @end|ng |rom m@||@ex@mp|e@org (Ines)",
        "ine@@f@lk @ending from m@il@ex@mple@org (Ines)",
        "i@es@i@ik m@iii@g oii m@ii@ex@mpie@org (Ines)",
    ]
    [mangled] = {sender(value).id() for value in spellings}
    assert sender_ids("Ines Falk <Ines.Falk@mail.example.org>") == ["ines.falk@mail.example.org", mangled]
    assert sender("lnes.falk@mail.example.org").id() not in sender_ids("ines.falk@mail.example.org")
    assert sender_ids("U024BE7LH") == ["U024BE7LH"]


@pytest.mark.parametrize(
    ("value", "message_id", "shows"),
    [
        ("mira@example.org", "20200302.1234@example.org", False),
        ("mira@example.org", "C4F1.77%MIRA@example.org", True),
        ("mira@example.org", "XFMail.0203mira@desk", True),
        ("mira+lists@example.org", "1.mira@desk", True),
        ("mira.voss at example.org (Mira)", "1.mira%2Evoss@desk", True),
        ("m|r@ @end|ng |rom ex@mp|e@org (Mira)", "1.mira@desk", True),
        ("ab@example.org", "77ab31@desk", False),
        ("ab@example.org", "77-ab@desk", True),
        ("Mira Voss", "77@desk", False),
        ("Mira Voss via Garden <garden@example.org>", "C4F1.77%mira@example.org", True),
    ],
)
def test_message_ids_that_hold_the_sender(value, message_id, shows):
    assert sender(value).shows_in(message_id) == shows


def test_a_message_id_is_kept_unless_it_holds_the_sender(importer):
    assert importer.one(mail("one")).metadata["archiver.message-id"] == "one@mail.test"
    assert "archiver.message-id" not in importer.one(mail("1.planner", "Text", 1, Subject="Plan")).metadata


@pytest.mark.parametrize(
    ("one", "other", "may_be"),
    [
        ("Иван Петров", "Мария Орлова", False),
        ("Иван Петров", "Mira Voss", False),
        ("王芳", "李明", False),
        ("Иван Петров (Garden)", "Иван Петров", True),
        ("???? ??????", "Иван Петров", True),
        ("Claus Ekstrшm", "Claus Ekstrøm", True),
    ],
)
def test_names_in_any_script_tell_people_apart(one, other, may_be):
    assert may_be_one_person(one, other) == may_be


@pytest.mark.parametrize(
    ("later", "imported"),
    [(mail(body="Text"), 0), (mail(body="Text", minute=90), 1), (mail(body="Text", From="Teo <t@example.org>"), 1)],
)
def test_a_stored_mail_without_text_hides_no_other_mail_with_its_id(importer, later, imported):
    stored_earlier(importer, {"body": ""})
    assert importer(later)["imported"] == imported


def test_a_mail_whose_charset_was_misread_as_another_script_is_still_known(importer):
    stored_earlier(importer, {"author": "宏", "title": "是郭", "body": "是郭是郭"})
    sent = mail(
        body="สวนสวน".encode("cp874"),
        From="=?windows-874?b?uaE=?= <nok@example.org>",
        Subject="=?windows-874?b?yse5?=",
        Content_Type="text/plain; charset=windows-874",
    )
    assert importer.counts(sent) == (0, 1, 0, 0)
    importer.cli.ok("amend", importer.corpus, importer.write(sent), "--yes")
    assert [(message.author, message.body) for message in importer.messages()] == [("นก", "สวนสวน")]
