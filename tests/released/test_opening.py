"""Each kind of file that release c637d27 wrote opens whole, and goes on being used."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from archiver.client import Client, Follower
from archiver.corpus import schema
from archiver.takedown import remove as takedown
from archiver.takedown.request import TakedownRequest
from tests.corpus.making import append, data_in, header_of, records_in, said
from tests.service.running import Service, issue

EXAMPLE = Path(__file__).parents[2] / "examples/events.jsonl"
YES = ("--reason", "asked for", "--yes")


def schema_of(path):
    """SQLite stores each definition with its comments, which are no part of the schema."""
    with closing(sqlite3.connect(path)) as connection:
        rows = connection.execute("SELECT name, sql FROM sqlite_master")
        return schema.version(connection), {(name, sql and re.sub(" *--.*", "", sql)) for name, sql in rows}


@pytest.mark.parametrize("name", ["corpus.db", "backup.db", "archive", "mirror"])
def test_it_has_every_event_and_can_be_restored_and_forked(cli, released, tmp_path, name):
    expected = records_in(EXAMPLE)
    assert records_in(released / name) == expected
    for command in ("restore", "fork"):
        cli.ok(command, released / name, made := tmp_path / f"{command}.db")
        assert records_in(made) == expected
        assert append(made, said(1)) == 100


@pytest.mark.parametrize("name", ["corpus.db", "backup.db"])
def test_a_file_is_read_and_copied_without_write_access(cli, released, tmp_path, monkeypatch, name):
    before = (released / name).read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Permissions do not bind root.
    cli.ok("backup", released / name, tmp_path / "copy.db")
    assert records_in(tmp_path / "copy.db") == records_in(released / name) == records_in(EXAMPLE)
    assert (released / name).read_bytes() == before


@pytest.mark.lengthy
def test_the_archive_its_mirror_and_the_checkpoint_take_a_new_event(cli, released):
    corpus, archive, mirror = released / "corpus.db", released / "archive", released / "mirror"
    lineage = header_of(corpus).history_lineage
    cli.ok("verify", archive, "--history", "--checkpoint", released / "checkpoint.json")
    append(corpus, said(1, title="After the upgrade"))
    assert cli.ok("publish", corpus, archive)["history_lineage"] == lineage
    home = (archive / "index.html").read_text()
    assert "Tidewatch" in home and "After the upgrade" in home
    cli.ok("verify", archive, "--site", "--history")
    cli.ok("mirror", archive, mirror)
    cli.ok("verify", mirror, "--checkpoint", released / "checkpoint.json")
    assert records_in(mirror) == records_in(corpus)
    assert json.loads((released / "checkpoint.json").read_text())["snapshot"]["at"] == 100


def test_the_follower_goes_on_where_it_stopped(released):
    corpus, seen = released / "corpus.db", []
    append(corpus, said(1))
    service = Service(corpus, issue(corpus))
    try:
        with Client(service.url, service.token) as client, Follower(client, released / "follower.db") as follower:
            follower.rebind(service.url)
            follower.catch_up(lambda change: seen.append(change.event.sequence))
    finally:
        service.stop()
    assert seen == [100]


def test_the_first_takedown_upgrades_the_schema(cli, released, tmp_path):
    corpus = released / "corpus.db"
    append(corpus, said(1, body="The code is swordfish-4711."))
    cli.ok("remove", corpus, "--text", "swordfish-4711", *YES, "--dry-run")
    assert schema_of(corpus)[0] == 1
    cli.ok("remove", corpus, "--text", "swordfish-4711", *YES)
    cli.ok("restore", corpus, tmp_path / "new.db")
    assert schema_of(corpus) == schema_of(tmp_path / "new.db")
    assert schema_of(corpus)[0] == 2
    sequence = append(corpus, said(2, body="Is it swordfish-4711?"))
    assert data_in(corpus)[sequence]["body"] == "Is it [removed]?"
    assert records_in(corpus).items() > records_in(EXAMPLE).items()


def test_a_takedown_that_fails_leaves_the_old_schema(released, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    corpus = released / "corpus.db"
    before = schema_of(corpus)
    monkeypatch.setattr(takedown, "rewrite", fail)
    with pytest.raises(KeyboardInterrupt):
        takedown.take_down(str(corpus), TakedownRequest(texts=("tidewatch",)), "asked for")
    assert schema_of(corpus) == before
