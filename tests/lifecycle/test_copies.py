import sqlite3
from contextlib import closing

import pytest

from archiver import errors
from archiver.corpus import tokens
from archiver.corpus.creation import writing
from archiver.corpus.database import Corpus
from archiver.format.canonical import encode
from archiver.format.documents import ForkAncestry
from tests.corpus.making import append, corpus_of, data_in, header_of, records_in, said
from tests.lifecycle.killing import killed_copies
from tests.support.events import CORPUS, LINEAGE, OTHER, history, message, relationship, uuid, write_export
from tests.support.places import flip_byte, segment_keys

NEXT_ROW = "INSERT INTO changes SELECT 99, record_count, running_hash, crc, NULL, event FROM changes LIMIT 1"


@pytest.fixture(params=["corpus", "backup", "archive", "url", "export"])
def origin(request, cli, tmp_path, corpus, serve):
    """The corpus, after a takedown, in each form that FROM may have."""
    cli.ok("remove", corpus, uuid(12), "--reason", "asked for", "--yes")
    copy = tmp_path / "copy"
    if request.param == "backup":
        cli.ok("backup", corpus, copy)
    elif request.param == "export":
        copy.write_text(cli("export", corpus).out)
    else:
        cli.ok("publish", corpus, copy, "--no-site")
    return serve(copy) if request.param == "url" else corpus if request.param == "corpus" else copy


def test_restore_keeps_all_but_the_lineage(cli, tmp_path, corpus, origin):
    was, lineages = header_of(corpus), set()
    for restored in (tmp_path / "one.db", tmp_path / "two.db"):
        result = cli.ok("restore", origin, restored)
        assert (result["corpus_id"], result["at"], result["record_count"]) == (CORPUS, 10, 6)
        assert (records_in(restored), header_of(restored).removals) == (records_in(corpus), was.removals)
        with pytest.raises(errors.InvalidInput, match="taken down"):
            append(restored, said(12))
        lineages.add(result["history_lineage"])
    assert len(lineages | {was.history_lineage, LINEAGE}) == 4


def test_fork_names_a_manifest_only_if_it_read_one(cli, tmp_path, corpus, origin, request):
    ancestry = cli.ok("fork", origin, tmp_path / "fork.db")["fork_ancestry"]
    assert ("source_manifest_sha256" in ancestry) == (request.node.callspec.id in ("archive", "url"))
    assert ancestry["through_sequence"] == 10
    assert records_in(tmp_path / "fork.db") == records_in(corpus)
    assert header_of(tmp_path / "fork.db").removals == header_of(corpus).removals


@pytest.mark.parametrize("command", ["backup", "restore", "fork"])
def test_no_file_is_ever_overwritten(cli, tmp_path, corpus, command):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    for name in ("notes", "dangling", "corpus.db", ".", "no/folder"):
        cli.fails(3, "invalid_input", command, corpus, tmp_path / name)
    assert (tmp_path / "notes").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus.db", "dangling", "notes"]


def test_a_backup_is_consistent_beside_a_writer_and_takes_no_writes(cli, tmp_path, corpus):
    backup = tmp_path / "backup.db"
    with Corpus(corpus) as live:
        with live.write() as write:
            write.append(said(20))  # Only in the log, while the connection is open.
        with live.write() as write:
            write.append(said(21))
            assert cli.ok("backup", corpus, backup)["at"] == 13
    assert (header_of(backup), backup.stat().st_mode & 0o777) == (header_of(corpus), 0o600)
    before = backup.read_bytes()
    assert "backup" in cli.fails(3, "invalid_input", "remove", backup, uuid(1), "--reason", "x", "--yes")["message"]
    with pytest.raises(errors.InvalidInput, match="backup"):
        append(backup, said(30))
    with closing(sqlite3.connect(backup)) as connection, pytest.raises(sqlite3.IntegrityError, match="backup"):
        connection.execute(NEXT_ROW)
    assert backup.read_bytes() == before


