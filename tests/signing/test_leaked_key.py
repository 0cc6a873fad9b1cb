"""A key that has leaked into a message can be taken down, although no other argument may hold one."""

from tests.support.events import message


def test_remove_takes_a_key_as_its_text(cli, export, key):
    leaked = key.file.read_text().strip()
    cli.ok("restore", export([message(1, body=f"Use {leaked} to sign.")]), "corpus.db")
    for option in (["--text", leaked], [f"--text={leaked}"]):
        assert len(cli.ok("remove", "corpus.db", *option, "--reason", "A key", "--dry-run")["blanked"]) == 1
