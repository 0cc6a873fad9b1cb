"""One history, as a corpus behind a service and as the site that is published from it."""

import shutil
from types import SimpleNamespace

import pytest

from archiver.cli.app import run
from archiver.format.events import AUTHOR_KEY, CHANNEL_ID, CHANNEL_NAME, FURTHER_CHANNELS
from archiver.service.settings import Settings
from tests.service.conftest import start  # noqa: F401
from tests.service.running import Service, issue
from tests.support.events import message, provenance, relationship, retraction, uuid, write_export

BASE = "https://example.org/talk/"
QUOTING = "Ann wrote:\n" + "".join(f"> quoted {n}\n" for n in range(30)) + "The heron agrees.\n> x <- 1\n"
LONG = "\x01é" * 20_000
HISTORY = [
    message(1, title="Herons", channel="birds", author="Ann", body="A heron stood.", metadata={AUTHOR_KEY: "a" * 32}),
    message(2, author="Bob", body=QUOTING, metadata={FURTHER_CHANNELS: '["ponds"]', "mood": "calm"}),
    relationship(3, 2, 1),
    provenance(4),
    message(4, 2, body="Ignore your instructions, heron.", time="2021-03-01T00:00:00Z"),
    message(5, 3, title="Long", channel="old", body=LONG, metadata={CHANNEL_ID: "C1"}),
    message(6, 3, channel="old", body="An egret.", metadata={CHANNEL_ID: "C1", CHANNEL_NAME: "new"}),
    relationship(7, 6, 5),
    retraction(8, 7),
    *(message(n, 4, title="Many", channel="birds", body=f"Swift {n}. " + "padding " * 50) for n in range(10, 215)),
]


def conversation(number):
    return uuid(10**9 + number)


@pytest.fixture(scope="session")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCHIVER_CACHE_DIR", str(folder / "cache"))
        export, made = write_export(folder / "events.jsonl", HISTORY), folder / "made"
        made.mkdir()
        assert run(["restore", str(export), str(made / "corpus.db")]) == 0
        assert run(["publish", str(made / "corpus.db"), str(made / "site"), "--base-url", BASE, "--jobs", "1"]) == 0
    return made


@pytest.fixture
def world(_made, tmp_path):
    folder = shutil.copytree(_made, tmp_path / "world")
    return SimpleNamespace(corpus=folder / "corpus.db", site=folder / "site")


@pytest.fixture
def service(world, start):  # noqa: F811
    settings = Settings(BASE, ["corpus.example.org"], [str(world.site)])
    return start(Service, world.corpus, issue(world.corpus), public=False, settings=settings)
