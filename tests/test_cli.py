import json
import logging
import os
import signal
import subprocess
import sys

import pytest

from archiver.reader import open_archive
from tests.support.events import history


def test_help_imports_nothing_heavy():
    program = "import sys; from archiver.cli.app import run; run(['--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "publish" in done.stdout
    assert not {"boto3", "jinja2", "numpy", "sqlite3", "starlette", "urllib3"} & set(done.stderr.split())


def test_wrong_usage_exits_2_and_still_gives_json(cli):
    outcome = cli("publish", "only-one", "--json")
    assert (outcome.status, json.loads(outcome.out)["ok"]) == (2, False)
    assert cli("no-such-command").status == 2


def test_no_progress_off_a_terminal(cli, export, tmp_path):
    assert cli("publish", export(history(3)), tmp_path / "out").err == ""


def test_wrong_places_get_a_message(cli, export, tmp_path, monkeypatch):
    source = export(history(3))
    cli.fails(3, "invalid_input", "publish", tmp_path / "absent.jsonl", tmp_path / "out")
    cli.fails(3, "invalid_input", "publish", source, "https://example.org/")
    cli.fails(3, "invalid_input", "publish", source, source)
    cli.fails(3, "invalid_input", "publish", source, "s3:/bucket")
    cli.fails(3, "invalid_input", "verify", source)
    cli.fails(5, "unavailable", "publish", source, source / "beneath")
    cli.fails(4, "not_found", "preview", tmp_path)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "yesterday")
    cli.fails(3, "invalid_input", "publish", source, tmp_path / "out")


@pytest.mark.parametrize(("before", "after"), [(["--verbose"], []), ([], ["--verbose"]), (["-v"], ["-v"])])
@pytest.mark.lengthy
def test_verbose_logs_stages_and_storage_calls(cli, export, tmp_path, before, after):
    source, out = export(history(3)), tmp_path / "o\x1b[2J\nut"
    done = cli(*before, "publish", source, out, "--json", *after)
    assert json.loads(done.out)["ok"]
    lines = [line.split(" ", 2)[2] for line in done.err.splitlines()]
    assert all(line.startswith("archiver.") for line in lines)
    assert any(line.startswith("archiver.stages: packing events") for line in lines)
    assert lines.count(f"archiver.storage: write {tmp_path}/o\\x1b[2J\\nut/archive/head.json") == 1
    assert cli("status", out).err == ""


def test_verbose_logs_no_secret_and_no_message_text(cli, archive, serve, tmp_path, caplog):
    fetched = cli("-v", "verify", serve(archive).replace("://", "://mira:hunter2@"))
    assert "archiver.storage: read http://127.0.0.1" in fetched.err and "hunter2" not in fetched.err
    corpus, body = tmp_path / "corpus.db", json.loads(cli("export", archive).out.splitlines()[1])["data"]["body"]
    cli("-v", "restore", archive, corpus)
    token = cli("-v", "token", corpus, "planner").out.strip()
    assert cli("-v", "remove", corpus, "--text", body, "--reason", "leak", "--yes").status == 0
    assert "copying events" in caplog.text and "searching" in caplog.text
    assert token not in caplog.text and body not in caplog.text


@pytest.mark.slow
def test_verbose_logs_the_requests_to_a_bucket_but_not_its_credentials(cli, export, new_place):
    done = cli("publish", export(history(3)), new_place("moto"), "--no-site", "--verbose")
    assert "archiver.storage: write s3://" in done.err and "Credential" not in done.err


def test_verbose_logs_the_storage_calls_of_worker_processes(cli, archive, monkeypatch):
    monkeypatch.setattr("archiver.verify.archive._WORTH_PROCESSES", 0)
    assert "/archive/segments/" in cli("verify", archive, "--jobs", 2, "--verbose").err


def test_a_library_user_gets_ordinary_log_records(archive, caplog):
    with caplog.at_level(logging.DEBUG, "archiver"):
        open_archive(str(archive))
    assert ("archiver.storage", logging.DEBUG, f"read {archive}/archive/head.json") in caplog.record_tuples


