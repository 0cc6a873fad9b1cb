import io
import os
import sqlite3
from contextlib import closing

import pytest

from archiver import errors
from archiver.corpus import tokens
from archiver.corpus.creation import writing
from archiver.corpus.database import Corpus
from archiver.takedown.remove import take_down
from archiver.takedown.request import TakedownRequest
from tests.corpus.making import append, corpus_of, data_in, header_of, records_in, said
from tests.lifecycle.traces import traces
from tests.support.events import CORPUS, LINEAGE, message, provenance, relationship, retraction, uuid

SECRET = "zq9hunterxylophone"
YES = ("--reason", "asked for", "--yes")


def lookups(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = ("changes", "conversations", "messages", "relationships")
        return [connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


@pytest.mark.parametrize(("number", "gone"), [(1, {1, 4}), (3, {3, 4, 8, 10}), (7, {7, 8, 10}), (12, {12})])
def test_a_message_goes_with_its_relationships_and_nothing_else_changes(cli, tmp_path, corpus, number, gone):
    before = records_in(corpus)
    done = cli.ok("remove", corpus, uuid(number).upper(), *YES)
    assert records_in(corpus) == {sequence: before[sequence] for sequence in before.keys() - gone}
    header = header_of(corpus)
    assert (header.corpus_id, done["previous_lineage"]) == (CORPUS, LINEAGE)
    assert LINEAGE != header.history_lineage == done["history_lineage"]
    assert [removal.message_ids for removal in header.removals] == [(uuid(number),)]
    assert "asked for" not in cli("export", corpus).out
    cli.ok("restore", corpus, tmp_path / "rebuilt.db")
    assert lookups(corpus) == lookups(tmp_path / "rebuilt.db")
    assert append(corpus, said(20)) == 13
    with closing(sqlite3.connect(corpus)) as connection, pytest.raises(sqlite3.IntegrityError, match="immutable"):
        connection.execute("DELETE FROM removals")


def test_the_next_message_names_a_conversation_whose_first_has_gone(cli, tmp_path):
    lines = [
        message(1, title=SECRET, channel="general"),
        message(2, title="Renamed", channel="general"),
        message(3, title=f"Re: {SECRET}"),
    ]
    corpus = corpus_of(tmp_path / "corpus.db", lines)
    assert cli.ok("remove", corpus, uuid(1), *YES)["same_title"] == [uuid(3)]
    with Corpus(corpus) as opened, opened.read() as view:
        assert view.connection.execute("SELECT * FROM conversations").fetchall() == [
            (2, uuid(10**9 + 1), "Renamed", "general")
        ]


def test_a_secret_is_blanked_in_every_field_and_table(cli, tmp_path):
    lines = [
        message(1, body=f"Use {SECRET} to log in."),
        message(2, conversation=2, title=f"Is {SECRET} right?", channel=SECRET, author=f"{SECRET} bot"),
        message(3, metadata={"url": f"https://host/?key={SECRET}", SECRET: "x", "kept": "yes"}),
        provenance(4, importer=SECRET, claimed_source_author=SECRET, verification_detail=f"with {SECRET}"),
        message(4),
        relationship(5, 3, 1, SECRET, author=SECRET),
        retraction(6, 5, author=SECRET),
        message(7, body="Nothing here."),
        message(8, body=f"{'filler ' * 9000} {SECRET} {'filler ' * 9000}"),
        message(9),
    ]
    corpus = corpus_of(tmp_path / "corpus.db", lines)
    cli.ok("remove", corpus, uuid(9), "--reason", f"hinted at {SECRET}", "--yes")
    with Corpus(corpus) as service:
        with service.write() as write:
            tokens.issue(write, SECRET)
            kept = tokens.issue(write, "planner")
            write.remember(SECRET, SECRET, SECRET.encode(), write.append(said(20, body=SECRET)))
            write.connection.execute("CREATE VIRTUAL TABLE derived_search USING fts5 (body)")
            write.connection.execute("INSERT INTO derived_search VALUES (?)", (SECRET,))
        assert str(corpus) + "-wal" in traces(SECRET, tmp_path)
        before = header_of(corpus).history_lineage

        outcome = cli("remove", corpus, "--text", SECRET, "--reason", f"leaked {SECRET}", "--yes")
        assert outcome.status == 0 and SECRET not in outcome.out + outcome.err
        assert not traces(SECRET, tmp_path)
        with pytest.raises(errors.HistoryLineageMismatch), service.write(CORPUS, before):
            pytest.fail("admitted")
        with service.write() as write:
            assert [token.name for token in tokens.listed(write)] == [tokens.holder_of(write, kept).name]
            assert write.connection.execute("SELECT request_sha256 FROM operations").fetchall() == [(None,)]
    data = data_in(corpus)
    assert (data[1]["body"], data[7]["body"]) == ("Use [removed] to log in.", "Nothing here.")
    assert data[3]["metadata"] == {"url": "https://host/?key=[removed]", "kept": "yes"}
    assert header_of(corpus).removals[1].message_ids == tuple(sorted(map(uuid, (1, 2, 3, 4, 8, 20))))


def test_a_secret_in_a_relationship_alone_still_makes_a_removals_line(cli, tmp_path):
    corpus = corpus_of(tmp_path / "corpus.db", [message(1), message(2), relationship(3, 2, 1, author=SECRET)])
    assert cli.ok("remove", corpus, "--text", SECRET, *YES)["blanked_relationships"] == 1
    assert header_of(corpus).removals[0].message_ids == (uuid(2),)


def test_an_authors_messages_imported_copies_and_name_go(cli, tmp_path):
    lines = [
        message(1),
        message(2, author=SECRET),
        provenance(3, claimed_source_author=SECRET),
        message(3),
        message(4, author="critic"),
        relationship(5, 4, 1, author=SECRET),
    ]
    corpus = corpus_of(tmp_path / "corpus.db", lines)
    assert SECRET in cli.fails(4, "not_found", "remove", corpus, "--author", SECRET.upper(), *YES)["message"]
    assert cli.ok("remove", corpus, "--author", SECRET, *YES)["removed"] == [uuid(2), uuid(3)]
    assert (list(records_in(corpus)), traces(SECRET, tmp_path)) == ([1, 4, 5], [])


def test_what_names_nothing_changes_nothing(cli, corpus):
    before = corpus.read_bytes()
    cli.fails(4, "not_found", "remove", corpus, uuid(1), uuid(2), *YES)
    cli.fails(4, "not_found", "remove", corpus, uuid(1), "--text", SECRET, *YES)
    cli.fails(3, "invalid_input", "remove", corpus, "--text", " ", *YES)
    cli.fails(2, "usage", "remove", corpus, *YES)
    assert cli.ok("remove", corpus, uuid(1), *YES, "--dry-run")["removed"] == [uuid(1)]
    assert corpus.read_bytes() == before


def test_repeating_a_takedown_takes_no_further_lineage(cli, corpus):
    first, second = (cli.ok("remove", corpus, uuid(1), *YES) for _ in range(2))
    assert (second["history_lineage"], second["already_removed"]) == (first["history_lineage"], [uuid(1)])


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("\n", 3), ("no\n", 3), ("", 3)])
def test_it_shows_the_plan_and_asks(cli, corpus, monkeypatch, answer, status):
    append(corpus, said(20, body="> Message number 3.\n\nAgreed.", title="two\nlines \x1b[2J"))
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    outcome = cli("remove", corpus, uuid(3), "--reason", "asked for")
    assert (outcome.status, 3 in records_in(corpus)) == (status, bool(status))
    for expected in (uuid(3), uuid(20), r"two\nlines \x1b", "2 relationships", "earlier lineages", "CDN", "backups"):
        assert expected in outcome.err
    assert (f"--supersede {LINEAGE}" in outcome.out) == (not status)


