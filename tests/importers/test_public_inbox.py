"""Importing the git epochs of a public-inbox."""

import shutil
import subprocess

import pytest

from archiver.format.marks import WITHHELD_BODY
from tests.importers.samples import mail, mbox, reply


def epoch(folder, *commits):
    """Adds commits to a bare repository. Each is the name of its one file, `m` or `d`, and that file's content."""
    is_new = not folder.exists()
    subprocess.run(["git", "init", "-q", "--bare", "--initial-branch=main", folder], check=True, capture_output=True)
    script = b"" if is_new else b"reset refs/heads/master\nfrom refs/heads/master^0\n"
    for name, data in commits:
        script += b"commit refs/heads/master\ncommitter Inbox <inbox@example.org> 1583143200 +0000\ndata 0\n"
        script += b"deleteall\nM 100644 inline %b\ndata %d\n%b\n" % (name.encode(), len(data), data)
    subprocess.run(["git", "--git-dir", folder, "fast-import", "--quiet"], input=script, check=True)
    return folder


@pytest.fixture
def inbox(tmp_path):
    folder = tmp_path / "plans"
    epoch(folder / "git/0.git", ("m", mail("one")), ("m", mail("spam")), ("d", mail("spam")), ("m", mail("regret")))
    epoch(folder / "git/1.git", ("m", reply("two", "one", minute=1)), ("d", mail("regret")), ("m", b""))
    epoch(folder / "all.git")
    (folder / "inbox.lock").touch()
    return folder


@pytest.mark.parametrize("packing", [None, "gztar"])
def test_epochs_are_read_without_what_any_of_them_withdraws(importer, inbox, packing):
    inbox = shutil.make_archive(str(inbox), packing, inbox.parent, inbox.name) if packing else inbox
    result = importer.cli.ok("import", importer.corpus, inbox)
    assert (result["imported"], result["rejected"]) == (2, 0)
    assert importer.replies() == [("two", "one")]
    assert {message.channel for message in importer.messages()} == {"plans"}
    assert importer.cli.ok("import", importer.corpus, inbox)["imported"] == 0


def test_a_withdrawal_in_a_later_epoch_counts_when_only_the_first_is_given(importer, inbox):
    importer.cli.ok("import", importer.corpus, inbox / "git/0.git")
    assert importer.bodies() == ["one"]


def test_a_withdrawal_spares_another_mail_with_the_id_and_a_mail_that_is_added_again(importer, tmp_path):
    epoch(tmp_path / "in/git/0.git", ("m", mail("one")), ("m", mail("one", "Buy a watch")), ("m", mail("two")))
    epoch(tmp_path / "in/git/1.git", ("d", mail("one", "Buy a watch", Status="RO")), ("d", mail("two")))
    epoch(tmp_path / "in/git/2.git", ("m", mail("two")))
    importer.cli.ok("import", importer.corpus, tmp_path / "in")
    assert sorted(importer.bodies()) == ["one", "two"]


def test_amend_clears_a_mail_that_was_withdrawn_after_its_import(importer, inbox):
    importer.cli.ok("import", importer.corpus, inbox)
    epoch(inbox / "git/1.git", ("d", mail("one")))
    assert importer.cli.ok("import", importer.corpus, inbox)["amendable"] == 1
    importer.cli.ok("amend", importer.corpus, inbox, "--yes")
    assert importer.bodies() == [WITHHELD_BODY, "two"]


def test_a_clone_gives_all_its_mails_and_not_only_the_one_in_its_work_tree(importer, inbox, tmp_path):
    subprocess.run(["git", "clone", "-qb", "master", inbox / "git/0.git", tmp_path / "clone"], check=True)
    (tmp_path / "clone/notes").write_text("Not mail")
    for path in (tmp_path / "clone", shutil.make_archive(str(tmp_path / "clone"), "zip", tmp_path / "clone")):
        assert importer.cli.ok("import", importer.corpus, path)["read"] == 3
    assert sorted(importer.bodies()) == ["one", "regret"]


def test_other_repositories_are_not_taken_for_an_inbox(importer):
    folder = importer.write(mbox(mail()))
    epoch(folder / "code.git", ("README", mail("two")))
    assert importer.cli.ok("import", importer.corpus, folder)["read"] == 1


def test_an_inbox_that_cannot_be_read_whole_is_refused(importer, inbox, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert "Install git" in importer.cli("import", importer.corpus, inbox).err
    first = subprocess.check_output(["git", "--git-dir", inbox / "git/1.git", "rev-parse", "master~2"], text=True)
    (inbox / "git/1.git/objects" / first[:2] / first[2:].strip()).unlink()
    assert "git cannot read" in importer.cli("import", importer.corpus, inbox).err
    assert not importer.corpus.exists()