def in_shell(redirection, *arguments, **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "archiver", *map(str, arguments)]
    return subprocess.run(command, **{"stdout": subprocess.PIPE, **options}, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def archive(cli, export, tmp_path):
    cli.ok("publish", export(history(3)), tmp_path / "out", "--no-site")
    return tmp_path / "out"


@pytest.mark.parametrize(("redirection", "cause"), [(">/dev/full", "No space left"), (">&-", "it is closed")])
@pytest.mark.lengthy
def test_output_that_cannot_be_written_exits_5_and_says_so(cli, archive, tmp_path, redirection, cause):
    cli.ok("token", tmp_path / "corpus.db", "planner")
    serve = ("serve", tmp_path / "corpus.db", "--port", 0)
    for arguments in [("status", archive, "--json"), ("export", archive), ("--help",), serve]:
        done = in_shell(redirection, *arguments)
        (line,) = done.stderr.splitlines()
        assert done.returncode == 5
        assert line.startswith(f"archiver: unavailable: Cannot write to standard output: {cause}")


def test_a_failure_that_standard_output_cannot_take_keeps_its_status(tmp_path):
    done = in_shell(">/dev/full", "status", tmp_path, "--json")
    assert done.returncode == 4 and done.stderr.startswith("archiver: not_found:")
    assert in_shell(">&- 2>&- <&-", "status", "--json").returncode == 2


def test_a_reader_that_has_gone_ends_the_command_quietly(archive):
    reading, writing = os.pipe()
    os.close(reading)
    done = in_shell("", "export", archive, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("redirection", ["2>&- <&-", "2>/dev/full"])
@pytest.mark.lengthy
def test_a_broken_standard_error_changes_no_outcome(archive, tmp_path, redirection):
    done = in_shell(redirection, "token", tmp_path / "corpus.db", "planner")
    assert done.returncode == 0 and done.stdout.startswith("arc_")
    assert json.loads(in_shell(redirection, "verify", archive, "--json").stdout)["ok"]
    failed = in_shell(redirection, "status", tmp_path / "absent")
    assert (failed.returncode, failed.stdout) == (4, "")


INTERRUPTED_PROGRAM = """
import os, signal, sys, time
from archiver.cli import app
from archiver.runtime.parallel import in_threads
from archiver.runtime.workers import local_workers

def press():
    os.killpg(0, signal.SIGINT)

def while_a_worker_starts():
    with local_workers(2) as workers:
        list(workers.map(time.sleep, [0.1] * 9999))

def in_a_finalizer():
    class Garbage:
        def __del__(self):
            press()
            time.sleep(5)
    Garbage()
    time.sleep(60)

def in_a_library_that_changes_the_error():
    try:
        press()
        time.sleep(60)
    except KeyboardInterrupt:
        raise ImportError from None

def twice_while_a_thread_is_busy():
    def work(_):
        for _ in range(2):
            time.sleep(0.3)
            press()
        time.sleep(60)
    list(in_threads(work, [1], 2))

if __name__ == "__main__":
    app.archiver.callback = globals()[sys.argv.pop()]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    app.main()
elif not os.path.exists("pressed"):  # A worker imports this file before its initializer runs.
    try:
        os.mkdir("pressed")
    except FileExistsError:
        pass
    else:
        press()
"""


@pytest.mark.parametrize(
    ("moment", "status", "said"),
    [
        ("while_a_worker_starts", 130, "Interrupted."),
        ("in_a_finalizer", 130, "Interrupted."),
        ("in_a_library_that_changes_the_error", 130, "Interrupted."),
        ("twice_while_a_thread_is_busy", -signal.SIGINT, ""),
    ],
)
@pytest.mark.lengthy
def test_ctrl_c_prints_no_traceback(tmp_path, moment, status, said):
    (tmp_path / "program.py").write_text(INTERRUPTED_PROGRAM)
    command = [sys.executable, "program.py", "status", moment]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, start_new_session=True)
    assert (done.returncode, done.stderr.strip()) == (status, said)