def test_a_write_during_the_question_is_not_missed(corpus):
    append(corpus, said(20, body=SECRET))
    shown = []

    def confirm(plan):
        if not shown:
            append(corpus, said(21, body=f"Again: {SECRET}"))
        shown.append(len(plan.blanked))
        return True

    take_down(str(corpus), TakedownRequest(texts=(SECRET,)), "leak", confirm)
    assert (shown, traces(SECRET, corpus.parent)) == ([1, 2], [])


def test_a_reader_of_the_old_text_delays_the_scrub_and_the_command_says_so(cli, tmp_path, corpus):
    append(corpus, said(20, body=SECRET))
    with Corpus(corpus) as reader:
        with reader.read():
            error = cli.fails(5, "unavailable", "remove", corpus, "--text", SECRET, *YES, "--wait", 0)
        assert "recorded" in error["message"] and traces(SECRET, tmp_path)
        cli.ok("remove", corpus, "--text", SECRET, *YES)
        assert not traces(SECRET, tmp_path)


def test_a_secret_from_a_file_and_one_in_the_ancestry(cli, tmp_path, corpus):
    append(corpus, said(20, body=f"BEGIN\n{SECRET}\nEND"))
    cli.ok("fork", corpus, tmp_path / "fork.db", "--context", f"BEGIN {SECRET} END")
    (tmp_path / "secret.txt").write_bytes(f"BEGIN\r\n{SECRET}\r\nEND\r\n".encode("utf-8-sig"))
    assert cli.ok("remove", tmp_path / "fork.db", "--text-file", tmp_path / "secret.txt", *YES)["secret_in_ancestry"]
    assert data_in(tmp_path / "fork.db")[13]["body"] == "[removed]"


def test_a_name_left_by_a_killed_creation_goes_too(cli, tmp_path, corpus):
    with writing(corpus) as write:
        write.append(said(20, body=SECRET))
    (tmp_path / ".corpus.db.unfinished").mkdir()
    (tmp_path / ".corpus.db.unfinished" / "draft").write_text(SECRET)
    cli.ok("remove", corpus, uuid(20), *YES)
    assert os.listdir(tmp_path) == ["corpus.db"]


def test_a_removed_import_cannot_be_imported_again_even_after_a_restore(cli, tmp_path, corpus):
    source = corpus_of(tmp_path / "other.db", [message(50, body=SECRET), message(51)], uuid(999))

    def importing(into, number, token):
        return "import-message", into, source, uuid(number), "--importer", "librarian", "--operation-token", token

    first, second = (cli.ok(*importing(corpus, 50, token))["message_id"] for token in "ab")
    assert first != second
    cli.ok("remove", corpus, first, second, *YES)
    cli.ok("publish", corpus, tmp_path / "public", "--no-site")
    cli.ok("restore", tmp_path / "public", tmp_path / "restored.db")
    for into in (corpus, tmp_path / "restored.db"):
        assert "taken down" in cli.fails(3, "invalid_input", *importing(into, 50, "c"))["message"]
        cli.ok(*importing(into, 51, "d"))


def test_two_takedowns_in_a_row_are_published_as_one(cli, tmp_path, corpus):
    append(corpus, said(20, body=SECRET))
    public = tmp_path / "public"
    cli.ok("publish", corpus, public, "--no-site")
    cli.ok("remove", corpus, "--text", SECRET, *YES)
    assert "archiver status DEST" in cli("remove", corpus, uuid(1), *YES).out
    cli.ok("publish", corpus, public, "--no-site", "--supersede", cli.ok("status", public)["history_lineage"])
    assert (len(header_of(public).removals), traces(SECRET, tmp_path)) == (2, [])
