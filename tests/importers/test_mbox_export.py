"""`export --mbox`: what mail programs, git and our own import make of it."""

import email.policy
import mailbox
import subprocess

import pytest

from archiver.format.events import MessageCreated
from tests.importers.samples import Importer, mail, mbox, multipart, reply
from tests.importers.test_bodies import part
from tests.importers.test_mail_attachments import GIF, files
from tests.support import events

AWKWARD = "From here\n>From there\n\nFrom x Mon Mar  2 10:00:00 2020\n.\n=?utf-8?q?a?= é"
SLACK = {
    "channels.json": [{"id": "C1", "name": "general"}],
    "users.json": [{"id": "U1", "name": "teo"}],
    "general/2020-03-02.json": [
        {"type": "message", "user": "U1", "ts": "1583143200.000100", "text": "*Ship* it?"},
        {"type": "message", "user": "U1", "ts": "1583143201.000200", "text": "Or not"},
    ],
}


def export(importer, *options):
    path = importer.folder / f"export-{len(list(importer.folder.iterdir()))}.mbox"
    importer.cli.ok("export", importer.corpus, "--mbox", "--output", path, *options)
    return path


def read(path):
    return list(mailbox.mbox(path, lambda file: email.message_from_binary_file(file, policy=email.policy.default)))


def contents(importer):
    """All but the author keys, which are made with each corpus's own secret."""
    found = {}
    for event in importer.events():
        if isinstance(event, MessageCreated):
            event.data.metadata.pop("archiver.author", None)
            found[event.data.message_id] = event.data, event.occurred_at, files(importer, event.data)
    return found, importer.replies()


def attached(name, data, content_type="application/octet-stream"):
    return part(content_type, data, f"Content-Disposition: attachment; filename*=utf-8''{name}")


@pytest.fixture
def filled(importer):
    importer(
        {
            "1.eml": mail("one", AWKWARD, From='"Zoë \\"Z\\"" <zoe@example.org>', Subject="Grüße " * 30),
            "2.eml": reply("planner.2", "one", body="x" * 2000, minute=1, Subject="Second"),
            "3.eml": reply("three", "one", "planner.2", body="a\rb", minute=2, Subject=None),
            "4.eml": multipart(
                "mixed", "Content-Type: text/html\n\n<b>Hi</b>", attached("%C3%A9_*.gif", GIF), name="4"
            ),
            "5.eml": mail("one", "Another mail with this id", 5, From="Teo <teo@example.org>"),
            "6.eml": mail("six", "", 60 * 24, Message_ID=None, List_Id="<garden.example.org>"),
            "7.eml": reply("seven", "late", minute=7),
            "8.eml": reply("eight", "never", minute=8),
        }
    )
    importer(reply("late", "one", minute=6))
    importer(SLACK)
    return importer


def test_importing_an_export_gives_the_same_messages_threads_and_files(filled, tmp_path):
    path = export(filled)
    (tmp_path / "again").mkdir()
    again = Importer(filled.cli, tmp_path / "again")
    assert again.counts(path.read_bytes()) == (11, 0, 0, 0)
    for corpus in (filled, again):
        assert corpus.counts(path.read_bytes()) == (0, 11, 0, 0)
    (messages, replies), (new_messages, new_replies) = contents(filled), contents(again)
    for message, *_ in (*messages.values(), *new_messages.values()):
        message.metadata.pop("missing_parent", None)
    assert (new_messages, new_replies) == (messages, replies)


def test_a_mail_program_reads_the_headers_threads_and_files(filled):
    path = export(filled)
    mails = read(path)
    assert not any(one.defects for one in mails)
    first = next(one for one in mails if one["subject"] == ("Grüße " * 30).strip())
    second = next(one for one in mails if one["subject"] == "Second")
    third = next(one for one in mails if one["message-id"] == "<three@mail.test>")
    assert first["from"].addresses[0].display_name == 'Zoë "Z"'
    assert (first["message-id"], first["date"]) == ("<one@mail.test>", "Mon, 02 Mar 2020 10:00:00 +0000")
    assert third["references"].split() == [second["in-reply-to"], third["in-reply-to"]]
    assert third["in-reply-to"] == second["message-id"]
    parts = [(one.get_filename(), one.get_content()) for mail in mails for one in mail.iter_attachments()]
    assert parts == [("é_*.gif", GIF)]
    assert b"\n>From here\n>>From there\n" in path.read_bytes()
    assert b"example.org" not in path.read_bytes()


def test_an_answer_to_a_made_up_id_joins_the_thread(filled):
    [made_up] = [one["message-id"] for one in read(export(filled)) if one["subject"] == "Second"]
    filled(mail("answer", minute=9, In_Reply_To=made_up))
    assert ("answer", "x" * 2000) in filled.replies()


def test_a_posted_mail_cannot_pose_as_an_exported_one(importer, tmp_path):
    original = importer.one(mail(minute=1))
    posing = export(importer).read_bytes().replace(b"<one@mail.test>", b"<two@mail.test>")
    again = Importer(importer.cli, tmp_path / "again")
    again(mbox(mail("first")) + b"\n" + posing)
    assert [message.message_id == original.message_id for message in again.messages()] == [False, False]