def test_what_is_private_goes_where_it_belongs(cli, tmp_path, corpus):
    cli.ok("remove", corpus, uuid(12), "--reason", "a private reason", "--yes")
    with writing(corpus) as write:
        token = tokens.issue(write, "planner")
        write.remember("planner", "t", b"input", first := write.append(said(20)))
        write.connection.execute("CREATE TABLE derived_notes (text)")
    cli.ok("backup", corpus, tmp_path / "backup.db")
    assert cli.ok("restore", tmp_path / "backup.db", tmp_path / "restored.db")["active_tokens"] == 1
    cli.ok("fork", tmp_path / "backup.db", tmp_path / "fork.db", "--through", 10)
    with writing(tmp_path / "restored.db") as write:
        assert (write.replay("planner", "t", b"input"), tokens.holder_of(write, token).name) == (first, "planner")
        assert write.connection.execute("SELECT reason FROM removals").fetchall() == [("a private reason",)]
        assert write.connection.execute("SELECT count(*) FROM used_lineages").fetchone() == (3,)
        assert not write.connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'derived_notes'").fetchall()
    with writing(tmp_path / "fork.db") as write:
        assert (write.replay("planner", "t", b"input"), tokens.holder_of(write, token)) == (None, None)


def test_a_bad_origin_makes_no_corpus(cli, tmp_path, corpus):
    target, export = tmp_path / "new" / "corpus.db", tmp_path / "events.jsonl"
    target.parent.mkdir()
    cli.ok("publish", corpus, tmp_path / "public", "--no-site")
    flip_byte(tmp_path / "public", segment_keys(tmp_path / "public")[0])
    for command in ("restore", "fork"):
        cli.fails(8, "integrity_failure", command, tmp_path / "public", target)
        cli.fails(4, "not_found", command, tmp_path / "absent", target)
        cli.fails(6, "corpus_identity_mismatch", command, corpus, target, "--corpus-id", OTHER)
        write_export(export, [message(5)], after=4)
        assert "after sequence 4" in cli.fails(3, "invalid_input", command, export, target)["message"]
        write_export(export, [message(1), relationship(2, 1, 9)])
        assert "line 3" in cli.fails(3, "invalid_input", command, export, target)["message"]
        export.write_bytes(encode(message(1)))
        cli.fails(9, "unverified_provenance", command, export, target)
    cli.fails(3, "invalid_input", "fork", corpus, target, "--through", 13)
    cli.fails(3, "invalid_input", "fork", corpus, target, "--context", "x" * 4096)
    cli.fails(3, "invalid_input", "fork", corpus, target, "--context", "\udcff")
    assert not list(target.parent.iterdir())


def test_a_forks_boundary_outlives_restores_and_its_fork_names_it(cli, tmp_path, corpus):
    before = corpus.read_bytes()
    parent = cli.ok("fork", corpus, tmp_path / "parent.db", "--through", 6)
    assert (parent["at"], corpus.read_bytes()) == (4, before)
    cli.ok("publish", tmp_path / "parent.db", tmp_path / "public", "--no-site")
    cli.ok("restore", tmp_path / "public", tmp_path / "restored.db")
    assert append(tmp_path / "restored.db", said(20)) == 7
    again = cli.ok("restore", tmp_path / "restored.db", tmp_path / "again.db")
    assert header_of(tmp_path / "again.db").fork_ancestry == header_of(tmp_path / "parent.db").fork_ancestry

    ancestry = cli.ok("fork", tmp_path / "again.db", tmp_path / "child.db", "--through", 0)["fork_ancestry"]
    assert ancestry["source_corpus_id"] == parent["corpus_id"]
    assert ancestry["source_history_lineage"] == again["history_lineage"]
    assert append(tmp_path / "child.db", said(20)) == 1


def test_the_manifest_is_that_of_the_boundarys_segment(cli, tmp_path):
    cli.ok("publish", corpus_of(tmp_path / "c.db", history(25, body_bytes=100_000)), tmp_path / "public", "--no-site")
    ancestry = cli.ok("fork", tmp_path / "public", tmp_path / "fork.db", "--through", 31)["fork_ancestry"]
    assert ancestry["source_manifest_sha256"] == cli.ok("show", tmp_path / "public", uuid(30))["proof"]["manifest"]


