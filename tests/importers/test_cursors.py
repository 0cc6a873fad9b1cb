"""A later import passes over what is unchanged, and never over a message that it would take."""

import gzip
import io
import json
import os
import random
import shutil
from dataclasses import replace

import pytest

from archiver.corpus.database import Corpus
from archiver.importers import spans
from archiver.importers.cursors import cursors_of
from archiver.importers.drafts import Choices
from archiver.importers.fetching import fetching, local
from archiver.importers.job import import_sources
from archiver.importers.mail.mbox import split_mbox
from archiver.importers.sources import Sources
from tests.importers.chat_samples import said, slack
from tests.importers.samples import SEPARATOR, Importer, mail, mbox
from tests.importers.test_pipermail_pages import THREAD, tree

FILLER = "\n" + "Some words of an ordinary line.\n" * 100


@pytest.fixture
def run(importer):
    def counted(path, *options, keys=("imported", "unchanged")):
        result = importer.cli.ok("import", importer.corpus, path, "--jobs", "1", *options)
        assert result["read"] == sum(result[key] for key in ("imported", "duplicate", "excluded", "rejected"))
        return tuple(result[key] for key in keys)

    return counted


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(spans, "PART_BYTES", 1)


def long_mails(*numbers):
    return [mail(f"m{number}", f"{number}{FILLER}", minute=number) for number in numbers]


def stored_cursors(importer):
    with Corpus(importer.corpus) as corpus, corpus.read() as view:
        return cursors_of(view)


def test_large_files_are_compared_in_threads(importer):
    files = {f"{number}.mbox": mbox(mail(f"m{number}", FILLER * 50, number)) for number in range(3)}
    root = importer.write(files)

    def counts():
        report = import_sources(str(importer.corpus), Sources([str(root)], Choices(), jobs=2)).report
        return report.imported, report.unchanged

    assert [counts(), counts()] == [(3, 0), (0, 3)]
    (root / "1.mbox").write_bytes(files["1.mbox"].replace(b"<m1@", b"<m7@"))
    assert counts() == (1, 2)


def test_an_mbox_whose_lines_end_in_cr_can_grow(importer, run, small_parts):
    root = importer.write({"list.mbox": mbox(*long_mails(*range(8))).replace(b"\n", b"\r")})
    assert run(root) == (8, 0)
    with (root / "list.mbox").open("ab") as file:
        file.write(mbox(*long_mails(8)).replace(b"\n", b"\r\n"))
    assert run(root, keys=("imported", "duplicate")) == (1, 8)
    assert importer.bodies() == [f"{number}{FILLER}".rstrip() for number in range(9)]


def test_unchanged_files_are_only_counted(importer, run):
    root = importer.write({"a.eml": mail("a"), "b.mbox.gz": gzip.compress(mbox(mail("b"), mail("c", X_Unsent="1")))})
    assert run(root) == (2, 0)
    assert run(root, keys=("read", "duplicate", "excluded", "unchanged")) == (3, 2, 1, 3)
    assert run(root, "--reread") == (0, 0)
    assert importer.cli.ok("amend", importer.corpus, root, "--yes")["unchanged"] == 0
    (root / "d.eml").write_bytes(mail("d"))
    assert run(root, "--dry-run") == run(root) == (1, 3)


def test_content_decides_and_not_times_or_sizes(importer, run):
    file = importer.write(mail("a")) / "list.txt"
    run(file)
    os.utime(file, (1, 1))
    assert run(file) == (0, 1)
    file.write_bytes(mail("b"))
    os.utime(file, (1, 1))
    assert run(file) == (1, 0)


def test_a_settled_file_is_hashed_again_only_after_it_has_changed(importer, run, monkeypatch):
    opened, file = [], importer.write(mail("a")) / "list.txt"
    monkeypatch.setattr(local, "open", lambda path, *a, **k: opened.append(path) or io.FileIO(path), raising=False)
    os.utime(file, (1, 1))
    monkeypatch.setattr(local, "_SETTLED_SECONDS", 3600)
    assert (run(file), run(file), len(opened)) == ((1, 0), (0, 1), 2)
    monkeypatch.setattr(local, "_SETTLED_SECONDS", 0)
    assert (run(file), run(file), len(opened)) == ((0, 1), (0, 1), 3)
    changed_at = file.stat().st_ctime_ns
    while file.stat().st_ctime_ns == changed_at:
        file.write_bytes(mail("b"))
        os.utime(file, (1, 1))
    assert run(file) == (1, 0)


