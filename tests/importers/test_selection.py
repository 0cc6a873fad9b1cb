"""Only public mail, only whole mails, and only the channels that the operator names."""

import fcntl
import os
import subprocess
import sys
import threading

import pytest

from archiver.importers.mail import locks
from tests.importers.samples import SEPARATOR, mail, mbox, multipart
from tests.importers.test_chat import said, slack
from tests.importers.test_command import zipped

LISTED = mail("listed", List_Id="Plans <plans.example.org>")
OTHER = mail("other", List_Id="<board.example.org>")


@pytest.mark.parametrize(
    "files",
    [
        *({name: mbox(LISTED, mail("private"))} for name in ("Inbox", "INBOX-1", "sent-mail-mar-2020", "Inbox (2)")),
        {"Inbox": mbox(LISTED, mail("order", List_Id="<shop.test>", List_Unsubscribe="<https://shop.test/u>"))},
        mbox(b"X-Gmail-Labels: Archived\n" + LISTED, mail("unlabelled")),
        {"profile/INBOX.sbd/Saved": mbox(LISTED), "profile/Sent Items.mbox": mbox(mail("private"))},
        {"cur/1583143200.a:2,S": mail("private"), "new/1583143200.b": LISTED, ".Sent/maildirfolder": b""},
        {"backup.zip": zipped({"Gesendet/1.eml": mail("private"), "Posteingang/1.eml": LISTED})},
        mbox(b"X-Gmail-Labels: Archived\n" + LISTED, mail("private", X_Gmail_Labels="Opened")),
    ],
)
def test_a_personal_mailbox_gives_only_mail_that_went_through_a_list(importer, files):
    assert importer.counts(files) == (1, 0, 1, 0)
    assert importer.bodies() == ["listed"]


@pytest.mark.parametrize("path", ["Inbox", "Inbox/cur", "Inbox/cur/1"])
def test_naming_the_inbox_does_not_make_it_public(importer, cli, path):
    assert cli.ok("import", importer.corpus, importer.write({"Inbox/cur/1": mail()}) / path)["excluded"] == 1


def test_several_lists_in_a_personal_mailbox_must_be_named(importer):
    inbox = {"Inbox": mbox(LISTED, OTHER, mail("private"), mail("namesake", List_Id="<plans.work.test>"))}
    result = importer(inbox)
    assert result["imported"] == 0
    assert any("--only plans.example.org takes it" in reason for reason in result["exclusions"])
    importer.cli.fails(3, "invalid_input", "import", importer.corpus, importer.write(inbox), "--only", "plans")
    importer(inbox, "--only", "plans.example.org", "--channel", "mine")
    importer(inbox, "--only", "Board")
    assert [(one.body, one.channel) for one in importer.messages()] == [("listed", "mine"), ("other", "board")]


