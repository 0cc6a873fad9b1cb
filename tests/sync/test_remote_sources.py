"""A runner that keeps nothing fetches only what is new from a mailbox and from a web archive."""

import gzip
import json

import pytest

from tests.conftest import need
from tests.importers import test_imap, test_web_archives
from tests.importers.samples import mail, mbox
from tests.support import dovecot

site = test_web_archives.site


@pytest.mark.slow
def test_the_cursors_are_kept_at_the_destination(project, cli, site, monkeypatch):
    need(dovecot.PROGRAM)
    url = test_web_archives.serve_pipermail(site, {"dev/2020-March.txt.gz": gzip.compress(mbox(mail("web")))})
    with dovecot.running_dovecot() as server, server.client() as client:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        mailbox = f'[[sources]]\nimap = "{test_imap.url(server, "lists")}"\npassword_env = "LIST_PASSWORD"\n'
        project.configure(f'{mailbox}[[sources]]\nurl = "{url}"\n')
        test_imap.deliver(client, "lists", mail("one"))
        without_password = json.loads(cli("sync", project.config, "--json").out)
        assert "LIST_PASSWORD" in without_password["error"]["message"] and project.bodies() == ["web"]

        monkeypatch.setenv("LIST_PASSWORD", dovecot.PASSWORD)
        site.sent.clear()
        project.sync()
        test_imap.deliver(client, "lists", mail("two"))
        assert project.sync()["read"] == 1
        before = project.files()
        assert project.sync()["read"] == 0 and project.files() == before
    assert project.bodies() == ["one", "two", "web"]
    assert not [name for name in site.sent if ".txt" in name]
