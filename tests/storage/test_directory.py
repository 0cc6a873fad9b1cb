import os
import urllib.error
import urllib.request

import pytest

from archiver.render.preview import PreviewHandler
from archiver.storage import open_store
from tests.support.events import history


def test_a_web_server_can_read_it_whatever_the_umask(cli, export, tmp_path):
    before = os.umask(0o077)
    try:
        cli.ok("publish", export(history(2)), tmp_path / "www/out")
    finally:
        os.umask(before)
    paths = [tmp_path / "www", *(tmp_path / "www").rglob("*")]
    assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths} == {(True, 0o755), (False, 0o644)}


@pytest.mark.parametrize("count", [3, 300])
def test_files_are_synced_before_they_appear_and_folders_after(tmp_path, monkeypatch, count):
    steps = []
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (steps.append("rename"), replace(*paths)))
    for name in ("sync", "_sync_file_system"):
        monkeypatch.setattr(f"archiver.storage.directory.{name}", lambda path: steps.append("sync"))
    open_store(str(tmp_path)).put((f"a/{number}", b"x") for number in range(count))
    assert (steps[0], steps[-1], steps.count("rename")) == ("sync", "sync", count)


def test_a_pipe_or_device_is_no_object(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "zero").symlink_to("/dev/zero")
    assert [open_store(str(tmp_path)).get(name, 10) for name in ("pipe", "zero")] == [None, None]


def test_preview_serves_ranges_and_nothing_private(tmp_path, serve):
    for name in ("secret.txt", "www/.git/config", "www/sub/index.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("0123456789")
    (tmp_path / "www/link.txt").symlink_to(tmp_path / "secret.txt")
    url = serve(tmp_path / "www", PreviewHandler)

    def get(path, **headers):
        try:
            with urllib.request.urlopen(urllib.request.Request(url + path, headers=headers)) as answer:
                return answer.read()
        except urllib.error.HTTPError as error:
            return error.code

    assert [get("sub"), get("sub/", Range="bytes=2-4"), get("sub/", Range="bytes=-2")] == [b"0123456789", b"234", b"89"]
    assert [get(path) for path in (".git/config", "link.txt", "%2e%2e/secret.txt", "%00")] == [404] * 4
    assert get("sub/", Host="elsewhere.example") == 421
