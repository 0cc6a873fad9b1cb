import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from archiver import errors
from archiver.corpus import view as corpus_view
from archiver.corpus.creation import writing
from archiver.history.sources.corpus_file import CorpusFile
from tests.corpus.making import append, corpus_of, records_in, said
from tests.support.events import history, message, provenance, write_export
from tests.support.places import beneath_head


@pytest.fixture
def path(tmp_path):
    """Three segments."""
    return corpus_of(tmp_path / "corpus.db", history(25, body_bytes=100_000))


def by_hand(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_a_corpus_gives_the_same_archive_as_its_export(cli, tmp_path):
    lines = [*history(5), provenance(20), message(20)]
    cli.ok("publish", corpus_of(tmp_path / "corpus.db", lines), tmp_path / "one", "--no-site")
    cli.ok("publish", write_export(tmp_path / "events.jsonl", lines), tmp_path / "two", "--no-site")
    assert beneath_head(tmp_path / "one") == beneath_head(tmp_path / "two")


def test_publish_reads_only_the_last_segment_and_what_is_new(cli, tmp_path, path, monkeypatch):
    cli.ok("publish", path, tmp_path / "public", "--no-site")
    append(path, said(100))
    read, decode = [], corpus_view.View.decode
    monkeypatch.setattr(corpus_view.View, "decode", lambda view, row: read.append(row[0]) or decode(view, row))
    assert cli.ok("publish", path, tmp_path / "public", "--no-site")["new_events"] == 1
    assert read == [46, 48, 50, 51]


@pytest.mark.parametrize("further", [0, 13, 14])
def test_a_corpus_put_back_from_an_old_copy_is_noticed(cli, tmp_path, path, further):
    """Even if it differs only in one event of a closed segment, and has caught up since."""

    def grow(first_body, count):
        with writing(path) as write:
            for number in range(count):
                write.append(said(100 + number, body=("x" if number else first_body) * 200_000))

    old = shutil.copy(path, tmp_path / "old.db")
    grow("a", 13)
    cli.ok("publish", path, tmp_path / "public", "--no-site")
    shutil.copy(old, path)
    grow("b", further)
    cli.fails(7, "history_discontinuity", "publish", path, tmp_path / "public", "--no-site")


def test_the_fingerprint_covers_provenance_and_ignores_what_follows(tmp_path):
    def fingerprint(name, *lines):
        with closing(CorpusFile(str(corpus_of(tmp_path / name, lines)))) as source:
            return source.fingerprint(2)

    plain = fingerprint("plain", message(1), message(2))
    assert fingerprint("longer", message(1), message(2), message(3)) == plain
    assert fingerprint("imported", provenance(1), message(1), message(2)) != plain


@pytest.mark.parametrize(
    "edit",
    [
        "DROP TRIGGER changes_no_delete; DELETE FROM changes WHERE sequence = 2",
        "DROP TRIGGER changes_no_update;"
        "UPDATE changes SET event = CAST(replace(CAST(event AS TEXT), 'planner', 'critic') AS BLOB) WHERE sequence = 2",
    ],
)
def test_an_edit_by_hand_is_noticed(cli, tmp_path, path, edit):
    cli.ok("publish", path, tmp_path / "public", "--no-site")
    by_hand(path, edit)
    cli.fails(8, "integrity_failure", "publish", path, tmp_path / "public", "--no-site")
    cli.fails(8, "integrity_failure", "backup", path, tmp_path / "backup.db")
    assert not (tmp_path / "backup.db").exists()


def test_files_that_are_no_usable_corpus_are_refused_by_cause(cli, tmp_path, path):
    def refusal(status, code, file):
        before = file.read_bytes() if file.is_file() else None
        error = cli.fails(status, code, "backup", file, tmp_path / "backup.db")
        assert before is None or file.read_bytes() == before
        return error["message"]

    by_hand(tmp_path / "other.db", "CREATE TABLE notes (text)")
    (tmp_path / "text").write_text("not a database, though long enough to have a header " * 5)
    (tmp_path / "empty").touch()
    for name in ("other.db", "text", "empty", "."):
        assert "not a corpus" in refusal(3, "invalid_input", tmp_path / name)
    refusal(4, "not_found", tmp_path / "absent")

    (tmp_path / "cut.db").write_bytes(path.read_bytes()[:500_000])
    assert "damaged" in refusal(8, "integrity_failure", tmp_path / "cut.db")
    by_hand(path, "DROP TRIGGER corpus_identity_no_delete; DELETE FROM corpus_identity")
    assert "witness" in refusal(5, "lineage_unavailable", path)
    by_hand(path, "PRAGMA user_version = 3")
    assert "upgrade" in refusal(3, "invalid_input", path)


def test_a_corpus_without_write_access_is_read_without_a_file_beside_it(tmp_path, path, monkeypatch):
    expected = records_in(path)
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions would not hold back root.
    with closing(CorpusFile(str(path))) as source:
        assert [record.event.sequence for record in source.records(0)] == list(expected)
        assert list(tmp_path.iterdir()) == [path]
        os.utime(path, (1, 1))
        with pytest.raises(errors.Unavailable, match="changed"):
            list(source.records(0))
    with pytest.raises(errors.Unavailable, match="read-only"):
        append(path, said(100))


def test_the_last_sequence_up_to_a_gap(tmp_path):
    with closing(CorpusFile(str(corpus_of(tmp_path / "corpus.db", [message(3), message(7)])))) as source:
        assert [source.last_sequence(at) for at in (0, 2, 3, 6, 7, 9)] == [0, 0, 3, 3, 7, 7]
