"""Standard input, as a user's pipe and as a mail server's."""

import gzip
import io
import sys

import pytest

from tests.importers.samples import SEPARATOR, mail, mbox


@pytest.fixture
def piped(importer, monkeypatch):
    monkeypatch.delenv("SENDER", raising=False)

    def run(data, *arguments, corpus=importer.corpus):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return importer.cli("import", corpus, "-", *arguments).status

    return run


def test_anything_that_a_file_can_hold(importer, piped):
    line = b'{"id": 1, "channel": "help", "author": "Mira", "time": 1772447400, "text": "d"}'
    assert [piped(data) for data in (mail("a"), mail("a"), gzip.compress(mbox(mail("b"), mail("c"))), line)] == [0] * 4
    assert sorted(importer.bodies()) == [*"abcd"]


def test_a_mail_that_seems_cut_is_taken_since_no_rest_can_come(importer, piped):
    assert piped(SEPARATOR + mail("a").rstrip()) == 0
    assert importer.bodies() == ["a"]


def test_a_delivery_is_one_mail_whatever_its_text_holds(importer, piped, monkeypatch):
    monkeypatch.setenv("SENDER", "planner@example.org")
    monkeypatch.setenv("RECIPIENT", "archive@example.org")
    assert piped(mbox(mail("a"), mail("pasted"))) == 0
    [body] = importer.bodies()
    assert "About pasted" in body


def test_the_server_tries_again_unless_the_mail_is_at_fault(importer, piped, tmp_path):
    (tmp_path / "file").write_text("not a corpus")
    assert piped(mail(), corpus=tmp_path / "file/corpus.db") == 75
    assert piped(mail(), corpus=tmp_path / "file") == 75
    assert piped(b"no mail at all") == 3
    assert piped(mail(body="word\n" * 1_700_000)) == 3
    assert piped(mail(), tmp_path) == 2
    assert not importer.corpus.exists()
    assert piped(mail(X_No_Archive="yes")) == 0