def test_only_the_end_of_a_grown_mbox_is_read(importer, run, small_parts):
    file = importer.write(mbox(*long_mails(*range(8)))) / "list.txt"
    run(file)
    file.write_bytes(mbox(*long_mails(*range(10))))
    assert run(file) == (2, 7)
    file.write_bytes(mbox(*long_mails(20, *range(10))))
    assert run(file) == (1, 0)
    file.write_bytes(mbox(*long_mails(21)))
    assert run(file) == (1, 0)


def test_splitting_from_any_start_gives_the_same_entries():
    patch = b"From 0123abc Mon Sep 17 00:00:00 2001\n"
    inner = SEPARATOR + mail("inner")
    pieces = [mail("a", ">From here"), mail("b", inner, Content_Length=len(inner) + 1), mail("c", patch + mail("d"))]
    for first in (b"\n\n" + SEPARATOR, patch, b"lost start\n\n" + SEPARATOR):
        data = first + mail("z") + b"\n" + mbox(*pieces) + b"\nFrom - Tue Mar  3 10:00:00 2020\n" + mail("e")
        entries = list(split_mbox(io.BytesIO(data)))
        assert sum(bool(entry.start) for entry in entries) >= 5
        for number, entry in enumerate(entries):
            if entry.start:
                assert list(split_mbox(io.BytesIO(data), entry.start)) == entries[number:]


def test_an_mbox_cut_anywhere_ends_with_every_mail_once(importer, run, small_parts):
    data, file = mbox(*long_mails(*range(14))), importer.write(b"") / "list.txt"
    for end in [*sorted(random.Random(5).sample(range(4000, len(data)), 12)), len(data)]:
        file.write_bytes(data[:end])
        run(file)
    assert [body.partition("\n")[0] for body in importer.bodies()] == list(map(str, range(14)))


def test_a_cut_rejected_or_amendable_mail_is_reported_by_every_run(importer, run, small_parts):
    file = (
        importer.write(b"lost start\n\n" + mbox(*long_mails(*range(8))) + b"\n" + SEPARATOR + b"From: a") / "list.txt"
    )
    run(file)
    assert run(file, keys=("rejected", "excluded", "unchanged")) == (1, 1, 8)
    importer.cli.fails(3, "invalid_input", "import", importer.corpus, file, "--strict")
    file.write_bytes(mbox(mail("m0", f"0{FILLER}And its end.")))
    assert run(file, keys=("amendable",)) == run(file, keys=("amendable",)) == (1,)


def test_other_options_read_again(importer, run):
    root = importer.write(mbox(mail("a", List_Id="<dev.example.org>"), mail("b", List_Id="<ops.example.org>")))
    assert run(root, "--only", "dev") == (1, 0)
    assert run(root, "--only", "dev", keys=("unchanged", "unmatched_only")) == (2, [])
    assert run(root, "--only", "ops") == (1, 0)


def test_a_lifted_bar_reads_again(importer, run):
    root = importer.write({"a.eml": mail("a"), "other.eml": mail("other", From="Ola <ola@example.org>")})
    run(root)
    importer.cli.ok("remove", importer.corpus, "--from", "planner@example.org", "--reason", "asked", "--yes")
    (root / "b.eml").write_bytes(mail("b"))
    assert run(root, keys=("excluded",)) == run(root, keys=("excluded",)) == (2,)
    importer.cli.ok("authors", importer.corpus, "--lift", "planner@example.org")
    assert run(root) == (1, 0)


@pytest.mark.parametrize("given", [".", "board"])
def test_a_changed_list_of_channels_reads_again(importer, run, given):
    root = importer.write(slack(said("a"), board=[said("b", 1)]))
    run(root / given)
    assert run(root / given)[0] == 0
    assert b"board" not in b"".join(stored_cursors(importer).values())
    (root / "groups.json").write_text("[]")
    (root / "channels.json").write_text(json.dumps([{"id": "C1", "name": "plans"}, {"id": "G1", "name": "board"}]))
    assert run(root / given) == (1, 0)


