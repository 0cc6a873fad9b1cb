import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from archiver.format import keys
from archiver.publish.key_file import make_key
from archiver.reader import open_archive
from tests.support.events import history


class Key(NamedTuple):
    file: Path
    verifier: str


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch, small_segments):
    """Evidence is saved in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_key(tmp_path):
    return lambda name: Key(file := tmp_path / f"{name}.key", make_key(file, name).verifier_key)


@pytest.fixture
def key(new_key):
    return new_key("publisher")


@pytest.fixture
def publish(cli, export, tmp_path):
    """`publish(name, events, *options, **header)` publishes to that folder, without a site, and returns it."""

    def run(name, events, *options, **header):
        cli.ok("publish", export(events, **header), tmp_path / name, "--no-site", *options)
        return tmp_path / name

    return run


@pytest.fixture
def origin(publish, key):
    return publish("origin", history(6), "--key", key.file)


def note_path(place):
    return place / keys.signature(open_archive(str(place)).blob.sha256)


def copy_of(place, name):
    return Path(shutil.copytree(place, place.with_name(name)))
