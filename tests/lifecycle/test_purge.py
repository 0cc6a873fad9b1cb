"""A takedown from end to end: the text must be in no file afterwards, and must never come back."""

import os
import re

import pytest

from archiver.reader import open_archive
from tests.corpus.making import append, corpus_of, data_in, header_of, records_in, said
from tests.lifecycle.killing import killed_copies
from tests.lifecycle.traces import traces
from tests.support.events import LINEAGE, OTHER, history, message, provenance, relationship, retraction, uuid
from tests.support.places import published, tree

pytestmark = pytest.mark.slow

SECRET = "zq9hunterxylophone"
YES = ("--reason", "demanded by counsel", "--yes")


@pytest.fixture
def leaky(tmp_path):
    (tmp_path / "home").mkdir()
    lines = [
        message(1, title="Plans", channel="general"),
        message(2, conversation=2, title=f"About {SECRET}", channel=SECRET, author=SECRET, time="2020-05-05T00:00:00Z"),
        message(3, body=f"The password is {SECRET}, keep it safe."),
        relationship(4, 3, 1),
        provenance(5, claimed_source_author=SECRET),
        message(5, conversation=3),
        message(6, body=f"> The password is {SECRET}, keep it safe.\n\nOops."),
    ]
    return corpus_of(tmp_path / "home" / "corpus.db", lines)


@pytest.mark.parametrize(
    ("kind", "selection", "site"),
    [
        ("directory", ["--text", SECRET], []),
        ("directory", [uuid(2), uuid(3), uuid(5)], ["--no-site"]),
        ("ceph", [uuid(2), uuid(3), uuid(5)], []),
    ],
    ids=["blanked", "removed-no-site", "removed-ceph"],
)
def test_the_text_is_in_no_file_of_corpus_cache_destination_or_mirror(
    cli, tmp_path, leaky, new_place, kind, selection, site
):
    origin, mirror, sleeper = new_place(kind), new_place(kind), new_place("directory")
    cli.ok("publish", leaky, origin, "--base-url", "https://archive.example/")
    for number in (20, 21):  # Superseded open segments, then a closed one.
        append(leaky, said(number, body="filler " * (1 if number == 20 else 160_000)))
        cli.ok("publish", leaky, origin)
        cli.ok("mirror", origin, mirror, "--history")
    cli.ok("mirror", origin, sleeper)
    corpus = leaky.with_name("restored.db")
    second = cli.ok("restore", leaky, corpus)["history_lineage"]
    leaky.unlink()
    cli.ok("publish", corpus, origin, "--supersede", LINEAGE)
    cli.ok("mirror", origin, mirror, "--accept-lineage", second)
    places = (tmp_path, os.environ["ARCHIVER_CACHE_DIR"], origin, mirror, sleeper)
    found = traces(SECRET, *places)
    for ending in (".db", ".v4", ".zst", ".html", ".jsonl", ".sqlite"):
        assert any(name.endswith(ending) for name in found), ending
    earlier = {key for key in tree(origin, "archive/") if re.search("/(manifests|catalogs|snapshots)/", key)}

    third = cli.ok("remove", corpus, *selection, *YES)["history_lineage"]
    cli.ok("publish", corpus, origin, "--supersede", second, *site)
    assert open_archive(origin).snapshot.supersedes.snapshot is None
    cli.fails(6, "history_lineage_mismatch", "mirror", origin, mirror)
    cli.ok("mirror", origin, mirror, "--accept-lineage", third, *site)
    fourth = cli.ok("restore", origin, tmp_path / "again.db")["history_lineage"]
    cli.ok("publish", tmp_path / "again.db", origin, "--supersede", third)
    cli.ok("mirror", origin, sleeper, "--accept-lineage", fourth, *site)

    assert traces(SECRET, *places) == traces("demanded by counsel", origin, mirror) == []
    for location in (origin, mirror, sleeper):
        assert not earlier & tree(location).keys()
        cli.ok("verify", location, "--site")
        assert cli.ok("show", location, uuid(6))["event"]["data"]["body"].endswith("Oops.")
    # The search index packs its words, so compare it with one that never knew the secret.
    cli.ok("publish", tmp_path / "again.db", tmp_path / "fresh", "--base-url", "https://archive.example/")
    fresh, purged = published(tmp_path / "fresh"), published(origin)
    assert {key for key in purged if not key.startswith("archive/")} <= fresh.keys()
    search = [key for key in purged if key.startswith("search/") and not key.endswith(".html")]
    assert search and all(purged[key] == fresh[key] for key in search)


