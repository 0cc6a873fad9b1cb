import sqlite3

import pytest

from tests.corpus.making import corpus_of
from tests.importers.samples import Importer
from tests.support.events import message, provenance, relationship, retraction


@pytest.fixture(autouse=True)
def _no_secure_delete(monkeypatch):
    """Debian's SQLite zeroes what it deletes. Most builds do not, and a takedown must not count on it."""
    connect = sqlite3.connect

    def plain(*given, **named):
        connection = connect(*given, **named)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", plain)


@pytest.fixture
def corpus(tmp_path):
    lines = [
        message(1, title="Plans", channel="general"),
        message(3, author="critic"),
        relationship(4, 3, 1),
        provenance(7, claimed_source_author="reviewer"),
        message(7, conversation=2, title="Elsewhere"),
        relationship(8, 7, 3, "cites"),
        retraction(10, 8),
        message(12, conversation=2),
    ]
    return corpus_of(tmp_path / "corpus.db", lines)


@pytest.fixture
def importer(cli, tmp_path):
    """Its corpus is alone in the folder `private`, so that a search for traces does not meet the sources."""
    importer = Importer(cli, tmp_path)
    importer.corpus = tmp_path / "private" / "corpus.db"
    importer.corpus.parent.mkdir()
    return importer


@pytest.fixture
def remove(cli, importer):
    return lambda *options: cli.ok("remove", importer.corpus, *options, "--reason", "asked for", "--yes")