def test_only_selects_chat_channels_in_a_zip_and_opens_no_private_one(importer, cli):
    files = slack(said("open"), board=[said("closed")])
    files["channels.json"] = [*files["channels.json"], {"id": "C77", "name": "random"}]
    files["random/2020-03-02.json"] = [said("noise")]
    folder = importer.write(files)
    export = {"x.zip": zipped({str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.json")})}
    assert (
        "plans, random" in cli.fails(3, "invalid_input", "import", importer.corpus, folder, "--only", "pl")["message"]
    )
    assert importer(export, "--only", "#plans", "--only", "board")["unmatched_only"] == ["board"]
    assert importer.bodies() == ["open"]


def test_channel_without_mail_is_a_usage_error(importer, cli):
    folder = importer.write(slack(said("open")))
    assert "--only" in cli.fails(2, "usage", "import", importer.corpus, folder, "--channel", "plans")["message"]
    assert not importer.corpus.exists()


@pytest.mark.parametrize("files", [b"", b"\n", {"new/.keep": b"", "dovecot-uidlist": b"3 V1 N1\n"}])
def test_an_empty_mailbox_is_nothing_new(importer, files):
    importer(mbox(mail()))
    assert importer.counts(files, "--channel", "plans", "--only", "plans") == (0, 0, 0, 0)


@pytest.mark.parametrize(
    "last",
    [
        mail("last", "First line.\nSecond line.\n\nThird line.", Content_Length="38"),
        multipart("mixed", "\nFirst part", "\nSecond part", name="last"),
    ],
)
def test_a_mail_cut_at_any_byte_is_never_archived_as_a_stump(importer, last):
    whole = mbox(mail("first"), last) + b"\n"
    importer(mbox(mail("first")))
    start = whole.rindex(SEPARATOR)
    # A mail that ends with a blank line within its text cannot be told from a whole one.
    cuts = [end for end in range(start + 1, len(whole) - 2) if not whole[:end].endswith(b".\n\n")]
    result = importer({str(end): whole[:end] for end in cuts})
    assert (result["imported"], result["rejected"]) == (0, 0)
    assert all(reason.startswith("left for the next run: the last mail of ") for reason in result["exclusions"])
    assert importer.counts(whole) == (1, 1, 0, 0)


@pytest.mark.parametrize(
    "cut",
    [
        mail().rstrip(),
        mail(body="a long line that=", Content_Transfer_Encoding="quoted-printable"),
        mail(body="<html><p>abc</p>", Content_Type="text/html"),
    ],
)
def test_an_unfinished_mail_is_taken_on_request(importer, cut):
    assert importer.counts(mbox(cut)) == (0, 0, 1, 0)
    assert importer.counts(mbox(cut), "--include-unfinished") == (1, 0, 0, 0)


def test_a_last_line_that_starts_like_a_separator_is_text(importer):
    assert importer.one(mbox(mail(body="Come.\n\nFrom 10:00 to 12:00"))).body.endswith("12:00")


HOLDER = """
import fcntl, sys
with open(sys.argv[1], "ab") as box:
    getattr(fcntl, sys.argv[2])(box, fcntl.LOCK_EX)
    print(flush=True)
    box.write(sys.stdin.buffer.read())
"""


@pytest.mark.parametrize("kind", ["lockf", "flock", "file"])
@pytest.mark.lengthy
def test_import_waits_for_the_mail_servers_lock(importer, cli, monkeypatch, kind):
    box = importer.write(mbox(mail(body="First half"))) / "list.txt"
    lock_file = box.with_name("list.txt.lock")
    command = [sys.executable, "-c", HOLDER, box, kind]
    if kind == "file":
        lock_file.touch()
        command[2] = (
            HOLDER.replace("getattr(fcntl, sys.argv[2])", "print") + f"import os; os.remove({str(lock_file)!r})"
        )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(locks, "WAIT_SECONDS", 0)
            assert "locked" in cli.fails(5, "unavailable", "import", importer.corpus, box)["message"]
        delivery = threading.Timer(0.2, server.communicate, [b"and the second\n\n"])
        delivery.start()
        cli.ok("import", importer.corpus, box)
        delivery.join()
    assert importer.bodies() == ["First half\nand the second"]
    with box.open("ab") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_stale_lock_file_is_ignored(importer, cli):
    folder = importer.write({"list": mbox(mail()), "list.lock": b""})
    os.utime(folder / "list.lock", (0, 0))
    assert cli.ok("import", importer.corpus, folder)["imported"] == 1


def test_the_report_counts_what_was_masked_and_a_dry_run_shows_it_in_context(importer, cli):
    sent = mbox(mail("a", "Ask builder@example.org or tester@example.org first"))
    shown = cli("import", importer.corpus, importer.write(sent), "--dry-run").out
    assert "Masked or removed:\n        2  address\n" in shown
    assert "| Ask bui…@… or tes…@… first" in shown
    assert importer(sent)["masked"] == {"address": 2}
