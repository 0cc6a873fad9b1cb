import pytest

from tests.importers.samples import SEPARATOR, mail, mbox, multipart
from tests.importers.test_command import zipped


def test_gmail_takeout_loses_its_drafts_chats_spam_and_trash(importer):
    labels = {
        "kept": 'Inbox,"Plans, Spam",Category Forums',
        "draft": "Drafts",
        "chat": "Chat",
        "spam": "Unread,\n Spam",
        "trash": "Trash,Opened",
        "encoded": "=?UTF-8?Q?Entw=C3=BCrfe?=",
    }
    separator = b"From 1660000000000000001@xxx Mon Mar 02 10:00:00 +0000 2020\n"
    takeout = b"".join(
        separator + mail(name, X_Gmail_Labels=value, List_Id="<plans.test>") + b"\n" for name, value in labels.items()
    )
    assert importer.counts(takeout.replace(b"\n", b"\r\n")) == (1, 0, 5, 0)
    assert importer.bodies() == ["kept"]


def test_mailboxes_of_drafts_and_trash_are_taken_only_when_named(importer, cli):
    folder = importer.write(
        {
            "cur/1583143200.a:2,S": mail("kept"),
            ".Drafts/cur/1583143200.b:2,S": mail("draft"),
            ".INBOX.Trash.old/new/1583143200.c": mail("trash"),
            "Local Folders/Junk": mbox(mail("junk")),
            "Deleted Messages.mbox/Messages/1.emlx": mail("deleted"),
            "profile.zip": zipped({"Trash.sbd/Plans": mbox(mail("zipped"))}),
            "saved.eml": mail("unsent", X_Unsent="1"),
            "Plans": mbox(mail("begun", X_Mozilla_Draft_Info="internal/draft; vcard=0")),
        }
    )
    assert cli.ok("import", importer.corpus, folder)["excluded"] == 7
    assert importer.bodies() == ["kept"]
    cli.ok("import", importer.corpus, folder / "Local Folders" / "Junk")
    assert importer.bodies() == ["kept", "junk"]


def test_a_bare_separator_needs_no_blank_line(importer):
    importer(SEPARATOR + mail("a") + b"From \r\n" + mail("b", "From \nhere on", minute=1))
    assert importer.bodies() == ["a", "From \nhere on"]


@pytest.mark.parametrize(
    ("path", "fields", "channel"),
    [
        ("plans-dev/2020-March.txt", {}, "plans-dev"),
        ("plans-dev/2020q1.txt", {}, "plans-dev"),
        ("plans-dev/2020-March.txt", {"List_Id": "<named.example.org>"}, "named"),
        ("plans-dev/2020-March.txt", {"List_Post": "<mailto:posted@example.org>"}, "posted"),
        ("planner/Saved", {}, "mail"),
        ("home/planner/2020-March.txt", {}, "mail"),
        ("planner@example.org/2020-March.txt", {}, "mail"),
        ("Downloads/2020-March.txt", {}, "mail"),
    ],
)
def test_the_channel_is_the_lists_name_and_never_a_persons(importer, cli, path, fields, channel):
    file = importer.write({path: mbox(mail(**fields))}) / path
    assert f"Channels:\n        1  {channel}\n" in cli("import", importer.corpus, file).out
    assert importer.messages()[0].channel == channel


def test_a_zip_of_volumes_names_their_list(importer):
    assert importer.one({"plans.zip": zipped({"2020-March.txt": mbox(mail())})}).channel == "plans"


def test_the_lists_copy_is_taken_before_the_senders_own(importer):
    names = [str(number) for number in range(8)]
    importer({"Sent": mbox(*map(mail, names)), "Inbox": mbox(*(mail(n, List_Id="<plans.test>") for n in names))})
    assert [message.channel for message in importer.messages()] == ["plans"] * 8


def test_a_digest_withholds_a_mail_whose_first_line_asks_for_it(importer):
    digest = multipart("digest", "\nFrom: Builder\n\nopen", "\nFrom: Tester\n\nX-No-Archive: yes\nsecret")
    body = importer.one(mbox(digest)).body
    assert "open" in body
    assert "secret" not in body


@pytest.mark.parametrize("word", ["Ekstrøm", "venerdì 15 dicembre"])
def test_a_lone_accent_without_a_charset_is_western(importer, word):
    assert importer.one(mbox(mail(body=word.encode("cp1252")))).body == word