def test_other_permalinks_still_work(cli, tmp_path, leaky):
    def permalinks():
        pages = {key: data for key, data in tree(tmp_path / "public").items() if key.endswith(".html")}
        return {
            (key, n) for key in pages for n in (1, 3, 5, 6) if re.search(f'id="[^"]*{uuid(n)}"', pages[key].decode())
        }

    cli.ok("publish", leaky, tmp_path / "public")
    before = permalinks()
    cli.ok("remove", leaky, uuid(1), *YES)
    cli.ok("publish", leaky, tmp_path / "public", "--supersede", LINEAGE)
    assert len(before) == 4 and permalinks() == {link for link in before if link[1] != 1}


def test_remove_killed_at_any_step_is_undone_or_finished_by_the_next_run(cli, leaky):
    before, outcomes = records_in(leaky), set()
    for folder in killed_copies(leaky.parent, "sql", 1, "remove", "corpus.db", "--text", SECRET, *YES):
        corpus = folder / "corpus.db"
        header = header_of(corpus)  # Opens it as publish does.
        outcomes.add(bool(header.removals))
        if not header.removals:
            assert (header.history_lineage, records_in(corpus)) == (LINEAGE, before)
            cli.ok("remove", corpus, "--text", SECRET, *YES)
        assert header_of(corpus).history_lineage != LINEAGE and not traces(SECRET, folder)
    assert outcomes == {False, True}


def test_the_purge_killed_and_repeated(cli, leaky, monkeypatch):
    monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(leaky.parent / "cache"))
    cli.ok("publish", leaky, leaky.parent / "public")
    cli.ok("remove", leaky, uuid(2), uuid(3), uuid(5), *YES)
    arguments = ("publish", "corpus.db", "public", "--supersede", LINEAGE, "--jobs", 1)
    folders = killed_copies(leaky.parent, "files", 9, *arguments)
    assert len(folders) > 5
    for folder in folders:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("ARCHIVER_CACHE_DIR", str(folder / "cache"))
        cli.ok(*arguments)
        assert traces(SECRET, folder) == []
        cli.ok("verify", "public", "--site")


def test_an_older_backup_cannot_bring_the_text_back(cli, tmp_path):
    lines = [
        *history(3),
        message(10, body=f"Blank {SECRET}."),
        message(11, body="Remove all of this very private message."),
        message(12, body="> Remove all of this very private message.\nDone."),
        relationship(13, 12, 11),
        retraction(14, 13),
        relationship(15, 12, 10, author=SECRET),
    ]
    corpus, public, backup = corpus_of(tmp_path / "corpus.db", lines), tmp_path / "public", tmp_path / "backup.db"
    cli.ok("backup", corpus, backup)
    append(corpus, said(20))
    cli.ok("remove", corpus, uuid(11), *YES)
    lineage = cli.ok("remove", corpus, "--text", SECRET, *YES)["history_lineage"]
    cli.ok("publish", corpus, public, "--no-site")

    before = tree(public)
    cli.ok("restore", backup, tmp_path / "naive.db")
    error = cli.fails(7, "history_discontinuity", "publish", tmp_path / "naive.db", public, "--supersede", lineage)
    assert "--removals-from" in error["message"] and tree(public) == before

    (tmp_path / "new").mkdir()
    restored = tmp_path / "new" / "corpus.db"
    assert cli.ok("restore", backup, restored, "--removals-from", public)["removals_taken_over"] == 2
    assert records_in(restored) == {sequence: r for sequence, r in records_in(corpus).items() if sequence < 16}
    cli.ok("publish", restored, public, "--supersede", lineage)
    assert traces(SECRET, restored.parent, public) == traces("very private", restored.parent, public) == []
    other = corpus_of(tmp_path / "other.db", [], corpus_id=OTHER)
    cli.fails(6, "corpus_identity_mismatch", "restore", other, tmp_path / "no.db", "--removals-from", public)


