"""`init` writes a configuration that `sync` takes as it is."""

import io
import os
import tomllib

import pytest


@pytest.fixture(autouse=True)
def _sources(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.mail("one")
    project.chat(general=["hello"], hiring=["salaries"])
    project.write("slack/groups.json", [{"id": "G1", "name": "board"}])
    project.write("slack/board/2020-03-02.json", [{"type": "message", "user": "U1", "ts": "1.0", "text": "private"}])


def test_init_and_sync_are_enough(project, cli):
    outcome = cli("init", "mail/", "slack", "--title", 'Our "harbour" \\ 港', "--base-url", "https://example.org/a/")
    assert all(name in outcome.out for name in ("general", "hiring", "`include_private` board", "example.org/a+"))
    assert sorted(os.listdir()) == [".gitignore", "archiver.key", "archiver.toml", "mail", "slack"]
    assert {"/archiver.key", "/mail", "/slack"} <= set((project.folder / ".gitignore").read_text().split())
    written = tomllib.loads(project.config.read_text())
    assert written["sources"] == [{"path": "mail/"}, {"path": "slack", "only": ["general", "hiring"]}]
    assert written["site"]["title"] == 'Our "harbour" \\ 港'
    assert cli.ok("sync")["signer"] in outcome.out
    assert project.bodies() == ["hello", "one", "salaries"]


def test_the_operator_confirms_the_channels_at_a_terminal(project, cli, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Terminal("n\ny\nn\n"))
    assert "Publish hiring?" in cli("init", "slack").err
    assert cli.ok("sync")["unnamed_channels"] == []
    assert project.bodies() == ["hello"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["absent"],
        ["."],
        ["mail", "--base-url", "nowhere"],
        ["mail", "--destination", "."],
        ["mail", "--destination", "https://127.0.0.1/"],
        ["imaps://me:secret@127.0.0.1/INBOX"],
        ["mail", "--github", "--corpus", "corpus.db"],
        ["mail", "--github", "--destination", "a b"],
    ],
)
def test_a_refused_init_writes_nothing(project, cli, arguments):
    before = project.files()
    outcome = cli("init", *arguments)
    assert outcome.status in (3, 4) and "archiver.toml, line" not in outcome.err
    assert project.files() == before


def test_nothing_is_overwritten(project, cli):
    key = cli.ok("key", "archiver.key")["verifier_key"]
    project.write(".gitignore", b"notes")
    assert cli.ok("init", "mail")["verifier_key"] == key
    assert (project.folder / ".gitignore").read_text().startswith("notes\n/archiver.key\n")
    assert ".github/workflows/archiver.yml" in cli.ok("init", "--github")["files"]
    before = project.files()
    for again in ["slack"], ["--github"]:
        cli.fails(3, "invalid_input", "init", *again)
    assert project.files() == before