def test_selections(filled):
    conversation = filled.messages()[-1].conversation_id
    for options, count in {
        ("--channel", "Garden"): 1,
        ("--channel", "garden", "--channel", "#general"): 3,
        ("--conversation", conversation): 2,
        ("--conversation", f"https://example.org/c/{conversation[:2]}/{conversation}.html"): 2,
        ("--conversation", f"https://example.org/lookup.html#{filled.messages()[-1].message_id}"): 2,
        ("--since", "2020-03-03"): 1,
        ("--until", "2020-03-02"): 10,
        ("--channel", "garden", "--until", "2020-03-02"): 0,
    }.items():
        assert len(read(export(filled, *options))) == count, options
    assert filled.cli("export", filled.corpus, "--mbox").out.encode() == export(filled).read_bytes()
    assert "no channel gardn" in filled.cli("export", filled.corpus, "--mbox", "--channel", "gardn").err
    assert "need --mbox" in filled.cli("export", filled.corpus, "--since", "2020-03-03").err


def test_a_patch_series_from_an_archive_applies_with_git_am(importer, tmp_path):
    def diff(old, new):
        return b"diff --git a/plan b/plan\n--- a/plan\n+++ b/plan\n@@ -1 +1 @@\n-%b\n+%b\n" % (old, new)

    series = mbox(
        mail("one", b"Why\n---\n" + diff(b"a", b"mira@example.org "), Subject="[PATCH 1/3] Café"),
        reply("two", "one", body=b"---\n" + diff(b"mira@example.org ", b"b\r"), minute=1, Subject="[PATCH 2/3] Two"),
        multipart("mixed", "\nHow", attached("3.patch", diff(b"b\r", b"c")), name="3", minute=2, Subject="[PATCH] 3"),
    )
    importer(series + b"\n")
    importer.cli.ok("publish", importer.corpus, tmp_path / "public")
    importer.cli.ok("export", tmp_path / "public", "--mbox", "--output", tmp_path / "series")
    (work := tmp_path / "work").mkdir()
    (work / "plan").write_text("a\n")
    git = ["git", "-C", work, "-c", "user.name=Teo", "-c", "user.email=teo@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-mStart"], ["am", tmp_path / "series"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    log = subprocess.check_output([*git, "log", "-3", "--format=%an|%s|%b"], text=True).split()
    assert ((work / "plan").read_text(), log) == ("c\n", ["Planner|3|How", "Planner|Two|", "Planner|Café|Why"])
    again = Importer(importer.cli, tmp_path / "again")
    again((tmp_path / "series").read_bytes())
    assert contents(again) == contents(importer)


def test_an_inline_patch_to_a_file_that_is_not_utf8_applies_with_git_am(importer, tmp_path):
    diff = b"diff --git a/plan b/plan\n--- a/plan\n+++ b/plan\n@@ -1,2 +1,2 @@\n caf\xe9\n-a\n+b\n"
    importer(mail("one", b"Why\n---\n" + diff + b"-- \n2.43\n", Subject="[PATCH] One"))
    [message] = importer.messages()
    assert " café\n" in message.body and files(importer, message) == [("attachment.patch", diff)]
    (work := tmp_path / "work").mkdir()
    (work / "plan").write_bytes(b"caf\xe9\na\n")
    git = ["git", "-C", work, "-c", "user.name=Teo", "-c", "user.email=teo@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-mStart"], ["am", export(importer)]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    assert (work / "plan").read_bytes() == b"caf\xe9\nb\n"


def test_an_export_behind_other_mail_is_read_as_ordinary_mail_and_still_threads(importer, tmp_path):
    importer(mbox(mail("planner.1", "Question"), reply("two", "planner.1", minute=1)))
    again = Importer(importer.cli, tmp_path / "again")
    again(mbox(mail("first")) + b"\n" + export(importer).read_bytes())
    assert again.replies() == [("two", "Question")]


def test_a_series_is_exported_in_the_order_of_its_numbers_whatever_its_dates(importer):
    sent = ["[dev] [PATCH 0/10] a", "[dev] [PATCH 10/10] b", "Re: [PATCH 1/10] c", "[dev] [PATCH 02/10] d"]
    sent += ["[PATCH v2 2/2] e", "[dev] [PATCH 10/10] again", "[PATCH v2 1/2] f", "[dev] [PATCH 2/10] again"]
    importer(mbox(*(reply(f"p{n}", "p0", minute=n, Subject=subject) for n, subject in enumerate(sent))))
    assert [one["subject"] for one in read(export(importer))] == [sent[n] for n in (0, 3, 2, 1, 6, 7, 4, 5)]


def test_patches_of_one_second_are_imported_in_the_order_of_their_numbers(importer):
    subjects = [f"[PATCH {n}/6] Step {n}" for n in range(1, 7)]
    importer(mbox(*(mail(f"p{n}", Subject=subject) for n, subject in enumerate(subjects))))
    assert [one["subject"] for one in read(export(importer))] == subjects


def test_a_message_is_never_its_own_parent(cli, tmp_path):
    replies = [events.relationship(3, 1, 1), events.relationship(4, 2, 2), events.relationship(5, 2, 1)]
    source = events.write_export(tmp_path / "events.jsonl", [events.message(1), events.message(2), *replies])
    cli.ok("publish", source, tmp_path / "public", "--no-site")
    cli.ok("export", tmp_path / "public", "--mbox", "--output", tmp_path / "out.mbox")
    first, second = read(tmp_path / "out.mbox")
    assert (first["in-reply-to"], second["in-reply-to"]) == (None, first["message-id"])
