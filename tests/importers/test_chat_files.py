"""The files that exporters save beside chat messages become attachments."""

import pytest

from archiver.corpus.database import Corpus
from archiver.format.attachments import attachments_of
from tests.importers.chat_samples import discord, posted, said, slack, written, zipped, zulip
from tests.importers.samples import mail

PLAN = b"Dig the north bed first.\n"
SLACK_FILE = {"id": "F01AB", "name": "plan: north.txt", "size": 25, "url_private": "https://files.slack.com/x?t=1"}


def stored(importer):
    with Corpus(importer.corpus) as corpus, corpus.read() as view:
        return [(file.name, view.attachment(file.sha256)) for m in importer.messages() for file in attachments_of(m)]


def discord_file(url):
    return {"a.json": discord(written(10, "See", attachments=[{"url": url, "fileName": "plan.txt"}]))}


def zulip_file(path):
    return zulip(posted(1, f'<p>See <a href="/user_uploads/{path}">the plan</a>.</p>'))


@pytest.mark.parametrize("pack", [str, zipped])
@pytest.mark.parametrize(
    ("export", "path", "name"),
    [
        (slack(said("See", files=[SLACK_FILE])), "__uploads/F01AB/plan_ north.txt", "plan: north.txt"),
        (slack(said("See", file=SLACK_FILE)), "plans/attachments/F01AB-plan_ north.txt", "plan: north.txt"),
        (discord_file("a.json_Files/plan-1A2B3.txt"), "a.json_Files/plan-1A2B3.txt", "plan.txt"),
        (discord_file("a.json_Files\\plan-1A2B3.txt"), "a.json_Files/plan-1A2B3.txt", "plan.txt"),
        (discord_file("C:\\Users\\me\\media\\plan-1A2B3.txt"), "media/plan-1A2B3.txt", "plan.txt"),
        (zulip_file("2/ab/xyz/pl%C3%A4n.txt"), "user_uploads/2/ab/xyz/plän.txt", "plän.txt"),
        (zulip_file("2/ab/xyz/plan.txt"), "uploads/2/ab/xyz/plan.txt", "plan.txt"),
    ],
)
def test_a_saved_file_is_attached(importer, pack, export, path, name):
    importer.cli.ok("import", importer.corpus, pack(importer.write({**export, path: PLAN})))
    assert stored(importer) == [(name, PLAN)]
    assert f"Attachment: {name}, 25 bytes" in importer.bodies()[0]


def test_a_file_that_was_deleted_in_slack_is_not_taken_from_an_earlier_download(importer):
    importer.one({**slack(said("See", files=[{"id": "F01AB", "mode": "tombstone"}])), "__uploads/F01AB/a.txt": PLAN})
    assert stored(importer) == []


def test_a_file_that_was_not_saved_is_still_named(importer):
    message = importer.one(slack(said("See", files=[SLACK_FILE])))
    assert message.body == "See\n\n\\[Attachment not archived: plan: north.txt, 25 bytes\\]"


@pytest.mark.parametrize("pack", [str, zipped])
def test_a_path_in_a_message_reaches_nothing_outside_the_uploads(importer, pack):
    folder = importer.write({**zulip_file("2/../../notes.txt"), "user_uploads/2/a.txt": PLAN, "notes.txt": PLAN})
    importer.cli.ok("import", importer.corpus, pack(folder))
    assert len(importer.messages()) == 1 and stored(importer) == []


def test_a_link_among_the_uploads_is_not_followed_out_of_them(importer):
    folder = importer.write({**zulip_file("2/a.txt"), "user_uploads/2/b.txt": PLAN, "notes.txt": PLAN})
    (folder / "user_uploads/2/a.txt").symlink_to(folder / "notes.txt")
    importer.cli.ok("import", importer.corpus, folder)
    assert len(importer.messages()) == 1 and stored(importer) == []


def test_the_files_of_private_conversations_stay_out_even_if_they_are_mail(importer):
    private = mail("a", "Not for the list.")
    importer(slack(said("Hello"), board=[said("See", files=[SLACK_FILE])]) | {"__uploads/F01AB/a.eml": private})
    importer(zulip(posted(1, "<p>Hi</p>")) | {"user_uploads/2/ab/x/a.eml": private, "uploads/2/ab/x/a.eml": private})
    assert importer.bodies() == ["Hello", "Hi"] and stored(importer) == []


@pytest.mark.parametrize("pack", [str, zipped])
@pytest.mark.parametrize(
    ("named", "saved"),
    [
        ("media/a.eml", "chat/media/a.eml"),
        ("my files\\2\\a-1A2B3.eml", "chat/my files/2/a-1A2B3.eml"),
        ("C:\\Users\\me\\media\\a.eml", "media/a.eml"),
        ("a-1A2B3.eml", "chat/a-1A2B3.eml"),
        ("media/1/icon-0f0f0.png", "chat/media/2/a-0123456789abcdef.eml"),
    ],
)
def test_a_private_upload_is_not_read_as_mail_wherever_discords_exporter_saved_it(importer, pack, named, saved):
    upload = written(11, "See", attachments=[{"url": named, "fileName": "a.eml"}])
    files = {
        "chat/a.json": discord(written(10, "Hello")),
        "chat/b.json": discord(upload, kind="DirectTextChat", number=2),
        "chat/list.eml": mail("b", "For the list."),
        saved: mail("a", "Not for the list."),
    }
    importer.cli.ok("import", importer.corpus, pack(importer.write(files)))
    assert sorted(importer.bodies()) == ["For the list.", "Hello"]