def test_takedowns_on_both_sides_all_hold(cli, tmp_path):
    lines = [message(1, body="first-secret and second-secret"), message(2, body="second-secret"), message(3)]
    corpus, public, stray = corpus_of(tmp_path / "corpus.db", lines), tmp_path / "public", tmp_path / "stray.db"
    cli.ok("restore", corpus, stray)
    lineage = cli.ok("remove", corpus, "--text", "first-secret", *YES)["history_lineage"]
    cli.ok("publish", corpus, public, "--no-site")
    cli.ok("remove", stray, "--text", "second-secret", *YES)
    cli.ok("restore", stray, tmp_path / "both.db", "--removals-from", public)
    cli.ok("publish", tmp_path / "both.db", public, "--no-site", "--supersede", lineage)
    assert (list(data_in(public)), traces("-secret", public)) == ([2, 3], [])


def mail(name, body, parent=None):
    reference = f"In-Reply-To: <{parent}@lists.example>\n" if parent else ""
    return (
        f"From planner Thu Jan  1 00:00:00 2026\nFrom: planner <planner@lists.example>\nSubject: On {name}\n"
        f"Date: Thu, 1 Jan 2026 00:00:00 +0000\nMessage-ID: <{name}@lists.example>\n{reference}\n{body}\n\n"
    )


@pytest.fixture
def mbox(tmp_path):
    mails = [
        mail("one", "Remove this whole mail."),
        mail("two", f"Blank {SECRET} here.", "one"),
        mail("three", "An answer.", "two"),
        mail("three", "Quite another mail under that id."),
        mail("four", "An answer to a mail that is lost.", "lost"),
    ]
    (tmp_path / "list.mbox").write_text("".join(mails))
    return tmp_path / "list.mbox"


def test_importing_again_after_a_restore_from_an_archive_adds_nothing(cli, tmp_path, mbox):
    assert cli.ok("import", tmp_path / "corpus.db", mbox)["imported"] == 5
    cli.ok("publish", tmp_path / "corpus.db", tmp_path / "public", "--no-site")
    cli.ok("restore", tmp_path / "public", tmp_path / "restored.db")
    assert cli.ok("import", tmp_path / "restored.db", mbox)["duplicate"] == 5
    assert records_in(tmp_path / "restored.db") == records_in(tmp_path / "corpus.db")


@pytest.mark.parametrize("command", [None, "restore", "fork"])
def test_no_import_brings_a_removed_or_blanked_mail_back(cli, tmp_path, mbox, command):
    corpus = tmp_path / "corpus.db"
    cli.ok("import", corpus, mbox)
    gone = [
        data["message_id"] for data in data_in(corpus).values() if data.get("body", "").startswith(("Rem", "Quite"))
    ]
    assert len(cli.ok("remove", corpus, *gone, "--text", SECRET, *YES)["removed"]) == 2
    if command:
        cli.ok("publish", corpus, tmp_path / "public", "--no-site")
        cli.ok(command, tmp_path / "public", corpus := tmp_path / "copy.db")
    before = records_in(corpus)
    with mbox.open("a") as file:
        file.write(mail("one", "Remove this whole mail. With a change.") + mail("two", f"Now {SECRET} again."))
    assert cli.ok("import", corpus, mbox)["imported"] == 0
    assert records_in(corpus) == before
