import bz2
import fcntl
import gzip
import io
import lzma
import os
import random
import secrets
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import zstandard

from archiver.importers import drafting, files, workers
from archiver.importers.drafts import Choices
from archiver.importers.job import import_sources
from archiver.importers.sources import Sources
from tests.importers.samples import Importer, mail, mbox, reply
from tests.importers.test_chat import said, slack

MAILS = mbox(mail("a"), reply("b", "a"))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        entry = tarfile.TarInfo("../list/2020.txt")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: zstandard.compress(data[:99]) + zstandard.compress(data[99:]),
        tarred,
        lambda data: zipped({"list/2020.txt.gz": gzip.compress(data), "__MACOSX/list/._2020.txt": data}),
        lambda data: zipped({"inner.zip": zipped({"list.mbox": data})}),
    ],
)
def test_packaging_is_told_by_content(importer, pack):
    assert importer.counts({"download": pack(MAILS)}) == (2, 0, 0, 0)


def test_a_zipped_slack_export_is_judged_by_the_lists_within_it(importer):
    export = importer.write(slack(said("open"), board=[said("closed")]))
    members = {f"Workshop/{path.relative_to(export)}": path.read_bytes() for path in export.rglob("*.json")}
    assert importer.counts({"export.zip": zipped(members)}) == (1, 0, 1, 0)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_download_gives_its_whole_mails_and_a_rejection(importer, compress):
    noise = random.Random(1)
    data = compress(mbox(*(mail(str(number), noise.randbytes(10_000).hex()) for number in range(40))))
    result = importer({"list.txt.gz": data[: len(data) // 2]})
    assert result["imported"] > 5
    assert "cut short" in result["rejections"][0]["reason"]
    assert {len(body) for body in importer.bodies()} == {20_000}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (zipped({str(number): b"" for number in range(11)}), "more than 10 entries"),
        (zipped({"a": b"\n" * 2**21}), "unpacks to more than"),
        (gzip.compress(MAILS + b"\n" * 2**21), "unpacks to more than"),
        (zipped({"a": zipped({"a": zipped({"a": zipped({"a": zipped({"a": MAILS})})})})}), "more than 4 deep"),
    ],
    ids=["entries", "zip", "gzip", "nesting"],
)
def test_limits_refuse_the_run(importer, cli, monkeypatch, content, problem):
    monkeypatch.setattr(files, "MAX_ENTRIES", 10)
    monkeypatch.setattr(files, "FREE_EXPANSION", 2**20)
    assert problem in cli.fails(3, "invalid_input", "import", importer.corpus, importer.write(content))["message"]
    assert not importer.corpus.exists()


@pytest.mark.parametrize("content", [b"", b"Some notes\n", b'{"a": 1}', b'[{"a": 1}]', b"\x89PNG\0", b"PK\x03\x04cut"])
def test_a_path_with_nothing_recognisable_makes_no_corpus(importer, cli, content):
    nothing = importer.write(content)
    error = cli.fails(3, "invalid_input", "import", importer.corpus, importer.write(MAILS), nothing)
    assert str(nothing) in error["message"]
    assert sorted(path.name for path in importer.folder.iterdir()) == ["input-1", "input-2"]


def test_a_file_given_as_the_corpus_by_mistake_is_left_alone(importer, cli):
    mistake = importer.write(MAILS) / "list.txt"
    cli.fails(3, "invalid_input", "import", mistake, importer.write(MAILS))
    assert mistake.read_bytes() == MAILS


def test_links_out_of_the_folder_are_not_followed(importer, cli):
    folder, elsewhere = importer.write(MAILS), importer.write(mbox(mail("private")))
    os.symlink(elsewhere / "list.txt", folder / "file")
    os.symlink(folder, folder / "loop")
    result = cli.ok("import", importer.corpus, folder)
    assert (result["imported"], result["skipped_files"]) == (2, 2)


def test_strict_imports_nothing_after_a_rejection(importer, cli):
    importer(mbox(mail("kept")))
    folder = importer.write({"list.txt": MAILS, "bad.eml": b"\0"})
    error = cli.fails(3, "invalid_input", "import", importer.corpus, folder, "--strict")
    assert error["rejections"][0]["file"] == str(folder / "bad.eml")
    assert importer.bodies() == ["kept"]


def test_a_dry_run_shows_the_masked_text_and_writes_nothing(importer, cli):
    sent = mbox(mail("a", "Ask builder@example.org"))
    shown = cli("import", importer.corpus, importer.write(sent), "--dry-run", "--channel", "plans").out
    assert "mail channel plans: 1 message, 2020-03-02" in shown
    assert "| Ask bui…@…" in shown
    assert not importer.corpus.exists()
    importer(mbox(mail("b")))
    before = importer.corpus.read_bytes()
    assert importer.counts(mbox(mail("b"), mail("c")), "--dry-run") == (1, 1, 0, 0)
    assert importer.corpus.read_bytes() == before


def test_the_report_gives_reasons_places_and_guesses_as_plain_text(importer, cli):
    sent = b"lost start\n" + mbox(mail("a", Date="Mon Mar  2 10:00:00 2020"), mail("b", X_No_Archive="yes"))
    folder = importer.write({"odd\x1b[2J\n.txt": sent})
    shown = cli("import", importer.corpus, folder).out
    assert "odd\\x1b[2J\\n.txt, line 1: text before the first mail" in shown
    assert "1  date: no zone, UTC assumed (first: " in shown
    assert ".txt, line 2)" in shown
    assert "1  marked X-No-Archive" in shown


@pytest.mark.lengthy
@pytest.mark.parametrize("who_splits", ["workers", "main process"])
def test_workers_give_the_same_events(cli, tmp_path, monkeypatch, who_splits):
    monkeypatch.setattr(drafting, "_BATCH_RECORDS", 3)
    monkeypatch.setattr(workers, "_TASK_FILES", 1)
    monkeypatch.setattr(workers, "_TASKS_WORTH_WORKERS", 2)
    if who_splits == "main process":
        monkeypatch.setattr(workers, "_MAX_HELD_BYTES", 0)
    export = slack(*(said(str(n), n) for n in range(20)), 7, board=[said("closed")])
    sources = {**export, "list.txt": mbox(*(reply(str(n), str(n // 2)) for n in range(20)))}
    alone, together = Importer(cli, tmp_path / "alone"), Importer(cli, tmp_path / "together")
    monkeypatch.setattr(secrets, "token_bytes", bytes)  # Both corpora get one secret, and so the same author keys.
    assert alone.counts(sources, "--jobs", 1) == together.counts(sources, "--jobs", 2) == (40, 0, 1, 1)
    assert alone.events() == together.events()


@pytest.mark.slow
def test_a_worker_waits_for_the_lock_of_an_mbox(importer, monkeypatch):
    monkeypatch.setattr(workers, "_TASKS_WORTH_WORKERS", 1)
    file = importer.write(mbox(mail("a"))) / "list.txt"
    with file.open("ab") as server, ThreadPoolExecutor(1) as thread:
        fcntl.flock(server, fcntl.LOCK_EX)
        importing = thread.submit(import_sources, str(importer.corpus), Sources([str(file)], Choices(), jobs=2))
        wait([importing], timeout=2)
        server.write(b"\n" + mbox(mail("b")))
        server.close()
        importing.result()
    assert sorted(importer.bodies()) == ["a", "b"]


def test_exact_copies_are_counted_wherever_they_stand(importer):
    one, other, private = mail("a"), mail("a", "Other words.", minute=5), mail("p", X_No_Archive="yes")
    mails = mbox(one, one, other, one, mail("b"), mail("b"), mail("b"), private, private, mail("last"))
    assert importer.counts(mails) == (4, 4, 2, 0)
    assert importer.counts(mails) == (0, 8, 2, 0)
    assert sorted(importer.bodies()) == ["Other words.", "a", "b", "last"]


def test_a_file_that_unpacks_to_more_than_a_task_holds_is_counted_once(importer, monkeypatch):
    monkeypatch.setattr(workers, "_MAX_HELD_BYTES", 3000)
    packed = gzip.compress(mbox(*(mail(str(number)) for number in range(30))))
    assert len(packed) < 3000
    sources = {"a.txt": mbox(mail("a")), "many.txt.gz": packed, "notes.txt": b"no mail", "z.txt": mbox(mail("z"))}
    folder = importer.write(sources)
    first, again = (importer.cli.ok("import", importer.corpus, folder) for _ in range(2))
    assert (first["read"], first["imported"], first["skipped_files"]) == (32, 32, 1)
    assert (again["read"], again["unchanged"], again["skipped_files"]) == (32, 32, 1)


@pytest.mark.slow
def test_two_imports_at_once_add_each_message_once(importer):
    folder = importer.write(mbox(*(mail(str(number)) for number in range(300))))
    command = [sys.executable, "-m", "archiver", "import", importer.corpus, folder]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(importer.messages()) == 300


def test_two_commands_make_a_site_that_verifies(importer, cli, tmp_path):
    importer({**slack(said("*Chat* text")), "list.txt": mbox(mail("a", "Mail for builder@example.org"))})
    cli.ok("publish", importer.corpus, tmp_path / "public")
    assert cli.ok("verify", tmp_path / "public")["record_count"] == 2
    published = b"".join(path.read_bytes() for path in (tmp_path / "public").rglob("*") if path.is_file())
    assert b"<strong>Chat</strong>" in published
    assert b"builder@" not in published
