"""The manual says what the product does, and its scripts run."""

import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import click
import pytest

from archiver import errors
from archiver.cli.app import COMMANDS, archiver
from tests.conftest import need
from tests.support.ceph import free_port
from tests.support.events import history, provenance, uuid
from tests.support.places import flip_byte, tree

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/commands.md").read_text()


def options_of(name):
    command = archiver.get_command(click.Context(archiver), name)
    return {
        option
        for parameter in command.params
        for option in (*parameter.opts, *parameter.secondary_opts)
        if option.startswith("--")
    }


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_exactly_the_options_of_each_command(name):
    section = re.search(rf"^## {name}\n(.*?)(?=^## |\Z)", REFERENCE, re.DOTALL | re.MULTILINE)[1]
    documented = set(re.findall(r"--[a-z-]+", " ".join(re.findall(r"^\| `[^|]*\|", section, re.MULTILINE))))
    assert documented == options_of(name) - {"--json", "--verbose"}


def test_the_reference_has_every_error_code():
    kinds = [kind for kind in errors.ArchiverError.__subclasses__() if kind.__module__ == errors.__name__]
    assert kinds
    for kind in kinds:
        assert re.search(rf"^\| {kind.exit_status} \|.*`{kind.code}`", REFERENCE, re.MULTILINE), kind.code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_command_lines_and_links_exist(page):
    text = page.read_text()
    for name, rest in re.findall(rf"archiver ({'|'.join(COMMANDS)}) ([^`\n&|#]*)", text):
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= options_of(name) | {"--help"}, (name, rest)
    for target in re.findall(r"\]\((?!https?:|#)([\w./-]+\.(?:md|png|jsonl))[#)]", text):
        assert (page.parent / target).exists(), target


@pytest.mark.slow
def test_the_check_that_needs_no_archiver(cli, export, serve, tmp_path, small_segments):
    need("curl", "jq", "sha256sum")
    removals = [{"message_ids": [uuid(99)], "removed_at": "2026-01-03T00:00:00Z"}]
    cli.ok("publish", export([provenance(2), *history(6)], removals=removals), out := tmp_path / "out", "--no-site")
    command = ["sh", "-c", block("mirroring.md", "sh"), "check.sh", serve(out)]
    assert "up to sequence 12" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for key in tree(out, "archive/"):
        if not key.endswith((".zst", "head.json")):
            flip_byte(out, key)
            done = subprocess.run(command, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (1, f"does not match: {key.removeprefix('archive/')}\n")
            flip_byte(out, key)


@pytest.mark.slow
def test_the_nginx_configuration(cli, export, tmp_path):
    need("nginx")
    cli.ok("publish", export(history(3)), tmp_path / "out")
    port = free_port()
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary}"
        f"server {{ listen 127.0.0.1:{port}; root out; {block('operating.md', 'nginx')} }} }}"
    )
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            cli.ok("verify", f"http://127.0.0.1:{port}", "--site")
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/archive/head.json") as head:
                assert (head.headers["Cache-Control"], head.headers["Access-Control-Allow-Origin"]) == ("no-cache", "*")
            for name in ".well-known/challenge", ".git/HEAD":
                (tmp_path / "out" / name).parent.mkdir()
                (tmp_path / "out" / name).write_text("content")
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/.well-known/challenge") as challenge:
                assert challenge.read() == b"content"
            for name in "c/00/removed.html", ".git/HEAD":
                with pytest.raises(urllib.error.HTTPError) as missing:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/{name}")
                with missing.value as answer:
                    assert (answer.code, answer.read()) == (404, (tmp_path / "out/404.html").read_bytes())
        finally:
            server.kill()
