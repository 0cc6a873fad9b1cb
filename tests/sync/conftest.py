import json
from pathlib import Path

import pytest

from archiver.format.events import MessageCreated
from archiver.publish.key_file import make_key
from archiver.reader import open_archive
from tests.importers.samples import mail

MAIL = '[[sources]]\npath = "mail"\nchannel = "dev"\n'


class Project:
    """A folder with a configuration and its sources."""

    def __init__(self, cli, folder):
        self.cli = cli
        self.folder = folder
        self.config = folder / "archiver.toml"
        self.public = folder / "public"
        self.top = ""

    def configure(self, rest=MAIL, top="", destination="public"):
        if not (self.folder / "archiver.key").exists():
            make_key(self.folder / "archiver.key", "example.org/lists")
        self.config.write_text(f'destination = "{destination}"\nkey_file = "archiver.key"\n{self.top}{top}\n{rest}')

    def edit(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new))

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    def mail(self, name, sender="ann", **fields):
        self.write(f"mail/{name}.eml", mail(name, From=f"{sender.title()} Example <{sender}@example.org>", **fields))

    def chat(self, **channels):
        """Each channel is a list of texts, or of the fields of a Slack message."""
        self.write("slack/users.json", [{"id": "U1", "name": "planner"}])
        self.write("slack/channels.json", [{"id": f"C{name.upper()}", "name": name} for name in channels])
        for name, messages in channels.items():
            fields = [one if isinstance(one, dict) else {"text": one} for one in messages]
            day = [
                {"type": "message", "user": "U1", "ts": f"{1583150400 + n}.0", **one} for n, one in enumerate(fields)
            ]
            self.write(f"slack/{name}/2020-03-02.json", day)

    def sync(self, *options):
        return self.cli.ok("sync", self.config, "--jobs", 1, *options)

    def messages(self, place=None):
        events = (record.event for record in open_archive(str(place or self.public)).records())
        return [event.data for event in events if isinstance(event, MessageCreated)]

    def bodies(self, place=None):
        return sorted(message.body.strip() for message in self.messages(place))

    def files(self):
        """The bytes and the time of each file. SQLite makes and deletes a corpus's logs even to read it."""
        paths = (
            path for path in self.folder.rglob("*") if path.is_file() and path.suffix not in (".db-wal", ".db-shm")
        )
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.fixture
def project(cli, tmp_path, monkeypatch):
    for name in ("ARCHIVER_KEY", "ARCHIVER_OLD_KEY", "ARCHIVER_OPT_OUTS"):
        monkeypatch.delenv(name, raising=False)
    Path(folder := tmp_path / "project").mkdir()
    return Project(cli, folder)


@pytest.fixture(params=["without a corpus file", "with a corpus file"])
def either(request, project):
    project.top = 'corpus = "corpus.db"\n' * request.param.startswith("with ")
    return project