def test_the_marker_blocks_every_write_until_identity_and_ancestry_agree(cli, tmp_path, corpus):
    ancestry = ForkAncestry(
        source_corpus_id=CORPUS, source_history_lineage=LINEAGE, through_sequence=12, forked_at="2026-01-01T00:00:00Z"
    )
    row = (OTHER, uuid(99), encode(ancestry).decode())
    with closing(sqlite3.connect(corpus, isolation_level=None)) as connection:
        with pytest.raises(sqlite3.IntegrityError, match="behind"):
            connection.execute("INSERT INTO fork_preparation VALUES (1, ?, ?, replace(?, ':12', ':11'))", row)
        connection.execute("INSERT INTO fork_preparation VALUES (1, ?, ?, ?)", row)
        for statement in (NEXT_ROW, "DELETE FROM fork_preparation"):
            with pytest.raises(sqlite3.IntegrityError, match="fork_preparation_incomplete"):
                connection.execute(statement)
        with pytest.raises(sqlite3.IntegrityError, match="disagrees"):
            connection.execute("INSERT INTO fork_ancestry VALUES (1, ?, ?, ?)", row)
        cli.fails(3, "fork_preparation_incomplete", "remove", corpus, uuid(1), "--reason", "x", "--yes")
        cli.fails(3, "fork_preparation_incomplete", "publish", corpus, tmp_path / "public")

        connection.execute("DROP TRIGGER corpus_identity_no_update")
        connection.execute("UPDATE corpus_identity SET corpus_id = ?, history_lineage = ?", row[:2])
        with pytest.raises(errors.ForkPreparationIncomplete):
            append(corpus, said(20))
        connection.execute("INSERT INTO fork_ancestry VALUES (1, ?, ?, ?)", row)
    assert append(corpus, said(20)) == 13


@pytest.mark.parametrize("command", ["fork", "backup"])
@pytest.mark.slow
def test_a_copy_killed_at_any_step_is_never_writable_under_the_sources_identity(cli, tmp_path, command):
    (tmp_path / "run").mkdir()
    expected = records_in(corpus_of(tmp_path / "run" / "corpus.db", [message(1)]))
    folders, whole = killed_copies(tmp_path / "run", "sql", 1, command, "corpus.db", "copy.db"), 0
    for folder in folders:
        for draft in folder.glob(".copy.db.unfinished/draft"):
            try:
                with Corpus(draft) as stray, stray.write() as write:
                    assert write.identity.corpus_id != CORPUS and write.ancestry()
            except errors.ArchiverError:
                pass
        whole += (folder / "copy.db").exists()
        if not (folder / "copy.db").exists():
            cli.ok(command, folder / "corpus.db", folder / "copy.db")
            assert not (folder / ".copy.db.unfinished").exists()
        assert records_in(folder / "copy.db") == records_in(folder / "corpus.db") == expected
    assert 0 < whole < len(folders)


def test_superseding_uploads_only_the_segments_that_changed(cli, tmp_path):
    corpus, public = corpus_of(tmp_path / "c.db", history(40, body_bytes=100_000)), tmp_path / "public"
    cli.ok("publish", corpus, public, "--no-site")
    before = {path: path.stat().st_mtime_ns for path in public.glob("archive/segments/*")}
    cli.ok("restore", public, tmp_path / "restored.db")
    cli.ok("publish", tmp_path / "restored.db", public, "--no-site", "--supersede", LINEAGE)
    assert {path: path.stat().st_mtime_ns for path in public.glob("archive/segments/*")} == before
    assert data_in(public) == data_in(corpus)


@pytest.mark.parametrize("name", ["", "backups/"])
def test_a_copy_needs_a_files_name(cli, tmp_path, corpus, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    cli.fails(3, "invalid_input", "backup", corpus, name)
