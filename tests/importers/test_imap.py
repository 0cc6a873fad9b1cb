"""IMAP, against Dovecot."""

from urllib.parse import quote

import pytest

from tests.conftest import need
from tests.importers.samples import mail
from tests.support import dovecot

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    need(dovecot.PROGRAM)
    with dovecot.running_dovecot() as running:
        yield running


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    monkeypatch.setenv("ARCHIVER_IMAP_PASSWORD", dovecot.PASSWORD)
    with server.client() as connected:
        yield connected


def url(server, mailbox):
    return f"imaps://{quote(dovecot.USER)}@127.0.0.1:{server.port}/{quote(mailbox)}"


def deliver(client, mailbox, *mails, flags=None):
    client.create(mailbox)
    for one in mails:
        assert client.append(mailbox, flags, '" 3-Mar-2020 12:00:00 +0100"', one)[0] == "OK"


def test_each_mail_is_fetched_once_and_the_mailbox_stays_as_it_is(importer, server, client):
    def run():
        result = importer.cli.ok("import", importer.corpus, url(server, "Häfen & Co"))
        return result["read"], result["imported"]

    box = '"H&AOQ-fen &- Co"'
    deliver(client, box)
    assert run() == (0, 0)
    deliver(client, box, mail("a"), mail("undated", Date=None))
    deliver(client, box, mail("deleted"), flags="\\Deleted")
    assert [run(), run()] == [(2, 2), (0, 0)]
    assert importer.events()[-1].occurred_at == "2020-03-03T11:00:00Z"
    assert b"UNSEEN 3" in client.status(box, "(UNSEEN)")[1][0]

    deliver(client, box, mail("b"))
    client.select(box)
    client.store("3", "-FLAGS", "\\Deleted")
    assert run() == (2, 2)

    # A new mailbox of the same name has another UIDVALIDITY, and gives out the old UIDs again.
    client.close()
    client.delete(box)
    deliver(client, box, mail("c"), mail("a"), mail("d"), mail("e"), mail("f"))
    assert [run(), run()] == [(5, 4), (0, 0)]
    assert sorted(importer.bodies()) == [*"abcd", "deleted", *"ef", "undated"]


def test_an_inbox_is_personal_over_all_runs(importer, server, client):
    address = f"imap://{dovecot.USER}@127.0.0.1:{server.starttls_port}/INBOX"
    deliver(client, "INBOX", mail("letter"), mail("a", List_Id="<dev.example.org>"))
    assert importer.cli.ok("import", importer.corpus, address)["excluded"] == 1
    for name, list_name in (("secret", "board"), ("more secrets", "board"), ("b", "dev")):
        deliver(client, "INBOX", mail(name, List_Id=f"<{list_name}.example.org>"))
        assert importer.cli.ok("import", importer.corpus, address)["imported"] == (list_name == "dev")
    assert sorted(importer.bodies()) == ["a", "b"]


def test_a_rejected_mail_is_read_again_with_the_next_new_one(importer, server, client):
    deliver(client, "odd", b"X-Nothing: here\n\ntext\n")
    rejected = [importer.cli.ok("import", importer.corpus, url(server, "odd"))["rejected"] for _ in range(2)]
    deliver(client, "odd", mail())
    assert [*rejected, importer.cli.ok("import", importer.corpus, url(server, "odd"))["rejected"]] == [1, 0, 1]


def test_failures_say_what_to_do_and_never_show_the_password(importer, server, client, monkeypatch):
    def message(status, code, address):
        text = importer.cli.fails(status, code, "import", importer.corpus, address)["message"]
        assert "hunter2" not in text and not importer.corpus.exists()
        return text

    inbox = url(server, "INBOX")
    assert "nowhere" in message(4, "not_found", url(server, "nowhere"))
    assert "ARCHIVER_IMAP_PASSWORD" in message(3, "invalid_input", inbox.replace("@", ":hunter2@"))
    assert "not trusted" in message(5, "unavailable", inbox.replace("127.0.0.1", "localhost"))
    monkeypatch.setenv("ARCHIVER_IMAP_PASSWORD", "hunter2")
    assert "refused the login" in message(5, "unavailable", inbox)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "not trusted" in message(5, "unavailable", inbox)
    assert "not trusted" in message(5, "unavailable", f"imap://lists@127.0.0.1:{server.starttls_port}/INBOX")
    monkeypatch.delenv("ARCHIVER_IMAP_PASSWORD")
    assert "is missing" in message(3, "invalid_input", inbox)