def test_a_deletion_in_an_unchanged_file_holds_against_a_new_copy(importer, run):
    root = importer.write(slack(said("gone", subtype="tombstone")))
    run(root)
    assert run(root) == (0, 1)
    (root / "plans/2020-03-03.json").write_text(json.dumps([said("regretted")]))
    assert run(root) == (0, 0)


def test_a_personal_mailbox_keeps_to_the_list_that_was_first_taken(importer, run):
    root = importer.write({"Inbox/a.eml": mail("a", List_Id="<dev.example.org>")})
    assert run(root) == (1, 0)
    (root / "Inbox/b.eml").write_bytes(mail("b", List_Id="<board.example.org>"))
    assert run(root)[0] == run(root)[0] == 0
    assert b"board" not in b"".join(stored_cursors(importer).values())
    (root / "Inbox/a.eml").unlink()
    assert run(root)[0] == importer.cli.ok("import", importer.corpus, root, "--reread")["imported"] == 0
    (root / "Inbox/c.eml").write_bytes(mail("c", List_Id="<dev.example.org>"))
    assert run(root)[0] == 1 and {message.channel for message in importer.messages()} == {"dev"}


def test_new_pages_beside_an_unchanged_volume_are_matched(importer, run):
    root = importer.write(tree(THREAD, []))
    run(root)
    shutil.copytree(importer.write(tree(THREAD, [one.page() for one in THREAD])), root, dirs_exist_ok=True)
    assert run(root, keys=("old_pages", "amendable")) == (4, 4)


def test_a_moved_checkout_has_no_news_and_the_same_cursor(importer, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_SETTLED_SECONDS", 3600)  # Only the stamps of settled files differ.

    def sources(base):
        return Sources([str(base / "mail")], Choices(), base=str(base))

    first = importer.write({"mail/cur/1.eml": mail("a"), "mail/2.eml": mail("b"), "mail/notes.md": b"Notes"})
    cursors = import_sources(str(importer.corpus), sources(first)).cursors
    second = shutil.copytree(first, tmp_path / "elsewhere")
    assert import_sources(str(importer.corpus), sources(second)).cursors == cursors == stored_cursors(importer)
    (second / "mail/dovecot-uidlist").write_text("3 V1")
    with fetching(sources(second), cursors) as fetched:
        assert not fetched.has_news


def test_a_file_that_changes_after_it_was_fetched_is_read_again(importer, run):
    file = importer.write(mail("a")) / "list.txt"
    with fetching(Sources([str(file)], Choices()), {}) as fetched:
        file.write_bytes(mail("longer"))
        import_sources(str(importer.corpus), fetched)
    file.write_bytes(mail("a"))
    assert run(file) == (1, 0)


def test_an_mbox_that_is_rewritten_after_it_was_fetched_is_not_entered_within_a_mail(importer, run, small_parts):
    old, new = long_mails(*range(8)), mail("new", minute=20)
    file = importer.write(mbox(*old)) / "list.txt"
    run(file)
    last_start = file.read_bytes().rindex(SEPARATOR)
    file.write_bytes(mbox(*old, new))
    with fetching(Sources([str(file)], Choices()), stored_cursors(importer)) as fetched:
        # A private mail comes to lie over the last start, and quotes another mail on the next line.
        private = mbox(mail("private", "", X_No_Archive="yes")).ljust(last_start, b"\n")
        file.write_bytes(private + b"She wrote:\n" + mail("quoted") + b"\n" + mbox(new))
        import_sources(str(importer.corpus), fetched)
    assert importer.bodies()[len(old) :] == ["new"]


def test_an_unknown_chat_channel_is_taken_once_it_is_known(cli, tmp_path):
    importer = Importer(cli, tmp_path)
    sources = Sources([str(importer.write(slack(said("a")) | {"a.eml": mail()}))], Choices(known_chat=frozenset()))
    report = import_sources(str(importer.corpus), sources).report
    assert (report.imported, report.held_back[0].channels) == (1, {"plans": 1})
    sources = replace(sources, choices=Choices(known_chat=frozenset({"plans"})))
    assert import_sources(str(importer.corpus), sources).report.imported == 1
