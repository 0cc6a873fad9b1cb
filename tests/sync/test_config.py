"""Mistakes in archiver.toml are refused with their line, before any work."""

import msgspec
import pytest

from archiver.sync.config import load_config, record_corpus_id
from tests.support.events import uuid
from tests.test_docs import ROOT, block

TOP = 'destination = "public"\n'
SOURCE = '[[sources]]\npath = "mail"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('destinaton = "public"', 1, "The nearest one is `destination`"),
        (TOP + '# titel = "x"\n[site]\ncontact = """\ntitel = 1\n"""\ntitel = "x"', 7, "The nearest one is `title`"),
        (TOP + SOURCE * 2 + 'chanel = "dev"', 6, "`channel`"),
        (TOP + 'sources = [\n{path = "a"},\n{path = "b", "onyl" = []}]', 4, "`only`"),
        (TOP + '\nsite.base-url = "x"', 3, "`base_url`"),
        (TOP + '[[source]]\npath = "a"', 2, "`sources`"),
        (TOP + SOURCE + 'corpus = "c.db"', 4, "not a key here. `corpus` belongs at the top"),
        ('destination = "https://example.org/talk/"', 1, "`base_url`"),
        (TOP + 'title = "x"', 2, "`title` belongs under [site]"),
        (TOP + SOURCE + 'password = "hunter2"', 4, "Secrets come from the environment"),
        (TOP + '[[sources]]\nimap = "imaps://me:hunter2@127.0.0.1/INBOX"', 3, "holds a password"),
        (TOP + '[sources]\npath = "a"', 2, "[[sources]]"),
        (TOP + SOURCE + 'only = "general"', 4, "must be a list"),
        (TOP + '[import]\nattachments = "no"', 3, "true or false"),
        (TOP + SOURCE + 'url = "https://127.0.0.1/"', 4, "exactly one of"),
        (TOP + SOURCE + 'skip = ["a"]', 4, "needs `only`"),
        (TOP + 'host = "geocities"', 2, "netlify"),
        (TOP + 'corpus_id = "7"', 2, "UUID"),
        (TOP + 'corpus = "a\\u0000"', 2, "NUL"),
        (TOP + '[site]\nbase_url = "example.org"', 3, "`base_url` must be"),
        (TOP + '[site]\nintroduction = "absent.md"', 3, "Cannot read"),
        (TOP + 'corpus = "public/c.db"', 2, "anyone could fetch it"),
        (TOP + '[[sources]]\npath = "public/mail"', 3, "anyone could fetch it"),
        (TOP + '[[sources]]\npath = "."', 3, "would then import it"),
        ('destination = "."', 1, "anyone could fetch it"),
        (TOP + 'key_file = "PRIVATE+KEY+hunter2"', 2, "ARCHIVER_KEY"),
        (TOP + "\n[site", None, "not valid TOML"),
        ("", None, "`destination` is needed"),
    ],
)
def test_a_mistake_is_named(project, cli, text, line, words):
    project.config.write_text(text)
    message = cli.fails(3, "invalid_input", "sync", project.config)["message"]
    assert words in message and "hunter2" not in message
    assert message.startswith(f"{project.config}, line {line}:" if line else str(project.config))
    assert list(project.folder.iterdir()) == [project.config]


def test_a_missing_file_points_to_init(project, cli):
    assert "archiver init" in cli.fails(4, "not_found", "sync", project.folder)["message"]


def test_recording_the_corpus_id_keeps_the_rest_of_the_file(project):
    project.config.write_bytes(before := b'# Ours\r\ndestination = "public"\r\n[site]\r\n')
    project.config.chmod(0o600)
    for number in 1, 2:
        record_corpus_id(project.config, uuid(number))
    assert load_config(project.config).tables.corpus_id == uuid(1)
    assert project.config.read_bytes().split(b"\r\n", 1)[1] == before
    assert project.config.stat().st_mode & 0o777 == 0o600


def test_the_manual_has_a_valid_example_and_every_key(project):
    project.config.write_text(block("syncing.md", "toml"))
    tables, manual = load_config(project.config).tables, (ROOT / "docs/syncing.md").read_text()
    for table in tables, tables.site, tables.importing, tables.sources[0]:
        keys = {field.encode_name for field in msgspec.structs.fields(table)} - {"site", "import", "sources"}
        assert not [key for key in keys if f"`{key}`" not in manual]
